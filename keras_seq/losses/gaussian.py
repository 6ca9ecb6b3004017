"""The losses of GRU-ODE-Bayes (De Brouwer et al. 2019), for a diagonal Gaussian.

Each takes `values`, `mean` and `log_variance` of one shape, such as [batch, time, features], and
sums over all but the first axis. `mask` is true where a value was measured, by default where it is
not NaN. The other values affect neither the loss nor its gradient.
"""

import math

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.errors import check_number

_LOG_TAU = math.log(math.tau)


def prediction_loss(
    values: Tensor, mean: Tensor, log_variance: Tensor, mask: Tensor = None
) -> Tensor:
    """The negative log-likelihood of the values under the prediction before them, [batch]."""
    mask, error, log_variance = _mask_missing(values, mean, log_variance, mask)
    return _masked_sum(_negative_log_density(error, log_variance), mask)


def jump_likelihood_loss(
    values: Tensor, mean: Tensor, log_variance: Tensor, mask: Tensor = None, *, floor: float = 0.01
) -> Tensor:
    """The negative log-likelihood of the values under the Gaussian after the jump, [batch].

    The state has just seen the values, so the loss would fall without bound as the deviation
    shrinks. A deviation below `floor` therefore counts as `floor`.
    """
    check_number("floor", floor, above=0)
    mask, error, log_variance = _mask_missing(values, mean, log_variance, mask)
    return _masked_sum(
        _negative_log_density(error, tf.maximum(log_variance, 2 * math.log(floor))), mask
    )


def jump_kl_loss(
    values: Tensor, mean: Tensor, log_variance: Tensor, mask: Tensor = None, *, noise: float = 0.01
) -> Tensor:
    """KL(N(mean, variance) || N(values, noise²)) for the Gaussian after the jump, [batch]."""
    check_number("noise", noise, above=0)
    mask, error, log_variance = _mask_missing(values, mean, log_variance, mask)
    log_ratio = log_variance - 2 * math.log(noise)
    return _masked_sum((tf.math.expm1(log_ratio) - log_ratio + (error / noise) ** 2) / 2, mask)


def _negative_log_density(error: Tensor, log_variance: Tensor) -> Tensor:
    return (_LOG_TAU + log_variance + error**2 * tf.exp(-log_variance)) / 2


def _mask_missing(
    values: Tensor, mean: Tensor, log_variance: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the mask, the error and the log-variance, with zeros where nothing was measured."""
    mean = tf.convert_to_tensor(mean)
    dtype = tf.float64 if mean.dtype == tf.float64 else tf.float32
    values, mean, log_variance = (
        tf.cast(tf.convert_to_tensor(x, dtype_hint=dtype), dtype)
        for x in (values, mean, log_variance)
    )
    mask = ~tf.math.is_nan(values) if mask is None else tf.cast(mask, tf.bool)
    zero = tf.zeros((), dtype)
    return mask, tf.where(mask, values - mean, zero), tf.where(mask, log_variance, zero)


def _masked_sum(losses: Tensor, mask: Tensor) -> Tensor:
    return tf.reduce_sum(losses * tf.cast(mask, losses.dtype), tf.range(1, tf.rank(losses)))
