"""The options of reading a series."""

from dataclasses import dataclass
from typing import Literal

from keras_seq.data.options import as_list, check_options
from keras_seq.errors import InputError, check_choice


@dataclass(frozen=True, kw_only=True)
class SeriesReading:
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
    header: bool | None = None
    """Whether a row holds the column names. By default, a row of words above the numbers does."""
    encoding: str = "utf-8"
    """The text encoding of the files."""

    def __post_init__(self) -> None:
        check_options(self, flags=["day_first", "header"])
        check_choice("decimal", self.decimal, (".", ",", None))
        for option, columns in ("time_column", self.time_column), ("id_column", self.id_column):
            several = option == "id_column" and isinstance(columns, list | tuple)
            if several or not all(isinstance(x, str | int) for x in as_list(columns)):
                raise InputError(
                    f"{option}={columns!r} cannot be used. Give a column's name or "
                    "its number from 0, or leave it out."
                )
        if self.time_format is not None and "%" not in str(self.time_format):
            raise InputError(
                f"time_format={self.time_format!r} cannot be used. Give a strftime pattern such "
                "as '%d/%m/%Y %H:%M'."
            )
