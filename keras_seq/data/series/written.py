"""Reads a delimited file of a series, and leaves out what is not a row of it."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from keras_seq.data.lines import Lines, peeked
from keras_seq.data.series.heading import find_heading, kind
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.separators import split_lines
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.table import check_width, of_cells

_SUMMARY = re.compile(
    r"(grand |sub)?totals?\b|(sum|summe|gesamt|average|mean|median|min|max|count|source|notes?)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|summe|gesamt", re.IGNORECASE)  # even in a full row
_MOST_FOOTERS = 20


def read_written(name: str, lines: Lines, reading: SeriesReading, names: Collection[str]) -> Sheet:
    separator, records = split_lines(name, lines, reading.decimal)
    top, records = peeked(records)
    check_width(name, max((len(cells) for _, cells in top), default=0))
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in top[:300]]
    width, header = find_heading(name, [x for x in rows if any(x[1])], names, reading.header)
    table = of_cells(name, records, separator or "\t", width, header)
    sheet = _without_margins(Sheet.of(table, separator, named=bool(header[1]))).checked()
    return _without_footers(_without_spacing(sheet) if len(table.columns) == 1 else sheet)


def _without_margins(sheet: Sheet) -> Sheet:
    """A spreadsheet saves the empty columns around a table."""
    kept = [x for x, name in enumerate(sheet.columns) if name != str(x) or sheet.cells[x].any()]
    columns = [sheet.columns[x] if sheet.named else str(at) for at, x in enumerate(kept)]
    return replace(sheet, columns=columns, cells=[sheet.cells[x] for x in kept])


def _without_spacing(sheet: Sheet) -> Sheet:
    """In a single column a blank line is a missing value, unless every other line is one."""
    filled = np.flatnonzero(sheet.cells[0] != "")
    if len(filled) < 2 or (len(filled) > 3 and (np.diff(filled) == 2).all()):
        return sheet.rows(filled)
    sheet = sheet.rows(slice(filled[0], filled[-1] + 1))
    if len(filled) < len(sheet):
        place = sheet.place(int((sheet.cells[0] == "").argmax()))
        warnings.warn(
            f"{place}: blank lines among the values are read as missing values.", stacklevel=2
        )
    return sheet


def _without_footers(sheet: Sheet) -> Sheet:
    end = len(sheet)
    while end > max(1, len(sheet) - _MOST_FOOTERS) and _is_footer(sheet, end - 1):
        end -= 1
    if end < len(sheet):
        row = " ".join(cells[end] for cells in sheet.cells).strip()
        warnings.warn(
            f"{sheet.place(end)}: {row!r:.60} was taken for the start of a footer, and left out.",
            stacklevel=2,
        )
    return sheet.rows(slice(end))


def _is_footer(sheet: Sheet, row: int) -> bool:
    filled = [cells for cells in sheet.cells if cells[row]]
    if not filled or kind(cell := filled[0][row]) or not re.match(r"\W*[^\W\d]{2}", cell):
        return not filled
    among_values = bool(kind(filled[0][0]))
    if _SUMMARY.match(cell):
        unlike = len(filled) < len(sheet.cells) or bool(_TOTAL.fullmatch(cell))
        return among_values or (unlike and (filled[0] == cell).sum() == 1)
    return len(filled) == 1 and len(sheet.cells) > 1 and " " in cell
