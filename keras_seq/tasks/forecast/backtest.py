"""Rolling backtests: a forecast from each origin in a part, beside the true values.

An origin is the last row that a forecast has read.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq.data.series import Clock
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.graphs import Graphs, Outputs, pad_left, pad_right
from keras_seq.tasks.forecast.series import BASELINES, NaiveForecaster, Part, gather_future

MODEL = "model"
METHODS = MODEL, *BASELINES
_MAX_FORECASTS = 100_000_000
_MAX_RECURSIVE_ORIGINS = 500  # in one series
_RECURSIVE_BATCH_SIZE = 128
_NUMBERS_AT_ONCE = 250_000


class BacktestChunk(NamedTuple):
    """Some origins of one series. The other arrays are [origins, targets, horizon]."""

    series: int
    origins: np.ndarray
    truth: np.ndarray  # NaN where it is missing, or the target had no reading yet
    forecasts: dict[str, np.ndarray]  # by method
    low: np.ndarray
    high: np.ndarray
    scales: np.ndarray  # from `intervals.compute_scales`, with an axis for the two sides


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
    clock, dated = Clock.from_config(design.schema["clock"]), bool(design.calendar)
    forecast_at = _forecast_recursive if design.output_length < design.horizon else _forecast_direct
    present = np.flatnonzero(list(map(len, scored)))
    for group, chunk_length in graphs.group_series([len(histories[x]) for x in present]):
        numbers = present[group].tolist()
        whole = (part.series[x].to_readings(clock, dated)[: len(histories[x])] for x in numbers)
        readings = pad_left(list(whole))
        paddings = [readings.shape[1] - len(histories[number]) for number in numbers]
        is_origin = np.zeros(readings.shape[:2], bool)
        for marks, number, padding in zip(is_origin, numbers, paddings, strict=True):
            first = scored[number].start - 1
            last = max(scored[number].stop - design.horizon - 1, first)
            marks[padding + np.arange(first, last + 1, stride)] = True
        readings = pad_right(readings, design.horizon + design.lookahead)
        targets = [histories[number][:, design.target_indices] for number in numbers]
        naive = [NaiveForecaster(values, design.season) for values in targets]

        for members, times, outputs in forecast_at(graphs, readings, is_origin, chunk_length):
            scales = intervals.compute_scales(graphs.model, outputs, design.horizon).numpy()
            classical = _forecast_classically(graphs, readings, members, times)
            mean = graphs.blend(tf.constant(outputs.mean), classical)
            bounded = intervals.add_interval(
                graphs, mean, scales, outputs.negatives, design.coverage
            )
            bounded += [
                graphs.clip(x, outputs.negatives) for x in (classical[:, :, 2], outputs.ridge)
            ]
            mean, low, high, *fitted = map(np.asarray, bounded)
            for member in np.unique(members):
                own = members == member
                origins = times[own] - paddings[member]
                truth = gather_future(targets[member], origins, design.horizon)
                truth[outputs.seen[own] == 0] = np.nan
                baselines = (
                    *naive[member].forecast(origins, design.horizon),
                    *(x[own] for x in fitted),
                )
                forecasts = dict(zip(METHODS, (mean[own], *baselines), strict=True))
                interval = low[own], high[own], scales[own]
                yield BacktestChunk(numbers[member], origins, truth, forecasts, *interval)


def _forecast_classically(
    graphs: Graphs, readings: np.ndarray, members: np.ndarray, times: np.ndarray
) -> np.ndarray:
    design, parts = graphs.design, []
    size = 1 + _NUMBERS_AT_ONCE // (design.recent_length * len(design.target_indices))
    for start in range(0, len(times), size):
        rows = times[start : start + size, None, None] + np.arange(1 - design.recent_length, 1)
        columns = np.array(design.target_indices)[:, None]
        recent = readings[members[start : start + size, None, None], np.maximum(rows, 0), columns]
        known = np.isfinite(recent) & (rows >= 0)
        parts.append(graphs.classical(np.where(known, recent, 0), known * 1.0, design.horizon))
    return np.concatenate(parts)


# Batches of forecasts, with each one's index in the group of series and its time.
_Batches = Iterator[tuple[np.ndarray, np.ndarray, Outputs]]


def _forecast_direct(
    graphs: Graphs, readings: np.ndarray, is_origin: np.ndarray, chunk_length: int
) -> _Batches:
    state = graphs.initial_state(len(readings))
    for start in range(0, np.flatnonzero(is_origin.any(axis=0))[-1] + 1, chunk_length):
        outputs, state = graphs.advance(
            readings[:, start : start + chunk_length + graphs.design.lookahead], state
        )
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
        outputs, state = graphs.read(readings[:, start : time + 1 + graphs.design.lookahead], state)
        start, members = time + 1, is_origin[:, time].nonzero()[0]
        arrays = (x.numpy()[members] for x in (state, *outputs))
        pending.append([members, np.full_like(members, time), *arrays])
        if sum(len(x[0]) for x in pending) >= batch_size or time == times[-1]:
            members, origins, states, first, *rest = map(np.concatenate, zip(*pending, strict=True))
            future = readings[
                members[:, None], origins[:, None] + 1 + np.arange(graphs.design.horizon)
            ]
            means = graphs.roll_out(first, states, future, graphs.design.horizon).numpy()
            yield members, origins, Outputs(means, *rest)
            pending = []
