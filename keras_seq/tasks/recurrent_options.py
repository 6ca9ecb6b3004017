"""The options of a task that builds its own recurrent layers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.training_options import TrainingOptions
from keras_seq.tasks.trials import current_trial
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
# A start for Elman's recurrent kernel that does not blow up, in a form that `run.json` can hold.
CALM = {"module": "keras.initializers", "class_name": "Orthogonal", "config": {"gain": 0.7}}
MOST_UNITS, MOST_LAYERS = 16_384, 16
MOST_RIDGE_FEATURES = 8192  # solving takes four matrices of 0.5 GB


@dataclass(frozen=True, kw_only=True)
class RecurrentOptions(TrainingOptions):
    cell: str | Callable[..., Any] | None = None
    """elman, jordan, reservoir, lstm, gru or window; in Python also a function of `units`."""
    units: int | None = None
    """The width of each layer."""
    layers: int | None = None
    """How many layers are stacked."""
    feedback: bool | None = None
    """Let upper layers feed lower ones at the next step."""
    dropout: float | None = None
    """The share of each layer's outputs that is dropped in training."""
    cell_options: Mapping[str, Any] | None = None
    """Arguments for the cell, such as activation or spectral_radius, over its tuned defaults."""
    readout: Literal["ridge", "gradient"] | None = None
    """How a reservoir's readout learns. By default ridge, in closed form, where that suits."""
    ridge: float | None = None
    """The penalty λ of a ridge readout. By default the best on the validation data."""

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
        self._check("units", least=1, most=MOST_UNITS, whole=True)
        self._check("layers", least=1, most=MOST_LAYERS, whole=True)
        self._check("dropout", least=0, below=1)
        check_choice("feedback", self.feedback, (True, False, None))
        if self.feedback and (self.layers or 1) < 2:
            raise InputError(
                "feedback runs from upper layers to lower ones. Set layers to 2 or more."
            )
        if not isinstance(self.cell_options, Mapping | None):
            raise InputError("cell_options must be a dict, such as {'activation': 'tanh'}.")
        check_choice("readout", self.readout, ("ridge", "gradient", None))
        self._check("ridge", least=0)
        if self.ridge is not None and self.readout == "gradient":
            raise InputError("ridge is for readout='ridge'. With gradients, set weight_decay.")

    @classmethod
    def resumed(cls, given: Mapping[str, Any], stored: Mapping[str, Any]) -> Self:
        # A run that does not name its readout was stored when there was only this one.
        stored = {"readout": "gradient", "ridge": None, **stored}
        if stored["readout"] == "ridge":  # a forecaster stores these too, though it uses neither
            stored |= {"learning_rate": None, "weight_decay": None}
        return super().resumed(given, stored)

    def with_cell_options(self, tuned: Mapping[str, Any], gpu: bool) -> Self:
        """The user's `cell_options` over a task's `tuned` ones."""
        if gpu and self.cell == "elman" and tuned.get("activation") == "relu6":
            tuned = {**tuned, "activation": "relu"}  # cuDNN has no capped ReLU
        return replace(self, cell_options={**tuned, **(self.cell_options or {})})

    def refuse_ridge(self, reason: str) -> None:
        """Raise if a ridge readout has been asked for."""
        if self.readout == "ridge" or self.ridge is not None:
            name = "readout='ridge'" if self.readout else "ridge"
            raise InputError(f"{name} cannot be used here: {reason}. Leave it out.")

    def with_readout(self, features: int, obstacles: Mapping[str, bool]) -> Self:
        """A reservoir's readout is ridge, unless one of these or a task's `obstacles` holds."""
        if self.readout == "gradient":
            return self
        descent = {
            name: bool(getattr(self, name)) for name in ("learning_rate", "weight_decay", "dropout")
        } | {"feedback": bool(self.feedback), "precision": self.precision == "bfloat16"}
        every = {
            "it needs cell='reservoir', whose features stay as they are": self.cell != "reservoir",
            **obstacles,
            **{f"{name} is for gradient descent": given for name, given in descent.items()},
            f"it takes {MOST_RIDGE_FEATURES:,} features, and these units give {features:,}": (
                features > MOST_RIDGE_FEATURES
            ),
        }
        reasons = [reason for reason, holds in every.items() if holds]
        if reasons:
            self.refuse_ridge(reasons[0])
        return replace(self, readout="gradient" if reasons else "ridge")

    def make_cells(self) -> list["Cell"]:
        """One cell for each layer, or one stack with feedback. The defaults must be filled in."""
        from keras_seq import cells

        factory = getattr(cells, CELLS[self.cell]) if isinstance(self.cell, str) else self.cell
        assert factory is not None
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

        current_trial().observe(_squared_error, data)
        steps = self.most_steps(data.steps_per_epoch) or data.steps_per_epoch
        if repeats:
            steps = min(steps, data.steps_per_epoch)
        return Job(
            model=model,
            data=data,
            learner=partial(RidgeLearner, model, readout, data, validation, self.ridge),
            validation=RidgeLearner.validate if validation else None,
            schedule=Schedule(steps, self.seconds, learning_rate=0.0),
            closed_form=True,
            **rest,
        )


def _squared_error(targets: Any, outputs: Any) -> Any:
    from keras import ops

    return ops.sum(ops.square(outputs - ops.cast(targets, outputs.dtype)), axis=-1)
