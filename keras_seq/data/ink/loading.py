"""Gathers inks from paths or from memory, and decides when bad records are too many."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from keras_seq.data.files import existing
from keras_seq.data.ink.formats import read_path
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Found, Ink, is_list, make_ink
from keras_seq.data.records import attempt, good_records, listed, reading_of, warn_of_lookalikes
from keras_seq.errors import InputError

MOST_SET_POINTS = 500_000_000  # 8 GB


@dataclass
class InkSet:
    name: str
    inks: list[Ink]
    left_out: list[str]
    """A message for each bad record, with its place and the cause."""


def read_ink(path: str | os.PathLike[str], **reading: Any) -> Iterator[Ink]:
    """Yield the inks of a file, a folder or an archive. The options are those of `InkReading`.

        for ink in keras_seq.data.read_ink("words.zip", level="WORD"):
            print(ink.label, ink.writer, len(ink.strokes))

    Bad records are left out and listed in a warning. If most are bad, it raises `InputError`.
    """
    found = _records(existing(path), reading_of(InkReading, reading))

    def inks() -> Iterator[Ink]:
        left_out: list[str] = []
        yield from good_records(str(path), found, left_out, "ink")
        if left_out:
            warnings.warn(f"Left out {len(left_out):,} of {path}:{listed(left_out)}", stacklevel=2)

    return inks()


def load_inks(data: Any, reading: InkReading) -> InkSet:
    """`data` is a path, or a list of paths, `Ink`s or `(strokes, label[, writer])` tuples.

    The caller reports `left_out`: there is no warning for it.
    """
    name = str(data) if isinstance(data, str | os.PathLike) else "the list"
    loaded, points = InkSet(name, [], []), 0
    for ink in good_records(name, _records(data, reading), loaded.left_out, "ink"):
        loaded.inks.append(ink)
        if (points := points + sum(map(len, ink.strokes))) > MOST_SET_POINTS:
            raise InputError(
                f"{ink.place}: the data is past the limit of {MOST_SET_POINTS:,} points. "
                "Choose a part of it with the files option."
            )
    warn_of_lookalikes(name, "writers", (ink.writer for ink in loaded.inks))
    return loaded


def _records(data: Any, reading: InkReading) -> Iterator[Found]:
    if isinstance(data, str | os.PathLike | Ink):
        data = [data]
    if not isinstance(data, Iterable) or isinstance(data, bytes | Mapping):
        raise InputError(
            f"Cannot read ink from {'nothing' if data is None else type(data).__name__}. Give a "
            "path, a list of paths or a list of (strokes, label) pairs."
        )
    for index, item in enumerate(data):
        if isinstance(item, str | os.PathLike):
            yield from read_path(existing(item), reading)
        else:
            yield attempt(_in_memory, item, f"the list, item {index}", reading.y_up)


def _in_memory(item: Any, place: str, y_up: bool | None) -> Ink:
    if isinstance(item, Ink):  # its y already grows downward
        return make_ink(item, item.label, item.writer, item.place or place)
    if not is_list(item) or len(item) not in (2, 3) or is_list(item[1]):
        raise InputError(
            f"{place} is not (strokes, label) or (strokes, label, writer). Give those."
        )
    return make_ink(item[0], item[1], item[2] if len(item) == 3 else None, place, y_up)
