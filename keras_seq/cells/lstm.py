"""The long short-term memory cell."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States, gate_function
from keras_seq.errors import InputError, check_number


@keras.saving.register_keras_serializable("keras_seq")
class LSTMCell(Cell):
    """`LSTMCell(128)`: the cell of `keras.layers.LSTM`, with the same weights in the same order.

        i, f, g, o = split(x_t U + h_{t-1} W + b)       each [batch, units]
        c_t = sigmoid(f) c_{t-1} + sigmoid(i) tanh(g)
        h_t = sigmoid(o) tanh(c_t)

    The states are [h, c] and the output is h. `activation` takes the place of tanh, and
    `recurrent_activation` that of sigmoid. With `unit_forget_bias` the forget gate's bias starts at
    `forget_bias`, and a larger one lets the first gradients reach further back. The other arguments
    are those of `Cell`.
    """

    gates = 4
    state_count = 2

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        recurrent_activation: Any = "sigmoid",
        unit_forget_bias: bool = True,
        forget_bias: float = 1.0,
        **kwargs: Any,
    ) -> None:
        check_number("forget_bias", forget_bias)
        if forget_bias != 1 and not unit_forget_bias:
            raise InputError("forget_bias does nothing with unit_forget_bias=False. Leave one out.")
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.recurrent_activation = keras.activations.get(recurrent_activation)
        self.unit_forget_bias = unit_forget_bias
        self.forget_bias = forget_bias

    def build(self, input_shape: Shape) -> None:
        width = self.gates * self.units
        self.add_kernels(input_shape, width, (self.units, width))
        self.add_bias((width,), self._open_forget_gate if self.unit_forget_bias else None)

    def _open_forget_gate(self, shape: Shape, dtype: str) -> Tensor:
        before = self.bias_initializer((self.units,), dtype=dtype)
        after = self.bias_initializer((2 * self.units,), dtype=dtype)
        return ops.concatenate([before, ops.full((self.units,), self.forget_bias, dtype), after])

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        h, c = states
        gate = gate_function(self.recurrent_activation)
        i, f, g, o = ops.split(projected + self.recur(h), 4, axis=-1)
        c = gate(f) * c + gate(i) * self.activation(g)
        h = gate(o) * self.activation(c)
        return h, [h, c]
