"""Ridge regression one row at a time, with old rows fading."""

from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from keras_seq.layers.normal_equations import ROUNDING, NormalEquations

_FADED = 1e-3  # of the penalty, at which it is renewed
_BLOCK = 16  # columns that LAPACK reflects together


class RecursiveLeastSquares:
    """Holds the triangle R, where RᵀR is the penalised sum of [1, x]ᵀ[1, x] over the rows so far.

    The textbook's inverse of that sum loses its symmetry to rounding, and under forgetting it
    grows without bound along a feature that has stopped varying. R does neither.
    """

    def __init__(self, triangle: np.ndarray, ridge: float, left: float = 1.0) -> None:
        self.triangle, self.ridge = np.asfortranarray(triangle), ridge
        self.left = left  # the share of the penalty that has not faded

    @classmethod
    def fresh(cls, features: int, ridge: float) -> Self:
        return cls(_penalty(features, ridge), ridge)

    @classmethod
    def after(cls, equations: NormalEquations, ridge: float) -> Self:
        """As if it had taken the rows of `equations`."""
        least = ROUNDING * (equations.gram.trace() or 1.0)
        while (factor := equations.factor(ridge)) is None:
            ridge = max(10 * ridge, least)
        triangle = np.zeros((len(factor) + 1,) * 2, order="F")
        triangle[0] = np.sqrt(equations.weight) * np.append(1, equations.feature_means)
        triangle[1:, 1:] = factor
        return cls(triangle, max(ridge, least))

    def update(
        self, weights: np.ndarray, features: np.ndarray, targets: np.ndarray, forgetting: float
    ) -> np.ndarray:
        """Move `weights`, [bias; kernel], in place. Returns each row's prediction before that."""
        predictions = np.empty(targets.shape)
        for prediction, x, y in zip(predictions, features, targets, strict=True):
            row = np.append(1.0, x)
            prediction[:] = blas.dgemv(1.0, weights.T, row)
            if forgetting < 1:
                self._fade(forgetting)
            self._absorb(row[None], triangular=0)
            gain = blas.dtrsv(self.triangle, blas.dtrsv(self.triangle, row, trans=True))
            weights += np.outer(gain, y - prediction)
        return predictions

    def _fade(self, forgetting: float) -> None:
        self.triangle *= np.sqrt(forgetting)
        self.left *= forgetting
        if self.left < _FADED:  # renewed about the present weights, so that they do not jump
            size = len(self.triangle)
            self._absorb(_penalty(size - 1, (1 - self.left) * self.ridge), triangular=size)
            self.left = 1.0

    def _absorb(self, rows: np.ndarray, triangular: int) -> None:
        block = min(_BLOCK, len(self.triangle))
        self.triangle = lapack.dtpqrt(triangular, block, self.triangle, rows, overwrite_a=True)[0]


def _penalty(features: int, ridge: float) -> np.ndarray:
    return np.diag(np.append(0.0, np.full(features, np.sqrt(ridge))))
