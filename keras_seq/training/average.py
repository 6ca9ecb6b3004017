"""The mean of the weights over the end of a run, which often beats the last ones."""

import keras
import numpy as np

_FROM = 0.5  # of the budget
_EVERY = 8  # steps


class TailAverage:
    def __init__(self, learned: list[keras.Variable]) -> None:
        self._learned = learned
        self.means = [np.zeros(weight.shape, weight.dtype) for weight in self._learned]
        self.count = 0

    def update(self, step: int, share: float) -> None:
        if share < _FROM:
            self.count = 0  # a resumed run may have a larger budget
        elif step % _EVERY == 0:
            self.count += 1
            for mean, weight in zip(self.means, self._learned, strict=True):
                mean += (weight.numpy() - mean) / self.count

    def weights(self, model: keras.Model) -> list[np.ndarray]:
        """As `model.get_weights`, with the means in place of the learned ones."""
        means = {id(weight): x.copy() for weight, x in zip(self._learned, self.means, strict=True)}
        return [means.get(id(weight), weight.numpy()) for weight in model.weights]
