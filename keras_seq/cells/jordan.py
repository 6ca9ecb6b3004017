"""Jordan's cell, whose context is fed by its output."""

from typing import Any

import keras

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.errors import check_number


@keras.saving.register_keras_serializable("keras_seq")
class JordanCell(Cell):
    """`JordanCell(128, decay=0.4)`: the hidden layer sees a decaying sum of the past outputs.

        h_t = activation(x_t U + c_t W + b)             [batch, units]
        y_t = output_activation(h_t V + b_y)            [batch, output_units]
        c_{t+1} = decay c_t + y_t

    The output is y and the state is the context c for the next step. By default y is a learned
    layer under a readout of your own. In the classic form y is the prediction itself: set
    `output_units` and `output_activation` to suit the target, and pass the true values to the
    layer as `teacher`, so that they enter the context in place of y.

    Args:
        units: The width of h.
        activation: The activation of h.
        output_units: The width of y and c; `units` by default.
        output_activation: The activation of y. None is the identity.
        decay: The fraction of the context that survives a timestep, in [0, 1).
        **kwargs: The arguments of `Cell`.
    """

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        output_units: int | None = None,
        output_activation: Any = "tanh",
        decay: float = 0.4,
        **kwargs: Any,
    ) -> None:
        check_number("decay", decay, at_least=0, below=1)
        if output_units is not None:
            check_number("output_units", output_units, at_least=1, whole=True)
        # The context sums to 1 / (1 - decay) times a steady output; start with a loop gain of 1.
        kwargs.setdefault("recurrent_initializer", keras.initializers.Orthogonal(1 - decay))
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.output_units = int(output_units or units)
        self.output_activation = keras.activations.get(output_activation)
        self.decay = decay

    @property
    def state_size(self) -> list[int]:
        return [self.output_units]

    @property
    def output_size(self) -> int:
        return self.output_units

    def build(self, input_shape: Shape) -> None:
        self.add_kernels(input_shape, self.units, (self.output_units, self.units))
        self.add_bias((self.units,))
        self.output_kernel = self.add_weight(
            name="output_kernel", shape=(self.units, self.output_units), initializer="orthogonal"
        )
        if self.use_bias:
            self.output_bias = self.add_weight(
                name="output_bias", shape=(self.output_units,), initializer="zeros"
            )

    def step(
        self, projected: Tensor, states: States, teacher: Tensor = None
    ) -> tuple[Tensor, States]:
        (context,) = states
        h = self.activation(projected + self.recur(context))
        y = self.dot(h, self.output_kernel)
        y = self.output_activation(y + self.output_bias if self.use_bias else y)
        return y, [self.decay * context + (y if teacher is None else teacher)]
