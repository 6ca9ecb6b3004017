"""Reads a table of sentences, whose quotes may be text and whose first row may be data."""

import re
from collections.abc import Callable

from keras_seq.data.io.files import text_ending
from keras_seq.data.io.lines import Lines, collect_lines, peek
from keras_seq.data.tables import delimited
from keras_seq.data.tables.headers import MAX_TITLE_ROWS
from keras_seq.data.tables.json_tables import JSON_ENDINGS, read_json
from keras_seq.data.tables.table import Row, Table, check_width, table_from_cells
from keras_seq.errors import InputError

_QUOTED = r'"(?:[^"]++|"")*+"'


def read_sentence_table(
    name: str,
    lines: Lines,
    header: bool | None,
    is_header: Callable[[list[str]], bool],
    keep_all: bool = False,
) -> Table:
    """With `header=None`, only `is_header` decides, since a short sentence looks like a name.

    See `table_from_cells` for `keep_all`.
    """
    ending = text_ending(name)
    stated, lines = delimited.pop_declared_separator(lines)
    lines = collect_lines(name, lines)
    sample, _ = peek(pair for pair in lines if pair[1].strip())
    if not sample:
        raise InputError(f"{name} is empty. Give a file with a row for each example.")
    if ending in JSON_ENDINGS or re.match(r'\s*\{\s*"', sample[0][1]):
        return read_json(name, lines)
    separator, width = (
        delimited.detect_separator(sample, stated) if stated else _guess_layout(sample, ending)
    )
    check_width(name, width)
    if separator in "\t|" and not _has_quoting(lines, separator):
        records = [(number, line.split(separator)) for number, line in lines]
    else:
        records = list(delimited.split_records(name, lines, separator))
    header_row: Row = 0, []
    for row in records[:MAX_TITLE_ROWS] if header is not False else ():
        cells = [cell.strip() for cell in row[1]]
        # A title has one cell, which a spreadsheet pads to the table's width.
        full = len(cells) >= width and sum(map(bool, cells)) >= min(2, width)
        if len(cells) >= width and any(cells) and (is_header(cells) or (header and full)):
            header_row = row
        if header_row[0] or full:  # further down, "English, Deutsch" is itself a translation
            break
    return table_from_cells(name, records, separator, width, header_row, keep_all)


def _guess_layout(sample: list[tuple[int, str]], ending: str) -> tuple[str, int]:
    # Tabs and bars are counted first: bare quotes would hide them, and sentences have commas.
    for separator in "\t|":
        counts = sorted(line.rstrip("\t").count(separator) for _, line in sample)
        usual = counts[len(counts) // 2]
        likely = separator == "\t" and ending != ".csv"
        if usual and (likely or counts.count(usual) >= 0.9 * len(counts)):
            return separator, usual + 1
    prose = sum(not re.search(r"[,;][^\s\d]|\|", line) for _, line in sample)
    if ending != ".csv" and 2 * prose > len(sample):
        return "\t", 1  # a space follows each of their commas
    return delimited.detect_separator(sample, "," if ending == ".csv" else "\t")


def _has_quoting(lines: Lines, separator: str) -> bool:
    """Whether a program put the quotes around cells. If not, all of them belong to the text."""
    text = "".join(line.rstrip(" ") + "\n" for _, line in lines)
    if '"' not in text:
        return False
    plain = f'[^"{separator}\n]*+'
    if not re.fullmatch(f"(?:(?:{_QUOTED}|{plain})[{separator}\n])*+", text):
        return False
    quoted = [cell[1:-1] for cell in re.findall(_QUOTED, text)]
    needed = any(re.search(f'["{separator}\n]', cell) for cell in quoted)
    for_commas = all("," in x for x in quoted) and "," not in re.sub(_QUOTED, "", text)  # Excel
    return needed or for_commas or len(quoted) >= text.count("\n")
