"""The defaults of `classify`, which depend on the cell and on the amount of text."""

import math
from dataclasses import dataclass, replace

import numpy as np

from keras_seq.tasks.base.presets import SMALL_ORTHOGONAL, Preset, choose_power_of_two
from keras_seq.tasks.classify.options import Options
from keras_seq.training.devices import Hardware

_PRESET_TEXTS = 5000  # the presets were tuned on this many
_TOKEN_BUDGET, _MAX_BATCH_TOKENS = 22_000_000, 12_000
_SENTENCE = 25  # tokens; each word of a longer text has less of the gradient
_SHORT_TEXT = 15  # tokens; a reservoir's last states still hold all of such a text


@dataclass(frozen=True, kw_only=True)
class TextPreset(Preset):
    units: int = 64
    learning_rate: float = 0.01
    dropout: float = 0.4
    weight_decay: float = 0.05
    epochs: float = 8
    input_dropout: float = 0.3
    word_dropout: float = 0.07
    rare_word_dropout: float = 1.0
    adversarial: float = 2.0
    vector_scale: float = 1.0  # the standard deviation that word vectors are scaled to
    pooling: str = "attention"
    freeze_vectors: bool = False


PRESETS = {
    "own": TextPreset(),
    "lstm": TextPreset(),
    "gru": TextPreset(),
    "elman": TextPreset(
        units=128,
        learning_rate=0.008,
        cell_options={"activation": "relu6", "recurrent_initializer": SMALL_ORTHOGONAL},
    ),
    "jordan": TextPreset(units=128, learning_rate=0.008, cell_options={"activation": "relu6"}),
    "reservoir": TextPreset(
        units=768,
        learning_rate=0.02,
        dropout=0.0,
        input_dropout=0.0,
        word_dropout=0.0,
        rare_word_dropout=0.0,
        adversarial=0.0,
        pooling="mean",  # attention would put a learned layer under the readout
        freeze_vectors=True,
        cell_options={"activation": "relu6", "leak_rate": 0.2, "input_scale": 0.15},
    ),
}


def scale_preset(options: Options, texts: int) -> TextPreset:
    """The cell's preset, adapted to the number of training texts."""
    preset = options.preset(PRESETS)
    is_weak = options.vectors is None and not preset.freeze_vectors  # as few texts' vectors are
    if is_weak:
        preset = replace(preset, vector_scale=0.5)
    if options.vector_optimizer == "adamw" and preset.dropout:  # it overfits sooner
        rate = 0.25 if is_weak else 0.1
        preset = replace(preset, input_dropout=0.45, word_dropout=rate, rare_word_dropout=0.0)
    if options.init:  # the new texts' counts say little about which words are rare
        preset = replace(preset, rare_word_dropout=0.0)
    ratio = _PRESET_TEXTS / texts
    return replace(
        preset,
        learning_rate=float(f"{preset.learning_rate * min(1, ratio) ** 0.25:.2g}"),
        input_dropout=round(preset.input_dropout * min(1, ratio) ** 0.15, 2),
        epochs=preset.epochs * ratio ** (0.25 if ratio < 1 else 0.5),
    )


def fill_vocabulary_defaults(options: Options) -> Options:
    """The defaults that are needed to tokenize the texts."""
    pieces = options.tokenizer == "sentencepiece"
    dim = 64 if options.vectors is None and not options.init else None
    return options.with_defaults(vocab_size=8000 if pieces else 30_000, dim=dim)


def fill_defaults(options: Options, lengths: np.ndarray, hardware: Hardware) -> Options:
    """`lengths` are the training texts', in tokens."""
    preset, lengths = scale_preset(options, len(lengths)), np.clip(lengths, 1, options.max_tokens)
    batch_size = min(0.8 * math.sqrt(len(lengths)), _MAX_BATCH_TOKENS / lengths.mean())
    short = preset.pooling == "mean" and lengths.mean() < _SHORT_TEXT
    options = options.with_defaults(
        batch_size=hardware.round_batch_size(choose_power_of_two(batch_size, 128)),
        pooling="last" if short else preset.pooling,
        freeze_vectors=preset.freeze_vectors,
    )
    obstacles = {
        "attention pooling learns by gradient descent": options.pooling == "attention",
        "tuning the vectors needs gradient descent": not options.freeze_vectors,
        "adversarial training needs gradient descent": bool(options.adversarial),
    }
    options = options.with_readout((options.units or 0) * (1 + options.bidirectional), obstacles)
    if options.readout == "ridge" and short:  # one pass over little text affords a wider reservoir
        cell_options = {**preset.cell_options, "spectral_radius": 0.5}
        preset = replace(preset, units=1536, cell_options=cell_options)
    elif options.cell not in ("elman", "jordan", "reservoir"):  # a gated cell costs more per unit
        width = 2 if lengths.sum() < 100_000 else 1.5 if lengths.sum() < 300_000 else 1
        preset = replace(preset, units=round(width * preset.units))
    adversarial = preset.adversarial * min(1, _SENTENCE / lengths.mean()) ** 0.25
    options = options.with_preset(preset, hardware.gpu)
    options = options.with_defaults(adversarial=round(float(adversarial), 1))
    if options.readout != "ridge" and options.epochs is None and options.steps is None:
        # Also under `minutes`: more passes would only overfit.
        epochs = float(np.clip(min(preset.epochs, _TOKEN_BUDGET / lengths.sum()), 2, 50))
        options = replace(options, epochs=round(epochs, 1))
    return options


def choose_adagrad_epsilon(options: Options, lengths: np.ndarray) -> float:
    """A few times a word's typical gradient, so that a word's first texts move it little."""
    length = np.clip(lengths, 1, options.max_tokens).mean()
    return 0.1 * math.sqrt(min(1, _SENTENCE / length))
