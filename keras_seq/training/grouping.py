"""Groups sequences of about one length, so that little of a batch is padding."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

_POOL = 16  # batches whose rows are sorted together; more would make the batches ever the same


def by_length(lengths: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The rows' numbers in groups that have `most` steps at most when padded, or one row."""
    order, start = np.argsort(lengths, kind="stable"), 0
    for stop, row in enumerate(order):
        if stop > start and (stop + 1 - start) * max(lengths[row], 8) > most:
            yield order[start:stop]
            start = stop
    if len(order):
        yield order[start:]


class Shuffled:
    """The rows of each training batch, as a pure function of the step."""

    def __init__(self, lengths: np.ndarray, size: int, seed: int) -> None:
        self._lengths, self._size, self._seed = lengths, size, seed
        self.steps_per_epoch = -(-len(lengths) // size)
        self._epoch = lru_cache(1)(self._drawn)

    def rows(self, step: int) -> np.ndarray:
        return self._epoch(step // self.steps_per_epoch)[step % self.steps_per_epoch]

    def _drawn(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, epoch])
        # The last batch is filled with rows from the start, which thus come twice.
        order = np.resize(random.permutation(len(self._lengths)), self.steps_per_epoch * self._size)
        pools = np.arange(len(order)) // (_POOL * self._size)
        order = order[np.lexsort([self._lengths[order], pools])]
        return random.permutation(order.reshape(-1, self._size))
