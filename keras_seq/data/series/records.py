"""The rows of a table, sorted into series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.tables.cells import map_cells, normalize_label
from keras_seq.data.tables.numbers import parse_number
from keras_seq.data.tables.table import Table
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
    settled: dict[str, Any]  # how it was read, as hints for a later file
    _table: Table
    _order: np.ndarray | slice
    _missing_values: list[str | float]

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @property
    def rows(self) -> np.ndarray:
        """The position of each row in the table."""
        return np.arange(len(self._table))[self._order]

    def place(self, row: int) -> str:
        return self._table.place(row if isinstance(self._order, slice) else self._order[row])

    def column(self, wanted: str | int, option: str) -> str:
        """By its name in any letter case, or by its number from 0 among all the table's columns."""
        if (column_name := self._table.column(wanted, option)) not in self.columns:
            role = "ids" if column_name == self.id_column else "times"
            raise InputError(
                f"{self.name}: the column {column_name!r} holds the {role}. Set {option} to one of "
                f"{self.columns!r:.500}, or set {role[:-1]}_column to another."
            )
        return column_name

    def is_numeric(self, column: str) -> bool:
        return self._table.is_numeric(column)

    def numbers(self, column: str) -> np.ndarray:
        """float64, with NaN for a missing value."""
        values = self._table.numbers(column)[self._order]
        for code in self._missing_values:
            values[values == parse_number(str(code), "," if "," in str(code) else ".")] = np.nan
        return values

    def texts(self, column: str) -> np.ndarray:
        """Objects: a string, or None for an empty cell. A word such as None or Na is a string."""
        missing = {"", *(normalize_label(str(code)) for code in self._missing_values)}

        def spell(cell: str) -> str | None:
            return None if (text := normalize_label(cell) or cell) in missing else text

        return np.asarray(map_cells(spell, self._table[column], object)[self._order])

    def select(self, kept: np.ndarray) -> "Records":
        """The rows of a mask that keeps one or more of each series."""
        return replace(
            self,
            bounds=np.append(0, kept.cumsum())[self.bounds],
            times=None if self.times is None else self.times[kept],
            _order=self.rows[kept],
        )

    def to_frame(self) -> pd.DataFrame:
        """The ids if there are any, the times, and then the other columns."""
        columns: dict[str, Any] = {}
        if self.ids != [""]:
            name = self.id_column or ("series" if "id" in self.columns else "id")
            columns[name] = pd.Categorical(self.ids, self.ids).repeat(np.diff(self.bounds))
        if self.times is not None:
            is_joined = len(self.time_columns) > 1 and "time" not in self.columns
            times = (
                pd.DatetimeIndex(self.times, tz="UTC").tz_convert(self.zone)
                if self.zone
                else self.times
            )
            columns["time" if is_joined else self.time_columns[0]] = times
        columns |= {
            x: self.numbers(x) if self.is_numeric(x) else self.texts(x) for x in self.columns
        }
        return pd.DataFrame(columns, copy=False)
