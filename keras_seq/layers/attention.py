"""A decoder's attention over an encoder's outputs."""

import math
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.layers import engine


def mixed_matmul(values: Tensor, matrix: Tensor) -> Tensor:
    """`values @ matrix`, in bfloat16 if the recurrent layers multiply in bfloat16."""
    dtype = "bfloat16" if engine.mode.get().bfloat16 else values.dtype
    rows = ops.reshape(ops.cast(values, dtype), (-1, values.shape[-1]))
    result = ops.cast(ops.matmul(rows, ops.cast(matrix, dtype)), values.dtype)
    return ops.reshape(result, (*ops.shape(values)[:-1], matrix.shape[-1]))


class Memory(NamedTuple):
    keys: Tensor  # [batch, heads, width / heads, source]
    values: Tensor  # [batch, heads, source, width / heads]
    padding_bias: Tensor  # [batch, 1, 1, source], 0, or a large negative number at padding


@keras.saving.register_keras_serializable("keras_seq")
class Attention(keras.layers.Layer):
    """Scaled dot-product attention with several heads (Vaswani et al. 2017).

        a_h = softmax(x Q_h (m K_h)' / sqrt(width / heads))      [batch, queries, source]
        y = [a_1 m V_1, ..., a_heads m V_heads] O                [batch, queries, width]

    Keras's own layer projects m at each call. Here `project_memory` projects it once for a whole
    beam search. A call returns y and the mean of the a_h.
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

    def project_memory(self, encoded: Tensor, mask: Tensor) -> Memory:
        """Project the encoder's outputs to keys and values."""
        keys, values = (self._split_heads(mixed_matmul(encoded, x)) for x in (self.key, self.value))
        padding_bias = (ops.cast(mask, encoded.dtype) - 1) * 1e9
        keys = ops.transpose(keys, (0, 1, 3, 2)) / math.sqrt(keys.shape[-1])
        return Memory(keys, values, padding_bias[:, None, None])

    def call(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        keys, values, padding_bias = memory
        scores = ops.matmul(self._split_heads(mixed_matmul(queries, self.query)), keys)
        weights = ops.softmax(scores + padding_bias)
        context = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return mixed_matmul(ops.reshape(context, ops.shape(queries)), self.mixing), ops.mean(
            weights, 1
        )

    def _split_heads(self, values: Tensor) -> Tensor:
        shape = *ops.shape(values)[:2], self.heads, values.shape[-1] // self.heads
        return ops.transpose(ops.reshape(values, shape), (0, 2, 1, 3))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"heads": self.heads}
