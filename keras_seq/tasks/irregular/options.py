"""The options of `irregular`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from keras_seq.errors import check_number
from keras_seq.tasks.base.fine_tuning import InitOptions
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.options import RandomSplitOptions
from keras_seq.tasks.base.training_options import TruncationOptions
from keras_seq.tasks.series.options import SeriesOptions

MAX_UNITS = 4096


@dataclass(frozen=True, kw_only=True)
class Options(SeriesOptions, TruncationOptions, RandomSplitOptions, InitOptions):
    """Train GRU-ODE-Bayes on series observed at irregular times."""

    FIXED_BY_INIT = (
        *("target", "covariates", "variable_column", "value_column"),
        *("units", "solver_step", "from_last_value"),
    )
    DEFAULTS_FROM_INIT = ("time_format", "jump_loss", "jump_weight", "observation_noise")
    FLAGS: ClassVar = {
        "truncation": Flag(int | None, "ROWS"),
        "times": Flag(list[str] | None, "TIME ...", "The times to predict."),
    }

    target: Any = None
    """The columns to predict. By default the numeric ones that vary within a series."""
    covariates: Any = None
    """Columns of numbers or categories that are only inputs. By default none."""
    variable_column: str | None = None
    """For a table with one measurement a row, the column that names what was measured."""
    value_column: str | None = None
    """For a table with one measurement a row, the column of the measured values."""
    validation: Any = None
    """A fraction of the series (with under 10, of their rows), or more data. By default 0.15."""
    test: Any = None
    """The same, but scored only once, at the end. By default none."""
    units: int | None = None
    """The width of the state."""
    truncation: int | None = None
    """Train on segments of at most this many rows of a series. By default 64."""
    jump_loss: Literal["kl", "likelihood"] = "kl"
    """The loss that makes the prediction just after an observation agree with that observation."""
    jump_weight: float = 1e-4
    """The weight of the jump loss, against 1 for the prediction loss."""
    observation_noise: float = 0.01
    """The measurement noise that the jump loss assumes, in standard deviations of each target."""
    solver_step: float = 1.0
    """The ODE solver's first timestep after an observation, in median gaps. Later ones grow."""
    from_last_value: bool = True
    """Add a learned share of each target's last value to the predicted mean."""

    def __post_init__(self) -> None:
        self._check("truncation", at_least=2, whole=True)
        TruncationOptions.__post_init__(self)
        SeriesOptions.__post_init__(self)
        self._check("units", at_least=1, at_most=MAX_UNITS, whole=True)
        check_number("jump_weight", self.jump_weight, at_least=0)
        check_number("observation_noise", self.observation_noise, at_least=1e-6)
        check_number("solver_step", self.solver_step, at_least=0.01, at_most=100)
