"""The gated recurrent unit."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States, sigmoid


@keras.saving.register_keras_serializable("keras_seq")
class GRUCell(Cell):
    """`GRUCell(128)`: the cell of `keras.layers.GRU` with `reset_after=True`, and its weights.

        xz, xr, xg = split(x_t U + b[0])                each [batch, units]
        hz, hr, hg = split(h_{t-1} W + b[1])
        z = sigmoid(xz + hz)
        h_t = z h_{t-1} + (1 - z) tanh(xg + sigmoid(xr + hr) hg)

    The state and the output are both h. `activation` takes the place of tanh, and the other
    arguments are those of `Cell`.
    """

    gates = 3

    def __init__(self, units: int, activation: Any = "tanh", **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Shape) -> None:
        width = self.gates * self.units
        self.add_kernels(input_shape, width, (self.units, width))
        self.add_bias((2, width))

    def project(self, inputs: Tensor) -> Tensor:
        projected = self.dot(inputs, self.kernel)
        return projected + self.bias[0] if self.use_bias else projected

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        (h,) = states
        recurrent = self.recur(h) + self.bias[1] if self.use_bias else self.recur(h)
        xz, xr, xg = ops.split(projected, 3, axis=-1)
        hz, hr, hg = ops.split(recurrent, 3, axis=-1)
        z = sigmoid(xz + hz)
        h = z * h + (1 - z) * self.activation(xg + sigmoid(xr + hr) * hg)
        return h, [h]
