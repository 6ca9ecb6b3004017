"""One series on its grid of times, and the simple forecasts of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from keras_seq.data.series import Clock


@dataclass(frozen=True)
class Series:
    id: str
    values: np.ndarray  # [time, columns] in float64. A category is its number, and a gap is NaN
    first: Any = None  # the times of the first step and the last, where there are times
    last: Any = None
    parts: dict[str, range] = field(default_factory=dict)  # the steps of train, val and test

    def __len__(self) -> int:
        return len(self.values)

    def times(self, clock: Clock, more: int = 0) -> np.ndarray:
        """Of each step, and of `more` after them. Without times, the rows' numbers."""
        if self.first is None:
            return np.arange(len(self) + more)
        return np.append(self.first, clock.after(self.first, len(self) + more - 1))

    def until(self, stop: int, clock: Clock) -> "Series":
        if stop == len(self):
            return self
        last = None if self.first is None else self.times(clock)[stop - 1]
        return replace(self, values=self.values[:stop], last=last)


class Naive:
    """The last value and the seasonal naive forecast of `values`, which are [time, targets]."""

    def __init__(self, values: np.ndarray, season: int) -> None:
        self._values, self._season = values, season

    @cached_property
    def _latest(self) -> tuple[np.ndarray, np.ndarray]:
        return _carried(self._values, 1), _carried(self._values, self._season)

    def forecasts(self, origins: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Both [origins, targets, horizon]. Before a whole season is known, they are the same."""
        last = self._latest[0][origins][..., None].repeat(horizon, axis=2)
        steps = origins[:, None] + np.arange(horizon) % self._season + 1 - self._season
        seasonal = self._latest[1][np.maximum(steps, 0)].swapaxes(1, 2)
        return last, np.where((steps[:, None] < 0) | np.isnan(seasonal), last, seasonal)

    def error(self, stop: int) -> np.ndarray:
        """Each target's mean change over a season, before `stop`: the unit of MASE."""
        values = self._values[:stop]
        lag = self._season if self._season < len(values) else 1
        changes = np.abs(values[lag:] - values[:-lag])
        return np.nansum(changes, axis=0) / np.maximum(np.isfinite(changes).sum(axis=0), 1)


def following(values: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """What came after each origin, [origins, targets, horizon], with NaN past the end."""
    steps = origins[:, None] + np.arange(1, horizon + 1)
    found = values[np.minimum(steps, len(values) - 1)]
    return np.where(steps[..., None] < len(values), found, np.nan).swapaxes(1, 2)


def deviation(values: np.ndarray) -> float:
    """Of the known values, and exactly zero if they are all the same."""
    known = values[np.isfinite(values)]
    return float(np.std(known - known[0])) if len(known) else 0.0


def _carried(values: np.ndarray, period: int) -> np.ndarray:
    """With each missing value taken from the last period that has one."""
    period = min(period, len(values))
    steps = np.where(np.isfinite(values), np.arange(len(values))[:, None], -1)
    steps = np.pad(steps, ((0, -len(values) % period), (0, 0)), constant_values=-1)
    by_period = np.maximum.accumulate(steps.reshape(-1, period, values.shape[1]))
    steps = by_period.reshape(steps.shape)[: len(values)]
    return np.where(steps < 0, np.nan, np.take_along_axis(values, steps, axis=0))
