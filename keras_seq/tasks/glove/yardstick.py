"""How word vectors are tuned."""

import hashlib
from typing import Any

from keras_seq.embeddings.count_files import is_counts
from keras_seq.tasks.choosing.knobs import Around, Between, Knob
from keras_seq.tasks.choosing.yardstick import Yardstick
from keras_seq.tasks.glove.inputs import read_inputs
from keras_seq.tasks.glove.options import Options


def measured(data: Any, options: Options) -> Yardstick:
    if not options.validation:  # before the text is counted
        return Yardstick(fingerprints={}, metrics=())
    inputs = read_inputs(data, options)
    asked = inputs.questions["val"]
    metrics = ("analogy_accuracy",) * bool(asked.analogies) + ("spearman",) * bool(asked.ratings)
    knobs: dict[str, Knob] = {"dim": Around(2), "x_max": Around(5), "alpha": Between(0.5, 1.0)}
    if not is_counts(data) and options.vocabulary is None:
        knobs["window"] = Between(2, 20)
    questions = hashlib.sha256(ascii(asked).encode()).hexdigest()
    fingerprints = {"train": inputs.counts._fingerprint, "val": questions}
    return Yardstick(fingerprints=fingerprints, metrics=metrics, knobs=knobs)
