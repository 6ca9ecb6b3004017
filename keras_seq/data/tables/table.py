"""A DataFrame that knows where each row came from."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.tables.cells import is_text, sample_cells
from keras_seq.data.tables.numbers import detect_decimal_mark, is_number, read_numbers
from keras_seq.errors import InputError

MAX_COLUMNS, MAX_CELLS = 10_000, 500_000_000
MAX_NAME = 40  # characters in a column's name, as a rule
_HEAD = 1000

Row = tuple[int, dict[str, Any]]  # its line, and its cells by column. A missing one is None or ""


def normalize_name(name: object) -> str:
    """Lower case, with an underscore for each run of blanks, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@dataclass(frozen=True, kw_only=True)
class TableKind:
    """What a task expects of its tables, which helps to find the separator and the header."""

    count_names: Callable[[list[str]], int] = lambda cells: 0  # usual names of columns in a row
    is_value: Callable[[str], bool] = lambda cell: (
        False
    )  # what no name is, beside numbers and dates
    readings: bool = False  # of numbers: it may have # comments, units, and blanks as separators
    sentences: bool = False  # short rows may be data, and a lone \r is no line end
    keep_empty: bool = False  # an empty row counts, and so does a repeat of the header
    decimal: str | None = None
    ragged: bool = False  # rows differ in length
    numbered: bool = False  # the header may hold each step's number, time or wavelength


@dataclass(eq=False)
class Table:
    name: str
    frame: pd.DataFrame  # columns have distinct names, and the index holds line numbers
    unit: str = "line"  # what the index counts
    named: bool = True  # otherwise the columns are numbered from 0
    separator: str | None = None  # if the cells were text in a grid
    marks: dict[str, str | None] = field(default_factory=dict)  # the decimal ones, if known
    parts: list[tuple[str, str]] = field(default_factory=list)  # if stacked: each one's id and name
    part: np.ndarray | None = None  # and that of each row

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    @property
    def columns(self) -> list[str]:
        return self.frame.columns.tolist()

    def place(self, row: int) -> str:
        """The file and the line of the row at this position."""
        name = self.name if self.part is None else self.parts[self.part[row]][1]
        return f"{name}, {self.unit} {self.frame.index[row]}"

    def place_of_line(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def select(self, rows: np.ndarray | slice) -> "Table":
        part = None if self.part is None else self.part[rows]
        return replace(self, frame=self.frame.iloc[rows], part=part)

    def rows(self) -> Iterator[Row]:
        columns = self.columns
        for start in range(0, len(self), size := 100_000 // max(len(columns), 1)):
            some = self.frame.iloc[start : start + size]
            cells = (x.astype(object).where(x.notna(), None).tolist() for _, x in some.items())
            for line, *row in zip(some.index.tolist(), *cells, strict=True):
                yield line, dict(zip(columns, row, strict=True))

    def head(self, column: str) -> list[Any]:
        """The first cells that are not empty, as they are."""
        cells = self[column].iloc[:_HEAD].dropna().tolist()
        return [x for x in cells if not isinstance(x, str) or x.strip()]

    def sample(self, column: str) -> list[str]:
        return sample_cells(self[column])

    def is_numeric(self, column: str) -> bool:
        """Whether at least half of its cells that are not missing are numbers."""
        cells = [] if self[column].dtype.kind in "iuf" else self.sample(column)
        return 2 * sum(map(is_number, cells)) >= len(cells)

    def numbers(self, column: str) -> np.ndarray:
        return read_numbers(self[column], self.marks.get(column), self.place, column)

    def find(self, wanted: str | int) -> str | None:
        """A column by its name, in any letter case, or by its number from 0."""
        columns = self.columns
        if str(wanted) in columns:
            return str(wanted)
        matches = [x for x in columns if normalize_name(x) == normalize_name(wanted)]
        if len(matches) > 1:
            raise InputError(f"{self.name} has two columns named {wanted!r}. Name one: {matches}.")
        by_number = {str(index): x for index, x in enumerate(columns)}
        return matches[0] if matches else by_number.get(str(wanted))

    def column(self, wanted: str | int, option: str) -> str:
        if (column := self.find(wanted)) is None:
            raise InputError(
                f"{self.name} has no column {wanted!r}. {self.suggest_columns(option)}"
            )
        return column

    def suggest_columns(self, option: str) -> str:
        listed = ", ".join(repr(name[:MAX_NAME]) for name in self.columns[:50])
        return f"Set {option} to one of its columns: {listed}."

    def find_marks(self, given: str | None, hints: Mapping[str, Any]) -> dict[str, Any]:
        """Set each column's decimal mark, and return the hints that a later file may need."""
        samples = {x: self.sample(x) for x in self.columns if is_text(self[x])}
        detected = {column: given or detect_decimal_mark(x) for column, x in samples.items()}
        distinct = set(filter(None, detected.values()))
        common = distinct.pop() if len(distinct) == 1 else None
        # An earlier file's decimal point says that 13,500 has a thousands separator only if that
        # file had them too, and was saved alike.
        alike = hints.get("thousands") == str(self.separator)
        for column, mark in detected.items():
            text = "".join(samples[column])
            hint = x if (x := hints.get("decimal")) and (x in text or alike) else None
            has_only_points = "." in text and "," not in text
            sure = "." if has_only_points and self.separator in (",", None) else None
            # 1.234 is in doubt only where decimal commas are at home, or beside a bare 980.
            in_doubt = self.separator == ";" or _has_thousands_points(samples[column])
            usual = "." if has_only_points and not in_doubt else None
            self.marks[column] = mark or common or sure or hint or usual
        if not common:
            return {}
        grouped = re.compile(rf"\W*\d+[{'.,'.replace(common, '')}]\d{{3}}\b").match
        has_thousands = any(grouped(cell) for cells in samples.values() for cell in cells)
        return {"decimal": common} | ({"thousands": str(self.separator)} if has_thousands else {})


def _has_thousands_points(cells: list[str]) -> bool:
    """A format that writes 1.2 as 1.200 would write 980 as 980.000."""
    has_padded = any(re.search(r"\.\d\d0$", cell) for cell in cells)
    return has_padded and any(len(cell) == 3 and cell.isdecimal() for cell in cells)


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, past the limit of {MAX_COLUMNS:,}. If its times or "
            "examples run across them, transpose it so that it has a row for each."
        )


def name_columns(name: str, header: Sequence[object]) -> list[str]:
    """An empty name becomes the column's number, and a second `a` becomes `a.1`, as in pandas."""
    check_width(name, len(header))
    given = [str(x).strip() or str(index) for index, x in enumerate(header)]
    taken, counts, columns = set(given), dict.fromkeys(given, 0), []
    for original in given:
        column = original
        while counts[original] and column in taken:
            column, counts[original] = f"{original}.{counts[original]}", counts[original] + 1
        counts[original] = counts[original] or 1
        taken.add(column)
        columns.append(column)
    for old, new in [x for x in zip(given, columns, strict=True) if x[0] != x[1]][:1]:
        warn(f"{name} has more than one column named {old!r}. The second is read as {new!r}.")
    return columns


def join_chunks(chunks: Iterable[Table]) -> Table:
    """One table from the successive parts of a file, of which there is at least one."""
    held, cells = [], 0
    for chunk in chunks:
        held.append(chunk)
        check_limit(chunk.name, cells := cells + chunk.frame.size, MAX_CELLS, "cells")
    return replace(held[0], frame=pd.concat(x.frame for x in held)) if held[1:] else held[0]
