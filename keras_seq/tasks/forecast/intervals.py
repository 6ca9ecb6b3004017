"""Prediction intervals by split conformal prediction, from the errors on the validation rows.

Half an interval is scale * width * quantile. The scale follows the recent changes in the history.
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


def forecast(
    graphs: Graphs, outputs: Outputs, state: Tensor, horizon: int | Tensor, coverage: float
) -> list[Tensor]:
    """The forecast and the two ends of its interval, each [series, horizon, targets]."""
    if isinstance(horizon, int) and horizon <= graphs.design.output_length:
        mean = outputs.mean[..., :horizon]
    else:
        mean = graphs.roll_out(outputs.mean, state, horizon)
    scales = compute_scales(graphs.model, outputs, horizon)
    half = compute_half_widths(graphs.model, scales, coverage)
    low, high = graphs.apply_floor(mean - half), mean + half
    return [tf.transpose(x, [0, 2, 1]) for x in (mean, low, high)]


def compute_scales(model: ForecastModel, outputs: Outputs, horizon: int | Tensor) -> Tensor:
    """[series, targets, horizon]. They are larger if the history is short, or ends in a gap."""
    design, periods = model.design, tf.range(horizon)
    lags = tf.cast(tf.clip_by_value(outputs.seen, 1, design.window), tf.int32) - 1
    ahead = tf.cast(outputs.gap, tf.int32)[..., None] + periods  # counted from the last reading
    within, without_gap = (tf.minimum(x, design.horizon - 1) for x in (ahead, periods))
    for_history = tf.gather(tf.gather(model.widening.value, lags), within, batch_dims=2)
    growth = tf.reduce_mean(model.widths.value, axis=0)
    for_gap = tf.math.divide_no_nan(tf.gather(growth, within), tf.gather(growth, without_gap))
    for_gap = tf.where(within > without_gap, for_gap, 1)
    # Beyond the run's horizon, the error is taken to grow as a random walk's does.
    beyond = tf.sqrt(tf.cast(ahead + 1, tf.float64) / tf.cast(within + 1, tf.float64))
    return outputs.volatility[..., None] * for_history * for_gap * beyond


def compute_half_widths(model: ForecastModel, scales: Tensor, coverage: float) -> Tensor:
    """The distance between the forecast and each end of its interval."""
    periods = tf.minimum(tf.range(tf.shape(scales)[2]), model.design.horizon - 1)
    distances = np.abs(np.arange(NUM_QUANTILES) - coverage * (NUM_QUANTILES - 1))
    interpolation = np.maximum(0, 1 - distances)
    quantile = tf.reduce_sum(model.quantiles.value * interpolation, axis=1, keepdims=True)
    return scales * tf.gather(model.widths.value, periods, axis=1) * quantile


def assume_normal(model: ForecastModel, training_errors: np.ndarray) -> None:
    """Until `calibrate`, take the errors to be normal, and to grow as the training errors do."""
    model.widths.assign(np.broadcast_to(training_errors / training_errors[0], model.widths.shape))
    model.quantiles.assign(np.broadcast_to(_HALF_NORMAL_QUANTILES, model.quantiles.shape))


def calibrate(
    model: ForecastModel, errors: np.ndarray, in_fold: np.ndarray, training_errors: np.ndarray
) -> float:
    """Set the widths and quantiles from absolute scaled `errors`, [origins, targets, horizon].

    Intervals always have the right coverage on the errors that sized them. So this returns a
    cross-validated coverage, for which `in_fold` divides the origins in two.
    """
    by_target = errors.swapaxes(0, 1)
    widths, quantiles = zip(*(_fit_target(x, training_errors) for x in by_target), strict=True)
    model.widths.assign(np.stack(widths))
    model.quantiles.assign(np.stack(quantiles))
    hits = []
    for own in by_target:
        for fold in (in_fold, ~in_fold):
            width, quantile = _fit_target(own[fold], training_errors)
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
