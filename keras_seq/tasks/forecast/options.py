"""The options of `forecast`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import COLUMNS, Flag
from keras_seq.tasks.base.options import check_fractions
from keras_seq.tasks.base.training_options import TruncationOptions
from keras_seq.tasks.series.options import SeriesOptions, list_columns

MAX_HORIZON, MAX_WINDOW = 10_000, 2048
_HELD_OUT = Flag(float | str | None, "FRACTION|ROWS|PATH")


@dataclass(frozen=True, kw_only=True)
class Options(SeriesOptions, RidgeOptions, TruncationOptions, InitOptions):
    """Train a forecaster. What is left unset follows from the cell and the data."""

    LISTS_OF_NAMES: ClassVar = (*SeriesOptions.LISTS_OF_NAMES, "future_covariates", "bounds")
    FIXED_BY_INIT = (
        *("target", "covariates", "future_covariates", "calendar", "outliers"),
        *("horizon", "strategy", "season", "scaling", "joint"),
        *("window", "share_window", "learn_spread", "blend"),
    )
    DEFAULTS_FROM_INIT = ("bounds", "coverage", "loss")
    FLAGS: ClassVar = {
        "validation": _HELD_OUT,
        "test": _HELD_OUT,
        "future_covariates": COLUMNS,
        "bounds": Flag(tuple[float | None, float | None] | None, "LOW HIGH"),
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
    future_covariates: Any = None
    """Columns that are known in advance, such as a holiday or a planned price."""
    calendar: bool = True
    """Let the network read the time of day, the weekday and the time of year, from the dates."""
    bounds: tuple[float | None, float | None] | None = None
    """The least and greatest possible value. By default 0 and None, if no reading is negative."""
    outliers: Literal["missing", "keep"] = "missing"
    """What to do with a lone reading that is far outside all the others. Both give a warning."""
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
    learn_spread: bool = True
    """Let the network learn how wide each side of the interval is, at each time."""
    refit: bool = True
    """After the validation rows have chosen the model, train it on them too."""
    blend: bool = True
    """Average the forecast with Theta's and the naive ones, as far as they help in validation."""
    share_window: bool = False
    """Give all targets one ridge window, even if one is clearly better off with its own."""
    window: int | None = None
    """How many past readings the ridge window uses. By default the best on the validation rows."""
    season: int | None = None
    """The length of a season in rows, for the seasonal naive baseline. By default detected."""
    scaling: Literal["local", "global"] | None = None
    """Scale inputs by recent readings or by all training rows. By default global if stationary."""
    joint: bool | None = None
    """Let the cell read all targets together, and not each alone. By default for up to four."""
    loss: Literal["mse", "huber", "mae", "mase"] | None = None
    """What to minimise. By default huber; mase for many series; mse if zeros are common."""

    def __post_init__(self) -> None:
        RidgeOptions.__post_init__(self)
        SeriesOptions.__post_init__(self)
        self._check("horizon", at_least=1, at_most=MAX_HORIZON, whole=True)
        self._check("window", at_least=2, at_most=MAX_WINDOW, whole=True)
        self._check("season", at_least=1, whole=True)
        check_number("coverage", self.coverage, above=0, below=1)
        self._check_held_out()
        self._check_bounds()
        if self.future_covariates is not None:
            columns = list_columns("future_covariates", self.future_covariates)
            object.__setattr__(self, "future_covariates", columns)
        if self.future_covariates and self.readout == "ridge":
            raise InputError(
                "A ridge readout cannot read future_covariates. Set readout to gradient."
            )

    @property
    def chosen_columns(self) -> list[str | int]:
        return [*super().chosen_columns, *(self.future_covariates or ())]

    def _check_bounds(self) -> None:
        if self.bounds is None:
            return
        if not isinstance(self.bounds, list | tuple) or len(self.bounds) != 2:
            raise InputError(f"bounds={self.bounds!r} cannot be used. Give two, as in (0, None).")
        low, high = (None if x is None or x in (-math.inf, math.inf) else x for x in self.bounds)
        if low is not None:
            check_number("bounds", low)
        if high is not None:
            check_number("bounds", high)
        if low is not None and high is not None and low >= high:
            raise InputError(f"bounds={self.bounds!r} cannot be used. Give the lower one first.")
        object.__setattr__(self, "bounds", [x if x is None else float(x) for x in (low, high)])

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
