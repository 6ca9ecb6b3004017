"""Reads labelled inks or clips, infers the mode, and holds out writers or speakers."""

import math
import warnings
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, ClassVar, TypeAlias

import numpy as np

from keras_seq.data.records import RecordSet
from keras_seq.data.splits import count_overlaps, draw_held_out
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import FIRST_ROWS, Inspection
from keras_seq.tasks.base.splits import Splits, split
from keras_seq.tasks.recognition.options import HELD_OUT_PARTS, Mode, RecognitionOptions

MAX_CLASSES = 20_000
_MAX_DEFAULT_VALIDATION = 5000  # records
_MAX_LISTED = 5  # in one warning

# Inks or clips: dataclasses with a `label`, a `place`, and a `writer` or a `speaker`.
Records: TypeAlias = list[Any]


@dataclass(frozen=True, kw_only=True)
class RecognitionSplits(Splits[Records]):
    mode: Mode
    left_out: int  # records


class RecordReader(ABC):
    """Reads and splits one kind of record."""

    item: ClassVar[str]  # what messages call a record
    person: ClassVar[str]  # the record's field for who made it, as in the option `test_PERSONs`
    length_unit: ClassVar[str]
    label_options: ClassVar[str]  # the options that say where a label is, for messages
    person_advice: ClassVar[str]  # for a user whose records name no person

    @abstractmethod
    def load(self, source: Any, reading: Any) -> RecordSet:
        """All records, with or without a label. `reading` has the options for reading."""

    @abstractmethod
    def fingerprint(self, records: Records) -> str: ...

    @abstractmethod
    def duplicate_key(self, record: Any) -> bytes:
        """Equal for two records that the model cannot tell apart."""

    @abstractmethod
    def length(self, record: Any) -> float: ...

    @abstractmethod
    def min_people(self, fraction: float) -> int:
        """With this many people or more, `fraction` is held out by person and not by record."""

    def people(self, records: Records) -> set[str]:
        return {getattr(record, self.person) for record in records} - {None}

    def read_labelled(self, source: Any, reading: Any) -> RecordSet:
        """The records that have a label, which is composed (NFC) and given single spaces."""
        name, loaded, left_out = self.load(source, reading)
        records = []
        for record in loaded:
            if label := collapse_spaces(to_nfc(record.label or "")):
                records.append(record if label == record.label else replace(record, label=label))
            else:
                left_out.append(f"{record.place} has no label.")
        if not records:
            raise InputError(
                f"No {self.item} in {name} has a label. Give labelled data, such as ({self.item}, "
                f"label) pairs, or check the options {self.label_options}."
            )
        warn_of(left_out, f"{name}: records left out")
        return RecordSet(name, records, left_out)

    def read_splits(self, source: Any, options: RecognitionOptions) -> RecognitionSplits:
        return self._split(self.read_labelled(source, options), source, options)

    def inspect(self, source: Any, options: RecognitionOptions) -> Inspection:
        whole = (loaded := self.read_labelled(source, options)).records
        data, labels = self._split(loaded, source, options), get_labels(whole)
        classes = Counter("".join(labels) if data.mode == "text" else labels)
        facts = {
            **whole[0].row.describe(),
            f"{self.item.title()}s": f"{len(whole):,} ({data.describe()})",
            "Left out": data.left_out or None,
            f"{self.person.title()}s": len(self.people(whole)),
            "Mode": data.mode,
            "Classes": len(classes),
            "Most frequent": classes,
        }
        rows = [
            (x.place, x.label, getattr(x, self.person), round(self.length(x), 3))
            for x in whole[:FIRST_ROWS]
        ]
        return Inspection(facts, ("place", "label", self.person, self.length_unit), rows)

    def _split(
        self, loaded: RecordSet, source: Any, options: RecognitionOptions
    ) -> RecognitionSplits:
        name, whole, left_out = loaded
        mode = options.requested_mode or infer_mode(get_labels(whole))
        if mode == "symbol" and (options.language_model or options.words):
            raise InputError(
                f"language_model and words guide the spelling of texts, and {name} is read as "
                "symbols. Leave them out, or set mode='text'."
            )
        if mode == "text" and options.junk:
            raise InputError(
                f"junk is for symbols, and {name} is read as text. Leave it out, or set "
                "mode='symbol'."
            )

        def read(more: Any) -> Records:
            part = self.read_labelled(more, options)
            left_out.extend(part.left_out)
            return part.records

        def hold_out(rest: Records, fraction: float) -> tuple[Records, Records]:
            by_person = len(self.people(rest)) >= self.min_people(fraction)
            people = [getattr(record, self.person) if by_person else None for record in rest]
            size = fraction * len(whole)
            draw = partial(_draw_groups, rest, people, size, mode, options.seed_of_split)
            keys = list(map(self.duplicate_key, rest))
            held = options.release_seen(draw_held_out(draw, keys, options.group_duplicates), keys)
            return partition(rest, held)

        train, chosen = self.choose_parts(whole, options, name)
        parts = split(
            train,
            source,
            options,
            read=read,
            hold_out=hold_out,
            default_validation=min(0.1, _MAX_DEFAULT_VALIDATION / len(whole)),
            chosen=chosen,
        )
        self._check_labels(parts["train"], mode, name, bool(options.init))
        keys = {part: list(map(self.duplicate_key, records)) for part, records in parts.items()}
        return RecognitionSplits(
            parts=parts,
            fingerprints={part: self.fingerprint(records) for part, records in parts.items()},
            overlaps=count_overlaps(keys, f"{self.item}s"),
            keys=keys,
            mode=mode,
            left_out=len(left_out),
        )

    def choose_parts(
        self, records: Records, options: RecognitionOptions, name: str
    ) -> tuple[Records, dict[str, Records]]:
        """The rest, and the parts that options such as `test_writers` choose."""
        chosen = {}
        for part, option in HELD_OUT_PARTS.items():
            if people := getattr(options, f"{option}_{self.person}s"):
                records, chosen[part] = self._hold_out_people(records, set(people), name)
        return records, chosen

    def _hold_out_people(
        self, records: Records, wanted: set[str], name: str
    ) -> tuple[Records, Records]:
        known, person = self.people(records), self.person
        if not known:
            raise InputError(
                f"No {self.item} left in {name} has a known {person}, so none can be held out by "
                f"name. {self.person_advice}"
            )
        if missing := wanted - known:
            listed = ", ".join(map(repr, sorted(map(str, known))[:20]))
            raise InputError(
                f"{name} has no {self.item} by the {person} {min(missing)!r}, or it is held out "
                f"twice. Check validation_{person}s and test_{person}s. Its {person}s include: "
                f"{listed}."
            )
        return partition(records, [getattr(record, person) in wanted for record in records])

    def _check_labels(self, train: Records, mode: Mode, name: str, has_init: bool) -> None:
        if not train:
            raise InputError(f"{name}: no {self.item} is left to train on. Hold out less.")
        classes = list_classes(get_labels(train), mode)
        if mode == "symbol" and len(classes) < 2 and not has_init:
            raise InputError(
                f"{name} has only one label, {classes[0]!r:.60}, and a recogniser needs two or "
                f"more. Add {self.item}s of another, or check the options {self.label_options}."
            )
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"{name} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If its "
                "labels are words or lines, set mode='text'."
            )


def get_labels(records: Records) -> list[str]:
    return [str(record.label) for record in records]


def list_classes(labels: list[str], mode: Mode) -> list[str]:
    """The distinct symbols, or the characters of the texts."""
    return sorted(set("".join(labels) if mode == "text" else labels))


def collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def infer_mode(labels: list[str]) -> Mode:
    """Labels are symbols if they are single characters, or names that are often repeated."""
    distinct = set(labels)
    repeated = len(labels) / len(distinct) >= max(2, math.sqrt(len(distinct)) / 2)
    return "symbol" if repeated or all(len(label) == 1 for label in distinct) else "text"


def partition(records: Records, held: Sequence[bool] | np.ndarray) -> tuple[Records, Records]:
    """The rest, and the records where `held` is true."""
    return list(compress(records, np.logical_not(held))), list(compress(records, held))


def warn_of(messages: Sequence[str], title: str) -> None:
    """One warning, which counts the messages and lists the first few."""
    if not messages:
        return
    lines = [f"{title}: {len(messages):,}", *messages[:_MAX_LISTED]]
    if len(messages) > _MAX_LISTED:
        lines.append(f"and {len(messages) - _MAX_LISTED:,} more")
    warnings.warn("\n  ".join(lines), stacklevel=2)


def _draw_groups(
    records: Records,
    people: list[str | None],
    size: float,
    mode: Mode,
    seed: int,
    firsts: np.ndarray,
) -> np.ndarray:
    """True for about `size` records. Training keeps some records, and some of every symbol.

    A person's records stay together. So does each record with its first copy, given in `firsts`.
    """
    by_key = defaultdict(list)
    for row, first in enumerate(firsts.tolist()):
        by_key[first if people[first] is None else people[first]].append(row)
    groups = [by_key[key] for key in sorted(by_key, key=str)]
    np.random.default_rng(seed).shuffle(groups)
    remaining = Counter(record.label for record in records)
    held: list[int] = []

    def hold_if_spare(rows: list[int]) -> None:
        counts = Counter(records[row].label for row in rows)
        if mode == "symbol":
            spare = all(counts[label] < remaining[label] for label in counts)
        else:
            spare = len(held) + len(rows) < len(records)
        if spare:
            remaining.subtract(counts)
            held.extend(rows)

    for rows in groups:
        if len(held) + len(rows) / 2 < size:  # the group brings the part nearer to its size
            hold_if_spare(rows)
    for rows in sorted(groups, key=len):  # if none did, take the smallest
        if size and not held:
            hold_if_spare(rows)
    return np.isin(np.arange(len(records)), held)
