"""`from_keras`: a copy of a Keras model in which our layers replace Keras's recurrent ones."""

import inspect
import warnings
from typing import Any

import keras

from keras_seq._compat import (
    all_layers,
    child_layers,
    get_attributes,
    get_mask,
    set_own_trainable,
    set_path,
)
from keras_seq.cells.base import Cell
from keras_seq.cells.elman import SimpleRNNCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.cells.stack import StackedCell
from keras_seq.errors import InputError
from keras_seq.layers.bidirectional import Bidirectional
from keras_seq.layers.copying import Copier, is_from_keras
from keras_seq.layers.recurrent import FLAGS, Recurrent
from keras_seq.layers.shorthands import GRU, LSTM, RNN, SimpleRNN

# By exact class, because a subclass may compute something else.
_LAYERS: dict[type, Any] = {
    keras.layers.SimpleRNN: SimpleRNN,
    keras.layers.LSTM: LSTM,
    keras.layers.GRU: GRU,
}
_CELLS: dict[type, Any] = {
    keras.layers.SimpleRNNCell: SimpleRNNCell,
    keras.layers.LSTMCell: LSTMCell,
    keras.layers.GRUCell: GRUCell,
}

Pair = tuple[keras.Layer, keras.Layer]  # an original and its copy


def from_keras(model: keras.Layer) -> Any:
    """Copy a model or a layer, with its weights, onto the recurrent layers of this package.

    The original is unchanged, and the copy is not compiled. A warning names each recurrent layer
    that stays Keras's, and each whose results may differ from the original's.
    """
    if not isinstance(model, keras.Layer):
        raise InputError(
            f"from_keras takes a Keras model or layer, and got {type(model).__name__}. Open a "
            "file with keras.saving.load_model first."
        )
    converter = _Converter()
    for layer in all_layers(model):  # first, because another layer may share their weights
        if _find_convertible(layer):
            converter.copy(layer)
    converted = converter.copy(model)
    converter.check_functions()
    if len(converted.weights) != len(model.weights):
        raise InputError(
            f"The copy of {model.name} has a different number of weights. Convert its parts one by "
            "one, or build it on keras_seq's layers and call set_weights."
        )
    _warn_of_differences(converter.pairs)
    return converted


def _is_graph(layer: keras.Layer) -> bool:
    return isinstance(layer, keras.Sequential | keras.Function)


def _find_convertible(layer: keras.Layer) -> list[keras.Layer]:
    """The layer and its cells, if this is one of Keras's layers and we have the same."""
    if type(layer) is keras.layers.Bidirectional:
        directions = layer.forward_layer, layer.backward_layer
        has_both = all(isinstance(x, Recurrent) or _find_convertible(x) for x in directions)
        return [layer] if has_both else []
    if type(layer) not in (*_LAYERS, keras.layers.RNN):
        return []
    is_stack = type(layer.cell) is keras.layers.StackedRNNCells
    cells = layer.cell.cells if is_stack else [layer.cell]
    if not all(type(x) in _CELLS or isinstance(x, Cell) for x in cells):
        return []
    if any(x.dtype_policy != layer.dtype_policy for x in cells):
        return []
    return [x for x in (layer, layer.cell, *cells) if not isinstance(x, Cell)]


class _Converter(Copier):
    def __init__(self) -> None:
        super().__init__()
        self.pairs: list[Pair] = []
        self._convertible: set[int] = set()  # ids

    def make(self, original: Any, copy_class: type | None = None) -> Any:
        if not isinstance(original, keras.Layer):
            return super().make(original)
        if isinstance(original, keras.layers.InputLayer):
            return original.from_config(original.get_config())
        self._convertible.update(map(id, _find_convertible(original)))
        if _is_graph(original):
            copy = self._finish(original, self._make_graph(original))
        elif id(original) not in self._convertible:
            copy = super().make(original)
        elif type(original) is keras.layers.Bidirectional:
            copy = super().make(original, Bidirectional)
            copy.supports_masking, copy.autocast = True, False
        else:
            copy = self._finish(original, self._make_counterpart(original))
            self._take_weights(original, copy)
        self.pairs.append((original, copy))
        return copy

    def _make_counterpart(self, layer: keras.Layer) -> keras.Layer:
        if type(layer) is keras.layers.StackedRNNCells:
            return StackedCell([self.copy(cell) for cell in layer.cells], name=layer.name)
        if type(layer) is keras.layers.RNN:
            flags = {name: getattr(layer, name) for name in FLAGS if hasattr(layer, name)}
            regularizer = layer.activity_regularizer
            return RNN(
                self.copy(layer.cell), name=layer.name, activity_regularizer=regularizer, **flags
            )
        config = layer.get_config()
        # The objects themselves, because a lambda or an unregistered class cannot be deserialised.
        names = [name for name in config if name.endswith(("activation", "izer", "constraint"))]
        config |= self.copy_values(layer, {name: getattr(layer, name) for name in names})
        if getattr(layer, "use_cudnn", None) is False:  # Keras leaves it out of a configuration
            config["use_cudnn"] = False
        return (_LAYERS | _CELLS)[type(layer)].from_config(config)

    def _finish(self, layer: keras.Layer, copy: keras.Layer) -> keras.Layer:
        """Build a copy that a constructor has made."""
        if layer.built and not copy.built:
            copy.build_from_config(layer.get_build_config())
        copy.built = layer.built
        set_own_trainable(copy, layer.trainable)
        return copy

    def _take_weights(self, layer: keras.Layer, copy: keras.Layer) -> None:
        variables = list(zip(layer.weights, copy.weights, strict=True))
        if isinstance(layer, keras.layers.RNN):
            self.memo[id(layer.cell)] = copy.cell
            set_own_trainable(copy.cell, layer.cell.trainable)
            if layer.stateful and layer.built:
                variables += zip(keras.tree.flatten(layer.states), copy.states, strict=True)
        for source, target in variables:
            target.assign(source.numpy())
            target.trainable = source.trainable
            set_path(target, source.path)
            self.memo[id(source)] = target

    def _make_graph(self, model: keras.Model) -> keras.Model:
        """Call copies of a Sequential or Functional model's layers in the same way."""
        own_classes = [x for x in type(model).__mro__ if not is_from_keras(x)]
        if any("__init__" in vars(x) for x in own_classes if issubclass(x, keras.Model)):
            raise InputError(
                f"{type(model).__name__} makes its graph in a constructor of its own, so it cannot "
                "be copied. Convert keras.Model(model.inputs, model.outputs) instead."
            )
        sources = [x for x in child_layers(model) if isinstance(x, keras.layers.InputLayer)]
        inputs = {id(x.output): self.copy(x).output for x in sources}
        if isinstance(model, keras.Sequential):
            copy = type(model)([*inputs.values(), *map(self.copy, model.layers)], name=model.name)
        else:
            graph = keras.models.clone_model(
                keras.Model(model.input, model.output),  # without `compile`'s settings
                keras.tree.map_structure(lambda x: inputs[id(x)], model.input),
                self._copy_operation,
            )
            copy = type(model)(graph.input, graph.output, name=model.name)
        self.memo[id(model)], copy.dtype_policy = copy, model.dtype_policy
        added = {name: x for name, x in get_attributes(model).items() if name not in vars(copy)}
        for name, value in self.copy_values(model, added).items():
            setattr(copy, name, value)
        return copy

    def _copy_operation(self, operation: keras.Operation) -> keras.Operation:
        is_layer = isinstance(operation, keras.Layer)
        return self.copy(operation) if is_layer else operation.from_config(operation.get_config())


def _warn_of_differences(pairs: list[Pair]) -> None:
    def warn(layers: list[keras.Layer], message: str) -> None:
        if layers:
            warnings.warn(f"{', '.join(x.name for x in layers)}: {message}", stacklevel=4)

    warn(
        [new for _, new in pairs if isinstance(new, keras.layers.RNN)],
        "copied, but not converted. Only Keras's LSTM, GRU and SimpleRNN, and its RNN with their "
        "cells in its own dtype, have a counterpart. docs/own-cell.md shows how to write a cell.",
    )
    changed = [old for old, new in pairs if type(old) is not type(new)]
    stacks = [x for x in changed if type(getattr(x, "cell", None)) is keras.layers.StackedRNNCells]
    warn(
        [x for x in stacks if x.return_state],
        "the states are returned as one flat list, where Keras has a list for each cell.",
    )
    if any(_uses_mask(old) for old, _ in pairs):
        inner = [child for layer in changed for child in child_layers(layer)]
        warn(
            [x for x in changed if x not in inner and _may_drop_mask(x)],
            "Keras drops the mask here, and keras_seq keeps it. On padded data the copy's results "
            "may differ from the original's, so evaluate it again.",
        )


def _uses_mask(layer: keras.Layer) -> bool:
    """Whether the layer makes a mask, is given one in a graph, or is written to take one."""
    if isinstance(layer, keras.layers.Masking) or getattr(layer, "mask_zero", False):
        return True
    if isinstance(layer, keras.layers.RNN | Recurrent | keras.layers.Bidirectional):
        _, *states_and_mask = keras.tree.flatten(getattr(layer, "input", None))
        return not all(keras.backend.is_float_dtype(x.dtype) for x in states_and_mask)
    takes_mask = not is_from_keras(layer) and "mask" in inspect.signature(layer.call).parameters
    return takes_mask or get_mask(getattr(layer, "output", None)) is not None


def _may_drop_mask(layer: keras.Layer) -> bool:
    """Keras's layers pass no mask on, and ignore the input's when they get `initial_state`."""
    has_one_input = isinstance(getattr(layer, "input", None), keras.KerasTensor)
    return layer.return_sequences or not has_one_input
