"""Streams series through the reservoirs into normal equations, many at a time.

One series alone would make each step a product of a vector and a matrix, which waits on memory.
But a reservoir forgets where it started. So a long series is cut into pieces that run as a batch,
each after a run-up long enough to forget. The state after each run-up is compared with the last
one of the piece before, and if any differ by more than rounding, the series runs uncut.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from keras_seq.layers.echo_state.runner import Runner
from keras_seq.layers.normal_equations import NormalEquations

Series = tuple[np.ndarray, np.ndarray]  # inputs and targets, [time, width]

_LANES, _ROWS = 128, 2048  # pieces, and steps of all of them together, that run at once
_STEP_COST = 16  # reading the matrix once takes as long as multiplying this many lanes by it
_PROBE_STEPS, _MOST_PROBE_STEPS = 16, 4096
_ROUNDINGS = 100  # by which two states may differ and be the same


class Piece(NamedTuple):
    series: int
    start: int  # from a state of zeros
    counted: int  # the steps from here to `stop` enter the equations
    stop: int


class Chunk(NamedTuple):
    """Some steps of the pieces that have not ended, [time, pieces, ...]."""

    offset: int  # from the start of each piece
    features: np.ndarray
    targets: np.ndarray


def harvest(
    runner: Runner, series: Sequence[Series], washout: int, noise: float = 0.0, seed: int = 0
) -> NormalEquations:
    whole = [Piece(i, 0, washout, len(x)) for i, (x, _) in enumerate(series) if len(x) > washout]
    run_up = None if noise else _run_up(runner, series, whole)
    found = run_up and _summed(runner, series, _cut(whole, run_up), noise, seed)
    found = found or _summed(runner, series, whole, noise, seed)
    assert found, "whole series have no seams"
    return found


def last_states(runner: Runner, series: Sequence[Series]) -> np.ndarray:
    """The state after each series."""
    states = runner.zeros(len(series))
    for pieces in _batches([Piece(i, 0, 0, len(x)) for i, (x, _) in enumerate(series)]):
        for offset, features, _ in _chunks(runner, series, pieces):
            for lane, piece in enumerate(pieces):
                if 0 <= (row := piece.stop - 1 - offset) < len(features):
                    states[piece.series] = runner.state(features[row, lane])
    return states


def _batches(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The longest first, so that a batch sheds its last lanes as they end."""
    pieces = sorted(pieces, key=lambda piece: piece.start - piece.stop)
    return [pieces[first : first + _LANES] for first in range(0, len(pieces), _LANES)]


def _chunks(
    runner: Runner,
    series: Sequence[Series],
    pieces: Sequence[Piece],
    noise: float = 0.0,
    random: np.random.Generator | None = None,
) -> Iterator[Chunk]:
    """Run a batch, with the true outputs fed back."""
    inputs, outputs = (part.shape[1] for part in series[0])
    offset, state = 0, runner.zeros(len(pieces))
    while running := [piece for piece in pieces if piece.start + offset < piece.stop]:
        steps = min(_ROWS // len(running), running[0].stop - running[0].start - offset)
        x = np.zeros((steps, len(running), inputs), runner.dtype)
        y = np.zeros((steps + 1, len(running), outputs))  # from the step before
        for lane, piece in enumerate(running):
            given, wanted = series[piece.series]
            start = piece.start + offset
            count = min(steps, piece.stop - start)
            x[:count, lane] = given[start : start + count]
            y[int(not start) : count + 1, lane] = wanted[max(0, start - 1) : start + count]
        shape = steps, len(running), runner.units
        jitter = random.uniform(-noise, noise, shape) if random and noise else None
        features = runner.features(x, y[:-1], state[: len(running)], jitter)
        yield Chunk(offset, features, y[1:])
        offset, state = offset + steps, runner.state(features[-1])


def _summed(
    runner: Runner, series: Sequence[Series], pieces: Sequence[Piece], noise: float, seed: int
) -> NormalEquations | None:
    """None if the states on the two sides of a seam differ."""
    inputs, outputs = (part.shape[1] for part in series[0])
    equations = NormalEquations(inputs + runner.units, outputs)
    random = np.random.default_rng([seed, 2])
    seams: dict[tuple[int, int], np.ndarray] = {}
    for some in _batches(pieces):
        _, starts, counted, stops = np.transpose(some)
        at_seams = [
            (lane, piece, step)
            for lane, piece in enumerate(some)
            for step, is_seam in (
                (piece.counted - 1, piece.start > 0),
                (piece.stop - 1, piece.stop < len(series[piece.series][0])),
            )
            if is_seam
        ]
        for offset, x, y in _chunks(runner, series, some, noise, random):
            for lane, piece, step in at_seams:
                if 0 <= (row := step - piece.start - offset) < len(x):
                    state = runner.state(x[row, lane])
                    if not _same(state, seams.setdefault((piece.series, step), state)):
                        return None
            steps = starts + offset + np.arange(len(x))[:, None]
            weights = ((counted <= steps) & (steps < stops))[:, : x.shape[1]]
            equations.add(x.reshape(weights.size, -1), y.reshape(weights.size, -1), weights.ravel())
    return equations


def _run_up(runner: Runner, series: Sequence[Series], whole: Sequence[Piece]) -> int | None:
    """Steps in which the reservoirs forget their state, or None if cutting would not pay."""
    lengths = [piece.stop for piece in whole]
    if not whole or max(lengths) * _STEP_COST < sum(lengths):  # there are lanes enough
        return None
    x, y = series[whole[int(np.argmax(lengths))].series]
    states = [runner.zeros(1), runner.zeros(1) + np.random.default_rng(0).random(runner.units)]
    for stop in range(_PROBE_STEPS, min(len(x) // _STEP_COST, _MOST_PROBE_STEPS), _PROBE_STEPS):
        given = x[stop - _PROBE_STEPS + 1 : stop + 1, None], y[stop - _PROBE_STEPS : stop, None]
        states = [runner.state(runner.features(*given, state)[-1]) for state in states]
        if _same(*states):
            return stop * 3 // 2  # other stretches of the series may drive it less
    return None


def _cut(whole: Sequence[Piece], run_up: int) -> list[Piece]:
    # More lanes share the cost of each step, and each adds a run-up. This length has the least sum.
    total = sum(piece.stop for piece in whole)
    length = max(math.sqrt(total * run_up / _STEP_COST), total / _LANES, run_up)
    pieces = []
    for number, _, counted, stop in whole:
        first = max(counted, run_up + 1)
        if stop < first + length:
            pieces.append(Piece(number, 0, counted, stop))
            continue
        edges = np.linspace(first, stop, math.ceil((stop - first) / length) + 1).astype(int)
        pieces.append(Piece(number, 0, counted, edges[1]))
        pieces += [Piece(number, x - run_up, x, y) for x, y in pairwise(edges[1:])]
    return pieces


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(abs(one - other).max() <= _ROUNDINGS * np.finfo(one.dtype).eps * abs(one).max())
