"""What a user leaves unset, from the cell, the size of the text and the budget.

The size comes first: the largest model that the budget can train and the text can support. How
hard that model will press on the text then sets the dropout and the weight decay.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.recurrent_options import CALM
from keras_seq.training.batches import Truncation
from keras_seq.training.devices import Hardware

# An assumed speed, not a measured one, so that the same call gives the same model on a busy day.
_FLOPS_A_CORE, _MOST_CORES = 55e9, 4
_BFLOAT16_GAIN = 1.3
_FLOPS_A_GPU = 1e12  # far below its peak: a small batch waits for each step's kernels to start
_LEAST_BFLOAT16_UNITS = 256  # narrower products gain nothing from it
_CHARACTERS_A_MINUTE, _MOST_MINUTES = 500_000, 10  # the budget when none is given
_MOST_WEIGHTS_A_CHARACTER = 5
_MOST_EPOCHS = 40  # under `minutes` alone; more passes only learn the text by heart
_WIDTHS = (32, 64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1280, 1536, 2048)
_FINE_TUNING_RATE = 0.3


@dataclass(frozen=True)
class Tuned:
    weights: Callable[[int], float]  # in one layer's recurrence, by its units
    characters_a_weight: float  # how much text to train on for each weight
    rate: float  # the learning rate at `units`
    units: int
    cell_options: Callable[[int], dict[str, Any]] = lambda units: {}
    flops_a_weight: float = 6  # for one character
    regularised: bool = True
    decay: float = 0.12  # the weight decay at a pressure of 1


# ReLU trains Elman's and Jordan's cells far better than tanh. Capped at 6, it cannot blow up.
TUNED = {
    "lstm": Tuned(lambda n: 4 * n * n, 9, 0.019, 384, decay=0.085),
    "gru": Tuned(lambda n: 3 * n * n, 14, 0.014, 384, decay=0.085),
    "elman": Tuned(
        lambda n: n * n,
        32,
        0.0075,
        512,
        lambda n: {"activation": "relu6", "recurrent_initializer": CALM},
    ),
    "jordan": Tuned(
        lambda n: 0.8 * n * n,
        26,
        0.0065,
        640,
        lambda n: {"activation": "relu6", "output_units": max(min(n, 32), round(0.4 * n))},
    ),
    "reservoir": Tuned(
        lambda n: n * n,
        0.5,
        0.03,
        1024,
        lambda n: {"activation": "relu6", "spectral_radius": 0.7},
        flops_a_weight=2.4,
        regularised=False,
    ),
    "window": Tuned(lambda n: 192 * n, 45, 0.01, 1024, lambda n: {"window": 6, "features": 32}),
}
_USERS_CELL = Tuned(lambda n: 3 * n * n, 14, 0.005, 384)


def filled(
    options: Options, characters: int, distinct: int, hardware: Hardware
) -> tuple[Options, float]:
    """The options with every default in place, and how many characters training should get to."""
    options = options.filled(
        cell="lstm",
        layers=1,
        feedback=False,
        truncation=64,
        batch_size=hardware.divisible(min(32, max(4, characters // 1024))),
    )
    if not options.has_budget:
        minutes = round(characters / _CHARACTERS_A_MINUTE)
        options = options.filled(minutes=min(max(1, minutes), _MOST_MINUTES))
    assert options.batch_size and options.truncation and options.layers
    tuned = TUNED[options.cell] if isinstance(options.cell, str) else _USERS_CELL
    layers, truncation = options.layers, Truncation.of(options.truncation)
    a_step = options.batch_size * truncation.k1

    def weights(units: int) -> float:
        # An upper layer also projects its input, which is about as large as its recurrence.
        return tuned.weights(units) * (2 * layers - 1) + units * distinct

    def precision(units: int) -> str:
        narrow = hardware.bfloat16 and units >= _LEAST_BFLOAT16_UNITS
        return options.precision or ("bfloat16" if narrow else "float32")

    def trained_on(units: int) -> float:
        limits = [
            options.steps and options.steps * a_step,
            options.epochs and options.epochs * characters,
        ]
        if options.minutes:
            seconds = 60 * options.minutes
            cpu = _FLOPS_A_CORE * min(hardware.cores, _MOST_CORES)
            cpu *= _BFLOAT16_GAIN if hardware.bfloat16 and precision(units) == "bfloat16" else 1
            flops = seconds * (_FLOPS_A_GPU if hardware.gpu else cpu)
            cost = tuned.flops_a_weight * weights(units) * truncation.k2 / truncation.k1
            limits.append(flops / cost)
        return min(limit for limit in limits if limit)

    def suits(units: int) -> bool:
        affordable = units <= 128 or trained_on(units) >= tuned.characters_a_weight * weights(units)
        learned = weights(units) if tuned.regularised else 10 * units * distinct
        return affordable and learned <= _MOST_WEIGHTS_A_CHARACTER * characters

    units = options.units or max(filter(suits, _WIDTHS), default=_WIDTHS[0])
    if options.steps is None and trained_on(units) > _MOST_EPOCHS * characters:
        options = options.filled(epochs=_MOST_EPOCHS)
    expected = trained_on(units)
    # Epochs times weights a character: how far the model could go in learning the text by heart.
    pressure = expected / characters * weights(units) / characters
    rate = tuned.rate * min(2, math.sqrt(tuned.units / units)) / math.sqrt(layers)
    rate *= min(1, (6000 * a_step / expected) ** 0.25) * (_FINE_TUNING_RATE if options.init else 1)
    dropout = min(0.5, max(0.0, 0.1 * math.log(pressure)))
    decay = min(1.0, max(0.05, tuned.decay * pressure**0.4))
    options = options.with_cell_options(tuned.cell_options(units), hardware.gpu).filled(
        units=units,
        precision=precision(units),
        learning_rate=float(f"{rate:.2g}"),
        dropout=round(dropout, 2) * tuned.regularised,
        weight_decay=round(decay, 2) * tuned.regularised,
    )
    return options, expected
