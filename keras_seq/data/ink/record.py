"""One ink, and the checks that every ink passes, wherever it came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from keras_seq.data.checks import check_limit
from keras_seq.data.records import as_name
from keras_seq.data.source_row import SourceRow
from keras_seq.errors import InputError

MAX_POINTS = 100_000
MAX_COORDINATE = 1e15  # float64 still tells whole numbers apart
MAX_REUSED, MAX_REUSED_PER_CHARACTER = 1_000_000, 10  # points in all the inks of a file
_MAX_COLUMNS = 8  # a wider stroke is one row of x and one of y, which would be misread
_USUAL_COLUMNS = 4  # x, y, time and pressure
_FORM = "Give a list of strokes, each a list of [x, y] points."


@dataclass(frozen=True, eq=False)
class Ink:
    strokes: list[np.ndarray]
    """Each is `[n, 2]` float64: x and y while the pen is down. y grows downward."""
    label: str | None = None
    writer: str | None = None
    place: str = ""
    """Its file and line, for messages."""
    row: SourceRow = field(default_factory=SourceRow, repr=False)


# Readers yield a bad record's error instead of raising it, and go on to the next record.
InkOrError: TypeAlias = Ink | InputError


def make_ink(strokes: Any, label: Any, writer: Any, place: str, y_up: bool | None = False) -> Ink:
    checked = as_strokes(strokes, place)
    if y_up:
        checked = [stroke * (1, -1) for stroke in checked]
    return Ink(checked, as_name(label, "label", place), as_name(writer, "writer", place), place)


def as_strokes(ink: Any, place: str) -> list[np.ndarray]:
    """The `[n, 2]` float64 strokes of an `Ink`, of a list of strokes or of one stroke.

    Columns after x and y are dropped, and so are empty strokes. `place` starts each message.
    """
    given = ink.strokes if isinstance(ink, Ink) else ink
    if not is_list(given):
        raise InputError(f"{place}: this ink has the type {type(given).__name__}. {_FORM}")
    if is_stroke(given):
        given = [given]
    if not all(map(is_list, given)):
        raise InputError(f"{place}: a stroke of this ink is not a list of points. {_FORM}")
    check_point_count(sum(map(len, given)), place)
    strokes = [_as_points(x, f"{place}: stroke {index}") for index, x in enumerate(given) if len(x)]
    if not strokes:
        raise InputError(f"{place}: this ink has no points. Give it at least one, or remove it.")
    widths = {len(stroke[0]) for stroke in given if len(stroke)}
    if all(len(x) in (2, 3) for x in strokes) and (len(widths) > 1 or max(widths) > _USUAL_COLUMNS):
        raise InputError(f"{place}: its strokes look like a row of x and a row of y. {_FORM}")
    return strokes


def is_stroke(value: Any) -> bool:
    """Whether this is a list of points, as opposed to a list of strokes."""
    first: Any = value[0] if is_list(value) and len(value) else None
    return is_list(first) and len(first) > 0 and not is_list(first[0])


def check_point_count(points: int, place: str) -> None:
    check_limit(place, points, MAX_POINTS, "points in one ink", "Cut it into lines or words.")


def limit_reuse(records: Iterable[InkOrError], characters: int) -> Iterator[InkOrError]:
    """Labels can share points, so the inks of a file of `characters` could grow quadratically."""
    points = 0
    for record in records:
        if isinstance(record, Ink):
            points += sum(map(len, record.strokes))
            if points > (limit := MAX_REUSED + MAX_REUSED_PER_CHARACTER * characters):
                raise InputError(
                    f"{record.place}: the labels take the same ink again and again, past the "
                    f"limit of {limit:,} points for this file. Correct their ranges or references."
                )
        yield record


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _as_points(given: Any, place: str) -> np.ndarray:
    try:
        points = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{place} has points of different lengths. {_FORM}") from error
    if points.ndim != 2 or not 2 <= points.shape[1] <= _MAX_COLUMNS:
        raise InputError(f"{place} has the shape {list(points.shape)}, and not [n, 2]. {_FORM}")
    if points.dtype == object:  # None in a column that is dropped does no harm
        points = np.array([[x if np.isscalar(x) else None for x in row[:2]] for row in points])
    if points.dtype.kind not in "iuf":
        raise InputError(f"{place} holds something that is not a number. {_FORM}")
    points = np.ascontiguousarray(points[:, :2], np.float64)
    if not np.abs(points).max() <= MAX_COORDINATE:
        raise InputError(
            f"{place} has a coordinate that is not finite or is past {MAX_COORDINATE:.0e}. "
            "Correct or remove that point."
        )
    return points
