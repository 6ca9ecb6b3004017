"""A translator's SavedModel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.decoding.beam import END
from keras_seq.embeddings.normalization import composed
from keras_seq.runs import exporter
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import MADE_UP_TEXTS, Example, texts_of, with_texts
from keras_seq.runs.exporter import Endpoint, guarded
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.translate import sentences
from keras_seq.tasks.translate.batches import padded
from keras_seq.tasks.translate.options import MOST_BEAM, MOST_CHARACTERS, MOST_LENGTH_PENALTY
from keras_seq.tasks.translate.predictor import SEARCH, Translator

_MOST_CHARACTERS = 100  # of an example


class Exporter(exporter.Exporter[Translator]):
    def endpoints(self) -> dict[str, Endpoint]:
        translator = self.predictor

        def search(texts: Tensor, beam: Tensor, length_penalty: Tensor) -> dict[str, Tensor]:
            texts = composed(texts)
            rules = [
                tf.strings.length(texts, "UTF8_CHAR") <= MOST_CHARACTERS,
                (beam >= 1) & (beam <= MOST_BEAM),
                (length_penalty >= 0) & (length_penalty <= MOST_LENGTH_PENALTY),
            ]
            rule = (
                f"Give sentences of at most {MOST_CHARACTERS:,} characters, a beam from 1 to "
                f"{MOST_BEAM} and a length_penalty from 0 to {MOST_LENGTH_PENALTY}."
            )
            split = translator._sentences(guarded(texts, rule, *rules))
            pieces = translator._source.encode(split.values)
            source = tf.pad(pieces.to_tensor(), [[0, 0], [0, 1]])
            source += END * tf.one_hot(pieces.row_lengths(), tf.shape(source)[1], dtype=tf.int32)
            translations, _, scores = translator._translated(source, beam, length_penalty)
            return _by_text(split, translations, scores)

        def translate(texts: Tensor) -> dict[str, Tensor]:
            return search(texts, *map(tf.constant, translator._settings(None, None)))

        texts = tf.TensorSpec([None], tf.string, "texts")
        return {"translate": (translate, [texts]), "search": (search, [texts, *SEARCH])}

    def compared(self, call: Call) -> Iterator[Pair]:
        translator, texts = self.predictor, texts_of(self.examples)
        split = translator._sentences(composed(tf.constant(texts)))
        source = padded(translator._source.numbered([x.decode() for x in split.values.numpy()]))
        searches = {"translate": translator._settings(None, None), "search": (1, 0.0)}
        for name, (beam, penalty) in searches.items():
            found = call(name, texts=texts, beam=beam, length_penalty=penalty)
            translations, _, scores = translator._translated(source, beam, penalty)
            written, scores = (x.numpy() for x in _by_text(split, translations, scores).values())
            expected = np.array([text.decode() for text in written], object)
            # Two searches can part at a tie, though hardly on most sentences.
            same = found["translation"] == expected
            judged = same | ((~same).sum() > max(1, len(same) / 2))
            yield Pair(f"{name}'s translation", found["translation"][judged], expected[judged])
            unit = np.maximum(1, np.abs(scores[judged]))
            yield Pair(f"{name}'s score", found["score"][judged], scores[judged], unit)

    def read(self, data: Any, encoding: str) -> list[str]:
        return [pair.source for pair in self.predictor._read(data, {"encoding": encoding})]

    def taken(self, data: list[str], count: int) -> list[Example]:
        return with_texts(data, count, _MOST_CHARACTERS)

    def made_up(self, folder: RunFolder) -> list[Example]:
        return self.taken(MADE_UP_TEXTS, len(MADE_UP_TEXTS))


def _by_text(split: tf.RaggedTensor, translations: Tensor, scores: Tensor) -> dict[str, Tensor]:
    return {
        "translation": sentences.joined(split.with_values(translations)),
        "score": tf.reduce_sum(split.with_values(scores), axis=1),
    }
