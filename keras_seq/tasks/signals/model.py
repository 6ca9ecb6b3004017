"""The models of `signals`. Both take raw values [batch, time, channels], NaN where missing."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.pooling import Pooling
from keras_seq.tasks.base.model import (
    TaskModel,
    apply_dropout,
    build_in_turn,
    make_bidirectional,
    make_recurrent,
    make_stack,
)
from keras_seq.tasks.signals.preprocessing import HoldCell, delay, interpolate, normalize, scale
from keras_seq.tasks.signals.reservoir import VIEWS, MultiRateReservoir, Reservoir

NETWORK, RESERVOIR = 0, 1  # the parts of the blend
_MAX_FILTERS = 64


class Design(NamedTuple):
    """The model's config."""

    channels: list[str]
    means: list[float]
    gains: list[float]
    labels: list[Any]  # none if the target is a number
    target_mean: float
    target_scale: float
    per_step: bool
    dropout: float
    lifetime: float = 0.0  # for each step: the cells are told the steps so far, in this unit
    strides: Sequence[int] = ()  # for whole sequences: of the convolutions under the cells
    emphasis: Sequence[float] = ()  # the weight of each channel
    rates: int = 0  # and these two are the reservoir's
    skips: int = 0

    @property
    def outputs(self) -> int:
        return len(self.labels) or 1


class SignalModel(TaskModel):
    """A trained network and a fixed reservoir side by side. Either may have no cells.

    Calling it gives the network's scores, which training needs. `answer` is the whole model.
    """

    design: Design
    reservoir: Any

    def __init__(
        self, design: dict[str, Any], cells: list[Cell], fixed_cells: list[Cell], **kwargs: Any
    ) -> None:
        super().__init__(Design(**design), "signals", **kwargs | {"autocast": False})
        self.cells, self.fixed_cells = cells, fixed_cells
        self.hold = make_recurrent(HoldCell(len(self.design.channels)), "hold")
        self.seeds = keras.random.SeedGenerator()
        has_parts = np.array([bool(cells), bool(fixed_cells)], "f")
        self.default_blend = has_parts / has_parts.sum()
        self.blend = self.add_weight((2,), "zeros", trainable=False, name="blend")
        self.blend.assign(self.default_blend)
        self.make_layers()

    def get_given_layers(self) -> dict[str, list[Cell]]:
        return {"cells": list(self.cells), "fixed_cells": list(self.fixed_cells)}

    @abstractmethod
    def make_layers(self) -> None: ...

    @abstractmethod
    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        """The arguments of the network and of the reservoir."""

    @abstractmethod
    def run_network(self, *inputs: Tensor, training: bool = False) -> Tensor: ...

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        inputs = self.prepare(values)
        return (
            self.run_network(*inputs, training=training) if self.cells else self.reservoir(*inputs)
        )

    def score(self, values: Tensor) -> Tensor:
        """[..., outputs, 2]: the network's logits or scaled number, and the reservoir's."""
        inputs = self.prepare(values)
        first = self.run_network(*inputs) if self.cells else self.reservoir(*inputs)
        # A part that is absent has no weight in the blend.
        second = self.reservoir(*inputs) if self.cells and self.fixed_cells else first
        return ops.stack([first, second], axis=-1)

    def finish(self, scores: Tensor, blend: Tensor = None) -> Tensor:
        """From what `score` gives to probabilities [..., classes], or to numbers [..., 1]."""
        blended = ops.sum(ops.multiply(scores, self.blend if blend is None else blend), axis=-1)
        if self.design.labels:
            return ops.softmax(blended)
        return ops.cast(blended, "float64") * self.design.target_scale + self.design.target_mean

    def answer(self, values: Tensor) -> Tensor:
        return self.finish(self.score(values))

    def _scale(self, values: Tensor) -> Tensor:
        return scale(values, self.design.means, self.design.gains)

    def _drop(self, values: Tensor, training: bool) -> Tensor:
        return apply_dropout(values, self.design.dropout if training else 0, self.seeds)


@keras.saving.register_keras_serializable("keras_seq")
class StepModel(SignalModel):
    """An answer at each step, from that step and those before it."""

    def make_layers(self) -> None:
        if self.cells:
            self.front = keras.layers.Dense(min(self.cells[0].units, _MAX_FILTERS), "relu")
            self.recurrent = make_stack(self.cells, "recurrent")
            self.readout = keras.layers.Dense(self.design.outputs, name="readout")
        if self.fixed_cells:
            self.reservoir = Reservoir(self.fixed_cells, self.design.outputs, not self.cells)

    def build(self, input_shape: Shape = ()) -> None:
        channels = len(self.design.channels)
        self.hold.build((None, None, 2 * channels))
        width = channels + bool(self.design.lifetime)
        if self.cells:
            build_in_turn(
                [*self.recurrent, self.readout], width + build_in_turn([self.front], width)
            )
        if self.fixed_cells:
            self.reservoir.build((None, None, width))

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        held, _, count = ops.split(self.hold(self._scale(values)), 3, axis=-1)
        if not self.design.lifetime:
            return (held,)
        age = 2 * ops.minimum(count[..., :1] / self.design.lifetime, 2) - 1
        return (ops.concatenate([held, age], axis=-1),)

    def run_network(self, *inputs: Tensor, training: bool = False) -> Tensor:
        states = ops.concatenate([*inputs, self.front(*inputs)], axis=-1)
        for layer in self.recurrent:
            states = self._drop(layer(states, training=training), training)
        return self.readout(states)

    def features(self, values: Tensor, training: bool = False) -> Tensor:
        """What the ridge readout reads."""
        return self.reservoir.run_cells(*self.prepare(values))

    def get_initial_state(self, rows: Tensor) -> list[Tensor]:
        """In the order in which `score` calls the cells."""
        cells = self.hold.cell, *self.cells, *self.fixed_cells
        return [state for cell in cells for state in cell.get_initial_state(rows)]


@keras.saving.register_keras_serializable("keras_seq")
class SequenceModel(SignalModel):
    """One answer for a sequence, which ends at its last value. So NaN also serves as padding."""

    def make_layers(self) -> None:
        design, cells = self.design, self.cells  # a forward and a backward one for each layer
        if cells:
            filters = min(cells[0].units, _MAX_FILTERS)
            self.convolutions = [keras.layers.Dense(filters, "relu") for _ in design.strides]
            self.recurrent = list(map(make_bidirectional, cells[::2], cells[1::2]))
            self.poolings = [Pooling("mean"), Pooling("max")]
            self.readout = keras.layers.Dense(design.outputs, kernel_initializer="zeros")
        if self.fixed_cells:
            self.reservoir = MultiRateReservoir(self.fixed_cells, design.outputs, not cells, design)

    def build(self, input_shape: Shape = ()) -> None:
        channels = len(self.design.channels)
        self.hold.build((None, None, 2 * channels))
        if self.cells:
            width = VIEWS * channels
            for layer, stride in zip(self.convolutions, self.design.strides, strict=True):
                width = build_in_turn([layer], 2 * stride * width)
            width = build_in_turn(self.recurrent, width)
            self.readout.build((None, len(self.poolings) * width))
        if self.fixed_cells:
            self.reservoir.build((None, None, channels))

    def prepare(self, values: Tensor) -> tuple[Tensor, ...]:
        return interpolate(self.hold, self._scale(values))

    def run_network(self, *inputs: Tensor, training: bool = False) -> Tensor:
        values, mask = inputs
        views = values, normalize(values, mask, 1), normalize(values - delay(values), mask, 1)
        states = ops.concatenate(views, axis=-1) * np.tile(
            np.array(self.design.emphasis, "f"), VIEWS
        )
        for layer, stride in zip(self.convolutions, self.design.strides, strict=True):
            states, mask = layer(_make_windows(states * mask, stride)), mask[:, ::stride]
        present = mask[..., 0] > 0
        for layer in self.recurrent:
            states = layer(self._drop(states, training), mask=present, training=training)
        states = states * mask  # which also drops Keras's own mask
        pooled = ops.concatenate([pooling(states, present) for pooling in self.poolings], axis=-1)
        return self.readout(self._drop(pooled, training))


def _make_windows(values: Tensor, stride: int) -> Tensor:
    """Of twice `stride` steps. oneDNN's own convolution can take a second for each new length."""
    batch, time, width = ops.shape(values)
    values = ops.pad(values, [(0, 0), (stride, -time % stride), (0, 0)])
    frames = ops.reshape(values, (batch, -1, stride * width))
    return ops.concatenate([frames[:, :-1], frames[:, 1:]], axis=-1)
