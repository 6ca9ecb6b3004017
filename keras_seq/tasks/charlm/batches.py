"""Cuts a text into batches, in which each row continues the same row of the batch before."""

from collections.abc import Iterator

import numpy as np

from keras_seq.data.text.corpus import Corpus
from keras_seq.tasks.charlm.alphabet import Alphabet
from keras_seq.training.batches import Batch, Truncation

# The rows take turns to reset their state this often, because generation starts from a reset state.
_RESTART_CHARACTERS = 4096


class StreamBatches:
    """Rows spaced evenly around the text, from a new random point in each epoch."""

    def __init__(
        self, text: Corpus, alphabet: Alphabet, rows: int, truncation: Truncation, seed: int
    ) -> None:
        self._text = text
        self._alphabet = alphabet
        self._rows = np.arange(rows)
        self._truncation = truncation
        self._seed = seed
        self.steps_per_epoch = truncation.count(-(-len(text) // rows))
        self.fixed_length = True
        self.overlapping = truncation.k2 > truncation.k1

    def batch(self, step: int) -> tuple[Batch, int]:
        k1, k2 = self._truncation.k1, self._truncation.k2
        epoch, index = divmod(step, self.steps_per_epoch)
        origin = np.random.default_rng([self._seed, epoch]).integers(len(self._text))
        starts = origin + self._rows * len(self._text) // len(self._rows) + index * k1
        tokens = _read(self._text, self._alphabet, starts, k2 + 1)
        weights = np.zeros((len(self._rows), k2), np.float32)
        weights[:, -k1:] = 1
        restart = max(_RESTART_CHARACTERS, 8 * k2) // k1
        fresh = ((index + self._rows * restart // len(self._rows)) % restart == 0) | (index == 0)
        return Batch(tokens[:, :-1], tokens[:, 1:], weights, fresh), k1


def sample_batches(
    text: Corpus, alphabet: Alphabet, rows: int, length: int, size: int
) -> Iterator[Batch]:
    """[rows, length] batches of about `size` characters in all, or the whole text if it is less."""
    bounds = np.arange(rows + 1) * len(text) // rows
    if len(text) < rows * length:  # fewer and longer rows, since each starts with no context
        bounds = np.minimum(np.arange(rows + 1) * length, len(text))
    lengths = np.minimum(np.diff(bounds), -(-size // (rows * length)) * length)
    for done in range(0, lengths.max(), length):
        tokens = _read(text, alphabet, bounds[:-1] + done - 1, length + 1)
        weights = (done + np.arange(length) < lengths[:, None]).astype(np.float32)
        yield Batch(tokens[:, :-1], tokens[:, 1:], weights, np.full(rows, done == 0))


def _read(text: Corpus, alphabet: Alphabet, starts: np.ndarray, length: int) -> np.ndarray:
    return alphabet.lookup(np.stack([text.read_around(int(start), length) for start in starts]))
