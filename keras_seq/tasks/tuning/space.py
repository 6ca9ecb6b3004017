"""Which options a search varies, and how far from the values that the task chose."""

import inspect
from collections.abc import Mapping
from typing import Any

from keras_seq.tasks.choosing.knobs import Around, Between, Knob, OneOf
from keras_seq.tasks.recurrent_options import CELLS

OF_THE_CELL = "cell_options."
_DESCENT: dict[str, Knob] = {
    "learning_rate": Around(4),
    "weight_decay": Around(5),
    "dropout": Between(0.0, 0.5),
    "batch_size": Around(2),
}
_CELLS: dict[str, dict[str, Knob]] = {
    "jordan": {"decay": Between(0.0, 0.8)},
    "reservoir": {
        "spectral_radius": Between(0.3, 1.3),
        "leak_rate": Between(0.1, 1.0),
        "input_scale": Around(5),
    },
    "window": {"window": Around(2.5)},
}
_FIXED_BY_INIT = "units", "layers", OF_THE_CELL


def space_of(
    given: Mapping[str, Any], used: Mapping[str, Any], own: Mapping[str, Knob]
) -> dict[str, tuple[Knob, Any]]:
    """Each knob with its default. `used` are the first trial's options, and `own` the task's."""
    knobs: dict[str, Knob] = {"units": Around(2)}
    cell, defaults = used.get("cell"), dict(used)
    if cell != "reservoir":
        knobs["layers"] = Between(1, (used.get("layers") or 1) + 1)
    knobs |= own if used.get("readout") == "ridge" else {**_DESCENT, **own}
    if given.get("device") == "all":  # the replicas must be able to share a batch
        knobs.pop("batch_size", None)
    if cell in _CELLS:
        from keras_seq import cells

        arguments = inspect.signature(getattr(cells, CELLS[str(cell)]).__init__).parameters
        for name, knob in _CELLS[str(cell)].items():
            if name not in (given.get("cell_options") or {}):
                knobs[OF_THE_CELL + name] = knob
                chosen = used["cell_options"].get(name, arguments[name].default)
                defaults[OF_THE_CELL + name] = chosen
    return {
        name: (knob, defaults[name])
        for name, knob in knobs.items()
        if name not in given
        and defaults.get(name) is not None
        and (defaults[name] or not isinstance(knob, Around))
        and not (given.get("init") and name.startswith(_FIXED_BY_INIT))
    }


def distribution(knob: Knob, default: Any) -> Any:
    from optuna import distributions

    if isinstance(knob, OneOf):
        return distributions.CategoricalDistribution(list(dict.fromkeys([default, *knob.values])))
    if isinstance(knob, Around):
        low, high, log = default / knob.factor, default * knob.factor, True
        whole = isinstance(default, int)
    else:
        low, high, log = min(knob.low, default), max(knob.high, default), False
        whole = isinstance(knob.low, int)
    if whole:
        return distributions.IntDistribution(max(1, round(low)), round(high), log=log)
    return distributions.FloatDistribution(low, high, log=log)


def rounded(value: Any, allowed: Any) -> Any:
    """As one would write it: two digits, and a large whole number as a multiple of 8."""
    if not hasattr(allowed, "low"):
        return value
    near: float
    if isinstance(value, int):
        near = 8 * round(value / 8) if value > 20 else value
    else:
        near = float(f"{value:.2g}") if allowed.log else round(value, 2)
    return (
        near if allowed.low <= near <= allowed.high else min(allowed.high, max(allowed.low, near))
    )


def applied(given: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a trial with these settings."""
    options = dict(given)
    for name, value in settings.items():
        if name.startswith(OF_THE_CELL):
            own = {name.removeprefix(OF_THE_CELL): value}
            options["cell_options"] = {**(options.get("cell_options") or {}), **own}
        else:
            options[name] = value
    return options
