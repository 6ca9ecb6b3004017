"""Fits the ridge window: a linear map from the last readings to the next.

It maps differences from the last reading and has no bias, so it follows any shift and scale.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import scipy.linalg

from keras_seq.tasks.forecast.series import Series, compute_std

# In units of a lag's variance.
_PENALTIES = (1e-10, 1e-7, 1e-5, 1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_MAX_VALIDATION_ORIGINS, _MAX_NUMBERS, _NUMBERS_AT_ONCE = 25_000, 40_000_000, 1_000_000
# This share of the training variance is added to a local one, so that flat rows do not dominate.
MIN_VARIANCE = 0.1
_MAX_SEPARATE, _CLEARLY_BETTER = 16, 0.8  # targets; a share of the error of the shared fit
_MAX_SEPARATE_WINDOW = 64  # of those tried for each target alone, besides the best shared one


class RidgeWindow(NamedTuple):
    """The fit to the whole window, and through `whitening` to every shorter history too.

    `whitening` is the inverse Cholesky factor of the normal equations. It is triangular, so the
    first k whitened lags depend on the first k lags alone. With the first k rows of `white_kernel`
    they give exactly the ridge fit to a history of k lags.
    """

    window_kernel: np.ndarray  # [lags, horizon], from the lags to the change in each period ahead
    whitening: np.ndarray  # [lags, lags]
    white_kernel: np.ndarray  # [lags, horizon], as `window_kernel` but from the whitened lags
    widening: np.ndarray  # [1 + lags, horizon], the RMSE with that many lags over that with all
    errors: np.ndarray  # [horizon], the RMSE on the training rows


class _Target(NamedTuple):
    """One target of one series, from its first reading on."""

    values: np.ndarray  # over its training standard deviation, with the gaps interpolated
    known: np.ndarray
    first_scored: int


class Choice(NamedTuple):
    """The penalty on each reading of the window, as the validation rows chose it."""

    shared: np.ndarray  # for the fit to all targets
    own: dict[int, np.ndarray]  # by column, for the targets that are better off alone


def choose_penalties(
    series: Sequence[Series], windows: Sequence[int], horizon: int, columns: list[int], share: bool
) -> Choice:
    """Try each window, penalty and shape of penalty, and keep the least validation error."""

    standardize = cache(lambda group, part: list(_standardize(series, list(group), part)))

    def search(group: list[int], window: int) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        train, val = (
            _compute_moments(standardize(tuple(group), x), window, horizon, x == "train")
            for x in ("train", "val")
        )
        return *_search_penalties(train, val), val

    shared = {window: search(columns, window)[:3] for window in windows}
    best = min(windows, key=lambda window: shared[window][0])
    if share or not 1 < len(columns) <= _MAX_SEPARATE:
        return Choice(shared[best][1], {})
    tried = []
    for window in (x for x in windows if x == best or x <= _MAX_SEPARATE_WINDOW):
        choice, errors = Choice(shared[window][1], {}), []
        for column in columns:
            error, penalties, _, val = search([column], window)
            errors.append(_compute_mse(val, shared[window][2]).sum())
            if error < _CLEARLY_BETTER * errors[-1]:
                choice.own[column], errors[-1] = penalties, error
        tried.append((np.log(np.add(errors, 1e-12)).mean(), choice))
    return min(tried, key=itemgetter(0))[1]


def fit_ridge_window(
    series: Sequence[Series], choice: Choice, horizon: int, columns: list[int]
) -> RidgeWindow:
    """Fit to the training rows. If any target has its own fit, each array has an axis of them."""

    def fit(group: list[int], penalties: np.ndarray) -> RidgeWindow:
        targets = list(_standardize(series, group, "train"))
        moments = _compute_moments(targets, len(penalties), horizon, training=True)
        return _solve_for_all_lengths(moments, *_factor_normal_equations(moments, penalties))

    shared = fit(columns, choice.shared)
    if not choice.own:
        return shared
    each = (fit([x], choice.own[x]) if x in choice.own else shared for x in columns)
    return RidgeWindow(*map(np.stack, zip(*each, strict=True)))


def _search_penalties(train: np.ndarray, val: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The least validation error, with its penalties and its kernel."""
    tried = []
    # An even penalty pulls towards the window's mean, and a rising one towards its latest part.
    for shape, size in product((np.ones(len(train)), np.linspace(0, 2, len(train))), _PENALTIES):
        factor, right = _factor_normal_equations(train, size * shape)
        kernel = scipy.linalg.cho_solve((factor, True), right)
        tried.append((_compute_mse(val, kernel).sum(), size * shape, kernel))
        tried = [min(tried, key=itemgetter(0))]
    return tried[0]


def _standardize(series: Sequence[Series], columns: list[int], part: str) -> Iterator[_Target]:
    for one in series:
        rows = one.parts[part]
        for values in one.values[: rows.stop, columns].T:
            if (known := np.isfinite(values)).any():
                first = known.argmax()
                filled = np.interp(np.arange(first, len(values)), known.nonzero()[0], values[known])
                std = compute_std(values[: one.parts["train"].stop]) or 1
                yield _Target((filled - filled[0]) / std, known[first:], rows.start - first)


def _compute_moments(
    targets: list[_Target], window: int, horizon: int, training: bool
) -> np.ndarray:
    """The mean product of each lag with the lags and the changes, and then a row of their squares.

    In training, only whole windows count, and those of high variance weigh less. Validation takes
    the same origins for every window.
    """
    values, origins, offset = [], [], window
    first_origin, min_known = (window - 1, horizon / 2) if training else (0, 0)
    for target in targets:
        own = np.arange(max(target.first_scored - 1, first_origin), len(target.values) - horizon)
        counts = target.known.cumsum()
        # An origin must be a real reading, since an interpolated one would leak the future.
        own = own[target.known[own] & (counts[own + horizon] - counts[own] > min_known)]
        values.append(np.pad(target.values, (window, 0), "edge"))
        origins.append(own + offset)
        offset += len(values[-1])
    size = window - 1 + horizon
    moments = np.zeros((window, size))
    if not targets:
        return moments
    all_values, all_origins = np.concatenate(values), np.concatenate(origins)
    limit = max(_MAX_NUMBERS // size, 4 * size) if training else _MAX_VALIDATION_ORIGINS
    if len(all_origins) > limit:
        all_origins = np.sort(np.random.default_rng(0).choice(all_origins, limit, replace=False))
    offsets = np.r_[-1:-window:-1, 1 : horizon + 1]
    for chunk in np.array_split(all_origins, 1 + len(all_origins) * size // _NUMBERS_AT_ONCE):
        rows = all_values[chunk[:, None] + offsets] - all_values[chunk, None]
        if training:
            rows /= np.sqrt(rows[:, : window - 1].var(axis=1, keepdims=True) + MIN_VARIANCE)
        moments[:-1] += rows[:, : window - 1].T @ rows
        moments[-1] += np.einsum("ij,ij->j", rows, rows)
    return moments / max(1, len(all_origins))


def _factor_normal_equations(
    moments: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor of the left side, and the right side.

    Each reading has a penalty, the latest first. The latest one's weight is 1 less the others.
    """
    lags = len(penalties) - 1
    penalties = penalties * (np.trace(moments[:lags, :lags]) / lags or 1.0)
    left = moments[:lags, :lags] + np.diag(penalties[1:]) + penalties[0]
    return scipy.linalg.cholesky(left, lower=True), moments[:lags, lags:] + penalties[0]


def _compute_mse(moments: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """For each period ahead."""
    lags = len(kernel)
    change = kernel * (moments[:lags, :lags] @ kernel - 2 * moments[:lags, lags:])
    return np.maximum(moments[-1, lags:] + change.sum(axis=0), 0)


def _solve_for_all_lengths(
    moments: np.ndarray, factor: np.ndarray, right: np.ndarray
) -> RidgeWindow:
    lags = len(factor)
    whitening = scipy.linalg.solve_triangular(factor, np.eye(lags), lower=True).T
    white_kernel = whitening.T @ right
    kernel = whitening @ white_kernel
    mse = _compute_mse(moments, kernel) + 1e-12
    # How much each further lag lowers the mse, as `_compute_mse` would find for each shorter fit.
    earlier = np.tril(whitening.T @ moments[:lags, :lags] @ whitening)
    earlier -= np.diag(np.diag(earlier)) / 2
    gains = 2 * white_kernel * (whitening.T @ moments[:lags, lags:] - earlier @ white_kernel)
    extra_mse = np.pad(gains[::-1].cumsum(axis=0)[::-1], ((0, 1), (0, 0)))
    widening = np.sqrt(1 + np.maximum(extra_mse, 0) / mse)
    return RidgeWindow(kernel, whitening, white_kernel, widening, np.sqrt(mse))
