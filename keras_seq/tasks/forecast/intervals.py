"""Prediction intervals by split conformal prediction, from the errors on the validation steps.

Half an interval is a unit, which follows the history, times a width for the target and the step
ahead, times a quantile of the errors when they are measured in those two.
"""

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.model import LEVELS, ForecastModel
from keras_seq.tasks.forecast.stream import Forecast, Stream

_SHARES = np.linspace(0, 1, LEVELS)
_NORMAL = 2**0.5 * scipy.special.erfinv(np.minimum(_SHARES, 0.999))  # quantiles of an error's size
_PRIOR_HORIZONS = 10  # how hard the training errors' shape holds against a short validation


def outlook(
    stream: Stream, made: Forecast, state: Tensor, steps: int | Tensor, coverage: float
) -> list[Tensor]:
    """The forecast, and its interval's two ends, each [series, steps, targets]."""
    at_once = isinstance(steps, int) and steps <= stream.design.block
    mean = made.mean[..., :steps] if at_once else stream.ahead(made.mean, state, steps)
    half = halves(stream.model, units(stream.model, made, steps), coverage)
    return [tf.transpose(x, [0, 2, 1]) for x in (mean, stream.floored(mean - half), mean + half)]


def units(model: ForecastModel, made: Forecast, steps: int | Tensor) -> Tensor:
    """[series, targets, steps]. A short history widens them, and so does one that ends in a gap."""
    design = model.design
    lags = tf.cast(tf.clip_by_value(made.seen, 1, design.window), tf.int32) - 1
    ahead = tf.cast(made.stale, tf.int32)[..., None] + tf.range(steps)
    within, usual = (tf.minimum(x, design.horizon - 1) for x in (ahead, tf.range(steps)))
    widening = tf.gather(tf.gather(model.widening.value, lags), within, batch_dims=2)
    growth = tf.reduce_mean(model.widths.value, axis=0)
    later = tf.math.divide_no_nan(tf.gather(growth, within), tf.gather(growth, usual))
    beyond = tf.sqrt(tf.cast(ahead + 1, tf.float64) / tf.cast(within + 1, tf.float64))
    return made.move[..., None] * widening * tf.where(within > usual, later, 1) * beyond


def halves(model: ForecastModel, unit: Tensor, coverage: float) -> Tensor:
    """From `units`, the distance between the forecast and each end of its interval."""
    steps = tf.minimum(tf.range(tf.shape(unit)[2]), model.design.horizon - 1)
    between = np.maximum(0, 1 - np.abs(np.arange(LEVELS) - coverage * (LEVELS - 1)))
    quantile = tf.reduce_sum(model.quantiles.value * between, axis=1, keepdims=True)
    return unit * tf.gather(model.widths.value, steps, axis=1) * quantile


def assume_normal(model: ForecastModel, errors: np.ndarray) -> None:
    """What holds until `calibrate`: normal errors that grow as the training errors do."""
    model.widths.assign(np.broadcast_to(errors / errors[0], model.widths.shape))
    model.quantiles.assign(np.broadcast_to(_NORMAL, model.quantiles.shape))


def calibrate(
    model: ForecastModel, errors: np.ndarray, late: np.ndarray, shape: np.ndarray
) -> float:
    """Set the widths and quantiles from absolute `errors` [origins, targets, horizon], in units.

    Returns the coverage that the `late` origins' intervals have on the others, and the reverse,
    since an interval covers the errors that it was sized on by construction.
    """
    widths, quantiles = zip(*(_sized(x, shape) for x in errors.swapaxes(0, 1)), strict=True)
    model.widths.assign(np.stack(widths))
    model.quantiles.assign(np.stack(quantiles))
    hits = []
    for own in errors.swapaxes(0, 1):
        for half in (late, ~late):
            width, quantile = _sized(own[half], shape)
            bound = width * np.interp(model.design.coverage, _SHARES, quantile)
            hits.append((own[~half] <= bound)[np.isfinite(own[~half])])
    return float(every.mean()) if len(every := np.concatenate(hits)) else np.nan


def _sized(errors: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(errors)
    if not known.any():
        return shape / shape[0], _NORMAL
    usual = shape * (np.nanmean(errors / shape) or 1)
    prior = _PRIOR_HORIZONS * len(shape)
    widths = (np.nansum(errors, axis=0) + prior * usual) / (known.sum(axis=0) + prior)
    # With n readings, the next is within the largest k of them k times in n + 1.
    readings = known.any(axis=1).sum() + len(shape) - 1
    shares = np.minimum(_SHARES * (1 + 1 / readings), 1)
    return widths, np.quantile((errors / widths)[known], shares)
