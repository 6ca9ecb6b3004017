"""Names the cells of a comparison, and checks each against the options before any is trained."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from keras_seq._startup import load_keras
from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.choosing.yardstick import Yardstick
from keras_seq.tasks.recurrent_options import CELLS

WINDOW, ONLY_MODEL = "window", "gru-ode-bayes"
USUAL = tuple(name for name in CELLS if name != WINDOW)
_OF_RECURRENT_CELLS = "cell_options", "readout", "ridge", "feedback"  # which the baseline lacks


def named(request: Request, cells: Any, earlier: list[str] | None) -> dict[str, Any]:
    """The cells by the names that their rows and folders get. `earlier` are a resumed one's."""
    if not request.has("cell"):
        if cells is not None:
            raise InputError(
                f"{request.task} has one cell, GRU-ODE-Bayes. Leave cells out, to compare it with "
                "its baseline."
            )
        return {ONLY_MODEL: None}
    for name in ("cell", "init"):
        if name in request.options:
            raise InputError(f"{name} would fix the cell. Leave it out, and list them in cells.")
    if cells is None and (own := [x for x in earlier or () if x not in CELLS]):
        raise InputError(f"The comparison to resume has the cell {own[0]}. Pass cells again.")
    cells = (earlier or USUAL) if cells is None else cells
    cells = list(cells) if isinstance(cells, Iterable) and not isinstance(cells, str) else [cells]
    names = list(map(_name, cells))
    if not names:
        raise InputError(f"cells is empty. List some of {', '.join(USUAL)}.")
    if twice := [x for x, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise InputError(f"cells has two that are named {twice[0]}. Give each its own __name__.")
    return {x: x if isinstance(y, str) else y for x, y in zip(names, cells, strict=True)}


def _name(cell: Any) -> str:
    if not callable(cell):
        check_choice("cell", cell.lower() if isinstance(cell, str) else cell, CELLS)
        return str(cell).lower()
    name = getattr(cell, "__name__", None) or getattr(getattr(cell, "func", None), "__name__", "")
    name = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60] or "own"
    return f"own_{name}" if name.lower() in CELLS else name


def options_of(
    request: Request, cells: dict[str, Any], yardstick: Yardstick
) -> dict[str, dict[str, Any]]:
    """Each entrant's options but for its seed. A window that is the baseline comes last."""
    if not request.has("cell"):
        return {ONLY_MODEL: dict(request.options)}
    found = {name: request.options | {"cell": cell} for name, cell in cells.items()}
    if yardstick.window:
        shared = found.pop(WINDOW, None) or {
            name: value
            for name, value in request.options.items()
            if name not in _OF_RECURRENT_CELLS
        }
        found[WINDOW] = shared | {"cell": yardstick.window}
    load_keras()
    from keras_seq.training.generators import forked_generators

    for name, given in found.items():
        try:
            options = request.module.Options.of(given)
            if options.readout == "ridge" or options.ridge is not None:
                options.with_readout(0, {})
            with forked_generators():
                options.filled(units=8).make_cells()
        except InputError as error:
            remark = " Every cell gets the same cell_options." * ("cell_options" in given)
            raise InputError(f"With the cell {name}: {error}{remark}") from error
    return found
