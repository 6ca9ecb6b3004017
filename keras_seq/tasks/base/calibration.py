"""Fits the blend that turns scores into calibrated probabilities, on the validation data.

A blend is three numbers: logits = blend[0] * network's logits + blend[1] * a linear model's
margins + blend[2]. This extends temperature scaling.
"""

import numpy as np
import scipy.optimize
import scipy.special
from scipy.sparse import csr_array

from keras_seq.tasks.base.classes import chunk_rows

_PRIOR_WEIGHT = 5.0  # in examples; it pulls the blend towards the default when there are few


def fit_blend(
    logits: np.ndarray,
    margins: np.ndarray | None,
    truth: csr_array,
    weights: np.ndarray,
    default: np.ndarray,
    multi_label: bool = False,
) -> tuple[np.ndarray, float]:
    """The blend with the lowest loss, and that loss per example."""
    prior_scale = np.maximum(default, 1.0)

    def objective(blend: np.ndarray) -> tuple[float, np.ndarray]:
        deviation = (blend - default) / prior_scale
        loss, gradient = 0.0, _PRIOR_WEIGHT * deviation / prior_scale
        for rows in chunk_rows(*logits.shape):
            terms = np.ones((*logits[rows].shape, 3))
            terms[..., 0], terms[..., 1] = logits[rows], 0 if margins is None else margins[rows]
            chunk_loss, logit_gradient = _cross_entropy(
                terms @ blend, truth[rows].toarray(), weights[rows], multi_label
            )
            loss, gradient = loss + chunk_loss, gradient + np.tensordot(logit_gradient, terms, 2)
        return loss + _PRIOR_WEIGHT / 2 * deviation @ deviation, gradient

    bounds = [(0.01, None), (0, None), (None, None)]
    result = scipy.optimize.minimize(objective, default, jac=True, method="L-BFGS-B", bounds=bounds)
    return result.x, float(result.fun / weights.sum())


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return scipy.special.expit(logits) if multi_label else scipy.special.softmax(logits, axis=1)


def _cross_entropy(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, multi_label: bool
) -> tuple[float, np.ndarray]:
    """The sum over the examples, and its gradient."""
    if multi_label:
        losses = np.logaddexp(0, logits) - truth * logits
        probabilities = scipy.special.expit(logits)
    else:
        logs = scipy.special.log_softmax(logits, axis=1)
        losses = -(truth * logs)
        probabilities = np.exp(logs) * truth.any(axis=1, keepdims=True)
    return float(weights @ losses.sum(axis=1)), weights[:, None] * (probabilities - truth)
