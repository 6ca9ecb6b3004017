"""Takes raw times and values to the network's scale and back, in stock TensorFlow ops."""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations

_MIN_SKEW = 1.0  # of a column that is put on a logarithmic scale
_MAX_SCALED = 1e6  # float32 must hold the square
_LOG_QUANTILES = 0.01, 0.98  # at a skewed column's knee and top
_TOP_FACTOR = 1000  # raises the top for a few series, whose future may lie far above their past
_MAX_SHARED_START = 5.0  # series share a start if most begin within this many median gaps
_VALUES_AT_ONCE = 1 << 14
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_WEIGHTS /= _WEIGHTS.sum()
_SMALL_CHANGE = 0.1  # in standard deviations of the target, as is the next
_MIN_TREND = 1.0  # from a series' first third to its last
_STRIDE_FACTOR = 3.0  # times the root mean square change


class Scaling(NamedTuple):
    """A number x becomes (compress(x) - centre) / spread. The fields are stored with the model.

    From 0 to its column's top, compress(x) is asinh(x / knee), which is a logarithm above the knee.
    Outside, it is linear, so that a wide prediction has no exponential tail to inflate its mean.
    A column that is not skewed has a knee of 1 and a top of 0, and so stays as it is.
    """

    knees: list[float]  # these five have a value for each numeric column
    tops: list[float]
    centres: list[float]  # the mean after compressing
    spreads: list[float]  # the standard deviation after compressing
    means: list[float]  # the raw mean, which the baseline predicts until it has a last value
    categories: list[list[str]]  # of each categorical covariate; any other counts as missing
    gap: float  # the median time between two rows of a series
    origin: float  # the earliest time. The initial state evolves from it to a series' first row
    lead: float  # the longest time that the initial state evolves for

    @classmethod
    def fit(cls, train: Observations) -> Self:
        categories = [sorted(set(column) - {""}) for column in train.labels.T]
        few_series = len(train.ids) < FEW_SERIES
        fits = (_fit_column(column[~np.isnan(column)], few_series) for column in train.values.T)
        knees, tops, centres, spreads = map(list, zip(*fits, strict=True))
        gap, starts = float(np.median(train.gaps)), train.times[train.bounds[:-1]]
        origin, median_start, late_start = np.quantile(starts, [0, 0.5, 0.99]).tolist()
        # The time of a first row says something only if the series share a start.
        shares_start = not few_series and median_start - origin <= _MAX_SHARED_START * gap
        lead = late_start - origin if shares_start else 0.0
        means = np.nanmean(train.values, axis=0).tolist()
        return cls(knees, tops, centres, spreads, means, categories, gap, origin, lead)

    @property
    def width(self) -> int:
        return 1 + len(self.knees) + sum(map(len, self.categories))

    def encode(self, previous: Tensor, times: Tensor, values: Tensor, labels: Tensor) -> Tensor:
        """The network's input. `previous` is NaN at a first row, and `times` is NaN in padding."""
        lead = tf.clip_by_value(times - self.origin, 0, self.lead)
        gaps = tf.where(tf.math.is_nan(previous), lead, times - previous) / self.gap
        gaps = tf.where(tf.math.is_nan(times), tf.zeros_like(gaps), gaps)
        parts = [gaps[..., None], self.transform(values)]
        parts = [tf.cast(part, tf.float32) for part in parts]
        for column, names in enumerate(self.categories):
            one_hot = labels[..., column, None] == tf.constant(names, labels.dtype)
            known = tf.reduce_any(one_hot, axis=-1, keepdims=True)
            parts.append(tf.where(known, tf.cast(one_hot, tf.float32), math.nan))
        return tf.concat(parts, axis=-1)

    def transform(self, values: Tensor) -> Tensor:
        """`values` may have only the first columns, here and in the methods below."""
        knee, top, centre, spread = self._get_parameters(values)
        scaled = (_compress(values, knee, top) - centre) / spread
        scaled = tf.clip_by_value(scaled, -_MAX_SCALED, _MAX_SCALED)
        return tf.where(tf.math.is_nan(values), values, scaled)

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """The log of `transform`'s slope, which takes a log-density to the user's units."""
        knee, top, _, spread = self._get_parameters(values)
        return -np.log(np.hypot(values.clip(0, top), knee) * spread)

    def restore(self, mean: Tensor, log_variance: Tensor, coverage: float) -> dict[str, Tensor]:
        """`mean`, `deviation`, and the central interval from `low` to `high`, in raw units."""
        knee, top, centre, spread = self._get_parameters(mean)
        middle = tf.cast(mean, tf.float64) * spread + centre
        width = tf.exp(tf.cast(log_variance, tf.float64) / 2) * spread
        half_width = width * scipy.special.ndtri(0.5 + coverage / 2)
        low, high = (_expand(x, knee, top) for x in (middle - half_width, middle + half_width))
        if top.any():  # the moments in raw units, by Gauss-Hermite quadrature
            nodes = middle[..., None] + width[..., None] * _NODES
            raw = _expand(nodes, knee[:, None], top[:, None])
            middle = tf.reduce_sum(raw * _WEIGHTS, -1)
            width = tf.sqrt(tf.reduce_sum((raw - middle[..., None]) ** 2 * _WEIGHTS, -1))
        return {"mean": middle, "deviation": width, "low": low, "high": high}

    def restore_arrays(
        self, mean: np.ndarray, log_variance: np.ndarray, coverage: float
    ) -> dict[str, np.ndarray]:
        """`restore`, a few rows at a time, since its quadrature takes much memory."""
        chunks = (np.array_split(x, 1 + x.size // _VALUES_AT_ONCE) for x in (mean, log_variance))
        result = [self.restore(x, y, coverage) for x, y in zip(*chunks, strict=True)]
        return {name: np.concatenate([chunk[name] for chunk in result]) for name in result[0]}

    def _get_parameters(self, values: Tensor) -> np.ndarray:
        return np.array([self.knees, self.tops, self.centres, self.spreads])[:, : values.shape[-1]]


def _compress(values: Tensor, knee: Tensor, top: Tensor) -> Tensor:
    inside = tf.clip_by_value(values, 0, tf.constant(top, tf.float64))
    return tf.asinh(inside / knee) + (values - inside) / tf.sqrt(inside**2 + knee**2)


def _expand(compressed: Tensor, knee: np.ndarray, top: np.ndarray) -> Tensor:
    inside = tf.clip_by_value(compressed, 0, np.arcsinh(top / knee))
    return knee * (tf.sinh(inside) + tf.cosh(inside) * (compressed - inside))


def _fit_column(values: np.ndarray, few_series: bool) -> tuple[float, float, float, float]:
    """Its knee, top, centre and spread."""
    knee, top = 1.0, 0.0
    if values.min() == values.max():  # a tiny spread makes every prediction this constant
        size = abs(float(values[0])) or 1
        return knee, top, float(values[0]), 1e-9 * size
    if values.min() >= 0 and (skew := _compute_skew(values)) > _MIN_SKEW:
        low, high = np.quantile(values[values > 0], _LOG_QUANTILES).tolist()
        high *= _TOP_FACTOR if few_series else 1
        if abs(_compute_skew(compressed := _compress(values, low, high).numpy())) < 0.75 * skew:
            knee, top, values = low, high, compressed
    return knee, top, float(values.mean()), float(values.std())


def _compute_skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def compute_strides(train: Observations, scaled_targets: np.ndarray) -> list[float]:
    """The `strides` of `GRUODECell`: the unit of each target's changes, or 0 to read its level.

    The model reads only the changes of a target whose level drifts. A bounded state cannot follow
    a level out of the range that it was trained on, nor hold one precisely enough when the changes
    are tiny beside it.
    """
    series, few_series = train.series, len(train.ids) < FEW_SERIES
    return [
        _compute_stride(values[~np.isnan(values)], series[~np.isnan(values)], few_series)
        for values in scaled_targets.T
    ]


def _compute_stride(values: np.ndarray, series: np.ndarray, few_series: bool) -> float:
    changes = np.diff(values)[np.diff(series) == 0]
    if not changes.any():
        return 0.0
    change = float(np.sqrt(np.mean(changes**2)))
    # Many series show the range that a new one will have, so a trend matters only with a few.
    by_series = np.split(values, np.flatnonzero(np.diff(series)) + 1) if few_series else []
    thirds = [np.array_split(one, 3) for one in by_series if len(one) >= 3]
    has_trend = any(abs(last.mean() - first.mean()) > _MIN_TREND for first, _, last in thirds)
    return _STRIDE_FACTOR * change if has_trend or change < _SMALL_CHANGE else 0.0
