"""Finds the periods of the training steps, and whether their level and scale stay put."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from keras_seq.tasks.forecast.series import Naive, deviation, following

_MOST_LINES, _MOST_STEPS, _MOST_ORIGINS = 64, 50_000, 2000
_LEAST_PEAK = 0.25  # of the autocorrelation, over the trough before it
_NEARLY = 0.85
_BLOCKS, _LEAST_BLOCK = 6, 50


def sampled(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Enough single targets to judge by, each standardised. `parts` are [time, targets]."""
    lines = sorted((line for part in parts for line in part.T), key=len, reverse=True)
    varied = [x[-_MOST_STEPS:] for x in lines[:_MOST_LINES] if deviation(x[-_MOST_STEPS:])]
    return [(line - np.nanmean(line)) / deviation(line) for line in varied]


def periods(lines: list[np.ndarray], natural: Sequence[int]) -> list[int]:
    """The calendar's periods that fit, and the readings' own if they have one."""
    length = max(map(len, lines), default=0)
    found = [period for period in natural if 1 < period < length / 1.5]
    own = _own_period(lines, length) if length > 8 else 0
    if own and not any(abs(own - x) <= 0.04 * x or own % x == 0 for x in found):
        found.append(own)
    return found


def season(lines: list[np.ndarray], candidates: list[int], horizon: int) -> int:
    """The period whose naive forecast is hardest to beat."""

    def error(period: int) -> float:
        total = 0.0
        for line in lines:
            origins = np.arange(max(candidates), len(line) - 1)
            origins = origins[:: 1 + len(origins) // _MOST_ORIGINS]
            guess = Naive(line[:, None], period).forecasts(origins, horizon)[1]
            total += np.nansum((guess - following(line[:, None], origins, horizon)) ** 2)
        return total

    return min(candidates, key=error, default=1)


def steady(parts: Sequence[np.ndarray]) -> bool:
    """Whether every stretch of every series has about the same mean and deviation."""
    if min(map(len, parts)) < _LEAST_BLOCK * _BLOCKS / len(parts):
        return False
    blocks = [x for part in parts for x in np.array_split(part, -(-_BLOCKS // len(parts)))]
    if not all(np.isfinite(block).any(axis=0).all() for block in blocks):
        return False
    means, spreads = (np.array([of(x, axis=0) for x in blocks]) for of in (np.nanmean, np.nanstd))
    usual = np.median(spreads, axis=0)
    return bool(np.all((np.ptp(means, axis=0) < usual / 2) & (np.ptp(spreads, axis=0) < usual / 2)))


def _own_period(lines: list[np.ndarray], length: int) -> int:
    products = np.zeros(length // 2 + 1)
    for line in lines:
        places = np.flatnonzero(np.isfinite(line))
        steps = np.arange(len(line))
        level = np.interp(steps, places, line[places])
        level -= np.polynomial.Polynomial.fit(steps, level, 1)(steps)
        power = np.abs(scipy.fft.rfft(level, 2 * length)) ** 2
        products += scipy.fft.irfft(power)[: len(products)]
    if products[0] < 1e-9:  # straight lines
        return 0
    correlation = products / products[0]
    before, here, after = correlation[:-2], correlation[1:-1], correlation[2:]
    peaks = 1 + np.flatnonzero((here > before) & (here >= after) & (here >= 0.2))
    rises = correlation[peaks] - np.minimum.accumulate(correlation)[peaks]
    peaks = peaks[rises > max(_LEAST_PEAK, 6 / np.sqrt(sum(map(len, lines))))]
    if not len(peaks):
        return 0
    # A multiple of the period may be the highest by chance, so take the top of the first high hump.
    first = peaks[correlation[peaks] >= _NEARLY * correlation[peaks].max()][0]
    return int(first + correlation[first : first * 3 // 2].argmax())
