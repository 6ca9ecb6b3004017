"""`from_keras`: a copy of a Keras model in which our layers replace Keras's recurrent ones."""

import gc
import inspect
import warnings
import weakref
from typing import Any

import keras

from keras_seq._compat import all_layers, child_layers, get_mask, lambda_arguments, replace_child
from keras_seq.cells.base import Cell
from keras_seq.cells.elman import ElmanCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.cells.stack import StackedCell
from keras_seq.errors import InputError
from keras_seq.layers.bidirectional import Bidirectional
from keras_seq.layers.copying import Pair, copy_from_config, copy_state, is_from_keras
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.shorthands import GRU, LSTM, SimpleRNN

# By exact class, because a subclass may compute something else.
_LAYERS = {keras.layers.SimpleRNN: SimpleRNN, keras.layers.LSTM: LSTM, keras.layers.GRU: GRU}
_CELLS = {
    keras.layers.SimpleRNNCell: ElmanCell,
    keras.layers.LSTMCell: LSTMCell,
    keras.layers.GRUCell: GRUCell,
}
_WRAPPERS = {
    keras.layers.RNN: Recurrent,
    keras.layers.StackedRNNCells: StackedCell,
    keras.layers.Bidirectional: Bidirectional,
}
_COUNTERPARTS = _LAYERS | _CELLS | _WRAPPERS
_REMEDY = "Convert its parts one by one, or build it on keras_seq's layers and call set_weights."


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
    converter = _Converter(model)
    converted = converter.copy(model)
    converter.check_replaced_are_unused()
    pairs = [(layer, converter.copies[id(layer)]) for layer in _list_layers(model)]
    if len(converted.weights) != len(model.weights):
        raise InputError(f"The copy of {model.name} has a different number of weights. {_REMEDY}")
    copy_state(pairs)
    _warn_of_differences(pairs)
    return converted


def _list_layers(model: keras.Layer) -> list[keras.Layer]:
    return [x for x in all_layers(model) if not isinstance(x, keras.layers.InputLayer)]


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


class _Converter:
    """Copies each layer once, so that a shared layer stays shared."""

    def __init__(self, model: keras.Layer) -> None:
        self.copies: dict[int, keras.Layer] = {}  # by the id of the original
        self._convertible = {id(x) for layer in all_layers(model) for x in _find_convertible(layer)}
        self._replaced: list[tuple[keras.Layer, weakref.ref[keras.Layer]]] = []  # with the parent

    def copy(self, layer: keras.Layer) -> Any:
        if id(layer) not in self.copies:
            try:
                self._pair(layer, self._make(layer))
            except InputError:
                raise
            except Exception as error:  # a layer's own code may raise anything
                raise InputError(
                    f"Cannot copy {layer.name} ({type(layer).__name__}) through its get_config and "
                    f"from_config. {_REMEDY} The cause: {error}"
                ) from error
        return self.copies[id(layer)]

    def _make(self, layer: keras.Layer) -> keras.Layer:
        if _is_graph(layer):
            return self._make_graph(layer)
        if type(layer) is keras.layers.Lambda:  # its configuration loses the function's globals
            return keras.layers.Lambda(**lambda_arguments(layer))
        if id(layer) not in self._convertible:
            return copy_from_config(layer, type(layer))
        if type(layer) is keras.layers.StackedRNNCells:
            return StackedCell([self.copy(cell) for cell in layer.cells], name=layer.name)
        if type(layer) is keras.layers.RNN:
            return Recurrent(**layer.get_config() | {"cell": self.copy(layer.cell)})
        # Keras leaves `use_cudnn` out of a configuration.
        changes = {"use_cudnn": False} if getattr(layer, "use_cudnn", None) is False else {}
        return copy_from_config(layer, _COUNTERPARTS[type(layer)], **changes)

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
            return type(model)([*inputs.values(), *map(self.copy, model.layers)], name=model.name)
        graph = keras.models.clone_model(
            keras.Model(model.input, model.output),  # without `compile`'s settings
            keras.tree.map_structure(lambda x: inputs[id(x)], model.input),
            lambda x: self.copy(x) if isinstance(x, keras.Layer) else x.from_config(x.get_config()),
        )
        return type(model)(graph.input, graph.output, name=model.name)

    def _pair(self, layer: keras.Layer, copy: keras.Layer) -> None:
        """Record and build the copy, and then do the same for its children."""
        self.copies[id(layer)] = copy
        if layer.built and not copy.built:
            with warnings.catch_warnings(action="ignore"):  # the children are built below
                copy.build_from_config(layer.get_build_config())
        copy.built = layer.built
        children, made = child_layers(layer), child_layers(copy)
        if len(children) != len(made):
            raise InputError(
                f"The copy of {layer.name} has a different number of layers. {_REMEDY}"
            )
        for child, own in zip(children, made, strict=True):
            if self.copies.get(id(child)) in made:
                continue
            if self._is_usable(child, own):
                self._pair(child, own)
            else:
                replace_child(copy, own, self.copy(child))
                self._replaced.append((copy, weakref.ref(own)))

    def _is_usable(self, child: keras.Layer, own: keras.Layer) -> bool:
        """Whether `own`, which the parent's constructor made, can serve as the child's copy."""
        if id(child) in self.copies:
            return False
        if type(own) is not type(child):
            return type(own) is _COUNTERPARTS.get(type(child))
        if any(id(x) in self._convertible for x in all_layers(child)):
            return False
        if _is_graph(child):  # whose layers cannot be replaced one by one
            return all(map(self._is_usable, child_layers(child), child_layers(own)))
        if is_from_keras(child) and not child_layers(child):  # it may have been changed since
            return own.get_config() | {"name": child.name} == child.get_config()
        return True

    def check_replaced_are_unused(self) -> None:
        """A constructor may have kept a replaced layer out of our reach, as in a closure."""
        if any(child() for _, child in self._replaced):
            gc.collect()
        for parent, child in self._replaced:
            if layer := child():
                raise InputError(
                    f"{type(parent).__name__} refers to its {type(layer).__name__} other than by "
                    f"an attribute, a list or a dict, so that cannot be replaced. {_REMEDY}"
                )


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
    if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional):
        _, *states_and_mask = keras.tree.flatten(getattr(layer, "input", None))
        return not all(keras.backend.is_float_dtype(x.dtype) for x in states_and_mask)
    takes_mask = not is_from_keras(layer) and "mask" in inspect.signature(layer.call).parameters
    return takes_mask or get_mask(getattr(layer, "output", None)) is not None


def _may_drop_mask(layer: keras.Layer) -> bool:
    """Keras's layers pass no mask on, and ignore the input's when they get `initial_state`."""
    has_one_input = isinstance(getattr(layer, "input", None), keras.KerasTensor)
    return layer.return_sequences or not has_one_input
