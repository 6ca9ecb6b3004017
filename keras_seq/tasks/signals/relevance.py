"""Finds the few channels that matter among many, whose noise would otherwise drown them."""

from collections.abc import Iterable

import numpy as np

_LAGS = 1, 2, 4, 8, 16, 32
_OTHERS = 0.3  # the most power that the other channels have together, against those that matter


def weigh_channels(sequences: Iterable[np.ndarray], targets: np.ndarray) -> list[float]:
    """Weights with a mean square of 1. They are equal unless most channels seem not to matter.

    A channel matters if one of its statistics follows a column of `targets` beyond chance.
    """
    statistics = _standardize(np.stack(list(map(_summarize, sequences))))
    squares = np.einsum("nsc,nt->cst", statistics, _standardize(targets)) ** 2 / len(targets)
    # By chance each is a χ² of one degree of freedom, and the largest is about 2 log(their number).
    matters = squares.max(axis=(1, 2)) > 2 * np.log(squares.size) + 4
    low = min(1, np.sqrt(_OTHERS * matters.sum() / max(1, (~matters).sum()))) or 1
    weights = np.where(matters, 1, low if matters.mean() < 0.5 else 1)
    return (weights / np.sqrt(np.mean(weights**2))).tolist()


def _summarize(values: np.ndarray) -> np.ndarray:
    steps = np.arange(len(values))
    thirds = [
        values[x * len(values) // 3 : (x + 1) * len(values) // 3 + 1].mean(0) for x in range(3)
    ]
    changes = [np.abs(values - values[np.maximum(steps - lag, 0)]).mean(0) for lag in _LAGS]
    return np.array([*thirds, *changes, values.min(0), values.max(0)])


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
