"""The values that `tune` tries for one option, given the value that the task chose by default."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Between:
    """A range, of whole numbers if `low` is one. It widens to take in a default outside it."""

    low: float
    high: float


@dataclass(frozen=True)
class Around:
    """From the default over `factor` to the default times it. A whole number stays whole."""

    factor: float


@dataclass(frozen=True)
class OneOf:
    """These, and the default."""

    values: tuple[Any, ...]


Knob = Between | Around | OneOf
