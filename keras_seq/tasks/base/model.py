"""What the tasks' Keras models share. It loads under any backend."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
from keras import ops

from keras_seq._types import Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.dropout import draw_mask
from keras_seq.layers.bidirectional import Bidirectional
from keras_seq.layers.recurrent import Recurrent
from keras_seq.tasks.base.summary import count_parameters


class TaskModel(keras.Model):
    """Its config is `design`, a named tuple, and the lists of cells or layers that it was given."""

    design: Any

    def __init__(self, design: Any, default_name: str, **kwargs: Any) -> None:
        kwargs.setdefault("name", default_name)
        super().__init__(**kwargs)
        object.__setattr__(self, "design", design)  # out of Keras's tracking

    def get_given_layers(self) -> Mapping[str, list[keras.layers.Layer]]:
        """The constructor's arguments besides `design`."""
        return {}

    def add_frozen(self, name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
        """Zeros that gradients do not change, for the task to fill in."""
        return self.add_weight(shape, "zeros", dtype, trainable=False, autocast=False, name=name)

    def get_config(self) -> dict[str, Any]:
        layers = keras.saving.serialize_keras_object(self.get_given_layers())
        return super().get_config() | {"design": self.design._asdict()} | layers

    def with_design(self, design: Any) -> Self:
        """A model with layers like these and another design. It is not built yet."""
        return self.from_config(self.get_config() | {"design": design._asdict()})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        lists = {name: value for name, value in config.items() if isinstance(value, list)}
        return cls(**config | keras.saving.deserialize_keras_object(lists))


def make_recurrent(cell: Cell, name: str | None = None, go_backwards: bool = False) -> Recurrent:
    """A layer with an output at each timestep, which is zero in padding."""
    return Recurrent(
        cell, name=name, go_backwards=go_backwards, return_sequences=True, zero_output_for_mask=True
    )


def make_stack(cells: Sequence[Cell], prefix: str, go_backwards: bool = False) -> list[Recurrent]:
    """Layers named `prefix`_1 and so on."""
    return [make_recurrent(x, f"{prefix}_{i}", go_backwards) for i, x in enumerate(cells, 1)]


def make_bidirectional(forward: Cell, backward: Cell, name: str | None = None) -> Bidirectional:
    layer = make_recurrent(forward, name)
    backward_layer = make_recurrent(backward, name, go_backwards=True)
    return Bidirectional(layer, backward_layer=backward_layer, name=name)


def build_in_turn(layers: list[Any], width: Any) -> int:
    """Build layers that each feed the next, and return the width of the last one's output."""
    for layer in layers:
        layer.build((None, None, width))
        width = layer.compute_output_shape((None, None, width))[-1]
    return width


def apply_dropout(
    values: Tensor, rate: float, seed: keras.random.SeedGenerator, same_over_time: bool = False
) -> Tensor:
    if not rate:
        return values
    shape = ops.shape(values)
    if same_over_time:
        shape = shape[0], 1, shape[2]
    return values * draw_mask(shape, rate, values.dtype, seed)


def describe_model(model: keras.Model, options: Any, *details: str) -> str:
    """Such as "Model: gru, 2 x 96 units, 81,410 learned weights", from `CellOptions`."""
    direction = "bidirectional " if getattr(options, "bidirectional", False) else ""
    readout = " in a ridge readout" if options.readout == "ridge" else ""
    layers = f"{direction}{options.cell_name}, {options.layers} x {options.units} units"
    weights = f"{count_parameters(model):,} learned weights{readout}"
    return f"Model: {', '.join([layers, *details, weights])}"
