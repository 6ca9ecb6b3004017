"""A task's tuned defaults for each cell."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# A start for Elman's recurrent kernel that does not blow up, in a form that `run.json` can hold.
SMALL_ORTHOGONAL = {
    "module": "keras.initializers",
    "class_name": "Orthogonal",
    "config": {"gain": 0.7},
}


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Defaults for `CellOptions.with_preset`. One that is None is left for the task to derive."""

    units: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    weight_decay: float | None = None
    cell_options: Mapping[str, Any] = field(default_factory=dict)


def choose_power_of_two(ideal_batch_size: float, max_size: int) -> int:
    """The nearest one from 8 to `max_size`."""
    return min(max(8, 2 ** round(math.log2(ideal_batch_size))), max_size)
