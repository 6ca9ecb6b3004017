"""Reads a table into observations, merging the rows of one time."""

import io
from collections.abc import Sized
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.data.series import Records, SeriesReading, read_records
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.clock import table_times
from keras_seq.tasks.irregular.columns import Measured, Variables, chosen
from keras_seq.tasks.irregular.observations import Observations, Schema
from keras_seq.tasks.irregular.options import Options

LARGEST = 1e100  # whose square still has room


def read_first(data: Any, options: Options) -> Observations:
    """The table that settles a run's schema."""
    wanted = map(str, options.listed("target") + options.listed("covariates"))
    records = read_records(data, options, list(wanted), repeats=True)
    if records.times is None:
        raise InputError(
            f"Cannot tell which column of {records.name} holds the times. Set time_column to one "
            f"of {records.columns!r:.300}."
        )
    return _merged(*chosen(records, options))


def read_like(data: Any, schema: Schema, reading: SeriesReading) -> Observations:
    """A later table, or one series without a row for None."""
    if data is None or (isinstance(data, Sized) and not isinstance(data, str) and not len(data)):
        empty = np.empty((0, len(schema.numbers))), np.empty((0, len(schema.categorical)), object)
        rows = np.empty(0), *empty, np.empty(0, bool)
        return Observations(schema, "the table", np.array([""], object), np.zeros(2, int), *rows)
    records = _records(data, schema, reading)
    long = {schema.variable_column, schema.value_column} <= set(records.columns)
    columns = (schema.variable_column, schema.value_column) if long else (None, None)
    return _merged(schema, Variables(records, *columns))


def _records(data: Any, schema: Schema, reading: SeriesReading) -> Records:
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
        if records.id_column or not set(records.columns) <= {*schema.columns, *schema.numbers}:
            raise
        return records


def _merged(schema: Schema, found: Variables) -> Observations:
    records, times = found.records, table_times(found.records, schema)
    _check_size(records, "the time", Measured(np.arange(len(times)), times))
    new = np.append(True, (np.diff(times) != 0) | (np.diff(found.series) != 0))
    merged = np.cumsum(new) - 1  # each record's row
    values = np.full((new.sum(), len(schema.numbers)), np.nan)
    labels = np.full((new.sum(), len(schema.categorical)), "", object)
    for column, name in zip(values.T, schema.numbers, strict=True):
        _check_size(records, repr(name), measured := found.numbers(name))
        _fill(column, merged, measured, name, records)
    for column, name in zip(labels.T, schema.categorical, strict=True):
        _fill(column, merged, found.texts(name), name, records)
    kept = ~np.isnan(values).all(axis=1) | (labels != "").any(axis=1)
    bounds = np.searchsorted(found.series[new][kept], np.arange(len(records.ids) + 1))
    rows = times[new][kept], values[kept], labels[kept], kept[kept]
    return Observations(schema, records.name, np.array(records.ids, object), bounds, *rows)


def _fill(
    column: np.ndarray, merged: np.ndarray, measured: Measured, name: str, records: Records
) -> None:
    rows, values = measured
    for at in np.flatnonzero((np.diff(merged[rows]) == 0) & (values[1:] != values[:-1]))[:1]:
        first, second = values[at : at + 2].tolist()
        raise InputError(
            f"{records.place(rows[at + 1])}: {name!r} is {second!r:.60}, but {first!r:.60} at the "
            f"same time in {records.place(rows[at]).removeprefix(records.name + ', ')}. Remove or "
            "average one of them. If they belong to different series, set id_column, and if to "
            "different variables, variable_column."
        )
    column[merged[rows]] = values


def _check_size(records: Records, what: str, measured: Measured) -> None:
    for row in measured.rows[np.abs(measured.values) > LARGEST][:1]:
        raise InputError(f"{records.place(row)}: {what} is beyond {LARGEST:g}. Mend or rescale it.")
