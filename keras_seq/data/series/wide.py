"""Turns a table with a column for each time into one with a row for each time."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_seq.data.checks import mostly, warn
from keras_seq.data.series import names
from keras_seq.data.series.roles import are_numeric_dates, could_be_ids, parse_time_part
from keras_seq.data.tables.cells import TEXT, as_text, concat_cells, is_text
from keras_seq.data.tables.dates import MONTHS, is_clock, is_date, parse_clock
from keras_seq.data.tables.header import find_date_columns
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

# The parts of a time that the rows may hold, when the columns' names are that part.
_ROW_PARTS = {
    "year": ("month", "quarter", "day"),
    "date": ("time",),
    "quarter": ("year",),
    "month": ("year", "day"),
    "time": ("date",),
    "number": ("date", "year", "month"),
}
_PART_BY_COUNT = {4: "quarter", 12: "month", 52: "week", 53: "week"}  # of a year
_NUMBERED = re.compile(r"([^\W\d_]*)[ _.]?(\d{1,9})")
_STEP_PREFIXES = {"", "v", "d", "f", "t", "w", "day", "week", "month", "period", "step"}
_HOUR_PREFIXES = {"h", "hr", "he", "hh", "hour"}
_MIN_STEPS = 8
_MIDNIGHT = parse_clock("0:00")


class Melted(NamedTuple):
    table: Table
    time_columns: list[str]
    id_column: str | None


def melt(table: Table, forced: bool, id_column: str | None, dated: bool) -> Melted | None:
    """None if the table is not wide. Unless `forced`, the columns' names must show that it is.

    Without `dated`, the values are read row after row, with no times.
    """
    part, steps, prefix = _find_steps([x for x in table.columns if x != id_column], table, forced)
    others = [x for x in table.columns if x not in steps and x != id_column]
    held = {_find_part(table, x): x for x in reversed(others if steps else [])}
    periods = {x: held[x] for x in _ROW_PARTS.get(part, ()) if x in held}
    others = [x for x in others if x not in periods.values()]
    if part == "number" and periods:
        part = _name_numbered_part(periods, len(steps))
    id_column = id_column or (_find_ids(table, others, list(periods.values())) if steps else None)
    if part == "number":  # these may as well be sensors, unless each row has a name
        has_names = id_column is not None and not table.is_numeric(id_column)
        evident = prefix in _STEP_PREFIXES and len(steps) >= _MIN_STEPS and has_names
        evident = evident and not held.keys() & {"date", "time"}
    elif prefix is not None:
        evident = part == "hour" and prefix in _HOUR_PREFIXES and len(steps) in (24, 48)
    else:
        evident = bool(periods) or part in ("year", "date") or len(steps) >= 12
        first = table.columns[0]
        rows_have_times = held.get("date") == first or names.key(first) in names.TIME
        if part in ("year", "date") and rows_have_times:
            evident = False  # these are only names, such as of meters or cohorts
    if not (len(steps) > 1 and (evident or forced)):
        return None
    if not periods and id_column is None and len(table) > 1 and others:
        raise InputError(
            f"{table.name} has a column for each time, and no column tells its rows apart. "
            f"Add one with a name for each series. Or: {table.suggest_columns('id_column')}"
        )
    if left_out := [x for x in others if x != id_column]:
        warn(
            f"{table.name} has a column for each time, from {steps[0]!r} on. Its columns "
            f"{left_out!r:.200} are left out."
        )
    if not dated:
        is_period = periods or names.key(id_column or "") in names.PARTS
        return _stack(table, steps, {}, {}, None if is_period else id_column, bool(is_period))
    is_dated = bool(periods) or part in ("year", "date")
    part, labels = _label_steps(table, part, steps, numbered=prefix is not None)
    return _stack(
        table, steps, periods, {part: labels} if is_dated else {}, id_column, bool(periods)
    )


def _label_steps(
    table: Table, part: str, steps: list[str], numbered: bool
) -> tuple[str, list[str]]:
    """The part of a time that the columns hold, and each one's text for it."""
    if part == "hour" and len(steps) in (48, 96):
        return "time", [f"{x // 60}:{x % 60:02}" for x in range(0, 1440, 1440 // len(steps))]
    if numbered or part == "year":
        return part, [re.findall(r"\d+", x)[0] for x in steps]
    if part in ("time", "month", "quarter"):
        order: list[Any] = [parse_clock(x.lower()) or parse_time_part(part, x) for x in steps]
        if order[-1] == _MIDNIGHT and order[0] < order[1]:
            steps, order = [*steps[:-1], "24:00"], order[:-1]
        if order not in (sorted(order), sorted(order, reverse=True)):
            raise InputError(
                f"{table.name} has a column for each time, from {steps[0]!r} to {steps[-1]!r}, so "
                "a row runs into the next day or year, and may be named after either. To read the "
                "rows one after another without dates, set wide to True and time_column to []."
            )
    return part, steps


def _find_steps(
    columns: list[str], table: Table, forced: bool
) -> tuple[str, list[str], str | None]:
    """What part of a time the columns are, which they are, and the prefix of numbered ones."""
    if dates := find_date_columns(columns):
        return "date" if is_date(dates[0]) else "year", dates, None
    by_part = {
        "month": [x for x in columns if x.lower().rstrip(".") in MONTHS],
        "quarter": [x for x in columns if re.fullmatch("[Qq][1-4]", x)],
        "time": list(filter(is_clock, columns)),
    }
    for part, steps in by_part.items():
        if len(steps) > 3 and 2 * len(steps) > len(columns):
            return part, steps, None
    numbered = defaultdict(list)
    for match in filter(None, map(_NUMBERED.fullmatch, columns)):
        numbered[match[1].lower()].append(match)
    prefix, matches = max(numbered.items(), key=lambda x: len(x[1]), default=("", []))
    counts_up = all(int(b[2]) == int(a[2]) + 1 for a, b in pairwise(matches))
    if counts_up and 2 * len(matches) > len(columns) and (table.named or forced):
        steps = [match[0] for match in matches]
        first_holds_ids = steps[0] == columns[0] and not table.is_numeric(steps[0])  # as in M4
        return "number", steps[first_holds_ids:], prefix
    return "", [x for x in columns if forced and table.is_numeric(x)], None


def _find_part(table: Table, column: str) -> str:
    cells, by_name = table.sample(column), names.PARTS.get(names.key(column), "")
    by_name = by_name if table.is_numeric(column) else ""
    if mostly(lambda x: x.lower().rstrip(".") in MONTHS, cells):
        return "month"
    if mostly(re.compile("[Qq][1-4]").fullmatch, cells):
        return "quarter"
    if mostly(is_date, cells) or are_numeric_dates("", cells):
        return "date"
    unnamed_years = column == "0" and are_numeric_dates("year", cells)
    return "time" if mostly(is_clock, cells) else "year" if unnamed_years else by_name


def _name_numbered_part(periods: dict[str, str], count: int) -> str:
    if "date" in periods:
        return "hour"
    return "day" if "month" in periods else _PART_BY_COUNT.get(count, "doy")


def _find_ids(table: Table, columns: list[str], periods: list[str]) -> str | None:
    """The first column that tells apart the rows of one period. Names go before numbers."""
    if periods and not table.frame.duplicated(periods).any():
        return None
    columns = [x for x in columns[:20] if could_be_ids(table.sample(x))]
    for column in sorted(columns, key=table.is_numeric):
        if not table.frame.duplicated([column, *periods]).any():
            return column
    if len(texts := [x for x in columns if is_text(table[x]) and not table.is_numeric(x)]) > 1:
        # Such as a province and a country.
        joined = concat_cells(table[texts[0]], " ", table[texts[1]]).str.strip().array
        if not table.frame[periods].assign(**{texts[0]: joined}).duplicated().any():
            table.frame[texts[0]] = joined
            return texts[0]
    return None


def _stack(
    table: Table,
    steps: list[str],
    periods: dict[str, str],
    labels: dict[str, list[str]],
    id_column: str | None,
    rows_are_periods: bool,
) -> Melted:
    columns = [table[x] for x in steps]
    columns = list(map(as_text, columns)) if any(map(is_text, columns)) else columns
    values = pd.concat(columns, ignore_index=True)
    filled = np.asarray(values != "" if is_text(values) else values.notna(), bool)
    filled = filled.reshape(len(steps), len(table)).T
    if not labels and rows_are_periods:
        filled = np.ones_like(filled)
    elif not labels:  # without times, only the empty cells at a row's ends can be dropped
        filled = filled.cumsum(1).astype(bool) & filled[:, ::-1].cumsum(1)[:, ::-1].astype(bool)
    rows, positions = np.nonzero(filled)
    cells = {part: table[column].array.take(rows) for part, column in periods.items()}
    cells |= {part: pd.array(texts, TEXT).take(positions) for part, texts in labels.items()}
    time_columns = list(cells)
    if id_column or (len(table) > 1 and not rows_are_periods):
        ids = table[id_column].array.take(rows) if id_column else rows
        id_column = id_column if id_column and id_column not in (*cells, "value") else "id"
        cells = {id_column: ids} | cells
    cells["value"] = values.array.take(positions * len(table) + rows)
    frame = pd.DataFrame(cells, table.frame.index[rows])
    part = None if table.part is None else table.part[rows]
    return Melted(replace(table, frame=frame, named=True, part=part), time_columns, id_column)
