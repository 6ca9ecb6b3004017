"""Batches of texts of about one length, as a pure function of the step."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from keras_seq.tasks.classify.model import PADDING
from keras_seq.tasks.classify.tokens import Encoder, Tokenised
from keras_seq.training.batches import Batch

_POOL = 16  # batches whose texts are sorted together; more would make the batches ever the same


class Encoded:
    def __init__(self, texts: Tokenised, encoder: Encoder, most: int) -> None:
        numbers, rows = texts.shortened(most), encoder.rows(texts.words).numpy()
        self._rows = np.pad(rows, [(0, 1), (0, 0)], constant_values=PADDING)
        self._numbers = np.append(numbers.values.numpy(), len(rows))  # the last is the padding
        self._starts, self.lengths = numbers.row_starts().numpy(), numbers.row_lengths().numpy()

    def padded(self, texts: np.ndarray) -> np.ndarray:
        steps = np.arange(max(1, self.lengths[texts].max()))
        places = np.where(steps < self.lengths[texts, None], self._starts[texts, None] + steps, -1)
        return self._rows[self._numbers[places]]


def by_length(lengths: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """The texts' numbers in groups that have `most` steps at most when padded, or one text."""
    order, start = np.argsort(lengths, kind="stable"), 0
    for stop, text in enumerate(order):
        if stop > start and (stop + 1 - start) * max(lengths[text], 8) > most:
            yield order[start:stop]
            start = stop
    if len(order):
        yield order[start:]


class Shuffled:
    fixed_length = overlapping = False

    def __init__(
        self, texts: Encoded, truth: np.ndarray, weights: np.ndarray, rows: int, seed: int
    ) -> None:
        self._texts, self._truth, self._weights = texts, truth, weights
        self._rows, self._seed = rows, seed
        self.steps_per_epoch = -(-len(truth) // rows)
        self._epoch = lru_cache(1)(self._drawn)

    def batch(self, step: int) -> tuple[Batch, int]:
        texts = self._epoch(step // self.steps_per_epoch)[step % self.steps_per_epoch]
        tokens, targets = self._texts.padded(texts), self._truth[texts].astype(np.float32)
        return Batch(tokens, targets, self._weights[texts], np.ones(self._rows, bool)), 0

    def _drawn(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, epoch])
        # The last batch is filled with texts from the start, which thus come twice.
        order = np.resize(random.permutation(len(self._truth)), self.steps_per_epoch * self._rows)
        pools = np.arange(len(order)) // (_POOL * self._rows)
        order = order[np.lexsort([self._texts.lengths[order], pools])]
        return random.permutation(order.reshape(-1, self._rows))
