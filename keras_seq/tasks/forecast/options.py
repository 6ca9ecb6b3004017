"""The options of `forecast`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import check_fractions
from keras_seq.tasks.recurrent_options import RecurrentOptions

MOST_HORIZON, MOST_WINDOW = 10_000, 2048


@dataclass(frozen=True, kw_only=True)
class Options(SeriesReading, RecurrentOptions):
    """Train a forecaster. What is left unset follows from the cell and the data."""

    LISTS_OF_NAMES = ("target", "covariates", "time_column")

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan, reservoir or window; or a function of `units`."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    horizon: int | None = None
    """How many steps to forecast. By default the dates' shortest season, such as 12, or else 1."""
    target: Any = None
    """The column or columns to forecast. By default all numeric but counters and date parts."""
    covariates: Any = None
    """Columns of numbers or categories whose past is read too. By default all the others."""
    validation: Any = None
    """Each series' end as a fraction or in steps, or data to follow it. By default 0.15."""
    test: Any = None
    """The same, after the validation steps, and scored only once, at the end. By default none."""
    end: str | float | None = None
    """Leave out the rows after this time or, without times, after this many rows."""
    strategy: Literal["direct", "recursive"] = "direct"
    """direct gives all steps at once. recursive gives one, and reads it as if it had been seen."""
    coverage: float = 0.9
    """The share of the readings that a prediction interval should hold."""
    window: int | None = None
    """How many readings the ridge window sees. By default the best on the validation steps."""
    season: int | None = None
    """The seasonal naive forecast's period, in steps. By default found from dates and readings."""
    scaling: Literal["local", "global"] | None = None
    """Scale the cell's input by the latest readings, or by all the training steps if they suit."""
    joint: bool | None = None
    """Let the cell read all targets together, and not each alone. By default for up to four."""
    loss: Literal["mse", "huber", "mae"] = "huber"
    """What gradient descent minimises. huber is mse for usual errors and mae for large ones."""

    def __post_init__(self) -> None:
        RecurrentOptions.__post_init__(self)
        SeriesReading.__post_init__(self)
        self._check("horizon", least=1, most=MOST_HORIZON, whole=True)
        self._check("window", least=2, most=MOST_WINDOW, whole=True)
        self._check("season", least=1, whole=True)
        check_number("coverage", self.coverage, above=0, below=1)
        check_choice("strategy", self.strategy, ("direct", "recursive"))
        check_choice("scaling", self.scaling, ("local", "global", None))
        check_choice("joint", self.joint, (True, False, None))
        check_choice("loss", self.loss, ("mse", "huber", "mae"))
        for name in ("target", "covariates"):
            self._check_columns(name)
        self._check_parts()

    def _check_columns(self, name: str) -> None:
        if (given := getattr(self, name)) is None:
            return
        columns = [given] if isinstance(given, str | Integral) else given
        if not hasattr(columns, "__len__") or not all(
            isinstance(column, str | Integral) for column in columns
        ):
            raise InputError(
                f"{name}={given!r:.60} cannot be used. Give a column's name or a list."
            )
        if name == "target" and not len(columns):
            raise InputError("target is empty. Name a column to forecast, or leave target out.")
        object.__setattr__(self, name, [x if isinstance(x, str) else int(x) for x in columns])

    def _check_parts(self) -> None:
        shares = []
        for name in ("validation", "test"):
            size = getattr(self, name)
            counted = isinstance(size, Real) and not isinstance(size, bool) and float(size) >= 1
            if counted and size % 1:
                raise InputError(
                    f"{name}={size!r} cannot be used. Give a fraction below 1, or a whole number "
                    "of steps."
                )
            shares.append(None if counted else size)
        check_fractions(*shares)
        if isinstance(self.validation, Real) and not self.validation:
            raise InputError(
                "A forecast needs validation steps, to choose its window and to size its "
                "intervals. Leave validation out, or make it larger than 0."
            )
