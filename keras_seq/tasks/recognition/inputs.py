"""Settles the mode of a run, and holds out its writers or speakers."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from keras_seq.data import tfds
from keras_seq.data.duplicates import Overlap, draw_held_out, overlaps
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError
from keras_seq.tasks.options import is_fraction
from keras_seq.tasks.recognition.options import PARTS, Mode, RecognitionOptions

MOST_CLASSES = 20_000
_MOST_DEFAULT_VALIDATION = 5000  # records
_LISTED = 5

# Dataclasses with a `label`, a `place`, and the field that `Kind.person` names: inks or clips.
Records: TypeAlias = list[Any]


class Found(NamedTuple):
    name: str
    records: Records
    left_out: list[str]


@dataclass(frozen=True)
class Kind:
    """A task's records: how they are read, and what messages call them."""

    item: str
    person: str  # who made a record; its field, and in the plural part of two options' names
    label_options: str  # those that say where a label is
    person_hint: str  # how the records come to have one
    reading: type  # the dataclass of the options for reading
    load: Callable[[Any, Any], Found]  # from data and those options
    fingerprint: Callable[[Records], str]
    key: Callable[[Any], bytes]  # equal for two records that the model cannot tell apart
    least_people: Callable[[float], int]  # from which on that share is held out by whole people

    def people(self, records: Records) -> set[str]:
        return {getattr(record, self.person) for record in records} - {None}

    def labelled(self, data: Any, reading: Any) -> Found:
        """The records that have a label, put in Unicode's composed form with single spaces."""
        name, found, left_out = self.load(data, reading)
        records = []
        for record in found:
            if label := " ".join(composed(record.label or "").split()):
                records.append(record if label == record.label else replace(record, label=label))
            else:
                left_out.append(f"{record.place} has no label.")
        if not records:
            raise InputError(
                f"No {self.item} in {name} has a label. Give labelled data, such as ({self.item}, "
                f"label) pairs, or check the options {self.label_options}."
            )
        warn_of(left_out, f"{name}: records left out")
        return Found(name, records, left_out)


@dataclass(frozen=True)
class Inputs:
    kind: Kind
    mode: Mode
    parts: dict[str, Records]  # "train", and "val" and "test" if there are any
    left_out: int  # records

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: self.kind.fingerprint(records) for name, records in self.parts.items()}

    @property
    def overlaps(self) -> dict[str, Overlap]:
        keys = {name: list(map(self.kind.key, records)) for name, records in self.parts.items()}
        return overlaps(keys, f"{self.kind.item}s")


def divided(
    data: Any,
    options: RecognitionOptions,
    kind: Kind,
    mode: Mode | None,
    chosen: Mapping[str, Callable[[Records, str], tuple[Records, ...]]] | None = None,
) -> Inputs:
    """`chosen` has the task's own ways to split a part off the records of a named source."""
    found = kind.labelled(data, options)
    train, left_out = found.records, len(found.left_out)
    mode = mode or mode_of(labels_of(train))
    if mode == "symbol" and (options.language_model or options.words):
        raise InputError(
            f"language_model and words guide the spelling of texts, and {found.name} is read as "
            "symbols. Leave them out, or set mode='text'."
        )
    parts, size = {}, len(train)
    for name, option in PARTS.items():
        if people := getattr(options, f"{option}_{kind.person}s"):
            train, parts[name] = _of_people(train, people, kind, found.name)
    for name, choose in (chosen or {}).items():
        train, parts[name] = choose(train, found.name)
    validation = options.validation
    if validation is None and "val" not in parts:
        validation = tfds.own_split(data, "validation") or min(0.1, _MOST_DEFAULT_VALIDATION / size)
    for name, wanted in (("test", options.test), ("val", validation)):
        if is_fraction(wanted):
            whole = len(kind.people(train)) >= kind.least_people(wanted)
            people = [getattr(record, kind.person) if whole else None for record in train]
            symbols, seed = mode == "symbol", options.seed_of_split
            draw = partial(_some, train, people, wanted * size, symbols, seed)
            held = draw_held_out(draw, map(kind.key, train), options.group_duplicates)
            train, parts[name] = (list(compress(train, side)) for side in (~held, held))
        elif wanted is not None:
            more = kind.labelled(wanted, options)
            parts[name], left_out = more.records, left_out + len(more.left_out)
    _check_labels(found.name, train, mode, kind)
    held_out = {name: parts[name] for name in ("val", "test") if parts.get(name)}
    return Inputs(kind, mode, {"train": train} | held_out, left_out)


def labels_of(records: Records) -> list[str]:
    return [str(record.label) for record in records]


def mode_of(labels: list[str]) -> Mode:
    """Symbols are single characters, or names that come again and again."""
    distinct = set(labels)
    repeated = len(labels) / len(distinct) >= max(2, math.sqrt(len(distinct)) / 2)
    return "symbol" if repeated or all(len(label) == 1 for label in distinct) else "text"


def warn_of(messages: Sequence[str], title: str) -> None:
    if messages:
        more = [f"and {len(messages) - _LISTED:,} more"] * (len(messages) > _LISTED)
        lines = f"{title}: {len(messages):,}", *messages[:_LISTED], *more
        warnings.warn("\n  ".join(lines), stacklevel=2)


def _groups(people: list[str | None], firsts: np.ndarray) -> list[list[int]]:
    """The rows that stay together: each person's, and each record's copies, whoever made them."""
    groups = defaultdict(list)
    for row, first in enumerate(firsts.tolist()):
        groups[first if people[first] is None else people[first]].append(row)
    return [groups[key] for key in sorted(groups, key=str)]


def _some(
    records: Records,
    people: list[str | None],
    size: float,
    symbols: bool,
    seed: int,
    firsts: np.ndarray,
) -> np.ndarray:
    """True for about `size` records. No group is split, and no symbol leaves the rest."""
    groups = _groups(people, firsts)
    np.random.default_rng(seed).shuffle(groups)
    left = Counter(record.label for record in records)
    held: set[int] = set()
    # First those that come nearer to the size; then, if none does, the smallest.
    for fitting, order in ((True, groups), (False, sorted(groups, key=len))):
        for rows in order:
            if len(held) + len(rows) / 2 >= size if fitting else held or not size:
                continue
            own = Counter(records[row].label for row in rows)
            if (
                any(left[x] == own[x] for x in own)
                if symbols
                else len(held) + len(rows) == len(records)
            ):
                continue
            left.subtract(own)
            held.update(rows)
    return np.isin(np.arange(len(records)), list(held))


def _of_people(
    records: Records, people: Sequence[str], kind: Kind, name: str
) -> tuple[Records, ...]:
    known, wanted, person = kind.people(records), set(people), kind.person
    if not known:
        raise InputError(
            f"No {kind.item} left in {name} has a known {person}, so none can be held out by name. "
            + kind.person_hint
        )
    if missing := wanted - known:
        listed = ", ".join(map(repr, sorted(map(str, known))[:20]))
        raise InputError(
            f"{name} has no {kind.item} by the {person} {min(missing)!r}, or it is held out twice. "
            f"Check validation_{person}s and test_{person}s. Its {person}s include: {listed}."
        )
    return tuple([x for x in records if (getattr(x, person) in wanted) == side] for side in (0, 1))


def _check_labels(name: str, train: Records, mode: str, kind: Kind) -> None:
    labels = set(labels_of(train))
    if not train:
        raise InputError(f"{name}: no {kind.item} is left to train on. Hold out less.")
    if mode == "symbol" and len(labels) < 2:
        raise InputError(
            f"{name} has only one label, {min(labels)!r:.60}, and a recogniser needs two or more. "
            f"Add {kind.item}s of another, or check the options {kind.label_options}."
        )
    if (count := len(labels if mode == "symbol" else set("".join(labels)))) > MOST_CLASSES:
        raise InputError(
            f"{name} has {count:,} classes, and the limit is {MOST_CLASSES:,}. If its labels are "
            "words or lines, set mode='text'."
        )
