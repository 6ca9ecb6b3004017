"""Augmented batches of inks of about one length, as a pure function of the step."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.tasks.handwriting import augmenting, frames
from keras_seq.tasks.handwriting.model import Disturbed
from keras_seq.tasks.handwriting.points import Points
from keras_seq.training.batches import Batch
from keras_seq.training.grouping import Shuffled, by_length
from keras_seq.training.ridge import EachOnce, as_logits

POINTS_AT_ONCE = 1 << 17


class Measures(NamedTuple):
    units: np.ndarray
    frames: np.ndarray


def measured(points: Points, sampling: frames.Sampling) -> Measures:
    def measure(padded: Tensor) -> tuple[Tensor, Tensor]:
        path = frames.normalised(padded, text=not sampling.frames)
        return path.unit, frames.frame_counts(path, sampling)

    graph = traced(measure, [tf.TensorSpec([None, None, 3])])
    found = Measures(np.empty(len(points), np.float32), np.empty(len(points), int))
    for rows in by_length(points.lengths, POINTS_AT_ONCE):
        found.units[rows], found.frames[rows] = graph(points.padded(rows))
    return found


class InkBatches:
    fixed_length = overlapping = False
    _Order = Shuffled

    def __init__(
        self,
        points: Points,
        measures: Measures,
        targets: np.ndarray,
        mode: str,
        strength: float,
        rows: int,
        seed: int,
    ) -> None:
        self._points, self._measures, self._targets = points, measures, targets
        self._mode, self._strength, self._seed = mode, strength, seed
        self._order = self._Order(measures.frames, rows, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        inks, random = self._order.rows(step), np.random.default_rng([self._seed, step, 1])
        points = self._points.padded(inks)
        points[..., :2] /= np.maximum(self._measures.units[inks, None, None], 1e-6)
        drawn = self._mode, self._strength, random
        points = augmenting.distorted(points, *drawn)
        gaps = augmenting.gaps(len(inks), self._measures.frames[inks].max(), *drawn)
        inputs = Disturbed(gaps, points, augmenting.errors(len(inks), *drawn))
        ones = np.ones(len(inks), np.float32)
        return Batch(inputs, self._targets[inks], ones, ones > 0), 0


class RidgeBatches(InkBatches):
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
