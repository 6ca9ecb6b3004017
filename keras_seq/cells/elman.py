"""Elman's simple recurrent cell."""

from typing import Any, Literal

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.errors import check_choice


@keras.saving.register_keras_serializable("keras_seq")
class ElmanCell(Cell):
    """`ElmanCell(128, activation="relu")`: the hidden layer sees its own last value.

        h_t = activation(x_t U + h_{t-1} W + b)         [batch, units]

    The state and the output are both h. With complete feedback the weights are those of
    `keras.layers.SimpleRNN`.

    Args:
        units: The width of h.
        activation: "tanh", "sigmoid", "relu" or any other Keras activation.
        feedback: "complete" feeds every unit to every unit, "direct" each unit to itself alone
            (W is kept as its diagonal, a vector), "lateral" each unit to all the others.
        **kwargs: The arguments of `Cell`.
    """

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        feedback: Literal["complete", "direct", "lateral"] = "complete",
        **kwargs: Any,
    ) -> None:
        check_choice("feedback", feedback, ("complete", "direct", "lateral"))
        initializer = kwargs.get("recurrent_initializer", "orthogonal")
        if feedback == "direct" and initializer == "orthogonal":  # which a vector cannot be
            kwargs["recurrent_initializer"] = keras.initializers.RandomUniform(0.0, 1.0)
        super().__init__(units, **kwargs)
        self.activation = keras.activations.get(activation)
        self.feedback = feedback

    def build(self, input_shape: Shape) -> None:
        shape = (self.units,) if self.feedback == "direct" else (self.units, self.units)
        self.add_kernels(input_shape, self.units, shape)
        self.add_bias((self.units,))

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        if self.feedback == "direct":
            recurrent = self._recurrent_site.apply(states[0]) * self.recurrent_kernel
        else:
            recurrent = self.recur(states[0])
        h = self.activation(projected + recurrent)
        return h, [h]

    def read_weights(self) -> dict[int, Tensor]:
        values = super().read_weights()
        if self.feedback == "lateral":
            units = ops.arange(self.units)  # OpenVINO cannot convert `ops.eye`
            is_lateral = ops.not_equal(units[:, None], units)
            values[id(self.recurrent_kernel)] *= ops.cast(is_lateral, self.variable_dtype)
        return values


@keras.saving.register_keras_serializable("keras_seq")
class SimpleRNNCell(ElmanCell):
    """`SimpleRNNCell(64)`: `ElmanCell` under Keras's name, by which a weights file finds it."""
