"""What a user leaves unset, from the cell and the amount of text."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from keras_seq.tasks.classify.options import Options
from keras_seq.training.devices import Hardware


@dataclass(frozen=True)
class Tuned:
    units: int = 96
    learning_rate: float = 0.01
    epochs: float = 8  # for 5,000 texts
    dropout: float = 0.4
    input_dropout: float = 0.45
    word_dropout: float = 0.1
    weight_decay: float = 0.05
    spread: float = 1.0  # the deviation of the vectors' numbers
    pace: float = 1.0
    pooling: str = "attention"
    frozen: bool = False
    cell_options: dict[str, Any] = field(default_factory=dict)


_CALM = {"module": "keras.initializers", "class_name": "Orthogonal", "config": {"gain": 0.7}}

TUNED = {
    "lstm": Tuned(),
    "gru": Tuned(),
    "elman": Tuned(
        128, 0.008, cell_options={"activation": "relu6", "recurrent_initializer": _CALM}
    ),
    "jordan": Tuned(128, 0.008, cell_options={"activation": "relu6"}),
    "reservoir": Tuned(
        512,
        0.01,
        dropout=0.0,
        input_dropout=0.0,
        word_dropout=0.0,
        frozen=True,
        cell_options={"activation": "relu6", "spectral_radius": 0.7, "input_scale": 0.15},
    ),
}


def tuned(options: Options) -> Tuned:
    return TUNED[options.cell] if isinstance(options.cell, str) else Tuned()


def filled(options: Options, texts: int, hardware: Hardware) -> Options:
    options = options.filled(cell="gru", layers=1, feedback=False, precision="float32")
    own = tuned(options)
    rows = int(np.clip(2 ** round(math.log2(math.sqrt(texts) * 0.8)), 8, 128))
    options = replace(options, cell_options=own.cell_options | dict(options.cell_options or {}))
    options = options.filled(
        units=own.units,
        batch_size=hardware.divisible(rows),
        learning_rate=own.learning_rate,
        weight_decay=own.weight_decay,
        dropout=own.dropout,
        pooling=own.pooling,
        freeze_vectors=own.frozen,
        vocab_size=8000 if options.tokenizer == "sentencepiece" else 30_000,
        dim=64 if options.vectors is None else None,
    )
    if options.epochs is None and options.steps is None:
        # Also under `minutes`: more passes would only learn the texts by heart.
        epochs = float(np.clip(own.epochs * (5000 / texts) ** 0.35, 2, 50))
        options = replace(options, epochs=round(epochs, 1))
    return options
