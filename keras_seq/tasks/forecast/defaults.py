"""What a user leaves unset, from the cell and the training steps."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from keras_seq.errors import InputError
from keras_seq.tasks.forecast import seasons
from keras_seq.tasks.forecast.inputs import Inputs
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.recurrent_options import CALM
from keras_seq.training.devices import Hardware

_MOST_JOINT, _MOST_WINDOW = 4, 1100


@dataclass(frozen=True)
class Tuned:
    units: int = 64
    learning_rate: float = 0.005
    dropout: float = 0.1
    weight_decay: float = 0.1
    cell_options: dict[str, Any] = field(default_factory=dict)


TUNED = {
    "lstm": Tuned(),
    "gru": Tuned(),
    "elman": Tuned(128, 0.003, cell_options={"recurrent_initializer": CALM}),
    "jordan": Tuned(96, 0.003),
    "window": Tuned(128, 0.003, cell_options={"window": 32, "features": 8}),
    "reservoir": Tuned(500, dropout=0.0, cell_options={"input_scale": 0.5, "bias_scale": 0.5}),
}


def from_readings(inputs: Inputs, options: Options) -> tuple[Options, list[int]]:
    """With the season and the scaling, and beside them the windows worth trying."""
    places, horizon = inputs.schema.places, inputs.horizon
    parts = [one.values[: one.parts["train"].stop, places] for one in inputs.series]
    lines = seasons.sampled(parts)
    periods = seasons.periods(lines, inputs.schema.clock.seasons)
    options = options.filled(
        horizon=horizon,
        season=seasons.season(lines, periods, horizon),
        scaling="global" if seasons.steady(parts) else "local",
        joint=len(places) <= _MOST_JOINT,
    )
    season = options.season or 1
    if season >= max(map(len, parts)):
        raise InputError(
            f"season={season} is no shorter than the {max(map(len, parts)):,} training steps. "
            "Count it in steps, or leave it out."
        )
    room = np.array(list(map(len, parts))) - horizon
    if options.window:
        if options.window > room.max():
            raise InputError(
                f"window={options.window} and horizon={horizon} do not fit in the "
                f"{room.max() + horizon:,} training steps. Lower window, or leave it out."
            )
        return options, [options.window]
    # Two more than whole seasons, which shows the change at this time in each of them.
    seasonal = {turns * x + 2 for x in (*periods, season) for turns in (1, 2, 3)}
    windows = sorted(seasonal | {2**power for power in range(2, 10)})

    def fits(window: int) -> bool:
        """A validation is too short to catch a window that has learned few origins by heart."""
        needed = window / 2 if window == season + 2 else 2 * window
        return window <= _MOST_WINDOW and np.maximum(room - window + 1, 0).sum() >= needed

    return options, [2, *filter(fits, windows)]


def filled(options: Options, rows: list[int], hardware: Hardware) -> Options:
    """`rows` has the training steps of each row of the network."""
    own = Tuned() if callable(options.cell) else TUNED[options.cell or "gru"]
    options = options.with_readout((options.units or own.units) * (options.layers or 1), {})
    closed_form = options.readout == "ridge"
    options = options.with_cell_options(own.cell_options, hardware.gpu)
    options = options.filled(
        cell="gru",
        units=own.units,
        layers=1,
        feedback=False,
        precision="float32",
        truncation=int(min(64, max(rows))),
        batch_size=hardware.divisible(8 if closed_form else 32),
        learning_rate=own.learning_rate,
        weight_decay=own.weight_decay,
        dropout=own.dropout,
    )
    if not options.has_budget and not closed_form:
        options = replace(options, steps=int(np.clip(6 * sum(rows) ** 0.5, 200, 10_000)))
    return options
