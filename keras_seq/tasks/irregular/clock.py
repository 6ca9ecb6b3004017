"""Times as the model has them: float64 numbers, or seconds since 1970 in place of dates."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from keras_seq.data.series import Records, SeriesReading, format_times, parse_times
from keras_seq.data.series.zones import to_local, to_utc
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.observations import Schema

_EPOCH, _SECOND = np.datetime64(0, "us"), np.timedelta64(1, "s")


def table_times(records: Records, schema: Schema) -> np.ndarray:
    """Dates without an offset are in the zone of the run's table."""
    times = records.times
    assert times is not None
    if (times.dtype.kind == "M") != schema.dated or (records.zone and not schema.zone):
        raise InputError(
            f"{records.place(0)}: the time {format_times(times[0], records.zone)[0]} is not of the "
            f"kind that the run was trained on. Write it like {written(np.zeros(1), schema)[0]}."
        )
    return _numbers(times if records.zone or not schema.zone else to_utc(times, schema.zone))


def asked_times(times: Any, schema: Schema, reading: SeriesReading) -> np.ndarray:
    like: Any = SimpleNamespace(
        name="the run", times=_dates(np.zeros(1), schema), zone=schema.zone, settled=schema.hints
    )
    return _numbers(parse_times(times, reading, like))


def shown(times: np.ndarray, schema: Schema) -> np.ndarray:
    """As numbers, or as the dates that the zone's clocks show."""
    return to_local(_dates(times, schema), schema.zone)


def written(times: np.ndarray, schema: Schema) -> list[Any]:
    """As numbers, or as ISO 8601."""
    dated = schema.dated and len(times)
    return format_times(_dates(times, schema), schema.zone) if dated else times.tolist()


def _numbers(times: np.ndarray) -> np.ndarray:
    return (times - _EPOCH) / _SECOND if times.dtype.kind == "M" else times


def _dates(times: np.ndarray, schema: Schema) -> np.ndarray:
    return _EPOCH + np.rint(times * 1e6).astype("m8[us]") if schema.dated else times
