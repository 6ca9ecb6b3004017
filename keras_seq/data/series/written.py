"""Reads a delimited file of a series: finds its separator, and leaves out what is not a row."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from keras_seq.data import delimited
from keras_seq.data.lines import Lines
from keras_seq.data.series.cells import mostly
from keras_seq.data.series.heading import find_heading, kind
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import Sheet
from keras_seq.data.table import of_cells, peeked
from keras_seq.errors import InputError

_SEP = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_COMMENT = re.compile(r"#(\s|#|$)")
_WORD = r'"[^"]*"|[^ \t]+'
_WORD_OR_TIME = rf"\S+ \d\d?:\d\d\S*(?: [AP]M)?|{_WORD}"
_SUMMARY = re.compile(
    r"(grand |sub)?totals?\b|(sum|summe|gesamt|average|mean|median|min|max|count|source|notes?)\b",
    re.IGNORECASE,
)
_MOST_FOOTERS = 20


def read_written(name: str, lines: Lines, reading: SeriesReading, names: Collection[str]) -> Sheet:
    first, lines = peeked(_uncommented(lines))
    filled = [pair for pair in first if pair[1].strip()][:200]
    if not filled:
        raise InputError(f"{name} is empty. Give a row for each time.")
    if declared := _SEP.fullmatch(filled[0][1]):
        separator, lines = declared[1], (pair for pair in lines if pair[0] > filled[0][0])
    else:
        separator = _separator(name, filled, reading)
    if separator == " ":
        records = _words(lines, [line for _, line in filled])
    else:
        records = delimited.records(name, lines, separator or "\t")
    top, records = peeked(records)
    rows = [
        (line, [x.strip() for x in cells]) for line, cells in top[:300] if "".join(cells).strip()
    ]
    width, header = find_heading(name, rows, names, reading.header)
    table = of_cells(name, records, separator or "\t", width, header)
    sheet = Sheet.of(table, separator, named=bool(header[1]))
    # A spreadsheet saves the empty columns around a table.
    kept = [
        x
        for x, cells in enumerate(sheet.cells)
        if sheet.columns[x] != str(x) or (cells != "").any()
    ]
    columns = [sheet.columns[x] for x in kept] if sheet.named else list(map(str, range(len(kept))))
    sheet = replace(sheet, columns=columns, cells=[sheet.cells[x] for x in kept]).checked()
    return _without_footers(_without_spacing(sheet) if len(table.columns) == 1 else sheet)


def _uncommented(lines: Lines) -> Lines:
    """Comments above the first row stay, as numpy.savetxt writes its header in one."""
    started = False
    for number, line in lines:
        if not _COMMENT.match(line):
            started = started or line.lstrip('-+" ')[:1].isdigit()
            yield number, line
        elif not started and not re.search(r"^#\s*[,;\t]|^#\W*$|[:=] ", line):
            yield number, line.lstrip("# ")
        elif not started and re.match(r"#\s*[,;\t]", line):
            yield number, line


def _separator(name: str, filled: list[tuple[int, str]], reading: SeriesReading) -> str:
    """A space stands for any blanks, and nothing for a single column."""
    lines = [line.strip(" ") for _, line in filled]
    middle = lines[len(lines) // 2]
    # Beside another separator, commas are decimal ones.
    likely = next(
        (x for x in "\t;|" if x in middle and any(kind(y.strip(' "')) for y in middle.split(x))),
        ",",
    )
    separator, width = delimited.layout(filled[len(filled) // 3 :], likely)
    if width > 1 and separator != ",":
        return separator
    start = next(
        (
            x
            for x, line in enumerate(lines)
            if re.search(r"\d", line) and not re.search(r"[^\W\d]{2}", line)
        ),
        1,
    )
    above, body = lines[start - 1] if start else "", lines[start:] or lines
    words = Counter(len(re.findall(_WORD, line)) for line in body)
    count = words.most_common(1)[0][0]
    spaced = count > 1 and 0.9 * len(body) < words[count]
    whole = mostly(lambda line: kind(line.strip('"')), body)
    if width > 1 and ("," in above or ("," in lines[0] and start)):
        return ","
    if spaced and len(re.findall(_WORD, above)) == count and not (width > 1 and start > 1):
        return " "
    if width == 1:
        grouped = whole and (above or not spaced or not is_number(body[0]))
        return (
            " "
            if not grouped and mostly(lambda line: any(map(kind, line.split()[1:])), body)
            else ""
        )
    if not all(is_number(line) for line in body if "," in line) or reading.decimal == ".":
        return "" if above and whole and all(map(is_number, body)) else ","
    if above or reading.decimal or any(re.search(r"^[^,]*$|,0\d", line) for line in body):
        return ""
    with suppress(ValueError):
        if any("." in x for x in body) or all(
            a < b for a, b in pairwise(int(x.split(",")[0]) for x in body)
        ):
            return ","
    raise InputError(
        f"{name}, line {filled[0][0]}: {body[0]!r:.60} may be one number or two. Set decimal to ',' "
        "for one or to '.' for two, or add a header."
    )


def _words(lines: Lines, first: list[str]) -> delimited.Records:
    """A date and its time of day are one cell, unless the header has a word for each."""
    apart = len(re.findall(_WORD, first[0])) == len(re.findall(_WORD, first[-1]))
    word = re.compile(_WORD if apart else _WORD_OR_TIME)
    return ((number, [x.strip('"') for x in word.findall(line)]) for number, line in lines)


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
        return among_values or (len(filled) < len(sheet.cells) and (filled[0] == cell).sum() == 1)
    return len(filled) == 1 and len(sheet.cells) > 1 and " " in cell
