"""How one of many runs went, and what it cost."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

_MOST_CALLS, _LEAST_CALLS, _ENOUGH_SECONDS = 25, 5, 0.5


@dataclass
class Outcome:
    status: Literal["finished", "diverged", "failed", "out of time", "killed"]
    message: str = ""  # why it did not finish
    metrics: dict[str, float] = field(default_factory=dict)
    parameters: int | None = None  # that are learned
    seconds: float | None = None  # of training
    latency: float | None = None  # in seconds
    lags: list[tuple[int, float]] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # what sets this run apart

    @property
    def finished(self) -> bool:
        return self.status == "finished"


def latency(predict: Callable[[], object]) -> float:
    """The median seconds of a call, after one that compiles."""
    predict()
    times: list[float] = []
    while len(times) < (_LEAST_CALLS if sum(times) > _ENOUGH_SECONDS else _MOST_CALLS):
        began = time.perf_counter()
        predict()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
