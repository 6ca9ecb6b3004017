"""Gives a sheet's columns their roles, and sorts its rows into series."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.options import as_list
from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import names, roles
from keras_seq.data.series.cells import factorize
from keras_seq.data.series.dates import Times
from keras_seq.data.series.header import find_date_columns
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import Records, Sheet
from keras_seq.data.series.sources import read_sheet
from keras_seq.data.series.times import read_times
from keras_seq.data.series.zones import format_times
from keras_seq.data.tables.headers import normalize_name
from keras_seq.errors import InputError


def read_records(
    data: Any,
    reading: SeriesReading,
    wanted: Collection[str] = (),
    name: str | None = None,
    *,
    hints: Mapping[str, Any] | None = None,
    repeats: bool = False,
) -> Records:
    """Read a path, an open stream, an array, a list, a dict of columns, a Series or a DataFrame.

    `wanted` are names of columns, which help to find the header. `repeats` lets a series have
    the same time twice. `hints` describe an earlier file, and apply only where this one is
    ambiguous: its `Records.settled`, `time_format`, `width`, `time_columns`, `id_column` and
    `values` (the names of its columns of values).
    """
    hints, chosen = hints or {}, as_list(reading.time_column)
    known = (*wanted, *chosen, *as_list(reading.id_column), *hints.get("values", ()))
    sheet = read_sheet(data, reading, {names.key(str(x)) for x in known}, name)
    if (dates := find_date_columns(sheet.columns)) and not chosen:
        raise InputError(
            f"{sheet.name} has a column for each time, from {dates[0]!r} on. Give it a row for "
            "each time: transpose it in a spreadsheet, or use pandas.melt."
        )
    decimal = sheet.find_marks(reading.decimal, hints.get("decimal"))
    time_columns = [sheet.column(x, "time_column") for x in chosen]
    if reading.time_column is None:
        time_columns = _columns_from_hints(sheet, hints, "time_columns")
    values = _columns_from_hints(sheet, hints, "values")
    if reading.id_column is None:
        id_column = _infer_id_column(sheet, time_columns, hints)
    elif (id_column := sheet.column(reading.id_column, "id_column")) in time_columns:
        raise InputError(f"id_column and time_column both name {id_column!r}. Change one.")
    series, ids = _number_series(sheet, id_column)
    others = [x for x in sheet.columns if x != id_column]
    if reading.time_column is None and not time_columns:
        inferred = roles.find_time_columns(sheet, others, bool(reading.time_format))
        inferred = inferred or roles.find_periods(sheet, others, series, repeats and len(ids) > 1)
        time_columns = [] if set(inferred) & set(values) else inferred
    if not (columns := [x for x in others if x not in time_columns]):
        raise InputError(
            f"{sheet.name} has no values beside {sheet.columns!r:.200}. Add a column of them, or "
            "check its separator."
        )
    times = _read_times_with_hints(sheet, time_columns, reading, hints) if time_columns else None
    order = np.lexsort((times.values, series) if times else (series,))
    records = Records(
        name=sheet.name,
        columns=columns,
        time_columns=time_columns,
        id_column=id_column,
        named=sheet.named,
        ids=ids,
        bounds=np.append(0, np.bincount(series).cumsum()),
        times=times.values[order] if times else None,
        zone=times.zone if times else None,
        counters=[x for x in columns if roles.counts_rows(sheet, x)][: len(columns) - 1],
        settled=(times.settled if times else {}) | ({"decimal": decimal} if decimal else {}),
        _sheet=sheet,
        _order=order,
    )
    if times is None:
        _warn_of_empty_rows(sheet)
    elif not repeats:
        _refuse_repeats(records, sheet, times.values, series, order)
    return records


def _columns_from_hints(sheet: Sheet, hints: Mapping[str, Any], role: str) -> list[str]:
    """The columns that had that role in the earlier file, if this one has them all."""
    own = {normalize_name(x): x for x in sheet.columns} | {x: x for x in sheet.columns}
    earlier = map(str, as_list(hints.get(role)))
    columns = [own.get(x) or own.get(normalize_name(x), "") for x in earlier]
    alike = sheet.named or len(sheet.columns) == hints.get("width")
    return columns if alike and all(columns) else []


def _read_times_with_hints(
    sheet: Sheet, columns: list[str], reading: SeriesReading, hints: Mapping[str, Any]
) -> Times:
    if hints.get("time_format") and not reading.time_format:
        with suppress(InputError):  # this file may have plain dates
            earlier = replace(reading, time_format=hints["time_format"])
            return read_times(sheet, columns, earlier, hints)
    return read_times(sheet, columns, reading, hints)


def _infer_id_column(sheet: Sheet, time_columns: list[str], hints: Mapping[str, Any]) -> str | None:
    if earlier := _columns_from_hints(sheet, hints, "id_column"):
        return earlier[0]
    column = roles.find_id_column(sheet, [x for x in sheet.columns if x not in time_columns])
    return None if column in _columns_from_hints(sheet, hints, "values") else column


def _number_series(sheet: Sheet, id_column: str | None) -> tuple[np.ndarray, list[str]]:
    """The number of each row's series, and their ids."""
    if id_column is None:
        ids = [id_ for id_, _ in sheet.parts] or [""]
        return np.zeros(len(sheet), int) if sheet.part is None else sheet.part, ids
    series, ids = factorize(sheet[id_column])
    if "" in ids and len(ids) > 1:
        place = sheet.place(int((series == ids.index("")).argmax()))
        raise InputError(f"{place}: the id in column {id_column!r} is missing. Fill it in.")
    warn_of_lookalikes(sheet.name, "series", ids)
    return series, ids


def _refuse_repeats(
    records: Records, sheet: Sheet, times: np.ndarray, series: np.ndarray, order: np.ndarray
) -> None:
    same = (times[order][1:] == times[order][:-1]) & (np.diff(series[order]) == 0)
    for row in np.flatnonzero(same)[:1]:
        likely = roles.guess_id_column(sheet, records.columns, times)
        (time,) = format_times(times[order[row]], records.zone)
        other = records.place(row).removeprefix(f"{records.name}, ")
        raise InputError(
            f"{records.place(row + 1)}: the time {time} is also that of {other}. Remove or merge "
            "one of the rows. If they belong to different series, set id_column"
            f"{f' to {likely!r}' if likely else ''}. If {records.time_columns} is not the whole "
            "time, set time_column."
        )


def _warn_of_empty_rows(sheet: Sheet) -> None:
    gaps = np.diff(sheet.lines)
    if sheet.separator and sheet.part is None and len(gaps) and gaps.min() < gaps.max():
        warn(
            f"{sheet.place(int(gaps.argmax()) + 1)}: the empty rows above this one were left out. "
            "If they are missing values, write NA in them or add a column of times."
        )
