"""Cuts the feature table into batches: at random for gradient descent, and in order otherwise."""

from functools import lru_cache

import numpy as np

from keras_seq.tasks.forecast.feature_table import FeatureTable
from keras_seq.training.batches import Batch, Truncation

_WINDOWS_PER_DRAW = 4
_CHUNK_LENGTH, _WARM_UP = 512, 128  # rows
_MAX_RIDGE_TARGET = 30.0


class RandomWindows:
    """Draws random segments, and reads each in a few windows with the state carried over."""

    def __init__(
        self, table: FeatureTable, batch_size: int, truncation: Truncation, seed: int
    ) -> None:
        self._table, self._batch_size = table, batch_size
        self._truncation, self._seed = truncation, seed
        self._spans = np.array(table.spans["train"])
        self._lengths = np.maximum(self._spans[:, 2] - self._spans[:, 0], 0)
        typical_length = np.average(self._lengths, weights=self._lengths)
        max_windows = max(_WINDOWS_PER_DRAW, truncation.count(2 * truncation.k2))
        self._windows = int(np.clip(typical_length // truncation.k1, 1, max_windows))
        self.overlapping = truncation.k2 > truncation.k1
        self.steps_per_epoch = -(-int(self._lengths.sum()) // (batch_size * truncation.k1))
        self.fixed_length = not self.overlapping
        self._cached_draw = lru_cache(1)(self._draw)

    def batch(self, step: int) -> tuple[Batch, int]:
        draw, index = divmod(step, self._windows)
        starts, stops = self._cached_draw(draw)
        window = self._truncation.window(index)
        spans = np.stack([starts + window.start, starts + window.loss_start, stops], axis=1)
        return self._table.gather(spans, window.stop - window.start, index == 0), window.advance

    def _draw(self, draw: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each segment starts, and where the training rows of its series stop."""
        random, count = np.random.default_rng([self._seed, draw]), self._batch_size
        length = self._windows * self._truncation.k1
        chosen = random.choice(len(self._spans), count, p=self._lengths / self._lengths.sum())
        # Around a random row, or the rows at either end would seldom be drawn.
        starts = random.integers(self._lengths[chosen]) - random.integers(length, size=count)
        starts = np.clip(starts, 0, np.maximum(self._lengths[chosen] - length, 0))
        return self._spans[chosen, 0] + starts, self._spans[chosen, 2]


class SequentialChunks:
    """A part in chunks, each after a warm-up. Past `max_rows`, an evenly spaced sample of them."""

    fixed_length, overlapping = True, False

    def __init__(
        self, table: FeatureTable, part: str, batch_size: int, max_rows: float = np.inf
    ) -> None:
        chunks = np.array(
            [
                (max(span.start, scored - _WARM_UP), scored, min(scored + _CHUNK_LENGTH, span.stop))
                for span in table.spans[part]
                for scored in range(span.scored, span.stop, _CHUNK_LENGTH)
            ]
        )
        self._table, self._batch_size = table, batch_size
        self._length = int(np.ptp(chunks, axis=1).max())
        self._chunks = chunks[:: 1 + int(len(chunks) * self._length // max_rows)]
        self.steps_per_epoch = -(-len(self._chunks) // batch_size)

    def batch(self, step: int) -> tuple[Batch, int]:
        start = step % self.steps_per_epoch * self._batch_size
        spans = self._chunks[start : start + self._batch_size]
        spans = np.pad(spans, ((0, self._batch_size - len(spans)), (0, 0)))
        return self._table.gather(spans, self._length), 0


class RidgeChunks(SequentialChunks):
    """The same, but the targets are the ideal outputs of the readout, as ridge regression needs."""

    def batch(self, step: int) -> tuple[Batch, int]:
        batch, _ = super().batch(step)
        errors, gains = batch.targets.errors, batch.targets.directions[..., 0, :].astype(np.float32)
        usable = np.isfinite(errors) & (gains > 0)
        targets = np.divide(errors, gains, out=np.zeros_like(errors), where=usable)
        targets = np.clip(targets, -_MAX_RIDGE_TARGET, _MAX_RIDGE_TARGET)
        weights = np.mean(gains**2, axis=(2, 3)) * (np.mean(usable, axis=(2, 3)) >= 0.5)
        return batch._replace(targets=targets.reshape(*weights.shape, -1), weights=weights), 0
