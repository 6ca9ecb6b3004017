"""The defaults of `tag`, which depend on the cell and on the amount of text."""

import math
from dataclasses import replace

import numpy as np

from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset, choose_power_of_two
from keras_seq.tasks.tag.options import Options
from keras_seq.training.devices import Hardware

_GATED = Preset(units=128, learning_rate=0.006, dropout=0.45, weight_decay=0.05)
_SIMPLE = replace(_GATED, units=160, learning_rate=0.004)
PRESETS = {
    "own": _GATED,
    "lstm": _GATED,
    "gru": _GATED,
    "elman": replace(
        _SIMPLE, cell_options={"activation": "relu6", "recurrent_initializer": SMALL_ORTHOGONAL}
    ),
    "jordan": replace(_SIMPLE, cell_options={"activation": "relu6"}),
    "reservoir": replace(
        _GATED,
        units=384,
        dropout=0.25,
        cell_options={
            "activation": "relu6",
            "leak_rate": 0.5,
            "spectral_radius": 1.0,
            "input_scale": 0.3,
        },
    ),
}
_PRESET_TOKENS, _PRESET_EPOCHS = 50_000, 16


def fill_defaults(options: Options, lengths: np.ndarray, hardware: Hardware) -> Options:
    """`lengths` are the training sentences', in tokens."""
    batch_size = choose_power_of_two(2.2 * math.sqrt(lengths.sum()) / lengths.mean(), 128)
    options = options.with_preset(options.preset(PRESETS), hardware.gpu)
    options = options.with_defaults(
        batch_size=hardware.round_batch_size(batch_size), adversarial=1.0
    )
    if options.epochs is None and options.steps is None:
        # Also under `minutes`: more passes would only overfit.
        epochs = np.clip(_PRESET_EPOCHS * math.sqrt(_PRESET_TOKENS / lengths.sum()), 2, 80)
        options = replace(options, epochs=round(float(epochs), 1))
    return options
