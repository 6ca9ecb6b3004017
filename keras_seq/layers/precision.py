"""A matrix product that a GPU does not round to TF32."""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers.engine import on_gpu


def matmul_without_tf32(left: Tensor, right: Tensor, transpose_a: bool = False) -> Tensor:
    """A small float32 product in full precision, even while a GPU rounds others to TF32."""
    if not on_gpu():
        return tf.matmul(left, right, transpose_a)
    wide = tf.cast(left, tf.float64), tf.cast(right, tf.float64)
    return tf.cast(tf.matmul(*wide, transpose_a), tf.float32)
