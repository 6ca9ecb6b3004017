"""Finds the seasons of the training rows, and whether they are stationary."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.special

from keras_seq.tasks.forecast.series import NaiveForecaster, compute_std, gather_future

_MAX_TARGETS, _MAX_ROWS, _MAX_ORIGINS = 64, 50_000, 2000
_MIN_SAMPLE_ROWS = 100_000  # short series are taken until they have this many
_MAX_TESTED_PERIOD, _MAX_CHANCE = 60, 1e-3
_MIN_EXPLAINED = 0.05  # of the variance of the changes
_MIN_PROMINENCE = 0.25  # of a peak in the autocorrelation, above the trough before it
_HIGH_PEAK = 0.85  # of the highest
_BLOCKS, _MIN_BLOCK_LENGTH = 6, 50


def sample_targets(series: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The longest single targets that vary, standardised. Each series is [time, targets]."""
    targets = sorted((target for values in series for target in values.T), key=len, reverse=True)
    rows = np.cumsum(list(map(len, targets)))
    count = max(_MAX_TARGETS, int(rows.searchsorted(_MIN_SAMPLE_ROWS)))
    ends = [target[-_MAX_ROWS:] for target in targets[:count]]
    return [(end - np.nanmean(end)) / std for end in ends if (std := compute_std(end))]


def find_periods(targets: list[np.ndarray], calendar: Sequence[int]) -> list[int]:
    """Those of the `calendar`'s periods that fit in the data, and any other that the data shows."""
    length = max(map(len, targets), default=0)
    periods = [period for period in calendar if 1 < period < length / 1.5]
    own = length > 8 and (_detect_period(targets, length) or _detect_period_of_changes(targets))
    if own and not any(abs(own - x) <= 0.04 * x or own % x == 0 for x in periods):
        periods.append(own)
    return periods


def choose_season(targets: list[np.ndarray], periods: list[int], horizon: int) -> int:
    """The period whose seasonal naive forecast is best, or 1 if there is none."""

    def compute_error(period: int) -> float:
        total = 0.0
        for target in targets:
            origins = np.arange(max(periods), len(target) - 1)
            origins = origins[:: 1 + len(origins) // _MAX_ORIGINS]
            _, forecast = NaiveForecaster(target[:, None], period).forecast(origins, horizon)
            total += np.nansum((forecast - gather_future(target[:, None], origins, horizon)) ** 2)
        return total

    return min(periods, key=compute_error) if len(periods) > 1 else max(periods, default=1)


def is_stationary(series: Sequence[np.ndarray]) -> bool:
    """Whether all blocks of all series have about the same mean and standard deviation."""
    if min(map(len, series)) < _MIN_BLOCK_LENGTH * _BLOCKS / len(series):
        return False
    blocks = [x for values in series for x in np.array_split(values, -(-_BLOCKS // len(series)))]
    if not all(np.isfinite(block).any(axis=0).all() for block in blocks):
        return False
    means = [np.nanmean(block, axis=0) for block in blocks]
    stds = [np.nanstd(block, axis=0) for block in blocks]
    tolerance = np.median(stds, axis=0) / 2
    return bool(np.all((np.ptp(means, axis=0) < tolerance) & (np.ptp(stds, axis=0) < tolerance)))


def _detect_period(targets: list[np.ndarray], length: int) -> int:
    """The first high peak in the autocorrelation of the detrended targets, or 0."""
    covariance = np.zeros(length // 2 + 1)
    for target in targets:
        rows, filled = np.arange(len(target)), _interpolate(target)
        trend = np.polynomial.Polynomial.fit(rows, filled, 1)(rows)
        covariance += _compute_autocovariance(filled - trend, length)[: len(covariance)]
    if covariance[0] < 1e-9:  # straight lines
        return 0
    correlation = covariance / covariance[0]
    before, here, after = correlation[:-2], correlation[1:-1], correlation[2:]
    peaks = 1 + np.flatnonzero((here > before) & (here >= after) & (here >= 0.2))
    prominences = correlation[peaks] - np.minimum.accumulate(correlation)[peaks]
    peaks = peaks[prominences > max(_MIN_PROMINENCE, 6 / np.sqrt(sum(map(len, targets))))]
    peaks = peaks[
        correlation[peaks] > 0.8 * np.sqrt(peaks / length)
    ]  # a random walk has slow humps
    if not len(peaks):
        return 0
    # A multiple of the period may be the highest by chance, so take the top of the first high hump.
    first = peaks[correlation[peaks] >= _HIGH_PEAK * correlation[peaks].max()][0]
    return int(first + correlation[first : first * 3 // 2].argmax())


def _detect_period_of_changes(targets: list[np.ndarray]) -> int:
    """The period whose phases differ most clearly in their mean change, by an F-test, or 0.

    This finds a season that a wandering level hides, or that short series show only together.
    """
    changes = [np.diff(_interpolate(target)) for target in targets]
    changes = [(x - x.mean()) / std for x in changes if (std := x.std()) > 1e-9]
    if not changes or (length := sum(map(len, changes)) / len(changes)) < 4:
        return 0
    longest = max(map(len, changes))
    correlation = np.mean([_compute_autocovariance(x, longest) / len(x) for x in changes], axis=0)
    periods = np.arange(2, min(int(length / 2), _MAX_TESTED_PERIOD) + 1)
    # The sum of squares between phases, over the period. It is near 1 without a season.
    between = np.array([1 + 2 * correlation[period::period].sum() for period in periods])
    within = np.maximum(length - periods * between, 1e-9) / (length - periods)
    count = _count_independent(changes)
    chances = scipy.special.fdtrc(count * periods, count * (length - periods), between / within)
    # As in AIC, each phase has a cost, or a multiple of the period would do as well.
    scores = periods * (between - 1 - 2 / np.sqrt(count)) * (chances * len(periods) < _MAX_CHANCE)
    return int(periods[scores.argmax()]) if scores.max() > _MIN_EXPLAINED * length else 0


def _count_independent(changes: list[np.ndarray]) -> float:
    """Series that move together count as fewer. They are compared over their last rows."""
    length = int(np.median(list(map(len, changes))))
    ends = np.array([x[-length:] for x in changes if len(x) >= length])
    powers = np.linalg.svd(ends, compute_uv=False) ** 2
    return float(powers.sum() ** 2 / (powers**2).sum())


def _interpolate(target: np.ndarray) -> np.ndarray:
    rows, known = np.arange(len(target)), np.isfinite(target)
    return np.interp(rows, rows[known], target[known])


def _compute_autocovariance(values: np.ndarray, length: int) -> np.ndarray:
    """Sums of products, for the lags below `length`."""
    return scipy.fft.irfft(np.abs(scipy.fft.rfft(values, 2 * length)) ** 2)[:length]
