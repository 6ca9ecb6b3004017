"""Ridge regression from sums that are streamed, so that no row has to be kept."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from keras_seq.errors import InputError, check_number

ROUNDING = 8 * np.finfo(float).eps  # an eigenvalue below this share of the largest is noise
_CANDIDATES = np.logspace(2, -14.5, 34)  # for λ, as shares of the largest eigenvalue
_ROWS = 1024  # copied to float64 at once


class Solution(NamedTuple):
    kernel: np.ndarray  # [features, targets]
    bias: np.ndarray  # [targets]
    ridge: float


class NormalEquations:
    """Minimises Σ weight |target - features @ kernel - bias|² + λ |kernel|², in float64.

    The sums are about the means, which leaves the bias unpenalised, and keeps the digits that
    large means would cancel. Every product is SciPy's: NumPy has a BLAS of its own, and the idle
    threads of each would spin against the other's.
    """

    def __init__(self, features: int, targets: int) -> None:
        self.rows, self.weight = 0, 0.0
        self.feature_means, self.target_means = np.zeros(features), np.zeros(targets)
        self.gram = np.zeros((features, features), order="F")  # its upper triangle
        self.cross = np.zeros((features, targets), order="F")
        self.target_squares = 0.0

    @property
    def state(self) -> list[np.ndarray]:
        """All that there is to store."""
        totals = np.array([self.rows, self.weight, self.target_squares])
        return [totals, self.feature_means, self.target_means, self.gram, self.cross]

    @state.setter
    def state(self, state: list[np.ndarray]) -> None:
        rows, self.weight, self.target_squares = state[0].tolist()
        self.rows = int(rows)
        for own, given in zip(self.state[1:], state[1:], strict=True):
            own[...] = given

    def add(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        """Add rows [n, features] and [n, targets]. A row of weight 0 may hold anything."""
        features, targets = np.asarray(features), np.asarray(targets)
        weights = np.ones(len(features)) if weights is None else np.asarray(weights, float)
        check_rows(features, targets, weights, self.cross.shape)
        kept = np.flatnonzero(weights)
        for start in range(0, len(kept), _ROWS):
            rows = kept[start : start + _ROWS] if len(kept) < len(weights) else None
            some = slice(start, start + _ROWS) if rows is None else rows
            self._add(features[some], targets[some], weights[some])

    def _add(self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            x, feature_means = self._centred(features, weights, self.feature_means)
            y, target_means = self._centred(targets, weights, self.target_means)
        squares = [blas.ddot(rows.ravel(), rows.ravel()) for rows in (x, y)]
        for name, total in zip(("features", "targets"), squares, strict=True):
            if not np.isfinite(total):
                raise not_finite(name)
        self.gram = blas.dsyrk(1.0, x.T, 1.0, self.gram, overwrite_c=True)
        self.cross = blas.dgemm(1.0, x.T, y.T, 1.0, self.cross, trans_b=True, overwrite_c=True)
        self.target_squares += float(squares[1])
        self.feature_means, self.target_means = feature_means, target_means
        self.rows, self.weight = self.rows + len(weights), self.weight + float(weights.sum())

    def _centred(
        self, values: np.ndarray, weights: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows whose products add to the sums, and the new means (Chan, Golub and LeVeque)."""
        rows = values.astype(float, order="C")
        rows -= (first := rows[0].copy())  # before the mean, so that a constant gives exact zeros
        added = weights.sum()
        own, share = blas.dgemv(1 / added, rows.T, weights), added / (self.weight + added)
        moved = first + own - means
        shift = np.sqrt(1 - share) * moved - own
        rows = blas.dger(1.0, shift, np.ones(len(rows)), a=rows.T, overwrite_a=True).T
        if (weights != 1).any():
            rows *= np.sqrt(weights)[:, None]
        return rows, means + share * moved

    def solve(
        self, ridge: float | None = None, validation: "NormalEquations | None" = None
    ) -> Solution:
        """Without `ridge`, λ has the least error on `validation`, or by cross-validation.

        Where the rows leave the kernel open, this gives the smallest one that fits them.
        """
        if not self.rows:
            raise InputError(
                "There is no row to fit the readout to. Give more data, or a shorter washout."
            )
        if ridge is not None:
            check_number("ridge", ridge, least=0)
            if (factor := self.factor(ridge)) is not None:
                return self._solution(lapack.dpotrs(factor, self.cross)[0], ridge)
        values, vectors = scipy.linalg.eigh(self.gram, lower=False, driver="evd")
        real = values > ROUNDING * values[-1]
        if not real.any():  # every feature is constant
            return self._solution(np.zeros_like(self.cross), ridge or 0.0)
        values, vectors = values[real, None], np.asfortranarray(vectors[:, real])
        rotated = blas.dgemm(1.0, vectors, self.cross, trans_a=True)

        def solution(ridge: float) -> Solution:
            return self._solution(blas.dgemm(1.0, vectors, rotated / (values + ridge)), ridge)

        def error(ridge: float) -> float:
            if validation and validation.rows:
                return validation.error(solution(ridge))
            return self._cross_validated(values, rotated, ridge)

        return solution(min(_CANDIDATES * values[-1], key=error) if ridge is None else ridge)

    def factor(self, ridge: float) -> np.ndarray | None:
        """The upper Cholesky factor of the penalised sums, or None if they are singular."""
        system = self.gram.copy(order="F")
        np.fill_diagonal(system, diagonal := system.diagonal() + ridge)
        factor, failed = lapack.dpotrf(system, overwrite_a=True)
        lost = factor.diagonal() ** 2 <= ROUNDING * len(diagonal) * diagonal
        return None if failed or lost.any() or (not ridge and self.rows <= len(lost)) else factor

    def error(self, solution: Solution) -> float:
        """The squared error on these rows, as a mean over rows and targets."""
        kernel = solution.kernel
        spread = np.sum(kernel * (blas.dsymm(1.0, self.gram, kernel) - 2 * self.cross))
        offset = self._bias(kernel) - solution.bias
        mean = max(0.0, spread + self.target_squares) / self.weight + np.sum(offset**2)
        return float(mean / kernel.shape[1])

    def _cross_validated(self, values: np.ndarray, rotated: np.ndarray, ridge: float) -> float:
        """Generalised cross-validation (Golub, Heath and Wahba), but for a constant factor."""
        explained = np.sum(
            rotated**2 * ((values + 2 * ridge) / (values + ridge)) / (values + ridge)
        )
        residual = max(self.target_squares - explained, ROUNDING * self.target_squares)
        freedom = self.rows - 1 - np.sum(values / (values + ridge))
        return residual / freedom**2 if freedom > 0.1 else np.inf

    def _bias(self, kernel: np.ndarray) -> np.ndarray:
        return self.target_means - np.einsum("i,ij->j", self.feature_means, kernel)

    def _solution(self, kernel: np.ndarray, ridge: float) -> Solution:
        return Solution(kernel, self._bias(kernel), float(ridge))


def check_rows(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, widths: tuple[int, ...]
) -> None:
    shapes, rows = (features.shape, targets.shape, weights.shape), len(features)
    if shapes != (wanted := ((rows, widths[0]), (rows, widths[1]), (rows,))):
        raise InputError(
            f"The features, targets and weights must have the shapes {wanted}, not {shapes}."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("The weights of the rows must be finite, and 0 or more.")


def not_finite(name: str) -> InputError:
    return InputError(
        f"The readout's {name} hold NaN, an infinity or a number too large to square. Fill or "
        "drop missing values, and scale the data. If a reservoir's state has blown up, lower its "
        "spectral_radius, or use a bounded activation such as tanh."
    )
