"""Turns raw pen points into frames that do not depend on position, size or sampling rate.

A point is (x, y, pen). Pen is 0 inside a stroke, 1 at its last point, and -1 in padding. The ink is
taken as the line through its points, so every sum over it is an integral along that line.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers.precision import matmul_without_tf32

PADDING = -1.0
MAX_FRAMES = 1024  # a longer text is sampled more sparsely
TAP_SIZE, _TAP_MOVES = 3.0, 3  # how far, in the caller's coordinates, and how often a tap can slip

_PEN_UP_WEIGHT = 0.5  # a move between strokes counts for this share of its length
_DWELL = 0.4  # the length added at the end of each stroke, so that a dot is not skipped
_END_WEIGHT = 0.02  # of a stroke's end in the moments, so that an ink of dots has moments too
_MIN_ASPECT = 0.01  # the least height of a text, over its width
_LEVELLING = 15.0  # half of a text's slope is removed at this ratio of x to y variance
_COLUMNS, _ROWS = np.linspace(-2, 2, 5, dtype="f"), np.linspace(-3, 3, 7, dtype="f")
_EPSILON = 1e-12


class Points:
    """All inks in one array of (x, y, pen), each within 1 of the origin if small, or else 4.

    They are shifted and scaled in float64, since float32 may not hold the raw coordinates.
    """

    def __init__(self, inks: Iterable[Sequence[np.ndarray]]) -> None:
        rows = [to_points(strokes) for strokes in inks]
        self.lengths = np.array(list(map(len, rows)), int)
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._rows = np.concatenate([*rows, np.array([[0, 0, PADDING]], np.float32)])

    def __len__(self) -> int:
        return len(self.lengths)

    def pad_batch(self, inks: np.ndarray) -> np.ndarray:
        """[inks, points, 3] for the inks with these numbers."""
        offsets = np.arange(self.lengths[inks].max())
        inside = offsets < self.lengths[inks, None]
        return self._rows[np.where(inside, self._starts[inks, None] + offsets, -1)]


def to_points(strokes: Sequence[np.ndarray]) -> np.ndarray:
    positions = np.concatenate(strokes, dtype=np.float64) / 2  # so that no difference overflows
    positions -= positions[0]
    rows = np.zeros((len(positions), 3), np.float32)
    extent = np.abs(positions).max()
    size = 1 if 2 * extent <= TAP_SIZE else 4  # so that `find_taps` can still tell a tap
    rows[:, :2] = positions / (extent or 1) * size
    rows[np.cumsum(list(map(len, strokes))) - 1, 2] = 1
    return rows


class Sampling(NamedTuple):
    """Lengths are in the ink's unit: its deviation in y for a text, and in the plane otherwise."""

    points: int  # of one frame
    frames: int  # of every ink; or 0 for a text, whose frame count follows from the spacing
    spacing: float  # between a text's points
    column: float  # the width of a cell in a frame's context map
    row: float  # and its height

    @property
    def features(self) -> int:
        per_point = 7 if self.frames else 6  # a text's points have no x
        context_map = 3 * len(_COLUMNS) * len(_ROWS) if self.row > 0 else 0
        return self.points * per_point + context_map


SAMPLING = {
    "symbol": Sampling(points=3, frames=16, spacing=0.0, column=0.6, row=0.55),
    "text": Sampling(points=4, frames=0, spacing=0.45, column=1.0, row=0.9),
}


class Path(NamedTuple):
    """One segment from each point to the next, [rows, points, ...]."""

    start: Tensor
    move: Tensor
    lifted: Tensor  # 1.0 where the pen leaves the paper at `start`
    unit: Tensor  # [rows], in the coordinates that were given

    @property
    def travel(self) -> Tensor:
        return tf.norm(self.move, axis=-1) * (1 - (1 - _PEN_UP_WEIGHT) * self.lifted)

    @property
    def lengths(self) -> Tensor:
        return self.travel + _DWELL * self.lifted


def find_taps(points: Tensor) -> Tensor:
    """[rows], true for a dot that slipped by a pixel or so. Normalising would make it a line."""
    real, positions = points[..., 2:] >= 0, points[..., :2]
    extent = tf.reduce_max(tf.where(real, tf.abs(positions - positions[:, :1]), 0.0), axis=[1, 2])
    moved = tf.reduce_any(real[:, 1:] & (positions[:, 1:] != positions[:, :-1]), axis=2)
    return (extent <= TAP_SIZE) & (tf.reduce_sum(tf.cast(moved, tf.int32), axis=1) <= _TAP_MOVES)


def normalise(points: Tensor, text: bool) -> Path:
    """Centred and scaled to the unit. A text is also sheared until its line is level."""
    real = points[..., 2] >= 0
    has_next = tf.pad(real[:, 1:], [[0, 0], [0, 1]])
    lifted = tf.cast(real & ((points[..., 2] > 0) | ~has_next), tf.float32)
    start = tf.where(real[..., None], points[..., :2] - points[:, :1, :2], 0.0)
    extent = tf.reduce_max(tf.abs(start), axis=[1, 2], keepdims=True)
    start = tf.math.divide_no_nan(start, extent)
    move = tf.where(
        has_next[..., None], tf.pad(start[:, 1:], [[0, 0], [0, 1], [0, 0]]) - start, 0.0
    )

    drawn = move * (1 - lifted[..., None])
    weights = tf.norm(drawn, axis=-1) + _END_WEIGHT * lifted
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))[..., None]
    start -= tf.reduce_sum(weights * (start + drawn / 2), axis=1, keepdims=True)
    middle = start + drawn / 2
    covariance = (
        matmul_without_tf32(weights * middle, middle, True)
        + matmul_without_tf32(weights * drawn, drawn, True) / 12
    )
    xx, xy, yy = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    variance = xx + yy
    if text:
        # A short word's slope comes from its letters' shapes, and is left alone.
        slope = tf.math.divide_no_nan(xy * xx, xx**2 + (_LEVELLING * yy) ** 2)
        variance = tf.maximum(yy - 2 * slope * xy + slope**2 * xx, _MIN_ASPECT**2 * xx)
        shear = slope[:, None, None] * [0.0, 1.0]
        start, move = start - shear * start[..., :1], move - shear * move[..., :1]
    unit = tf.sqrt(variance + _EPSILON)[:, None, None]
    return Path(start / unit, move / unit, lifted, (unit * extent)[:, 0, 0])


def count_frames(path: Path, sampling: Sampling) -> Tensor:
    if sampling.frames:
        return tf.fill(tf.shape(path.unit), sampling.frames)
    wanted = tf.reduce_sum(path.lengths, axis=1) / (sampling.spacing * sampling.points)
    return tf.cast(tf.clip_by_value(tf.math.ceil(wanted), 1, MAX_FRAMES), tf.int32)


def compute_features(path: Path, counts: Tensor, width: Tensor, sampling: Sampling) -> Tensor:
    """[rows, width, features], of which each row fills its count."""
    rows, each = path.unit.shape[0] or tf.shape(path.unit)[0], sampling.points
    positions, pen, spacing = _resample(path, counts * each, width * each)
    move = (positions[:, 1:] - positions[:, :-1]) / spacing[..., None]
    middle = (positions[:, 1:] + positions[:, :-1]) / 2
    heading = move * tf.math.rsqrt(tf.reduce_sum(move**2, axis=-1, keepdims=True) + 0.01)
    x, y = tf.unstack(heading, axis=-1)
    last_x, last_y = tf.unstack(tf.concat([heading[:, :1], heading[:, :-1]], axis=1), axis=-1)
    turn = 2 * (last_x * y - last_y * x), 1 - last_x * x - last_y * y
    # How far along a text a point lies says nothing about its letter.
    where = middle if sampling.frames else middle[..., 1:]
    per_point = tf.concat([move, where, tf.stack([*turn, 2 * (1 - pen)], axis=-1)], axis=-1)
    parts = [tf.reshape(per_point, [rows, width, each * per_point.shape[-1]])]
    if sampling.row:
        ink = (pen * spacing)[..., None] * tf.stack([tf.ones_like(x), x * x - y * y, 2 * x * y], -1)
        parts.append(_compute_context_maps(middle, ink, rows, width, sampling))
    return tf.concat(parts, axis=-1)


def _resample(path: Path, counts: Tensor, max_count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Cut into `counts` equal intervals. Returns their ends, pen-down shares and length."""
    travel, lengths = path.travel, path.lengths
    dwell = lengths - travel
    down = tf.where(path.lifted > 0, dwell, travel)
    begins, inked = (tf.cumsum(x, axis=1, exclusive=True) for x in (lengths, down))
    total = tf.reduce_sum(lengths, axis=1, keepdims=True) + _EPSILON
    spacing = total / tf.cast(counts[:, None], tf.float32)
    # Just short of the end, past which lies the padding.
    along = tf.minimum(spacing * tf.cast(tf.range(max_count + 1), tf.float32), total * (1 - 1e-5))
    segment = tf.searchsorted(begins, along, side="right") - 1
    segments = tf.concat(
        [path.start, path.move, tf.stack([begins, inked, dwell, travel, down], -1)], -1
    )
    gathered = tf.gather(segments, tf.maximum(segment, 0), batch_dims=1)
    begins, inked, dwell, travel, down = tf.unstack(gathered[..., 4:], axis=-1)
    share = tf.clip_by_value((along - begins - dwell) / (travel + _EPSILON), 0, 1)
    inked += tf.minimum(along - begins, down)
    positions = gathered[..., :2] + share[..., None] * gathered[..., 2:4]
    return positions, (inked[:, 1:] - inked[:, :-1]) / spacing, spacing


def _compute_context_maps(
    positions: Tensor, ink: Tensor, rows: Tensor, width: Tensor, sampling: Sampling
) -> Tensor:
    """A coarse picture of the ink around each frame, whenever that ink was written.

    So the frames of an i see its dot. One channel is the amount of ink, and two its orientation.
    """
    by_row = tf.nn.relu(1 - tf.abs(positions[..., 1:] / sampling.row - _ROWS))
    ink = tf.reshape(by_row[..., None] * ink[:, :, None], [rows, -1, 3 * len(_ROWS)])
    x = positions[..., 0] / sampling.column
    centres = x[:, sampling.points // 2 :: sampling.points, None] + _COLUMNS
    near = tf.nn.relu(1 - tf.abs(tf.reshape(centres, [rows, -1, 1]) - x[:, None]))
    picture = tf.tanh(matmul_without_tf32(near, ink) * (2 / (sampling.column + sampling.row)))
    return tf.reshape(picture, [rows, width, 3 * len(_ROWS) * len(_COLUMNS)])
