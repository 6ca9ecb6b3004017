"""Attention of a decoder to an encoder's outputs, and the plain product that it is made of."""

import math
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.layers import engine


def product(values: Tensor, matrix: Tensor) -> Tensor:
    """`values @ matrix`, in bfloat16 where the recurrent products are."""
    low = "bfloat16" if engine.mode.get().bfloat16 else values.dtype
    rows = ops.reshape(ops.cast(values, low), (-1, values.shape[-1]))
    result = ops.cast(ops.matmul(rows, ops.cast(matrix, low)), values.dtype)
    return ops.reshape(result, (*ops.shape(values)[:-1], matrix.shape[-1]))


class Memory(NamedTuple):
    keys: Tensor  # [batch, heads, width / heads, source]
    values: Tensor  # [batch, heads, source, width / heads]
    closed: Tensor  # [batch, 1, 1, source], far below zero in padding


@keras.saving.register_keras_serializable("keras_seq")
class Attention(keras.layers.Layer):
    """Scaled dot-product attention with several heads (Vaswani et al. 2017).

        a_h = softmax(x Q_h (m K_h)' / sqrt(width / heads))      [batch, queries, source]
        y = [a_1 m V_1, ..., a_heads m V_heads] O                [batch, queries, width]

    Keras's own layer projects m at each call. Here `remember` does so once for all the steps of
    a search. A call returns y and the mean of the a_h.
    """

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def build(self, queries_shape: Shape) -> None:
        square = (queries_shape[-1],) * 2
        self.query, self.key, self.value, self.mixing = (
            self.add_weight(square, "glorot_uniform", name=name)
            for name in ("query", "key", "value", "mixing")
        )

    def remember(self, encoded: Tensor, present: Tensor) -> Memory:
        keys, values = (self._by_head(product(encoded, x)) for x in (self.key, self.value))
        closed = (ops.cast(present, encoded.dtype) - 1) * 1e9
        keys = ops.transpose(keys, (0, 1, 3, 2)) / math.sqrt(keys.shape[-1])
        return Memory(keys, values, closed[:, None, None])

    def call(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        keys, values, closed = memory
        weights = ops.softmax(
            ops.matmul(self._by_head(product(queries, self.query)), keys) + closed
        )
        heard = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return product(ops.reshape(heard, ops.shape(queries)), self.mixing), ops.mean(weights, 1)

    def _by_head(self, values: Tensor) -> Tensor:
        shape = *ops.shape(values)[:2], self.heads, values.shape[-1] // self.heads
        return ops.transpose(ops.reshape(values, shape), (0, 2, 1, 3))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"heads": self.heads}
