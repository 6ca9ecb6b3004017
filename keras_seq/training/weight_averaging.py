"""The mean of the weights over the end of a run, which often beats the last ones."""

import keras
import numpy as np

_START_PROGRESS = 0.5  # as a fraction of the budget
_INTERVAL = 8  # steps


class TailAverage:
    def __init__(self, trainable: list[keras.Variable]) -> None:
        self._trainable = trainable
        self.means = [np.zeros(weight.shape, weight.dtype) for weight in self._trainable]
        self.count = 0

    def update(self, step: int, progress: float) -> None:
        if progress < _START_PROGRESS:
            self.count = 0  # a resumed run may have a larger budget
        elif step % _INTERVAL == 0:
            self.count += 1
            for mean, weight in zip(self.means, self._trainable, strict=True):
                mean += (weight.numpy() - mean) / self.count

    def weights(self, model: keras.Model) -> list[np.ndarray]:
        """As `model.get_weights`, with the means in place of the trainable ones."""
        means = {
            id(weight): x.copy() for weight, x in zip(self._trainable, self.means, strict=True)
        }
        return [means.get(id(weight), weight.numpy()) for weight in model.weights]
