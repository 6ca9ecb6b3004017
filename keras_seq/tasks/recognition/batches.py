"""Augmented batches of sequences of about one length, as a pure function of the step."""

from typing import Any, Protocol

import numpy as np

from keras_seq._types import Nest
from keras_seq.training.batches import Batch
from keras_seq.training.grouping import Shuffled
from keras_seq.training.ridge import EachOnce, as_logits


class Examples(Protocol):
    """A task's records, ready for training."""

    frames: np.ndarray  # how many each has, undisturbed

    def disturbed(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Nest, np.ndarray]:
        """The model's input, and which of its rows have been emptied of what their labels say."""


class AugmentedBatches:
    fixed_length = overlapping = False
    _Order = Shuffled

    def __init__(
        self, examples: Examples, targets: np.ndarray, strength: float, rows: int, seed: int
    ) -> None:
        self._examples, self._targets = examples, targets
        self._strength, self._seed = strength, seed
        self._order = self._Order(examples.frames, rows, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        rows, random = self._order.rows(step), np.random.default_rng([self._seed, step, 1])
        inputs, emptied = self._examples.disturbed(rows, self._strength, random)
        targets, ones = self._targets[rows], np.ones(len(rows), np.float32)
        targets[emptied] = -1 if targets.ndim == 1 else 0  # no class, or the empty text
        return Batch(inputs, targets, ones, ones > 0), 0


class RidgeBatches(AugmentedBatches):
    """Symbols, with a target for each class."""

    _Order = EachOnce

    def __init__(self, classes: int, *args: Any) -> None:
        super().__init__(*args)
        self._classes = np.arange(classes)

    def batch(self, step: int) -> tuple[Batch, int]:
        batch = super().batch(step)[0]
        counted = (self._order.rows(step) >= 0) & (batch.targets >= 0)
        targets = as_logits(batch.targets[:, None] == self._classes)
        return batch._replace(targets=targets, weights=batch.weights * counted), 0
