"""Reads a table of sentences, whose quotes may be text and whose first row may be data."""

import re
from collections.abc import Callable

from keras_seq.data import delimited
from keras_seq.data.files import text_ending
from keras_seq.data.headers import MOST_TITLE_ROWS
from keras_seq.data.json_tables import JSON_ENDINGS, read_json
from keras_seq.data.lines import Lines, held_lines, peeked
from keras_seq.data.table import Row, Table, check_width, of_cells
from keras_seq.errors import InputError

_QUOTED = r'"(?:[^"]++|"")*+"'


def read_sentence_table(
    name: str,
    lines: Lines,
    header: bool | None,
    are_names: Callable[[list[str]], bool],
    every: bool = False,
) -> Table:
    """Unless `header` says, a row is the header only if `are_names` knows its cells.

    A short sentence looks like any other name, so nothing else shows a header. `every` is as for
    `of_cells`.
    """
    ending = text_ending(name)
    stated, lines = delimited.declared(lines)
    lines = held_lines(name, lines)
    sample, _ = peeked(pair for pair in lines if pair[1].strip())
    if not sample:
        raise InputError(f"{name} is empty. Give a file with a row for each example.")
    if ending in JSON_ENDINGS or re.match(r'\s*\{\s*"', sample[0][1]):
        return read_json(name, lines)
    separator, width = delimited.layout(sample, stated) if stated else _layout(sample, ending)
    check_width(name, width)
    if separator in "\t|" and not _has_quoting(
        "".join(x.rstrip(" ") + "\n" for _, x in lines), separator
    ):
        records = [(number, line.split(separator)) for number, line in lines]
    else:
        records = list(delimited.records(name, lines, separator))
    found: Row = 0, []
    for row in records[:MOST_TITLE_ROWS] if header is not False else ():
        cells = [cell.strip() for cell in row[1]]
        # A title has one cell, which a spreadsheet pads to the table's width.
        full = len(cells) >= width and sum(map(bool, cells)) >= min(2, width)
        if len(cells) >= width and any(cells) and (are_names(cells) or (header and full)):
            found = row
        if found[0] or full:  # further down, "English, Deutsch" is itself a translation
            break
    return of_cells(name, records, separator, width, found, every)


def _layout(sample: list[tuple[int, str]], ending: str) -> tuple[str, int]:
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
    return delimited.layout(sample, "," if ending == ".csv" else "\t")


def _has_quoting(text: str, separator: str) -> bool:
    """Whether a program put the quotes around cells. If not, all of them belong to the text."""
    if '"' not in text:
        return False
    plain = f'[^"{separator}\n]*+'
    if not re.fullmatch(f"(?:(?:{_QUOTED}|{plain})[{separator}\n])*+", text):
        return False
    quoted = [cell[1:-1] for cell in re.findall(_QUOTED, text)]
    needed = any(re.search(f'["{separator}\n]', cell) for cell in quoted)
    for_commas = all("," in x for x in quoted) and "," not in re.sub(_QUOTED, "", text)  # Excel
    return needed or for_commas or len(quoted) >= text.count("\n")
