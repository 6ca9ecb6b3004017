"""The SavedModel of a `glove` run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup
from keras_seq.embeddings.normalization import composed
from keras_seq.errors import InputError
from keras_seq.runs import exporter
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import GIVEN, Example, spread
from keras_seq.runs.exporter import Endpoint
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.glove.predictor import Predictor


class Exporter(exporter.Exporter[Predictor]):
    """Its examples are the run's own words, which are always at hand."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor, predictor.words)

    def endpoints(self) -> dict[str, Endpoint]:
        exact, folded = self.predictor._composed_rows, self.predictor._folded_rows
        as_written, in_any_case = (Lookup(list(x), list(x.values())) for x in (exact, folded))

        def embed(words: Tensor) -> dict[str, Tensor]:
            rows, normal = as_written(words), composed(words)
            rows = tf.where(rows >= 0, rows, as_written(normal))
            rows = tf.where(rows >= 0, rows, in_any_case(tf.strings.lower(normal, "utf-8")))
            vectors = self.model.vectors(tf.maximum(rows, 0))
            return {"vectors": tf.where(rows[:, None] >= 0, vectors, 0.0), "known": rows >= 0}

        return {"embed": (embed, [tf.TensorSpec([None], tf.string, "words")])}

    def compared(self, call: Call) -> Iterator[Pair]:
        words = [str(example["word"]) for example in self.examples]
        found, expected = call("embed", words=words), np.stack([self.predictor[x] for x in words])
        yield Pair("embed's vectors", found["vectors"], expected, np.abs(expected).max())
        yield Pair("embed's known", found["known"], np.ones(len(words), bool))

    def read(self, data: Any, encoding: str) -> Any:
        raise InputError("A glove run's export is compared on its own words. Leave examples out.")

    def taken(self, data: list[str], count: int) -> list[Example]:
        return [{"word": np.array(word)} for word in spread(data, max(count, GIVEN))]

    def made_up(self, folder: RunFolder) -> list[Example]:
        return self.examples
