"""Clips a step's gradients, and gives each weight's to its optimiser."""

from itertools import compress

import keras
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.training.adagrad import RowAdagrad
from keras_seq.training.settings import Settings
from keras_seq.training.soap import Soap

_ADAGRAD_RATE = 35.0  # times the learning rate of the other weights


class Optimizers:
    def __init__(self, weights: list[keras.Variable], settings: Settings, batch_size: int) -> None:
        self._weights, self._clip_norm = weights, settings.clip_norm
        self.soap = Soap(
            settings.learning_rate,
            rotate=settings.optimizer == "soap",
            bfloat16=settings.bfloat16,
            weight_decay=settings.weight_decay,
        )
        vectors = [x for x in weights if len(x.shape) < 2 or x.name == "bias"]
        self.soap.exclude_from_weight_decay(var_list=vectors)
        epsilon = settings.adagrad_epsilon / batch_size
        tables = [epsilon > 0 and hasattr(x, "is_lookup_table") for x in weights]
        # Each optimiser, with a mask of its weights.
        self._groups = [(self.soap, [not is_table for is_table in tables])]
        if any(tables):
            adagrad = RowAdagrad(lambda: _ADAGRAD_RATE * self.soap.learning_rate, epsilon)
            self._groups.append((adagrad, tables))
        for optimizer, own in self._groups:
            optimizer.build(list(compress(weights, own)))

    @property
    def variables(self) -> list[keras.Variable]:
        return [variable for optimizer, _ in self._groups for variable in optimizer.variables]

    def clip_and_apply(self, gradients: list[Tensor]) -> Tensor:
        """Returns the norm of each gradient before clipping."""
        norms = tf.stack([tf.cast(tf.nn.l2_loss(x), "float32") for x in gradients])
        norms = tf.sqrt(2 * norms)
        scale = tf.minimum(1.0, self._clip_norm / tf.norm(norms))
        gradients = [x * tf.cast(scale, x.dtype) for x in gradients]
        for optimizer, own in self._groups:
            optimizer.apply(list(compress(gradients, own)), list(compress(self._weights, own)))
        return norms
