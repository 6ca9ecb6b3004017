"""Finds the columns that plainly hold times, by their contents or by their names."""

import re
from itertools import pairwise

from keras_seq.data.series import names
from keras_seq.data.series.cells import label, mostly, sample
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.series.spellings import MONTHS, is_clock, is_date, split

Samples = dict[str, list[str]]  # some cells of each column

_DIGITS = re.compile(
    r"(1[6-9]|2[01])\d\d(\.?(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?)"
)
_DOTTED = re.compile(r"[0-2]?\d\.[0-5]\d\.[0-5]\d")
_DAYS = ("month", "day"), ("doy",)
_LONGER = ("week",), ("month",), ("quarter",), ()


def find_time_columns(sheet: Sheet, columns: list[str], formatted: bool) -> list[str]:
    cells = {x: sample(sheet[x]) for x in columns}
    columns = sorted(columns, key=lambda x: (_rank(x), -len(set(cells[x])) * sheet.named))
    named = [x for x in columns if names.key(x) in names.TIME and cells[x] and x != "T"]
    parts = _parts(cells)
    clock = _time_of_day(cells, parts, sheet.named)
    for column in columns:
        timely = _rank(column) < _rank("") or (column == "0" and sheet.separator)
        digits = timely and column != parts.get("year") and are_digits(column, cells[column])
        if digits or (sheet[column].dtype.kind in "MT" and mostly(is_date, cells[column])):
            timed = any(split(x)[1].strip("0:.") for x in cells[column])
            return [column] if timed else [column, *clock]
    if "year" in parts and are_digits("year", cells[parts["year"]]):
        group = next(x for x in _DAYS + _LONGER if all(part in parts for part in x))
        if group or not named:
            return [parts[x] for x in ("year", *group)] + (clock if group in _DAYS else [])
    if not sheet.named and sheet.separator and len(cells) > 1 and _are_years(cells.get("0", [])):
        return ["0"]
    if formatted:
        return (named or [x for x in cells if not mostly(is_number, cells[x])] or [*cells])[:1]
    return (named or [x for x in [*cells][:1] if mostly(is_clock, cells[x])])[: len(cells) > 1]


def _are_years(cells: list[str]) -> bool:
    years = [int(x) for x in cells if re.fullmatch(r"1[6-9]\d\d|20\d\d", x)]
    return len(cells) == len(years) > 2 and all(b == a + 1 for a, b in pairwise(years))


def _rank(column: str) -> int:
    usual = names.TIME + names.PERIOD
    if (key := names.key(column)) in usual:
        return usual.index(key)
    return len(usual) + (not re.search(r"(^|_)(date|time|timestamp)(_|$)", key))


def _parts(cells: Samples) -> dict[str, str]:
    """The column of the year, that of the month, and so on."""
    found = {}
    for column in reversed(cells):
        part = names.PARTS.get(names.key(column), "")
        if part and any(part_of_time(part, x) for x in cells[column]):
            found[part] = column
    return found


def _time_of_day(cells: Samples, parts: dict[str, str], named: bool) -> list[str]:
    for column in cells:
        if (names.key(column) in names.CLOCK or not named) and are_clocks(column, cells[column]):
            return [column]
    finer = [x for x in ("hour", "minute", "second") if x in parts and "hour" in parts]
    # Beside an hour, "min" may as well be the least reading.
    return [parts[x] for x in finer if "max" not in map(names.key, cells) or x == "hour"]


def part_of_time(part: str, cell: str) -> str:
    """Two digits or more for 5, 5.0, M05 or May, and nothing for other text."""
    text = (label(cell) or "").lower().rstrip(".")
    if part == "month" and text in MONTHS:
        return f"{MONTHS[text]:02}"
    match = re.fullmatch(rf"{part[0]}?(\d{{1,4}})", text)
    return f"{int(match[1]):0{1 if part == 'quarter' else 2}}" if match else ""


def are_clocks(column: str, cells: list[str]) -> bool:
    """Times of day. Only the column's name tells 18.10.05 from a date."""
    dotted = names.key(column) in names.CLOCK and mostly(_DOTTED.fullmatch, cells)
    return dotted or mostly(is_clock, cells)


def are_digits(column: str, cells: list[str]) -> bool:
    """Numbers that are dates: 20200131, 202001 or, under a name that says so, 2020."""
    key, numbers = names.key(column), [label(x) or "" for x in cells if is_number(x)]
    yearly = key in (*names.DATE, "period", "ds") or names.PARTS.get(key) == "year"
    if yearly and mostly(re.compile(r"[12]\d{3}").fullmatch, numbers):
        return all(map(str.isdigit, numbers))
    if numbers and len(numbers[0]) == 10 and not re.search("date|hour", key):
        return False  # Unix seconds
    return bool(numbers) and sum(not _DIGITS.fullmatch(x) for x in numbers) <= len(numbers) // 50
