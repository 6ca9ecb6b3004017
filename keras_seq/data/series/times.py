"""Reads times from the columns of a table, or from what a user asks for."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import mostly
from keras_seq.data.series import names
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.records import Records
from keras_seq.data.series.roles import are_clocks, are_numeric_dates, parse_time_part
from keras_seq.data.tables.cells import (
    TEXT,
    as_cells,
    as_text,
    concat_cells,
    map_cells,
    normalize_label,
)
from keras_seq.data.tables.dates import (
    Times,
    is_clock,
    is_date,
    parse_clock,
    read_dates,
    refuse_time,
)
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.table import Table
from keras_seq.data.tables.zones import format_times, to_utc, zone_name
from keras_seq.errors import InputError

_SERIAL_ZERO, _SERIALS = np.datetime64("1899-12-30", "us"), (18_000, 73_000)  # 1949 to 2099
_IN_ORDER = ["year", "month", "day", "hour", "minute", "second"]


def read_times(
    table: Table, columns: list[str], reading: SeriesReading, hints: Mapping[str, Any]
) -> Times:
    cells = table[column := columns[0]]
    numeric = mostly(is_number, samples := table.sample(column))
    parse = partial(
        read_dates,
        place=table.place,
        pattern=reading.time_format,
        day_first=reading.day_first,
        hint=hints.get("day_first"),
    )
    if len(columns) > 1:
        texts = (_join_columns if reading.time_format else _assemble_times)(table, columns)
        times = parse(texts)
    elif cells.dtype.kind == "M":
        times = Times(cells.to_numpy("M8[us]"), zone_name(cells))
    elif not reading.time_format and mostly(is_clock, samples):
        times = Times(_unwrap_midnight(map_cells(_parse_seconds, cells, float)))
    elif reading.time_format or not numeric or are_numeric_dates(column, samples):
        texts = map_cells(normalize_label, cells, TEXT) if numeric else as_text(cells)
        times = parse(texts)
    else:
        times = Times(_serials_as_dates(column, table.numbers(column)))
    for row in np.flatnonzero(np.isnan(times.values))[:1]:
        refuse_time(str(cells.iloc[row]), table.place(row))
    return times


def _parse_seconds(cell: str) -> float:
    clock = parse_clock(cell.lower()) if is_clock(cell) else None
    return clock[0] / 1e6 if clock else np.nan


def _unwrap_midnight(seconds: np.ndarray) -> np.ndarray:
    """Add a day each time a log of times of day passes midnight."""
    steps = np.diff(seconds, prepend=0)
    wraps = steps <= -23 * 3600
    return seconds + 86_400 * wraps.cumsum() if ((steps >= 0) | wraps).all() else seconds


def _serials_as_dates(column: str, days: np.ndarray) -> np.ndarray:
    """A spreadsheet's date that has lost its format is a count of days."""
    if names.key(column) in names.DATE and _SERIALS[0] < days.min() <= days.max() < _SERIALS[1]:
        return _SERIAL_ZERO + np.rint(days * 86_400).astype("m8[s]")
    return days


def _join_columns(table: Table, columns: list[str]) -> pd.Series:
    """Dates come first, and then times of day."""
    columns = sorted(columns, key=lambda x: mostly(is_clock, table.sample(x)))
    days = (table[x].dt.date if table[x].dtype.kind == "M" else table[x] for x in columns)
    first, *rest = (map_cells(normalize_label, x, TEXT) for x in days)
    for column, cells in zip(columns, [first, *rest], strict=True):
        for row in np.flatnonzero(cells == "")[:1]:
            refuse_time("", f"{table.place(row)}, column {column!r}")
    return concat_cells(first, *(x for cells in rest for x in (" ", cells)))


def _assemble_times(table: Table, columns: list[str]) -> pd.Series:
    """Each row's time as one text, from its parts and from whole dates and times of day."""
    clocks = [x for x in columns if are_clocks(x, table.sample(x))]
    dates = [x for x in columns if x not in clocks and _holds_dates(table.sample(x))]
    rest = [x for x in columns if x not in dates + clocks]
    roles = [names.PARTS.get(names.key(x), "") for x in rest]
    if not all(roles) or len(set(roles)) < len(roles):  # the order tells what the names do not
        roles = _IN_ORDER[3 * len(dates) :]
    parts = {}
    for role, column in zip(roles, rest, strict=False):
        parts[role] = map_cells(partial(parse_time_part, role), table[column], TEXT)
        for row in np.flatnonzero(parts[role] == "")[:1]:
            refuse_time(as_text(table[column]).iloc[row], f"{table.place(row)}, column {column!r}")
    if len(dates) + ("year" in parts) != 1 or len(parts) < len(rest):
        raise InputError(
            f"{table.name}: the columns {columns} do not make one time. Set time_column to a date "
            "and a time of day, or to the year, month, day and so on, or set time_format."
        )
    if dates:
        text = _join_columns(table, dates)
    elif "doy" in parts:
        text = map_cells(_spell_day_of_year, concat_cells(parts["year"], " ", parts["doy"]), TEXT)
    else:
        signs = {"quarter": "-Q", "month": "-", "week": "-W", "day": "-"}
        text = concat_cells(
            parts["year"], *(y for x in signs if x in parts for y in (signs[x], parts[x]))
        )
    if "hour" in parts:
        minute, second = parts.get("minute", "00"), parts.get("second", "00")
        text = concat_cells(text, " ", parts["hour"], ":", minute, ":", second)
    return concat_cells(text, " ", _join_columns(table, clocks)) if clocks else text


def _spell_day_of_year(cell: str) -> str:
    year, day = cell.split()
    return str(np.datetime64(year, "D") + (int(day) - 1))


def _holds_dates(cells: list[str]) -> bool:
    return mostly(is_date, cells) or are_numeric_dates("", cells)


def parse_times(values: Any, reading: SeriesReading, like: Records | None = None) -> np.ndarray:
    """Parse a user's times to match those of `like`, whose zone is the default."""
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    cells = as_cells(np.ravel(array))
    known = None if like is None else like.times
    if not len(cells):
        return np.empty(0, float if known is None else known.dtype)
    column = "date" if known is not None and known.dtype.kind == "M" else "time"
    table = Table("the times asked for", cells.to_frame(column), "item")
    hints = like.settled if like else {}
    table.find_marks(reading.decimal, hints)
    try:
        times = read_times(table, [column], reading, hints)
    except InputError:
        if not reading.time_format:
            raise
        times = read_times(table, [column], SeriesReading(), {})  # such as a datetime
    if like is None or known is None:
        return times.values
    numeric = mostly(is_number, table.sample(column))
    if column == "time" and times.values.dtype.kind == "M" and numeric:
        return table.numbers(column)  # it only looked like 20200131
    if times.values.dtype != known.dtype or (times.zone and not like.zone):
        advice = ", with no offset" if times.zone else ""
        raise InputError(
            f"The time {as_text(cells)[0]!r:.60} is not of the kind that {like.name} has. Write it "
            f"like {format_times(known[-1], like.zone)[0]}{advice}."
        )
    return to_utc(times.values, like.zone) if like.zone and not times.zone else times.values
