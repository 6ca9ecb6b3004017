"""Takes raw times and values to the network's scale and back, in stock TensorFlow ops."""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.stats
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations

_SKEWED = 1.0
_WIDEST = 1e6  # deviations from the centre; float32 must hold the square
_MOST_LOG_SPREAD = 3.0  # beyond it, the moments of a skewed value are all in its tail
_LATEST_START = 5.0  # typical gaps after the first start, for series that share it


class Scaling(NamedTuple):
    """A number x becomes (asinh(x / knee) - centre) / spread, or (x - centre) / spread.

    Above its knee, asinh is a logarithm, and unlike one it takes zero and less.
    """

    knees: list[float]  # 0 for a column that is not skewed
    centres: list[float]
    spreads: list[float]
    means: list[float]  # raw: what the baseline says until it has a last value
    categories: list[list[str]]  # of each categorical covariate; any other counts as missing
    gap: float  # the typical one
    origin: float  # the first state flows from here to a series' first row,
    lead: float  # but for this long at most

    @classmethod
    def fitted(cls, train: Observations) -> Self:
        categories = [sorted(set(column) - {""}) for column in train.labels.T]
        fits = (_fitted(column[~np.isnan(column)]) for column in train.values.T)
        knees, centres, spreads = map(list, zip(*fits, strict=True))
        gap, starts = float(np.median(train.gaps)), train.times[train.bounds[:-1]]
        origin, usual, late = np.quantile(starts, [0, 0.5, 0.99]).tolist()
        # The time of a first row says something only if the series share a clock.
        shared = len(starts) >= FEW_SERIES and usual - origin <= _LATEST_START * gap
        means, lead = np.nanmean(train.values, axis=0).tolist(), (late - origin) * shared
        return cls(knees, centres, spreads, means, categories, gap, origin, lead)

    @property
    def width(self) -> int:
        return 1 + len(self.knees) + sum(map(len, self.categories))

    def rows(self, previous: Tensor, times: Tensor, values: Tensor, labels: Tensor) -> Tensor:
        """The network's input. `previous` is NaN before a first row, and a time in padding."""
        lead = tf.clip_by_value(times - self.origin, 0, self.lead)
        gaps = tf.where(tf.math.is_nan(previous), lead, times - previous) / self.gap
        gaps = tf.where(tf.math.is_nan(times), tf.zeros_like(gaps), gaps)
        parts = [gaps[..., None], self.scaled(values)]
        parts = [tf.cast(part, tf.float32) for part in parts]
        for column, names in enumerate(self.categories):
            chosen = labels[..., column, None] == tf.constant(names, tf.string)
            known = tf.reduce_any(chosen, axis=-1, keepdims=True)
            parts.append(tf.where(known, tf.cast(chosen, tf.float32), math.nan))
        return tf.concat(parts, axis=-1)

    def scaled(self, values: Tensor) -> Tensor:
        """Of the first columns, as many as `values` has. So with the methods below."""
        skewed, knee, centre, spread = self._of(values)
        found = (tf.where(skewed, tf.asinh(values / knee), values) - centre) / spread
        return tf.where(tf.math.is_nan(values), values, tf.clip_by_value(found, -_WIDEST, _WIDEST))

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        """Of `scaled`: what a log-density gains on its way to the user's units."""
        skewed, knee, _, spread = self._of(values)
        return -np.log(np.where(skewed, np.hypot(values, knee), 1) * spread)

    def restored(self, mean: Tensor, log_variance: Tensor, coverage: float) -> dict[str, Tensor]:
        """`mean`, `deviation`, and the central interval from `low` to `high`, in raw units."""
        skewed, knee, centre, spread = self._of(mean)
        middle = tf.cast(mean, tf.float64) * spread + centre
        width = tf.exp(tf.cast(log_variance, tf.float64) / 2) * spread
        reach = width * scipy.stats.norm.ppf(0.5 + coverage / 2)
        # The moments of Johnson's SU distribution.
        excess = tf.math.expm1(tf.minimum(width, _MOST_LOG_SPREAD) ** 2)
        variance = excess * ((1 + excess) * tf.cosh(2 * middle) + 1) / 2
        return {
            "mean": tf.where(skewed, knee * tf.sqrt(1 + excess) * tf.sinh(middle), middle),
            "deviation": tf.where(skewed, knee * tf.sqrt(variance), width),
            "low": tf.where(skewed, knee * tf.sinh(middle - reach), middle - reach),
            "high": tf.where(skewed, knee * tf.sinh(middle + reach), middle + reach),
        }

    def _of(self, values: Tensor) -> tuple[np.ndarray, ...]:
        columns = np.array([self.knees, self.centres, self.spreads])
        knee, centre, spread = columns[:, : values.shape[-1]]
        return knee > 0, np.where(knee > 0, knee, 1), centre, spread


def _fitted(values: np.ndarray) -> tuple[float, float, float]:
    if values.min() == values.max():  # so narrow that whatever the network says is the constant
        return 0.0, float(values[0]), 1e-9 * (abs(float(values[0])) or 1)
    knee = 0.0
    if values.min() >= 0 and (skew := _skew(values)) > _SKEWED:
        least = float(np.quantile(values[values > 0], 0.01))
        if abs(_skew(bent := np.arcsinh(values / least))) < 0.75 * skew:
            knee, values = least, bent
    return knee, float(values.mean()), float(values.std()) or math.ulp(values[0])


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))
