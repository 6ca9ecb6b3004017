"""Decodes the text of an InkML trace: explicit values, first and second differences, wildcards."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_seq.data.ink.channels import Resolution
from keras_seq.data.ink.record import check_point_count
from keras_seq.errors import InputError

# A sign or a prefix also separates values: 3-5'2 is three of them.
_VALUE = re.compile(
    r"""([!'"]?)\s*(-?\s*(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?#[0-9A-Fa-f]{1,15}|[TF*?])|(\S)"""
)
_ORDERS = {"!": 0, "'": 1, '"': 2}
_BOOLEANS = {"T": "1", "F": "0"}
_MAX_UNDECLARED = 3  # values of a lone point. More are points without their commas
_COMMAS = "Put a comma after each point, or declare the channels in a traceFormat."


class Channel(NamedTuple):
    column: int
    intermittent: bool
    default: float  # NaN if none is declared


@dataclass(frozen=True, eq=False)
class TraceFormat:
    columns: tuple[int, int] = (0, 1)  # of X and Y
    width: int | None = None  # the channels declared, intermittent ones too
    switch: Channel | None = None  # S, the tip switch
    force: Channel | None = None  # F
    affine: np.ndarray | None = None  # [2, 3], to the canvas. The fields below apply after it
    signs: tuple[int, int] = (1, 1)  # -1 for a channel whose orientation is -ve
    resolution: Resolution | None = None  # of X
    y_scale: float = 1.0  # turns Y into the units of X


def decode_trace(text: str, form: TraceFormat, place: str) -> np.ndarray:
    """`[n, 2]` values as they are written, before any orientation."""
    text = text.strip().removesuffix(",")
    if not text:
        return np.empty((0, 2))
    count = text.count(",") + 1
    check_point_count(count, place)
    if count == 1 and form.width is None and len(text.split()) > _MAX_UNDECLARED:
        raise InputError(f"{place}: this trace has many values and no comma. {_COMMAS}")
    if (points := _parse_plain(text, count, form)) is not None:
        return points
    rows = [_split_values(point, form, place) for point in text.split(",")]
    if form.width is None and len({len(row) for row in rows}) > 1:
        raise InputError(
            f"{place}: the points of this trace differ in their number of values. {_COMMAS}"
        )
    return np.array([_integrate([row[x] for row in rows], place) for x in form.columns]).T


def decode_channel(text: str, form: TraceFormat, channel: Channel, place: str) -> np.ndarray:
    """`[n]` values of S or F, with NaN until the first is given. One holds until the next."""
    text = text.strip().removesuffix(",")
    rows = [_split_values(point, form, place) for point in text.split(",")] if text else []
    given: dict[int, tuple[str, str, str]] = {}
    for index, row in enumerate(rows):
        prefix, value, _ = row[channel.column] if channel.column < len(row) else ("", "?", "")
        if value != "?" and (given or value != "*"):
            given[index] = prefix, _BOOLEANS.get(value, value), ""
    values = np.array([math.nan, *_integrate(list(given.values()), place, "S or F")])
    return values[np.searchsorted(list(given), np.arange(len(rows)), side="right")]


def _parse_plain(text: str, count: int, form: TraceFormat) -> np.ndarray | None:
    """A fast path for rows of equal width that start with explicit X and Y. Else None."""
    words = text.replace(",", " , ").split()
    stride, rest = divmod(len(words) + 1, count)
    fits = not rest and 2 < stride <= (form.width or stride) + 1 and form.columns == (0, 1)
    if fits and words[stride - 1 :: stride].count(",") == count - 1:
        with suppress(ValueError):
            points = np.array([words[::stride], words[1::stride]], np.float64).T
            return points if np.isfinite(points).all() else None
    return None


def _split_values(point: str, form: TraceFormat, place: str) -> list[tuple[str, str, str]]:
    values = _VALUE.findall(" ".join(point.split()))
    if any(stray for _, _, stray in values):
        raise InputError(
            f"{place}: {point.strip()!r:.60} is not a point of finite numbers. Correct it."
        )
    # Some writers declare channels after X and Y that they never fill.
    if not max(form.columns) < len(values) <= (form.width or len(values)):
        raise InputError(
            f"{place}: the point {point.strip()!r:.60} has {len(values)} values, for "
            f"{form.width or 2} channels. Put a comma after each point, and check the traceFormat."
        )
    return values


def _integrate(values: list[tuple[str, str, str]], place: str, name: str = "X or Y") -> list[float]:
    """Turn values and differences into positions. A prefix holds until the next one."""
    positions: list[float] = []
    order, last = 0, [0.0, 0.0, 0.0]  # position, velocity, acceleration
    for prefix, text, _ in values:
        order = _ORDERS.get(prefix, order)
        if text in ("T", "F", "?") or (not positions and (order or text == "*")):
            raise InputError(
                f"{place}: {name} is {prefix}{text} at point {len(positions) + 1}. Give numbers, "
                "and start each trace with explicit ones."
            )
        number = last[order] if text == "*" else _parse_number(text)  # * repeats a value
        velocity = (number - last[0] if positions else 0.0, number, last[1] + number)[order]
        last = [last[0] + velocity if order else number, velocity, velocity - last[1]]
        positions.append(last[0])
    return positions


def _parse_number(text: str) -> float:
    return float(int(text.replace("#", ""), 16) if "#" in text else text.replace(" ", ""))
