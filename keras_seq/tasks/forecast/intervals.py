"""Prediction intervals by split conformal prediction, from the errors on the validation rows.

Each side of an interval is scale * width * quantile. The scale follows the recent changes in the
history, times the spread that the network gives for that side and period.
The width depends on the target and on the periods ahead. The quantile is that of the validation
errors, once they are divided by the other two.
"""

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.graphs import Graphs, Outputs
from keras_seq.tasks.forecast.model import NUM_QUANTILES, ForecastModel

_LEVELS = np.linspace(0, 1, NUM_QUANTILES)
_HALF_NORMAL_QUANTILES = 2**0.5 * scipy.special.erfinv(np.minimum(_LEVELS, 0.999))
# The widths shrink towards the shape of the training errors, which weighs this many horizons.
_PRIOR_HORIZONS = 10
_MAX_WIDENING = 10.0  # for a short history. A window that fits exactly would give any factor
MAX_SPREAD = 6.0  # of its logarithm


def forecast(
    graphs: Graphs, outputs: Outputs, state: Tensor, future: Tensor, horizon: int, coverage: float
) -> list[Tensor]:
    """The forecast and the two ends of its interval, each [series, horizon, targets]."""
    if horizon <= graphs.design.output_length:
        mean = outputs.mean[..., :horizon]
    else:
        mean = graphs.roll_out(outputs.mean, state, future, horizon)
    if graphs.design.blend:
        history = graphs.unpack(state)[0]
        mean = graphs.blend(mean, graphs.classical(history.recent, history.recent_known, horizon))
    scales = compute_scales(graphs.model, outputs, horizon)
    bounded = add_interval(graphs, mean, scales, outputs.negatives, coverage)
    return [tf.transpose(x, [0, 2, 1]) for x in bounded]


def add_interval(
    graphs: Graphs, mean: Tensor, scales: Tensor, negatives: Tensor, coverage: float
) -> list[Tensor]:
    """The forecast and the two ends of its interval, each [series, targets, horizon]."""
    mean = graphs.clip(mean, negatives)
    below, above = tf.unstack(compute_half_widths(graphs.model, scales, coverage), 2, axis=2)
    return [mean, graphs.clip(mean - below, negatives), graphs.clip(mean + above, negatives)]


def compute_scales(model: ForecastModel, outputs: Outputs, horizon: int | Tensor) -> Tensor:
    """[series, targets, 2, horizon]. They are larger if the history is short, or ends in a gap."""
    design, periods = model.design, tf.range(horizon)
    lags = tf.cast(tf.clip_by_value(outputs.seen, 1, design.window), tf.int32) - 1
    ahead = tf.cast(outputs.gap, tf.int32)[..., None] + periods  # counted from the last reading
    within, without_gap = (tf.minimum(x, design.horizon - 1) for x in (ahead, periods))
    lags += design.window * np.arange(lags.shape[1], dtype=np.int32) if design.separate else 0
    widening = tf.reshape(model.widening.value, (-1, design.horizon))
    for_history = tf.gather(tf.gather(widening, lags), within, batch_dims=2)
    growth = tf.reduce_mean(model.widths.value, axis=0)
    for_gap = tf.math.divide_no_nan(tf.gather(growth, within), tf.gather(growth, without_gap))
    for_gap = tf.where(within > without_gap, for_gap, 1)
    # Beyond the run's horizon, the error is taken to grow as a random walk's does.
    beyond = tf.sqrt(tf.cast(ahead + 1, tf.float64) / tf.cast(within + 1, tf.float64))
    # As far as the network is trusted with the spread, it also allows for a short history.
    trust = model.spread_trust.value if design.spread else np.float64(0)
    spreads = tf.gather(outputs.spreads, tf.minimum(periods, design.output_length - 1), axis=3)
    factors = trust * tf.clip_by_value(spreads, -MAX_SPREAD, MAX_SPREAD)
    factors += (1 - trust) * tf.math.log(tf.minimum(for_history, _MAX_WIDENING))[:, :, None]
    return (outputs.volatility[..., None] * for_gap * beyond)[:, :, None] * tf.exp(factors)


def compute_half_widths(model: ForecastModel, scales: Tensor, coverage: float) -> Tensor:
    """The distance between the forecast and each end of its interval."""
    periods = tf.minimum(tf.range(tf.shape(scales)[3]), model.design.horizon - 1)
    distances = np.abs(np.arange(NUM_QUANTILES) - coverage * (NUM_QUANTILES - 1))
    interpolation = np.maximum(0, 1 - distances)
    quantile = tf.reduce_sum(model.quantiles.value * interpolation, axis=1, keepdims=True)
    return scales * (tf.gather(model.widths.value, periods, axis=1) * quantile)[:, None]


def assume_normal(model: ForecastModel, training_errors: np.ndarray) -> None:
    """Until `calibrate`, take the errors to be normal, and to grow as the training errors do."""
    model.widths.assign(
        np.broadcast_to(training_errors / training_errors[:, :1], model.widths.shape)
    )
    model.quantiles.assign(np.broadcast_to(_HALF_NORMAL_QUANTILES, model.quantiles.shape))


def calibrate(
    model: ForecastModel, errors: np.ndarray, in_fold: np.ndarray, training_errors: np.ndarray
) -> float:
    """Set the widths and quantiles from absolute scaled `errors`, [origins, targets, horizon].

    Intervals always have the right coverage on the errors that sized them. So this returns a
    cross-validated coverage, for which `in_fold` divides the origins in two.
    """
    by_target = errors.swapaxes(0, 1)
    widths, quantiles = zip(*map(_fit_target, by_target, training_errors), strict=True)
    model.widths.assign(np.stack(widths))
    model.quantiles.assign(np.stack(quantiles))
    hits = []
    for own, prior in zip(by_target, training_errors, strict=True):
        for fold in (in_fold, ~in_fold):
            width, quantile = _fit_target(own[fold], prior)
            bound = width * np.interp(model.design.coverage, _LEVELS, quantile)
            hits.append((own[~fold] <= bound)[np.isfinite(own[~fold])])
    covered = np.concatenate(hits)
    return float(covered.mean()) if len(covered) else np.nan


def _fit_target(errors: np.ndarray, training_errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The widths and the quantiles of one target's `errors`, which are [origins, horizon]."""
    known, horizon = np.isfinite(errors), len(training_errors)
    if not known.any():
        return training_errors / training_errors[0], _HALF_NORMAL_QUANTILES
    prior = training_errors * (np.nanmean(errors / training_errors) or 1)
    weight = _PRIOR_HORIZONS * horizon
    widths = (np.nansum(errors, axis=0) + weight * prior) / (known.sum(axis=0) + weight)
    # The finite-sample correction: a new error is below the kth of n errors k times in n + 1.
    readings = known.any(axis=1).sum() + horizon - 1
    levels = np.minimum(_LEVELS * (1 + 1 / readings), 1)
    return widths, np.quantile((errors / widths)[known], levels)
