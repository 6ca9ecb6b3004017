"""A `glove` run's vectors, for use from Python and as a SavedModel."""

from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup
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

    def _export(self, path: Path) -> None:
        as_written = Lookup(self.words)
        in_any_case, folded_rows = (
            Lookup(list(self._folded_rows)),
            [*self._folded_rows.values(), -1],
        )

        def embed(words: Tensor) -> dict[str, Tensor]:
            rows, folded = as_written(words), in_any_case(tf.strings.lower(words, "utf-8"))
            rows = tf.where(rows >= 0, rows, tf.gather(folded_rows, folded % len(folded_rows)))
            vectors = self.keras_model.vectors(tf.maximum(rows, 0))
            return {"vectors": tf.where(rows[:, None] >= 0, vectors, 0.0), "known": rows >= 0}

        words = tf.TensorSpec([None], tf.string, "words")
        saved.export(path, self.keras_model, {"embed": (embed, [words])})


def load(folder: RunFolder, record: Record) -> Predictor:
    return Predictor(saved.load_model(folder.model))
