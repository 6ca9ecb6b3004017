"""The options of a task that builds its own recurrent layers, and of a ridge readout."""

import ast
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.presets import Preset
from keras_seq.tasks.base.training_options import TrainingOptions
from keras_seq.training.settings import Schedule

if TYPE_CHECKING:
    from keras_seq.cells import Cell
    from keras_seq.layers import RidgeReadout
    from keras_seq.training.batches import Batch, Batches
    from keras_seq.training.job import Job

CELLS = {
    "elman": "ElmanCell",
    "jordan": "JordanCell",
    "reservoir": "ReservoirCell",
    "lstm": "LSTMCell",
    "gru": "GRUCell",
    "window": "WindowCell",
}
MAX_UNITS, MAX_LAYERS = 16_384, 16
MAX_RIDGE_FEATURES = 8192  # solving takes four matrices of 0.5 GB

PresetT = TypeVar("PresetT", bound=Preset)


def _parse_assignments(words: list[str]) -> dict[str, Any]:
    arguments = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{word!r} is not NAME=VALUE. Write it as in activation=tanh.")
        arguments[name] = value
        with suppress(SyntaxError, ValueError):
            arguments[name] = ast.literal_eval(value.capitalize() if value.isalpha() else value)
    return arguments


@dataclass(frozen=True, kw_only=True)
class CellOptions(TrainingOptions):
    DEFAULT_CELL: ClassVar[str] = "gru"
    FIXED_BY_INIT: ClassVar[tuple[str, ...]] = (
        *("cell", "units", "layers"),
        *("feedback", "cell_options", "readout"),
    )
    FLAGS: ClassVar = {
        "cell": Flag(str | None, "NAME"),
        "feedback": Flag(bool),
        "readout": Flag(str | None, "gradient"),
        "cell_options": Flag(list[str] | None, "NAME=VALUE ...", parse=_parse_assignments),
    }

    cell: str | Callable[..., Any] | None = None
    """gru (the default), lstm, elman, jordan or reservoir; in Python also a function of `units`."""
    units: int | None = None
    """The width of each layer."""
    layers: int | None = None
    """How many layers are stacked."""
    feedback: bool | None = None
    """Let upper layers feed lower ones at the next timestep."""
    dropout: float | None = None
    """The share of each layer's outputs that is dropped in training."""
    cell_options: Mapping[str, Any] | None = None
    """Arguments for the cell, such as activation or spectral_radius, over its tuned defaults."""
    readout: Literal["ridge", "gradient"] | None = None
    """How a reservoir's readout learns. By default ridge, in closed form, where the task can."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.cell, str):
            object.__setattr__(self, "cell", self.cell.lower())
        if hasattr(self.cell, "built"):
            raise InputError(
                "cell must be a name, or a class or function that makes cells from units."
            )
        if self.cell is not None and not callable(self.cell):
            check_choice("cell", self.cell, CELLS)
        self._check("units", at_least=1, at_most=MAX_UNITS, whole=True)
        self._check("layers", at_least=1, at_most=MAX_LAYERS, whole=True)
        self._check("dropout", at_least=0, below=1)
        if self.feedback and (self.layers or 1) < 2:
            raise InputError(
                "feedback runs from upper layers to lower ones. Set layers to 2 or more."
            )
        if not isinstance(self.cell_options, Mapping | None):
            raise InputError("cell_options must be a dict, such as {'activation': 'tanh'}.")
        if self.cell == "window" and not hasattr(self, "truncation"):
            raise InputError(
                "cell='window' is for tasks that predict at each timestep, and this one reads "
                "whole sequences. Choose a recurrent cell."
            )
        if self.readout == "ridge" and not isinstance(self, RidgeOptions):
            raise InputError(
                "readout='ridge' cannot be used here: this task learns by gradient descent. Leave "
                "it out."
            )

    @property
    def cell_name(self) -> str:
        return self.cell if isinstance(self.cell, str) else "own cell"

    def preset(self, presets: Mapping[str, PresetT]) -> PresetT:
        """The cell's preset. `presets` has one for each name, and under "own" for any other."""
        return presets["own" if callable(self.cell) else self.cell or self.DEFAULT_CELL]

    def with_preset(self, preset: Preset, gpu: bool = False) -> Self:
        """Fill in what is unset from `preset`, and then from the defaults that all tasks share."""
        tuned = dict(preset.cell_options)
        if gpu and self.cell == "elman" and tuned.get("activation") == "relu6":
            tuned["activation"] = "relu"  # cuDNN has no capped ReLU
        options = replace(self, cell_options=tuned | dict(self.cell_options or {}))
        if self.readout != "ridge":
            options = options.with_defaults(
                learning_rate=preset.learning_rate, weight_decay=preset.weight_decay
            )
        return options.with_defaults(
            cell=self.DEFAULT_CELL,
            units=preset.units,
            dropout=preset.dropout,
            layers=1,
            feedback=False,
            precision="float32",
        )

    def make_cells(self) -> list["Cell"]:
        """One cell for each layer, or one stack with feedback. The defaults must be filled in."""
        from keras_seq import cells

        factory = getattr(cells, CELLS[self.cell]) if isinstance(self.cell, str) else self.cell
        if factory is None or self.units is None:
            raise InputError(
                "cell and units have no value yet. Call with_preset before make_cells."
            )
        arguments = dict(self.cell_options or {})
        try:
            made = [factory(self.units, **arguments) for _ in range(self.layers or 1)]
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Cannot make the cell from units={self.units} and cell_options={arguments}: "
                f"{error}. Check these against the cell's arguments."
            ) from error
        if not all(isinstance(cell, cells.Cell) for cell in made):
            raise InputError(
                f"cell returned a {type(made[0]).__name__}. It must return a keras_seq.cells.Cell."
            )
        return [cells.StackedCell(made, feedback=True)] if self.feedback else made


@dataclass(frozen=True, kw_only=True)
class RidgeOptions(CellOptions):
    """For a task that can fit a reservoir's readout in closed form."""

    FLAGS: ClassVar = {"readout": Flag(str | None, "ridge|gradient")}

    ridge: float | None = None
    """The penalty λ of a ridge readout. By default the best on the validation data."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("ridge", at_least=0)
        if self.ridge is not None and self.readout == "gradient":
            raise InputError("ridge is for readout='ridge'. With gradients, set weight_decay.")

    def with_readout(self, features: int, obstacles: Mapping[str, bool]) -> Self:
        """Choose ridge for a reservoir, unless an option or one of a task's `obstacles` holds."""
        if self.readout == "gradient":
            return self
        for_gradients = {
            name: bool(getattr(self, name)) for name in ("learning_rate", "weight_decay", "dropout")
        } | {"feedback": bool(self.feedback), "precision": self.precision == "bfloat16"}
        obstacles = {
            "it needs cell='reservoir', whose features stay as they are": self.cell != "reservoir",
            **obstacles,
            **{f"{name} is for gradient descent": given for name, given in for_gradients.items()},
            f"it takes {MAX_RIDGE_FEATURES:,} features, and these units give {features:,}": (
                features > MAX_RIDGE_FEATURES
            ),
        }
        reasons = [reason for reason, holds in obstacles.items() if holds]
        if reasons and (self.readout == "ridge" or self.ridge is not None):
            name = "readout='ridge'" if self.readout else "ridge"
            raise InputError(f"{name} cannot be used here: {reasons[0]}. Leave it out.")
        return replace(self, readout="gradient" if reasons else "ridge")

    def ridge_job(
        self,
        model: Any,
        readout: "RidgeReadout",
        data: "Batches",
        validation: Callable[[], Iterable["Batch"]] | None,
        repeats: bool = True,
        **rest: Any,
    ) -> "Job":
        """As `job`, for a `RidgeLearner`. Where each pass `repeats` the data, one is the most."""
        from keras_seq.training.job import Job
        from keras_seq.training.ridge import RidgeLearner

        steps = self.max_steps(data.steps_per_epoch) or data.steps_per_epoch
        if repeats:
            steps = min(steps, data.steps_per_epoch)
        return Job(
            model=model,
            data=data,
            loss=_squared_error,
            learner=partial(RidgeLearner, model, readout, data, validation, self.ridge),
            validation=RidgeLearner.validate if validation else None,
            schedule=Schedule(steps, self.seconds, learning_rate=0.0),
            closed_form=True,
            **rest,
        )


def fixed_window(units: int, **arguments: Any) -> "Cell":
    """A `baseline_cell` for a task that does not offer `cell="window"`."""
    from keras_seq.cells import WindowCell

    return WindowCell(units, **arguments)


def _squared_error(targets: Any, outputs: Any) -> Any:
    from keras import ops

    return ops.sum(ops.square(outputs - ops.cast(targets, outputs.dtype)), axis=-1)
