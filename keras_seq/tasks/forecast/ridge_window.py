"""Fits the ridge window: a linear map from the last readings to the next, shared by all targets.

It maps differences from the last reading and has no constant, so it follows any shift and scale.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.linalg

from keras_seq.tasks.forecast.series import Series, deviation

_RIDGES = (
    1e-10,
    1e-7,
    1e-5,
    1e-4,
    1e-3,
    0.003,
    0.01,
    0.03,
    0.1,
    0.3,
    1,
    3,
    10,
)  # of a lag's variance
_MOST_SCORED, _MOST_NUMBERS, _NUMBERS_AT_ONCE = 25_000, 40_000_000, 1_000_000
CALM = 0.1  # of the training variance: a stretch that is calmer still does not weigh much more


class Fit(NamedTuple):
    """With the Cholesky factor of the normal equations, the first k whitened lags depend on the
    first k lags alone. Their part of the sum is thus exactly the ridge fit to a shorter history."""

    window_kernel: np.ndarray  # [lags, horizon]
    whitening: np.ndarray  # [lags, lags], upper triangular
    white_kernel: np.ndarray  # [lags, horizon]
    widening: np.ndarray  # [1 + lags, horizon], the error with so many lags over that with all
    errors: np.ndarray  # [horizon], the root mean square on the training steps


class _Line(NamedTuple):
    values: np.ndarray  # one target, in its training deviations, with the gaps interpolated
    known: np.ndarray
    first: int  # the first step that is forecast


def fitted(
    series: Sequence[Series], windows: Sequence[int], horizon: int, targets: list[int]
) -> Fit:
    """The window, the penalty and its centre are those of least error on the validation steps."""
    train = list(_lines(series, targets, validating=False))
    held = list(_lines(series, targets, validating=True))
    best = None
    for window in windows:
        moments = _moments(train, window, horizon, evened=True)
        scoring = _moments(held, window, horizon, evened=False)
        # An even penalty pulls towards the window's mean, and a rising one towards its latest part.
        for profile, ridge in product((np.ones(window), np.linspace(0, 2, window)), _RIDGES):
            factor, right = _factored(moments, ridge * profile)
            error = _errors(scoring, scipy.linalg.cho_solve((factor, True), right)).sum()
            if best is None or error < best[0]:
                best = error, moments, factor, right
    assert best
    return _nested(*best[1:])


def _lines(series: Sequence[Series], targets: list[int], validating: bool) -> Iterator[_Line]:
    for one in series:
        train, validation = one.parts["train"], one.parts["val"]
        for values in one.values[: (validation if validating else train).stop, targets].T:
            if (known := np.isfinite(values)).any():
                places = np.flatnonzero(known)
                line = np.interp(np.arange(places[0], len(values)), places, values[known])
                line = (line - line[0]) / (deviation(values[: train.stop]) or 1)
                yield _Line(line, known[places[0] :], validating * validation.start - places[0])


def _moments(lines: list[_Line], window: int, horizon: int, evened: bool) -> np.ndarray:
    """The mean product of each lag with the lags and the changes, and then a row of their squares.

    Training is `evened`: wild stretches weigh less, and only whole windows count. Validation takes
    the same origins for every window.
    """
    values, origins, offset = [], [], window
    for line in lines:
        own = np.arange(
            max(line.first - 1, window - 1 if evened else 0), len(line.values) - horizon
        )
        ahead = line.known.cumsum()
        # Between readings, interpolation would show the future.
        own = own[line.known[own] & (ahead[own + horizon] - ahead[own] > horizon / 2 * evened)]
        values.append(np.pad(line.values, (window, 0), "edge"))
        origins.append(own + offset)
        offset += len(values[-1])
    size = window - 1 + horizon
    moments = np.zeros((window, size))
    if not lines:
        return moments
    flat, every = np.concatenate(values), np.concatenate(origins)
    if len(every) > (most := max(_MOST_NUMBERS // size, 4 * size) if evened else _MOST_SCORED):
        every = np.sort(np.random.default_rng(0).choice(every, most, replace=False))
    offsets = np.r_[-1:-window:-1, 1 : horizon + 1]
    for some in np.array_split(every, 1 + len(every) * size // _NUMBERS_AT_ONCE):
        rows = flat[some[:, None] + offsets] - flat[some, None]
        if evened:
            rows /= np.sqrt(rows[:, : window - 1].var(axis=1, keepdims=True) + CALM)
        moments[:-1] += rows[:, : window - 1].T @ rows
        moments[-1] += np.einsum("ij,ij->j", rows, rows)
    return moments / max(1, len(every))


def _factored(moments: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One penalty for each reading, the last first, whose weight is 1 less those of the others."""
    lags = len(penalties) - 1
    penalties = penalties * (np.trace(moments[:lags, :lags]) / lags or 1.0)
    left = moments[:lags, :lags] + np.diag(penalties[1:]) + penalties[0]
    return scipy.linalg.cholesky(left, lower=True), moments[:lags, lags:] + penalties[0]


def _errors(moments: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The mean square for each step ahead."""
    lags = len(kernel)
    gain = kernel * (moments[:lags, :lags] @ kernel - 2 * moments[:lags, lags:])
    return np.maximum(moments[-1, lags:] + gain.sum(axis=0), 0)


def _nested(moments: np.ndarray, factor: np.ndarray, right: np.ndarray) -> Fit:
    lags = len(factor)
    whitening = scipy.linalg.solve_triangular(factor, np.eye(lags), lower=True).T
    white = whitening.T @ right
    kernel = whitening @ white
    errors = _errors(moments, kernel) + 1e-12
    # The mean square that each lag removes, as `_errors` would find it for each shorter fit.
    earlier = np.tril(whitening.T @ moments[:lags, :lags] @ whitening)
    earlier -= np.diag(np.diag(earlier)) / 2
    removed = 2 * white * (whitening.T @ moments[:lags, lags:] - earlier @ white)
    lacking = np.pad(removed[::-1].cumsum(axis=0)[::-1], ((0, 1), (0, 0)))
    return Fit(
        kernel, whitening, white, np.sqrt(1 + np.maximum(lacking, 0) / errors), np.sqrt(errors)
    )
