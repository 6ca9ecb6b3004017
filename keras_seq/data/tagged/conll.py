"""Reads a token a line, with blank lines between sentences: CoNLL columns and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import pandas as pd

from keras_seq._formatting import format_count
from keras_seq.data.checks import mostly, warn
from keras_seq.data.io.lines import Lines, peek
from keras_seq.data.tables.table import Table, name_columns
from keras_seq.data.tagged.options import TAGS, TOKENS, TaggedReading
from keras_seq.data.tagged.schemes import are_span_tags
from keras_seq.data.tagged.sentence import Sentence, check_length, make_sentence, split_words
from keras_seq.errors import InputError

CONLLU = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_NO_WORD_ID = re.compile(r"\d+[-.]\d+")  # a multiword token, or an empty node
_METADATA = re.compile(r"# ?\w[\w.-]*+ ?=\S* |# \w[\w.-]*+=|#(begin|end) document")


class _Layout(NamedTuple):
    width: int
    token: int
    tag: int | None
    has_tabs: bool
    tabs_only: bool  # words may hold spaces
    conllu: bool
    numbered: bool  # the first column counts the words
    header: list[str] | None


def sample_rows(head: Lines) -> list[list[str]]:
    """The cells of the lines that are surely no comments or, failing that, of all."""
    filled = [line for _, line in head if not is_break(line)]
    return [_split_line(x) for x in [x for x in filled if not x.startswith("#")] or filled]


def has_tabs(head: Lines) -> bool:
    return mostly(lambda x: "\t" in x, (x for _, x in head if not is_break(x) and x[0] != "#"))


def is_break(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def read_conll(
    name: str, lines: Lines, reading: TaggedReading, tagged: bool, conllu: bool
) -> Iterator[Sentence]:
    head, lines = peek(lines)
    layout = _find_layout(name, head, reading, tagged, conllu)
    rows: list[tuple[int, list[str]]] = []
    for number, line in chain(lines, [(0, "")]):
        cells = _split_line(line, layout.tabs_only)
        if is_break(line) or cells == layout.header:
            if rows:
                yield _join_rows(name, rows, layout)
            rows = []
        elif not _is_skipped(line, cells, layout, is_first=not rows):
            rows.append((number, cells))
            check_length(f"{name}, line {number}", len(rows))


def _split_line(line: str, tabs_only: bool = False) -> list[str]:
    line = line.rstrip(" \t")
    if tabs_only or "\t" in line:
        return [cell.strip(" ") or cell for cell in line.split("\t")]
    return split_words(line)


def _is_skipped(line: str, cells: list[str], layout: _Layout, is_first: bool) -> bool:
    """Comments stand above a sentence. A hashtag or a lone # with the usual columns is a token."""
    if layout.conllu:
        return line.startswith("#") or bool(_NO_WORD_ID.fullmatch(cells[0]))
    if not is_first or not line.startswith("#"):
        return False
    if layout.numbered or ("\t" not in line and _METADATA.match(line)):
        return True
    if line.startswith("# "):
        return len(cells) != layout.width or layout.has_tabs != ("\t" in line)
    return len(cells) > layout.width


def _find_layout(
    name: str, head: Lines, reading: TaggedReading, tagged: bool, conllu: bool
) -> _Layout:
    rows = sample_rows(head) or [["", ""]]
    named = reading.is_header(rows[0]) if reading.header is None else reading.header
    header = rows[0] if named and not conllu else None
    widths = Counter(len(cells) for cells in rows if len(cells) > 1 or not tagged)
    width = max(widths, key=widths.__getitem__, default=2)
    columns = CONLLU if conllu else name_columns(name, header or range(width))
    table = Table(name, pd.DataFrame(columns=columns))
    first = {cells[0] for cells in rows[bool(header) :]}
    tags_first = width == 2 and are_span_tags(first) and any(x[:2] == "B-" for x in first)
    tag = TAGS.find(table, reading.tag_column) if tagged else None
    free = [x for x in columns if x != tag] or columns
    numbered = width > 2 and all(map(str.isdecimal, first))
    skips_first = tags_first or numbered
    token = TOKENS.find(table, reading.token_column, [tag]) or free[skips_first % len(free)]
    numbered &= token != columns[0]
    has_two = numbered and width > 3 and are_span_tags(y for x in rows for y in x[-2:])
    if tagged and tag is None and has_two:  # GermEval's last column has only the nested spans
        warn(
            f"{name}: two columns hold tags of spans, and the last is read. Set tag_column to "
            f"{width - 2} for the other, or to {width - 1} to confirm."
        )
    if tagged and (tag := tag or columns[0 if tags_first else -1]) == token:
        raise InputError(
            f"{name}: the words and the tags are one column. {table.suggest_columns('tag_column')}"
        )
    tabs_only = any(" " in cell for cells in rows for cell in cells)
    tag_index = None if tag is None else columns.index(tag)
    return _Layout(
        len(columns),
        columns.index(token),
        tag_index,
        has_tabs(head),
        tabs_only,
        conllu,
        numbered,
        header,
    )


def _join_rows(name: str, rows: list[tuple[int, list[str]]], layout: _Layout) -> Sentence:
    for number, cells in rows:
        if len(cells) != layout.width or not cells[layout.token]:
            raise InputError(
                f"{name}, line {number}: this has {format_count(sum(map(bool, cells)), 'column')}, "
                f"and should have {layout.width}. Give each word a line with its tag, and put "
                "tabs between the columns if a word holds a space."
            )
        if layout.tag is not None and cells[layout.tag] in ("", "_" if layout.conllu else ""):
            raise InputError(
                f"{name}, line {number}: this word has no tag. Give it one, or set tag_column to "
                "another column."
            )
    lines = tuple(number for number, _ in rows)
    tokens = [cells[layout.token] for _, cells in rows]
    tags = None if layout.tag is None else [cells[layout.tag] for _, cells in rows]
    return make_sentence(tokens, tags, f"{name}, line {lines[0]}", lines)
