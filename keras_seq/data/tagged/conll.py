"""Reads a token a line, with blank lines between sentences: CoNLL columns and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from keras_seq._formatting import format_count
from keras_seq.data.io.lines import Lines, peek
from keras_seq.data.tables.roles import name_counter
from keras_seq.data.tables.table import Table, name_columns
from keras_seq.data.tagged.options import TAGS, TOKENS, TaggedReading
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.errors import InputError

_CONLLU = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_NO_WORD_ID = re.compile(r"\d+[-.]\d+")  # a multiword token, or an empty node
_METADATA = re.compile(r"# *\w[\w. -]*=.* |# \w[\w. -]*=|#(begin|end) document")


class _Layout(NamedTuple):
    width: int
    token: int
    tag: int | None
    tabs_only: bool  # words may hold spaces
    conllu: bool
    header: list[str] | None


def split_line(line: str, tabs_only: bool = False) -> list[str]:
    """Only tabs and ASCII spaces separate, since a no-break space may be a token."""
    line = line.rstrip(" \t")
    if tabs_only or "\t" in line:
        return [cell.strip(" ") or cell for cell in line.split("\t")]
    return [cell for cell in line.split(" ") if cell]


def sample_rows(head: Lines) -> list[list[str]]:
    """The cells of the lines that are surely tokens or, failing that, of all."""
    filled = [line for _, line in head if not _is_break(line)]
    return [split_line(x) for x in [x for x in filled if not x.startswith("#")] or filled]


def read_conll(
    name: str, lines: Lines, reading: TaggedReading, tagged: bool, conllu: bool
) -> Iterator[Sentence]:
    head, lines = peek(lines)
    layout = _find_layout(name, sample_rows(head) or [["", ""]], reading, tagged, conllu)
    rows: list[tuple[int, list[str]]] = []
    for number, line in lines:
        if _is_break(line):
            if rows:
                yield _make_sentence(name, rows, layout)
            rows = []
            continue
        cells = split_line(line, layout.tabs_only)
        if conllu:
            if not line.startswith("#") and not _NO_WORD_ID.fullmatch(cells[0]):
                rows.append((number, cells))
        elif cells != layout.header and (rows or not _is_comment(line, cells, layout)):
            rows.append((number, cells))
    if rows:
        yield _make_sentence(name, rows, layout)


def _is_break(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _is_comment(line: str, cells: list[str], layout: _Layout) -> bool:
    """A hashtag or a lone # is a token if its line has the columns of the others."""
    if not line.startswith("#"):
        return False
    is_phrase = line.startswith("# ") and (len(cells) != layout.width or cells[0] != "#")
    return is_phrase or len(cells) > layout.width or bool(_METADATA.match(cells[0] + " "))


def _find_layout(
    name: str, rows: list[list[str]], reading: TaggedReading, tagged: bool, conllu: bool
) -> _Layout:
    count_names = name_counter([TOKENS, TAGS], [reading.token_column, reading.tag_column])
    named = reading.header
    if named is None:
        named = count_names(rows[0]) > 1
    header = rows[0] if named and not conllu else None
    widths = Counter(len(cells) for cells in rows if len(cells) > 1 or not tagged)
    width = max(widths, key=widths.__getitem__, default=2)
    columns = _CONLLU if conllu else name_columns(name, header or range(width))
    table = Table(name, pd.DataFrame(columns=columns))
    numbered = len(columns) > 2 and all(cells[0].isdecimal() for cells in rows[bool(header) :])
    token = TOKENS.find(table, reading.token_column) or columns[numbered]
    tag = TAGS.find(table, reading.tag_column, [token]) or columns[-1] if tagged else None
    if tag == token:
        raise InputError(
            f"{name}: the words and the tags are one column. {table.suggest_columns('tag_column')}"
        )
    tabs_only = conllu or any(" " in cell for cells in rows for cell in cells)
    tag_index = None if tag is None else columns.index(tag)
    return _Layout(len(columns), columns.index(token), tag_index, tabs_only, conllu, header)


def _make_sentence(name: str, rows: list[tuple[int, list[str]]], layout: _Layout) -> Sentence:
    for number, cells in rows:
        if len(cells) != layout.width or not cells[layout.token]:
            raise InputError(
                f"{name}, line {number}: this has {format_count(sum(map(bool, cells)), 'column')}, "
                f"and {layout.width} are expected. Give each word a line with its tag, and put "
                "tabs between the columns if a word holds a space."
            )
        if layout.tag is not None and cells[layout.tag] in ("", "_" if layout.conllu else ""):
            raise InputError(
                f"{name}, line {number}: this word has no tag. Give it one, or set tag_column to "
                "another column."
            )
    lines = tuple(number for number, _ in rows)
    tokens = tuple(cells[layout.token] for _, cells in rows)
    tags = () if layout.tag is None else tuple(cells[layout.tag] for _, cells in rows)
    return Sentence(tokens, tags, f"{name}, line {lines[0]}", lines)
