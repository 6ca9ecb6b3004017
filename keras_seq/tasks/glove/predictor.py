"""A `glove` run's vectors, for use from Python and as a SavedModel."""

from functools import cached_property

import numpy as np

from keras_seq.embeddings.model import GloveModel
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder


class Predictor(WordVectors):
    """`keras_seq.load(run).most_similar("frog")`. `keras_model` is the network itself."""

    def __init__(self, keras_model: GloveModel) -> None:
        self.keras_model = keras_model
        self.words = keras_model.words
        self._rows = {word: row for row, word in enumerate(self.words)}

    @cached_property
    def vectors(self) -> np.ndarray:  # type: ignore[override]
        """Read when first needed, which in a run is after training."""
        words, contexts = self.keras_model.get_weights()
        return words[:, :-1] + contexts[:, :-1]


def load(folder: RunFolder, record: Record) -> Predictor:
    return Predictor(saved.load_model(folder.model))
