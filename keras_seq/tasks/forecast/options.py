"""The options of `forecast`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions
from keras_seq.tasks.series.options import SeriesOptions

MAX_HORIZON, MAX_WINDOW = 10_000, 2048
_HELD_OUT = Flag(float | str | None, "FRACTION|ROWS|PATH")


@dataclass(frozen=True, kw_only=True)
class Options(SeriesOptions, RidgeOptions, TruncationOptions):
    """Train a forecaster. What is left unset follows from the cell and the data."""

    FLAGS: ClassVar = {
        "validation": _HELD_OUT,
        "test": _HELD_OUT,
        "end": Flag(str | None, "TIME"),
        "last": Flag(
            float | None,
            "FRACTION|ROWS",
            "Score only the end of each series: this fraction of it, or this many rows.",
        ),
        "stride": Flag(int | None, "ROWS", "The rows between one forecast and the next."),
    }

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan, reservoir or window; or a function of `units`."""
    patience: int | None = None
    """Stop after this many validations in a row without a new best. By default, never early."""
    horizon: int | None = None
    """How many periods to forecast. By default the dates' shortest season, such as 12, or 1."""
    target: Any = None
    """The columns to forecast. By default all numeric ones but row counters and parts of dates."""
    covariates: Any = None
    """Other columns, of numbers or categories, whose past the model reads. By default all."""
    validation: Any = None
    """The end of each series, as a fraction or a number of rows; or later data. By default 0.15."""
    test: Any = None
    """The same, after the validation rows, and scored only once, at the end. By default none."""
    end: str | float | None = None
    """Leave out the rows after this time or, without times, after this many rows."""
    strategy: Literal["direct", "recursive"] = "direct"
    """direct forecasts all periods at once. recursive forecasts one, and feeds it back."""
    coverage: float = 0.9
    """The share of the readings that a prediction interval should hold."""
    window: int | None = None
    """How many past readings the ridge window uses. By default the best on the validation rows."""
    season: int | None = None
    """The length of a season in rows, for the seasonal naive baseline. By default detected."""
    scaling: Literal["local", "global"] | None = None
    """Scale inputs by recent readings or by all training rows. By default global if stationary."""
    joint: bool | None = None
    """Let the cell read all targets together, and not each alone. By default for up to four."""
    loss: Literal["mse", "huber", "mae"] = "huber"
    """What gradient descent minimises. huber is mse for small errors and mae for large ones."""

    def __post_init__(self) -> None:
        RidgeOptions.__post_init__(self)
        SeriesOptions.__post_init__(self)
        self._check("horizon", at_least=1, at_most=MAX_HORIZON, whole=True)
        self._check("window", at_least=2, at_most=MAX_WINDOW, whole=True)
        self._check("season", at_least=1, whole=True)
        check_number("coverage", self.coverage, above=0, below=1)
        self._check_held_out()

    def _check_held_out(self) -> None:
        fractions = []
        for name in ("validation", "test"):
            size = getattr(self, name)
            is_count = isinstance(size, Real) and not isinstance(size, bool) and float(size) >= 1
            if is_count and size % 1:
                raise InputError(
                    f"{name}={size!r} cannot be used. Give a fraction below 1, or a whole number "
                    "of rows."
                )
            fractions.append(None if is_count else size)
        check_fractions(*fractions)
        if isinstance(self.validation, Real) and not self.validation:
            raise InputError(
                "A forecast needs validation rows, to choose its window and to size its "
                "intervals. Leave validation out, or make it larger than 0."
            )
