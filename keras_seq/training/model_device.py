"""Keeps a model's ops and its variables on one device, since XLA cannot read from another."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import keras
import tensorflow as tf

from keras_seq._gpu import without_tf32
from keras_seq.cells import ReservoirCell
from keras_seq.layers import RidgeReadout, engine

Kind = TypeVar("Kind", bound=type)


@contextmanager
def device_of(model: keras.Model) -> Iterator[None]:
    """Run what is called inside on the device that holds the model's weights."""
    device = model.weights[0].value.device
    gpu = tf.DeviceSpec.from_string(device).device_type == "GPU"
    with tf.device(device), engine.switched(gpu=gpu), precision_of(model):
        yield


def precision_of(model: keras.Model) -> AbstractContextManager[None]:
    """Turn a GPU's TF32 off inside, if the model has a reservoir or a ridge readout.

    Those would otherwise multiply in float64, which is slow on many GPUs, and which LiteRT lacks.
    """
    if not tf.config.get_visible_devices("GPU"):
        return nullcontext()
    exact = any(isinstance(x, ReservoirCell | RidgeReadout) for x in model._flatten_layers())
    return without_tf32() if exact else nullcontext()


def on_model_device(predictor: Kind) -> Kind:
    """Make a class's public methods run on the device of its `keras_model`."""

    def placed(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            with device_of(self.keras_model):
                return method(self, *args, **kwargs)

        return call

    for name, member in list(vars(predictor).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(predictor, name, placed(member))
    return predictor


@contextmanager
def moved_here(model: keras.Model) -> Iterator[bool]:
    """Let copies on the present device stand for variables elsewhere, and tell if there are any.

    The model then gets its own variables back, with the copies' values, so that an optimizer or a
    traced function that holds them goes on working.
    """
    originals = []
    if isinstance(model, keras.Model) and not tf.distribute.has_strategy():
        here = tf.Variable(0.0).device
        originals = [(x, x.value) for x in model.variables if x.value.device != here]
    try:
        for variable, original in originals:
            # Keras has no public way to move a variable.
            variable._value = tf.Variable(original.numpy(), trainable=original.trainable)
        yield bool(originals)
    finally:
        for variable, original in originals:
            original.assign(variable.value.numpy())
            variable._value = original
