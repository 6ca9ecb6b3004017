"""A linear readout whose weights are solved for, and not descended to."""

from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.errors import check_number
from keras_seq.layers.normal_equations import Solution


@keras.saving.register_keras_serializable("keras_seq")
class RidgeReadout(keras.layers.Layer):
    """`RidgeReadout(1)`: features [..., F] to [..., units], with the weights of a `Dense`."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        check_number("units", units, least=1, whole=True)
        super().__init__(**kwargs)
        self.units = int(units)
        self.supports_masking = True
        self.ridge: float | None = None  # the λ of the present weights

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight((input_shape[-1], self.units), "zeros", name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, features: Tensor) -> Tensor:
        return ops.matmul(features, self.kernel) + self.bias

    def assign(self, solution: Solution) -> None:
        self.kernel.assign(solution.kernel)
        self.bias.assign(solution.bias)
        self.ridge = solution.ridge

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
