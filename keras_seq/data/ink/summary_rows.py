"""Leaves out the totals and averages that a spreadsheet or pandas puts among rows of points."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from keras_seq.data.checks import warn
from keras_seq.data.ink.channels import FLAGS, STATES, as_number
from keras_seq.data.tables.table import Row, Table

# The names only help. A row under any other name shows by its values or by its blank cells.
_SUMMARY = re.compile(
    r"\b((grand|sub)?tota(l|ls|le|les|al|ux)|sum|sums|summary|summ[ae]|som|som[am]e?|suma|gesamt\w*"
    r"|average|avg|mean|median|std|stdev|min|minimum|max|maximum|count|итого|всего)\b"
    r"|[合总總小][计計]|합계",
    re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")
_NO_NAMES = {"nan", "na", "n/a", "null", "none", *FLAGS, *STATES}
_MIN_ROWS = 2  # that a summary is of
_MIN_ROWS_UNMARKED = 10  # with fewer, a point may well equal their sum by chance
_TOLERANCE = 1e-3  # summaries are rounded


class Columns(NamedTuple):
    x: str
    y: str
    id: str | None
    label: str | None
    writer: str | None
    stroke: str | None
    pen: str | None


@dataclass
class _Sums:
    rows: int = 0
    x: float = 0.0
    y: float = 0.0

    def add(self, x: float, y: float) -> None:
        self.rows, self.x, self.y = self.rows + 1, self.x + x, self.y + y

    def match(self, x: float, y: float, divisor: int = 1) -> bool:
        return (
            self.rows >= _MIN_ROWS
            and (self.x, self.y) != (0, 0)
            and math.isclose(x, self.x / divisor, rel_tol=_TOLERANCE)
            and math.isclose(y, self.y / divisor, rel_tol=_TOLERANCE)
        )


def drop_summary_rows(table: Table, columns: Columns) -> Iterator[Row]:
    """Yield the rows that are points, and warn once about the others."""
    above, first, count = _RowsAbove(table.columns, columns), "", 0
    for row, following in pairwise(chain(table.rows(), [(0, {})])):
        if above.are_summarised_by(row[1], following[1]):
            first = (
                first or f"{table.unit} {row[0]}: {' '.join(filter(None, row[1].values()))!r:.60}"
            )
            count += 1
        else:
            above.add(row[1])
            yield row
    if count:
        others = f", as are {count - 1:,} more rows" if count > 1 else ""
        warn(
            f"{table.name}, {first} is read as a summary of other rows, and left out{others}. "
            "If it is ink, fill in its cells as in the other rows."
        )


class _RowsAbove:
    def __init__(self, names: list[str], columns: Columns) -> None:
        self._columns = columns
        self._names = {columns.label, columns.writer}  # where any word may be data
        self._structure = [column for column in columns[2:] if column is not None]
        self._opening: dict[str, str] = {}  # the first row of the latest ink
        self._previous: dict[str, str] = {}
        self._latest = dict.fromkeys(names, "")  # the last cell that was filled, in each column
        self._has_text = dict.fromkeys(names, False)
        self._table, self._ink = _Sums(), _Sums()

    def add(self, cells: dict[str, str]) -> None:
        if not self._previous or self._has_own_id(cells):
            self._opening, self._ink = cells, _Sums()
        self._previous = cells
        for column, cell in cells.items():
            if cell and cell != self._latest[column]:
                self._latest[column] = cell
                self._has_text[column] = self._has_text[column] or _is_text(cell)
        x, y = self._point(cells)
        if math.isfinite(x + y):
            self._table.add(x, y)
            self._ink.add(x, y)

    def are_summarised_by(self, cells: dict[str, str], following: dict[str, str]) -> bool:
        """`following` is the next row, and empty at the end."""
        if not self._previous:
            return False
        titles = [x for x, cell in cells.items() if self._is_title(x, cell, following)]
        if not titles and following and not self._has_own_id(following):
            return False  # the usual row, inside an ink
        own_id = self._has_own_id(cells)
        usual = self._opening if own_id else self._previous
        sparse = any(usual[column] and not cells[column] for column in self._structure)
        x, y = self._point(cells)
        is_sum = self._table.match(x, y) or self._ink.match(x, y)
        is_mean = any(sums.match(x, y, sums.rows) for sums in (self._table, self._ink))
        for column in titles:
            named = bool(_SUMMARY.search(cells[column]))
            among_numbers = bool(self._latest[column]) and not self._has_text[column]
            if column in (self._columns.x, self._columns.y):
                is_summary = named  # other text there is a mistake, which is reported
            elif named and (is_sum or is_mean):
                is_summary = True
            elif column in self._names:
                is_summary = (named or is_sum or is_mean) and (sparse or not own_id)
            elif among_numbers:
                is_summary = named or is_sum or is_mean or sparse
            elif self._structure == [column]:  # no other cell could be blank
                is_summary = named or is_sum
            else:
                is_summary = (named or is_sum or is_mean) and sparse
            if is_summary:
                return True
        if sparse:
            return is_sum or is_mean
        return not following and self._table.rows >= _MIN_ROWS_UNMARKED and self._table.match(x, y)

    def _is_title(self, column: str, cell: str, following: dict[str, str]) -> bool:
        """Whether only this row has the cell's text. An ink named Total has it in the next too."""
        if cell == self._latest[column] or not _is_text(cell):
            return False
        if not following:
            return True
        if following[column] or column not in self._structure:
            return following[column] != cell
        return self._has_own_id(following) and column != self._columns.id

    def _has_own_id(self, cells: dict[str, str]) -> bool:
        column = self._columns.id
        return column is not None and cells[column] not in ("", self._latest[column])

    def _point(self, cells: dict[str, str]) -> tuple[float, float]:
        return as_number(cells[self._columns.x]), as_number(cells[self._columns.y])


def _is_text(cell: str) -> bool:
    return (
        bool(_LETTER.search(cell)) and cell.lower() not in _NO_NAMES and math.isnan(as_number(cell))
    )
