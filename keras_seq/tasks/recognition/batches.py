"""Augmented batches of sequences of similar length. Each depends only on the seed and the step."""

from typing import Any, Protocol

import numpy as np

from keras_seq._types import Nest
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler
from keras_seq.training.ridge import SinglePassSampler, to_logit_targets


class Augmenter(Protocol):
    """Holds a task's records, and makes the model's training inputs from them."""

    frame_counts: np.ndarray  # of each record, before augmentation

    def augment(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Nest, np.ndarray]:
        """The model's input, and a mask of the rows that were replaced by junk."""


class AugmentedBatches:
    fixed_length = overlapping = False
    _Order = BucketSampler

    def __init__(
        self, augmenter: Augmenter, targets: np.ndarray, strength: float, batch_size: int, seed: int
    ) -> None:
        self._augmenter, self._targets = augmenter, targets
        self._strength, self._seed = strength, seed
        self._order = self._Order(augmenter.frame_counts, batch_size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        rows, random = self._order.rows(step), np.random.default_rng([self._seed, step, 1])
        inputs, is_junk = self._augmenter.augment(rows, self._strength, random)
        targets, ones = self._targets[rows], np.ones(len(rows), np.float32)
        targets[is_junk] = -1 if targets.ndim == 1 else 0  # no class, or the empty text
        return Batch(inputs, targets, ones, ones > 0), 0


class RidgeBatches(AugmentedBatches):
    """Symbols, with a regression target for each class."""

    _Order = SinglePassSampler

    def __init__(self, design: Any, *args: Any) -> None:
        super().__init__(*args)
        self._classes = np.arange(-1 if design.rejects else 0, len(design.labels))

    def batch(self, step: int) -> tuple[Batch, int]:
        batch = super().batch(step)[0]
        counted = (self._order.rows(step) >= 0) & np.isin(batch.targets, self._classes)
        targets = to_logit_targets(batch.targets[:, None] == self._classes)
        return batch._replace(targets=targets, weights=batch.weights * counted), 0
