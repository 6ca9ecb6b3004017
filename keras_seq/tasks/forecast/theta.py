"""The Theta method (Assimakopoulos and Nikolopoulos 2000) and the naive forecasts, in stock ops.

They are fitted to each history on its own, from its latest readings. Arrays are
[series, targets, time], with the latest last.
"""

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.preprocessing import forward_fill, to_float

_ALPHAS = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0])  # of exponential smoothing
_SMOOTHED = 96  # readings


def forecast_classically(design: Design, values: Tensor, known: Tensor, horizon: Tensor) -> Tensor:
    """The last value, the seasonal naive forecast and Theta's, as [series, targets, 3, horizon].

    `values` are the last `design.recent_length` readings, and `known` is 0 for a missing one.
    """
    season, length = design.theta_season, design.recent_length
    present = tf.sign(tf.cumsum(known, 2))
    is_first = known * to_float(tf.cumsum(known, 2) == 1)
    first = tf.reduce_sum(values * is_first, 2, keepdims=True)
    values = forward_fill(tf.where(known > 0, values, np.nan), first)
    last, periods = values[..., -1:], tf.range(horizon)
    a_season_ago = length - season + periods % season
    naive = tf.where(
        tf.gather(present, a_season_ago, axis=2) > 0, tf.gather(values, a_season_ago, axis=2), last
    )
    factors, offsets = _decompose(design, values, known, present)
    adjusted = (values - offsets) / factors
    adjusted = tf.where(present > 0, adjusted, tf.reduce_sum(adjusted * is_first, 2, keepdims=True))
    theta = _extrapolate(adjusted - adjusted[..., -1:], known, present, periods)
    theta = (theta + adjusted[..., -1:]) * tf.gather(factors, a_season_ago, axis=2)
    theta += tf.gather(offsets, a_season_ago, axis=2)
    return tf.stack([last + 0 * naive, naive, theta], 2)


def _decompose(
    design: Design, values: Tensor, known: Tensor, present: Tensor
) -> tuple[Tensor, Tensor]:
    """The season by classical decomposition: as factors if all is positive, and else as offsets.

    It is shrunk by the share of its variance that noise explains, in place of a test.
    """
    season, length = design.theta_season, design.recent_length
    if season == 1:
        return tf.ones_like(values), tf.zeros_like(values)
    last, half = values[..., -1:], season // 2
    sums = tf.pad(tf.cumsum(values - last, 2), [[0, 0], [0, 0], [1, 0]])
    trend = (sums[..., season:] - sums[..., :-season]) / season + last
    trend = trend if season % 2 else (trend[..., 1:] + trend[..., :-1]) / 2
    centred = values[..., half:-half]
    is_positive = tf.reduce_min(values, 2, keepdims=True) > 0
    is_positive &= np.take(design.positive, design.target_indices)[:, None] & design.local
    deviations = tf.where(is_positive, tf.math.divide_no_nan(centred, trend) - 1, centred - trend)
    usable = known[..., half:-half] * present[..., : -2 * half]

    def by_phase(inner: Tensor) -> Tensor:
        padded = tf.pad(inner, [[0, 0], [0, 0], [half, half]])
        return tf.reshape(padded, (-1, values.shape[1], length // season, season))

    deviations, usable = by_phase(deviations * usable), by_phase(usable)
    counts = tf.reduce_sum(usable, 2)
    means = tf.math.divide_no_nan(tf.reduce_sum(deviations, 2), counts)
    within = tf.reduce_sum(usable * (deviations - means[:, :, None]) ** 2, [2, 3])
    freedom = tf.reduce_sum(counts - tf.sign(counts), 2)
    means -= tf.reduce_mean(means, 2, keepdims=True)
    between = tf.reduce_sum(counts * means**2, 2) / (season - 1)
    share = 1 - tf.math.divide_no_nan(within, freedom * between)
    means *= tf.where(freedom > 1, tf.maximum(share, 0), 0)[..., None]
    means = tf.tile(means, (1, 1, length // season))
    return tf.where(is_positive, tf.maximum(1 + means, 0.01), 1), tf.where(
        is_positive, 0 * means, means
    )


def _extrapolate(values: Tensor, known: Tensor, present: Tensor, periods: Tensor) -> Tensor:
    """Exponential smoothing with half the slope of a linear trend (Hyndman and Billah 2003).

    The rates of smoothing are averaged by their likelihood.
    """
    times = np.arange(values.shape[2], dtype=float)
    count = tf.maximum(tf.reduce_sum(known, 2, keepdims=True), 1)
    centred = known * (times - tf.reduce_sum(known * times, 2, keepdims=True) / count)
    slope = tf.math.divide_no_nan(*(tf.reduce_sum(centred * x, 2) for x in (values, centred)))

    values, known, present = (x[..., -_SMOOTHED:] for x in (values, known, present))
    ages = np.arange(_SMOOTHED) - np.arange(_SMOOTHED)[:, None]  # [reading, level]
    decay = (1 - _ALPHAS[:, None]) ** np.maximum(ages, 0)[:, None]
    kernel = np.where(ages[:, None] >= 0, _ALPHAS[:, None] * decay, 0)
    kernel[0] = decay[0]  # the first level is the first reading
    levels = tf.tensordot(values, kernel, 1)  # [series, targets, alphas, time]
    scored = (known[..., 1:] * present[..., :-1])[:, :, None]
    squares = tf.reduce_sum(scored * (values[:, :, None, 1:] - levels[..., :-1]) ** 2, 3)
    ratios = tf.math.divide_no_nan(squares, tf.reduce_max(squares, 2, keepdims=True))
    weights = tf.nn.softmax(-tf.reduce_sum(scored, 3) / 2 * tf.math.log(ratios + 1e-12), 2)
    lag = (1 - tf.exp(count * np.log(np.maximum(1 - _ALPHAS, 1e-12)))) / _ALPHAS
    start = tf.reduce_sum(weights * (levels[..., -1] + slope[..., None] / 2 * lag), 2)
    return start[..., None] + slope[..., None] / 2 * to_float(periods)
