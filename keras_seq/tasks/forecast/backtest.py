"""Rolling backtests: a forecast from each origin in a part, beside the true values.

An origin is the last row that a forecast has read.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.graphs import Graphs, Outputs, pad_left
from keras_seq.tasks.forecast.series import BASELINES, NaiveForecaster, Part, gather_future

MODEL = "model"
METHODS = MODEL, *BASELINES
_MAX_FORECASTS = 100_000_000
_MAX_RECURSIVE_ORIGINS = 500  # in one series
_RECURSIVE_BATCH_SIZE = 128


class BacktestChunk(NamedTuple):
    """Some origins of one series. The other arrays are [origins, targets, horizon]."""

    series: int
    origins: np.ndarray
    truth: np.ndarray  # NaN where it is missing, or the target had no reading yet
    forecasts: dict[str, np.ndarray]  # by method
    scales: np.ndarray  # from `intervals.compute_scales`


def choose_stride(graphs: Graphs, part: Part, max_forecasts: int = _MAX_FORECASTS) -> int:
    """1, unless that would take long. It is coprime with the season, to visit all its phases."""
    design = graphs.design
    needed = len(part) * len(design.target_indices) * design.horizon / max_forecasts
    if design.output_length < design.horizon:
        needed = max(needed, max(map(len, part.rows)) / _MAX_RECURSIVE_ORIGINS)
    stride = max(1, math.ceil(needed))
    while math.gcd(stride, design.season) > 1:
        stride += 1
    return stride


def backtest(graphs: Graphs, part: Part, stride: int) -> Iterator[BacktestChunk]:
    """Forecast from every `stride`th origin whose horizon lies in the part.

    Where a series has fewer rows in the part than the horizon, its origin is the row before them.
    """
    design, scored, histories = graphs.design, part.rows, part.values_with_history
    forecast_at = _forecast_recursive if design.output_length < design.horizon else _forecast_direct
    present = np.flatnonzero(list(map(len, scored)))
    for group, chunk_length in graphs.group_series([len(histories[x]) for x in present]):
        numbers = present[group].tolist()
        readings = pad_left([histories[number] for number in numbers])
        paddings = [readings.shape[1] - len(histories[number]) for number in numbers]
        is_origin = np.zeros(readings.shape[:2], bool)
        for marks, number, padding in zip(is_origin, numbers, paddings, strict=True):
            first = scored[number].start - 1
            last = max(scored[number].stop - design.horizon - 1, first)
            marks[padding + np.arange(last, first - 1, -stride)] = True
        targets = [histories[number][:, design.target_indices] for number in numbers]
        naive = [NaiveForecaster(values, design.season) for values in targets]

        for members, times, outputs in forecast_at(graphs, readings, is_origin, chunk_length):
            scales = intervals.compute_scales(graphs.model, outputs, design.horizon).numpy()
            for member in np.unique(members):
                own = members == member
                origins = times[own] - paddings[member]
                truth = gather_future(targets[member], origins, design.horizon)
                truth[outputs.seen[own] == 0] = np.nan
                baselines = *naive[member].forecast(origins, design.horizon), outputs.ridge[own]
                forecasts = dict(zip(METHODS, (outputs.mean[own], *baselines), strict=True))
                yield BacktestChunk(numbers[member], origins, truth, forecasts, scales[own])


# Batches of forecasts, with each one's index in the group of series and its time.
_Batches = Iterator[tuple[np.ndarray, np.ndarray, Outputs]]


def _forecast_direct(
    graphs: Graphs, readings: np.ndarray, is_origin: np.ndarray, chunk_length: int
) -> _Batches:
    state = graphs.initial_state(len(readings))
    for start in range(0, np.flatnonzero(is_origin.any(axis=0))[-1] + 1, chunk_length):
        outputs, state = graphs.advance(readings[:, start : start + chunk_length], state)
        members, times = is_origin[:, start : start + chunk_length].nonzero()
        if len(members):
            yield members, start + times, Outputs(*(x.numpy()[members, :, times] for x in outputs))


def _forecast_recursive(
    graphs: Graphs, readings: np.ndarray, is_origin: np.ndarray, chunk_length: int
) -> _Batches:
    """Collects the states at many origins, and rolls them forward as one batch."""
    state, start, pending = graphs.initial_state(len(readings)), 0, []
    times = np.flatnonzero(is_origin.any(axis=0)).tolist()
    batch_size = min(chunk_length, _RECURSIVE_BATCH_SIZE)
    for time in times:
        outputs, state = graphs.read(readings[:, start : time + 1], state)
        start, members = time + 1, is_origin[:, time].nonzero()[0]
        arrays = (x.numpy()[members] for x in (state, *outputs))
        pending.append([members, np.full_like(members, time), *arrays])
        if sum(len(x[0]) for x in pending) >= batch_size or time == times[-1]:
            members, origins, states, first, *rest = map(np.concatenate, zip(*pending, strict=True))
            means = graphs.roll_out(first, states, graphs.design.horizon).numpy()
            yield members, origins, Outputs(means, *rest)
            pending = []
