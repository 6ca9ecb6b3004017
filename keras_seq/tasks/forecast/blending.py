"""Chooses how much of the forecast comes from the network, and how much from each baseline."""

from itertools import product

import numpy as np

BLENDED = "model", "last_value", "seasonal_naive", "theta"

_GRID = np.array([x for x in product(range(6), repeat=len(BLENDED)) if sum(x) == 5]) / 5
# The network's validation errors are optimistic, so a near tie goes to an even blend with Theta.
_PRIOR, _PENALTY = np.array([0.5, 0, 0, 0.5]), 0.5
_MAX_VALUES, _RESAMPLES = 200_000, 200


def choose_weights(errors: np.ndarray, blocks: np.ndarray, horizons: float) -> np.ndarray:
    """Weights that sum to 1, from scale-free `errors` [values, methods].

    The best weights on a few rows are mostly luck, so this averages those of many bootstrap
    samples. `blocks` numbers the groups of errors that are drawn together. `horizons` is how many
    fit into a series' validation rows.
    """
    random = np.random.default_rng(0)
    kept = np.flatnonzero(np.isfinite(errors).all(axis=1))
    if not len(kept):
        return np.eye(len(BLENDED))[0]
    kept = random.choice(kept, _MAX_VALUES, replace=False) if len(kept) > _MAX_VALUES else kept
    errors, blocks = errors[kept], np.unique(blocks[kept], return_inverse=True)[1]
    sizes = [np.abs(errors @ weights) for weights in _GRID[::-1]]  # a tie goes to the network
    count = blocks.max() + 1
    samples = random.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    absolute, squared = (
        samples @ np.array([np.bincount(blocks, x**y) for x in sizes]).T for y in (1, 2)
    )
    # The mean absolute error and the root mean squared error count alike.
    losses = np.sqrt(absolute * np.sqrt(squared))
    closeness = (losses.min(axis=1) / np.maximum(losses[:, -1], 1e-300))[:, None] ** 2  # of Theta
    losses *= 1 + _PENALTY / horizons * closeness * np.sum((_GRID[::-1] - _PRIOR) ** 2, axis=1)
    return _GRID[::-1][losses.argmin(axis=1)].mean(axis=0)
