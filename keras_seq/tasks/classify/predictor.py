"""A trained text classifier, for use from Python and as a SavedModel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.labelled import Labelled, as_text, is_missing, read_labelled
from keras_seq.data.text_rows import Reading, TextRow
from keras_seq.errors import InputError, check_choice
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.runs.inference import Inference
from keras_seq.tasks.classify import calibration
from keras_seq.tasks.classify.labels import Classes
from keras_seq.tasks.classify.model import SUBWORDS, TextClassifier
from keras_seq.tasks.classify.ngrams import Grams, Linear
from keras_seq.tasks.classify.report import Report
from keras_seq.tasks.classify.tokens import Encoder, Tokenised, Tokeniser
from keras_seq.training.grouping import by_length
from keras_seq.training.model_device import on_model_device

STEPS_AT_ONCE = 1 << 15
_CHARACTERS_A_STEP = 5
_OF_THE_TASK = ("text_column", "label_column", "label_separator", "label_pattern")


class Scores(NamedTuple):
    logits: Tensor  # the network's
    margins: Tensor  # the n-grams'

    def blended(self, blend: Tensor) -> Tensor:
        return blend[0] * self.logits + blend[1] * self.margins + blend[2]


@on_model_device
class Predictor:
    """`keras_seq.load(run).predict(["A fine film"])`.

    Attributes:
        labels: The classes, in the order of the columns of `predict_proba`.
        keras_model: The network itself.
    """

    def __init__(self, keras_model: TextClassifier, options: Mapping[str, Any]) -> None:
        self.keras_model, design = keras_model, keras_model.design
        self.labels = list(design.labels)
        self._classes = Classes(self.labels, design.several, design.optional)
        self._reading = {name: options[name] for name in _OF_THE_TASK}
        self._tokeniser = Tokeniser(design.sentencepiece, design.normalize_unicode)
        self._encoder = Encoder(keras_model)
        numbers = tf.TensorSpec([None, None, 1 + SUBWORDS], tf.int32)
        self._network = Inference(partial(keras_model.__call__, training=False), [numbers])
        tokens = tf.RaggedTensorSpec([None, None], tf.string)
        self._scores_of = Inference(self._of_tokens, [tokens])

    def predict(self, texts: Iterable[str]) -> list[Any]:
        """Each text's label; or a list of its labels, if training had texts with several."""
        return self._labels_of(self.predict_proba(texts))

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels]. With several labels a text, each has a probability of its own."""
        if isinstance(texts, str | bytes | Mapping) or hasattr(texts, "columns"):
            raise InputError("Give a list of texts, or one column of them. One text is [text].")
        if not isinstance(texts, Iterable):
            raise InputError(f"Give a list of texts, and not {texts!r:.60}.")
        rows = [TextRow(f"Item {index}", index, text, None) for index, text in enumerate(texts)]
        if missing := next((row for row in rows if is_missing(row.text)), None):
            raise InputError(
                f"{missing.place} is {missing.text}, which is no text and has no label. Leave it "
                "out, as with dropna()."
            )
        return self._probabilities(self._scores(list(map(as_text, rows))))

    def evaluate(self, data: Any, **reading: Any) -> dict[str, float]:
        """`accuracy`, `macro_f1`, `loss`, `calibration_error` and `network_accuracy`.

        `data` is as for `run`, and so are the options for reading it. Those for columns and labels
        are the run's unless given.
        """
        return self._judged(self._read(data, reading))[0]

    def report(self, data: Any, **reading: Any) -> str:
        """Each class's precision and recall, the confusions, and the most confident mistakes."""
        return self._judged(self._read(data, reading))[1].text()

    def _read(self, data: Any, reading: Mapping[str, Any]) -> Labelled:
        for name in reading:
            check_choice("The option", name, [field.name for field in fields(Reading)])
        found = read_labelled(data, Reading(**self._reading | dict(reading)))
        self._classes.warn_of_unseen(found)
        return found

    def _judged(
        self, data: Labelled, scores: Scores | None = None
    ) -> tuple[dict[str, float], Report]:
        scores = scores or self._scores(data.texts)
        whole, alone = (Report(self._classes, data, self._probabilities(scores, x)) for x in (0, 1))
        return whole.metrics() | {"network_accuracy": alone.accuracy}, whole

    def _labels_of(self, probabilities: np.ndarray) -> list[Any]:
        found = [
            [self.labels[x] for x in np.flatnonzero(y)] for y in self._classes.chosen(probabilities)
        ]
        return found if self._classes.several else [label for (label,) in found]

    def _probabilities(self, scores: Scores, blend: int = 0) -> np.ndarray:
        logits = scores.blended(self.keras_model.blend.numpy()[blend])
        return calibration.probabilities(logits, self._classes.several) if len(logits) else logits

    def _scores(self, texts: Sequence[str]) -> Scores:
        texts = self._tokeniser.normalized(texts)  # so that equal texts get equal batches
        found = np.empty((2, len(texts), len(self.labels)), np.float32)
        for rows in by_length(np.array(list(map(len, texts))) // _CHARACTERS_A_STEP, STEPS_AT_ONCE):
            found[:, rows] = self._scores_of(self._tokeniser.tokens([texts[x] for x in rows]))
        return Scores(*found)

    def _of_tokens(self, tokens: tf.RaggedTensor) -> Scores:
        model, texts = self.keras_model, Tokenised.of(tokens)
        logits = self._network(self._encoder.padded(texts))
        if not model.design.ngrams:
            return Scores(logits, tf.zeros_like(logits))
        weights = model.ngram_keys, model.ngram_strengths, model.ngram_kernel, model.ngram_bias
        grams = Grams(model.design.ngrams, model.design.letter_runs)
        return Scores(logits, Linear(grams, *map(tf.convert_to_tensor, weights)).margins(texts))


def load(folder: RunFolder, record: Record) -> Predictor:
    return Predictor(saved.load_model(folder.model), record.options)
