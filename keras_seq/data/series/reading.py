"""The options of reading a series."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from keras_seq.data.options import TableReading, as_list, check_options
from keras_seq.data.records import to_python
from keras_seq.errors import InputError, check_choice


@dataclass(frozen=True, kw_only=True)
class SeriesReading(TableReading):
    time_column: str | int | list[str] | None = None
    """The column of times, or several such as a date and a time of day. Inferred by default."""
    id_column: str | int | None = None
    """The column that identifies each series. Inferred from names such as id or series."""
    day_first: bool | None = None
    """Whether 01/02/2020 means 1 February. Needed only if every date could be read both ways."""
    time_format: str | None = None
    """A strftime pattern such as %y-%m-%d, for times that are not recognised without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if every number could be read both ways, like 1,234."""
    missing_values: list[str | float] | None = None
    """Numbers or words that stand for a missing reading, such as -999."""
    timezone: str | None = None
    """The zone of the times, such as Europe/Paris. Needed if an hour comes twice in autumn."""
    wide: bool | None = None
    """Whether the table has a column for each time. By default, the columns' names show it."""

    def __post_init__(self) -> None:
        check_options(self, flags=["day_first", "header", "wide"], strings=["timezone"])
        if self.missing_values is not None:
            codes = [to_python(x) for x in np.ravel(np.array(self.missing_values, object))]
            if not all(isinstance(x, str | int | float | None) for x in codes):
                raise InputError("missing_values must be a list of numbers or words.")
            object.__setattr__(self, "missing_values", [x for x in codes if x is not None])
        try:
            if "dateutil" in str(self.timezone):  # pandas would open any file that follows it
                raise KeyError(self.timezone)
            pd.Timestamp(0, tz=self.timezone)
        except (KeyError, ValueError, OSError, TypeError) as error:
            raise InputError(
                f"timezone={self.timezone!r} is not known. Give a name such as 'Europe/Paris', or "
                "an offset such as '+01:00'."
            ) from error
        check_choice("decimal", self.decimal, (".", ",", None))
        self._check_columns()
        if self.time_format is not None and "%" not in str(self.time_format):
            raise InputError(
                f"time_format={self.time_format!r} cannot be used. Give a strftime pattern such "
                "as '%d/%m/%Y %H:%M'."
            )

    def _check_columns(self) -> None:
        for option, columns in ("time_column", self.time_column), ("id_column", self.id_column):
            several = option == "id_column" and isinstance(columns, list | tuple)
            if several or not all(isinstance(x, str | int) for x in as_list(columns)):
                raise InputError(
                    f"{option}={columns!r} cannot be used. Give a column's name or "
                    "its number from 0, or leave it out."
                )
