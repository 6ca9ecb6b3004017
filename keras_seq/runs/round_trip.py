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

from keras_seq._compat import fresh_keras_names
from keras_seq.errors import InputError
from keras_seq.training.batches import Batches
from keras_seq.training.generators import forked_generators
from keras_seq.training.passes import each, forward

_REMEDY = (
    "Nothing has been trained. Pass every setting of your own cell or layer to its __init__ as a "
    "number, a string or a Keras object, or give it get_config and from_config."
)


def check_round_trip(model: keras.Model, data: Batches | None) -> None:
    """Code that only has to be registered is a warning, since the run can still be opened."""
    known = set(keras.saving.get_custom_objects().values())
    classes = {type(layer) for layer in model._flatten_layers()} - known
    own = {x.__name__: x for x in classes if not x.__module__.startswith("keras.")}
    needed, copy = sorted(own), None
    try:
        copy = _saved_and_loaded(model, own)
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
        needed.append(missing[-1])
    if copy is not None and data is not None and not _answers_alike(model, copy, data):
        raise InputError(f"The model answers differently once it is saved and loaded. {_REMEDY}")
    if needed:
        warnings.warn(
            f"keras_seq.load will not be able to open this run unless {', '.join(needed)} is "
            "decorated with keras.saving.register_keras_serializable.",
            stacklevel=4,
        )


def _saved_and_loaded(model: keras.Model, classes: dict[str, type]) -> keras.Model:
    with TemporaryDirectory() as folder, forked_generators(), fresh_keras_names():
        model.save(path := Path(folder, "model.keras"))
        return keras.saving.load_model(path, classes, compile=False, safe_mode=True)


def _answers_alike(model: keras.Model, copy: keras.Model, data: Batches) -> bool:
    batch = each(lambda x: tf.constant(x[:2]), data.batch(0)[0])

    def outputs(network: keras.Model) -> np.ndarray:
        found = tf.nest.flatten(forward(network, batch, None, training=False)[0])
        return np.concatenate([np.ravel(tf.cast(x, tf.float32)) for x in found])

    with _without_zeros(model), _without_zeros(copy):
        expected = outputs(model)
        tolerance = 1e-4 * np.abs(np.nan_to_num(expected)).max()
        if np.allclose(outputs(copy), expected, 0, tolerance, equal_nan=True):
            return True
        return not np.allclose(outputs(model), expected, 0, tolerance)  # it draws random numbers


@contextmanager
def _without_zeros(model: keras.Model) -> Iterator[None]:
    """A weight that starts as zeros would hide the layers before it."""
    random = np.random.default_rng(0)
    zeros = [x for x in model.weights if "float" in x.dtype and not x.numpy().any()]
    try:
        for weight in zeros:
            weight.assign(random.normal(0, 0.1, weight.shape))
        yield
    finally:
        for weight in zeros:
            weight.assign(np.zeros(weight.shape))
