"""Reads a column of written times."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NoReturn

import numpy as np

from keras_seq.data.series.cells import Place, coded, is_missing
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.spellings import Day, clock_of, day_of, split
from keras_seq.data.series.zones import offset_name
from keras_seq.errors import InputError

_LAST_SHORT_YEAR = 2040


@dataclass
class Times:
    values: np.ndarray  # datetime64[us], in UTC if there is a zone, or float64
    zone: str | None = None
    settled: dict[str, Any] = field(default_factory=dict)


def read_dates(
    cells: np.ndarray, reading: SeriesReading, hints: Mapping[str, Any], place: Place
) -> Times:
    if reading.time_format:
        return _by_format(cells, reading.time_format, place)
    # Days and times of day both repeat, so each is read once.
    days: dict[str, int] = {}
    clocks: dict[str, int] = {}
    codes = (
        (days.setdefault(day, len(days)), clocks.setdefault(clock, len(clocks)))
        for day, clock in map(split, cells)
    )
    day, clock = np.fromiter(codes, (np.int64, 2), len(cells)).T
    written, of_day = list(map(day_of, days)), list(map(clock_of, clocks))
    unread = np.array([x is None for x in written])[day] | np.array([not x for x in of_day])[clock]
    _refuse(unread, cells, place)
    dates, day_first = _calendar(list(filter(None, written)), day, cells, reading, hints, place)
    since, offsets = np.array(of_day, float)[clock].T
    values = dates + since.astype("m8[us]")
    settled = {} if day_first is None else {"day_first": day_first}
    if (naive := np.isnan(offsets)).all():
        return Times(values, None, settled)
    fault = "has no offset from UTC, and other times have one. Give one to all or to none."
    _refuse(naive, cells, place, fault)
    values -= offsets.astype("m8[m]")
    return Times(values, offset_name(int(offsets[values.argmax()])), settled)


def _calendar(
    days: list[Day],
    codes: np.ndarray,
    cells: np.ndarray,
    reading: SeriesReading,
    hints: Mapping[str, Any],
    place: Place,
) -> tuple[np.ndarray, bool | None]:
    """Each row's date, and whether days come first if that matters."""
    year = _centuries(x.year for x in days if x.short)
    days = [x._replace(year=year[x.year]) if x.short else x for x in days]
    swapped = ((x.year, x.day, x.month) if x.either else x[:3] for x in days)
    ways = {False: _dates(x[:3] for x in days)[codes], True: _dates(swapped)[codes]}
    wrong = {way: np.isnat(dates) for way, dates in ways.items()}
    if all(x.either and x.short for x in days):
        turned = _dates((2000 + x.month, x.day, x.year % 100) for x in days)
        spans = [np.ptp(x) for x in ways.values() if not np.isnat(x).any()]
        if reading.day_first is None and spans and np.ptp(turned) * 20 < min(spans):
            fault = "may start with its year or end with it. Set time_format, such as '%y-%m-%d', "
            refuse_time(cells[0], place(0), fault + "or day_first.")
    _refuse(wrong[False] & wrong[True], cells, place)
    first = reading.day_first
    if first is None and (wrong[False].any() or wrong[True].any()):
        first = bool(wrong[False].sum() > wrong[True].sum())
    if first is None and (first := hints.get("day_first")) is None:
        fault = "may have its day or its month first. Set day_first to True or False."
        _refuse(ways[False] != ways[True], cells, place, fault)
        return ways[False], None
    fault = (
        f"is no date with the {'day' if first else 'month'} first. Correct it, or set day_first."
    )
    _refuse(wrong[first], cells, place, fault)
    return ways[first], first if any(x.either for x in days) else None


def _centuries(short_years: Iterable[int]) -> dict[int, int]:
    """The years in full, as close together as they can be."""
    if not (years := sorted(set(short_years))):
        return {}
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    full = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - last) % 100
    return {year: full - (last - year) % 100 for year in years}


def _dates(days: Iterable[tuple[int, ...]]) -> np.ndarray:
    def checked(day: tuple[int, ...]) -> date | None:
        with suppress(ValueError):
            return date(*day)
        return None

    return np.array(list(map(checked, days)), "M8[D]")


def _by_format(cells: np.ndarray, pattern: str, place: Place) -> Times:
    import pandas as pd

    codes, texts = coded(cells)
    try:
        found = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    except Exception as error:  # the pattern becomes a regular expression, with its own errors
        raise InputError(
            f"time_format={pattern!r} cannot be used ({error}). Correct it."
        ) from error
    values = found.tz_localize(None).to_numpy("M8[us]")[codes]
    _refuse(
        np.isnat(values), cells, place, f"does not fit time_format={pattern!r}. Correct either."
    )
    offset = pd.to_datetime(cells[values.argmax()], format=pattern).utcoffset()
    return Times(values, None if offset is None else offset_name(int(offset.total_seconds()) // 60))


def _refuse(bad: np.ndarray, cells: np.ndarray, place: Place, fault: str = "") -> None:
    if bad.any():
        refuse_time(cells[row := int(bad.argmax())], place(row), fault)


def refuse_time(cell: str, place: str, fault: str = "") -> NoReturn:
    if is_missing(cell):
        raise InputError(f"{place}: the time is missing. Fill it in, or remove the row.")
    fault = fault or (
        "cannot be read as a time. Write it like 2020-01-31 15:00, or remove the row. If the whole "
        "column is like it, set time_format or time_column."
    )
    raise InputError(f"{place}: {cell!r:.60} {fault}")
