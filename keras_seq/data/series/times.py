"""Reads times from the columns of a sheet, or from what a user asks for."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from keras_seq.data.checks import mostly
from keras_seq.data.series import names
from keras_seq.data.series.cells import (
    TEXT,
    as_cells,
    as_text,
    is_number,
    map_cells,
    normalize_labels,
)
from keras_seq.data.series.dates import (
    Times,
    is_clock,
    is_date,
    parse_clock,
    read_dates,
    refuse_time,
)
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.roles import are_clocks, are_numeric_dates, parse_time_part
from keras_seq.data.series.sheet import Records, Sheet
from keras_seq.data.series.zones import format_times, to_utc
from keras_seq.errors import InputError

_SERIAL_ZERO, _SERIALS = np.datetime64("1899-12-30", "us"), (18_000, 73_000)  # 1949 to 2099
_IN_ORDER = ["year", "month", "day", "hour", "minute", "second"]


def read_times(
    sheet: Sheet, columns: list[str], reading: SeriesReading, hints: Mapping[str, Any]
) -> Times:
    cells = sheet[column := columns[0]]
    numeric = mostly(is_number, samples := sheet.sample(column))
    if len(columns) > 1:
        texts = (_join_columns if reading.time_format else _assemble_times)(sheet, columns)
        times = read_dates(texts, reading, hints, sheet.place)
    elif cells.dtype.kind == "M":
        times = Times(cells, sheet.zones.get(column))
    elif not reading.time_format and mostly(is_clock, samples):
        times = Times(_unwrap_midnight(map_cells(_parse_seconds, cells, float)))
    elif reading.time_format or not numeric or are_numeric_dates(column, samples):
        texts = normalize_labels(cells) if numeric else as_text(cells)
        times = read_dates(texts, reading, hints, sheet.place)
    else:
        times = Times(_serials_as_dates(column, sheet.numbers(column)))
    for row in np.flatnonzero(np.isnan(times.values))[:1]:
        refuse_time(str(cells[row]), sheet.place(row))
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


def _join_columns(sheet: Sheet, columns: list[str]) -> np.ndarray:
    """Dates come first, and then times of day."""
    columns = sorted(columns, key=lambda x: mostly(is_clock, sheet.sample(x)))
    days = (sheet[x].astype("M8[D]") if sheet[x].dtype.kind == "M" else sheet[x] for x in columns)
    first, *rest = map(normalize_labels, days)
    for column, cells in zip(columns, [first, *rest], strict=True):
        for row in np.flatnonzero(cells == "")[:1]:
            refuse_time("", f"{sheet.place(row)}, column {column!r}")
    return sum((" " + cells for cells in rest), first)


def _assemble_times(sheet: Sheet, columns: list[str]) -> np.ndarray:
    """Each row's time as one text, from its parts and from whole dates and times of day."""
    clocks = [x for x in columns if are_clocks(x, sheet.sample(x))]
    dates = [x for x in columns if x not in clocks and _holds_dates(sheet.sample(x))]
    rest = [x for x in columns if x not in dates + clocks]
    roles = [names.PARTS.get(names.key(x), "") for x in rest]
    if not all(roles):  # the order tells what the names do not
        roles = _IN_ORDER[3 * len(dates) :]
    parts = {}
    for role, column in zip(roles, rest, strict=False):
        parts[role] = map_cells(partial(parse_time_part, role), as_text(sheet[column]), TEXT)
        for row in np.flatnonzero(parts[role] == "")[:1]:
            refuse_time(as_text(sheet[column])[row], f"{sheet.place(row)}, column {column!r}")
    if len(dates) + ("year" in parts) != 1 or len(parts) < len(rest):
        raise InputError(
            f"{sheet.name}: the columns {columns} do not make one time. Set time_column to a date "
            "and a time of day, or to the year, month, day and so on, or set time_format."
        )
    if dates:
        text = _join_columns(sheet, dates)
    elif "doy" in parts:
        text = as_text(parts["year"].astype("U4").astype("M8[D]") + (parts["doy"].astype(int) - 1))
    else:
        signs = {"quarter": "-Q", "month": "-", "week": "-W", "day": "-"}
        text = sum((sign + parts[x] for x, sign in signs.items() if x in parts), parts["year"])
    if "hour" in parts:
        minute, second = parts.get("minute", "00"), parts.get("second", "00")
        text += " " + parts["hour"] + ":" + minute + ":" + second
    return text + " " + _join_columns(sheet, clocks) if clocks else text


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
    sheet = Sheet("the times asked for", [column], [cells], np.arange(len(cells)), "item")
    hints = like.settled if like else {}
    sheet.find_marks(reading.decimal, hints.get("decimal"))
    try:
        times = read_times(sheet, [column], reading, hints)
    except InputError:
        if not reading.time_format:
            raise
        times = read_times(sheet, [column], SeriesReading(), {})  # such as a datetime
    if like is None or known is None:
        return times.values
    numeric = mostly(is_number, sheet.sample(column))
    if column == "time" and times.values.dtype.kind == "M" and numeric:
        return sheet.numbers(column)  # it only looked like 20200131
    if times.values.dtype != known.dtype or (times.zone and not like.zone):
        advice = ", with no offset" if times.zone else ""
        raise InputError(
            f"The time {as_text(cells)[0]!r:.60} is not of the kind that {like.name} has. Write it "
            f"like {format_times(known[-1], like.zone)[0]}{advice}."
        )
    return to_utc(times.values, like.zone) if like.zone and not times.zone else times.values
