"""A table held as a whole, a column at a time, with the origin of each row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from keras_seq.data.headers import folded
from keras_seq.data.series.cells import TEXT, as_cells, as_text, is_text, sample
from keras_seq.data.series.numbers import read_numbers, shown_mark
from keras_seq.data.table import Row, Table, check_width
from keras_seq.errors import InputError

MOST_CELLS = 500_000_000

_BATCH = 1 << 16  # cells held as Python's objects at a time


@dataclass(eq=False)
class Sheet:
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
    def of(cls, table: Table, separator: str | None = None, named: bool = True) -> "Sheet":
        lines, batches = [np.empty(0, int)], [np.empty((0, len(table.columns)), TEXT)]
        for rows in _batches(table):
            lines.append(np.array([line for line, _ in rows]))
            batches.append(np.strings.strip(np.array([cells for _, cells in rows], TEXT)))
        cells = [np.concatenate([x[:, at] for x in batches]) for at in range(len(table.columns))]
        return cls(
            table.name, table.columns, cells, np.concatenate(lines), table.unit, named, separator
        )

    @classmethod
    def of_objects(cls, table: Table) -> "Sheet":
        rows = [row for batch in _batches(table) for row in batch]
        cells = [as_cells(x) for x in zip(*(cells for _, cells in rows), strict=True)]
        return cls(table.name, table.columns, cells, np.array([x for x, _ in rows]), table.unit)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.cells[self.columns.index(column)]

    def place(self, row: int) -> str:
        name = self.name if self.part is None else self.parts[self.part[row]][1]
        return f"{name}, {self.unit} {self.lines[row]}"

    def column(self, wanted: str | int, option: str) -> str:
        return self.columns[Table(self.name, self.columns, [], iter(())).column(wanted, option)]

    def numbers(self, column: str) -> np.ndarray:
        return read_numbers(self[column], self.marks.get(column), self.place, column)

    def find_marks(self, given: str | None, hint: str | None) -> str | None:
        """Set each column's decimal mark, and return the sheet's if it shows just one."""
        cells = {x: sample(y) for x, y in zip(self.columns, self.cells, strict=True) if is_text(y)}
        shown = {column: given or shown_mark(cells[column]) for column in cells}
        found = set(filter(None, shown.values()))
        common = found.pop() if len(found) == 1 else None
        for column, mark in shown.items():
            text = "".join(cells[column])
            # 1.234 is in doubt only where decimal commas are at home.
            usual = "." if "." in text and "," not in text and self.separator != ";" else None
            sure = usual if self.separator in (",", None) else None
            self.marks[column] = mark or common or sure or hint or usual
        return common

    def rows(self, kept: np.ndarray | slice) -> "Sheet":
        part = None if self.part is None else self.part[kept]
        return replace(self, cells=[x[kept] for x in self.cells], lines=self.lines[kept], part=part)

    def checked(self) -> "Sheet":
        if not len(self) or not self.columns:
            raise InputError(f"{self.name} has no rows of values. Give a row for each time.")
        check_width(self.name, len(self.columns))
        for column, count in Counter(self.columns).most_common(1):
            if count > 1:
                raise InputError(f"{self.name} has two columns named {column!r}. Rename one.")
        return self


def check_cells(name: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{name} is past the limit of {MOST_CELLS:,} cells. Use a part of it.")


def _batches(table: Table) -> Iterator[list[Row]]:
    width, count = max(len(table.columns), 1), 0
    while rows := list(islice(table.rows, _BATCH // width + 1)):
        check_cells(table.name, count := count + width * len(rows))
        yield rows


def joined(name: str, sheets: Sequence[tuple[str, Sheet]]) -> Sheet:
    """One under another. Each comes with the id of its series."""
    if not sheets:
        raise InputError(f"{name} holds no series. Give a table with a row for each time.")
    first, columns = sheets[0][1], []
    for _, sheet in sheets:
        if sorted(map(folded, sheet.columns)) != sorted(map(folded, first.columns)):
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
