"""Turns scores into probabilities that mean what they say, from the validation texts.

A blend is three numbers: the logits are [network's logits, n-grams' margins, 1] times it.
"""

import numpy as np
import scipy.optimize
import scipy.special

_PRIOR_TEXTS = 5.0  # how hard the usual blend holds against the evidence of a few texts


def usual(ngrams: bool, several: bool) -> np.ndarray:
    return np.array([0.5, 3.0 if several else 1.5, 0.0] if ngrams else [1.0, 0.0, 0.0])


def loss_and_gradient(
    logits: np.ndarray, truth: np.ndarray, weights: np.ndarray, several: bool
) -> tuple[float, np.ndarray]:
    """The cross-entropy, summed over the texts."""
    if several:
        losses, chances = np.logaddexp(0, logits) - truth * logits, scipy.special.expit(logits)
    else:
        logs = scipy.special.log_softmax(logits, axis=1)
        losses, chances = -(truth * logs), np.exp(logs) * truth.any(axis=1, keepdims=True)
    return float(weights @ losses.sum(axis=1)), weights[:, None] * (chances - truth)


def fitted(
    logits: np.ndarray,
    margins: np.ndarray | None,
    truth: np.ndarray,
    weights: np.ndarray,
    several: bool,
) -> tuple[np.ndarray, float]:
    """The blend of least loss, and its mean loss a text."""
    start = usual(margins is not None, several)
    parts = np.stack([logits, 0 * logits if margins is None else margins, 1 + 0 * logits], -1)
    parts, spread = parts.astype(float), np.maximum(start, 1.0)

    def objective(blend: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = loss_and_gradient(parts @ blend, truth, weights, several)
        away = (blend - start) / spread
        slope = np.tensordot(gradient, parts, 2) + _PRIOR_TEXTS * away / spread
        return loss + _PRIOR_TEXTS / 2 * away @ away, slope

    bounds = [(0.01, None), (0, None), (None, None)]
    found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
    return found.x, float(found.fun / weights.sum())


def probabilities(logits: np.ndarray, several: bool) -> np.ndarray:
    return scipy.special.expit(logits) if several else scipy.special.softmax(logits, axis=1)
