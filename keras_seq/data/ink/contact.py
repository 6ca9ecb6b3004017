"""Tells the points where the pen touches from those where it hovers, in every format."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
STATES = dict.fromkeys(("down", "pen_down", "pendown", "contact", "touch", "touching"), 1.0)
STATES |= dict.fromkeys(("up", "pen_up", "penup", "hover", "hovering", "air", "in_air"), 0.0)
DOWN_WORDS = FLAGS | STATES


def as_number(value: Any, words: Mapping[str, float] = FLAGS) -> float:
    """NaN for what is missing or is no number."""
    if isinstance(value, str):
        text = value.strip().lower()
        value = words.get(text, text.replace(",", "."))
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def measures_pressure(pressures: Sequence[float]) -> bool:
    """Whether a zero among the pressures of an ink is the pen in the air. NaN is not known.

    A mouse or a finger gives nothing but zeros, and a standardised pressure goes below zero.
    """
    return any(value > 0 for value in pressures) and not any(value < 0 for value in pressures)
