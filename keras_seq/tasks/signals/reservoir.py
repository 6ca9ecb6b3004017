"""Fixed cells under a ridge readout: for each step, and for a whole sequence at several rates."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.tasks.base.model import build_in_turn, make_stack
from keras_seq.tasks.signals.preprocessing import delay, normalize

VIEWS = 3  # the values, their shape whatever the offset and the scale, and their changes
STATISTICS = 5  # of each unit: its least and greatest value, and three shares of the time
_FEATURE_LIMIT = 2.0  # in standard deviations


class Reservoir(keras.layers.Layer):
    def __init__(self, cells: list[Cell], outputs: int, alone: bool) -> None:
        """Unless it is `alone`, its readout is kept from the optimiser of the network beside it."""
        super().__init__(name="reservoir")
        self.recurrent = make_stack(cells, "reservoir")
        self.readout = RidgeReadout(outputs, name="ridge", trainable=alone)

    def build(self, values_shape: Shape) -> None:
        build_in_turn([*self.recurrent, self.readout], values_shape[-1])

    def call(self, values: Tensor) -> Tensor:
        return self.readout(self.run_cells(values))

    def run_cells(self, values: Tensor) -> Tensor:
        for layer in self.recurrent:
            values = layer(values)
        return values


class MultiRateReservoir(Reservoir):
    """The same cells read each view at rates 1, 1/2, 1/4 and so on, as a dilated RNN does.

    A lower rate splits the sequence into its even and odd steps. The first `skips` halvings keep
    only the even ones, which bounds the work, and later ones keep both. As in MiniRocket,
    a unit is summed up by the share of the time that it is above a threshold from the data.
    """

    def __init__(self, cells: list[Cell], outputs: int, alone: bool, design: Any) -> None:
        super().__init__(cells, outputs, alone)
        self.rates, self.skips = design.rates, design.skips
        self.emphasis = np.array(design.emphasis, "f")

    def build(self, values_shape: Shape) -> None:
        width = build_in_turn(self.recurrent, values_shape[-1])
        size = self.rates * VIEWS * STATISTICS * width

        def fixed(name: str, shape: Shape, start: str) -> keras.Variable:
            return self.add_weight(shape, start, trainable=False, name=name)

        self.thresholds = fixed("thresholds", (self.rates, VIEWS, 1, width), "zeros")
        self.slopes = fixed("slopes", (self.rates, VIEWS, 1, width), "ones")
        self.means, self.gains = fixed("means", (size,), "zeros"), fixed("gains", (size,), "ones")
        self.temperature = fixed("temperature", (), "ones")  # the inverse; it makes scores logits
        self.readout.build((None, size))

    def call(self, values: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        return self.temperature * self.readout(self.standardize(self.pool(values, mask)))

    def standardize(self, pooled: Tensor) -> Tensor:
        features = (ops.reshape(pooled, (-1, *self.means.shape)) - self.means) * self.gains
        return _FEATURE_LIMIT * ops.tanh(features / _FEATURE_LIMIT)

    def pool(self, values: Tensor, mask: Tensor) -> Tensor:
        """[batch, time, channels] to [batch, rates, views, statistics, units]."""
        batch, time, channels = ops.shape(values)
        padding = [(0, 0), (0, -time % 2 ** (self.rates - 1)), (0, 0)]
        raw, mask = (ops.pad(x, padding)[:, None] for x in (values, mask))  # [batch, phases, ...]
        smooth, pooled = raw, []
        for rate in range(self.rates):
            before = delay(smooth)
            views = smooth, normalize(raw, mask, (1, 2)), normalize(smooth - before, mask, (1, 2))
            states = ops.reshape(ops.stack(views, axis=1), (-1, ops.shape(raw)[2], channels))
            states = self.run_cells(states * self.emphasis)
            states = ops.reshape(states, (batch, VIEWS, -1, states.shape[-1]))
            pooled.append(self._summarize(states, mask, rate))
            if rate + 1 < self.rates:
                halves = (smooth + before) / 2, raw, mask
                smooth, raw, mask = (_halve(x, rate >= self.skips) for x in halves)
        return ops.stack(pooled, axis=1)

    def _summarize(self, states: Tensor, mask: Tensor, rate: int) -> Tensor:
        position = (ops.cumsum(mask, 2) - 0.5) / ops.maximum(ops.sum(mask, 2, keepdims=True), 1)
        position, mask = (ops.reshape(x, (ops.shape(x)[0], 1, -1, 1)) for x in (position, mask))
        # Smooth windows over the start, the middle and the end.
        windows = (
            mask * ops.cos(np.pi * ops.clip(position - np.array([0, 0.5, 1], "f"), -0.5, 0.5)) ** 2
        )
        windows = ops.swapaxes(windows / ops.sum(mask, 2, keepdims=True), 2, 3)
        # A ramp and not a step, so that rounding cannot change an answer.
        above = ops.clip((states - self.thresholds[rate]) * self.slopes[rate], -1, 1)
        states = ops.where(mask > 0, states, states[:, :, :1])
        extremes = [ops.min(states, 2, keepdims=True), ops.max(states, 2, keepdims=True)]
        return ops.concatenate([*extremes, ops.matmul(windows, above)], axis=2)


def _halve(values: Tensor, keeps_odd: bool) -> Tensor:
    even = values[:, :, ::2]
    return ops.concatenate([even, values[:, :, 1::2]], axis=1) if keeps_odd else even
