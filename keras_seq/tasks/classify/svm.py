"""Linear support-vector machines by dual coordinate descent (Hsieh et al. 2008).

Each class scales the features by how well they tell it from the rest, as in Wang and Manning's
NBSVM. A library's solver would need a copy of the matrix for each class to do that.
"""

import numpy as np
import scipy.sparse

from keras_seq.embeddings.native import compiled, cores, in_threads

_COST = 0.5
_PLAIN = 0.5  # the share of a feature's squared scale that does not depend on the class
_TOLERANCE, _MOST_EPOCHS = 0.01, 60


def one_against_the_rest(
    matrix: scipy.sparse.csr_array, truth: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel [features, classes] and the bias."""
    totals = np.bincount(matrix.indices, minlength=matrix.shape[1])

    def fit(inside: np.ndarray) -> np.ndarray:
        own = np.bincount(matrix[inside].indices, minlength=matrix.shape[1])
        scales = squared_scales(own, totals - own)
        return solve(matrix, np.where(inside, 1.0, -1.0), _COST * weights, scales)

    if truth.shape[1] == 2 and (truth[:, 0] != truth[:, 1]).all():
        found = np.outer(fit(truth[:, 1]), np.array([-1, 1], np.float32))
    else:
        found = np.stack(list(in_threads(fit, truth.T, cores())), axis=1)
    return found[:-1], found[-1]


def squared_scales(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """From how many texts of the class, and of the rest, have each feature."""
    share = (inside.sum() + 1) / (inside.sum() + outside.sum() + 2)
    ratios = np.log((inside + 2 * share) / (outside + 2 * (1 - share)) * (1 - share) / share)
    mean = np.average(ratios**2, weights=inside + outside + 1e-9)
    return _PLAIN + (1 - _PLAIN) * ratios**2 / max(mean, 1e-9)


def solve(
    matrix: scipy.sparse.csr_array,
    signs: np.ndarray,
    costs: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    """The w, and b after it, of least (sum w^2 / scales + b^2) / 2 + sum costs hinge(x w + b)^2."""
    rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    found, duals = np.zeros(matrix.shape[1] + 1, np.float32), np.zeros(len(signs))
    order, random = np.arange(len(signs)), np.random.default_rng(0)
    settings = signs, 0.5 / costs.astype(float), scales.astype(np.float32)
    for _ in range(_MOST_EPOCHS):
        random.shuffle(order)
        if _epoch(*rows, *settings, order, duals, found) < _TOLERANCE:
            break
    return found


@compiled
def _epoch(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    signs: np.ndarray,
    slack: np.ndarray,
    scales: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    found: np.ndarray,
) -> float:
    """Returns the largest projected gradient."""
    largest = 0.0
    for row in order:
        margin = found[-1]
        for cell in range(starts[row], starts[row + 1]):
            margin += found[columns[cell]] * values[cell]
        gradient = signs[row] * margin - 1 + slack[row] * duals[row]
        if gradient >= 0 and duals[row] == 0:
            continue
        largest, curvature = max(largest, abs(gradient)), 1 + slack[row]
        for cell in range(starts[row], starts[row + 1]):
            curvature += scales[columns[cell]] * values[cell] ** 2
        change = max(-gradient / curvature, -duals[row])
        duals[row] += change
        found[-1] += change * signs[row]
        for cell in range(starts[row], starts[row + 1]):
            found[columns[cell]] += change * signs[row] * scales[columns[cell]] * values[cell]
    return largest
