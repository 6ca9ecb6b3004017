"""The long short-term memory cell."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States, sigmoid
from keras_seq.errors import check_number


@keras.saving.register_keras_serializable("keras_seq")
class LSTMCell(Cell):
    """`LSTMCell(128)`: the cell of `keras.layers.LSTM`, with the same weights in the same order.

        i, f, g, o = split(x_t U + h_{t-1} W + b)       each [batch, units]
        c_t = sigmoid(f) c_{t-1} + sigmoid(i) tanh(g)
        h_t = sigmoid(o) tanh(c_t)

    The states are [h, c] and the output is h. `activation` takes the place of tanh. The forget
    gate's bias starts at `forget_bias`, and a larger one lets the first gradients reach further
    back. The other arguments are those of `Cell`.
    """

    gates = 4
    state_count = 2

    def __init__(
        self, units: int, activation: Any = "tanh", *, forget_bias: float = 1.0, **kwargs: Any
    ) -> None:
        check_number("forget_bias", forget_bias)
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.forget_bias = forget_bias

    def build(self, input_shape: Shape) -> None:
        width = self.gates * self.units
        self.add_kernels(input_shape, width, (self.units, width))
        open_forget_gate = np.repeat([0.0, self.forget_bias, 0.0, 0.0], self.units)
        self.add_bias((width,), lambda shape, dtype: ops.cast(open_forget_gate, dtype))

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        h, c = states
        i, f, g, o = ops.split(projected + self.recur(h), 4, axis=-1)
        c = sigmoid(f) * c + sigmoid(i) * self.activation(g)
        h = sigmoid(o) * self.activation(c)
        return h, [h, c]
