"""Keeps a model's ops and its variables on one device, since XLA cannot read from another."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import keras
import tensorflow as tf

from keras_seq._compat import all_layers, replace_value
from keras_seq._gpu import without_tf32
from keras_seq.cells import ReservoirCell
from keras_seq.layers import RidgeReadout, engine


@contextmanager
def model_device_scope(model: keras.Model) -> Iterator[None]:
    """Run what is called inside on the device that holds the model's weights."""
    if not tf.executing_eagerly():  # a graph that is being traced may be exported to any device
        yield
        return
    device = model.weights[0].value.device
    gpu = tf.DeviceSpec.from_string(device).device_type == "GPU"
    with tf.device(device), engine.override_mode(gpu=gpu), model_precision_scope(model):
        yield


def model_precision_scope(model: keras.Model) -> AbstractContextManager[None]:
    """Turn a GPU's TF32 off inside, if the model has a reservoir or a ridge readout.

    Those would otherwise multiply in float64, which is slow on many GPUs, and which LiteRT lacks.
    """
    if not tf.config.get_visible_devices("GPU"):
        return nullcontext()
    needs_float32 = any(isinstance(x, ReservoirCell | RidgeReadout) for x in all_layers(model))
    return without_tf32() if needs_float32 else nullcontext()


@contextmanager
def on_current_device(model: keras.Model) -> Iterator[bool]:
    """Temporarily copy the model's variables to the current device. Yields whether any moved.

    Afterwards the model gets its original variables back, with the copies' values, so that an
    optimizer or a traced function that holds them keeps working.
    """
    originals = []
    if isinstance(model, keras.Model) and not tf.distribute.has_strategy():
        device = tf.Variable(0.0).device
        originals = [(x, x.value) for x in model.variables if x.value.device != device]
    try:
        for variable, original in originals:
            replace_value(variable, tf.Variable(original.numpy(), trainable=original.trainable))
        yield bool(originals)
    finally:
        for variable, original in originals:
            original.assign(variable.value.numpy())
            replace_value(variable, original)
