"""Gives a sheet's columns their roles, and sorts its rows into series."""

import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from keras_seq.data.series import names
from keras_seq.data.series.cells import as_cells, as_text, coded, is_text, mostly, sample
from keras_seq.data.series.dates import Times, format_times, refuse_time, to_utc
from keras_seq.data.series.heading import dated
from keras_seq.data.series.numbers import is_number, read_numbers, shown_mark
from keras_seq.data.series.reading import SeriesReading, listed
from keras_seq.data.series.records import Records
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.series.sources import read_sheet
from keras_seq.data.series.timing import find_time_columns, read_times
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

    `wanted` are names of columns, which help to find the header. `hints` are what an earlier file
    settled, and count only where this one is ambiguous. `repeats` allows a series to repeat a time.
    """
    hints, chosen = hints or {}, listed(reading.time_column)
    known = {names.key(str(x)) for x in (*wanted, *chosen, *listed(reading.id_column))}
    sheet = read_sheet(data, reading, known.union(names.TIME, names.PERIOD, names.ID), name)
    if (dates := dated(sheet.columns)) and not chosen:
        raise InputError(
            f"{sheet.name} has a column for each time, from {dates[0]!r} on. Turn it so that it has "
            "a row for each time: transpose it in a spreadsheet, or use pandas.melt."
        )
    marks, decimal = _decimal_marks(sheet, reading, hints)
    time_columns = [sheet.column(x, "time_column") for x in chosen]
    id_column = _id_column(sheet, reading, time_columns)
    series, ids = _series(sheet, id_column)
    others = [x for x in sheet.columns if x != id_column]
    time_columns = time_columns or find_time_columns(sheet, reading, others)
    time_columns = time_columns or _periods(sheet, others, series, repeats and len(ids) > 1)
    if not (columns := [x for x in others if x not in time_columns]):
        raise InputError(
            f"{sheet.name} has no values beside {sheet.columns!r:.200}. Add a column of them, or "
            "check its separator."
        )
    times = None
    if time_columns:
        times = read_times(
            sheet,
            time_columns,
            reading,
            hints,
            lambda x: read_numbers(sheet[x], marks[x], sheet.place, x),
        )
    elif sheet.separator and sheet.part is None:
        _warn_of_empty_rows(sheet)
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
        counters=[x for x in columns if _counts_rows(sheet, x)][: len(columns) - 1],
        settled=(times.settled if times else {}) | ({"decimal": decimal} if decimal else {}),
        _sheet=sheet,
        _order=order,
        _marks=marks,
    )
    if times and not repeats:
        _refuse_repeats(records, sheet, series, order)
    return records


def _decimal_marks(
    sheet: Sheet, reading: SeriesReading, hints: Mapping[str, Any]
) -> tuple[dict[str, str | None], str | None]:
    """Each column's mark, and the file's. A column that does not show its own follows the rest."""
    cells = {x: sample(sheet[x]) if is_text(sheet[x]) else [] for x in sheet.columns}
    shown = {x: reading.decimal or shown_mark(cells[x]) for x in sheet.columns}
    found = set(filter(None, shown.values()))
    common = found.pop() if len(found) == 1 else None
    marks = {}
    for column, mark in shown.items():
        # 1.234 is in doubt only where decimal commas are at home.
        pointed = not any("," in x for x in cells[column])
        hint = hints.get("decimal") if not pointed or sheet.separator not in (",", None) else None
        marks[column] = (
            mark
            or common
            or hint
            or (
                "."
                if pointed and sheet.separator != ";" and any("." in x for x in cells[column])
                else None
            )
        )
    return marks, common


def _id_column(sheet: Sheet, reading: SeriesReading, time_columns: list[str]) -> str | None:
    if reading.id_column is not None:
        if (column := sheet.column(reading.id_column, "id_column")) in time_columns:
            raise InputError(f"id_column and time_column both name {column!r}. Change one.")
        return column
    keys = {names.key(x): x for x in sheet.columns if x not in time_columns}
    for column in (keys[x] for x in names.ID if x in keys and len(keys) > 1):
        count = len(coded(sheet[column])[1])
        if len(sheet.parts) <= count < len(sheet) and _are_labels(sheet[column]):
            return column
    return None


def _are_labels(cells: np.ndarray) -> bool:
    return not mostly(lambda x: re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", x), sample(cells))


def _series(sheet: Sheet, id_column: str | None) -> tuple[np.ndarray, list[str]]:
    if id_column is None:
        ids = [id_ for id_, _ in sheet.parts] or [""]
        return np.zeros(len(sheet), int) if sheet.part is None else sheet.part, ids
    series, ids = coded(sheet[id_column])
    if "" in ids:
        place = sheet.place(int((series == ids.index("")).argmax()))
        raise InputError(f"{place}: the id in column {id_column!r} is missing. Fill it in.")
    return series, ids


def _periods(sheet: Sheet, columns: list[str], series: np.ndarray, repeats: bool) -> list[str]:
    """A column such as day or step holds the times, unless it goes round in a cycle."""
    keys = {names.key(x): x for x in columns}
    for column in (keys[x] for x in names.PERIOD if x in keys and len(columns) > 1):
        if mostly(is_number, sample(sheet[column])):
            times = coded(sheet[column])[0]
            if repeats or _tell_apart(series, times) or _likely_id(sheet, columns, series, times):
                return [column]
    return []


def _tell_apart(*keys: np.ndarray) -> bool:
    order = np.lexsort(keys)
    return bool(np.any([x[order][1:] != x[order][:-1] for x in keys], axis=0).all())


def _likely_id(
    sheet: Sheet, columns: list[str], series: np.ndarray, times: np.ndarray
) -> str | None:
    """A column with just enough values to tell apart the rows of one time."""
    most = 2 * np.unique(times, return_counts=True)[1].max()
    for column in columns:
        if names.key(column) not in names.PERIOD and _are_labels(sheet[column]):
            codes, labels = coded(sheet[column])
            if len(labels) <= min(most, len(sheet) / 2) and _tell_apart(codes, series, times):
                return column
    return None


def _refuse_repeats(records: Records, sheet: Sheet, series: np.ndarray, order: np.ndarray) -> None:
    assert records.times is not None
    times = records.times
    for row in np.flatnonzero((times[1:] == times[:-1]) & (np.diff(series[order]) == 0))[:1]:
        likely = _likely_id(sheet, records.columns, series, times[order.argsort()])
        remedy = f"set id_column to {likely!r}" if likely else "set id_column"
        raise InputError(
            f"{records.place(row + 1)}: the time {format_times(times[row], records.zone)[0]} is "
            f"also that of {records.place(row).removeprefix(records.name + ', ')}. Remove or merge "
            f"one of the rows. If they belong to different series, {remedy}. If the times are not "
            f"all in {records.time_columns}, set time_column."
        )


def _counts_rows(sheet: Sheet, column: str) -> bool:
    unnamed = column == "0" and sheet.separator is not None
    if not unnamed and names.key(column) not in names.COUNTER:
        return False
    if not all(map(str.isdecimal, cells := as_text(sheet[column]).tolist())):
        return False
    steps = np.diff(values := np.array(cells, float))
    if unnamed and sheet.named:  # an index, which keeps its numbers when rows are dropped or moved
        return len(np.unique(values)) * max(len(sheet.parts), 1) >= len(values)
    return (
        (abs(steps) == 1).sum() >= 0.9 * (len(steps) - len(sheet.parts))
        and (
            (steps > 0).sum() >= len(steps) - len(sheet.parts)
            or (steps < 0).all()
            or (np.diff(np.sort(values)) == 1).all()
        )
    ) or bool(sheet.named and (np.diff(np.sort(values)) == 1).all())


def _warn_of_empty_rows(sheet: Sheet) -> None:
    steps = np.diff(sheet.lines)
    if len(steps) and steps.min() < steps.max():
        warnings.warn(
            f"{sheet.place(int(steps.argmax()) + 1)}: the empty rows above this one were left out. "
            "If they are missing values, write NA in them or add a column of times.",
            stacklevel=3,
        )


def parse_times(values: Any, reading: SeriesReading, like: Records | None = None) -> np.ndarray:
    """Times that a user asks for, of the kind of `like`'s and, without an offset, in its zone."""
    values = (
        values if hasattr(values, "dtype") and np.ndim(values) else np.array(values, object).ravel()
    )
    cells = as_cells(values if isinstance(values, np.ndarray) else values.to_numpy(object))
    known = None if like is None else like.times
    if not len(cells):
        return np.empty(0, float if known is None else known.dtype)
    column = "date" if known is not None and known.dtype.kind == "M" else "time"
    sheet = Sheet("the times asked for", [column], [cells], np.arange(len(cells)), "item")
    hints = like.settled if like else {}
    mark = reading.decimal or shown_mark(sample(cells)) or "."

    def read(reading: SeriesReading) -> Times:
        return read_times(
            sheet, [column], reading, hints, lambda x: read_numbers(cells, mark, sheet.place, x)
        )

    if known is not None and column == "time" and mostly(is_number, sample(cells)):
        times = Times(read_numbers(cells, mark, sheet.place, column))
        for row in np.flatnonzero(np.isnan(times.values))[:1]:
            refuse_time("", sheet.place(row))
    else:
        try:
            times = read(reading)
        except InputError:
            if not reading.time_format:
                raise
            times = read(SeriesReading(day_first=reading.day_first))  # such as a datetime
    if like is None or known is None:
        return times.values
    if times.values.dtype != known.dtype or (times.zone and not like.zone):
        raise InputError(
            f"The time {str(cells[0])!r:.60} is not of the kind that {like.name} has. Write it like "
            f"{format_times(known[-1], like.zone)[0]}."
        )
    return to_utc(times.values, like.zone) if like.zone and not times.zone else times.values
