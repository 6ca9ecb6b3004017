"""Cuts the steps into batches: at random for gradient descent, and in order for the rest."""

from functools import lru_cache

import numpy as np

from keras_seq.tasks.forecast.steps import Steps
from keras_seq.training.batches import Batch, Truncation

_MOST_WINDOWS = 4  # that a row of the batch goes on for, with its state carried
_PIECE = 512
_MOST_TARGET = 30.0


class Stretches:
    """Random stretches for gradient descent, each read in a few windows with the state carried."""

    def __init__(self, steps: Steps, rows: int, truncation: Truncation, seed: int) -> None:
        self._steps, self._rows, self._truncation, self._seed = steps, rows, truncation, seed
        self._spans = np.array(steps.spans["train"])
        self._lengths = np.maximum(self._spans[:, 2] - self._spans[:, 0], 0)
        usual = np.average(self._lengths, weights=self._lengths)
        self._windows = max(_MOST_WINDOWS, truncation.count(2 * truncation.k2))
        self._windows = int(np.clip(usual // truncation.k1, 1, self._windows))
        self.overlapping = truncation.k2 > truncation.k1
        self.steps_per_epoch = -(-int(self._lengths.sum()) // (rows * truncation.k1))
        self.fixed_length = not self.overlapping
        self._drawn = lru_cache(1)(self._draw)

    def batch(self, step: int) -> tuple[Batch, int]:
        starts, stops = self._drawn(step // self._windows)
        window = self._truncation.window(index := step % self._windows)
        spans = np.stack([starts + window.start, starts + window.scored, stops], axis=1)
        return self._steps.batch(spans, window.stop - window.start, not index), window.advance

    def _draw(self, turn: int) -> tuple[np.ndarray, np.ndarray]:
        random, size = (
            np.random.default_rng([self._seed, turn]),
            self._windows * self._truncation.k1,
        )
        chosen = random.choice(len(self._spans), self._rows, p=self._lengths / self._lengths.sum())
        # Around a random step, so that those at either end get their share.
        starts = random.integers(self._lengths[chosen]) - random.integers(size, size=self._rows)
        starts = np.clip(starts, 0, np.maximum(self._lengths[chosen] - size, 0))
        return self._spans[chosen, 0] + starts, self._spans[chosen, 2]


class Pieces:
    """Every step of a part once, or of an even sample of it, each piece after a warm-up."""

    fixed_length, overlapping = True, False

    def __init__(
        self, steps: Steps, part: str, rows: int, warm_up: int, most: float = np.inf
    ) -> None:
        pieces = np.array(
            [
                (max(span.start, scored - warm_up), scored, min(scored + _PIECE, span.stop))
                for span in steps.spans[part]
                for scored in range(span.scored, span.stop, _PIECE)
            ]
        )
        self._steps, self._length = steps, int(np.ptp(pieces, axis=1).max())
        self._pieces = pieces[:: 1 + int(len(pieces) * self._length // most)]
        self._rows = rows
        self.steps_per_epoch = -(-len(self._pieces) // rows)

    def batch(self, step: int) -> tuple[Batch, int]:
        some = self._pieces[step % self.steps_per_epoch * self._rows :][: self._rows]
        return self._steps.batch(
            np.pad(some, ((0, self._rows - len(some)), (0, 0))), self._length
        ), 0


class RidgePieces(Pieces):
    """With the outputs themselves as targets, as a ridge readout takes them."""

    def batch(self, step: int) -> tuple[Batch, int]:
        batch, _ = super().batch(step)
        errors, gains = batch.targets.errors, batch.targets.directions[..., 0, :].astype(np.float32)
        usable = np.isfinite(errors) & (gains > 0)
        targets = np.divide(errors, gains, out=np.zeros_like(errors), where=usable)
        targets = np.clip(targets, -_MOST_TARGET, _MOST_TARGET).reshape(*batch.weights.shape, -1)
        weights = np.mean(gains**2, axis=(2, 3)) * (np.mean(usable, axis=(2, 3)) >= 0.5)
        return batch._replace(targets=targets, weights=weights), 0
