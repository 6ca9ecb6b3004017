"""Takes raw times and values to the network's scale and back, in stock TensorFlow ops."""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations

_SKEWED = 1.0
_WIDEST = 1e6  # deviations from the centre; float32 must hold the square
_CURVED = 0.01, 0.98  # the quantiles at a skewed column's knee and top
_GROWTH = 1000  # of the top, for a few series, whose future may lie far above their past
_LATEST_START = 5.0  # typical gaps after the first start, for series that share it
_AT_ONCE = 1 << 14  # values
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_WEIGHTS /= _WEIGHTS.sum()


class Scaling(NamedTuple):
    """A number x becomes (bent(x) - centre) / spread.

    From 0 to its column's top, bent(x) is asinh(x / knee), which is a logarithm above the knee.
    Beyond, it goes on straight, so that a wide prediction has no exponential tail to inflate its
    mean. A column that is not skewed has a knee of 1 and a top of 0, and so stays as it is.
    """

    knees: list[float]
    tops: list[float]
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
        few = len(train.ids) < FEW_SERIES
        fits = (_fitted(column[~np.isnan(column)], few) for column in train.values.T)
        knees, tops, centres, spreads = map(list, zip(*fits, strict=True))
        gap, starts = float(np.median(train.gaps)), train.times[train.bounds[:-1]]
        origin, usual, late = np.quantile(starts, [0, 0.5, 0.99]).tolist()
        # The time of a first row says something only if the series share a clock.
        shared = not few and usual - origin <= _LATEST_START * gap
        means, lead = np.nanmean(train.values, axis=0).tolist(), (late - origin) * shared
        return cls(knees, tops, centres, spreads, means, categories, gap, origin, lead)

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
            chosen = labels[..., column, None] == tf.constant(names, labels.dtype)
            known = tf.reduce_any(chosen, axis=-1, keepdims=True)
            parts.append(tf.where(known, tf.cast(chosen, tf.float32), math.nan))
        return tf.concat(parts, axis=-1)

    def scaled(self, values: Tensor) -> Tensor:
        """Of the first columns, as many as `values` has. So with the methods below."""
        knee, top, centre, spread = self._of(values)
        found = (_bent(values, knee, top) - centre) / spread
        return tf.where(tf.math.is_nan(values), values, tf.clip_by_value(found, -_WIDEST, _WIDEST))

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        """Of `scaled`: what a log-density gains on its way to the user's units."""
        knee, top, _, spread = self._of(values)
        return -np.log(np.hypot(values.clip(0, top), knee) * spread)

    def restored(self, mean: Tensor, log_variance: Tensor, coverage: float) -> dict[str, Tensor]:
        """`mean`, `deviation`, and the central interval from `low` to `high`, in raw units."""
        knee, top, centre, spread = self._of(mean)
        middle = tf.cast(mean, tf.float64) * spread + centre
        width = tf.exp(tf.cast(log_variance, tf.float64) / 2) * spread
        reach = width * scipy.special.ndtri(0.5 + coverage / 2)
        low, high = (_unbent(x, knee, top) for x in (middle - reach, middle + reach))
        if top.any():
            nodes = middle[..., None] + width[..., None] * _NODES
            raw = _unbent(nodes, knee[:, None], top[:, None])
            middle = tf.reduce_sum(raw * _WEIGHTS, -1)
            width = tf.sqrt(tf.reduce_sum((raw - middle[..., None]) ** 2 * _WEIGHTS, -1))
        return {"mean": middle, "deviation": width, "low": low, "high": high}

    def restored_arrays(
        self, mean: np.ndarray, log_variance: np.ndarray, coverage: float
    ) -> dict[str, np.ndarray]:
        """`restored`, a few rows at a time, since the moments take room."""
        pieces = (np.array_split(x, 1 + x.size // _AT_ONCE) for x in (mean, log_variance))
        found = [self.restored(x, y, coverage) for x, y in zip(*pieces, strict=True)]
        return {name: np.concatenate([piece[name] for piece in found]) for name in found[0]}

    def _of(self, values: Tensor) -> np.ndarray:
        return np.array([self.knees, self.tops, self.centres, self.spreads])[:, : values.shape[-1]]


def _bent(values: Tensor, knee: Tensor, top: Tensor) -> Tensor:
    inside = tf.clip_by_value(values, 0, tf.constant(top, tf.float64))
    return tf.asinh(inside / knee) + (values - inside) / tf.sqrt(inside**2 + knee**2)


def _unbent(bent: Tensor, knee: np.ndarray, top: np.ndarray) -> Tensor:
    inside = tf.clip_by_value(bent, 0, np.arcsinh(top / knee))
    return knee * (tf.sinh(inside) + tf.cosh(inside) * (bent - inside))


def _fitted(values: np.ndarray, few: bool) -> tuple[float, float, float, float]:
    knee, top = 1.0, 0.0
    if values.min() == values.max():  # so narrow that whatever the network says is the constant
        return knee, top, float(values[0]), 1e-9 * (abs(float(values[0])) or 1)
    if values.min() >= 0 and (skew := _skew(values)) > _SKEWED:
        least, most = np.quantile(values[values > 0], _CURVED).tolist()
        most *= _GROWTH if few else 1
        if abs(_skew(bent := _bent(values, least, most).numpy())) < 0.75 * skew:
            knee, top, values = least, most, bent
    return knee, top, float(values.mean()), float(values.std())


def _skew(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))
