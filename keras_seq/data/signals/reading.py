"""The options of reading signals."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from keras_seq.data.options import check_options
from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_choice


@dataclass(frozen=True, kw_only=True)
class SignalReading(SeriesReading):
    id_column: str | int | list[str] | None = None  # type: ignore[assignment]
    """The column that identifies each sequence, or several, such as a subject and a trial."""
    wide: bool | None = None
    """Whether each row of a table is a whole sequence. Inferred by default."""
    target: str | int | None = None
    """The column to predict. Inferred from names such as label, class or target."""
    channels: list[str] | None = None
    """The columns to use as inputs. By default the numeric ones, without ids and counters."""
    group_column: str | int | None = None
    """The column of a person or a machine, whose sequences stay on one side of each split."""
    mode: Literal["classify", "regress"] | None = None
    """Whether the targets are classes or numbers. Inferred by default."""
    per_step: bool | None = None
    """Whether each step has its own target. By default, if it changes within most sequences."""
    channels_first: bool | None = None
    """Whether arrays are [channels, time], as in aeon. Needed only if they look so."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_options(
            self, flags=["per_step", "channels_first"], columns=["target", "group_column"]
        )
        check_choice("mode", self.mode, ("classify", "regress", None))

    def _check_columns(self) -> None:
        for option in "time_column", "id_column", "channels":
            if (given := getattr(self, option)) is None:
                continue
            columns = np.ravel(np.array(given, object)).tolist()
            columns = [int(x) if isinstance(x, np.integer) else x for x in columns]
            if not all(isinstance(x, str | int) for x in columns):
                raise InputError(
                    f"{option}={given!r:.60} cannot be used. Give a column's name or its number "
                    "from 0, or a list of them."
                )
            if option == "channels" or not isinstance(given, str | int):
                object.__setattr__(self, option, columns)
        if self.channels == []:
            raise InputError("channels is empty. Name a column, or leave channels out.")
