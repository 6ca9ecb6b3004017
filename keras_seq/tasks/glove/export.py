"""The SavedModel of a `glove` run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup
from keras_seq.embeddings.normalization import normalize_nfc
from keras_seq.embeddings.vectors import WordIndex
from keras_seq.errors import InputError
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import MAX_USER_EXAMPLES, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import Signature
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.glove.predictor import GloveVectors


class GloveExporter(Exporter[GloveVectors]):
    """Its examples are the run's own words."""

    def signatures(self) -> dict[str, Signature]:
        index = WordIndex(self.predictor.words)
        as_written, in_lower_case = (
            Lookup(list(rows), list(rows.values()))
            for rows in (index.composed_rows, index.lower_case_rows)
        )

        def embed(words: Tensor) -> dict[str, Tensor]:
            rows, normalized = as_written(words), normalize_nfc(words)
            rows = tf.where(rows >= 0, rows, as_written(normalized))
            rows = tf.where(rows >= 0, rows, in_lower_case(tf.strings.lower(normalized, "utf-8")))
            vectors = self.model.vectors(tf.maximum(rows, 0))
            return {"vectors": tf.where(rows[:, None] >= 0, vectors, 0.0), "known": rows >= 0}

        return {"embed": (embed, [tf.TensorSpec([None], tf.string, "words")])}

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        outputs = call("embed", words=self.examples)
        expected = np.stack([self.predictor[word] for word in self.examples])
        yield Pair("embed's vectors", outputs["vectors"], expected, np.abs(expected).max())
        yield Pair("embed's known", outputs["known"], np.ones(len(expected), bool))

    def read(self, source: Any, encoding: str) -> Any:
        raise InputError("A glove run's export is compared on its own words. Leave examples out.")

    def select_examples(self, data: list[str], count: int) -> list[str]:
        return sample_evenly(data, max(count, MAX_USER_EXAMPLES))

    def use_examples(self, data: Any, folder: RunFolder) -> None:
        super().use_examples(self.predictor.words, folder)

    def make_up_examples(self, folder: RunFolder) -> list[str]:
        return []  # a run always has words
