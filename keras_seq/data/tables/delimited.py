"""Reads delimited text with `pandas.read_csv`, a block at a time, and numbers its rows by line."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.io.files import file_ending
from keras_seq.data.io.lines import MAX_LINE, Blocks, peek_lines
from keras_seq.data.tables import quotes, separators
from keras_seq.data.tables.cells import TEXT, strip_cells
from keras_seq.data.tables.header import Header, find_header
from keras_seq.data.tables.separators import SINGLE_COLUMN, split_head
from keras_seq.data.tables.table import Table, TableKind, check_width, name_columns
from keras_seq.errors import InputError

COMMENT = re.compile(r"(?m)^(?:#(?!#* *[,;]|#*\t)(?:[ #]|$|\d+[-./]\d+[-./])|//|```).*")
_MAX_CELLS_AT_ONCE = 1 << 26  # pandas fills up the short rows


def read_delimited(
    name: str, blocks: Blocks, header: bool | None, kind: TableKind
) -> Iterator[Table]:
    """Yield the rows below the header in chunks. Every cell is text."""
    head, blocks = peek_lines(blocks)
    stated, preamble = separators.read_preamble("".join(f"{line}\n" for _, line in head))
    text = "".join(f"{line}\n" if number > preamble else "\n" for number, line in head)
    comments = []
    if kind.readings:
        comments = [(x, line[1:]) for x, line in head if line[:1] == "#" and COMMENT.match(line)]
        text = COMMENT.sub("", text)
    if not (lines := [line for line in text.split("\n") if line.strip()]):
        raise InputError(f"{name} is empty. Give a file with a row for each time or example.")
    separator = stated or separators.detect_separator(name, lines, file_ending(name), kind)
    rows = split_head(text, separator)
    check_width(name, max((len(row.cells) for row in rows), default=0))
    commented = [y for at, x in comments for y in split_head(x.strip("# ") + "\n", separator, at)]
    found = find_header(name, rows, header, kind, commented, by_blanks=separator[0] == " ")
    found = found._replace(line=max(found.line, preamble))
    parser = _Parser(name, separator, found, kind)
    for frame in parser.parse(blocks):
        frame = drop_empty_rows(frame, found, kind)
        yield Table(name, frame, named=found.named, separator=separator if found.cells[1:] else "")


def drop_empty_rows(frame: pd.DataFrame, header: Header, kind: TableKind) -> pd.DataFrame:
    """And repeats of the header. In a single column, an empty row is an empty cell."""
    if kind.keep_empty or len(header.cells) == 1:
        return frame
    for unwanted in [""] * len(header.cells), header.cells:
        same = np.ones(len(frame), bool)
        for (_, cells), cell in zip(frame.items(), unwanted, strict=True):
            same &= np.asarray((cells if kind.readings else cells.str.strip()) == cell, bool)
            if not same.any():
                break
        frame = frame[~same] if same.any() else frame
    return frame


class _Parser:
    def __init__(self, name: str, separator: str, header: Header, kind: TableKind) -> None:
        self._name, self._kind = name, kind
        self._columns = name_columns(name, header.cells)
        self._line = header.line + 1  # that of the next row
        separator = separator if len(self._columns) > 1 else SINGLE_COLUMN
        self._blanks = separator if separator[0] == " " else None
        self._separator = "\t" if self._blanks else separator
        self._full_row = self._separator.join("0" * len(self._columns)) + "\n"
        is_sure = separator in quotes.STRICT_SEPARATORS or kind.readings
        self._quoting = True if is_sure else None  # until a quote shows it
        self._warned: set[str] = set()

    def parse(self, blocks: Blocks) -> Iterator[pd.DataFrame]:
        first, rest = self._line, ""
        for start, block in chain(blocks, [(first, "")]):
            text, comments = block.split("\n", max(first - start, 0))[-1], []
            # A search for one character is many times as fast as one for two.
            if self._kind.readings and any(x[0] in text and x in text for x in ("#", "//", "`")):
                lines = enumerate(text.split("\n"), max(start, first))
                comments = [number for number, line in lines if COMMENT.match(line)]
                text = COMMENT.sub("", text)
            if self._kind.readings and self._separator == SINGLE_COLUMN:
                text = re.sub('(?m)^""$', "NA", text)  # as pandas writes a missing value
            text = self._split_at_blanks(text, self._blanks) if self._blanks else text
            frame, rest = self._parse_block(rest + text, is_last=not block)
            if len(rest) > MAX_LINE:
                raise InputError(
                    f"{self._place(0)}: a quoted cell is past the limit of {MAX_LINE:,} "
                    "characters. Check that its quote is closed."
                )
            yield frame.drop(comments, errors="ignore") if comments else frame

    def _split_at_blanks(self, original: str, blanks: str) -> str:
        text, width = separators.blanks_to_tabs(original, blanks)[0], len(self._columns)
        remark = rf"(?m)^((?:\S*+\t){{{width - 1}}}[-\d]\S*+)\t[^\d\n]+$"
        short = rf"(?m)^[-\d][^\t\n]*+(?:\t[^\t\n]*+){{0,{width - 2}}}$"
        if match := re.search(remark, text):
            message = "the words after the last column are left out, here and in any later row."
            self._warn(text.count("\n", 0, match.start()), message)
            text = re.sub(remark, r"\1", text)
        if self._kind.ragged or not re.search(short, text):
            return text
        rows, lines = text.split("\n"), original.split("\n")
        full = next((x for x in lines if len(x.split()) == width), "")
        for index in (x for x, row in enumerate(rows) if re.match(short, row)):
            if aligned := separators.align_cells(lines[index], full):
                rows[index] = "\t".join(aligned)
            else:
                message = (
                    "a short row is read into the first columns. Write NA for a missing value."
                )
                self._warn(index, message)
        return "\n".join(rows)

    def _parse_block(self, text: str, is_last: bool) -> tuple[pd.DataFrame, str]:
        """The whole rows, and the start of one whose quoted cell goes on in the next block."""
        width, remedy = len(self._columns), "Remove its empty rows and columns."
        count = text.count("\n")
        check_limit(self._name, count * width, _MAX_CELLS_AT_ONCE, "cells", remedy)
        if '"' in text and self._quoting is None:
            self._quoting = quotes.has_quoting(self._full_row + text, self._separator)
        quoting, rest, frame = bool(self._quoting) and '"' in text, "", None
        if not quoting:
            with suppress(pd.errors.ParserError):  # a row is too long, if only by empty cells
                frame = self._read_csv(text, quoting, None)
        if frame is None:
            text, rest = quotes.check_rows(
                text, self._separator, width, quoting, is_last, self._place
            )
            frame = self._read_csv(text, quoting, range(width))
        if len(frame) < (count := count - rest.count("\n")):
            breaks = np.sum([cells.str.count("\n").to_numpy(int) for _, cells in frame.items()], 0)
            frame.index += breaks.cumsum() - breaks
            if line := quotes.find_joined_rows(frame, frame[breaks > 0], self._separator):
                self._warn(
                    line - self._line,
                    "a quoted cell spans lines that look like rows. If its first quote is a stray "
                    'one, put the cell in quotes and write that one as "".',
                )
        self._line += count
        return strip_cells(frame) if self._kind.readings and self._has_padding(
            text
        ) else frame, rest

    def _has_padding(self, text: str) -> bool:
        """Whether a cell may start or end with a blank, beyond those that pandas skips."""
        hidden = '"' in text or not text.isascii() or ("\t" in text and self._separator != "\t")
        return hidden or bool(re.search(rf" [{re.escape(self._separator)}\n]", text))

    def _read_csv(self, text: str, quoting: bool, used: range | None) -> pd.DataFrame:
        frame = pd.read_csv(
            io.BytesIO((self._full_row + text).encode()),  # the first row sets the width
            sep=self._separator,
            header=None,
            usecols=used,
            dtype=TEXT,
            na_filter=False,
            quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).iloc[1:]
        frame.columns, frame.index = self._columns, pd.RangeIndex(len(frame)) + self._line
        return frame

    def _place(self, offset: int) -> str:
        return f"{self._name}, line {self._line + offset}"

    def _warn(self, offset: int, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(f"{self._place(offset)}: {message}")
