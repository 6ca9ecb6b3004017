"""What a user leaves unset, from the cell, the amount of text and the budget."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_seq.embeddings.unigram import characters
from keras_seq.tasks.recurrent_options import CALM
from keras_seq.tasks.translate.options import Options
from keras_seq.training.devices import Hardware

_MOST_EPOCHS = 200  # under `minutes` alone
_CELL_OPTIONS: dict[str, dict[str, Any]] = {
    "elman": {"recurrent_initializer": CALM},
    "reservoir": {"input_scale": 0.1, "leak_rate": 0.7},
}


def vocabulary_size(texts: Sequence[str]) -> int:
    """Grows with the root of the text: 4,000 pieces for 1.8 million characters."""
    usual = min(3 * math.sqrt(sum(map(len, texts))), 16_000)
    return round(max(usual, 1.2 * len(characters(texts)) + 100))


def filled(options: Options, lengths: np.ndarray, hardware: Hardware) -> Options:
    """`lengths` has the pieces of each training pair's longer side."""
    pieces = float(lengths.sum())
    own = _CELL_OPTIONS.get(options.cell, {}) if isinstance(options.cell, str) else {}
    options = options.with_cell_options(own, hardware.gpu)
    ample = hardware.gpu or (options.minutes or 0) * hardware.cores >= 400
    hurried = not hardware.gpu and (options.minutes or math.inf) * hardware.cores < 10
    wanted = min(3 * math.sqrt(pieces), 1024 if hurried else 4096) / (lengths.mean() + 1)
    options = options.filled(
        cell="gru",
        units=128 if hurried or pieces < 100_000 else 512 if ample and pieces > 5e6 else 256,
        layers=2 if pieces > 2e6 and not hurried else 1,
        feedback=False,
        readout="gradient",
        precision="bfloat16" if hardware.bfloat16 else "float32",
        batch_size=hardware.divisible(int(np.clip(2 ** round(math.log2(wanted)), 8, 256))),
        dropout=0.1 if hurried or pieces > 5e6 else 0.2,
        learning_rate=0.006,
        weight_decay=0.3 * min(1.0, math.sqrt(500_000 / pieces)),
    )
    usual = float(np.clip(10 * (500_000 / pieces) ** 0.4, 2, 100))
    epochs = _MOST_EPOCHS if options.minutes else round(usual, 1)
    return options if options.steps else options.filled(epochs=epochs)
