"""Row-wise AdaGrad, for tables of word vectors."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from keras_seq._compat import get_variable_index
from keras_seq._types import Tensor


class RowAdagrad(keras.optimizers.Optimizer):
    """One learning rate for each row, which falls as that row's gradients add up.

    Adam moves a rare word as far as a frequent one, and so memorises the few texts that have it.
    Here a row whose gradients are small against `epsilon` moves in proportion to them.
    """

    def __init__(self, learning_rate: float | Callable[[], Tensor], epsilon: float) -> None:
        super().__init__(learning_rate=learning_rate)
        self._epsilon = epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._squares = [self.add_variable((x.shape[0], 1), dtype=x.dtype) for x in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        squares = self._squares[get_variable_index(self, variable)]
        self.assign_add(squares, tf.reduce_mean(tf.square(gradient), axis=1, keepdims=True))
        self.assign_sub(variable, learning_rate / (tf.sqrt(squares) + self._epsilon) * gradient)

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars  # the loop has summed them over the replicas, before clipping
