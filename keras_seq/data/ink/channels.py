"""Interprets a point's values in any format: numbers, pen contact, and the units of x and y."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from keras_seq.data.tables.numbers import parse_number
from keras_seq.errors import InputError

FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
STATES = dict.fromkeys(("down", "pen_down", "pendown", "contact", "touch", "touching"), 1.0)
STATES |= dict.fromkeys(("up", "pen_up", "penup", "hover", "hovering", "air", "in_air"), 0.0)
DOWN_WORDS = FLAGS | STATES

_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 0.001, "himetric": 0.01}
_MILLIMETRES |= {"in": 25.4, "inch": 25.4, "inches": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6}
_UNSTATED = ("", "dev")


def as_number(value: Any, words: Mapping[str, float] = FLAGS) -> float:
    """NaN for a missing value or text that is not a number."""
    if isinstance(value, str):
        text = value.strip().lower()
        value = words[text] if text in words else parse_number(text, "," if "," in text else ".")
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def has_real_pressure(pressures: Sequence[float]) -> bool:
    """Whether a pressure of zero in this ink means that the pen is in the air. NaN is ignored.

    A mouse or a finger gives nothing but zeros, and a standardised pressure goes below zero.
    """
    return any(value > 0 for value in pressures) and not any(value < 0 for value in pressures)


class Resolution(NamedTuple):
    """How far the pen moves when a coordinate grows by 1."""

    size: float = 1.0
    unit: str = ""


def unit_ratio(own: Resolution | None, other: Resolution | None, place: str) -> float:
    """The factor that converts values at `own` to values at `other`, or 1 if one is unknown."""
    if own is None or other is None:
        return 1.0
    unit, other_unit = own.unit.strip().lower(), other.unit.strip().lower()
    if unit == other_unit or (unit in _UNSTATED and other_unit in _UNSTATED):
        return own.size / other.size
    if unit in _MILLIMETRES and other_unit in _MILLIMETRES:
        return own.size * _MILLIMETRES[unit] / (other.size * _MILLIMETRES[other_unit])
    if unit in _UNSTATED or other_unit in _UNSTATED:
        return 1.0
    raise InputError(
        f"{place}: the coordinates are in {other_unit!r:.40} and in {unit!r:.40}, which cannot be "
        "converted. Give them one unit."
    )
