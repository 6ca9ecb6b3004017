"""What a user leaves unset, from the mode, the cell, the amount of ink and the budget."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from keras_seq.tasks.handwriting.frames import Sampling
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recurrent_options import CALM
from keras_seq.training.devices import Hardware

SAMPLING = {
    "symbol": Sampling(points=3, frames=16, spacing=0.0, column=0.6, row=0.55),
    "text": Sampling(points=4, frames=0, spacing=0.45, column=1.0, row=0.9),
}
_MOST_EPOCHS = 400  # under `minutes` alone
_RIDGE_INKS, _MOST_RIDGE_EPOCHS = 60_000, 100  # each pass distorts the inks anew


@dataclass(frozen=True)
class Tuned:
    width: float = 1.0  # against an LSTM of the same cost
    learning_rate: float = 0.005
    dropout: float = 0.15
    weight_decay: float = 0.05
    learns: bool = True  # or else the readout alone does
    cell_options: dict[str, Any] = field(default_factory=dict)


TUNED = {
    "lstm": Tuned(),
    "gru": Tuned(),
    "elman": Tuned(2, 0.003, cell_options={"activation": "relu6", "recurrent_initializer": CALM}),
    "jordan": Tuned(1.5, 0.003, cell_options={"activation": "relu6"}),
    "reservoir": Tuned(
        8,
        0.01,
        dropout=0.0,
        learns=False,
        cell_options={"activation": "relu6", "leak_rate": 0.3, "input_scale": 0.15},
    ),
}


def tuned(options: Options) -> Tuned:
    return Tuned() if callable(options.cell) else TUNED[options.cell or "gru"]


def filled(options: Options, frames: np.ndarray, hardware: Hardware) -> Options:
    """`frames` has a count for each training ink. The mode must be set."""
    own, text, inks = tuned(options), options.mode == "text", len(frames)
    features = 2 * (options.units or 0) * (1 + options.bidirectional)
    options = options.with_readout(features, {"CTC has no target for each frame": text})
    units = 128 if frames.sum() > (50_000 if options.readout == "ridge" else 400_000) else 64
    rows = np.clip(2 ** round(math.log2(min(math.sqrt(inks), 2500 / frames.mean()))), 8, 64)
    options = replace(options, cell_options=own.cell_options | dict(options.cell_options or {}))
    options = options.filled(
        cell="gru",
        units=round(units * own.width),
        layers=(3 if text else 2) if own.learns else 1,
        feedback=False,
        precision="float32",
        batch_size=hardware.divisible(int(rows)),
        dropout=own.dropout,
    )
    if options.readout == "ridge":
        epochs = float(np.clip(round(_RIDGE_INKS / inks), 1, _MOST_RIDGE_EPOCHS))
    else:
        options = options.filled(learning_rate=own.learning_rate, weight_decay=own.weight_decay)
        usual = float(np.clip(20 * (25_000 / inks) ** 0.4, 4, 150))
        epochs = _MOST_EPOCHS if options.minutes else round(usual, 1)
    return options if options.steps else options.filled(epochs=epochs)
