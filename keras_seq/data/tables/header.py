"""Finds the row that names a table's columns, among titles, comments and units."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.tables.cells import is_missing
from keras_seq.data.tables.dates import is_clock, is_date
from keras_seq.data.tables.numbers import is_number, parse_number
from keras_seq.data.tables.table import MAX_NAME, TableKind

MAX_TITLE_ROWS = 20
MIN_STEPS = 8  # fewer numbered columns are taken for channels

_UNIT = re.compile(r"[(\[].*[)\]]|\S{0,3}[°%/²³$€£]\S{0,3}|units?|[kcm]?[gms]|[kM]Wh?|EUR|USD|-|")
_WORD = re.compile(r"[^\W\d]{3}")
_YEAR = re.compile(
    r"[XY]?((?:1[6-9]|2[01])\d\d)(?: \[\w+\])?"
)  # also as R and the World Bank write it
_PROBED = 20  # rows that show what each column holds
_MAX_PROBED_COLUMNS = 100


class HeadRow(NamedTuple):
    line: int  # its last
    cells: list[str]


class Header(NamedTuple):
    line: int  # the last one above the values
    cells: list[str]  # as many as the table has columns
    named: bool


def cell_kind(cell: str, kind: TableKind) -> str | None:
    return "other" if kind.is_value(cell) else number_or_time(cell[:401])


@lru_cache(1 << 12)
def number_or_time(cell: str) -> str | None:
    if re.search(r"[\t;|]", cell):
        return None
    return "number" if is_number(cell) else "time" if is_date(cell) or is_clock(cell) else None


def is_name(cell: str, kind: TableKind) -> bool:
    short = len(cell) <= MAX_NAME and len(cell.split()) <= 3
    return short and not cell_kind(cell, kind) and not re.search(r"[\t;|]|,\S", cell)


def find_date_columns(columns: list[str]) -> list[str]:
    """The names that are dates or evenly spaced years, if there are enough for a wide table."""
    years = list(filter(_YEAR.fullmatch, columns))
    steps = {b - a for a, b in pairwise(int(_YEAR.sub(r"\1", x)) for x in years)}
    dates = years if steps in ({1}, {-1}, {5}, {10}) else list(filter(is_date, columns))
    return dates if len(dates) > 2 and 2 * len(dates) > len(columns) else []


def find_axis(cells: list[str]) -> dict[str, float]:
    """The cells that are numbers, if most are and they only rise or only fall."""
    parsed = ((x, parse_number(x.replace(",", "."), ".")) for x in cells if is_number(x))
    numbers = [(x, y) for x, y in parsed if y is not None]
    signs = set(np.sign(np.diff([y for _, y in numbers])))
    is_axis = len(numbers) >= MIN_STEPS and 2 * len(numbers) > len(cells) and signs in ({1}, {-1})
    return dict(numbers) if is_axis else {}


def find_header(
    name: str,
    rows: list[HeadRow],
    forced: bool | None,
    kind: TableKind,
    comments: Sequence[HeadRow] = (),
    by_blanks: bool = False,
) -> Header:
    """`rows` are the first that are not empty. One of the `comments` may be the header."""
    if not rows:
        return Header(0, [""], False)
    top = _FirstRows(rows, kind, by_blanks)
    header = None if forced is False else top.find_header(comments)
    if header is None and forced:
        header = next((x for x in rows if top.is_full(x.cells)), rows[0])
    if header is None:
        skips_titles = forced is None and (kind.readings or top.kinds)
        first = next((x for x, row in enumerate(rows) if not top.is_title(row.cells)), 0)
        width = max(len(x.cells) for x in rows) if kind.ragged else top.width
        return Header(rows[first - 1].line if skips_titles and first else 0, [""] * width, False)
    last = header.line
    for line, cells in (x for x in rows[: top.start] if x.line > header.line):
        if not (kind.readings and top.width > 1 and top.kinds and top.is_wordy(cells)):
            break
        warn(f"{name}, line {line}: {cells!r:.100} is read as a row of units, and left out.")
        last = line
    evident = kind.readings or (top.kinds and max(map(len, header.cells)) <= MAX_NAME)
    if not (forced or evident or kind.count_names(header.cells)):
        warn(
            f"{name}, line {header.line}: {header.cells!r:.100} is read as the header. If it "
            "is a row of data, set header to False. Set it to True to confirm."
        )
    return Header(last, top.complete_header(header.cells), True)


class _FirstRows:
    """The first rows of a table. Their second half shows what its values look like."""

    def __init__(self, rows: list[HeadRow], kind: TableKind, by_blanks: bool) -> None:
        self._rows, self._kind, self._by_blanks = rows, kind, by_blanks
        below = [row.cells for row in rows[len(rows) // 2 :][::-1][:_PROBED]]
        above = [row.cells for row in rows[: min(len(rows) // 2, MAX_TITLE_ROWS)]]
        repeats_header = (x in above and not any(map(number_or_time, x)) for x in below)
        self._below = [x for x, y in zip(below, repeats_header, strict=True) if not y] or below
        self.width = mode(map(len, self._below))
        columns = ([row[x] for row in self._below if row[x:]] for x in range(self.width))
        self._values = [[cell for cell in column if not is_missing(cell)] for column in columns]
        self._used = sum(map(bool, self._values))
        self.kinds = {}  # of the columns that hold no text
        for column, cells in enumerate(self._values[:_MAX_PROBED_COLUMNS]):
            held = [cell_kind(cell, kind) for cell in cells] or [None]
            if mode(held) and (kind.readings or len(set(held)) == 1):
                self.kinds[column] = mode(held)
        self.start = next((x for x, row in enumerate(rows) if self._is_data(row.cells)), len(rows))

    def find_header(self, comments: Sequence[HeadRow]) -> HeadRow | None:
        if not self.kinds and not self._kind.readings:
            return self._find_above_text()
        above = self._rows[: self.start + 1]
        found = [x for at, x in enumerate(above) if self._could_be_header(x, at < self.start)]
        # numpy.savetxt and weather services write the header as a comment.
        comments = [x for x in comments if x.line < above[-1].line]
        last = comments[-2:] if comments and _are_units(comments[-1].cells) else comments[-1:]
        found += [
            x
            for x in comments
            if len(x.cells) == self.width
            and self._could_be_header(x, True)
            and (x in last or self._kind.count_names(x.cells))
        ]
        found.sort()

        def rank(index: int) -> tuple[bool, ...]:
            cells, plain = found[index].cells, found[index] not in comments
            known = bool(self._kind.count_names(cells))
            if self.width == 1:  # a title has several words, and so has a value with a remark
                one_word = " " not in cells[0]
                return known, plain, one_word, one_word and not index
            units = index > 0 and (
                _are_units(cells) or cells[0][:1] == found[index - 1].cells[0][:1] == "#"
            )
            filled = list(filter(None, cells))
            rest = [x.cells for x in above[:-1] if x.line > found[index].line]
            prose = self._by_blanks and max(map(len, [cells, *rest])) > self.width
            prose |= not (known or self._kind.readings or all(len(x.split()) < 4 for x in cells))
            return not prose, known, plain, len(set(filled)) == len(filled), not units

        order = reversed(range(len(found) if self.kinds else min(len(found), 1)))
        return found[max(order, key=rank)] if found else None

    def _find_above_text(self) -> HeadRow | None:
        """Only usual names show the header for sure, and even they may be labels or words."""
        full = [x for x in self._rows[:MAX_TITLE_ROWS] if self.is_full(x.cells)]
        if self._kind.sentences:  # further down, "English, Deutsch" is itself a translation
            return next((x for x in full[:1] if self._kind.count_names(x.cells)), None)
        titles = True  # all the rows above could be titles
        for row in full:
            titles &= self._is_unique(row) and max(map(len, row.cells)) <= MAX_NAME
            known = self._kind.count_names(row.cells)
            if known > 1 or (known and (titles or (self.width == 1 and row == full[0]))):
                return row
        usual = mode(len(_trim(x)) for x in self._below)
        for row in [x for x in full if len(_trim(x.cells)) >= usual > 1][:1]:
            if all(is_name(x, self._kind) for x in row.cells) and self._is_unique(row):
                return row
        return None

    def complete_header(self, header: list[str]) -> list[str]:
        # The empty one would be named 0, like one of the numbered columns.
        if header[:2] == ["", "0"] or (self._kind.numbered and not header[0] and find_axis(header)):
            return ["index", *header[1:]]
        if not any(self._values[len(header) :]):
            return header + [""] * (self.width - len(header))
        # R gives its row names no heading.
        numbers = [int(x) for x in self._values[0] if x.isdecimal() and len(x) < 10]
        counts = bool(numbers) and numbers == list(range(numbers[0], 0, -1)[: len(self._below)])
        labels = counts or self.kinds.get(0) == "time"
        fits = not self._kind.count_names(header[:1]) or self.kinds.get(1) == "time"
        fits |= counts and not self._kind.readings
        shifted = len(header) == self.width - 1 > 1 and labels and fits
        return ["", *header] if shifted else header

    def is_wordy(self, cells: list[str]) -> bool:
        """Whether the row has words, and no value in any column of numbers or times."""
        blank = all(map(is_missing, cells)) and not {"", "-"} <= set(cells)
        values = (cell_kind(cells[x], self._kind) for x in self.kinds if x < len(cells))
        return not blank and not any(values)

    def is_title(self, cells: list[str]) -> bool:
        """Words, or a lone date such as March 2021 above dates that are written in digits."""
        lone = self._used > 1 and not any(cells[1:])
        if lone and self.kinds.get(0) == "other":
            return not self._kind.is_value(cells[0])
        spelled = lone and _WORD.search(cells[0]) and not any(map(_WORD.search, self._values[0]))
        return bool(spelled and 0 in self.kinds) or (
            self.is_wordy(cells) and (self._kind.readings or (lone and 0 in self.kinds))
        )

    def is_full(self, cells: list[str]) -> bool:
        """A spreadsheet pads a title to the table's width. pandas gives its index no name."""
        filled = sum(map(bool, cells))
        least = max(self._used - 1, 1) if self._kind.readings else 1
        alone = filled == 1 and self._used > 1 and (cells[0] or self._used > 2)
        return filled >= least and not alone

    def _could_be_header(self, row: HeadRow, above_data: bool) -> bool:
        cells, kind = row.cells, self._kind
        known = kind.count_names(cells)
        if self._by_blanks and len(cells) > self.width and not known:
            return False
        if not kind.readings:
            plausible = len(self._rows) > _PROBED or max(map(len, cells)) <= MAX_NAME
            has_words = plausible and self.is_wordy(cells) and self._is_unique(row)
            return above_data and self.is_full(cells) and (has_words or known > 0)
        has_words = above_data and (self.is_wordy(cells) or known > 0)
        full = self.is_full(cells) or (known > 0 and len(cells) == self.width == 2)
        return full and (has_words or self._is_numbered(cells) or self._names_steps(row))

    def _names_steps(self, row: HeadRow) -> bool:
        """A first row such as 0,1,2,label or 400.0,402.5,405.0, if the other rows are unlike it."""
        if not (self._kind.numbered and row == self._rows[0] and (axis := find_axis(row.cells))):
            return False
        words = [x for x in row.cells if x and x not in axis]
        if any(x in cells for cells in self._below for x in words):
            return False
        is_even = _is_even_axis(row.cells) and not any(map(_is_even_axis, self._below))
        return is_even or self._kind.count_names(words) > 0

    def _is_unique(self, row: HeadRow) -> bool:
        """Whether no cell comes again below, as a label would, except in a repeat of the row."""
        below = [x.cells for x in self._rows if x.line > row.line and x.cells != row.cells]
        return not any(
            x and x == y for cells in below for x, y in zip(row.cells, cells, strict=False)
        )

    def _is_data(self, cells: list[str]) -> bool:
        fits = [
            cell_kind(cells[x], self._kind) == held
            for x, held in self.kinds.items()
            if cells[x:] and not is_missing(cells[x])
        ]
        beyond = any(not cell_kind(x, self._kind) for x in cells[self.width :] if x)
        return bool(fits) and all(fits) and self.is_full(cells) and not beyond

    def _is_numbered(self, cells: list[str]) -> bool:
        """A header of numbers: those that pandas gives, codes, or the times of a wide table."""
        counted = list(map(str, range(len(cells))))
        worded = len(cells) > 1 and not cell_kind(cells[0], self._kind)
        if worded and cells[1:] == counted[:-1] and (not cells[0] or 0 in self.kinds):
            return True
        if len(cells) > 2 and self.kinds.get(0) == "time" and cells[0].isalpha():
            return all(map(str.isdecimal, cells[1:])) or all(map(is_clock, cells[1:]))
        if len(cells) > 1 and cells == counted:
            return all("." in "".join(other) for other in self._below)
        if worded and _counts_up(cells[-6:]):
            return not _counts_up(self._below[0][-6:])
        return bool(find_date_columns(cells)) and not find_date_columns(self._below[0])


def _are_units(cells: list[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(x)) for x in cells) >= len(cells)


def _trim(cells: list[str]) -> list[str]:
    return cells[: max((at for at, cell in enumerate(cells, 1) if cell), default=0)]


def _is_even_axis(cells: list[str]) -> bool:
    steps = np.diff(list(find_axis(cells).values()))
    return len(steps) > 0 and np.allclose(steps, steps.mean(), rtol=0.1, atol=0)


def _counts_up(cells: list[str]) -> bool:
    whole = len(cells) == 6 and all(x.isdecimal() and len(x) < 10 for x in cells)
    return whole and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
