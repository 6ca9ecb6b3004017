"""Dynamic loss scaling, which keeps small gradients from becoming zero in float16.

Keras's `LossScaleOptimizer` skips a step that overflows. Here that step is taken again at half the
scale, so every step that the budget counts updates the weights.
"""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq._types import Tensor

VARIABLE_NAME = "loss_scale"
_INITIAL, _MIN, _MAX = 15.0, -8.0, 24.0  # exponents of two
_DOUBLING_STEPS = 2048


def uses_float16(model: keras.Model) -> bool:
    return any(layer.compute_dtype == "float16" for layer in all_layers(model))


class LossScale:
    def __init__(self) -> None:
        # The fraction counts the steps towards the next doubling.
        self.exponent = keras.Variable(
            _INITIAL, dtype="float32", trainable=False, name=VARIABLE_NAME
        )

    def get_factor(self) -> Tensor:
        return 2.0 ** tf.floor(self.exponent.value)

    def halve(self) -> bool:
        """Return False if the scale is already so low that it is not what overflows."""
        exponent = float(self.exponent.numpy()) // 1 - 1
        self.exponent.assign(max(exponent, _MIN))
        return exponent >= _MIN

    def apply_if_finite(
        self, apply: Callable[[list[Tensor]], Tensor], gradients: list[Tensor]
    ) -> Tensor:
        """In a replica, unscale and `apply` the summed gradients. Their norms, or NaN."""
        gradients = [x / tf.cast(self.get_factor(), x.dtype) for x in gradients]

        # A replica cannot update variables inside a conditional, so this runs across replicas.
        def across_replicas(strategy: tf.distribute.Strategy, gradients: list[Tensor]) -> Tensor:
            def update() -> Tensor:
                self.exponent.assign(tf.minimum(self.exponent.value + 1 / _DOUBLING_STEPS, _MAX))
                norms = strategy.extended.call_for_each_replica(apply, (gradients,))
                return strategy.experimental_local_results(norms)[0]

            local = strategy.experimental_local_results(gradients)[0]
            is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(x)) for x in local])
            return tf.cond(is_finite, update, lambda: tf.fill([len(local)], float("nan")))

        return tf.distribute.get_replica_context().merge_call(across_replicas, (gradients,))
