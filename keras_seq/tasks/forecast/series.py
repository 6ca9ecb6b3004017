"""One series on its grid of times, the parts that split it, and its naive forecasts."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from keras_seq.data.series import Clock, format_times
from keras_seq.data.tables.zones import to_local

BASELINES = "last_value", "seasonal_naive", "theta", "ridge_window"


@dataclass(frozen=True)
class Series:
    id: str
    values: np.ndarray  # [time, columns] in float64. A category is its number, and a gap is NaN
    first_time: Any = None  # both None for a table without times
    last_time: Any = None
    parts: dict[str, range] = field(default_factory=dict)  # the rows of train, val and test
    zone: str | None = None
    future: np.ndarray | None = None  # the rows after `values`, for the columns known in advance

    def __len__(self) -> int:
        return len(self.values)

    def list_times(self, clock: Clock, extra: int = 0) -> np.ndarray:
        """The times of all rows and of `extra` periods after them, or else the row numbers."""
        if self.first_time is None:
            return np.arange(len(self) + extra)
        return np.append(self.first_time, clock.after(self.first_time, len(self) + extra - 1))

    def list_future_times(self, clock: Clock, zone: str | None, horizon: int) -> np.ndarray:
        if self.last_time is None:
            return np.arange(len(self), len(self) + horizon)
        return replace(clock, zone=zone).after(self.last_time, horizon)

    def to_readings(self, clock: Clock, dated: bool, extra: int = 0) -> np.ndarray:
        """The values and `extra` rows of the future. With `dated`, the local times follow."""
        rows = np.full((len(self) + extra, self.values.shape[1] + dated), np.nan)
        given = (
            self.values if self.future is None else np.vstack([self.values, self.future[:extra]])
        )
        rows[: len(given), : given.shape[1]] = given
        if dated and self.first_time is not None:
            times = self.list_times(replace(clock, zone=self.zone), extra)
            rows[:, -1] = to_local(times, self.zone).astype("M8[s]").astype(float)
        return rows

    def truncate(self, stop: int, clock: Clock) -> "Series":
        if stop == len(self):
            return self
        last_time = None if self.first_time is None else self.list_times(clock)[stop - 1]
        values, future = np.split(self.values, [stop])
        return replace(self, values=values, last_time=last_time, future=future)

    def keep_last(self, count: int, clock: Clock) -> "Series":
        if count >= len(self):
            return self
        first_time = None if self.first_time is None else self.list_times(clock)[-count]
        return replace(self, values=self.values[-count:], first_time=first_time)


@dataclass(frozen=True)
class Part:
    """The training, validation or test rows of all series. The rows before them are history."""

    series: list[Series]
    name: str  # a key of each one's `parts`

    def __len__(self) -> int:
        return sum(map(len, self.rows))

    @property
    def rows(self) -> list[range]:
        return [one.parts[self.name] for one in self.series]

    @property
    def values(self) -> list[np.ndarray]:
        pairs = zip(self.series, self.rows, strict=True)
        return [one.values[rows.start : rows.stop] for one, rows in pairs]

    @property
    def values_with_history(self) -> list[np.ndarray]:
        return [one.values[: one.parts[self.name].stop] for one in self.series]


class NaiveForecaster:
    """The last value and the seasonal naive forecast of `values`, which are [time, targets]."""

    def __init__(self, values: np.ndarray, season: int) -> None:
        self._values, self._season = values, season

    @cached_property
    def _filled(self) -> tuple[np.ndarray, np.ndarray]:
        return _forward_fill(self._values, 1), _forward_fill(self._values, self._season)

    def forecast(self, origins: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Both [origins, targets, horizon]. Before a whole season is known, they are the same."""
        last = self._filled[0][origins][..., None].repeat(horizon, axis=2)
        rows = origins[:, None] + np.arange(horizon) % self._season + 1 - self._season
        seasonal = self._filled[1][np.maximum(rows, 0)].swapaxes(1, 2)
        return last, np.where((rows[:, None] < 0) | np.isnan(seasonal), last, seasonal)

    def compute_mase_scale(self, stop: int) -> np.ndarray:
        """Each target's mean absolute change over a season, in the rows before `stop`."""
        values = self._values[:stop]
        lag = self._season if self._season < len(values) else 1
        changes = np.abs(values[lag:] - values[:-lag])
        return np.nansum(changes, axis=0) / np.maximum(np.isfinite(changes).sum(axis=0), 1)


def serialize_times(times: np.ndarray, zone: str | None) -> list[Any]:
    """Dates as ISO 8601, and numbers as numbers."""
    texts = format_times(times, zone)
    return texts if times.dtype.kind == "M" else list(map(json.loads, texts))


def gather_future(values: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """The values after each origin, [origins, targets, horizon], with NaN past the end."""
    rows = origins[:, None] + np.arange(1, horizon + 1)
    future = values[np.minimum(rows, len(values) - 1)]
    return np.where(rows[..., None] < len(values), future, np.nan).swapaxes(1, 2)


def compute_std(values: np.ndarray) -> float:
    """The standard deviation of the known values. It is exactly zero if they are all the same."""
    known = values[np.isfinite(values)]
    return float(np.std(known - known[0])) if len(known) else 0.0


def _forward_fill(values: np.ndarray, period: int) -> np.ndarray:
    """Replace each missing value with the latest known one a multiple of `period` rows before."""
    period = min(period, len(values))
    rows = np.where(np.isfinite(values), np.arange(len(values))[:, None], -1)
    rows = np.pad(rows, ((0, -len(values) % period), (0, 0)), constant_values=-1)
    by_period = np.maximum.accumulate(rows.reshape(-1, period, values.shape[1]))
    rows = by_period.reshape(rows.shape)[: len(values)]
    return np.where(rows < 0, np.nan, np.take_along_axis(values, rows, axis=0))
