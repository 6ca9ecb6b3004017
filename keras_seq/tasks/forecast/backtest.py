"""Rolling backtests: a forecast from each origin in a part, beside what then came."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.series import Naive, Series, following
from keras_seq.tasks.forecast.stream import Forecast, Stream, left_padded

MODEL = "model"
BASELINES = "last_value", "seasonal_naive", "ridge_window"
_MOST_FORECASTS = 100_000_000
_MOST_RECURSIVE, _RECURSIVE_AT_ONCE = 500, 128  # origins in a series


class Trials(NamedTuple):
    """Of one series. The arrays are [origins, targets, horizon]."""

    series: int
    origins: np.ndarray  # the last step read
    truth: np.ndarray  # NaN where it is missing, or the target had no reading yet
    forecasts: dict[str, np.ndarray]
    units: np.ndarray  # of the interval


def usual_stride(
    stream: Stream, series: Sequence[Series], part: str, most: int = _MOST_FORECASTS
) -> int:
    """1, unless that would take long. It never keeps step with the season."""
    design, sizes = stream.design, [len(one.parts[part]) for one in series]
    stride = sum(sizes) * len(design.targets) * design.horizon / most
    if design.block < design.horizon:
        stride = max(stride, max(sizes) / _MOST_RECURSIVE)
    whole = max(1, math.ceil(stride))
    while math.gcd(whole, design.season) > 1:
        whole += 1
    return whole


def backtest(stream: Stream, series: Sequence[Series], part: str, stride: int) -> Iterator[Trials]:
    """Every `stride`th origin whose horizon lies in the part, or else the one before the part."""
    design = stream.design
    chosen = [index for index, one in enumerate(series) if one.parts[part]]
    for some, at_once in stream.groups([series[index].parts[part].stop for index in chosen]):
        numbers = [chosen[index] for index in some]
        parts = [series[number].parts[part] for number in numbers]
        values = [series[x].values[: y.stop] for x, y in zip(numbers, parts, strict=True)]
        readings = left_padded(values)
        shifts = [readings.shape[1] - len(one) for one in values]
        wanted = np.zeros(readings.shape[:2], bool)
        for row, steps, shift in zip(wanted, parts, shifts, strict=True):
            last = max(steps.stop - design.horizon, steps.start) - 1
            row[shift + np.arange(last, steps.start - 2, -stride)] = True
        targets = [one[:, design.targets] for one in values]
        naive = [Naive(one, design.season) for one in targets]
        each = _recursive if design.block < design.horizon else _direct
        for rows, times, made in each(stream, readings, wanted, at_once):
            units = intervals.units(stream.model, made, design.horizon).numpy()
            for row in np.unique(rows):
                own, origins = rows == row, times[rows == row] - shifts[row]
                truth = following(targets[row], origins, design.horizon)
                truth[made.seen[own] == 0] = np.nan
                found = (
                    made.mean[own],
                    *naive[row].forecasts(origins, design.horizon),
                    made.window[own],
                )
                forecasts = dict(zip((MODEL, *BASELINES), found, strict=True))
                yield Trials(numbers[row], origins, truth, forecasts, units[own])


_Made = Iterator[tuple[np.ndarray, np.ndarray, Forecast]]  # the row and the time of each forecast


def _direct(stream: Stream, readings: np.ndarray, wanted: np.ndarray, at_once: int) -> _Made:
    state = stream.start(len(readings))
    for start in range(0, np.flatnonzero(wanted.any(axis=0))[-1] + 1, at_once):
        made, state = stream.advance(readings[:, start : start + at_once], state)
        rows, times = wanted[:, start : start + at_once].nonzero()
        if len(rows):
            yield rows, start + times, Forecast(*(x.numpy()[rows, :, times] for x in made))


def _recursive(stream: Stream, readings: np.ndarray, wanted: np.ndarray, at_once: int) -> _Made:
    """The states at many origins run free together."""
    state, start, waiting = stream.start(len(readings)), 0, []
    times = np.flatnonzero(wanted.any(axis=0)).tolist()
    for time in times:
        made, state = stream.read(readings[:, start : time + 1], state)
        start, rows = time + 1, wanted[:, time].nonzero()[0]
        waiting.append([rows, 0 * rows + time, *(x.numpy()[rows] for x in (state, *made))])
        if sum(len(x[0]) for x in waiting) >= min(at_once, _RECURSIVE_AT_ONCE) or time == times[-1]:
            rows, origins, states, first, *rest = map(np.concatenate, zip(*waiting, strict=True))
            means = stream.ahead(first, states, stream.design.horizon).numpy()
            yield rows, origins, Forecast(means, *rest)
            waiting = []
