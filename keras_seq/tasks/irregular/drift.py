"""Finds the targets whose level wanders, so that the model reads only their changes.

A bounded state cannot follow a level out of the range that it was trained on, nor hold one
precisely enough when the changes are tiny beside it.
"""

import numpy as np

from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations

_SMALL_CHANGE = 0.1  # deviations of the target, as is the next
_TREND = 1.0  # from a series' first third to its last
_CHANGES_A_STRIDE = 3.0


def strides(train: Observations, scaled: np.ndarray) -> list[float]:
    """The `strides` of `GRUODECell`, from the scaled targets."""
    series, few = train.series, len(train.ids) < FEW_SERIES
    return [_stride(x[~np.isnan(x)], series[~np.isnan(x)], few) for x in scaled.T]


def _stride(values: np.ndarray, series: np.ndarray, few: bool) -> float:
    changes = np.diff(values)[np.diff(series) == 0]
    if not changes.any():
        return 0.0
    change = float(np.sqrt(np.mean(changes**2)))
    # Many series show the range that a new one will have. A few show only their past.
    each = np.split(values, np.flatnonzero(np.diff(series)) + 1) if few else []
    thirds = [np.array_split(one, 3) for one in each if len(one) >= 3]
    trends = any(abs(last.mean() - first.mean()) > _TREND for first, _, last in thirds)
    return _CHANGES_A_STRIDE * change if trends or change < _SMALL_CHANGE else 0.0
