"""The options of reading a series."""

from dataclasses import dataclass
from typing import Literal

from keras_seq.data.text import check_encoding
from keras_seq.errors import InputError, check_choice


@dataclass(frozen=True, kw_only=True)
class SeriesReading:
    time_column: str | int | list[str] | None = None
    """The column of times, inferred by default. Or several, such as a date and a time of day."""
    id_column: str | int | None = None
    """The column that tells series apart. Inferred from names such as id or series."""
    day_first: bool | None = None
    """Whether 01/02/2020 is in February. Needed only if no date in the data shows it."""
    time_format: str | None = None
    """A strftime pattern such as %y-%m-%d, for times that are not read without it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only if no number in the data shows it."""
    header: bool | None = None
    """Whether a row names the columns. By default, if words stand above the numbers."""
    encoding: str = "utf-8"
    """How the files are encoded."""

    def __post_init__(self) -> None:
        check_choice("day_first", self.day_first, (True, False, None))
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("header", self.header, (True, False, None))
        check_encoding(self.encoding)
        for option, columns in ("time_column", self.time_column), ("id_column", self.id_column):
            several = option == "id_column" and isinstance(columns, list | tuple)
            if several or not all(isinstance(x, str | int) for x in listed(columns)):
                raise InputError(
                    f"{option}={columns!r} cannot be used. Give a column's name or "
                    "its number from 0, or leave it out."
                )
        if self.time_format is not None and "%" not in str(self.time_format):
            raise InputError(
                f"time_format={self.time_format!r} cannot be used. Give a strftime pattern such "
                "as '%d/%m/%Y %H:%M'."
            )


def listed(columns: str | int | list[str] | None) -> list[str | int]:
    if isinstance(columns, list | tuple):
        return list(columns)
    return [] if columns is None else [columns]
