"""A trained text classifier, as `keras_seq.load` gives it."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from keras_seq.data.records import is_missing
from keras_seq.data.text.labelled import LabelledTexts, as_text, read_labelled
from keras_seq.data.text.text_rows import TextReading, TextRow, read_text_rows
from keras_seq.errors import InputError
from keras_seq.tasks.base.calibration import to_probabilities
from keras_seq.tasks.base.class_report import ClassReport
from keras_seq.tasks.base.classes import chunk_rows
from keras_seq.tasks.base.predictions import PredictionSource, in_chunks
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.classify.graphs import Graphs, Scores
from keras_seq.tasks.classify.labels import Classes
from keras_seq.tasks.classify.model import BLENDED, NETWORK_ALONE, TextClassifier

_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 1024, 1 << 20  # of a file


class Classifier(Predictor[LabelledTexts]):
    """`keras_seq.load(run).predict(["A fine film"])`.

    Attributes:
        labels: The classes, in the order of the columns of `predict_proba`.
        keras_model: The network itself.

    `evaluate` gives `accuracy`, `macro_f1`, `loss`, `calibration_error` and `network_accuracy`.
    """

    READING = TextReading
    REMEMBERED = ("text_column", "label_column", "label_separator", "label_pattern")

    def __init__(self, keras_model: TextClassifier, options: Mapping[str, Any]) -> None:
        super().__init__(keras_model, options)
        design = keras_model.design
        self.labels = list(design.labels)
        classes = Classes(self.labels, design.several, design.optional)
        self.classes = classes.with_threshold(options.get("threshold"))
        self.graphs = Graphs(keras_model)

    def predict(self, texts: Iterable[str], threshold: float | None = None) -> list[Any]:
        """Each text's label; or a list of its labels, if training had texts with several.

        Each of several labels needs a probability above `threshold`, by default the run's.
        """
        choose_labels = self._with_threshold(threshold).choose_labels
        chunks = map(self._calibrate, self._score(_check_texts(texts)))
        return [label for chunk in chunks for label in choose_labels(chunk)]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """[texts, labels]. With several labels per text, a row need not sum to 1."""
        chunks = map(self._calibrate, self._score(_check_texts(texts)))
        return np.concatenate([np.empty((0, len(self.labels)), np.float32), *chunks])

    def choose_labels(self, probabilities: np.ndarray) -> list[Any]:
        """What `predict` gives for these probabilities."""
        chosen = [
            [self.labels[column] for column in np.flatnonzero(row)]
            for row in self.classes.choose(probabilities)
        ]
        return chosen if self.classes.multi_label else [label for (label,) in chosen]

    def evaluate(
        self, data: Any, threshold: float | None = None, **reading: Any
    ) -> dict[str, float]:
        """The metrics on more data, which is read as for `run`. `threshold` is as for `predict`."""
        return Predictor.evaluate(self._with_threshold(threshold), data, **reading)

    def report(self, data: Any, threshold: float | None = None, **reading: Any) -> str:
        """As `evaluate`, but as a text, with the confusions and the mistakes."""
        return Predictor.report(self._with_threshold(threshold), data, **reading)

    def read(self, data: Any, **reading: Any) -> LabelledTexts:
        labelled = read_labelled(data, self.reading_options(**reading))
        self.classes.warn_of_unseen(labelled)
        return labelled

    def make_report(self, data: LabelledTexts, scores: Scores | None = None) -> ClassReport:
        chunks = self._score(data.texts, scores)
        probabilities = ((self._calibrate(x), self._calibrate(x, NETWORK_ALONE)) for x in chunks)
        return ClassReport(self.classes, data, probabilities)

    def predict_file(
        self, source: PredictionSource, threshold: float | None = None, **given: Any
    ) -> Iterator[list[Any]]:
        """Yield each text's line, its label, that label's probability, the text and other cells."""
        reading = TextReading(**{"text_column": self.reading_options().text_column, **given})
        chooser, empty, first_empty = self._with_threshold(threshold), 0, ""
        with source.open() as file:
            rows = (
                x._replace(text=as_text(x)) for x in read_text_rows(*file, reading, labelled=False)
            )
            for chunk in in_chunks(rows, _ROWS_AT_ONCE, _CHARACTERS_AT_ONCE, lambda x: len(x.text)):
                probabilities = self.predict_proba([row.text for row in chunk])
                labels = chooser.choose_labels(probabilities)
                chosen = map(np.compress, chooser.classes.choose(probabilities), probabilities)
                for row, label, values in zip(chunk, labels, chosen, strict=True):
                    if not row.text.strip():
                        empty, first_empty = empty + 1, first_empty or row.place
                        yield [row.number, None, None, row.text, row.row.without("text")]
                        continue
                    rounded = [round(value, 4) for value in values.tolist()]
                    probability = rounded if self.classes.multi_label else rounded[0]
                    yield [row.number, label, probability, row.text, row.row.without("text")]
        if empty:
            message = f"Rows without a text get no label: {empty:,}, first at {first_empty}."
            warnings.warn(message, stacklevel=2)

    def _with_threshold(self, threshold: float | None) -> "Classifier":
        changed = copy.copy(self)
        changed.classes = self.classes.with_threshold(threshold)
        return changed

    def _score(self, texts: list[str], known: Scores | None = None) -> Iterator[Scores]:
        for rows in chunk_rows(len(texts), len(self.labels)):
            yield (
                Scores(*(x[rows] for x in known)) if known else self.graphs.score_texts(texts[rows])
            )

    def _calibrate(self, scores: Scores, blend: int = BLENDED) -> np.ndarray:
        logits = scores.combine(self.keras_model.blend.numpy()[blend])
        return to_probabilities(logits, self.classes.multi_label)


def _check_texts(texts: Iterable[str]) -> list[str]:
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
    return list(map(as_text, rows))
