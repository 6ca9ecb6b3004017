"""Augments inks in training, to look like other writers' on other tablets."""

import numpy as np
import tensorflow as tf
from keras.utils import pad_sequences

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.data.ink import Ink
from keras_seq.tasks.handwriting import frames
from keras_seq.tasks.handwriting.frames import SAMPLING, Points
from keras_seq.tasks.handwriting.junk import draw_junk
from keras_seq.tasks.handwriting.model import Augmented
from keras_seq.training.bucketing import bucket_by_length

# Standard deviations at a strength of 1. Angles are in radians, factors are logarithms, and lengths
# are in the ink's own unit.
SLANT, STRETCH = {"symbol": 0.12, "text": 0.2}, 0.15
ROTATION = {"symbol": 0.06, "text": 0.03}
WAVE, WAVE_NUMBER = {"symbol": 0.08, "text": 0.15}, {"symbol": 1.2, "text": 0.5}
JITTER = 0.015
SCALE, SHIFT = {"symbol": 0.05, "text": 0.1}, {"symbol": 0.05, "text": 0.15}
REVERSED, REORDERED = 0.03, 0.15  # probabilities for a symbol's stroke, and for a whole symbol
MASKED, MASK_FRAMES = 0.04, 3  # the probability that a mask begins at a frame, and its length
HOOKED, HOOK = 0.15, 0.15  # the probability that a stroke's end slips, and how far
SNAPPED, GRID = 0.1, (0.05, 0.2)  # the probability that an ink is put on a grid, and its spacing
DOTS = 0.02  # the share of the junk that is one dot

_MIN_DOTS = 0.001  # with this share of dots in the data, a dot is taken to be a symbol
_POINTS_AT_ONCE = 1 << 17


class InkAugmenter:
    def __init__(self, mode: str, inks: list[Ink], junk: float, taps: bool) -> None:
        def measure(padded: Tensor) -> tuple[Tensor, Tensor]:
            path = frames.normalise(padded, text=mode == "text")
            is_dot = (path.unit == 0) | (frames.find_taps(padded) & taps)
            unit = tf.where(is_dot, np.inf, path.unit)  # dividing by it leaves one point
            return unit, frames.count_frames(path, SAMPLING[mode])

        self._inks, self._junk = inks, junk
        self._mode, self._points = mode, Points(ink.strokes for ink in inks)
        self._units, self.frame_counts = np.empty(len(inks), np.float32), np.empty(len(inks), int)
        graph = tf_function(measure, [tf.TensorSpec([None, None, 3])])
        for rows in bucket_by_length(self._points.lengths, _POINTS_AT_ONCE):
            self._units[rows], self.frame_counts[rows] = graph(self._points.pad_batch(rows))
        self._dots = DOTS if np.isinf(self._units).mean() < _MIN_DOTS else 0.0

    def augment(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Augmented, np.ndarray]:
        points, settings = self._points.pad_batch(rows), (self._mode, strength, random)
        points[..., :2] /= np.maximum(self._units[rows, None, None], 1e-6)
        is_junk = random.random(len(rows)) < self._junk if self._junk else np.zeros(len(rows), bool)
        if is_junk.any():
            points = self._insert_junk(points, is_junk, random)
        points = distort(points, *settings)
        if self._junk:
            points = coarsen(points, strength, random)
        time_mask = draw_time_mask(len(rows), self.frame_counts[rows].max(), *settings)
        inputs = Augmented(time_mask, points, draw_scale_shift(len(rows), *settings))
        return inputs, is_junk

    def _insert_junk(
        self, points: np.ndarray, is_junk: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        def choose_ink() -> list[np.ndarray]:
            return self._inks[random.integers(len(self._inks))].strokes

        rows = list(points)
        for row in np.flatnonzero(is_junk):
            is_dot = random.random() < self._dots
            strokes = [np.zeros((1, 2))] if is_dot else draw_junk(choose_ink, random)
            rows[row] = junk = frames.to_points(strokes)
            junk[:, :2] /= np.linalg.norm(junk[:, :2].std(axis=0)) or 1
        return pad_sequences(rows, dtype="float32", padding="post", value=frames.PADDING)


def distort(
    points: np.ndarray, mode: str, strength: float, random: np.random.Generator
) -> np.ndarray:
    """[rows, points, 3] in the inks' own units: slanted, stretched, rotated, waved and jittered."""
    rows = len(points)

    def normal(deviation: float, *shape: int) -> np.ndarray:
        return strength * deviation * random.standard_normal((rows, *shape), np.float32)

    if mode == "symbol":
        points = reorder_strokes(points, strength, random)
    x, y = points[..., 0], points[..., 1]
    x = (x + normal(SLANT[mode], 1) * y) * np.exp(normal(STRETCH, 1))
    angle = normal(ROTATION[mode], 1)
    positions = np.stack(
        [x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)], -1
    )
    numbers = WAVE_NUMBER[mode] * random.standard_normal((rows, 2, 3), np.float32)
    phases = 2 * np.pi * random.random((rows, 1, 3), np.float32)
    positions += np.sin(positions @ numbers + phases) @ normal(WAVE[mode], 3, 2)
    positions += normal(JITTER, points.shape[1], 2) * random.random((rows, 1, 1), np.float32) ** 2
    return np.concatenate([positions, points[..., 2:]], axis=-1)


def coarsen(points: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    """Add the marks of poor tablets, or they would count as signs of junk: steps and hooks."""
    rows, positions, pen = len(points), points[..., :2], points[..., 2]
    at_an_end = (pen > 0) | (np.roll(pen, 1, axis=1) != 0)
    hooked = at_an_end & (random.random(pen.shape) < strength * HOOKED)
    positions += hooked[..., None] * random.normal(0, HOOK, positions.shape)
    grid = random.uniform(*GRID, (rows, 1, 1))
    snapped = random.random((rows, 1, 1)) < strength * SNAPPED
    positions[:] = np.where(snapped, np.round(positions / grid) * grid, positions)
    return points


def draw_scale_shift(
    rows: int, mode: str, strength: float, random: np.random.Generator
) -> np.ndarray:
    """The model applies these after normalising, which would otherwise undo them."""
    drawn = strength * random.standard_normal((rows, 3)) * [SCALE[mode], SHIFT[mode], SHIFT[mode]]
    drawn[:, 0] = np.exp(drawn[:, 0])
    return drawn.astype(np.float32)


def draw_time_mask(
    rows: int, width: int, mode: str, strength: float, random: np.random.Generator
) -> np.ndarray:
    """A text's frames to hide, so that the network learns to read unclear letters from context."""
    if mode == "symbol":
        return np.zeros((rows, width), bool)
    begins = random.random((rows, width + MASK_FRAMES - 1)) < strength * MASKED
    return np.any([begins[:, x : x + width] for x in range(MASK_FRAMES)], axis=0)


def reorder_strokes(points: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    """Sometimes shuffle or reverse a symbol's strokes, which leaves its picture the same."""
    rows, length, _ = points.shape
    ends, padding = points[..., 2] > 0, points[..., 2] < 0
    stroke: np.ndarray = np.cumsum(ends, axis=1) - ends
    keys, turns = np.take_along_axis(random.random((2, rows, stroke.max() + 1)), stroke[None], 2)
    rank = np.where(random.random((rows, 1)) < strength * REORDERED, keys, stroke)
    within = np.where(turns < strength * REVERSED, -1, 1) * np.arange(length)
    order = np.lexsort([within, rank, padding])
    stroke = np.take_along_axis(stroke, order, 1)
    pen = np.where(padding, points[..., 2], np.diff(stroke, append=-1) != 0)
    return np.dstack([np.take_along_axis(points[..., :2], order[..., None], 1), pen])
