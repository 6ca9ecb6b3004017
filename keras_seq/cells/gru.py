"""The gated recurrent unit."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States, gate_function


@keras.saving.register_keras_serializable("keras_seq")
class GRUCell(Cell):
    """`GRUCell(128)`: the cell of `keras.layers.GRU`, with the same weights in the same order.

        xz, xr, xg = split(x_t U + b[0])                each [batch, units]
        hz, hr, hg = split(h_{t-1} W + b[1])
        z = sigmoid(xz + hz)
        h_t = z h_{t-1} + (1 - z) tanh(xg + sigmoid(xr + hr) hg)

    The state and the output are both h. `activation` takes the place of tanh, and
    `recurrent_activation` that of sigmoid. With `reset_after=False` the reset gate multiplies
    h_{t-1} before its product with W, and there is no b[1]. The other arguments are those of
    `Cell`.
    """

    gates = 3

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        recurrent_activation: Any = "sigmoid",
        reset_after: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.recurrent_activation = keras.activations.get(recurrent_activation)
        self.reset_after = reset_after

    def build(self, input_shape: Shape) -> None:
        width = self.gates * self.units
        self.add_kernels(input_shape, width, (self.units, width))
        self.add_bias((2, width) if self.reset_after else (width,))

    def project(self, inputs: Tensor) -> Tensor:
        if self.reset_after and self.use_bias:
            return self.dot(inputs, self.kernel) + self.bias[0]
        return super().project(inputs)

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        (h,) = states
        compute_gates = self._gates_reset_after if self.reset_after else self._gates_reset_before
        z, candidate = compute_gates(projected, h)
        h = z * h + (1 - z) * self.activation(candidate)
        return h, [h]

    def _gates_reset_after(self, projected: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        """The update gate, and the candidate before its activation."""
        gate = gate_function(self.recurrent_activation)
        recurrent = self.recur(h) + self.bias[1] if self.use_bias else self.recur(h)
        xz, xr, xg = ops.split(projected, 3, axis=-1)
        hz, hr, hg = ops.split(recurrent, 3, axis=-1)
        return gate(xz + hz), xg + gate(xr + hr) * hg

    def _gates_reset_before(self, projected: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        gate = gate_function(self.recurrent_activation)
        h, cut = self._recurrent_site.apply(h), 2 * self.units
        xz, xr, xg = ops.split(projected, 3, axis=-1)
        # `recur` would multiply by the whole kernel twice.
        hz, hr = ops.split(ops.matmul(h, self.recurrent_kernel[:, :cut]), 2, axis=-1)
        return gate(xz + hz), xg + ops.matmul(gate(xr + hr) * h, self.recurrent_kernel[:, cut:])
