"""How one run of a comparison or a search went."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from keras_seq.tasks.base.task import Metric

_NOT_LOGGED = "options", "fingerprints"


@dataclass
class TrialResult:
    status: Literal["finished", "diverged", "failed", "out of time", "killed"]
    message: str = ""  # why it did not finish
    metrics: dict[str, float] = field(default_factory=dict)
    parameters: int | None = None  # that are learned
    seconds: float | None = None  # of training
    latency: float | None = None  # in seconds
    lags: list[tuple[int, float]] = field(default_factory=list)  # the gradient's norm at each
    settings: dict[str, Any] = field(default_factory=dict)  # the values that a search chose
    options: dict[str, Any] = field(default_factory=dict)  # with their defaults, once planned
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the data, once read

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def is_final(self) -> bool:
        """Whether a second try would end in the same way."""
        return self.status in ("finished", "diverged")

    def score(self, metric: Metric) -> float:
        """On the validation data, or NaN if there is none."""
        return self.metrics.get(validation_key(metric), math.nan)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in _NOT_LOGGED}


def validation_key(metric: Metric) -> str:
    return f"val_{metric.name}"


def to_cost(score: float, metric: Metric) -> float:
    """A number that is lowest for the best score, and highest for a missing one."""
    if math.isnan(score):
        return math.inf
    return -score if metric.higher_is_better else score
