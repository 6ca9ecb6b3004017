"""The models of `signals`. Both take raw values [batch, time, channels], NaN where missing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.pooling import Pooling
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.tasks.base.model import (
    TaskModel,
    apply_dropout,
    make_bidirectional,
    make_recurrent,
    make_stack,
)
from keras_seq.tasks.signals.preprocessing import HoldCell, delay, interpolate, normalize, scale
from keras_seq.tasks.signals.reservoir import VIEWS, MultiRateReservoir, build_in_turn

NETWORK, RESERVOIR = 0, 1  # the parts of the blend


class Design(NamedTuple):
    """The model's config."""

    channels: list[str]
    means: list[float]
    gains: list[float]
    labels: list[Any]  # none if the target is a number
    target_mean: float
    target_scale: float
    per_step: bool
    ridge: bool  # there is nothing to train but a ridge readout
    dropout: float
    noise: float  # added to the scaled values in training
    lifetime: float = 0.0  # for each step: the cells are told the steps so far, in this unit
    strides: Sequence[int] = ()  # for whole sequences: of the convolutions under the cells
    rates: int = 0  # and these two are the reservoir's
    skips: int = 0

    @property
    def outputs(self) -> int:
        return len(self.labels) or 1


class SignalModel(TaskModel):
    """Calling it gives the network's scores, which training needs. `answer` is the whole model."""

    design: Design

    def __init__(
        self, design: dict[str, Any], cells: list[Cell], fixed_cells: list[Cell], **kwargs: Any
    ) -> None:
        super().__init__(Design(**design), "signals", **kwargs | {"autocast": False})
        self.cells, self.fixed_cells = cells, fixed_cells
        self.hold = make_recurrent(HoldCell(len(self.design.channels)), "hold")
        self.seeds = keras.random.SeedGenerator()
        self.default_blend = np.array([bool(cells), bool(fixed_cells)], float)
        self.default_blend /= self.default_blend.sum()
        start = lambda *_, **__: ops.array(self.default_blend, "float32")  # noqa: E731
        self.blend = self.add_weight((2,), start, trainable=False, name="blend")

    def get_given_layers(self) -> dict[str, list[Cell]]:
        return {"cells": list(self.cells), "fixed_cells": list(self.fixed_cells)}

    def score(self, values: Tensor) -> Tensor:
        """[..., outputs, parts]: the network's logits or scaled number, and the reservoir's."""
        raise NotImplementedError

    def finish(self, scores: Tensor, blend: Tensor = None) -> Tensor:
        """From what `score` gives to probabilities [..., classes], or to numbers [..., 1]."""
        blended = ops.sum(ops.multiply(scores, self.blend if blend is None else blend), axis=-1)
        if self.design.labels:
            return ops.softmax(blended)
        return ops.cast(blended, "float64") * self.design.target_scale + self.design.target_mean

    def answer(self, values: Tensor) -> Tensor:
        return self.finish(self.score(values))

    def _scale(self, values: Tensor, training: bool = False) -> Tensor:
        scaled = scale(values, self.design.means, self.design.gains)
        if not training or not self.design.noise:
            return scaled
        scaled, seen = ops.split(scaled, 2, axis=-1)
        shape = ops.shape(scaled)[0], 1, scaled.shape[2]
        gain, offset = (
            keras.random.normal(shape, 0, self.design.noise, seed=self.seeds) for _ in "12"
        )
        varies = ops.sign(ops.array(self.design.gains, "float32"))
        return ops.concatenate([(scaled * (1 + gain) + offset * varies) * seen, seen], axis=-1)

    def _drop(self, values: Tensor, training: bool) -> Tensor:
        return apply_dropout(values, self.design.dropout if training else 0, self.seeds)


@keras.saving.register_keras_serializable("keras_seq")
class StepModel(SignalModel):
    """An answer at each step, from that step and those before it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.recurrent = make_stack(self.cells, "recurrent")
        readout = RidgeReadout if self.design.ridge else keras.layers.Dense
        self.readout = readout(self.design.outputs, name="readout")

    def build(self, input_shape: Shape = ()) -> None:
        width = 2 * len(self.design.channels)
        self.hold.build((None, None, width))
        build_in_turn([*self.recurrent, self.readout], width + bool(self.design.lifetime))

    def features(self, values: Tensor, training: bool = False) -> Tensor:
        held, _, change, count = ops.split(self.hold(self._scale(values, training)), 4, axis=-1)
        inputs = [held, change]
        if self.design.lifetime:
            inputs.append(ops.minimum(count[..., :1] / self.design.lifetime, 2) * 2 - 1)
        states = ops.concatenate(inputs, axis=-1)
        for layer in self.recurrent:
            states = self._drop(layer(states, training=training), training)
        return states

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        return self.readout(self.features(values, training))

    def score(self, values: Tensor) -> Tensor:
        scores = self.call(values)
        return ops.stack([scores, ops.zeros_like(scores)], axis=-1)


@keras.saving.register_keras_serializable("keras_seq")
class SequenceModel(SignalModel):
    """One answer for a sequence, which ends at its last value. So NaN also serves as padding.

    `cells` has a forward and a backward cell for each layer. It or `fixed_cells` may be empty.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        own, cells, fixed_cells = self.design, self.cells, self.fixed_cells
        if cells:
            filters = min(cells[0].units, 64)
            self.convolutions = [
                keras.layers.Conv1D(filters, 2 * x + 1, x, activation="relu") for x in own.strides
            ]
            self.recurrent = list(map(make_bidirectional, cells[::2], cells[1::2]))
            self.poolings = [Pooling("mean"), Pooling("max")]
            self.readout = keras.layers.Dense(own.outputs, kernel_initializer="zeros")
        if fixed_cells:
            self.reservoir = MultiRateReservoir(
                fixed_cells, own.rates, own.skips, own.outputs, trainable=own.ridge
            )

    def build(self, input_shape: Shape = ()) -> None:
        channels = len(self.design.channels)
        self.hold.build((None, None, 2 * channels))
        if self.cells:
            width = build_in_turn([*self.convolutions, *self.recurrent], VIEWS * channels)
            self.readout.build((None, len(self.poolings) * width))
        if self.fixed_cells:
            self.reservoir.build((None, None, channels))

    def prepare(self, values: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        return interpolate(self.hold, self._scale(values, training))

    def call(self, values: Tensor, training: bool = False) -> Tensor:
        inputs = self.prepare(values, training)
        return self._run_network(*inputs, training) if self.cells else self.reservoir(*inputs)

    def score(self, values: Tensor) -> Tensor:
        inputs = self.prepare(values)
        network = self._run_network(*inputs, False) if self.cells else None
        fixed = self.reservoir(*inputs) if self.fixed_cells else ops.zeros_like(network)
        return ops.stack([ops.zeros_like(fixed) if network is None else network, fixed], axis=-1)

    def _run_network(self, values: Tensor, mask: Tensor, training: bool) -> Tensor:
        views = values, normalize(values, mask, 1), normalize(values - delay(values), mask, 1)
        states = ops.concatenate(views, axis=-1)
        for layer, stride in zip(self.convolutions, self.design.strides, strict=True):
            states = layer(ops.pad(states * mask, [(0, 0), (stride, stride), (0, 0)]))
            mask = mask[:, ::stride]
        present = mask[..., 0] > 0
        for layer in self.recurrent:
            states = layer(self._drop(states, training), mask=present, training=training)
        states = states * mask  # which also drops Keras's own mask
        pooled = ops.concatenate([pooling(states, present) for pooling in self.poolings], axis=-1)
        return self.readout(self._drop(pooled, training))
