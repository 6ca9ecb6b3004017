"""Cuts each gap into the solver's steps, so that the cell runs on the engine like any other.

The steps lie at fixed times after an observation, and only the last is cut short. A prediction is
thus continuous in its time. They lengthen as the state settles, so that a gap's cost grows with
its logarithm.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from keras_seq._types import Tensor

LONGEST_GAP = 1e6  # typical gaps; a longer one counts as this
PACE = 2.0  # the cell's time in a typical gap. No unit of it can change faster than at a rate of 1
_DOUBLING = 4.0  # typical gaps after which the steps are twice as long


def step_counts(gaps: Tensor, step: float) -> Tensor:
    stretched = _DOUBLING * tf.math.log1p(tf.minimum(gaps, LONGEST_GAP) / _DOUBLING)
    return tf.maximum(1, tf.cast(tf.math.ceil(stretched / step), tf.int32))


def solved(run: Callable[[Tensor], Tensor], rows: Tensor, step: float) -> Tensor:
    """What `run` gives at each row, with rows that measure nothing put into the gap before it."""
    counts = step_counts(rows[..., 0], step)
    ends = tf.cumsum(counts, axis=1)
    places = tf.tile(tf.range(tf.reduce_max(ends))[None], [tf.shape(rows)[0], 1])
    owners = tf.minimum(tf.searchsorted(ends, places, side="right"), tf.shape(rows)[1] - 1)
    own, first, end = (tf.gather(x, owners, batch_dims=1) for x in (rows, ends - counts, ends))

    def elapsed(steps: Tensor) -> Tensor:
        unbounded = _DOUBLING * tf.math.expm1(tf.cast(steps, rows.dtype) * step / _DOUBLING)
        return tf.minimum(unbounded, tf.minimum(own[..., 0], LONGEST_GAP))

    dt = PACE * (elapsed(places - first + 1) - elapsed(places - first))
    values = tf.where((places == end - 1)[..., None], own[..., 1:], math.nan)
    return tf.gather(run(tf.concat([dt[..., None], values], axis=-1)), ends - 1, batch_dims=1)
