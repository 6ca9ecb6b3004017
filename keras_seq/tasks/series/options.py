"""The options for reading a table of series, and for choosing its columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError
from keras_seq.tasks.base.flags import COLUMNS, Flag

# The options for reading that `keras-seq evaluate` and `keras-seq predict` take.
READING_FLAGS = (
    *("time_column", "id_column", "day_first", "time_format", "decimal"),
    *("header", "sheet", "missing_values", "timezone", "wide"),
)
MAX_VALUE = 1e100  # a sum of squares of such values is still finite


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(SeriesReading):
    """`target` and `covariates` become lists. Each task declares them again, with its help."""

    LISTS_OF_NAMES: ClassVar[tuple[str, ...]] = (
        "target",
        "covariates",
        "time_column",
        "missing_values",
    )
    FLAGS: ClassVar = dict.fromkeys(("target", "covariates", "time_column"), COLUMNS) | {
        "chart": Flag(str | None, "PATH", "Also draw the forecast into this PNG file.")
    }

    target: Any = None
    covariates: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("target", "covariates"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, list_columns(name, given))
        if self.target == []:
            raise InputError("target is empty. Name a column to predict, or leave target out.")

    @property
    def chosen_columns(self) -> list[str | int]:
        return [*(self.target or ()), *(self.covariates or ())]


def list_columns(option: str, given: Any) -> list[str | int]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    columns = list(given) if is_list else [given]
    if not all(isinstance(column, str | Integral) for column in columns):
        raise InputError(f"{option}={given!r:.60} cannot be used. Give a column's name or a list.")
    return [column if isinstance(column, str) else int(column) for column in columns]
