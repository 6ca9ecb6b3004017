"""Ridge regression from running sums, so that no row has to be kept in memory."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from keras_seq.errors import InputError, check_number

# An eigenvalue below this fraction of the largest is rounding error.
EIGENVALUE_NOISE = 8 * np.finfo(float).eps
_RIDGE_CANDIDATES = np.logspace(2, -14.5, 34)  # for λ, as fractions of the largest eigenvalue
_CHUNK_ROWS = 1024  # copied to float64 at once


class Solution(NamedTuple):
    kernel: np.ndarray  # [features, targets]
    bias: np.ndarray  # [targets]
    ridge: float


class NormalEquations:
    """Minimises Σ weight |target - features @ kernel - bias|² + λ |kernel|², in float64.

    The sums are centered, which leaves the bias unpenalised and avoids cancellation with large
    means. All products use SciPy's BLAS. NumPy has a separate one, and the idle threads of the two
    would compete for the cores.
    """

    def __init__(self, features: int, targets: int) -> None:
        self.rows, self.weight = 0, 0.0
        self.feature_means, self.target_means = np.zeros(features), np.zeros(targets)
        self.gram = np.zeros((features, features), order="F")  # its upper triangle
        self.cross = np.zeros((features, targets), order="F")
        self.target_squares = 0.0

    @property
    def state(self) -> list[np.ndarray]:
        """The arrays that a checkpoint stores."""
        totals = np.array([self.rows, self.weight, self.target_squares])
        return [totals, self.feature_means, self.target_means, self.gram, self.cross]

    @state.setter
    def state(self, state: list[np.ndarray]) -> None:
        rows, self.weight, self.target_squares = state[0].tolist()
        self.rows = int(rows)
        for array, stored in zip(self.state[1:], state[1:], strict=True):
            array[...] = stored

    def add(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        """Add rows [n, features] and [n, targets]. A row of weight 0 may hold anything."""
        features, targets = np.asarray(features), np.asarray(targets)
        weights = np.ones(len(features)) if weights is None else np.asarray(weights, float)
        _check_rows(features, targets, weights, self.cross.shape)
        used = np.flatnonzero(weights)
        for start in range(0, len(used), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            rows = chunk if len(used) == len(weights) else used[chunk]  # a slice needs no copy
            self._add_chunk(features[rows], targets[rows], weights[rows])

    def _add_chunk(self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            x, feature_means = self._center(features, weights, self.feature_means)
            y, target_means = self._center(targets, weights, self.target_means)
        squares = [blas.ddot(rows.ravel(), rows.ravel()) for rows in (x, y)]
        for name, total in zip(("features", "targets"), squares, strict=True):
            if not np.isfinite(total):
                raise make_not_finite_error(name)
        self.gram = blas.dsyrk(1.0, x.T, 1.0, self.gram, overwrite_c=True)
        self.cross = blas.dgemm(1.0, x.T, y.T, 1.0, self.cross, trans_b=True, overwrite_c=True)
        self.target_squares += float(squares[1])
        self.feature_means, self.target_means = feature_means, target_means
        self.rows, self.weight = self.rows + len(weights), self.weight + float(weights.sum())

    def _center(
        self, values: np.ndarray, weights: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return centered rows to add to the sums, and the new means (Chan, Golub and LeVeque)."""
        rows = values.astype(float, order="C")
        rows -= (first := rows[0].copy())  # before the mean, so that a constant gives exact zeros
        added = weights.sum()
        chunk_mean, fraction = blas.dgemv(1 / added, rows.T, weights), added / (self.weight + added)
        mean_shift = first + chunk_mean - means
        shift = np.sqrt(1 - fraction) * mean_shift - chunk_mean
        rows = blas.dger(1.0, shift, np.ones(len(rows)), a=rows.T, overwrite_a=True).T
        if (weights != 1).any():
            rows *= np.sqrt(weights)[:, None]
        return rows, means + fraction * mean_shift

    def solve(
        self, ridge: float | None = None, validation: "NormalEquations | None" = None
    ) -> Solution:
        """Solve with λ = `ridge`. By default λ is chosen on `validation`, or by cross-validation.

        If the rows do not determine the kernel, this returns the one of least norm.
        """
        if not self.rows:
            raise InputError(
                "There is no row to fit the readout to. Give more data, or a shorter washout."
            )
        if ridge is not None:
            check_number("ridge", ridge, at_least=0)
            if (factor := self.factor(ridge)) is not None:
                return self._make_solution(lapack.dpotrs(factor, self.cross)[0], ridge)
        values, vectors = scipy.linalg.eigh(self.gram, lower=False, driver="evd")
        nonzero = values > EIGENVALUE_NOISE * values[-1]
        if not nonzero.any():  # every feature is constant
            return self._make_solution(np.zeros_like(self.cross), ridge or 0.0)
        values, vectors = values[nonzero, None], np.asfortranarray(vectors[:, nonzero])
        rotated = blas.dgemm(1.0, vectors, self.cross, trans_a=True)

        def solution(ridge: float) -> Solution:
            return self._make_solution(blas.dgemm(1.0, vectors, rotated / (values + ridge)), ridge)

        def error(ridge: float) -> float:
            if validation and validation.rows:
                return validation.error(solution(ridge))
            return self._gcv_score(values, rotated, ridge)

        return solution(min(_RIDGE_CANDIDATES * values[-1], key=error) if ridge is None else ridge)

    def factor(self, ridge: float) -> np.ndarray | None:
        """The upper Cholesky factor of the penalised sums, or None if they are singular."""
        system = self.gram.copy(order="F")
        np.fill_diagonal(system, diagonal := system.diagonal() + ridge)
        factor, failed = lapack.dpotrf(system, overwrite_a=True)
        singular = factor.diagonal() ** 2 <= EIGENVALUE_NOISE * len(diagonal) * diagonal
        return (
            None
            if failed or singular.any() or (not ridge and self.rows <= len(singular))
            else factor
        )

    def error(self, solution: Solution) -> float:
        """The squared error on these rows, as a mean over rows and targets."""
        kernel = solution.kernel
        squares = np.sum(kernel * (blas.dsymm(1.0, self.gram, kernel) - 2 * self.cross))
        offset = self._compute_bias(kernel) - solution.bias
        mean = max(0.0, squares + self.target_squares) / self.weight + np.sum(offset**2)
        return float(mean / kernel.shape[1])

    def _gcv_score(self, values: np.ndarray, rotated: np.ndarray, ridge: float) -> float:
        """Generalised cross-validation (Golub, Heath and Wahba), up to a constant factor."""
        explained = np.sum(
            rotated**2 * ((values + 2 * ridge) / (values + ridge)) / (values + ridge)
        )
        residual = max(self.target_squares - explained, EIGENVALUE_NOISE * self.target_squares)
        freedom = self.rows - 1 - np.sum(values / (values + ridge))
        return residual / freedom**2 if freedom > 0.1 else np.inf

    def _compute_bias(self, kernel: np.ndarray) -> np.ndarray:
        return self.target_means - np.einsum("i,ij->j", self.feature_means, kernel)

    def _make_solution(self, kernel: np.ndarray, ridge: float) -> Solution:
        return Solution(kernel, self._compute_bias(kernel), float(ridge))


def _check_rows(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, widths: tuple[int, ...]
) -> None:
    shapes, rows = (features.shape, targets.shape, weights.shape), len(features)
    if shapes != (expected := ((rows, widths[0]), (rows, widths[1]), (rows,))):
        raise InputError(
            f"The features, targets and weights must have the shapes {expected}, not {shapes}."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("The weights of the rows must be finite, and 0 or more.")


def make_not_finite_error(name: str) -> InputError:
    return InputError(
        f"The readout's {name} hold NaN, an infinity or a number too large to square. Fill or "
        "drop missing values, and scale the data. If a reservoir's state has blown up, lower its "
        "spectral_radius, or use a bounded activation such as tanh."
    )
