"""Reads the inks of a `handwriting` run, settles its mode, and holds out writers."""

import hashlib
import math
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from keras_seq.data.ink import Ink, InkReading, InkSet, load_inks
from keras_seq.errors import InputError
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.options import is_fraction

MOST_CLASSES = 20_000
_MOST_DEFAULT_VALIDATION = 5000  # inks
_LEAST_WRITERS = 4  # with fewer, a whole writer is too much to hold out
_LISTED = 5
_SYMBOL_LEVELS = ("symbol", "character", "digit")


@dataclass(frozen=True)
class Inputs:
    mode: Literal["symbol", "text"]
    parts: dict[str, list[Ink]]  # "train", and "val" and "test" if there are any
    left_out: int  # records

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: _fingerprint(inks) for name, inks in self.parts.items()}


def read_inputs(data: Any, options: Options) -> Inputs:
    found = labelled_inks(data, options)
    train, left_out = found.inks, len(found.left_out)
    mode = options.mode or _mode([str(ink.label) for ink in train], options.level)
    if mode == "symbol" and (options.language_model or options.words):
        raise InputError(
            f"language_model and words guide the spelling of texts, and {found.name} is read as "
            "symbols. Leave them out, or set mode='text'."
        )
    parts, size = {}, len(train)
    for name, writers in (("test", options.test_writers), ("val", options.validation_writers)):
        if writers:
            train, parts[name] = _of_writers(train, writers, found.name)
    usual = None if "val" in parts else min(0.1, _MOST_DEFAULT_VALIDATION / size)
    validation: Any = usual if options.validation is None else options.validation
    for name, wanted in (("test", options.test), ("val", validation)):
        if is_fraction(wanted):
            train, parts[name] = by_writer(train, wanted * size, mode == "symbol", options.seed)
        elif wanted is not None:
            more = labelled_inks(wanted, options)
            parts[name], left_out = more.inks, left_out + len(more.left_out)
    _check_labels(found.name, train, mode)
    held_out = {name: parts[name] for name in ("val", "test") if parts.get(name)}
    return Inputs(mode, {"train": train} | held_out, left_out)


def labelled_inks(data: Any, reading: InkReading) -> InkSet:
    """The inks that have a label, which is put in Unicode's composed form, with single spaces."""
    found = load_inks(data, reading)
    inks, left_out = [], list(found.left_out)
    for ink in found.inks:
        if label := " ".join(unicodedata.normalize("NFC", ink.label or "").split()):
            inks.append(ink if label == ink.label else replace(ink, label=label))
        else:
            left_out.append(f"{ink.place} has no label.")
    if not inks:
        raise InputError(
            f"No ink in {found.name} has a label. Give labelled ink, such as (strokes, label) "
            "pairs, or check the options level and label_column."
        )
    warn_of(left_out, f"{found.name}: records left out")
    return InkSet(found.name, inks, left_out)


def warn_of(messages: Sequence[str], title: str) -> None:
    if messages:
        more = [f"and {len(messages) - _LISTED:,} more"] * (len(messages) > _LISTED)
        lines = f"{title}: {len(messages):,}", *messages[:_LISTED], *more
        warnings.warn("\n  ".join(lines), stacklevel=2)


def by_writer(inks: list[Ink], size: float, symbols: bool, seed: int) -> tuple[list[Ink], ...]:
    """The rest, and about `size` inks. No writer is in both, and no symbol leaves the rest."""
    whole = len({ink.writer for ink in inks} - {None}) >= _LEAST_WRITERS
    groups = defaultdict(list)
    for row, ink in enumerate(inks):
        groups[ink.writer if whole and ink.writer is not None else row].append(row)
    shuffled = [groups[key] for key in sorted(groups, key=str)]
    np.random.default_rng(seed).shuffle(shuffled)
    left = Counter(ink.label for ink in inks)
    held: set[int] = set()
    # First those that come nearer to the size; then, if none does, the smallest.
    for fitting, order in ((True, shuffled), (False, sorted(shuffled, key=len))):
        for rows in order:
            if len(held) + len(rows) / 2 >= size if fitting else held or not size:
                continue
            own = Counter(inks[row].label for row in rows)
            if (
                any(left[x] == own[x] for x in own)
                if symbols
                else len(held) + len(rows) == len(inks)
            ):
                continue
            left.subtract(own)
            held.update(rows)
    return tuple([x for row, x in enumerate(inks) if (row in held) == side] for side in (0, 1))


def _of_writers(inks: list[Ink], writers: Sequence[str], name: str) -> tuple[list[Ink], ...]:
    known, wanted = {ink.writer for ink in inks} - {None}, set(writers)
    if missing := wanted - known:
        listed = ", ".join(map(repr, sorted(map(str, known))[:20])) or "none"
        raise InputError(
            f"{name} has no ink by the writer {min(missing)!r}, or it is held out twice. Check "
            f"validation_writers and test_writers. Its writers include: {listed}."
        )
    return tuple([ink for ink in inks if (ink.writer in wanted) == side] for side in (0, 1))


def _mode(labels: list[str], level: str | None = None) -> Literal["symbol", "text"]:
    """Symbols are single characters, or names that come again and again."""
    if (level or "").lower() in _SYMBOL_LEVELS:
        return "symbol"
    distinct = set(labels)
    repeated = len(labels) / len(distinct) >= max(2, math.sqrt(len(distinct)) / 2)
    return "symbol" if repeated or all(len(label) == 1 for label in distinct) else "text"


def _check_labels(name: str, train: list[Ink], mode: str) -> None:
    labels = {str(ink.label) for ink in train}
    if not train:
        raise InputError(f"{name}: no ink is left to train on. Hold out fewer writers.")
    if mode == "symbol" and len(labels) < 2:
        raise InputError(
            f"{name} has only one label, {min(labels)!r:.60}, and a recogniser needs two or more. "
            "Add inks of another, or check the options level and label_column."
        )
    if (count := len(labels if mode == "symbol" else set("".join(labels)))) > MOST_CLASSES:
        raise InputError(
            f"{name} has {count:,} classes, and the limit is {MOST_CLASSES:,}. If its labels are "
            "words or lines, set mode='text'."
        )


def _fingerprint(inks: list[Ink]) -> str:
    digest = hashlib.sha256()
    for ink in inks:
        digest.update(ascii([ink.label, *map(len, ink.strokes)]).encode())
        for stroke in ink.strokes:
            digest.update(np.ascontiguousarray(stroke, np.float64).data)
    return digest.hexdigest()
