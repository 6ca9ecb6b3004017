"""Cuts each gap into the ODE solver's timesteps, so that the cell runs like any other.

The timesteps lie at fixed times after an observation, and only the last is cut short. A prediction
is thus continuous in time. They lengthen as the state settles, so that a gap's cost grows with its
logarithm.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from keras_seq._types import Tensor

MAX_GAP = 1e6  # in median gaps; a longer one counts as this
CELL_TIME_PER_GAP = 2.0  # the cell's time in a median gap; its state changes at a rate of up to 1
_DOUBLING_TIME = 4.0  # median gaps after which the timesteps are twice as long


def count_solver_steps(gaps: Tensor, step: float) -> Tensor:
    warped = _DOUBLING_TIME * tf.math.log1p(tf.minimum(gaps, MAX_GAP) / _DOUBLING_TIME)
    return tf.maximum(1, tf.cast(tf.math.ceil(warped / step), tf.int32))


def solve(run: Callable[[Tensor], Tensor], rows: Tensor, step: float) -> Tensor:
    """What `run` gives at each row, after an empty row for each timestep of the gap before it."""
    counts = count_solver_steps(rows[..., 0], step)
    ends = tf.cumsum(counts, axis=1)
    positions = tf.tile(tf.range(tf.reduce_max(ends))[None], [tf.shape(rows)[0], 1])
    row_indices = tf.minimum(tf.searchsorted(ends, positions, side="right"), tf.shape(rows)[1] - 1)
    own, first, end = (tf.gather(x, row_indices, batch_dims=1) for x in (rows, ends - counts, ends))

    def compute_elapsed(steps: Tensor) -> Tensor:
        warped = tf.cast(steps, rows.dtype) * step / _DOUBLING_TIME
        unbounded = _DOUBLING_TIME * tf.math.expm1(warped)
        return tf.minimum(unbounded, tf.minimum(own[..., 0], MAX_GAP))

    taken = positions - first
    dt = CELL_TIME_PER_GAP * (compute_elapsed(taken + 1) - compute_elapsed(taken))
    values = tf.where((positions == end - 1)[..., None], own[..., 1:], math.nan)
    return tf.gather(run(tf.concat([dt[..., None], values], axis=-1)), ends - 1, batch_dims=1)
