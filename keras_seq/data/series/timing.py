"""Finds the columns that hold a sheet's times, and reads them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from keras_seq.data.series import names
from keras_seq.data.series.cells import (
    TEXT,
    as_text,
    each,
    is_missing,
    label,
    mostly,
    sample,
)
from keras_seq.data.series.dates import Times, read_dates, refuse_time
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.series.spellings import MONTHS, clock_of, is_clock, is_date, split
from keras_seq.errors import InputError

_YEAR = r"[12]\d{3}"
_DIGITS = re.compile(
    r"(1[6-9]|2[01])\d\d(\.?(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?)"
)
_CALENDAR = ("year", "date", "period", "datum", "ds", "fecha")  # names under which 2020 is a year


def find_time_columns(sheet: Sheet, reading: SeriesReading, columns: list[str]) -> list[str]:
    """Those that plainly hold times, by their contents or by their names."""
    keys = {x: names.key(x) for x in columns}
    cells = {x: sample(sheet[x]) for x in columns}
    rank = {x: names.TIME.index(keys[x]) for x in columns if keys[x] in names.TIME}
    timely = sorted(rank, key=rank.__getitem__)
    timely += [
        x
        for x in columns
        if x not in rank and re.search(r"(^|_)(date|timestamp)(_|$)|^time_", keys[x])
    ]
    ordered = timely + [x for x in columns if x not in timely]
    parts = {
        part: x
        for x in reversed(columns)
        if (part := names.PARTS.get(keys[x]))
        and mostly(lambda y: _part(part, y) is not None, cells[x])
    }
    dates = [
        x
        for x in ordered
        if mostly(is_date, cells[x])
        or (
            (x in timely or keys[x] in names.PERIOD or (x == "0" and sheet.separator))
            and _are_digits(x, cells[x])
        )
    ]
    clocks = [x for x in ordered if mostly(is_clock, cells[x])]
    clock = [x for x in clocks if x in timely or keys[x] in ("hour", "uhrzeit") or not sheet.named][
        :1
    ]
    clock = clock or [
        parts[x] for x in ("hour", "minute", "second") if x in parts and "hour" in parts
    ]
    if dates := [x for x in dates if x != parts.get("year")]:
        timed = any(split(x)[1].strip("0:.") for x in cells[dates[0]])
        return dates[:1] + ([] if timed else clock)
    if "year" in parts and mostly(
        lambda x: re.fullmatch(_YEAR, label(x) or ""), cells[parts["year"]]
    ):
        for group in ("month", "day"), ("doy",), ("week",), ("month",), ("quarter",):
            if all(x in parts for x in group):
                return [parts[x] for x in ("year", *group)] + (clock if group[-1][0] == "d" else [])
        return [x for x in timely if x in rank][:1] or [parts["year"]]
    if reading.time_format:
        return (timely or [x for x in columns if not mostly(is_number, cells[x])] or columns)[:1]
    found = [x for x in timely if x in rank and cells[x] and x != "T"]  # T is a temperature
    return (found or [x for x in clocks if x == columns[0]])[:1] if len(columns) > 1 else []


def _are_digits(column: str, cells: list[str]) -> bool:
    """Numbers that are dates: 20200131, 202001 or, under a name that says so, 2020."""
    cells = [label(x) or "" for x in cells]
    if names.key(column) in _CALENDAR or names.PARTS.get(names.key(column)) == "year":
        if mostly(lambda x: re.fullmatch(_YEAR, x), cells) and all(map(str.isdigit, cells)):
            return True
    if cells and len(cells[0]) == 10 and not re.search("date|hour", column.lower()):
        return False  # Unix seconds
    return bool(cells) and sum(not _DIGITS.fullmatch(x) for x in cells) <= len(cells) // 50


def read_times(
    sheet: Sheet,
    columns: list[str],
    reading: SeriesReading,
    hints: Mapping[str, Any],
    numbers: Callable[[str], np.ndarray],
) -> Times:
    cells = sheet[first := columns[0]]
    if len(columns) > 1:
        times = read_dates(_assembled(sheet, columns, reading), reading, hints, sheet.place)
    elif cells.dtype.kind == "M":
        times = Times(cells, sheet.zones.get(first))
    elif not reading.time_format and mostly(is_clock, some := sample(cells)):
        times = Times(each(_seconds, cells, float))
    elif reading.time_format or _are_digits(first, some) or not mostly(is_number, some):
        whole = (
            each(lambda x: label(x) or "", as_text(cells), TEXT)
            if mostly(is_number, sample(cells))
            else as_text(cells)
        )
        times = read_dates(whole, reading, hints, sheet.place)
    else:
        times = Times(numbers(first))
    for row in np.flatnonzero(np.isnan(times.values))[:1]:
        refuse_time(str(cells[row]), sheet.place(row))
    return times


def _seconds(cell: str) -> float:
    found = clock_of(cell.lower()) if is_clock(cell) else None
    return found[0] / 1e6 if found else np.nan


def _part(part: str, cell: str) -> int | None:
    text = (label(cell) or "").lower().rstrip(".")
    if part == "month" and text in MONTHS:
        return MONTHS[text]
    match = re.fullmatch(rf"{part[0]}?(\d{{1,4}})", text)  # such as Q1, M01 or W05
    return int(match[1]) if match else None


def _assembled(sheet: Sheet, columns: list[str], reading: SeriesReading) -> np.ndarray:
    """Each row's time as one text."""
    roles = [names.PARTS.get(names.key(x)) for x in columns]
    if (
        not reading.time_format
        and not any(roles)
        and all(mostly(is_number, sample(sheet[x])) for x in columns)
    ):
        whole = _are_digits(columns[0], sample(sheet[columns[0]]))
        roles = [None, "hour"] if whole else ["year", "month", "day", "hour", "minute", "second"]
    days, clocks, parts = [], [], {}
    for column, role in zip(columns, roles + [None] * len(columns), strict=False):
        cells, some = sheet[column], sample(sheet[column])
        if cells.dtype.kind == "M":
            cells = cells.astype("M8[D]")
        cells = as_text(cells)
        if reading.time_format or not role or mostly(lambda x: is_date(x) or is_clock(x), some):
            (clocks if mostly(is_clock, some) and not reading.time_format else days).append(cells)
        else:
            parts[role] = each(
                lambda x, role=role: f"{-1 if (y := _part(role, x)) is None else y:02}", cells, TEXT
            )  # type: ignore[misc]
        bad = each(is_missing, cells, bool) | (parts[role] == "-1" if role in parts else False)
        for row in np.flatnonzero(bad)[:1]:
            refuse_time(cells[row], f"{sheet.place(row)}, column {column!r}")
    if "doy" in parts and "year" in parts:
        start = parts.pop("year").astype("U4").astype("M8[D]")
        days.append(as_text(start + (parts.pop("doy").astype(int) - 1)))
    elif "year" in parts:
        signs = {"quarter": "-Q", "month": "-", "week": "-W", "day": "-"}
        days.append(
            sum((sign + parts[x] for x, sign in signs.items() if x in parts), parts["year"])
        )
    if "hour" in parts:
        clocks.append(
            parts["hour"] + ":" + parts.get("minute", "00") + ":" + parts.get("second", "00")
        )
    if not days:
        raise InputError(
            f"{sheet.name}: the columns {columns} make no date. Set time_column to a date and a "
            "time of day, or to the year, month, day and so on."
        )
    return sum((" " + cells for cells in days[1:] + clocks), days[0])
