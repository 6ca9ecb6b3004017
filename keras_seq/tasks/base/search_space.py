"""The values that `tune` tries for one option, given the value that the task chose by default."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Between:
    """Numbers from `low` to `high`, whole if both are ints. It widens to include the default."""

    low: float
    high: float


@dataclass(frozen=True)
class Around:
    """From default / `factor` to default * `factor`, on a log scale. An int stays an int."""

    factor: float


@dataclass(frozen=True)
class OneOf:
    """One of these values, or the default."""

    values: tuple[Any, ...]


Range = Between | Around | OneOf
