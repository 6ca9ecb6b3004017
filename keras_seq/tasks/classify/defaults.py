"""What a user leaves unset, from the cell and the amount of text."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.recurrent_options import CALM
from keras_seq.training.devices import Hardware

_TUNED_ON = 5000  # texts
_MOST_TOKENS, _MOST_TOKENS_A_BATCH = 15_000_000, 12_000
_SHORT = 15  # tokens; a reservoir's last states still hold all of such a text


@dataclass(frozen=True)
class Tuned:
    units: int = 96
    learning_rate: float = 0.01
    epochs: float = 8
    dropout: float = 0.4
    input_dropout: float = 0.45
    word_dropout: float = 0.1
    weight_decay: float = 0.05
    spread: float = 1.0  # the deviation of the vectors' numbers
    pace: float = 1.0
    pooling: str = "attention"
    frozen: bool = False
    cell_options: dict[str, Any] = field(default_factory=dict)


TUNED = {
    "lstm": Tuned(),
    "gru": Tuned(),
    "elman": Tuned(128, 0.008, cell_options={"activation": "relu6", "recurrent_initializer": CALM}),
    "jordan": Tuned(128, 0.008, cell_options={"activation": "relu6"}),
    "reservoir": Tuned(
        768,
        0.02,
        dropout=0.0,
        input_dropout=0.0,
        word_dropout=0.0,
        pooling="mean",  # attention would put a learned layer under the readout
        frozen=True,
        cell_options={"activation": "relu6", "leak_rate": 0.2, "input_scale": 0.15},
    ),
}


def tuned(options: Options, texts: int) -> Tuned:
    own = TUNED[options.cell or "gru"] if not callable(options.cell) else Tuned()
    if options.vectors is None and not own.frozen:  # so few texts give vectors that say little
        own = replace(own, spread=0.5, word_dropout=0.25)
    fewer = _TUNED_ON / texts
    return replace(
        own,
        learning_rate=float(f"{own.learning_rate * min(1, fewer) ** 0.25:.2g}"),
        input_dropout=round(own.input_dropout * min(1, fewer) ** 0.15, 2),
        epochs=own.epochs * fewer ** (0.25 if fewer < 1 else 0.5),
    )


def for_reading(options: Options) -> Options:
    """What is needed before the texts are tokenised."""
    pieces = options.tokenizer == "sentencepiece"
    dim = 64 if options.vectors is None else None
    return options.filled(vocab_size=8000 if pieces else 30_000, dim=dim)


def filled(options: Options, lengths: np.ndarray, hardware: Hardware) -> Options:
    """`lengths` are the training texts', in tokens."""
    options = options.filled(cell="gru", layers=1, feedback=False, precision="float32")
    own, read = tuned(options, len(lengths)), np.clip(lengths, 1, options.max_tokens)
    rows = min(0.8 * math.sqrt(len(read)), _MOST_TOKENS_A_BATCH / read.mean())
    short = own.pooling == "mean" and read.mean() < _SHORT
    options = options.filled(
        batch_size=hardware.divisible(int(np.clip(2 ** round(math.log2(rows)), 8, 128))),
        dropout=own.dropout,
        pooling="last" if short else own.pooling,
        freeze_vectors=own.frozen,
    )
    obstacles = {
        "attention pooling learns by gradient descent": options.pooling == "attention",
        "tuning the vectors needs gradient descent": not options.freeze_vectors,
    }
    options = options.with_readout((options.units or 0) * (1 + options.bidirectional), obstacles)
    if options.readout == "ridge" and short:  # one pass over little text affords a wider reservoir
        own = replace(own, units=1536, cell_options=own.cell_options | {"spectral_radius": 0.5})
    options = options.with_cell_options(own.cell_options, hardware.gpu)
    options = options.filled(units=own.units)
    if options.readout == "ridge":
        return options
    options = options.filled(learning_rate=own.learning_rate, weight_decay=own.weight_decay)
    if options.epochs is None and options.steps is None:
        # Also under `minutes`: more passes would only learn the texts by heart.
        epochs = float(np.clip(min(own.epochs, _MOST_TOKENS / read.sum()), 2, 50))
        options = replace(options, epochs=round(epochs, 1))
    return options
