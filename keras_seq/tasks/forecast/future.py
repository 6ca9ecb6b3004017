"""Checks the rows of the future that end a history, for a model with `future_covariates`."""

import numpy as np

from keras_seq._formatting import format_count
from keras_seq.data.checks import warn
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.series import Series

_MAX_DEVIATIONS = 25  # from the training mean. A flag that is set once a year is at 19


def check_future(design: Design, series: Series, horizon: int, is_default_horizon: bool) -> None:
    names, whose = design.schema["future_covariates"], f"The series {series.id!r:.60}"
    whose = whose if series.id else "The history"
    future = series.values[:0] if series.future is None else series.future
    planned = future[:, design.future_indices]
    given = int(np.append(np.isnan(planned).all(axis=1), True).argmax())
    if given < horizon:
        raise InputError(
            f"{whose} has {names!r:.200} for {format_count(given, 'period')} after its last "
            f"reading, and the horizon is {horizon:,}. Give a row for each period to forecast, "
            "with those filled in and the targets empty, not 0"
            + (f". Or set horizon to {given}." if given else ".")
        )
    if given > horizon and is_default_horizon:
        warn(
            f"{whose} has {given:,} rows after its last reading, and the first {horizon:,} are "
            f"forecast. To forecast them all, set horizon to {given}."
        )
    for name, column, values in zip(names, design.future_indices, planned[:horizon].T, strict=True):
        is_far = np.abs(values - design.means[column]) > _MAX_DEVIATIONS * design.deviations[column]
        if is_far.any() and not design.covariates[column]:
            warn(
                f"{whose} has a future {name!r} of {values[is_far][0]:g}, far from anything in "
                "training. Its forecast cannot be trusted. Check that value."
            )
