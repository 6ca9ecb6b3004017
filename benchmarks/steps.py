"""`charlm`'s training step on random text."""

import keras_seq.layers  # noqa: F401, first so that TensorFlow loads quietly

# isort: split
import keras
import numpy as np
import tensorflow as tf

from keras_seq.tasks.charlm import defaults
from keras_seq.tasks.charlm.model import CharacterModel
from keras_seq.tasks.charlm.options import Options
from keras_seq.training.batches import Batch
from keras_seq.training.stepper import Stepper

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


def stepper_for(text: RandomText, cell: str, units: int, precision: str) -> Stepper:
    keras.utils.set_random_seed(0)
    options = Options(
        cell=cell,
        units=units,
        layers=1,
        cell_options=defaults.TUNED[cell].cell_options(units),
        steps=1,
        learning_rate=RATE,
        weight_decay=0.1,
        precision=precision,
    )
    # No dropout: XLA and TensorFlow draw other masks from one seed.
    model = CharacterModel(CHARACTERS, options.make_cells())
    model.build((None, None))
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits
    return Stepper(model, loss, text, options.settings())
