"""Replacements for the TensorFlow ops that LiteRT lacks."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor


def _asinh(x: Tensor) -> Tensor:
    magnitude = tf.abs(x)
    large = tf.math.log(magnitude + tf.sqrt(magnitude * magnitude + 1)) * tf.where(x < 0, -1.0, 1.0)
    return tf.where(magnitude < 1e-2, x, large)


def _divide_no_nan(x: Tensor, y: Tensor) -> Tensor:
    return tf.where(y == 0, 0.0, x / tf.where(y == 0, 1.0, y))


def _search_sorted(
    before: Callable[[Tensor, Tensor], Tensor], ordered: Tensor, values: Tensor
) -> Tensor:
    """For each value, count the items of its sorted row that come `before` it, by bisection."""
    rows, size = tf.unstack(tf.shape(ordered), 2)
    flat, starts = tf.reshape(ordered, [-1]), tf.range(rows)[:, None] * size - 1

    def halve(span: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        half = (span + 1) // 2
        probed = tf.gather(flat, starts + tf.minimum(counts + half, size))
        passes = before(probed, values) & (counts + half <= size)
        return span - half, tf.where(passes, counts + half, counts)

    initial = size, tf.zeros_like(values, tf.int32)
    shapes = size.shape, tf.TensorShape([None, None])
    counts = tf.while_loop(lambda span, _: span > 0, halve, initial, shapes)[1]
    return tf.reshape(counts, tf.shape(values))


OP_REPLACEMENTS: dict[str, Callable[..., Tensor]] = {
    "Asinh": _asinh,
    "Cosh": lambda x: (tf.exp(x) + tf.exp(-x)) / 2,
    "DivNoNan": _divide_no_nan,
    "Expm1": lambda x: tf.exp(x) - 1,
    # By comparing alone, since LiteRT's arithmetic need not keep a NaN.
    "IsFinite": lambda x: (x > -np.finfo("f").max) & (x < np.finfo("f").max),
    "IsNan": lambda x: ~((x < 0) | (x > -1)),
    "Log1p": lambda x: tf.math.log(1 + x),
    "LowerBound": partial(_search_sorted, tf.less),
    "Sinh": lambda x: tf.where(tf.abs(x) < 1e-2, x, (tf.exp(x) - tf.exp(-x)) / 2),
    "UpperBound": partial(_search_sorted, tf.less_equal),
}
