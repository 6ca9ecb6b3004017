"""Groups sequences of similar length, to keep padding low."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import lru_cache
from typing import TypeVar

import numpy as np

# Rows are sorted by length within pools. Larger pools would give every epoch the same batches.
_POOL_BATCHES = 16

Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")


def bucket_by_length(lengths: np.ndarray, max_padded_size: int) -> Iterator[np.ndarray]:
    """Yield row indices in groups whose rows * length is within the limit, or else one row."""
    order, start = np.argsort(lengths, kind="stable"), 0
    for stop, row in enumerate(order):
        if stop > start and (stop + 1 - start) * max(lengths[row], 8) > max_padded_size:
            yield order[start:stop]
            start = stop
    if len(order):
        yield order[start:]


def map_by_length(
    function: Callable[[list[Item]], Iterable[Result]], items: Sequence[Item], max_padded_size: int
) -> list[Result]:
    """Each item's result, in order, from a function that takes a batch of similar lengths."""
    results: dict[int, Result] = {}
    for rows in bucket_by_length(np.array(list(map(len, items))), max_padded_size):
        results.update(zip(rows.tolist(), function([items[row] for row in rows]), strict=True))
    return [results[row] for row in range(len(items))]


class BucketSampler:
    """Shuffles the rows into batches of similar length, as a pure function of the step."""

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: int) -> None:
        self._lengths, self._batch_size, self._seed = lengths, batch_size, seed
        self.steps_per_epoch = -(-len(lengths) // batch_size)
        self._cached_epoch = lru_cache(1)(self._draw_epoch)

    def rows(self, step: int) -> np.ndarray:
        return self._cached_epoch(step // self.steps_per_epoch)[step % self.steps_per_epoch]

    def _draw_epoch(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, epoch])
        # The last batch is filled with rows from the start, which therefore come twice.
        order = np.resize(
            rng.permutation(len(self._lengths)), self.steps_per_epoch * self._batch_size
        )
        pools = np.arange(len(order)) // (_POOL_BATCHES * self._batch_size)
        order = order[np.lexsort([self._lengths[order], pools])]
        return rng.permutation(order.reshape(-1, self._batch_size))
