"""Batches of texts of about one length, as a pure function of the step."""

import numpy as np

from keras_seq.tasks.classify.model import PADDING, Design
from keras_seq.tasks.classify.tokens import Encoder, Tokenised
from keras_seq.training.batches import Batch
from keras_seq.training.grouping import Shuffled
from keras_seq.training.ridge import EachOnce, as_logits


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


class TextBatches:
    fixed_length = overlapping = False

    def __init__(
        self,
        texts: Encoded,
        truth: np.ndarray,
        weights: np.ndarray,
        design: Design,
        rows: int,
        seed: int,
    ) -> None:
        self._texts, self._truth, self._weights, self._design = texts, truth, weights, design
        self._order = (EachOnce if design.ridge else Shuffled)(texts.lengths, rows, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        texts = self._order.rows(step)
        tokens, targets = self._texts.padded(texts), self._truth[texts].astype(np.float32)
        if self._design.ridge:
            targets = as_logits(targets, self._design.several)
        weights = self._weights[texts] * (texts >= 0)
        return Batch(tokens, targets, weights, np.ones(len(texts), bool)), 0
