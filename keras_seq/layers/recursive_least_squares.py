"""Ridge regression one row at a time, with exponential forgetting."""

from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from keras_seq.layers.normal_equations import EIGENVALUE_NOISE, NormalEquations

_MIN_PENALTY_FRACTION = 1e-3  # forgetting also decays the penalty. Below this, it is restored
_BLOCK = 16  # columns that LAPACK reflects together


class RecursiveLeastSquares:
    """The QR form of RLS. It holds a triangle R, where RᵀR is the penalised sum of [1, x]ᵀ[1, x].

    The textbook form holds the inverse of that sum. Rounding makes the inverse asymmetric, and with
    forgetting it grows without bound along a feature that has stopped varying. R has neither fault.
    """

    def __init__(self, triangle: np.ndarray, ridge: float, penalty_fraction: float = 1.0) -> None:
        self.triangle, self.ridge = np.asfortranarray(triangle), ridge
        self.penalty_fraction = penalty_fraction  # what forgetting has left of the penalty

    @classmethod
    def from_scratch(cls, features: int, ridge: float) -> Self:
        return cls(_penalty_rows(features, ridge), ridge)

    @classmethod
    def from_equations(cls, equations: NormalEquations, ridge: float) -> Self:
        """Start as if the rows of `equations` had been learned one by one."""
        min_ridge = EIGENVALUE_NOISE * (equations.gram.trace() or 1.0)
        while (factor := equations.factor(ridge)) is None:
            ridge = max(10 * ridge, min_ridge)
        triangle = np.zeros((len(factor) + 1,) * 2, order="F")
        triangle[0] = np.sqrt(equations.weight) * np.append(1, equations.feature_means)
        triangle[1:, 1:] = factor
        return cls(triangle, max(ridge, min_ridge))

    def update(
        self, weights: np.ndarray, features: np.ndarray, targets: np.ndarray, forgetting: float
    ) -> np.ndarray:
        """Update `weights`, [bias; kernel], in place. Return each row's prediction beforehand."""
        predictions = np.empty(targets.shape)
        for prediction, x, y in zip(predictions, features, targets, strict=True):
            row = np.append(1.0, x)
            prediction[:] = blas.dgemv(1.0, weights.T, row)
            if forgetting < 1:
                self._forget(forgetting)
            self._add_rows(row[None], triangular=0)
            gain = blas.dtrsv(self.triangle, blas.dtrsv(self.triangle, row, trans=True))
            weights += np.outer(gain, y - prediction)
        return predictions

    def _forget(self, forgetting: float) -> None:
        self.triangle *= np.sqrt(forgetting)
        self.penalty_fraction *= forgetting
        if self.penalty_fraction < _MIN_PENALTY_FRACTION:
            # The new penalty is centered on the current weights, so that they do not jump.
            size = len(self.triangle)
            penalty = _penalty_rows(size - 1, (1 - self.penalty_fraction) * self.ridge)
            self._add_rows(penalty, triangular=size)
            self.penalty_fraction = 1.0

    def _add_rows(self, rows: np.ndarray, triangular: int) -> None:
        block = min(_BLOCK, len(self.triangle))
        self.triangle = lapack.dtpqrt(triangular, block, self.triangle, rows, overwrite_a=True)[0]


def _penalty_rows(features: int, ridge: float) -> np.ndarray:
    return np.diag(np.append(0.0, np.full(features, np.sqrt(ridge))))
