"""Turns raw pen points into frames that do not depend on position, size or sampling rate.

A point is (x, y, pen). Pen is 0 inside a stroke, 1 at its last point, and -1 in padding. The ink is
taken as the line through its points, so every sum over it is an integral along that line.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers.placement import full_matmul

MOST_FRAMES = 1024  # a longer text is sampled more sparsely

_AIR = 0.5  # of its length is what a move between strokes counts
_DWELL = 0.4  # the length added at the end of each stroke, so that a dot is not skipped
_END_WEIGHT = 0.02  # of a stroke's end in the moments, which are thus defined for dots alone
_FLATTEST = 0.01  # the least height of a text, over its width
_STEADY = 15.0  # a text is levelled halfway when its variance in x is this many times that in y
_COLUMNS, _ROWS = np.linspace(-2, 2, 5, dtype="f"), np.linspace(-3, 3, 7, dtype="f")
_TINY = 1e-12


class Sampling(NamedTuple):
    """Lengths are in the ink's unit: its deviation in y for a text, and in the plane otherwise."""

    points: int  # of one frame
    frames: int  # of every ink, or 0 for a text, where that follows from the spacing
    spacing: float  # between a text's points
    column: float  # the width of a cell in the picture of a frame's surroundings
    row: float  # and its height

    @property
    def features(self) -> int:
        return self.points * (6 + bool(self.frames)) + 3 * len(_COLUMNS) * len(_ROWS) * (
            self.row > 0
        )


class Path(NamedTuple):
    """One piece from each point to the next, [rows, points, ...]."""

    start: Tensor
    move: Tensor
    lifted: Tensor  # 1.0 where the pen leaves the paper at `start`
    unit: Tensor  # [rows], in the coordinates that were given

    @property
    def travel(self) -> Tensor:
        return tf.norm(self.move, axis=-1) * (1 - (1 - _AIR) * self.lifted)

    @property
    def lengths(self) -> Tensor:
        return self.travel + _DWELL * self.lifted


def normalised(points: Tensor, text: bool) -> Path:
    """Centred and scaled to the unit. A text is also sheared until its line is level."""
    real = points[..., 2] >= 0
    goes_on = tf.pad(real[:, 1:], [[0, 0], [0, 1]])
    lifted = tf.cast(real & ((points[..., 2] > 0) | ~goes_on), tf.float32)
    start = tf.where(real[..., None], points[..., :2] - points[:, :1, :2], 0.0)
    extent = tf.reduce_max(tf.abs(start), axis=[1, 2], keepdims=True)
    start = tf.math.divide_no_nan(start, extent)
    move = tf.where(goes_on[..., None], tf.pad(start[:, 1:], [[0, 0], [0, 1], [0, 0]]) - start, 0.0)

    drawn = move * (1 - lifted[..., None])
    weights = tf.norm(drawn, axis=-1) + _END_WEIGHT * lifted
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, 1, keepdims=True))[..., None]
    start -= tf.reduce_sum(weights * (start + drawn / 2), axis=1, keepdims=True)
    middle = start + drawn / 2
    spread = (
        full_matmul(weights * middle, middle, True) + full_matmul(weights * drawn, drawn, True) / 12
    )
    xx, xy, yy = spread[:, 0, 0], spread[:, 0, 1], spread[:, 1, 1]
    variance = xx + yy
    if text:
        # A short word's slope comes from its letters' shapes, and is left alone.
        slope = tf.math.divide_no_nan(xy * xx, xx**2 + (_STEADY * yy) ** 2)
        variance = tf.maximum(yy - 2 * slope * xy + slope**2 * xx, _FLATTEST**2 * xx)
        shear = slope[:, None, None] * [0.0, 1.0]
        start, move = start - shear * start[..., :1], move - shear * move[..., :1]
    unit = tf.sqrt(variance + _TINY)[:, None, None]
    return Path(start / unit, move / unit, lifted, (unit * extent)[:, 0, 0])


def frame_counts(path: Path, sampling: Sampling) -> Tensor:
    if sampling.frames:
        return tf.fill(tf.shape(path.unit), sampling.frames)
    wanted = tf.reduce_sum(path.lengths, axis=1) / (sampling.spacing * sampling.points)
    return tf.cast(tf.clip_by_value(tf.math.ceil(wanted), 1, MOST_FRAMES), tf.int32)


def frames(path: Path, counts: Tensor, width: Tensor, sampling: Sampling) -> Tensor:
    """[rows, width, features], of which each row fills its count."""
    rows, each = path.unit.shape[0] or tf.shape(path.unit)[0], sampling.points
    places, pen, spacing = _resampled(path, counts * each, width * each)
    move = (places[:, 1:] - places[:, :-1]) / spacing[..., None]
    middle = (places[:, 1:] + places[:, :-1]) / 2
    heading = move * tf.math.rsqrt(tf.reduce_sum(move**2, axis=-1, keepdims=True) + 0.01)
    x, y = tf.unstack(heading, axis=-1)
    last_x, last_y = tf.unstack(tf.concat([heading[:, :1], heading[:, :-1]], axis=1), axis=-1)
    turn = 2 * (last_x * y - last_y * x), 1 - last_x * x - last_y * y
    # How far along a text a point lies says nothing about its letter.
    where = middle if sampling.frames else middle[..., 1:]
    own = tf.concat([move, where, tf.stack([*turn, 2 * (1 - pen)], axis=-1)], axis=-1)
    parts = [tf.reshape(own, [rows, width, each * own.shape[-1]])]
    if sampling.row:
        ink = (pen * spacing)[..., None] * tf.stack([tf.ones_like(x), x * x - y * y, 2 * x * y], -1)
        parts.append(_surroundings(middle, ink, rows, width, sampling))
    return tf.concat(parts, axis=-1)


def _resampled(path: Path, counts: Tensor, most: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`counts` equal intervals: their ends, the share of each with the pen down, their length."""
    travel, lengths = path.travel, path.lengths
    dwell = lengths - travel
    down = tf.where(path.lifted > 0, dwell, travel)
    begins, inked = (tf.cumsum(x, axis=1, exclusive=True) for x in (lengths, down))
    total = tf.reduce_sum(lengths, axis=1, keepdims=True) + _TINY
    spacing = total / tf.cast(counts[:, None], tf.float32)
    # Just short of the end, past which lies the padding.
    along = tf.minimum(spacing * tf.cast(tf.range(most + 1), tf.float32), total * (1 - 1e-5))
    piece = tf.searchsorted(begins, along, side="right") - 1
    facts = tf.concat(
        [path.start, path.move, tf.stack([begins, inked, dwell, travel, down], -1)], -1
    )
    found = tf.gather(facts, tf.maximum(piece, 0), batch_dims=1)
    begins, inked, dwell, travel, down = tf.unstack(found[..., 4:], axis=-1)
    share = tf.clip_by_value((along - begins - dwell) / (travel + _TINY), 0, 1)
    inked += tf.minimum(along - begins, down)
    places = found[..., :2] + share[..., None] * found[..., 2:4]
    return places, (inked[:, 1:] - inked[:, :-1]) / spacing, spacing


def _surroundings(
    places: Tensor, ink: Tensor, rows: Tensor, width: Tensor, sampling: Sampling
) -> Tensor:
    """A coarse picture of the ink above and beside each frame, whenever it was written.

    It shows an i its dot and a t its bar. Its three channels are the amount and the orientation.
    """
    by_row = tf.nn.relu(1 - tf.abs(places[..., 1:] / sampling.row - _ROWS))
    ink = tf.reshape(by_row[..., None] * ink[:, :, None], [rows, -1, 3 * len(_ROWS)])
    x = places[..., 0] / sampling.column
    centres = x[:, sampling.points // 2 :: sampling.points, None] + _COLUMNS
    near = tf.nn.relu(1 - tf.abs(tf.reshape(centres, [rows, -1, 1]) - x[:, None]))
    picture = tf.tanh(full_matmul(near, ink) * (2 / (sampling.column + sampling.row)))
    return tf.reshape(picture, [rows, width, 3 * len(_ROWS) * len(_COLUMNS)])
