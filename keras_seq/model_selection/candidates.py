"""Names the cells that are to be compared or searched, and checks them before any is trained."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from keras_seq._startup import load_keras
from keras_seq.errors import InputError, check_choice
from keras_seq.model_selection.experiment import Experiment
from keras_seq.tasks.base.cell_options import CELLS, CellOptions, RidgeOptions

WINDOW = "window"
RECURRENT_CELLS = [name for name in CELLS if name != WINDOW]


def name_cells(experiment: Experiment, cells: Any, stored: list[str] | None) -> dict[str, Any]:
    """Each value for the option `cell`, by its name in the tables and folders.

    Without `cells`, they are those that a resumed log has `stored`, or else all recurrent cells.
    """
    task = experiment.task
    if not experiment.has_option("cell"):
        has = f"one cell, {task.fixed_cell}" if task.fixed_cell else "no recurrent cell"
        raise InputError(f"{task.name} has {has}. Leave cells out.")
    if "cell" in experiment.options:
        raise InputError("cell allows only one cell. Leave it out, and list them in cells.")
    if cells is None:
        cells = stored or RECURRENT_CELLS
        if own := [name for name in cells if name not in CELLS]:
            raise InputError(f"{experiment.out} was made with the cell {own[0]}. Pass cells again.")
    cells = list(cells) if isinstance(cells, Iterable) and not isinstance(cells, str) else [cells]
    names = list(map(_name_cell, cells))
    if not names:
        raise InputError(f"cells is empty. List some of {', '.join(RECURRENT_CELLS)}.")
    if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise InputError(f"cells has two that are named {twice[0]}. Give each its own __name__.")
    return {name: cell if callable(cell) else name for name, cell in zip(names, cells, strict=True)}


def check_candidate(experiment: Experiment, name: str, given: Mapping[str, Any]) -> None:
    """Raise if the cell in `given` cannot be made, or does not suit the other options."""
    load_keras()
    from keras_seq.training.random_state import forked_generators

    try:
        options = experiment.task.options.from_dict(given)
        if isinstance(options, RidgeOptions):
            options.with_readout(features=0, obstacles={})
        if isinstance(options, CellOptions):
            with forked_generators():
                options.with_defaults(units=8).make_cells()
    except InputError as error:
        remark = " Every cell gets the same cell_options." if "cell_options" in given else ""
        raise InputError(f"With the cell {name}: {error}{remark}") from error


def _name_cell(cell: Any) -> str:
    if not callable(cell):
        check_choice("cell", cell.lower() if isinstance(cell, str) else cell, CELLS)
        return str(cell).lower()
    name = getattr(cell, "__name__", None) or getattr(getattr(cell, "func", None), "__name__", "")
    name = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60] or "own"
    return f"own_{name}" if name.lower() in CELLS else name
