"""Finds the seasons of the training rows, and whether they are stationary."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from keras_seq.tasks.forecast.series import NaiveForecaster, compute_std, gather_future

_MAX_TARGETS, _MAX_ROWS, _MAX_ORIGINS = 64, 50_000, 2000
_MIN_PROMINENCE = 0.25  # of a peak in the autocorrelation, above the trough before it
_HIGH_PEAK = 0.85  # of the highest
_BLOCKS, _MIN_BLOCK_LENGTH = 6, 50


def sample_targets(series: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The longest single targets that vary, standardised. Each series is [time, targets]."""
    targets = sorted((target for values in series for target in values.T), key=len, reverse=True)
    ends = [target[-_MAX_ROWS:] for target in targets[:_MAX_TARGETS]]
    return [(end - np.nanmean(end)) / std for end in ends if (std := compute_std(end))]


def find_periods(targets: list[np.ndarray], calendar: Sequence[int]) -> list[int]:
    """Those of the `calendar`'s periods that fit in the data, and any other that the data shows."""
    length = max(map(len, targets), default=0)
    periods = [period for period in calendar if 1 < period < length / 1.5]
    own = _detect_period(targets, length) if length > 8 else 0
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

    return min(periods, key=compute_error, default=1)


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
        rows, known = np.arange(len(target)), np.isfinite(target)
        detrended = np.interp(rows, rows[known], target[known])
        detrended -= np.polynomial.Polynomial.fit(rows, detrended, 1)(rows)
        power = np.abs(scipy.fft.rfft(detrended, 2 * length)) ** 2
        covariance += scipy.fft.irfft(power)[: len(covariance)]
    if covariance[0] < 1e-9:  # straight lines
        return 0
    correlation = covariance / covariance[0]
    before, here, after = correlation[:-2], correlation[1:-1], correlation[2:]
    peaks = 1 + np.flatnonzero((here > before) & (here >= after) & (here >= 0.2))
    prominences = correlation[peaks] - np.minimum.accumulate(correlation)[peaks]
    peaks = peaks[prominences > max(_MIN_PROMINENCE, 6 / np.sqrt(sum(map(len, targets))))]
    if not len(peaks):
        return 0
    # A multiple of the period may be the highest by chance, so take the top of the first high hump.
    first = peaks[correlation[peaks] >= _HIGH_PEAK * correlation[peaks].max()][0]
    return int(first + correlation[first : first * 3 // 2].argmax())
