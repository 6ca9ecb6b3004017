"""Pools a recurrent layer's outputs into one vector per sequence."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor

_ATTENTION_UNITS = 64
_MASK_BIAS = -1e9


@keras.saving.register_keras_serializable("keras_seq")
class Pooling(keras.layers.Layer):
    """[batch, time, features], padded at the end, to [batch, features]. An empty row gives zeros.

    `kind` is "max", "mean", "attention" or "last". With `two_way`, the second half of the features
    comes from a backward layer, whose last output is at the first timestep.
    """

    def __init__(self, kind: str, two_way: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kind, self.two_way = kind, two_way

    def build(self, values_shape: Shape) -> None:
        if self.kind == "attention":
            self.kernel = self.add_weight((values_shape[-1], _ATTENTION_UNITS), name="kernel")
            self.query = self.add_weight((_ATTENTION_UNITS,), "zeros", name="query")

    def call(self, values: Tensor, present: Tensor) -> Tensor:
        ones = ops.cast(present, values.dtype)
        lengths = ops.sum(ones, axis=1, keepdims=True)
        if self.kind == "max":
            largest = ops.max(values + (1 - ones[..., None]) * _MASK_BIAS, axis=1)
            return ops.where(lengths > 0, largest, 0)
        if self.kind == "mean":
            return _weighted_sum(values, ones / ops.maximum(lengths, 1))
        if self.kind == "attention":
            scores = ops.sum(ops.tanh(ops.matmul(values, self.kernel)) * self.query, axis=-1)
            return _weighted_sum(values, ops.softmax(scores + (1 - ones) * _MASK_BIAS) * ones)
        last = ones * ops.cast(ops.cumsum(ones, axis=1) == lengths, ones.dtype)
        if not self.two_way:
            return _weighted_sum(values, last)
        forward, backward = ops.split(values, 2, axis=-1)
        return ops.concatenate(
            [_weighted_sum(forward, last), backward[:, 0] * ones[:, :1]], axis=-1
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kind": self.kind, "two_way": self.two_way}


def _weighted_sum(values: Tensor, weights: Tensor) -> Tensor:
    return ops.sum(values * weights[..., None], axis=1)
