"""Times as the model has them: float64 numbers, or seconds since 1970 in place of dates."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from keras_seq.data.series import Records, SeriesReading, format_times, parse_times
from keras_seq.data.tables.zones import to_local, to_utc
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.observations import Schema

_EPOCH, _SECOND = np.datetime64(0, "us"), np.timedelta64(1, "s")


def convert_table_times(records: Records, schema: Schema) -> np.ndarray:
    """Dates without an offset are in the zone of the run's table."""
    if (times := records.times) is None:
        raise InputError(f"{records.name} has no times. Set time_column, and leave wide out.")
    if (times.dtype.kind == "M") != schema.dated or (records.zone and not schema.zone):
        example = serialize_times(np.zeros(1), schema)[0]
        raise InputError(
            f"{records.place(0)}: the time {format_times(times[0], records.zone)[0]} is not of the "
            f"kind that the run was trained on. Write it like {example}."
        )
    return _to_numbers(times if records.zone or not schema.zone else to_utc(times, schema.zone))


def parse_query_times(times: Any, schema: Schema, reading: SeriesReading) -> np.ndarray:
    """Times to predict at, read as those of the run's table were."""
    template: Any = SimpleNamespace(
        name="the run", times=_to_dates(np.zeros(1), schema), zone=schema.zone, settled=schema.hints
    )
    return _to_numbers(parse_times(times, reading, template))


def to_local_times(times: np.ndarray, schema: Schema) -> np.ndarray:
    """As numbers, or as dates in the time zone of the run's table."""
    return to_local(_to_dates(times, schema), schema.zone)


def serialize_times(times: np.ndarray, schema: Schema) -> list[Any]:
    """As numbers, or as ISO 8601."""
    dated = schema.dated and len(times)
    return format_times(_to_dates(times, schema), schema.zone) if dated else times.tolist()


def _to_numbers(times: np.ndarray) -> np.ndarray:
    return (times - _EPOCH) / _SECOND if times.dtype.kind == "M" else times


def _to_dates(times: np.ndarray, schema: Schema) -> np.ndarray:
    return _EPOCH + np.rint(times * 1e6).astype("m8[us]") if schema.dated else times
