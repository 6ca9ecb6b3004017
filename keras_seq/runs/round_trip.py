"""Checks before training that a model with the user's own code can be saved and loaded again."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import all_layers, fresh_keras_names
from keras_seq.errors import InputError
from keras_seq.training.batches import Batches
from keras_seq.training.forward_pass import forward, map_tensors
from keras_seq.training.random_state import forked_generators

# Their inner layers are made again by the registered model that holds them.
_LIBRARIES = "keras.", "keras_seq."
_REMEDY = (
    "Nothing has been trained. Pass every setting of your own cell or layer to its __init__ as a "
    "number, a string or a Keras object, or give it get_config and from_config."
)


def check_round_trip(model: keras.Model, data: Batches | None) -> None:
    """Raise if the model changes when saved and loaded. Only warn about unregistered code."""
    registered = set(keras.saving.get_custom_objects().values())
    classes = {type(layer) for layer in all_layers(model)} - registered
    unregistered = {x.__name__: x for x in classes if not x.__module__.startswith(_LIBRARIES)}
    to_register, copy = sorted(unregistered), None
    try:
        copy = _save_and_load(model, unregistered)
    except Exception as error:  # the user's code may raise anything
        if "safe_mode=False" in str(error):
            raise InputError(
                "The model holds a lambda, which could be saved but never loaded, since loading "
                "runs no stored code. Nothing has been trained. Write it as a named function, "
                "decorated with keras.saving.register_keras_serializable."
            ) from error
        if not (missing := re.findall(r"Could not locate function '(.*?)'", str(error))):
            cause = str(error).strip().rpartition("Exception encountered: ")[2]
            raise InputError(
                f"The model cannot be saved and loaded again. {_REMEDY} Keras says: {cause:.400}"
            ) from error
        to_register.append(missing[-1])
    if copy is not None and data is not None and not _has_same_outputs(model, copy, data):
        raise InputError(f"The model answers differently once it is saved and loaded. {_REMEDY}")
    if to_register:
        warnings.warn(
            f"keras_seq.load will not be able to open this run unless {', '.join(to_register)} is "
            "decorated with keras.saving.register_keras_serializable.",
            stacklevel=4,
        )


def _save_and_load(model: keras.Model, classes: dict[str, type]) -> keras.Model:
    with TemporaryDirectory() as folder, forked_generators(), fresh_keras_names():
        model.save(path := Path(folder, "model.keras"))
        return keras.saving.load_model(path, classes, compile=False, safe_mode=True)


def _has_same_outputs(model: keras.Model, copy: keras.Model, data: Batches) -> bool:
    batch = map_tensors(lambda x: tf.constant(x[:2]), data.batch(0)[0])

    def compute_outputs(network: keras.Model) -> np.ndarray:
        tensors = tf.nest.flatten(forward(network, batch, None, training=False)[0])
        return np.concatenate([np.ravel(tf.cast(x, tf.float32)) for x in tensors])

    with _randomized_zero_weights(model), _randomized_zero_weights(copy):
        expected = compute_outputs(model)
        tolerance = 1e-4 * np.abs(np.nan_to_num(expected)).max()
        if np.allclose(compute_outputs(copy), expected, 0, tolerance, equal_nan=True):
            return True
        return not np.allclose(
            compute_outputs(model), expected, 0, tolerance
        )  # it draws random numbers


@contextmanager
def _randomized_zero_weights(model: keras.Model) -> Iterator[None]:
    """Temporarily randomise all-zero weights, which would hide the layers before them."""
    rng = np.random.default_rng(0)
    zeros = [x for x in model.weights if "float" in x.dtype and not x.numpy().any()]
    try:
        for weight in zeros:
            weight.assign(rng.normal(0, 0.1, weight.shape))
        yield
    finally:
        for weight in zeros:
            weight.assign(np.zeros(weight.shape))
