"""Tables in memory: `Sheet` as it was read, and `Records` sorted into series."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from keras_seq.data.checks import check_limit
from keras_seq.data.series.cells import (
    TEXT,
    as_cells,
    as_text,
    detect_decimal_mark,
    is_number,
    is_text,
    map_cells,
    normalize_label,
    read_numbers,
    sample_cells,
)
from keras_seq.data.tables.headers import normalize_name
from keras_seq.data.tables.table import Row, Table, check_width
from keras_seq.errors import InputError

MAX_CELLS = 500_000_000

_BATCH = 1 << 16  # cells held as Python's objects at a time


@dataclass(eq=False)
class Sheet:
    """A whole table in memory, stored by column, with the origin of each row."""

    name: str
    columns: list[str]
    cells: list[np.ndarray]
    lines: np.ndarray
    unit: str = "row"
    named: bool = True
    separator: str | None = None  # in a delimited file
    zones: dict[str, str] = field(default_factory=dict)  # of the columns of datetime64 in UTC
    marks: dict[str, str | None] = field(default_factory=dict)  # the decimal ones, if known
    parts: list[tuple[str, str]] = field(default_factory=list)  # if joined: each one's id and name
    part: np.ndarray | None = None  # and that of each row

    @classmethod
    def from_text(cls, table: Table, separator: str, named: bool) -> "Sheet":
        lines, batches = [np.empty(0, int)], [np.empty((0, len(table.columns)), TEXT)]
        for rows in _read_batches(table):
            lines.append(np.array([line for line, _ in rows]))
            batches.append(np.strings.strip(np.array([cells for _, cells in rows], TEXT)))
        cells = [np.concatenate([x[:, at] for x in batches]) for at in range(len(table.columns))]
        numbers = np.concatenate(lines)
        return cls(table.name, table.columns, cells, numbers, table.unit, named, separator)

    @classmethod
    def from_objects(cls, table: Table) -> "Sheet":
        rows = [row for batch in _read_batches(table) for row in batch]
        cells = [as_cells(x) for x in zip(*(cells for _, cells in rows), strict=True)]
        lines = np.array([line for line, _ in rows])
        return cls(table.name, table.columns, cells, lines, table.unit).validate()

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.cells[self.columns.index(column)]

    def place(self, row: int) -> str:
        name = self.name if self.part is None else self.parts[self.part[row]][1]
        return f"{name}, {self.unit} {self.lines[row]}"

    def column(self, wanted: str | int, option: str) -> str:
        return self.columns[Table(self.name, self.columns, []).column(wanted, option)]

    def sample(self, column: str) -> list[str]:
        return sample_cells(self[column])

    def numbers(self, column: str) -> np.ndarray:
        return read_numbers(self[column], self.marks.get(column), self.place, column)

    def find_marks(self, given: str | None, hint: str | None) -> str | None:
        """Set each column's decimal mark, and return the sheet's if it shows just one."""
        cells = {x: self.sample(x) for x in self.columns if is_text(self[x])}
        detected = {column: given or detect_decimal_mark(cells[column]) for column in cells}
        distinct = set(filter(None, detected.values()))
        common = distinct.pop() if len(distinct) == 1 else None
        for column, mark in detected.items():
            text = "".join(cells[column])
            # 1.234 is in doubt only where decimal commas are at home.
            usual = "." if "." in text and "," not in text and self.separator != ";" else None
            sure = usual if self.separator in (",", None) else None
            self.marks[column] = mark or common or sure or hint or usual
        return common

    def rows(self, kept: np.ndarray | slice) -> "Sheet":
        part = None if self.part is None else self.part[kept]
        return replace(self, cells=[x[kept] for x in self.cells], lines=self.lines[kept], part=part)

    def validate(self) -> "Sheet":
        if not len(self) or not self.columns:
            raise InputError(f"{self.name} has no rows of values. Give a row for each time.")
        check_width(self.name, len(self.columns))
        for column, count in Counter(self.columns).most_common(1):
            if count > 1:
                raise InputError(f"{self.name} has two columns named {column!r}. Rename one.")
        return self


def _read_batches(table: Table) -> Iterator[list[Row]]:
    width, count = max(len(table.columns), 1), 0
    while rows := list(islice(table.rows, _BATCH // width + 1)):
        count += width * len(rows)
        check_limit(table.name, count, MAX_CELLS, "cells")
        yield rows


def concat_sheets(name: str, sheets: Sequence[tuple[str, Sheet]]) -> Sheet:
    """Stack the sheets, each of which comes with the id of its series."""
    if not sheets:
        raise InputError(f"{name} holds no series. Give a table with a row for each time.")
    first, columns = sheets[0][1], []
    for _, sheet in sheets:
        if sheet.parts:
            raise InputError(f"{sheet.name} holds several series. Give it alone, or split it up.")
        if sorted(map(normalize_name, sheet.columns)) != sorted(map(normalize_name, first.columns)):
            raise InputError(
                f"{sheet.name} has the columns {sheet.columns!r:.200}, and {first.name} has "
                f"{first.columns!r:.200}. Give every series the same columns."
            )
        if len(sheet.zones) != len(first.zones):
            raise InputError(
                f"Only one of {first.name} and {sheet.name} has a time zone. Give both one."
            )
    for column in first.columns:
        cells = [x[column if column in x.columns else x.column(column, "")] for _, x in sheets]
        kinds = {x.dtype.kind for x in cells}
        alike = len(kinds) == 1 or kinds <= set("iuf")
        columns.append(np.concatenate(cells if alike else list(map(as_text, cells))))
    return replace(
        first,
        name=name,
        cells=columns,
        lines=np.concatenate([sheet.lines for _, sheet in sheets]),
        parts=[(id_, sheet.name) for id_, sheet in sheets],
        part=np.repeat(np.arange(len(sheets)), [len(sheet) for _, sheet in sheets]),
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Records:
    """Rows sorted by series, in order of first appearance, and then by time."""

    name: str
    columns: list[str]  # without those of the times and the ids
    time_columns: list[str]
    id_column: str | None
    named: bool  # the columns have names, and not merely numbers
    ids: list[str]  # [""] for a single series
    bounds: np.ndarray  # [series + 1] offsets of rows
    times: np.ndarray | None  # datetime64[us] or float64
    zone: str | None  # if set, the times are in UTC
    counters: list[str]  # columns that merely number the rows
    settled: dict[str, Any]  # day_first and decimal, as hints for a later file
    _sheet: Sheet
    _order: np.ndarray

    def __len__(self) -> int:
        return len(self._order)

    def place(self, row: int) -> str:
        return self._sheet.place(self._order[row])

    def column(self, wanted: str | int, option: str) -> str:
        """By its name in any letter case, or by its number from 0 among all the table's columns."""
        if (column_name := self._sheet.column(wanted, option)) not in self.columns:
            role = "ids" if column_name == self.id_column else "times"
            raise InputError(
                f"{self.name}: the column {column_name!r} holds the {role}. Set {option} to one of "
                f"{self.columns!r:.500}, or set {role[:-1]}_column to another."
            )
        return column_name

    def is_numeric(self, column: str) -> bool:
        if self._sheet[column].dtype.kind in "iuf":
            return True
        cells = self._sheet.sample(column)
        return 2 * sum(map(is_number, cells)) >= len(cells)

    def numbers(self, column: str) -> np.ndarray:
        """float64, with NaN for a missing value."""
        return self._sheet.numbers(column)[self._order]

    def texts(self, column: str) -> np.ndarray:
        """Objects: a string, or None for an empty cell. A word such as None or Na is a string."""
        cells = as_text(self._sheet[column])[self._order]
        return map_cells(lambda x: normalize_label(x) or x or None, cells, object)
