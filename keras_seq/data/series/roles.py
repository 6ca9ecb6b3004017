"""Finds which columns hold the times, identify the series, or only number the rows."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from keras_seq.data.checks import mostly
from keras_seq.data.series import names
from keras_seq.data.tables.cells import is_text, match_cells, normalize_label
from keras_seq.data.tables.dates import MONTHS, is_clock, is_date, split_time
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.roles import Role
from keras_seq.data.tables.table import Table

Samples = dict[str, list[str]]  # some cells of each column

_IDS = Role("ids", "id_column", names.ID, names.key)
_DIGITS = re.compile(
    r"(1[6-9]|2[01])\d\d(\.?(0[1-9]|1[0-2])|(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?)"
)
_DAY = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d)?)?")
_DOTTED = re.compile(r"[0-2]?\d\.[0-5]\d\.[0-5]\d")
_MIN_COUNTED = 20  # steps of one, to tell a counter from a reading without its name
_DAYS = ("month", "day"), ("doy",)
_LONGER = ("week",), ("month",), ("quarter",), ()


def find_time_columns(table: Table, columns: list[str], formatted: bool) -> list[str]:
    cells = {x: table.sample(x) for x in columns}
    columns = sorted(columns, key=lambda x: (_rank_name(x), -len(set(cells[x])) * table.named))
    named = [x for x in columns if names.key(x) in names.TIME and cells[x] and x != "T"]
    parts = _find_parts(cells)
    clock = _find_time_of_day(cells, parts, table.named)
    for column in columns:
        named_as_time = _rank_name(column) < _rank_name("") or (column == "0" and table.separator)
        may_be_digits = named_as_time and column != parts.get("year")
        digits = may_be_digits and are_numeric_dates(column, cells[column])
        if digits or (table[column].dtype.kind not in "iuf" and mostly(is_date, cells[column])):
            timed = any(split_time(x)[1].strip("0:.") for x in cells[column])
            return [column] if timed else [column, *clock]
    if "year" in parts and are_numeric_dates("year", cells[parts["year"]]):
        group = next(x for x in _DAYS + _LONGER if all(part in parts for part in x))
        if group or not named:
            return [parts[x] for x in ("year", *group)] + (clock if group in _DAYS else [])
    if not table.named and table.separator and len(cells) > 1 and _are_years(cells.get("0", [])):
        return ["0"]
    days = [x for x in columns if len(set(cells[x])) > 2 and all(map(_DAY.fullmatch, cells[x]))]
    if (
        days
        and not named
        and len(cells) > 1
        and not any(names.key(x) in names.PERIOD for x in cells)
    ):
        return [days[0], *clock]  # whatever its name, no reading looks so
    if formatted:
        return (named or [x for x in cells if not mostly(is_number, cells[x])] or [*cells])[:1]
    return (named or [x for x in [*cells][:1] if mostly(is_clock, cells[x])])[: len(cells) > 1]


def _are_years(cells: list[str]) -> bool:
    years = [int(x) for x in cells if re.fullmatch(r"1[6-9]\d\d|20\d\d", x)]
    return len(cells) == len(years) > 2 and all(b == a + 1 for a, b in pairwise(years))


def _rank_name(column: str) -> int:
    usual = names.TIME + names.PERIOD
    if (key := names.key(column)) in usual:
        return usual.index(key)
    return len(usual) + (not re.search(r"(^|_)(date|datum|time|timestamp)(_|$)", key))


def _find_parts(cells: Samples) -> dict[str, str]:
    """The column of the year, that of the month, and so on."""
    parts: dict[str, str] = {}
    for column in reversed(cells):
        part = names.PARTS.get(names.key(column), "")
        if part and any(parse_time_part(part, x) for x in cells[column]):
            if part == "month" and names.key(parts.get(part, "")) == "mm":
                parts["minute"] = parts[part]  # as in YY MM DD hh mm
            parts[part] = column
    return parts


def _find_time_of_day(cells: Samples, parts: dict[str, str], named: bool) -> list[str]:
    for column in cells:
        if (names.key(column) in names.CLOCK or not named) and are_clocks(column, cells[column]):
            return [column]
    finer = [x for x in ("hour", "minute", "second") if x in parts and "hour" in parts]
    # Beside an hour, "min" may as well be the least reading.
    return [parts[x] for x in finer if "max" not in map(names.key, cells) or x == "hour"]


def parse_time_part(part: str, cell: str) -> str:
    """The zero-padded number in 5, 5.0, M05 or May, or an empty string for other text."""
    text = normalize_label(cell).lower().rstrip(".")
    if part == "month" and text in MONTHS:
        return f"{MONTHS[text]:02}"
    match = re.fullmatch(rf"{part[0]}?(\d{{1,4}})", text)
    return f"{int(match[1]):0{1 if part == 'quarter' else 2}}" if match else ""


def are_clocks(column: str, cells: list[str]) -> bool:
    """Whether the cells are times of day. Only the column's name tells 18.10.05 from a date."""
    dotted = names.key(column) in names.CLOCK and mostly(_DOTTED.fullmatch, cells)
    return dotted or mostly(is_clock, cells)


def are_numeric_dates(column: str, cells: list[str]) -> bool:
    """Numbers that are dates: 20200131, 202001 or, under a name that says so, 2020."""
    key, numbers = names.key(column), [normalize_label(x) for x in cells if is_number(x)]
    yearly = key in (*names.DATE, "period", "ds") or names.PARTS.get(key) == "year"
    if yearly and mostly(re.compile(r"[12]\d{3}").fullmatch, numbers):
        return all(map(str.isdigit, numbers))
    if numbers and len(numbers[0]) == 10 and numbers[0] < "19" and not re.search("date|hour", key):
        return False  # Unix seconds
    return bool(numbers) and sum(not _DIGITS.fullmatch(x) for x in numbers) <= len(numbers) // 50


def find_id_column(table: Table, taken: list[str]) -> str | None:
    """A column with a common name for ids, whose values repeat."""
    free = [x for x in table.columns if x not in taken]
    repeating = [
        x
        for x in free
        if names.key(x) in names.ID
        and len(table.parts) <= table[x].nunique(dropna=False) < len(table)
        and could_be_ids(table.sample(x))
    ]
    return next(iter(_IDS.find_named(repeating)), None) if len(table.columns) > 1 else None


def guess_id_column(table: Table, columns: list[str], times: np.ndarray) -> str | None:
    """A column with just enough values to tell apart the rows that share a time."""
    max_ids = min(2 * np.unique(times, return_counts=True)[1].max(), len(table) / 2)
    for column in columns:
        if names.key(column) not in names.PERIOD and could_be_ids(table.sample(column)):
            codes, labels = pd.factorize(table[column], use_na_sentinel=False)
            if len(labels) <= max_ids and _are_unique(codes, times):
                return column
    return None


def find_periods(
    table: Table, columns: list[str], id_column: str | None, repeats: bool
) -> list[str]:
    """A column such as day or step, unless its values repeat in a cycle, as weekdays do."""
    keys = {names.key(x): x for x in columns}
    for column in (keys[x] for x in names.PERIOD if x in keys and len(columns) > 1):
        if mostly(is_number, table.sample(column)):
            times = pd.factorize(table[column])[0]
            series = pd.factorize(table[id_column])[0] if id_column else table.part
            series = np.zeros_like(times) if series is None else series
            is_time = (repeats and series.any()) or _are_unique(series, times)
            if is_time or guess_id_column(table, columns, times):
                return [column]
    return []


def find_counters(table: Table, columns: list[str], series: np.ndarray | None) -> list[str]:
    """The columns that number the rows of the table, or those of each of its `series`."""
    named = [x for x in columns if _is_named_counter(table, x)][: len(columns) - 1]
    rest = [x for x in columns if x not in named]
    # The first rows rule out nearly every column, which saves parsing it here.
    exact = [
        x
        for x in rest
        if table.named
        and all(_counts_exactly(table[x].iloc[:n], series) for n in (1000, len(table)))
    ]
    has_readings = exact and any(table.is_numeric(x) for x in rest if x not in exact)
    return named + exact if has_readings else named


def _counts_exactly(cells: pd.Series, series: np.ndarray | None) -> bool:
    """Whether each row is one more than the last, or in a reversed table one less."""
    if (values := _parse_counts(cells)) is None:
        return False
    steps = [np.diff(values)]
    if series is not None:
        steps.append(pd.Series(values).groupby(series[: len(values)]).diff().dropna().to_numpy())
    return any(len(x) >= _MIN_COUNTED and abs(x[0]) == 1 and (x == x[0]).all() for x in steps)


def _parse_counts(cells: pd.Series) -> np.ndarray | None:
    """None unless all are whole numbers from 0 up."""
    if is_text(cells):
        if not match_cells(cells, r"\d{1,99}([.,]00?)?").all():
            return None
        cells = cells.str.replace(",", ".").astype("float64[pyarrow]")
    elif cells.dtype.kind == "M" or not ((cells >= 0) & (cells % 1 == 0)).all():
        return None
    return cells.to_numpy(float)


def _is_named_counter(table: Table, column: str) -> bool:
    unnamed = column == "0" == table.columns[0] and table.separator is not None
    if not unnamed and names.key(column) not in names.COUNTER:
        return False
    if (values := _parse_counts(table[column])) is None:
        return False
    # Rows may have been moved or dropped, and each file or series may count from the start.
    steps, restarts = np.diff(values), values[1:] <= 1
    if not table.named:
        return len(values) > 2 and bool((steps == 1).any() and ((steps == 1) | restarts).all())
    steps = np.diff(np.sort(values)) if _are_unique(values) else steps[~restarts]
    return (
        (unnamed and "1" not in table.columns)
        or bool((steps == 1).sum() > 0.9 * len(steps))
        or len(values) == 1
    )


def could_be_ids(cells: list[str]) -> bool:
    """Numbers with fractions are measurements."""
    return not mostly(re.compile(r"-?\d*[.,]0*[1-9]\d*").fullmatch, cells)


def _are_unique(*keys: np.ndarray) -> bool:
    return not pd.DataFrame(dict(enumerate(keys))).duplicated().any()
