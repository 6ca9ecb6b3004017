"""TensorFlow ops that LiteRT lacks, made of those that it has."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor


def _asinh(x: Tensor) -> Tensor:
    size = tf.abs(x)
    large = tf.math.log(size + tf.sqrt(size * size + 1)) * tf.where(x < 0, -1.0, 1.0)
    return tf.where(size < 1e-2, x, large)


def _divide_no_nan(x: Tensor, y: Tensor) -> Tensor:
    return tf.where(y == 0, 0.0, x / tf.where(y == 0, 1.0, y))


def _search(before: Callable[[Tensor, Tensor], Tensor], ordered: Tensor, values: Tensor) -> Tensor:
    """How many of each row of `ordered` come `before` each of its values, by halving."""
    rows, size = tf.unstack(tf.shape(ordered), 2)
    flat, starts = tf.reshape(ordered, [-1]), tf.range(rows)[:, None] * size - 1

    def halve(span: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        half = (span + 1) // 2
        probed = tf.gather(flat, starts + tf.minimum(counts + half, size))
        passes = before(probed, values) & (counts + half <= size)
        return span - half, tf.where(passes, counts + half, counts)

    first, shapes = (
        (size, tf.zeros_like(values, tf.int32)),
        (size.shape, tf.TensorShape([None] * 2)),
    )
    counts = tf.while_loop(lambda span, _: span > 0, halve, first, shapes)[1]
    return tf.reshape(counts, tf.shape(values))


STAND_INS: dict[str, Callable[..., Tensor]] = {
    "Asinh": _asinh,
    "Cosh": lambda x: (tf.exp(x) + tf.exp(-x)) / 2,
    "DivNoNan": _divide_no_nan,
    "Expm1": lambda x: tf.exp(x) - 1,
    # By comparing alone, since LiteRT's arithmetic need not keep a NaN.
    "IsFinite": lambda x: (x > -np.finfo("f").max) & (x < np.finfo("f").max),
    "IsNan": lambda x: ~((x < 0) | (x > -1)),
    "Log1p": lambda x: tf.math.log(1 + x),
    "LowerBound": partial(_search, tf.less),
    "Sinh": lambda x: tf.where(tf.abs(x) < 1e-2, x, (tf.exp(x) - tf.exp(-x)) / 2),
    "UpperBound": partial(_search, tf.less_equal),
}
