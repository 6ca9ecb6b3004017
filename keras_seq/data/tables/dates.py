"""Parses dates and times of day: one at a time, and then a column, which settles their order."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from keras_seq.data.tables.cells import Place, cast_cells, factorize, is_missing, slices
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.zones import offset_name
from keras_seq.errors import InputError

_MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|of|at|de)\b"
    r"|(?<=\d)(?:st|nd|rd|th|t)\b|[年月日]"
)
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*(?:([ap])\.?m\.?)?"
    rf"\s*({'|'.join(_ZONES)})?\s*(?:([-+])(\d\d?):?(\d\d)?)?(?:\s*[(\[].*[)\]]| utc)?"
)
_CLOCK_START = re.compile(
    r"(?<![^\s_t:,])\d\d?(?::\d\d|\s*[ap]\.?m\b)|(?<=\dt)\d|(?<=\d )\d\d?[.h]\d\d(?:\.\d\d)?$"
)
_MAX_CHARACTERS = 100
_COMPACT = re.compile(r"(\d{8})[ _]?(\d\d(?:\d\d){0,2})")
_YEAR_LAST = re.compile(r"(.*:\d\d.*) (\d{4})")  # as ctime writes it

_PLAIN_CLOCK = r"^(?P<day>[^:]*[ T])(?P<clock>\d\d?:\d\d[^ ]*(?: [AP]M)?)$"

_LAST_SHORT_YEAR = 2040
_FIRST_DAY = np.datetime64("0001-01-01")

Refuse = Callable[..., None]  # raises for the first row of a mask, with an optional fault


class Day(NamedTuple):
    year: int
    month: int
    day: int
    either: bool = False  # the month and the day may be the other way round
    short: bool = False  # the year lacks its century


def split_time(cell: str) -> tuple[str, str]:
    """Split a cell into its date and its time of day."""
    if len(cell) > _MAX_CHARACTERS:
        return "?", ""
    text = cell.lower()
    if start := _CLOCK_START.search(text):
        day, clock = text[: start.start()], text[start.start() :]
        if late := _YEAR_LAST.fullmatch(clock):
            return day + late[2], late[1]
        return day, clock
    return (match[1], match[2]) if (match := _COMPACT.fullmatch(text)) else (text, "")


def _compile_shapes(*spellings: str) -> list[re.Pattern[str]]:
    """Each capital stands for a number. Z is a year of 2 or 4 digits, and E a month or day."""
    fields = {"Y": r"y>\d{4}", "Z": r"y>\d\d|\d{4}", "Q": "q>[1-4]", "N": r"m>\d\d"}
    fields |= {letter: rf"{letter.lower()}>\d\d?" for letter in "MDEW"}
    return [re.compile(re.sub("[A-Z]", lambda x: f"(?P<{fields[x[0]]})", y)) for y in spellings]


_BESIDE_A_MONTH = _compile_shapes("Z", "D Z", "Y D")
_NUMBERED = _compile_shapes(
    "Y M D", "E D Z", "Y (m )?M", "M Y", "Y", r"YN((?=\d\d)D)?", "Y w W( D)?"
)
_NUMBERED += _compile_shapes("Z q(tr)? Q", "q Q Z", "Q q Z")


@lru_cache(1 << 12)
def parse_day(text: str) -> Day | None:
    """A month, a quarter or a week stands for its first day. The day may not exist."""
    parts = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", text))
    months = [MONTHS[part] for part in parts if part in MONTHS]
    rest = " ".join(part for part in parts if part not in MONTHS)
    matches = (shape.fullmatch(rest) for shape in (_BESIDE_A_MONTH if months else _NUMBERED))
    if len(months) > 1 or not (match := next(filter(None, matches), None)):
        return None
    values = {key: int(value) for key, value in match.groupdict().items() if value}
    year, day = values["y"], values.get("d", 1)
    if "w" in values:
        with suppress(ValueError):
            return Day(*date.fromisocalendar(year, values["w"], day).timetuple()[:3])
        return None
    month = months[0] if months else values.get("m", values.get("e", 3 * values.get("q", 1) - 2))
    return Day(year, month, day, "e" in values, len(match["y"]) == 2)


def parse_clock(text: str) -> tuple[int, int | None] | None:
    """Microseconds since midnight, and the offset from UTC in minutes if there is one."""
    if not (match := _CLOCK.fullmatch(text or "0")):
        return None
    hours, minutes, seconds, half, zone, sign, ahead, more = match.groups("")
    hour = int(hours) % 12 + {"a": 0, "p": 12}[half] if half else int(hours)
    minute, second = int(minutes or 0), float(seconds.replace(",", ".") or 0)
    microseconds = round(((hour * 60 + minute) * 60 + second) * 1e6)
    offset = (
        int(f"{sign}1") * (60 * int(ahead) + int(more or 0)) if sign else 60 * _ZONES.get(zone, 0)
    )
    if minute > 59 or second >= 61 or microseconds > 86_400e6 or abs(offset) > 18 * 60:
        return None
    return microseconds, offset if sign or zone else None


def is_date(cell: str) -> bool:
    """Whether the cell is written as a date, and could not be a number."""
    return not is_number(cell) and parse_day(split_time(cell)[0]) is not None


def is_clock(cell: str) -> bool:
    day, clock = split_time(cell)
    return not day and bool(clock) and parse_clock(clock) is not None


@dataclass
class Times:
    values: np.ndarray  # datetime64[us], in UTC if there is a zone, or float64
    zone: str | None = None
    settled: dict[str, Any] = field(default_factory=dict)  # day_first, if the dates showed it


def read_dates(
    cells: pd.Series, place: Place, pattern: str | None, day_first: bool | None, hint: bool | None
) -> Times:
    """`hint` is an earlier file's `day_first`, for a column that does not show its own."""

    def refuse(bad: np.ndarray, fault: str = "") -> None:
        for row in np.flatnonzero(bad)[:1]:
            refuse_time(cells.iloc[row], place(row), fault)

    if pattern:
        return _parse_with_format(cells, pattern, refuse)
    if (iso := cast_cells(cells, "M8[us]")) is not None and iso.min() >= _FIRST_DAY:
        return Times(iso)
    day, texts, clock, clock_texts = _split_column(cells)
    days = [parse_day(text) for text in texts]
    clocks = [parse_clock(text) for text in clock_texts]
    refuse(np.array([x is None for x in days])[day] | np.array([x is None for x in clocks])[clock])
    dates, day_first = _resolve_dates(
        list(filter(None, days)), day_first, hint, lambda bad, fault="": refuse(bad[day], fault)
    )
    settled = {} if day_first is None else {"day_first": day_first}
    microseconds, offsets = np.array(clocks, float).T
    values = dates.astype("M8[us]")[day]
    values += (microseconds - 60e6 * np.nan_to_num(offsets)).astype("m8[us]")[clock]
    if (naive := np.isnan(offsets)).all():
        return Times(values, None, settled)
    refuse(
        naive[clock],
        "has no offset from UTC, and other times have one. Give one to all or to none.",
    )
    return Times(values, offset_name(int(offsets[clock[values.argmax()]])), settled)


def _split_column(cells: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray, list[str]]:
    """Codes and distinct texts of the days, and of the times of day. Both repeat in a long log."""
    days: dict[str, int] = {}
    clocks: dict[str, int] = {}
    day_codes, clock_codes = [], []
    for some in (cells.iloc[rows] for rows in slices(cells)):
        parts = some.str.extract(_PLAIN_CLOCK)
        is_plain = np.asarray(parts["day"].notna())
        day_code, texts = factorize(parts["day"].where(is_plain, some))
        clock_code, plain = factorize(parts["clock"].fillna(""))
        split = list(map(split_time, texts))
        found = [*(x.lower() for x in plain), *(clock for _, clock in split)]
        clock_code = np.where(is_plain, clock_code, len(plain) + day_code)
        used = np.bincount(clock_code, minlength=len(found)) > 0
        numbers = [
            clocks.setdefault(x, len(clocks)) if y else 0 for x, y in zip(found, used, strict=True)
        ]
        clock_codes.append(np.array(numbers, np.int32)[clock_code])
        day_codes.append(
            np.array([days.setdefault(x, len(days)) for x, _ in split], np.int32)[day_code]
        )
    return np.concatenate(day_codes), list(days), np.concatenate(clock_codes), list(clocks)


def _resolve_dates(
    days: list[Day], first: bool | None, hint: bool | None, refuse: Refuse
) -> tuple[np.ndarray, bool | None]:
    """The dates, and whether days come first if that matters. `first` is the option."""
    year = _add_centuries(x.year for x in days if x.short)
    days = [x._replace(year=year[x.year]) if x.short else x for x in days]
    swapped = ((x.year, x.day, x.month) if x.either else x[:3] for x in days)
    by_order = {False: _make_dates(x[:3] for x in days), True: _make_dates(swapped)}
    wrong = {way: np.isnat(dates) for way, dates in by_order.items()}
    if all(x.either and x.short for x in days):
        year_first = _make_dates((2000 + x.month, x.day, x.year % 100) for x in days)
        spans = [np.ptp(x) for x in by_order.values() if not np.isnat(x).any()]
        if first is None and spans and np.ptp(year_first) * 20 < min(spans):
            fault = "may start with its year or end with it. Set time_format, such as '%y-%m-%d', "
            refuse(np.ones(len(days), bool), fault + "or day_first.")
    if len(days) > 2 and all(x.day == 1 and x.month == (x.year + 1) % 100 for x in days):
        refuse(np.ones(len(days), bool), "may be a month or a fiscal year. Write a year alone.")
    refuse(wrong[False] & wrong[True])
    if first is None and (wrong[False].any() or wrong[True].any()):
        first = bool(wrong[False].sum() > wrong[True].sum())
    if first is None and (first := hint) is None:
        fault = "may have its day or its month first. Set day_first to True or False."
        refuse(by_order[False] != by_order[True], fault)
        return by_order[False], None
    part = "day" if first else "month"
    refuse(wrong[first], f"is not a date with the {part} first. Correct it, or set day_first.")
    return by_order[first], first if any(x.either for x in days) else None


def _add_centuries(short_years: Iterable[int]) -> dict[int, int]:
    """Map two-digit years to the full years that lie closest together."""
    if not (years := sorted(set(short_years))):
        return {}
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    full = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - last) % 100
    return {year: full - (last - year) % 100 for year in years}


def _make_dates(days: Iterable[tuple[int, ...]]) -> np.ndarray:
    def make_date(day: tuple[int, ...]) -> date | None:
        with suppress(ValueError):
            return date(*day)
        return None

    return np.array(list(map(make_date, days)), "M8[D]")


def _parse_with_format(cells: pd.Series, pattern: str, refuse: Refuse) -> Times:
    parse = partial(pd.to_datetime, format=pattern, errors="coerce", utc=True)
    try:
        values = np.concatenate([parse(cells.iloc[x]).to_numpy("M8[us]") for x in slices(cells)])
    except Exception as error:  # the pattern becomes a regular expression, with its own errors
        raise InputError(
            f"time_format={pattern!r} cannot be used ({error}). Correct it."
        ) from error
    refuse(np.isnat(values), f"does not fit time_format={pattern!r}. Correct either.")
    offset = pd.to_datetime(cells.iloc[values.argmax()], format=pattern).utcoffset()
    return Times(values, None if offset is None else offset_name(int(offset.total_seconds()) // 60))


def refuse_time(cell: str, place: str, fault: str = "") -> NoReturn:
    if is_missing(cell):
        raise InputError(f"{place}: the time is missing. Fill it in, or remove the row.")
    fault = fault or (
        "cannot be read as a time. Write it like 2020-01-31 15:00, or remove the row. If the whole "
        "column is like it, set time_format or time_column."
    )
    raise InputError(f"{place}: {cell!r:.60} {fault}")
