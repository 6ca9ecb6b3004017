"""One-sided SOAP (Vyas et al. 2024): AdamW in the eigenbasis of each matrix's input side.

The units of a recurrent layer are strongly correlated, which Adam's one rate for each weight
cannot undo. Rotating the gradient first does, for three extra products a matrix a step.
"""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.layers.placement import on_gpu

_MOST_ROWS = 2048  # a taller matrix gets plain AdamW: refreshing its basis would take seconds
_TURNS = 4


class _Rotation(NamedTuple):
    covariance: keras.Variable
    basis: keras.Variable  # eigenvectors as columns


class Soap(keras.optimizers.Optimizer):
    """Call `refresh` after each step for which `refresh_due` holds. Without that, it is AdamW."""

    beta_1 = 0.9
    beta_2 = 0.99
    epsilon = 1e-8

    def __init__(
        self, learning_rate: float, rotate: bool = True, bfloat16: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self._bfloat16 = bfloat16
        self._most_rows = _MOST_ROWS if rotate else 0

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momenta, self._velocities = self.add_optimizer_variables(
            variables, ["momentum", "velocity"]
        )
        self._rotations = {}
        for index, variable in enumerate(variables):
            matrix = len(variable.shape) == 2 and not hasattr(variable, "is_lookup_table")
            if matrix and 2 < variable.shape[0] <= self._most_rows:
                square = (variable.shape[0],) * 2
                self._rotations[index] = _Rotation(
                    self.add_variable(square, "zeros", variable.dtype),
                    self.add_variable(square, "identity", variable.dtype),
                )

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        momentum, velocity = self._momenta[index], self._velocities[index]
        gradient = tf.convert_to_tensor(gradient)
        if rotation := self._rotations.get(index):
            gradient = self._rotated(gradient, rotation)
        self.assign_add(momentum, (gradient - momentum) * (1 - self.beta_1))
        self.assign_add(velocity, (tf.square(gradient) - velocity) * (1 - self.beta_2))
        steps = tf.cast(self.iterations + 1, variable.dtype)
        unbiased = tf.sqrt(1 - self.beta_2**steps) / (1 - self.beta_1**steps)
        rate = tf.cast(learning_rate, variable.dtype) * unbiased
        update = rate * momentum / (tf.sqrt(velocity) + self.epsilon)
        self.assign_sub(variable, self._dot(rotation.basis, update) if rotation else update)

    def _rotated(self, gradient: Tensor, rotation: _Rotation) -> Tensor:
        # Each step's covariance comes from a share of the columns, in turns, if there are plenty.
        turns = _TURNS if gradient.shape[1] % _TURNS == 0 and gradient.shape[1] >= 128 else 1
        rows, columns = gradient.shape[0], gradient.shape[1] // turns
        first = tf.cast(self.iterations, tf.int32) % turns * columns
        sample = tf.slice(gradient, (0, first), (rows, columns))
        outer = tf.matmul(sample, sample, transpose_b=True)
        self.assign_add(rotation.covariance, (outer - rotation.covariance) * (1 - self.beta_2))
        return self._dot(rotation.basis, gradient, transpose_a=True)

    def _dot(self, left: Tensor, right: Tensor, transpose_a: bool = False) -> Tensor:
        low = tf.bfloat16 if self._bfloat16 else right.dtype
        return tf.cast(tf.matmul(tf.cast(left, low), tf.cast(right, low), transpose_a), right.dtype)

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars  # the loop has summed them over the replicas, before clipping

    def refresh_due(self, steps_done: int) -> bool:
        """Often at first, while the basis is far off; then more rarely the more it costs."""
        rows = [rotation.basis.shape[0] for rotation in self._rotations.values()]
        return bool(rows) and (
            steps_done in (2, 8, 20) or steps_done % max(40, max(rows) // 6) == 0
        )

    def refresh(self) -> None:
        """Move each basis one power iteration closer to its covariance's eigenvectors."""
        # TensorFlow's QR kernel for a GPU copies the matrix to the host. XLA's stays on the GPU.
        orthonormal = _compiled_orthonormal if on_gpu() else _orthonormal
        for index, (covariance, basis) in self._rotations.items():
            momentum, velocity = self._momenta[index], self._velocities[index]
            pushed = tf.matmul(covariance, basis)
            order = tf.argsort(tf.reduce_sum(pushed * basis, axis=0), direction="DESCENDING")
            new = orthonormal(tf.gather(pushed, order, axis=1))
            change = tf.matmul(new, basis, transpose_a=True)
            momentum.assign(tf.matmul(change, momentum))
            velocity.assign(tf.matmul(tf.square(change), velocity))
            basis.assign(new)


def _orthonormal(matrix: Tensor) -> Tensor:
    # QR squares the entries, which underflows for tiny gradients. A power of two changes no digit.
    power = tf.math.ceil(tf.math.log(tf.reduce_max(tf.abs(matrix), axis=0)) / math.log(2))
    return tf.linalg.qr(tf.math.divide_no_nan(matrix, 2**power))[0]


_compiled_orthonormal = traced(_orthonormal, jit_compile=True)
