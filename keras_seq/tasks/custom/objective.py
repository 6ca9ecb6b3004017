"""Wraps a Keras loss to give one value per timestep or sequence, and a matching accuracy."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.errors import InputError

_CROSS_ENTROPIES = (
    "sparse_categorical_crossentropy",
    "categorical_crossentropy",
    "binary_crossentropy",
)


class Objective:
    def __init__(self, loss: Any) -> None:
        try:
            self.keras_loss = keras.losses.get(loss) if loss is not None else None
        except (TypeError, ValueError):
            self.keras_loss = None
        if self.keras_loss is None:
            raise InputError(
                ("No loss is known" if loss is None else f"loss={loss!r} is not a Keras loss")
                + ". Set loss to a Keras loss, or to a name such as 'mse' or "
                "'sparse_categorical_crossentropy'."
            )
        # `call` is a Loss before its reduction.
        self._function = getattr(self.keras_loss, "call", self.keras_loss)
        self._name = getattr(getattr(self.keras_loss, "fn", self.keras_loss), "__name__", "")

    @property
    def has_accuracy(self) -> bool:
        return self._name in _CROSS_ENTROPIES

    @property
    def takes_classes(self) -> bool:
        return self._name.startswith("sparse_")

    def __call__(self, targets: Tensor, outputs: Tensor) -> Tensor:
        if outputs.dtype != tf.float32:
            outputs = tf.cast(outputs, tf.float32)
        return self._function(self.align(tf.cast(targets, tf.float32), outputs), outputs)

    def accuracy(self, targets: Tensor, outputs: Tensor) -> np.ndarray:
        """For each row of `outputs`. In NumPy, which is faster than eager ops."""
        targets, outputs = np.asarray(targets), np.asarray(outputs)
        if self.takes_classes:
            return outputs.argmax(1) == targets.ravel()
        if outputs.shape[1] == 1 or self._name.startswith("binary_"):
            threshold = 0 if getattr(self.keras_loss, "from_logits", False) else 0.5
            return ((outputs > threshold) == targets).mean(1)
        return outputs.argmax(1) == targets.argmax(1)

    def align(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """The targets, with the outputs' last axis unless they are classes."""
        lacks_axis = not self.takes_classes and len(targets.shape) < len(outputs.shape)
        return targets[..., None] if lacks_axis else targets
