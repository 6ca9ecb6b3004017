"""Linear support-vector machines by dual coordinate descent (Hsieh et al. 2008).

Each class scales the features by how well they tell it from the rest, as in Wang and Manning's
NBSVM. A library's solver would need a copy of the matrix for each class to do that.
"""

import numpy as np
import scipy.sparse

from keras_seq.embeddings.native import count_cores, jit, map_in_threads

_C = 0.5
_INTERPOLATION = 0.5  # the share of a feature's squared scale that does not depend on the class
_TOLERANCE, _MAX_EPOCHS = 0.01, 60


def fit_one_vs_rest(
    matrix: scipy.sparse.csr_array,
    truth: scipy.sparse.csr_array,
    weights: np.ndarray,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel [features, classes] and the bias. `start` has earlier ones, the bias last."""
    totals = np.bincount(matrix.indices, minlength=matrix.shape[1])
    by_class, classes = truth.T.tocsr(), truth.shape[1]

    def fit(column: int) -> np.ndarray:
        inside = by_class[[column]].toarray()[0]
        prior = None if start is None else start[:, column]
        if prior is not None and prior.any() and not inside.any():
            return prior  # with no text of this class, a fit could only forget it
        counts = np.bincount(matrix[inside].indices, minlength=matrix.shape[1])
        scales = _compute_squared_scales(counts, totals - counts)
        return solve(matrix, np.where(inside, 1.0, -1.0), _C * weights, scales, prior)

    if classes == 2 and (truth.sum(axis=1) == 1).all():
        coefficients = np.outer(fit(1), np.array([-1, 1], np.float32))
    else:
        coefficients = np.empty((matrix.shape[1] + 1, classes), np.float32)
        for column, fitted in enumerate(map_in_threads(fit, range(classes), count_cores())):
            coefficients[:, column] = fitted
    return coefficients[:-1], coefficients[-1]


def _compute_squared_scales(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """`inside` and `outside` count the texts with each feature, in the class and in the rest."""
    share = (inside.sum() + 1) / (inside.sum() + outside.sum() + 2)
    ratios = np.log((inside + 2 * share) / (outside + 2 * (1 - share)) * (1 - share) / share)
    mean = np.average(ratios**2, weights=inside + outside + 1e-9)
    return _INTERPOLATION + (1 - _INTERPOLATION) * ratios**2 / max(mean, 1e-9)


def solve(
    matrix: scipy.sparse.csr_array,
    signs: np.ndarray,
    costs: np.ndarray,
    scales: np.ndarray,
    prior: np.ndarray | None = None,
) -> np.ndarray:
    """[*w, b] that minimise (sum w^2 / scales + b^2) / 2 + sum costs hinge(x w + b)^2.

    With a `prior`, the first term is of the distance from that.
    """
    rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    coefficients, duals = np.zeros(matrix.shape[1] + 1, np.float32), np.zeros(len(signs))
    if prior is not None:
        coefficients += prior
    order, random = np.arange(len(signs)), np.random.default_rng(0)
    settings = signs, 0.5 / costs.astype(float), scales.astype(np.float32)
    for _ in range(_MAX_EPOCHS):
        random.shuffle(order)
        if _run_epoch(*rows, *settings, order, duals, coefficients) < _TOLERANCE:
            break
    return coefficients


@jit
def _run_epoch(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    signs: np.ndarray,
    diagonal: np.ndarray,
    scales: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    coefficients: np.ndarray,
) -> float:
    """Returns the largest projected gradient."""
    largest = 0.0
    for row in order:
        margin = coefficients[-1]
        for entry in range(starts[row], starts[row + 1]):
            margin += coefficients[columns[entry]] * values[entry]
        gradient = signs[row] * margin - 1 + diagonal[row] * duals[row]
        if gradient >= 0 and duals[row] == 0:
            continue
        largest, curvature = max(largest, abs(gradient)), 1 + diagonal[row]
        for entry in range(starts[row], starts[row + 1]):
            curvature += scales[columns[entry]] * values[entry] ** 2
        change = max(-gradient / curvature, -duals[row])
        duals[row] += change
        coefficients[-1] += change * signs[row]
        for entry in range(starts[row], starts[row + 1]):
            coefficients[columns[entry]] += (
                change * signs[row] * scales[columns[entry]] * values[entry]
            )
    return largest
