"""The options of `irregular`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import RandomSplit, check_fractions
from keras_seq.tasks.training_options import TrainingOptions

MOST_UNITS = 4096


@dataclass(frozen=True, kw_only=True)
class Options(SeriesReading, TrainingOptions, RandomSplit):
    """Train GRU-ODE-Bayes on series observed at irregular times."""

    LISTS_OF_NAMES = ("target", "covariates", "time_column")

    target: str | int | Sequence[str | int] | None = None
    """The columns to predict. By default those of numbers that vary within a series."""
    covariates: str | int | Sequence[str | int] | None = None
    """Columns of numbers or categories that are only inputs. By default none."""
    variable_column: str | None = None
    """For a table with one measurement a row, the column that names what was measured."""
    value_column: str | None = None
    """The column with the measurements of such a table."""
    validation: Any = None
    """A fraction of the series, or of the time if they are few, or more data. By default 0.15."""
    test: Any = None
    """The same, but scored only once, at the end. By default none."""
    units: int | None = None
    """The width of the state."""
    truncation: int | None = None
    """A series with more rows than this is learned from in pieces. By default 64."""
    jump_loss: Literal["kl", "likelihood"] = "kl"
    """How the state is held to the values that it has just seen."""
    jump_weight: float = 1e-4
    """The weight of the jump loss, against 1 for the prediction loss."""
    observation_noise: float = 0.01
    """In deviations of each target: the noise for kl, and the least deviation for likelihood."""
    solver_step: float = 1.0
    """The solver's first step after an observation, in median gaps. Later steps lengthen."""
    from_last_value: bool = True
    """Add a learned share of each target's last value to the readout's mean."""

    def __post_init__(self) -> None:
        TrainingOptions.__post_init__(self)
        SeriesReading.__post_init__(self)
        check_fractions(self.validation, self.test)
        self._check("units", least=1, most=MOST_UNITS, whole=True)
        self._check("truncation", least=2, whole=True)
        check_choice("jump_loss", self.jump_loss, ("kl", "likelihood"))
        check_number("jump_weight", self.jump_weight, least=0)
        check_number("observation_noise", self.observation_noise, least=1e-6)
        check_number("solver_step", self.solver_step, least=0.01, most=100)
        for name in ("target", "covariates"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, self.listed(name))
        if self.target == []:
            raise InputError("target is empty. Name the columns to predict, or leave it out.")

    def listed(self, name: str) -> list[str | int]:
        given = getattr(self, name)
        several = isinstance(given, Iterable) and not isinstance(given, str)
        columns = list(given) if several else [given] * (given is not None)
        return [int(x) if isinstance(x, Integral) else str(x) for x in columns]
