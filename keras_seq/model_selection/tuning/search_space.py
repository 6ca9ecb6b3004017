"""Which options a search varies, and how far from the task's defaults."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

from keras_seq.tasks.base.cell_options import CELLS
from keras_seq.tasks.base.search_space import Around, Between, Range

CELL_PREFIX = "cell_options."  # of the name of a setting that is an argument of the cell
_GRADIENT_RANGES: dict[str, Range] = {
    "learning_rate": Around(4),
    "weight_decay": Around(5),
    "dropout": Between(0.0, 0.5),
    "batch_size": Around(2),
}
_CELL_RANGES: dict[Any, dict[str, Range]] = {
    "jordan": {"decay": Between(0.0, 0.8)},
    "reservoir": {
        "spectral_radius": Between(0.3, 1.3),
        "leak_rate": Between(0.1, 1.0),
        "input_scale": Around(5),
    },
    "window": {"window": Around(2.5)},
}


class Dimension(NamedTuple):
    range: Range
    default: Any


SearchSpace = dict[str, Dimension]


def make_search_space(
    given: Mapping[str, Any], planned: Mapping[str, Any], task_ranges: Mapping[str, Range]
) -> SearchSpace:
    """The options to vary, around those `planned` for the trial of the defaults."""
    cell, defaults = planned.get("cell"), dict(planned)
    ranges: dict[str, Range] = {"units": Around(2)}
    if cell != "reservoir":
        ranges["layers"] = Between(1, (planned.get("layers") or 1) + 1)
    if planned.get("readout") != "ridge":
        ranges |= _GRADIENT_RANGES
    ranges |= task_ranges
    if given.get("device") == "all":  # the replicas must be able to share a batch
        ranges.pop("batch_size", None)
    for name, values in _CELL_RANGES.get(cell, {}).items():
        if name not in (given.get("cell_options") or {}):
            ranges[CELL_PREFIX + name] = values
            defaults[CELL_PREFIX + name] = _get_cell_argument(planned, name)

    def can_vary(name: str) -> bool:
        if name in given or (given.get("init") and name.startswith(CELL_PREFIX)):
            return False
        default = defaults.get(name)
        return bool(default) if isinstance(ranges[name], Around) else default is not None

    return {name: Dimension(ranges[name], defaults[name]) for name in ranges if can_vary(name)}


def apply_settings(given: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a trial with these settings."""
    options = dict(given)
    for name, value in settings.items():
        if name.startswith(CELL_PREFIX):
            argument = {name.removeprefix(CELL_PREFIX): value}
            options["cell_options"] = {**(options.get("cell_options") or {}), **argument}
        else:
            options[name] = value
    return options


def _get_cell_argument(planned: Mapping[str, Any], name: str) -> Any:
    from keras_seq import cells

    parameters = inspect.signature(getattr(cells, CELLS[planned["cell"]]).__init__).parameters
    return (planned.get("cell_options") or {}).get(name, parameters[name].default)
