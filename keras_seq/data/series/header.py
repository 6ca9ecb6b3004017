"""Finds the header of a table of numbers and dates: the row of words above them."""

import re
from collections.abc import Collection
from itertools import pairwise
from statistics import mode

from keras_seq.data.checks import warn
from keras_seq.data.series.cells import is_missing, is_number
from keras_seq.data.series.dates import MONTHS, is_clock, is_date
from keras_seq.data.series.names import TIME, key
from keras_seq.data.tables.table import Row

_UNIT = re.compile(r"[(\[].*[)\]]|\S{0,3}[°%/²³$€£]\S{0,3}|units?|[kcm]?[gms]|[kM]Wh?|EUR|USD|-|")
_WORD = re.compile(r"[^\W\d]{3}")
_PROBED = 20  # rows that show what each column holds


def cell_kind(cell: str) -> str | None:
    return "number" if is_number(cell) else "time" if is_date(cell) or is_clock(cell) else None


def find_date_columns(columns: list[str]) -> list[str]:
    """The names that are dates or successive years, if there are enough to make a wide table."""
    years = [x for x in columns if re.fullmatch(r"(1[6-9]|2[01])\d\d", x)]
    dates = years if all(abs(int(b) - int(a)) == 1 for a, b in pairwise(years)) else []
    dates = dates or [
        x for x in columns if is_date(x) or (x.lower() in MONTHS and len(columns) > 12)
    ]
    return dates if len(dates) > 2 and 2 * len(dates) > len(columns) else []


def find_series_header(
    name: str, rows: list[Row], wanted: Collection[str], forced: bool | None
) -> tuple[int, Row]:
    """The table's width, the last line above its values, and its header's cells if it has one."""
    if not rows:
        return 1, (0, [])
    top = _FirstRows([cells for _, cells in rows], {*wanted, *TIME, "year", "month"})
    header = None if forced is False else top.find_header()
    if header is None and not forced:
        first = next((x for x in range(len(rows)) if forced is False or not top.is_title(x)), 0)
        return top.width, (rows[first][0] - 1, [])
    last = header = next(filter(top.is_full, range(len(rows))), 0) if header is None else header
    while top.width > 1 and top.kinds and last + 1 < top.start and top.is_wordy(last + 1):
        last += 1
        warn(
            f"{name}, line {rows[last][0]}: {rows[last][1]!r:.100} is read as a row of units, "
            "and left out."
        )
    return top.width, (rows[last][0], top.complete_header(rows[header][1]))


class _FirstRows:
    """The first rows of a table. Their second half shows what its values look like."""

    def __init__(self, rows: list[list[str]], names: Collection[str]) -> None:
        self._names = names
        self._below = rows[len(rows) // 2 :][::-1][:_PROBED]
        self.width = mode(map(len, self._below))
        self._rows = rows
        columns = ([row[x] for row in self._below if row[x:]] for x in range(self.width))
        self._values = [[cell for cell in column if not is_missing(cell)] for column in columns]
        kinds = {x: mode(map(cell_kind, cells)) for x, cells in enumerate(self._values) if cells}
        self._used = len(kinds)
        self.kinds = {column: held for column, held in kinds.items() if held}
        self.start = next(filter(self._is_data, range(len(rows))), len(rows))

    def find_header(self) -> int | None:
        above = range(min(self.start + 1, len(self._rows)))
        candidates = [x for x in above if self.is_full(x) and self._could_be_header(x)]

        def rank(row: int) -> tuple[bool, ...]:
            cells = self._rows[row]
            if self.width == 1:  # a title has several words, and so has a value with a remark
                one_word = " " not in cells[0]
                return self._has_known_name(row), one_word, one_word and row == candidates[0]
            unit_cells = sum(bool(_UNIT.fullmatch(x)) for x in cells)
            units = row - 1 in candidates and 2 * unit_cells >= len(cells)
            filled = list(filter(None, cells))
            wide = len(filled) > 1 or not cells[0]
            return wide, self._has_known_name(row), len(set(filled)) == len(filled), not units

        return max(reversed(candidates if self.kinds else candidates[:1]), key=rank, default=None)

    def complete_header(self, header: list[str]) -> list[str]:
        if header[:2] == ["", "0"]:  # the empty one would be named 0 as well
            return ["index", *header[1:]]
        if not any(self._values[len(header) :]):
            return header + [""] * (self.width - len(header))
        # R gives its row names no heading.
        numbers = [int(x) for x in self._values[0] if x.isdecimal() and len(x) < 10]
        counts = bool(numbers) and numbers == list(range(numbers[0], 0, -1)[: len(self._below)])
        labels = counts or self.kinds.get(0) == "time"
        fits = key(header[0]) not in self._names or self.kinds.get(1) == "time"
        shifted = len(header) == self.width - 1 > 1 and labels and fits
        return ["", *header] if shifted else header

    def is_wordy(self, row: int) -> bool:
        """Whether the row has words, and no value in any column of numbers or times."""
        cells = self._rows[row]
        blank = all(map(is_missing, cells)) and not {"", "-"} <= set(cells)
        return not blank and not any(cell_kind(cells[x]) for x in self.kinds if x < len(cells))

    def is_title(self, row: int) -> bool:
        """Words, or a lone date such as March 2021 above dates that are written in digits."""
        filled = "".join(self._rows[row])
        lone = self._used > 1 and self._rows[row][0] == filled and bool(cell_kind(filled))
        spelled = lone and _WORD.search(filled) and not any(map(_WORD.search, self._values[0]))
        return bool(spelled) or self.is_wordy(row)

    def _could_be_header(self, row: int) -> bool:
        has_words = row < self.start and (self.is_wordy(row) or self._has_known_name(row))
        return has_words or self._is_numbered(row)

    def _is_data(self, row: int) -> bool:
        cells = self._rows[row]
        fits = [
            cell_kind(cells[x]) == y
            for x, y in self.kinds.items()
            if cells[x:] and not is_missing(cells[x])
        ]
        return bool(fits) and all(fits) and self.is_full(row) and not any(cells[self.width :])

    def is_full(self, row: int) -> bool:
        return sum(map(bool, self._rows[row])) >= max(self._used - 1, 1)

    def _has_known_name(self, row: int) -> bool:
        return any(key(x) in self._names for x in self._rows[row] if key(x) and not cell_kind(x))

    def _is_numbered(self, row: int) -> bool:
        """A header of numbers: those that pandas gives, codes, or the times of a wide table."""
        cells = self._rows[row]
        counted = list(map(str, range(len(cells))))
        if len(cells) > 1 and not cell_kind(cells[0]) and cells[1:] == counted[:-1]:
            return not cells[0] or 0 in self.kinds
        if len(cells) > 2 and self.kinds.get(0) == "time" and cells[0].isalpha():
            return all(map(str.isdecimal, cells[1:]))
        if len(cells) > 1 and cells == counted:
            return all("." in "".join(other) for other in self._below)
        return bool(find_date_columns(cells)) and not find_date_columns(self._below[0])
