"""Defaults for the options left unset, from the cell, the amount of data and the budget."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset, choose_power_of_two
from keras_seq.tasks.recognition.options import RecognitionOptions
from keras_seq.training.devices import Hardware

OptionsT = TypeVar("OptionsT", bound=RecognitionOptions)

_MAX_EPOCHS = 400  # if the only budget is `minutes`
_RIDGE_ROWS, _MAX_RIDGE_EPOCHS = 60_000, 100  # more epochs help, since each is augmented anew
_MAX_FRONT_UNITS = 256
_FINE_TUNING_EPOCHS, _MIN_FINE_TUNING_STEPS = 10, 200
_MIN_FINE_TUNING_BATCH = 32  # symbols, since half of them are junk


@dataclass(frozen=True, kw_only=True)
class RecognitionPreset(Preset):
    learning_rate: float = 0.005
    dropout: float = 0.15
    weight_decay: float = 0.05
    width: float = 1.0  # its units, over those of an LSTM of the same cost
    trainable: bool = True  # or else only the readout learns


class Size(NamedTuple):
    """What suits a task's data, for a gated cell."""

    units: int
    layers: int
    batch_size: int


PRESETS = {
    "own": RecognitionPreset(),
    "lstm": RecognitionPreset(),
    "gru": RecognitionPreset(),
    "elman": RecognitionPreset(
        width=2,
        learning_rate=0.003,
        cell_options={"activation": "relu6", "recurrent_initializer": SMALL_ORTHOGONAL},
    ),
    "jordan": RecognitionPreset(
        width=1.5, learning_rate=0.003, cell_options={"activation": "relu6"}
    ),
    "reservoir": RecognitionPreset(
        width=8,
        learning_rate=0.01,
        dropout=0.0,
        trainable=False,
        cell_options={"activation": "relu6", "leak_rate": 0.3, "input_scale": 0.15},
    ),
}


def choose_readout(options: OptionsT) -> OptionsT:
    """The mode must be set."""
    width = (options.units or 0) * (2 if options.bidirectional else 1)
    features = 2 * width  # of the mean and the max pooling
    obstacles = {"CTC has no target for each frame": options.mode == "text"}
    return options.with_readout(features, obstacles)


def choose_batch_size(frame_counts: np.ndarray, max_frames: int, max_size: int) -> int:
    """A power of two near the root of the number of records, with about `max_frames` at most."""
    size = min(math.sqrt(len(frame_counts)), max_frames / frame_counts.mean())
    return choose_power_of_two(size, max_size)


def choose_front_units(options: RecognitionOptions) -> int:
    """The width of the layers under the cells. A reservoir has none."""
    assert options.units
    return int(min(options.units, _MAX_FRONT_UNITS)) if options.preset(PRESETS).trainable else 0


def fill_defaults(options: OptionsT, size: Size, records: int, hardware: Hardware) -> OptionsT:
    """The readout must be set."""
    preset = options.preset(PRESETS)
    if options.init and options.mode == "symbol":
        size = size._replace(batch_size=max(size.batch_size, _MIN_FINE_TUNING_BATCH))
    options = options.with_defaults(
        units=round(size.units * preset.width),
        layers=size.layers if preset.trainable else 1,
        batch_size=hardware.round_batch_size(size.batch_size),
    )
    options = options.with_preset(preset, hardware.gpu)
    if options.steps:
        return options
    if options.readout == "ridge":
        epochs = float(np.clip(round(_RIDGE_ROWS / records), 1, _MAX_RIDGE_EPOCHS))
    elif options.minutes:
        epochs = _MAX_EPOCHS
    elif options.init:
        steps_per_epoch = math.ceil(records / (options.batch_size or 1))
        epochs = max(_FINE_TUNING_EPOCHS, math.ceil(_MIN_FINE_TUNING_STEPS / steps_per_epoch))
    else:
        epochs = round(float(np.clip(20 * (25_000 / records) ** 0.4, 4, 150)), 1)
    return options.with_defaults(epochs=epochs)
