"""Leaves out what surrounds a table of readings in a file: empty columns, spacing and footers."""

import re
from dataclasses import replace

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.tables.cells import is_missing
from keras_seq.data.tables.header import number_or_time
from keras_seq.data.tables.table import Table

_SUMMARY = re.compile(
    r"(grand |sub)?totals?\b|(sum|summe|gesamt|average|mean|median|min|max|count|source|notes?)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|summe|gesamt", re.IGNORECASE)  # even in a full row
_MAX_FOOTERS = 20


def drop_margins(table: Table) -> Table:
    is_single = len(table.columns) == 1
    kept = [x for at, x in enumerate(table.columns) if x != str(at) or (table[x] != "").any()]
    frame = table.frame[kept]
    frame = frame if table.named else frame.set_axis(list(map(str, range(len(kept)))), axis=1)
    table = replace(table, frame=frame)
    return _drop_footers(_drop_spacing(table) if is_single and kept else table)


def _drop_spacing(table: Table) -> Table:
    """In a single column a blank line is a missing value, unless every other line is one."""
    filled = np.flatnonzero(table.frame.iloc[:, 0] != "")
    if len(filled) < 2 or (len(filled) > 3 and (np.diff(filled) == 2).all()):
        return table.select(filled)
    table = table.select(slice(filled[0], filled[-1] + 1))
    if len(filled) < len(table):
        place = table.place(int((table.frame.iloc[:, 0] == "").argmax()))
        warn(f"{place}: blank lines among the values are read as missing values.")
    return table


def _drop_footers(table: Table) -> Table:
    end = len(table)
    while end > max(1, len(table) - _MAX_FOOTERS) and _is_footer(table, end - 1):
        end -= 1
    if end < len(table):
        row = " ".join(table.frame.iloc[end]).strip()
        warn(f"{table.place(end)}: {row!r:.60} is read as the start of a footer, and left out.")
    return table.select(slice(end))


def _is_footer(table: Table, row: int) -> bool:
    if not (filled := {name: x for name, x in table.frame.iloc[row].items() if x}):
        return True
    column, cell = next(iter(filled.items()))
    is_short = len(filled) < len(table.columns) and column == table.columns[0]
    among_values = bool(number_or_time(table[column].iloc[0]))
    if is_short and among_values and not re.search(r"\d", "".join(filled.values())):
        return not is_missing(cell)
    if number_or_time(cell) or not re.match(r"\W*[^\W\d]{2}", cell):
        return False
    if _SUMMARY.match(cell):
        unlike = len(filled) < len(table.columns) or bool(_TOTAL.fullmatch(cell))
        return among_values or (unlike and (table[column] == cell).sum() == 1)
    return len(filled) == 1 and len(table.columns) > 1 and " " in cell
