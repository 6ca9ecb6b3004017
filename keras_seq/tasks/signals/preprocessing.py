"""From raw readings to a network's inputs, in Keras ops, so that every export does the same."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States

_SOFT_LIMIT = 5.0  # in standard deviations; a larger value grows only as its logarithm
_JUST_SEEN = 1e6  # stands for 1 / 0 in `HoldCell`
_TAIL = 0.1  # the percentage at each end that cannot widen a channel's scale


def fit_scaling(sequences: Sequence[np.ndarray]) -> tuple[list[float], list[float]]:
    """Each channel's mean and inverse deviation. A channel that never varies gets a gain of 0."""
    means, gains = [], []
    for channel in range(sequences[0].shape[1]):
        values = np.concatenate([x[:, channel] for x in sequences])
        values = np.zeros(1) if np.isnan(values).all() else values[~np.isnan(values)]
        low, high = np.percentile(values, [_TAIL, 100 - _TAIL], method="nearest")
        values = values.clip(low, high) if low < high else values
        means.append(float(values.mean()))
        gains.append(float(1 / values.std()) if np.ptp(values) else 0.0)
    return means, gains


def scale(values: Tensor, means: list[float], gains: list[float]) -> Tensor:
    """The scaled values, with 0 for NaN, and beside them 1 where there is a value.

    It works in float64, since a large offset would leave nothing of a signal in float32.
    """
    values = ops.cast(values, "float64")
    scaled = ops.cast((values - np.array(means)) * np.array(gains), "float32")
    missing = ops.isnan(scaled)
    scaled = ops.clip(ops.where(missing, 0.0, scaled), -1e9, 1e9)
    scaled = _SOFT_LIMIT * ops.arcsinh(scaled / _SOFT_LIMIT)
    return ops.concatenate([scaled, 1 - ops.cast(missing, "float32")], axis=-1)


@keras.saving.register_keras_serializable("keras_seq")
class HoldCell(Cell):
    """Takes what `scale` gives, and keeps three things for each channel, which are its output.

    They are the latest value, the inverse of its age (0 before the first), and the steps so far.
    """

    state_count = 3

    @property
    def output_size(self) -> int:
        return 3 * self.units

    def build(self, input_shape: Shape) -> None:
        """It has no weights."""

    def project(self, inputs: Tensor) -> Tensor:
        return inputs

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        (value, seen), (last, recency, count) = ops.split(projected, 2, axis=-1), states
        value = value + (1 - seen) * last
        recency = seen * _JUST_SEEN + (1 - seen) * recency / (1 + recency)
        states = [value, recency, count + 1]
        return ops.concatenate(states, axis=-1), states


def interpolate(hold: Any, scaled: Tensor) -> tuple[Tensor, Tensor]:
    """Fill the gaps linearly. Also returns a mask [batch, time, 1], 0 after the last value."""
    before, weight_before, _ = ops.split(hold(scaled), 3, axis=-1)
    after, weight_after, _ = ops.split(ops.flip(hold(ops.flip(scaled, 1)), 1), 3, axis=-1)
    share = weight_after / ops.maximum(weight_before + weight_after, 1e-30)
    mask = ops.sign(ops.max(weight_after, axis=-1, keepdims=True))
    return before + share * (after - before), mask


def delay(values: Tensor) -> Tensor:
    """Each step's predecessor, in [..., time, channels]. The first step is its own."""
    return ops.concatenate([values[..., :1, :], values[..., :-1, :]], axis=-2)


def normalize(values: Tensor, mask: Tensor, axis: Any) -> Tensor:
    """Give each channel of each sequence a mean of 0 and a variance of 1, unless it is constant."""
    weights = mask / ops.maximum(ops.sum(mask, axis, keepdims=True), 1)
    values = values - ops.sum(values * weights, axis, keepdims=True)
    return values * ops.rsqrt(ops.sum(values * values * weights, axis, keepdims=True) + 1e-7)
