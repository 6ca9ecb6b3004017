"""Copies a layer in memory, in the way that Keras saves and loads it."""

import inspect
import tempfile
from collections.abc import Mapping
from copy import deepcopy
from numbers import Number
from typing import Any

import keras
import numpy as np

from keras_seq._compat import all_layers
from keras_seq.layers.recurrent import Recurrent

Pair = tuple[keras.Layer, keras.Layer]  # an original and its copy


def is_from_keras(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("keras.")


def copy_from_config(
    layer: keras.Layer, copy_class: type[keras.Layer], **changes: Any
) -> keras.Layer:
    """An unbuilt copy. The classes and functions that the layer uses need not be registered."""
    layers = all_layers(layer)
    values = [*layers, *(value for x in layers for value in vars(x).values())]
    named = [x if inspect.isroutine(x) else type(x) for x in values if callable(x)]
    custom_objects = {x.__name__: x for x in named if not is_from_keras(x)}
    config = layer.get_config() | changes
    for name in config.keys() & {"activation", "recurrent_activation"}:
        if is_from_keras(layer) and inspect.isfunction(function := getattr(layer, name, None)):
            config[name] = function  # a lambda cannot be deserialised
    constructor = inspect.getfullargspec(copy_class.__init__)
    if not constructor.varkw:  # `copy_state` sets these instead
        for name in {"name", "trainable", "dtype"} - {*constructor.args, *constructor.kwonlyargs}:
            config.pop(name, None)
    with keras.saving.custom_object_scope(custom_objects):
        return copy_class.from_config(config)


def copy_state(pairs: list[Pair]) -> None:
    """Give built copies all that their configurations lack. Parents must come before children."""
    of_any_model = set(vars(keras.Model(name="empty")))
    for old, new in pairs:
        if not is_from_keras(old):  # its `get_config` may be incomplete or out of date
            for name, value in vars(old).items():
                if name not in of_any_model and _is_plain(value):
                    setattr(new, name, keras.tree.map_structure(deepcopy, value))
        new.name = old.name
        if new.trainable != old.trainable:
            new.trainable = old.trainable
        if not isinstance(old, keras.layers.StackedRNNCells):  # ours follows its cells
            new.dtype_policy = old.dtype_policy
        _copy_saved_state(old, new)
    for old, new in pairs:
        for source, target in zip(old.weights, new.weights, strict=True):
            target.trainable = source.trainable
        if isinstance(old, keras.layers.RNN | Recurrent) and old.stateful and old.built:
            states = map(keras.tree.flatten, (old.states, new.states))
            for source, target in zip(*states, strict=True):
                target.assign(source.numpy())


def _is_plain(value: Any) -> bool:
    """Whether this is data or functions, which cannot refer to the original's layers."""
    if isinstance(value, Mapping):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if inspect.isfunction(value):
        return not value.__closure__
    if keras.ops.is_tensor(value):
        # Only a tensor of a traced TensorFlow graph has an `op`.
        return not (hasattr(value, "op") or isinstance(value, keras.Variable))
    return isinstance(value, Number | str | np.ndarray | None)


def _copy_saved_state(old: keras.Layer, new: keras.Layer) -> None:
    """A layer's own weights, and assets such as a vocabulary."""
    store: dict[str, Any] = {}
    old.save_own_variables(store)
    new.load_own_variables(store)
    if hasattr(old, "save_assets"):
        with tempfile.TemporaryDirectory() as folder:
            old.save_assets(folder)
            new.load_assets(folder)
