"""Brings coordinates to one unit, so that ink keeps its shape. Its size does not matter."""

from typing import NamedTuple

from keras_seq.errors import InputError

_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 0.001, "himetric": 0.01}
_MILLIMETRES |= {"in": 25.4, "inch": 25.4, "inches": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6}
_UNSTATED = ("", "dev")


class Step(NamedTuple):
    """How far the pen moves when a coordinate grows by 1."""

    size: float = 1.0
    unit: str = ""


def ratio(step: Step | None, other: Step | None, place: str) -> float:
    """What turns values of `step` into values of `other`. It is 1 if either is not known."""
    if step is None or other is None:
        return 1.0
    unit, other_unit = step.unit.strip().lower(), other.unit.strip().lower()
    if unit == other_unit or (unit in _UNSTATED and other_unit in _UNSTATED):
        return step.size / other.size
    if unit in _MILLIMETRES and other_unit in _MILLIMETRES:
        return step.size * _MILLIMETRES[unit] / (other.size * _MILLIMETRES[other_unit])
    if unit in _UNSTATED or other_unit in _UNSTATED:
        return 1.0
    raise InputError(
        f"{place}: the coordinates are in {other_unit!r:.40} and in {unit!r:.40}, which cannot be "
        "converted. Give them one unit."
    )
