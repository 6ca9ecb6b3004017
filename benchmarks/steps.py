"""The training steps of the tasks that train a network on tokens, ink or sound, on random data."""

import task_settings  # noqa: F401

# isort: split
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.audio import Clip
from keras_seq.tasks import classify, handwriting, speech, translate
from keras_seq.tasks.charlm import defaults
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.classify.defaults import PRESETS
from keras_seq.tasks.classify.model import SUBWORDS, Design, TextClassifier
from keras_seq.tasks.handwriting import plan as ink_planning
from keras_seq.tasks.handwriting.model import Augmented
from keras_seq.tasks.recognition.batches import AugmentedBatches
from keras_seq.tasks.recognition.defaults import PRESETS as RECOGNISERS
from keras_seq.tasks.recognition.plan import LOSSES
from keras_seq.tasks.speech import plan as sound_planning
from keras_seq.tasks.speech.augmentation import SoundAugmenter
from keras_seq.tasks.speech.frames import Framing
from keras_seq.tasks.translate import plan as pair_planning
from keras_seq.tasks.translate.batches import EncodedPairs, compute_piece_losses
from keras_seq.tasks.translate.model import Design as PairDesign
from keras_seq.training.batches import Batch
from keras_seq.training.train_step import TrainStep

CHARACTERS = "".join(map(chr, range(32, 96)))
RATE = 0.003


class RandomText:
    steps_per_epoch, fixed_length, overlapping = 1, True, False

    def __init__(self, rows: int, steps: int) -> None:
        self.rows, self.steps = rows, steps

    def batch(self, step: int) -> tuple[Batch, int]:
        shape = self.rows, self.steps + 1
        tokens = np.random.default_rng(step).integers(len(CHARACTERS), size=shape, dtype=np.int32)
        weights = np.ones((self.rows, self.steps), np.float32)
        return Batch(tokens[:, :-1], tokens[:, 1:], weights, np.zeros(self.rows, bool)), self.steps

    def shaping(self, batch: Batch) -> Tensor:
        """The tensor, if any, whose values decide a shape. XLA needs it as a constant."""


def make_charlm_step(text: RandomText, cell: str, units: int, precision: str) -> TrainStep:
    keras.utils.set_random_seed(0)
    options = Options(
        cell=cell,
        units=units,
        layers=1,
        cell_options=defaults.PRESETS[cell].options_for(units),
        steps=1,
        learning_rate=RATE,
        weight_decay=0.1,
        precision=precision,
    )
    # No dropout: XLA and TensorFlow draw other masks from one seed.
    model = CharacterModel(CHARACTERS, options.make_cells())
    model.build((None, None))
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits
    return TrainStep(model, loss, text, options.settings())


class RandomLabelled(RandomText):
    """Texts of unlike lengths, which `classify` traces with the length unknown."""

    fixed_length = False
    words, classes = 1000, 6

    def batch(self, step: int) -> tuple[Batch, int]:
        random = np.random.default_rng(step)
        tokens = random.integers(1, self.words, (self.rows, self.steps, 1 + SUBWORDS), np.int32)
        tokens[np.arange(self.steps) > random.integers(self.steps, size=(self.rows, 1))] = 0
        truth = np.eye(self.classes, dtype=np.float32)[
            random.integers(self.classes, size=self.rows)
        ]
        return Batch(tokens, truth, np.ones(self.rows, np.float32), np.ones(self.rows, bool)), 0


def make_classify_step(data: RandomLabelled, cell: str, units: int, precision: str) -> TrainStep:
    keras.utils.set_random_seed(0)
    tuned = PRESETS[cell]
    options = classify.Options(
        cell=cell,
        units=units,
        cell_options=tuned.cell_options,
        learning_rate=RATE,
        weight_decay=0.1,
        precision=precision,
    )
    design = dict.fromkeys(Design._fields, 0) | {  # so no dropout, as above
        "labels": list(range(data.classes)),
        "vocabulary": "\0" * data.words,
        "dim": 64,
        "tuned_words": 0 if tuned.freeze_vectors else data.words,
        "subwords": data.words,
        "pooling": tuned.pooling,
        "pace": 1.0,
    }
    model = TextClassifier(design, options.make_cells(), options.make_cells())
    model.build((None, None, None))
    for table in (model.word_table, model.subword_table):
        table.assign(np.random.normal(0, tuned.vector_scale, table.shape))
    return TrainStep(model, tf.nn.softmax_cross_entropy_with_logits, data, options.settings())


class RandomInk(RandomText):
    """Raw points of unlike lengths, with labels for CTC. `steps` bounds the frames."""

    fixed_length, mode = False, "text"

    def batch(self, step: int) -> tuple[Batch, int]:
        random, shape = np.random.default_rng(step), (self.rows, 4 * self.steps)
        x, y = random.normal(0.3, 0.5, shape).cumsum(axis=1), random.normal(size=shape)
        pen = np.where(random.random(shape) < 0.05, 1, 0)
        pen[np.arange(shape[1]) > random.integers(shape[1] // 2, shape[1], (self.rows, 1))] = -1
        gaps = random.random((self.rows, self.steps)) < 0.1
        errors = np.eye(3, dtype="f")[[0] * self.rows]
        targets = random.integers(1, len(CHARACTERS), (self.rows, self.steps // 4), np.int32)
        targets = targets if self.mode == "text" else targets[:, 0]
        inputs = Augmented(gaps, np.stack([x, y, pen], axis=-1, dtype="f"), errors)
        return Batch(inputs, targets, np.ones(self.rows, "f"), np.ones(self.rows, bool)), 0


class RandomSymbols(RandomInk):
    mode = "symbol"


def _shared_options(cell: str, units: int, precision: str) -> dict[str, object]:
    keras.utils.set_random_seed(0)
    own = {"cell": cell, "units": units, "precision": precision, "dropout": 0.0}  # as above
    tuned = {"cell_options": RECOGNISERS[cell].cell_options, "weight_decay": 0.1}
    return own | tuned | {"learning_rate": RATE}


def make_handwriting_step(data: RandomInk, *chosen: Any) -> TrainStep:
    options = handwriting.Options(mode=data.mode, **_shared_options(*chosen))
    model = ink_planning.build_model(options, list(CHARACTERS))
    return TrainStep(model, LOSSES[data.mode], data, options.settings())


class RandomSpeech(RandomText):
    """Bursts of noise, augmented as in a run, with labels for CTC. `steps` is about the frames."""

    fixed_length, mode, rate = False, "text", 8000

    def __init__(self, rows: int, steps: int) -> None:
        random, longest = np.random.default_rng(0), steps * Framing(self.rate).stride
        lengths = random.integers(3 * longest // 4, longest, rows)
        sounds = (random.standard_normal(n) * np.sin(np.arange(n) / 300) for n in lengths)
        examples = SoundAugmenter(
            self.rate, False, [Clip(x.astype("f"), self.rate) for x in sounds]
        )
        targets = random.integers(1, len(CHARACTERS), (rows, steps // 4), np.int32)
        targets = targets if self.mode == "text" else targets[:, 0]
        self.batch = AugmentedBatches(examples, targets, 1.0, rows, 0).batch

    def shaping(self, batch: Batch) -> Tensor:
        return batch.inputs.lengths


class RandomCommands(RandomSpeech):
    mode = "symbol"


def make_speech_step(data: RandomSpeech, *chosen: Any) -> TrainStep:
    options = speech.Options(mode=data.mode, model_rate=data.rate, **_shared_options(*chosen))
    model = sound_planning.build_model(options, list(CHARACTERS), data.rate)
    return TrainStep(model, LOSSES[data.mode], data, options.settings())


class RandomPairs(RandomText):
    """Sentences of unlike lengths, for teacher forcing."""

    fixed_length, pieces = False, 500

    def batch(self, step: int) -> tuple[Batch, int]:
        random = np.random.default_rng(step)
        sides = random.integers(self.steps // 2, self.steps, (2, self.rows))
        pairs = EncodedPairs(
            *([random.integers(3, self.pieces, n) for n in side] for side in sides)
        )
        return pairs.batch(), 0

    def shaping(self, batch: Batch) -> Tensor:
        return batch.targets


def make_translate_step(data: RandomPairs, cell: str, units: int, precision: str) -> TrainStep:
    options = translate.Options(layers=1, **_shared_options(cell, units, precision))
    vocabulary = {"pieces": [""] * data.pieces}
    model = pair_planning.build_model(options, PairDesign(vocabulary, vocabulary, units, 0.0, 1.0))
    loss = partial(compute_piece_losses, model, options.label_smoothing)
    return TrainStep(model, loss, data, options.settings())


TASKS = {
    "charlm": (RandomText, make_charlm_step),
    "classify": (RandomLabelled, make_classify_step),
    "words": (RandomInk, make_handwriting_step),
    "symbols": (RandomSymbols, make_handwriting_step),
    "speech": (RandomSpeech, make_speech_step),
    "commands": (RandomCommands, make_speech_step),
    "translate": (RandomPairs, make_translate_step),
}
