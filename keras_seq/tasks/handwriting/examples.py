"""Inks as training sees them: measured once, and distorted anew in each pass."""

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.data.ink import Ink
from keras_seq.tasks.handwriting import augmenting, frames
from keras_seq.tasks.handwriting.defaults import SAMPLING
from keras_seq.tasks.handwriting.model import Disturbed
from keras_seq.tasks.handwriting.points import Points
from keras_seq.training.grouping import by_length

_POINTS_AT_ONCE = 1 << 17


class InkExamples:
    def __init__(self, mode: str, inks: list[Ink]) -> None:
        def measure(padded: Tensor) -> tuple[Tensor, Tensor]:
            path = frames.normalised(padded, text=mode == "text")
            return path.unit, frames.frame_counts(path, SAMPLING[mode])

        self._mode, self._points = mode, Points(ink.strokes for ink in inks)
        self._units, self.frames = np.empty(len(inks), np.float32), np.empty(len(inks), int)
        graph = traced(measure, [tf.TensorSpec([None, None, 3])])
        for rows in by_length(self._points.lengths, _POINTS_AT_ONCE):
            self._units[rows], self.frames[rows] = graph(self._points.padded(rows))

    def disturbed(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Disturbed, np.ndarray]:
        points, drawn = self._points.padded(rows), (self._mode, strength, random)
        points[..., :2] /= np.maximum(self._units[rows, None, None], 1e-6)
        points = augmenting.distorted(points, *drawn)
        gaps = augmenting.gaps(len(rows), self.frames[rows].max(), *drawn)
        inputs = Disturbed(gaps, points, augmenting.errors(len(rows), *drawn))
        return inputs, np.zeros(len(rows), bool)
