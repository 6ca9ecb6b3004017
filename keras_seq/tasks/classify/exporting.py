"""A text classifier's SavedModel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings import normalization, pieces, prose
from keras_seq.runs import exporter
from keras_seq.runs.checking import Call, Pair, decided
from keras_seq.runs.examples import MADE_UP_TEXTS, Example, texts_of, with_texts
from keras_seq.runs.exporter import Endpoint
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.classify.predictor import Predictor

_MOST_CHARACTERS = 1000


class Exporter(exporter.Exporter[Predictor]):
    def endpoints(self) -> dict[str, Endpoint]:
        own, classes = self.predictor._tokeniser.pieces, self.predictor._classes
        if own and not pieces.exportable():
            return {}
        in_graph = self.resources.also = own.in_graph() if own else None

        def classify(texts: Tensor) -> dict[str, Tensor]:
            if self.model.design.normalize_unicode:
                texts = normalization.composed(texts)
            scores = self.predictor._scores_of((in_graph or prose).tokens(texts))
            logits = scores.blended(tf.convert_to_tensor(self.model.blend)[0])
            names, best = tf.constant(list(map(str, classes.labels))), tf.argmax(logits, axis=1)
            # With a row for each text, since a server's batching needs that of every output.
            outputs = {"classes": tf.broadcast_to(names, tf.shape(logits))}
            if not classes.several:
                chances = tf.nn.softmax(logits)
                return outputs | {"labels": tf.gather(names, best), "probabilities": chances}
            chosen = (logits > 0) | (tf.one_hot(best, len(classes)) > float(classes.optional))
            labels = tf.where(chosen, names, "")
            return outputs | {"labels": labels, "probabilities": tf.sigmoid(logits)}

        return {"classify": (classify, [tf.TensorSpec([None], tf.string, "texts")])}

    def compared(self, call: Call) -> Iterator[Pair]:
        texts, classes = texts_of(self.examples), self.predictor._classes
        found, names = (
            call("classify", texts=texts),
            np.array(list(map(str, classes.labels)), object),
        )
        chances = found["probabilities"]
        yield Pair("classify's probabilities", chances, self.predictor.predict_proba(texts))
        yield Pair("classify's classes", found["classes"], np.tile(names, (len(texts), 1)))
        clear, labels = decided(chances), names[chances.argmax(axis=1)]
        if classes.several:
            clear &= (np.abs(chances - 0.5) > 1e-5).all(axis=1)
            labels = np.where(classes.chosen(chances), names, "")
        yield Pair("classify's labels", found["labels"][clear], labels[clear])

    def read(self, data: Any, encoding: str) -> list[str]:
        return self.predictor._read(data, {"encoding": encoding}).texts

    def taken(self, data: list[str], count: int) -> list[Example]:
        return with_texts(data, count, _MOST_CHARACTERS)

    def made_up(self, folder: RunFolder) -> list[Example]:
        return self.taken(MADE_UP_TEXTS, len(MADE_UP_TEXTS))
