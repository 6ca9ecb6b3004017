"""How far a mean over held-out data may be off by chance."""

import math

import numpy as np
import scipy.special

MIN_LEAD = 0.005  # of the error; a smaller difference is no win, however certain
_CONFIDENCE = 0.95  # two-sided
_MIN_GROUPS = 10  # with fewer series than this, each is cut into blocks of time


def standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    """Of the values' mean, where those of one group, such as a writer, go together."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return float(np.sqrt(sums @ sums * len(sums) / max(1, len(sums) - 1)) / len(values))


def margin(error: float, degrees_of_freedom: float) -> float:
    """Half the width of Student's confidence interval. Infinite if there is one observation."""
    if degrees_of_freedom < 1:
        return math.inf
    return float(scipy.special.stdtrit(degrees_of_freedom, (1 + _CONFIDENCE) / 2) * error)


def clear_sign(differences: np.ndarray, groups: np.ndarray) -> int:
    """The sign of the mean of paired differences, or 0 if chance could explain it."""
    if not len(differences):
        return 0
    noise = margin(standard_error(differences, groups), len(np.unique(groups)) - 1)
    return int(np.sign(differences.mean())) if abs(differences.mean()) > noise else 0


def time_blocks(series: np.ndarray, places: np.ndarray, min_length: int) -> np.ndarray:
    """Groups of errors that are about independent: whole series, or blocks of time if few.

    `places` number the errors' steps within their series.
    """
    names, numbers = np.unique(series, return_inverse=True)
    if len(names) >= _MIN_GROUPS:
        return numbers
    groups = np.zeros(len(series), int)
    for number in range(len(names)):
        own = places[numbers == number] - places[numbers == number].min()
        span = own.max() + 1
        count = np.clip(span // min_length, 1, math.ceil(_MIN_GROUPS / len(names)))
        groups[numbers == number] = number * _MIN_GROUPS + own * count // span
    return groups
