"""Reads a series from delimited text, without its titles, margins and footers.

Unlike in other tables, a comma may be a decimal mark, and blanks may be the separator.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from statistics import mode

import numpy as np

from keras_seq.data.checks import mostly, warn
from keras_seq.data.io.lines import Lines, peek
from keras_seq.data.series.cells import is_number
from keras_seq.data.series.header import cell_kind, find_series_header
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.tables import delimited
from keras_seq.data.tables.table import check_width, table_from_cells
from keras_seq.errors import InputError

_SUMMARY = re.compile(
    r"(grand |sub)?totals?\b|(sum|summe|gesamt|average|mean|median|min|max|count|source|notes?)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|summe|gesamt", re.IGNORECASE)  # even in a full row
_MAX_FOOTERS = 20

_BLANKS, _SINGLE_COLUMN = " ", ""  # separators: any run of blanks, and none

_WORD = re.compile(r'"[^"]*"|[^ \t]+')
_WORD_OR_TIME = re.compile(rf"[^ \t]+ \d\d?:\d\d\S*(?: [AP]M)?|{_WORD.pattern}")


def read_delimited_sheet(
    name: str, lines: Lines, reading: SeriesReading, names: Collection[str]
) -> Sheet:
    separator, records = _split_lines(name, lines, reading.decimal)
    top, records = peek(records)
    check_width(name, max((len(cells) for _, cells in top), default=0))
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in top[:300]]
    width, header = find_series_header(name, [x for x in rows if any(x[1])], names, reading.header)
    table = table_from_cells(name, records, separator or "\t", width, header)
    sheet = _drop_margins(Sheet.from_text(table, separator, named=bool(header[1]))).validate()
    return _drop_footers(_drop_spacing(sheet) if len(table.columns) == 1 else sheet)


def _drop_margins(sheet: Sheet) -> Sheet:
    """Drop the empty columns that a spreadsheet saves around a table."""
    kept = [x for x, name in enumerate(sheet.columns) if name != str(x) or sheet.cells[x].any()]
    columns = [sheet.columns[x] if sheet.named else str(at) for at, x in enumerate(kept)]
    return replace(sheet, columns=columns, cells=[sheet.cells[x] for x in kept])


def _drop_spacing(sheet: Sheet) -> Sheet:
    """In a single column a blank line is a missing value, unless every other line is one."""
    filled = np.flatnonzero(sheet.cells[0] != "")
    if len(filled) < 2 or (len(filled) > 3 and (np.diff(filled) == 2).all()):
        return sheet.rows(filled)
    sheet = sheet.rows(slice(filled[0], filled[-1] + 1))
    if len(filled) < len(sheet):
        place = sheet.place(int((sheet.cells[0] == "").argmax()))
        warn(f"{place}: blank lines among the values are read as missing values.")
    return sheet


def _drop_footers(sheet: Sheet) -> Sheet:
    end = len(sheet)
    while end > max(1, len(sheet) - _MAX_FOOTERS) and _is_footer(sheet, end - 1):
        end -= 1
    if end < len(sheet):
        row = " ".join(cells[end] for cells in sheet.cells).strip()
        warn(f"{sheet.place(end)}: {row!r:.60} is read as the start of a footer, and left out.")
    return sheet.rows(slice(end))


def _is_footer(sheet: Sheet, row: int) -> bool:
    filled = [cells for cells in sheet.cells if cells[row]]
    if not filled or cell_kind(cell := filled[0][row]) or not re.match(r"\W*[^\W\d]{2}", cell):
        return not filled
    among_values = bool(cell_kind(filled[0][0]))
    if _SUMMARY.match(cell):
        unlike = len(filled) < len(sheet.cells) or bool(_TOTAL.fullmatch(cell))
        return among_values or (unlike and (filled[0] == cell).sum() == 1)
    return len(filled) == 1 and len(sheet.cells) > 1 and " " in cell


def _split_lines(name: str, lines: Lines, decimal: str | None) -> tuple[str, delimited.Records]:
    stated, lines = delimited.pop_declared_separator(lines)
    first, lines = peek(lines)
    filled = [pair for pair in first if pair[1].strip()][:200]
    if not filled:
        raise InputError(f"{name} is empty. Give a row for each time.")
    separator = stated or _detect_separator(name, filled, decimal)
    if separator == _SINGLE_COLUMN:  # pandas writes a missing value as ""
        lines = ((number, "NA" if line == '""' else line) for number, line in lines)
    if separator != _BLANKS:
        return separator, delimited.split_records(name, lines, separator or "\t")
    # A date and its time of day are one cell, unless the header has a word for each.
    word = _WORD if _count_words(filled[0][1]) == _count_words(filled[-1][1]) else _WORD_OR_TIME
    return separator, ((x, [y.strip('"') for y in word.findall(line)]) for x, line in lines)


def _count_words(line: str) -> int:
    return len(_WORD.findall(line))


def _detect_separator(name: str, filled: list[tuple[int, str]], decimal: str | None) -> str:
    lines = [line.strip(" ") for _, line in filled]
    middle = lines[len(lines) // 2]
    # Beside another separator, commas are decimal ones.
    others = (
        x for x in "\t;|" if x in middle and any(cell_kind(y.strip(' "')) for y in middle.split(x))
    )
    separator, width = delimited.detect_separator(filled[len(filled) // 3 :], next(others, ","))
    if width > 1 and separator != ",":
        return separator
    # The lines of bare numbers, and the one above them.
    start = next((x for x, line in enumerate(lines) if re.fullmatch(r"[\W\de]*\d\W*", line)), 1)
    above, body = lines[start - 1] if start else "", lines[start:] or lines
    words, count = Counter(map(_count_words, body)).most_common(1)[0]
    aligned = words > 1 and count > 0.9 * len(body)
    if width > 1 and "," in above:
        return ","
    timed = mode(len(_WORD_OR_TIME.findall(line)) for line in body)
    has_header = aligned and _count_words(above) in (words, max(timed, 2))
    if has_header and (width == 1 or all(map(cell_kind, body[0].split()))):
        return _BLANKS
    if width > 1:
        place = f"{name}, line {filled[start % len(filled)][0]}"
        return _comma_or_single(place, above, body, decimal)
    if mostly(cell_kind, body) and (above or not aligned):
        return _SINGLE_COLUMN  # such as 1 234
    return _BLANKS if mostly(lambda x: any(map(cell_kind, x.split()[1:])), body) else _SINGLE_COLUMN


def _comma_or_single(place: str, above: str, body: list[str], decimal: str | None) -> str:
    if not mostly(is_number, body) or not all(is_number(x) for x in body if x.count(",") > 1):
        return ","
    if above or decimal == "," or any(re.search(r"^[^,]*$|,0\d", line) for line in body):
        return _SINGLE_COLUMN
    firsts = [line.split(",")[0] for line in body]
    whole = all(map(str.isdecimal, firsts))
    rising = whole and all(b == a + 1 for a, b in pairwise(map(float, firsts)))
    if decimal or (rising and len(body) > 2) or not all(map(is_number, body)):
        return ","
    raise InputError(
        f"{place}: {body[0]!r:.60} may be one number or two. Add a header, or set decimal to ',' "
        "for one number or to '.' for two."
    )
