"""The options of a task that builds its own recurrent layers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.training_options import TrainingOptions

if TYPE_CHECKING:
    from keras_seq.cells import Cell

CELLS = {
    "elman": "ElmanCell",
    "jordan": "JordanCell",
    "reservoir": "ReservoirCell",
    "lstm": "LSTMCell",
    "gru": "GRUCell",
    "window": "WindowCell",
}
MOST_UNITS, MOST_LAYERS = 16_384, 16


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
