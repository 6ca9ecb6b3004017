"""Which kind of device the code that is being traced will run on."""

import tensorflow as tf

from keras_seq.layers import engine


def on_gpu() -> bool:
    gpu = engine.mode.get().gpu
    return bool(tf.config.get_visible_devices("GPU")) if gpu is None else gpu
