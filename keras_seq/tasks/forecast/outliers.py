"""Finds the readings that are far outside all the others of their series."""

from collections.abc import Mapping
from itertools import pairwise, product

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.series import Records

# An outlier is this many times further from the median than the middle 90% of the readings span.
_FACTOR = 25
_MIN_READINGS = 20
_LATEST, _LATEST_FACTOR = 7, 5  # readings; times as far from the median as any before them
_MAX_LONE, _MAX_LONE_SHARE = 3, 0.002  # more than either are taken for spikes that are real


def handle_outliers(
    records: Records,
    rows: np.ndarray,
    is_training: np.ndarray | None,
    targets: Mapping[str, int],
    drop: bool,
) -> None:
    """Warn once for each target. With `drop`, set a lone outlier in `rows` to NaN.

    One that ends a series is not lone, since it may be the start of a new level.
    """
    messages: dict[tuple[str, bool], str] = {}
    for (start, stop), (name, column) in product(pairwise(records.bounds), targets.items()):
        known = start + np.flatnonzero(np.isfinite(rows[start:stop, column]))
        usual = rows[known if is_training is None else known[is_training[known]], column]
        if len(usual) < _MIN_READINGS:
            continue
        low, middle, high = np.quantile(usual, [0.05, 0.5, 0.95], method="nearest")
        distances = np.abs(rows[known, column] - middle)
        is_far = (distances > _FACTOR * (high - low)) & (high > low)
        is_lone = is_far & ~np.append(is_far[1:], True) & ~np.append(False, is_far[:-1])
        counted = is_lone if is_training is None else is_lone & is_training[known]
        drops = drop and middle > low  # among mostly zeros, a spike is what is to be forecast
        is_lone &= drops and counted.sum() <= max(_MAX_LONE, _MAX_LONE_SHARE * len(usual))
        if is_training is None and middle > low:
            # A forecast rests on the latest readings, so less is suspect there, such as an extra 0.
            is_far[-_LATEST:] |= distances[-_LATEST:] > _LATEST_FACTOR * distances[:-_LATEST].max()
        for dropped, found in (True, known[is_lone]), (False, known[is_far & ~is_lone]):
            for row in found[:1]:
                messages.setdefault(
                    (name, dropped),
                    f"{records.place(row)}: {name!r} is {rows[row, column]:g}, and most of its "
                    f"readings are from {low:g} to {high:g}. ",
                )
        rows[known[is_lone], column] = np.nan
    for (_, dropped), message in messages.items():
        warn(
            message + "It is read as missing, as is any other such lone reading. If they are real, "
            "train with outliers set to keep."
            if dropped
            else message + "This will distort the forecasts. If it is a mistake, or stands for a "
            "missing value, add it to missing_values."
        )
