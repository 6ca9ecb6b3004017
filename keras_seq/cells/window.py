"""The fixed-window baseline, written as a cell so that it streams and exports like the others."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.errors import check_number


@keras.saving.register_keras_serializable("keras_seq")
class WindowCell(Cell):
    """`WindowCell(256, window=8)`: a perceptron on the last `window` inputs, with no other memory.

        e_t = x_t U                                     [batch, features]
        y_t = activation([e_{t-window+1}, ..., e_t] W + b)      [batch, units]

    The state holds the window, and starts as zeros: a shorter history is padded.

    Args:
        units: The width of y.
        activation: Any Keras activation. None gives a linear map.
        window: How many inputs it sees, the current one included.
        features: The width that each input is projected to.
        **kwargs: The arguments of `Cell`.
    """

    def __init__(
        self,
        units: int,
        activation: Any = "relu",
        *,
        window: int = 8,
        features: int = 32,
        **kwargs: Any,
    ) -> None:
        check_number("window", window, at_least=1, whole=True)
        check_number("features", features, at_least=1, whole=True)
        kwargs.setdefault("recurrent_initializer", "glorot_uniform")
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.window = window
        self.features = features

    @property
    def state_size(self) -> list[int]:
        return [self.window * self.features]

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, self.features, (self.window * self.features, self.units))
        self.add_bias((self.units,))

    def project(self, inputs: Tensor) -> Tensor:
        return self.dot(inputs, self.kernel)

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        window = ops.concatenate([states[0][:, self.features :], projected], axis=-1)
        y = self.recur(window)
        return self.activation(y + self.bias if self.use_bias else y), [window]
