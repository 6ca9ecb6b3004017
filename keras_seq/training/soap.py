"""One-sided SOAP (Vyas et al. 2024): AdamW in the eigenbasis of each matrix's input side.

The units of a recurrent layer are strongly correlated, which Adam's one rate for each weight
cannot undo. Rotating the gradient first does, for three extra products per matrix and step.
"""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_seq._compat import get_variable_index
from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.layers.engine import on_gpu

_MAX_ROWS = 2048  # a taller matrix gets plain AdamW: refreshing its basis would take seconds
_COLUMN_SLICES = 4


class _Rotation(NamedTuple):
    covariance: keras.Variable
    basis: keras.Variable  # eigenvectors as columns


class Soap(keras.optimizers.Optimizer):
    """Call `refresh` after a step if `is_refresh_due`. Without that, this is AdamW."""

    beta_1 = 0.9
    beta_2 = 0.99
    epsilon = 1e-8

    def __init__(
        self, learning_rate: float, rotate: bool = True, bfloat16: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self._bfloat16 = bfloat16
        self._max_rows = _MAX_ROWS if rotate else 0

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momenta, self._velocities = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )
        self._rotations = {}
        for index, variable in enumerate(variables):
            is_matrix = len(variable.shape) == 2 and not hasattr(variable, "is_lookup_table")
            if is_matrix and 2 < variable.shape[0] <= self._max_rows:
                square = (variable.shape[0],) * 2
                self._rotations[index] = _Rotation(
                    self.add_variable(square, "zeros", variable.dtype),
                    self.add_variable(square, "identity", variable.dtype),
                )

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = get_variable_index(self, variable)
        momentum, velocity = self._momenta[index], self._velocities[index]
        gradient = tf.convert_to_tensor(gradient)
        if rotation := self._rotations.get(index):
            gradient = self._rotate(gradient, rotation)
        self.assign_add(momentum, (gradient - momentum) * (1 - self.beta_1))
        self.assign_add(velocity, (tf.square(gradient) - velocity) * (1 - self.beta_2))
        steps = tf.cast(self.iterations + 1, variable.dtype)
        bias_correction = tf.sqrt(1 - self.beta_2**steps) / (1 - self.beta_1**steps)
        rate = tf.cast(learning_rate, variable.dtype) * bias_correction
        update = rate * momentum / (tf.sqrt(velocity) + self.epsilon)
        self.assign_sub(variable, self._dot(rotation.basis, update) if rotation else update)

    def _rotate(self, gradient: Tensor, rotation: _Rotation) -> Tensor:
        # To save time, a wide matrix updates its covariance from one slice of columns per step.
        width = gradient.shape[1]
        slices = _COLUMN_SLICES if width >= 128 and width % _COLUMN_SLICES == 0 else 1
        rows, columns = gradient.shape[0], width // slices
        first = tf.cast(self.iterations, tf.int32) % slices * columns
        sample = tf.slice(gradient, (0, first), (rows, columns))
        outer = tf.matmul(sample, sample, transpose_b=True)
        self.assign_add(rotation.covariance, (outer - rotation.covariance) * (1 - self.beta_2))
        return self._dot(rotation.basis, gradient, transpose_a=True)

    def _dot(self, left: Tensor, right: Tensor, transpose_a: bool = False) -> Tensor:
        dtype = tf.bfloat16 if self._bfloat16 else right.dtype
        product = tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype), transpose_a)
        return tf.cast(product, right.dtype)

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars  # the loop has summed them over the replicas, before clipping

    def is_refresh_due(self, steps_done: int) -> bool:
        """Often at first, while the basis is poor. Later, larger matrices refresh less often."""
        rows = [rotation.basis.shape[0] for rotation in self._rotations.values()]
        return bool(rows) and (
            steps_done in (2, 8, 20) or steps_done % max(40, max(rows) // 6) == 0
        )

    def refresh(self) -> None:
        """Move each basis one power iteration closer to its covariance's eigenvectors."""
        # TensorFlow's QR kernel for a GPU copies the matrix to the host. XLA's stays on the GPU.
        orthonormalize = _compiled_orthonormalize if on_gpu() else _orthonormalize
        for index, (covariance, basis) in self._rotations.items():
            momentum, velocity = self._momenta[index], self._velocities[index]
            product = tf.matmul(covariance, basis)
            order = tf.argsort(tf.reduce_sum(product * basis, axis=0), direction="DESCENDING")
            new_basis = orthonormalize(tf.gather(product, order, axis=1))
            change = tf.matmul(new_basis, basis, transpose_a=True)
            momentum.assign(tf.matmul(change, momentum))
            velocity.assign(tf.matmul(tf.square(change), velocity))
            basis.assign(new_basis)


def _orthonormalize(matrix: Tensor) -> Tensor:
    # QR squares the entries, which underflows for tiny gradients. A power of two changes no digit.
    power = tf.math.ceil(tf.math.log(tf.reduce_max(tf.abs(matrix), axis=0)) / math.log(2))
    return tf.linalg.qr(tf.math.divide_no_nan(matrix, 2**power))[0]


_compiled_orthonormalize = tf_function(_orthonormalize, jit_compile=True)
