"""Reads a table into observations, merging the rows of one time."""

import io
from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.data.series import Records, SeriesReading, read_records
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.columns import Measurements, Variables, infer_schema, match_name
from keras_seq.tasks.irregular.observations import Observations, Schema
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.times import convert_table_times
from keras_seq.tasks.series.options import MAX_VALUE


def read_training_table(data: Any, options: Options) -> Observations:
    """Read the training table, which decides the run's schema unless `init` does."""
    return read_with_records(data, options)[1]


def read_with_records(data: Any, options: Options) -> tuple[Records, Observations]:
    if options.init and (config := options.read_earlier_config()):
        schema = Schema(**config["design"]["schema"])
        records = _read_later_records(data, schema, options)
        return records, _observe_like(records, schema)
    wanted = list(map(str, options.chosen_columns))
    records = read_records(data, options, wanted, repeats=True)
    if records.times is None:
        raise InputError(
            f"Cannot tell which column of {records.name} holds the times. Set time_column to one "
            f"of {records.columns!r:.300}."
        )
    return records, _merge_rows(*infer_schema(records, options))


def read_like(data: Any, schema: Schema, reading: SeriesReading) -> Observations:
    """Read another table with the run's schema. None gives one series without rows."""
    if data is None or (isinstance(data, Sized) and not isinstance(data, str) and not len(data)):
        empty = np.empty((0, len(schema.numeric))), np.empty((0, len(schema.categorical)), object)
        rows = np.empty(0), *empty, np.empty(0, bool)
        return Observations(schema, "the table", np.array([""], object), np.zeros(2, int), *rows)
    return _observe_like(_read_later_records(data, schema, reading), schema)


def _observe_like(records: Records, schema: Schema) -> Observations:
    columns = [
        match_name(x, records.columns) for x in (schema.variable_column, schema.value_column)
    ]
    variables = Variables(records, *(columns if all(columns) else (None, None)))
    variables.match(schema)
    return _merge_rows(schema, variables)


def _read_later_records(data: Any, schema: Schema, reading: SeriesReading) -> Records:
    content = data.read() if hasattr(data, "read") else None  # it may be needed twice
    if reading.time_column is None:
        reading = replace(reading, time_column=schema.time_columns)

    def read(id_column: str | int | None) -> Records:
        stream: Any = io.StringIO if isinstance(content, str) else io.BytesIO
        source = data if content is None else stream(content)
        own = replace(reading, id_column=id_column)
        return read_records(source, own, schema.columns, hints=schema.hints, repeats=True)

    if reading.id_column is not None or schema.id_column is None:
        return read(reading.id_column)
    try:
        return read(schema.id_column)
    except InputError:
        # One series needs no ids. But a column that the run has never seen may hold them.
        records = read(None)
        if records.id_column or not set(records.columns) <= {*schema.columns, *schema.numeric}:
            raise
        return records


def _merge_rows(schema: Schema, variables: Variables) -> Observations:
    records, times = variables.records, convert_table_times(variables.records, schema)
    _check_size(records, "the time", Measurements(np.arange(len(times)), times))
    starts_row = np.append(True, (np.diff(times) != 0) | (np.diff(variables.series) != 0))
    row_of_record = np.cumsum(starts_row) - 1
    values = np.full((starts_row.sum(), len(schema.numeric)), np.nan)
    labels = np.full((starts_row.sum(), len(schema.categorical)), "", object)
    for column, name in zip(values.T, schema.numeric, strict=True):
        _check_size(records, repr(name), measurements := variables.read_numbers(name))
        _fill_column(column, row_of_record, measurements, name, records)
    for column, name in zip(labels.T, schema.categorical, strict=True):
        _fill_column(column, row_of_record, variables.read_texts(name), name, records)
    kept = ~np.isnan(values).all(axis=1) | (labels != "").any(axis=1)
    bounds = np.searchsorted(variables.series[starts_row][kept], np.arange(len(records.ids) + 1))
    rows = times[starts_row][kept], values[kept], labels[kept], kept[kept]
    return Observations(schema, records.name, np.array(records.ids, object), bounds, *rows)


def _fill_column(
    column: np.ndarray,
    row_of_record: np.ndarray,
    measurements: Measurements,
    name: str,
    records: Records,
) -> None:
    rows, values = measurements
    for at in np.flatnonzero((np.diff(row_of_record[rows]) == 0) & (values[1:] != values[:-1]))[:1]:
        first, second = values[at : at + 2].tolist()
        raise InputError(
            f"{records.place(rows[at + 1])}: {name!r} is {second!r:.60}, but {first!r:.60} at the "
            f"same time in {records.place(rows[at]).removeprefix(records.name + ', ')}. Remove or "
            "average one of them. If they belong to different series, set id_column, and if to "
            "different variables, variable_column."
        )
    column[row_of_record[rows]] = values


def _check_size(records: Records, what: str, measurements: Measurements) -> None:
    for row in measurements.rows[np.abs(measurements.values) > MAX_VALUE][:1]:
        raise InputError(
            f"{records.place(row)}: {what} is beyond {MAX_VALUE:g}. Correct or rescale it."
        )
