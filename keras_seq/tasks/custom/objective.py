"""Wraps a Keras loss to give one value per timestep or sequence, and a matching accuracy."""

from typing import Any

import keras
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.errors import InputError

_ACCURACIES = {
    "sparse_categorical_crossentropy": keras.metrics.sparse_categorical_accuracy,
    "categorical_crossentropy": keras.metrics.categorical_accuracy,
    "binary_crossentropy": keras.metrics.binary_accuracy,
}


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
        return self._name in _ACCURACIES

    @property
    def takes_classes(self) -> bool:
        return self._name.startswith("sparse_")

    def __call__(self, targets: Tensor, outputs: Tensor) -> Tensor:
        return self._function(*self._align(targets, outputs))

    def accuracy(self, targets: Tensor, outputs: Tensor) -> Tensor:
        targets, outputs = self._align(targets, outputs)
        if getattr(self.keras_loss, "from_logits", False) and self._name == "binary_crossentropy":
            outputs = tf.sigmoid(outputs)
        return _ACCURACIES[self._name](targets, outputs)

    def _align(self, targets: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        if outputs.dtype != tf.float32:
            outputs = tf.cast(outputs, tf.float32)
        targets = tf.cast(targets, tf.float32)
        if not self.takes_classes and len(targets.shape) < len(outputs.shape):
            targets = targets[..., None]
        return targets, outputs
