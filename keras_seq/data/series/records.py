"""A table of series, sorted, whose columns are read as numbers or as texts on demand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_seq.data.series.cells import as_text, each, label, sample
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.sheet import Sheet
from keras_seq.errors import InputError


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
        if (found := self._sheet.column(wanted, option)) not in self.columns:
            role = "ids" if found == self.id_column else "times"
            raise InputError(
                f"{self.name}: the column {found!r} holds the {role}. Set {option} to one of "
                f"{self.columns!r:.500}, or set {role[:-1]}_column to another."
            )
        return found

    def is_numeric(self, column: str) -> bool:
        if self._sheet[column].dtype.kind in "iuf":
            return True
        cells = sample(self._sheet[column])
        return 2 * sum(map(is_number, cells)) >= len(cells)

    def numbers(self, column: str) -> np.ndarray:
        """float64, with NaN for a missing value."""
        return self._sheet.numbers(column)[self._order]

    def texts(self, column: str) -> np.ndarray:
        """Objects: a string, or None for an empty cell. A word such as None or Na is a string."""
        return each(lambda x: label(x) or x or None, as_text(self._sheet[column]), object)[
            self._order
        ]
