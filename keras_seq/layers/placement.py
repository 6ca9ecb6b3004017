"""Which kind of device the code that is being traced will run on, and what follows from that."""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers import engine


def on_gpu() -> bool:
    gpu = engine.mode.get().gpu
    return bool(tf.config.get_visible_devices("GPU")) if gpu is None else gpu


def full_matmul(left: Tensor, right: Tensor, transpose_a: bool = False) -> Tensor:
    """A small float32 product that a GPU does not round to TF32, while other products may be."""
    if not on_gpu():
        return tf.matmul(left, right, transpose_a)
    wide = tf.cast(left, tf.float64), tf.cast(right, tf.float64)
    return tf.cast(tf.matmul(*wide, transpose_a), tf.float32)
