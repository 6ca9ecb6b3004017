"""What a user leaves unset, from the cell, the size of the text and the budget.

The size comes first: the largest model that the budget can train and the text can support. That
model's risk of overfitting the text then sets the dropout and the weight decay.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset
from keras_seq.tasks.charlm.options import Options
from keras_seq.training.batches import Truncation
from keras_seq.training.devices import Hardware

# An assumed speed, not a measured one, so that the same call gives the same model on a busy day.
_FLOPS_A_CORE, _MAX_CORES = 55e9, 4
_BFLOAT16_GAIN = 1.3
_FLOPS_A_GPU = 1e12  # far below its peak: a small batch waits for its kernels to launch
_MIN_BFLOAT16_UNITS = 256  # narrower products gain nothing from it
_CHARACTERS_A_MINUTE, _MAX_MINUTES = 500_000, 10  # the budget when none is given
_MAX_WEIGHTS_A_CHARACTER = 5
_MAX_EPOCHS = 40  # under `minutes` alone; more passes only memorise the text
_WIDTHS = (32, 64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1280, 1536, 2048)


@dataclass(frozen=True, kw_only=True)
class ScalingPreset(Preset):
    """What was tuned at one size, and how to scale it to others."""

    units: int  # the size that `learning_rate` was tuned at
    learning_rate: float
    weight_decay: float = 0.12  # at an overfitting risk of 1
    count_weights: Callable[[int], float]  # in one layer's recurrence, from its units
    characters_per_weight: float  # how much text to train on
    flops_per_weight: float = 6  # for one character
    options_for: Callable[[int], dict[str, Any]] = lambda units: {}  # gives `cell_options`
    regularised: bool = True


# ReLU trains Elman's and Jordan's cells far better than tanh. Capped at 6, it cannot blow up.
PRESETS = {
    "own": ScalingPreset(
        units=384, learning_rate=0.005, count_weights=lambda n: 3 * n * n, characters_per_weight=14
    ),
    "lstm": ScalingPreset(
        units=384,
        learning_rate=0.019,
        weight_decay=0.085,
        count_weights=lambda n: 4 * n * n,
        characters_per_weight=9,
    ),
    "gru": ScalingPreset(
        units=384,
        learning_rate=0.014,
        weight_decay=0.085,
        count_weights=lambda n: 3 * n * n,
        characters_per_weight=14,
    ),
    "elman": ScalingPreset(
        units=512,
        learning_rate=0.0075,
        count_weights=lambda n: n * n,
        characters_per_weight=32,
        options_for=lambda n: {"activation": "relu6", "recurrent_initializer": SMALL_ORTHOGONAL},
    ),
    "jordan": ScalingPreset(
        units=640,
        learning_rate=0.0065,
        count_weights=lambda n: 0.8 * n * n,
        characters_per_weight=26,
        options_for=lambda n: {
            "activation": "relu6",
            "output_units": max(min(n, 32), round(0.4 * n)),
        },
    ),
    "reservoir": ScalingPreset(
        units=1024,
        learning_rate=0.03,
        count_weights=lambda n: n * n,
        characters_per_weight=0.5,
        flops_per_weight=2.4,
        options_for=lambda n: {"activation": "relu6", "spectral_radius": 0.7},
        regularised=False,
    ),
    "window": ScalingPreset(
        units=1024,
        learning_rate=0.01,
        count_weights=lambda n: 192 * n,
        characters_per_weight=45,
        options_for=lambda n: {"window": 6, "features": 32},
    ),
}


def fill_defaults(
    options: Options, characters: int, distinct: int, hardware: Hardware
) -> tuple[Options, float]:
    """The options with every default filled in, and how many characters training should read."""
    options = options.with_defaults(
        layers=1,
        truncation=64,
        batch_size=hardware.round_batch_size(min(32, max(4, characters // 1024))),
    )
    if not options.has_budget:
        minutes = round(characters / _CHARACTERS_A_MINUTE)
        options = options.with_defaults(minutes=min(max(1, minutes), _MAX_MINUTES))
    assert options.batch_size and options.truncation and options.layers
    preset, layers = options.preset(PRESETS), options.layers
    truncation = Truncation.from_option(options.truncation)
    characters_per_step = options.batch_size * truncation.k1

    def count_weights(units: int) -> float:
        # An upper layer also projects its input, which is about as large as its recurrence.
        return preset.count_weights(units) * (2 * layers - 1) + units * distinct

    def choose_precision(units: int) -> str:
        is_faster = hardware.bfloat16 and units >= _MIN_BFLOAT16_UNITS
        return options.precision or ("bfloat16" if is_faster else "float32")

    def estimate_budget(units: int) -> float:
        """In characters."""
        limits = [
            options.steps and options.steps * characters_per_step,
            options.epochs and options.epochs * characters,
        ]
        if options.minutes:
            cpu = _FLOPS_A_CORE * min(hardware.cores, _MAX_CORES)
            if hardware.bfloat16 and choose_precision(units) == "bfloat16":
                cpu *= _BFLOAT16_GAIN
            flops = 60 * options.minutes * (_FLOPS_A_GPU if hardware.gpu else cpu)
            cost = preset.flops_per_weight * count_weights(units) * truncation.k2 / truncation.k1
            limits.append(flops / cost)
        return min(limit for limit in limits if limit)

    def is_suitable(units: int) -> bool:
        needed = preset.characters_per_weight * count_weights(units)
        affordable = units <= 128 or estimate_budget(units) >= needed
        learned = count_weights(units) if preset.regularised else 10 * units * distinct
        return affordable and learned <= _MAX_WEIGHTS_A_CHARACTER * characters

    units = options.units or max(filter(is_suitable, _WIDTHS), default=_WIDTHS[0])
    if options.steps is None and estimate_budget(units) > _MAX_EPOCHS * characters:
        options = options.with_defaults(epochs=_MAX_EPOCHS)
    budget = estimate_budget(units)
    # The risk of overfitting is the epochs times the weights for each character of the text.
    risk = budget / characters * count_weights(units) / characters
    rate = preset.learning_rate * min(2, math.sqrt(preset.units / units)) / math.sqrt(layers)
    rate *= min(1, (6000 * characters_per_step / budget) ** 0.25)  # lower in a long run
    dropout = min(0.5, max(0.0, 0.1 * math.log(risk)))
    decay = min(1.0, max(0.05, preset.weight_decay * risk**0.4))
    scaled = Preset(
        units=units,
        learning_rate=float(f"{rate:.2g}"),
        dropout=round(dropout, 2) if preset.regularised else 0.0,
        weight_decay=round(decay, 2) if preset.regularised else 0.0,
        cell_options=preset.options_for(units),
    )
    options = options.with_defaults(precision=choose_precision(units))
    return options.with_preset(scaled, hardware.gpu), budget
