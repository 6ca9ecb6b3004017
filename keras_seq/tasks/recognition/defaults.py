"""What a user leaves unset, from the cell, the amount of data and the budget."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from keras_seq.tasks.recognition.options import RecognitionOptions
from keras_seq.tasks.recurrent_options import CALM

Options = TypeVar("Options", bound=RecognitionOptions)

_MOST_EPOCHS = 400  # under `minutes` alone
_RIDGE_ROWS, _MOST_RIDGE_EPOCHS = 60_000, 100  # each pass distorts the records anew


@dataclass(frozen=True)
class Tuned:
    width: float = 1.0  # against an LSTM of the same cost
    learning_rate: float = 0.005
    dropout: float = 0.15
    weight_decay: float = 0.05
    learns: bool = True  # or else the readout alone does
    cell_options: dict[str, Any] = field(default_factory=dict)


class Size(NamedTuple):
    """What suits a task's data, for a gated cell."""

    units: int
    layers: int
    batch_size: int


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


def tuned(options: RecognitionOptions) -> Tuned:
    return Tuned() if callable(options.cell) else TUNED[options.cell or "gru"]


def with_readout(options: Options) -> Options:
    """The mode must be set."""
    features = 2 * (options.units or 0) * (1 + options.bidirectional)
    obstacles = {"CTC has no target for each frame": options.mode == "text"}
    return options.with_readout(features, obstacles)


def filled(options: Options, size: Size, records: int, gpu: bool) -> Options:
    """The readout must be set."""
    own = tuned(options)
    options = options.with_cell_options(own.cell_options, gpu)
    options = options.filled(
        cell="gru",
        units=round(size.units * own.width),
        layers=size.layers if own.learns else 1,
        feedback=False,
        precision="float32",
        batch_size=size.batch_size,
        dropout=own.dropout,
    )
    if options.readout == "ridge":
        epochs = float(np.clip(round(_RIDGE_ROWS / records), 1, _MOST_RIDGE_EPOCHS))
    else:
        options = options.filled(learning_rate=own.learning_rate, weight_decay=own.weight_decay)
        usual = float(np.clip(20 * (25_000 / records) ** 0.4, 4, 150))
        epochs = _MOST_EPOCHS if options.minutes else round(usual, 1)
    return options if options.steps else options.filled(epochs=epochs)
