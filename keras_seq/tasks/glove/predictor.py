"""The vectors of a `glove` run."""

from functools import cached_property

import numpy as np

from keras_seq.embeddings.evaluation import QuestionFiles
from keras_seq.embeddings.model import GloveModel
from keras_seq.embeddings.vectors import WordIndex, WordVectors
from keras_seq.tasks.base.evaluator import format_metrics


class GloveVectors(WordVectors):
    """`keras_seq.load(run).most_similar("frog")`. `keras_model` is the network itself."""

    def __init__(self, keras_model: GloveModel) -> None:
        self.keras_model = keras_model
        self.words = keras_model.words
        self._index = WordIndex(self.words)

    @cached_property
    def vectors(self) -> np.ndarray:  # type: ignore[override]
        """Read from the model at first use, which in a run is after training."""
        words, contexts = self.keras_model.get_weights()
        return words[:, :-1] + contexts[:, :-1]

    def report(self, data: QuestionFiles, *, encoding: str = "utf-8") -> str:
        """As `evaluate`, but as a table."""
        return format_metrics(self.evaluate(data, encoding=encoding))
