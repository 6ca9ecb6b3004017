"""Opens a run's Keras model, and writes its SavedModel."""

import logging
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import keras
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.data.storage import check_whole, replacing
from keras_seq.errors import InputError
from keras_seq.layers import plain_loop

# A function that returns a dict of tensors, and its inputs.
Endpoint: TypeAlias = tuple[Callable[..., Nest], list[Nest]]


def load_model(path: Path) -> keras.Model:
    try:
        check_whole(path)
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        if missing := re.findall(r"Could not locate \w+ '(.*?)'", str(error)):
            raise InputError(
                f"{path} needs {missing[-1]}, which is your own code. In Python, decorate that "
                "with keras.saving.register_keras_serializable and import it before "
                "keras_seq.load. The run's SavedModel, in export/1, works without it."
            ) from error
        raise InputError(
            f"Cannot open {path}: {str(error).partition(chr(10))[0][:300]} "
            "If the file is missing or damaged, resume the run to write it again."
        ) from error


def unregistered(model: keras.Model) -> list[str]:
    """The names of the model's classes that `load_model` would not find."""
    classes = {type(layer) for layer in model._flatten_layers()}
    known = set(keras.saving.get_custom_objects().values())
    return sorted(x.__name__ for x in classes - known if not x.__module__.startswith("keras."))


def export(
    path: Path, model: keras.Model, endpoints: Mapping[str, Endpoint], also: tf.Module | None = None
) -> None:
    """Write each endpoint as a method and as a signature. The first is also `serving_default`.

    The loops are traced without XLA, so that any TensorFlow runtime runs them. `also` holds any
    resource that the endpoints use besides the model.
    """
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.also = also
    signatures = {}
    with plain_loop(), _only_errors_logged():
        for name, (function, inputs) in endpoints.items():
            method = traced(function, inputs)
            setattr(module, name, method)
            signatures[name] = method.get_concrete_function()
        signatures["serving_default"] = next(iter(signatures.values()))
        with replacing(path) as partial:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(partial), signatures, options)


def packed(states: Sequence[Tensor]) -> Tensor:
    """All states as one float32 [batch, size] tensor, which a client can treat as opaque."""
    return tf.concat([tf.cast(state, tf.float32) for state in states], axis=1)


def unpacked(state: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    parts = tf.split(state, [example.shape[-1] for example in like], axis=1)
    return [tf.cast(part, example.dtype) for part, example in zip(parts, like, strict=True)]


@contextmanager
def _only_errors_logged() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("absl", "tensorflow")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
