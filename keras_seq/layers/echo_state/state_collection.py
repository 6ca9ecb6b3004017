"""Runs series through the reservoirs, and adds their states to the normal equations.

A single series is slow to run, because each timestep is a matrix-vector product that is limited by
memory bandwidth. But a reservoir forgets its initial state. So a long series is split into segments
that run as a batch, each after a warm-up that is long enough to forget. The state after each
warm-up is compared with the last state of the previous segment. If any pair differs by more than
rounding, the series runs unsplit.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from keras_seq.layers.echo_state.numpy_reservoirs import NumpyReservoirs
from keras_seq.layers.normal_equations import NormalEquations

Series = tuple[np.ndarray, np.ndarray]  # inputs and targets, [time, width]

_BATCH_SIZE = 128  # segments that run together
_CHUNK_ROWS = 2048  # timesteps times segments whose states are in memory at once
_STEP_COST = 16  # reading the matrix once takes as long as multiplying this many rows by it
_PROBE_STEPS, _MAX_PROBE_STEPS = 16, 4096
_TOLERANCE = 100  # in units of rounding error, by which two matching states may differ


class Segment(NamedTuple):
    series: int
    start: int  # where it starts from a zero state
    first_used: int  # the timesteps from here to `stop` enter the equations
    stop: int


class Chunk(NamedTuple):
    """Some timesteps of the unfinished segments, [time, segments, ...]."""

    offset: int  # from the start of each segment
    features: np.ndarray
    targets: np.ndarray


def collect_equations(
    reservoirs: NumpyReservoirs,
    series: Sequence[Series],
    washout: int,
    noise: float = 0.0,
    seed: int = 0,
) -> NormalEquations:
    whole = [Segment(i, 0, washout, len(x)) for i, (x, _) in enumerate(series) if len(x) > washout]
    warm_up = None if noise else _measure_warm_up(reservoirs, series, whole)
    equations = None
    if warm_up:
        segments = _split_into_segments(whole, warm_up)
        equations = _accumulate(reservoirs, series, segments, noise, seed)
    if equations is None:
        equations = _accumulate(reservoirs, series, whole, noise, seed)
    assert equations, "whole series have no boundaries that could mismatch"
    return equations


def compute_last_states(reservoirs: NumpyReservoirs, series: Sequence[Series]) -> np.ndarray:
    """Return the state at the end of each series."""
    states = reservoirs.zero_state(len(series))
    for segments in _make_batches([Segment(i, 0, 0, len(x)) for i, (x, _) in enumerate(series)]):
        for offset, features, _ in _run_in_chunks(reservoirs, series, segments):
            for column, segment in enumerate(segments):
                if 0 <= (row := segment.stop - 1 - offset) < len(features):
                    states[segment.series] = reservoirs.extract_state(features[row, column])
    return states


def _make_batches(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Sort longest first, so that the unfinished segments are always a prefix of a batch."""
    segments = sorted(segments, key=lambda segment: segment.start - segment.stop)
    return [segments[first : first + _BATCH_SIZE] for first in range(0, len(segments), _BATCH_SIZE)]


def _run_in_chunks(
    reservoirs: NumpyReservoirs,
    series: Sequence[Series],
    segments: Sequence[Segment],
    noise: float = 0.0,
    random: np.random.Generator | None = None,
) -> Iterator[Chunk]:
    """Run a batch, with the true outputs fed back."""
    inputs, outputs = (part.shape[1] for part in series[0])
    offset, state = 0, reservoirs.zero_state(len(segments))
    while running := [segment for segment in segments if segment.start + offset < segment.stop]:
        steps = min(_CHUNK_ROWS // len(running), running[0].stop - running[0].start - offset)
        x = np.zeros((steps, len(running), inputs), reservoirs.dtype)
        y = np.zeros((steps + 1, len(running), outputs))  # from the step before
        for column, segment in enumerate(running):
            all_inputs, all_targets = series[segment.series]
            start = segment.start + offset
            count = min(steps, segment.stop - start)
            x[:count, column] = all_inputs[start : start + count]
            y[int(not start) : count + 1, column] = all_targets[max(0, start - 1) : start + count]
        shape = steps, len(running), reservoirs.units
        jitter = random.uniform(-noise, noise, shape) if random and noise else None
        features = reservoirs.run(x, y[:-1], state[: len(running)], jitter)
        yield Chunk(offset, features, y[1:])
        offset, state = offset + steps, reservoirs.extract_state(features[-1])


def _accumulate(
    reservoirs: NumpyReservoirs,
    series: Sequence[Series],
    segments: Sequence[Segment],
    noise: float,
    seed: int,
) -> NormalEquations | None:
    """Sum the normal equations, or return None if the states at a boundary do not match."""
    inputs, outputs = (part.shape[1] for part in series[0])
    equations = NormalEquations(inputs + reservoirs.units, outputs)
    random = np.random.default_rng([seed, 2])
    boundary_states: dict[tuple[int, int], np.ndarray] = {}
    for batch in _make_batches(segments):
        _, starts, first_used, stops = np.transpose(batch)
        boundaries = [
            (column, segment, step)
            for column, segment in enumerate(batch)
            for step, is_boundary in (
                (segment.first_used - 1, segment.start > 0),
                (segment.stop - 1, segment.stop < len(series[segment.series][0])),
            )
            if is_boundary
        ]
        for offset, x, y in _run_in_chunks(reservoirs, series, batch, noise, random):
            for column, segment, step in boundaries:
                if 0 <= (row := step - segment.start - offset) < len(x):
                    state = reservoirs.extract_state(x[row, column])
                    other_side = boundary_states.setdefault((segment.series, step), state)
                    if not _states_match(state, other_side):
                        return None
            steps = starts + offset + np.arange(len(x))[:, None]
            weights = ((first_used <= steps) & (steps < stops))[:, : x.shape[1]]
            equations.add(x.reshape(weights.size, -1), y.reshape(weights.size, -1), weights.ravel())
    return equations


def _measure_warm_up(
    reservoirs: NumpyReservoirs, series: Sequence[Series], whole: Sequence[Segment]
) -> int | None:
    """Count the timesteps in which the reservoirs forget. None if splitting would not pay."""
    lengths = [segment.stop for segment in whole]
    if not whole or max(lengths) * _STEP_COST < sum(lengths):  # the batch is large enough
        return None
    x, y = series[whole[int(np.argmax(lengths))].series]
    zeros = reservoirs.zero_state(1)
    states = [zeros, zeros + np.random.default_rng(0).random(reservoirs.units)]
    for stop in range(_PROBE_STEPS, min(len(x) // _STEP_COST, _MAX_PROBE_STEPS), _PROBE_STEPS):
        probe = x[stop - _PROBE_STEPS + 1 : stop + 1, None], y[stop - _PROBE_STEPS : stop, None]
        states = [reservoirs.extract_state(reservoirs.run(*probe, state)[-1]) for state in states]
        if _states_match(*states):
            return stop * 3 // 2  # a margin: other parts of the series may be forgotten more slowly
    return None


def _split_into_segments(whole: Sequence[Segment], warm_up: int) -> list[Segment]:
    # More segments share the cost of a timestep, but each needs a warm-up. This length costs least.
    total = sum(segment.stop for segment in whole)
    length = max(math.sqrt(total * warm_up / _STEP_COST), total / _BATCH_SIZE, warm_up)
    segments = []
    for index, _, first_used, stop in whole:
        first = max(first_used, warm_up + 1)
        if stop < first + length:
            segments.append(Segment(index, 0, first_used, stop))
            continue
        edges = np.linspace(first, stop, math.ceil((stop - first) / length) + 1).astype(int)
        segments.append(Segment(index, 0, first_used, edges[1]))
        segments += [Segment(index, x - warm_up, x, y) for x, y in pairwise(edges[1:])]
    return segments


def _states_match(one: np.ndarray, other: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(abs(one - other).max() <= _TOLERANCE * np.finfo(one.dtype).eps * abs(one).max())
