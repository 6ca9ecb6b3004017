"""Gives a table's columns their roles, and sorts its rows into series."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import mostly, warn
from keras_seq.data.options import as_list, make_options
from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import names, roles, wide
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.records import Records
from keras_seq.data.series.sources import read_readings
from keras_seq.data.series.times import read_times
from keras_seq.data.tables.cells import factorize, is_text, match_cells
from keras_seq.data.tables.dates import Times, is_clock
from keras_seq.data.tables.numbers import parse_number
from keras_seq.data.tables.roles import Role, name_counter
from keras_seq.data.tables.table import Table, TableKind, normalize_name
from keras_seq.data.tables.zones import format_times, localize
from keras_seq.errors import InputError

_KNOWN_NAMES = Role("times", "time_column", [*names.TIME, "year", "yyyy", "month"], names.key)
_INTERVAL = r"^(.*\d:\d\d) ?- ?(?:\S+ )?\d\d?:\d\d$"
_REMEMBERED = "missing_values", "timezone", "wide"


def read_series(data: Any, *, repeats: bool = False, **reading: Any) -> pd.DataFrame:
    """The table as `forecast` reads it, with a row for each series and time, in their order.

        keras_seq.data.read_series("meter.xlsx", timezone="Europe/Paris", missing_values=[-999])

    The options are those of `SeriesReading`. With `repeats`, several rows of a series may have
    one time, as in `irregular`.
    """
    return read_records(data, make_options(SeriesReading, reading), repeats=repeats).to_frame()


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
    hints = hints or {}
    reading = _add_remembered(reading, hints)
    known = *wanted, *as_list(reading.time_column), reading.id_column, *hints.get("values", ())
    kind = TableKind(
        count_names=name_counter([_KNOWN_NAMES], known),
        readings=True,
        decimal=reading.decimal,
        ragged=bool(reading.wide),
    )
    table = read_readings(data, reading, kind, name)
    _keep_starts_of_intervals(table)
    table, time_columns, id_column = _melt(table, reading, hints) or _find_roles(
        table, reading, hints, repeats
    )
    if not time_columns:
        warn_of_empty_rows(table)
    return sort_records(table, time_columns, id_column, reading, hints, repeats)


def sort_records(
    table: Table,
    time_columns: list[str],
    id_column: str | None,
    reading: SeriesReading,
    hints: Mapping[str, Any],
    repeats: bool,
) -> Records:
    """Parse the times and the ids, whose cells are then freed, and sort the rows by them."""
    _blank_missing(table, [*time_columns, id_column], reading.missing_values or [])
    settled = table.find_marks(reading.decimal, hints)
    settled |= {x: getattr(reading, x) for x in _REMEMBERED if getattr(reading, x)}
    if not (columns := [x for x in table.columns if x not in (id_column, *time_columns)]):
        raise InputError(
            f"{table.name} has no values beside {table.columns!r:.200}. Add a column of them, or "
            "check its separator."
        )
    times = _read_times_with_hints(table, time_columns, reading, hints) if time_columns else None
    _release(table, time_columns)
    series, ids = _number_series(table, id_column)
    _release(table, as_list(id_column))
    if reading.timezone:
        labels = [x for x in columns if repeats and not table.is_numeric(x)]
        times = _apply_zone(table, times, reading.timezone, series, labels)
    order = _sort_rows(series, times)
    records = Records(
        name=table.name,
        columns=columns,
        time_columns=time_columns,
        id_column=id_column,
        named=table.named,
        ids=ids,
        bounds=np.searchsorted(series[order], np.arange(len(ids) + 1, dtype=series.dtype)),
        times=times.values[order] if times else None,
        zone=times.zone if times else None,
        counters=roles.find_counters(table, columns, None if repeats else series),
        settled=(times.settled if times else {}) | settled,
        _table=table,
        _order=order,
        _missing_values=reading.missing_values or [],
    )
    return records if repeats or times is None else _drop_repeats(records, table, order)


def _add_remembered(reading: SeriesReading, hints: Mapping[str, Any]) -> SeriesReading:
    own: dict[str, Any] = {name: getattr(reading, name) for name in vars(SeriesReading())}
    own |= {name: hints.get(name) for name in _REMEMBERED if own[name] is None}
    codes = hints.get("missing_values", []) + (reading.missing_values or [])
    own["missing_values"] = list(dict.fromkeys(codes))
    return SeriesReading(**own)


def _release(table: Table, columns: list[Any]) -> None:
    """Once a column has been parsed, free its text, which takes several times the memory."""
    for column in columns:
        table.frame[column] = np.int8(0)


def _keep_starts_of_intervals(table: Table) -> None:
    """An interval such as 08:00-09:00 differs from an offset in that its end keeps changing."""
    for column in (x for x in table.columns[:20] if is_text(table[x])):
        cells = table.head(column)
        ends_change = len({x[-5:] for x in cells[:4]}) > 2
        if ends_change and all(len(x) < 100 and re.match(_INTERVAL, x) for x in cells):
            table.frame[column] = table[column].str.replace(_INTERVAL, r"\1", regex=True)


def _blank_missing(table: Table, taken: list[str | None], codes: list[str | float]) -> None:
    """Before the decimal mark is found. `Records` also compares the parsed numbers with them."""
    patterns = [re.escape(str(code).strip()).replace("\\ ", " ") for code in codes]
    for code in (parse_number(str(x), "," if "," in str(x) else ".") for x in codes):
        if code is not None and float(f"{code:f}") == code:
            whole, _, fraction = f"{code:f}".rstrip("0").partition(".")
            patterns.append(f"{whole}([.,]{fraction}0{{0,2}}){'' if fraction else '?'}")
    for column in (x for x in table.columns if codes and x not in taken and is_text(table[x])):
        table.frame[column] = table[column].mask(match_cells(table[column], "|".join(patterns)), "")


def _melt(table: Table, reading: SeriesReading, hints: Mapping[str, Any]) -> wide.Melted | None:
    chosen = reading.time_column
    has_times = chosen is not None and all(map(table.find, as_list(chosen)))
    is_like_earlier = _columns_from_hints(table, hints, "values")
    if reading.wide is False or is_like_earlier or (has_times and not reading.wide):
        return None
    id_column = None if reading.id_column is None else table.column(reading.id_column, "id_column")
    melted = wide.melt(table, bool(reading.wide), id_column, dated=reading.time_column != [])
    if melted and not len(melted.table):
        raise InputError(f"{table.name} has a column for each time, and no values. Fill them in.")
    return melted


def _find_roles(
    table: Table, reading: SeriesReading, hints: Mapping[str, Any], repeats: bool
) -> tuple[Table, list[str], str | None]:
    """The table, with its columns of times and its column of ids."""
    chosen = [table.column(x, "time_column") for x in as_list(reading.time_column)]
    if reading.time_column is None:
        chosen = _columns_from_hints(table, hints, "time_columns")
    values = _columns_from_hints(table, hints, "values")
    id_column: str | None
    if reading.id_column is not None:
        if (id_column := table.column(reading.id_column, "id_column")) in chosen:
            raise InputError(f"id_column and time_column both name {id_column!r}. Change one.")
    elif earlier := _columns_from_hints(table, hints, "id_column"):
        id_column = earlier[0]
    else:
        id_column = roles.find_id_column(table, [*chosen, *values])
    if reading.time_column is None and not chosen:
        others = [x for x in table.columns if x != id_column]
        chosen = roles.find_time_columns(table, others, bool(reading.time_format))
        chosen = chosen or roles.find_periods(table, others, id_column, repeats)
        chosen = [] if set(chosen) & set(values) else chosen
    return table, chosen, id_column


def _columns_from_hints(table: Table, hints: Mapping[str, Any], role: str) -> list[str]:
    """The columns that had that role in the earlier file, if this one has them all."""
    own = {normalize_name(x): x for x in table.columns} | {x: x for x in table.columns}
    earlier = map(str, as_list(hints.get(role)))
    columns = [own.get(x) or own.get(normalize_name(x), "") for x in earlier]
    alike = table.named or len(table.columns) == hints.get("width")
    return columns if alike and all(columns) else []


def _read_times_with_hints(
    table: Table, columns: list[str], reading: SeriesReading, hints: Mapping[str, Any]
) -> Times:
    if hints.get("time_format") and not reading.time_format:
        with suppress(InputError):  # this file may have plain dates
            earlier = replace(reading, time_format=hints["time_format"])
            return read_times(table, columns, earlier, hints)
    return read_times(table, columns, reading, hints)


def _apply_zone(
    table: Table, times: Times | None, zone: str, series: np.ndarray, labels: list[str]
) -> Times | None:
    """`labels` are the columns that tell apart the rows of a series that have one time."""
    if times is None:
        return None
    if times.values.dtype.kind != "M":
        raise InputError(
            f"timezone needs dates, and the times of {table.name} are numbers. Leave it out, or "
            "set time_column."
        )
    if times.zone:
        return replace(times, zone=zone)
    if len(times.values) > 1 and (times.values == times.values.astype("M8[D]")).all():
        return times  # dates are the same in any zone
    groups = table.frame.groupby([series, *labels], dropna=False).ngroup() if labels else series
    values = localize(times.values, zone, np.asarray(groups), table.place)
    return replace(times, values=values, zone=zone)


def _number_series(table: Table, id_column: str | None) -> tuple[np.ndarray, list[str]]:
    """The number of each row's series, and their ids."""
    if id_column is None:
        ids = [id_ for id_, _ in table.parts] or [""]
        return np.zeros(len(table), np.int8) if table.part is None else table.part, ids
    series, ids = factorize(table[id_column])
    if "" in ids and len(ids) > 1:
        place = table.place(int((series == ids.index("")).argmax()))
        raise InputError(f"{place}: the id in column {id_column!r} is missing. Fill it in.")
    warn_of_lookalikes(table.name, "series", ids)
    return series.astype(np.min_scalar_type(len(ids))), ids


def _sort_rows(series: np.ndarray, times: Times | None) -> np.ndarray | slice:
    """By series and then by time. Most files are sorted, which saves the time and the memory."""
    rises = True if times is None else times.values[1:] >= times.values[:-1]
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & rises)).all():
        return slice(None)
    return np.lexsort((times.values, series) if times else (series,))


def _drop_repeats(records: Records, table: Table, order: np.ndarray | slice) -> Records:
    """A row that repeats the time of another must repeat its values too."""
    times = records.times
    assert times is not None
    repeated = np.append(False, times[1:] == times[:-1])
    repeated[records.bounds[:-1]] = False
    if not len(rows := np.flatnonzero(repeated)):
        return records
    differs = np.zeros(len(rows), bool)
    for column in (x for x in records.columns if x not in records.counters):
        codes = pd.factorize(table[column])[0][order]
        differs |= codes[rows] != codes[rows - 1]
    row = rows[differs.argmax()]
    (time,) = format_times(times[row], records.zone)
    other = records.place(row - 1).removeprefix(f"{records.name}, ")
    if not differs.any():
        warn(f"{records.place(row)} repeats {other}. Repeated rows are left out: {len(rows):,}.")
        return records.select(~repeated)
    remedy = "If they belong to different series, set id_column"
    likely = roles.guess_id_column(table.select(order), records.columns, times)
    if likely and (re.search("(?i)hour|time", likely) or mostly(is_clock, table.sample(likely))):
        both = [*records.time_columns, likely]
        remedy = f"If {likely!r} is the time of day, set time_column to {both}"
    elif likely and 4 * len(rows) > len(records):
        remedy += f" to {likely!r}"
    elif records.zone is None and re.search(r" (0[0-3]|23):", time):
        remedy = "If the clocks went back at the end of daylight saving time, set timezone, such "
        remedy += "as 'Europe/Paris'"
    raise InputError(
        f"{records.place(row)}: the time {time} is also that of {other}. {remedy}. If "
        f"{records.time_columns} is not the whole time, set time_column. Otherwise, remove or "
        "merge one of the rows."
    )


def warn_of_empty_rows(table: Table) -> None:
    gaps = np.diff(table.frame.index)
    if table.separator and table.part is None and len(gaps) and 0 < gaps.min() < gaps.max():
        warn(
            f"{table.place(int(gaps.argmax()) + 1)}: the empty rows above this one were left out. "
            "If they are missing values, write NA in them or add a column of times."
        )
