"""What a run returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    metrics: dict[str, float]
    """The keys of the predictor's `evaluate`, as `val_*` and `test_*`."""
    path: Path
    """The run folder."""
    model: Any
    """The task's predictor with the best weights, as `keras_seq.load(path)` gives it."""
