"""What a user leaves unset, from the cell, the amount of text and the budget."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_seq.embeddings.unigram import list_characters
from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset, choose_power_of_two
from keras_seq.tasks.translate.options import Options
from keras_seq.training.devices import Hardware

_MAX_EPOCHS = 200  # under `minutes` alone
_FINE_TUNING_EPOCHS = 0.25  # times the usual
_CELL_OPTIONS: dict[str, dict[str, Any]] = {
    "elman": {"recurrent_initializer": SMALL_ORTHOGONAL},
    "reservoir": {"input_scale": 0.1, "leak_rate": 0.7},
}


def choose_vocabulary_size(texts: Sequence[str]) -> int:
    """Grows with the square root of the text: 4,000 pieces for 1.8 million characters."""
    usual = min(3 * math.sqrt(sum(map(len, texts))), 16_000)
    return round(max(usual, 1.2 * len(list_characters(texts)) + 100))


def fill_defaults(options: Options, lengths: np.ndarray, hardware: Hardware) -> Options:
    """`lengths` has the pieces of each training pair's longer side."""
    pieces = float(lengths.sum())
    large_budget = hardware.gpu or (options.minutes or 0) * hardware.cores >= 400
    small_budget = not hardware.gpu and (options.minutes or math.inf) * hardware.cores < 10
    if small_budget or pieces < 100_000:
        units = 128
    else:
        units = 512 if large_budget and pieces > 5e6 else 256
    rows = min(3 * math.sqrt(pieces), 1024 if small_budget else 4096) / (lengths.mean() + 1)
    options = options.with_defaults(
        layers=2 if pieces > 2e6 and not small_budget else 1,
        readout="gradient",
        precision="bfloat16" if hardware.bfloat16 else "float32",
        batch_size=hardware.round_batch_size(choose_power_of_two(rows, 256)),
    )
    preset = Preset(
        units=units,
        learning_rate=0.006,
        dropout=0.1 if small_budget or pieces > 5e6 else 0.2,
        weight_decay=0.3 * min(1.0, math.sqrt(500_000 / pieces)),
        cell_options=_CELL_OPTIONS.get(options.cell_name, {}),
    )
    options = options.with_preset(preset, hardware.gpu)
    usual = float(np.clip(10 * (500_000 / pieces) ** 0.4, 2, 100))
    usual *= _FINE_TUNING_EPOCHS if options.init else 1
    epochs = _MAX_EPOCHS if options.minutes else round(usual, 1)
    return options if options.steps else options.with_defaults(epochs=epochs)
