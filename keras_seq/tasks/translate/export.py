"""A translator's SavedModel."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text import pairs
from keras_seq.decoding.beam import END
from keras_seq.embeddings.normalization import normalize_nfc
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import SYNTHETIC_TEXTS, Example, examples_to_texts, texts_to_examples
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import Signature, with_assertions
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.translate import sentences
from keras_seq.tasks.translate.batches import pad
from keras_seq.tasks.translate.graphs import SEARCH_SPECS
from keras_seq.tasks.translate.options import MAX_BEAM, MAX_CHARACTERS, MAX_LENGTH_PENALTY
from keras_seq.tasks.translate.predictor import Search, Translator

_MAX_EXAMPLE_CHARACTERS = 100


class TranslatorExporter(Exporter[Translator]):
    def signatures(self) -> dict[str, Signature]:
        graphs = self.predictor.graphs

        def search(texts: Tensor, beam: Tensor, length_penalty: Tensor) -> dict[str, Tensor]:
            texts = normalize_nfc(texts)
            rules = [
                tf.strings.length(texts, "UTF8_CHAR") <= MAX_CHARACTERS,
                (beam >= 1) & (beam <= MAX_BEAM),
                (length_penalty >= 0) & (length_penalty <= MAX_LENGTH_PENALTY),
            ]
            rule = (
                f"Give sentences of at most {MAX_CHARACTERS:,} characters, a beam from 1 to "
                f"{MAX_BEAM} and a length_penalty from 0 to {MAX_LENGTH_PENALTY}."
            )
            split = graphs.split_sentences(with_assertions(texts, rule, *rules))
            pieces = graphs.source_vocabulary.encode(split.values)
            source = tf.pad(pieces.to_tensor(), [[0, 0], [0, 1]])
            source += END * tf.one_hot(pieces.row_lengths(), tf.shape(source)[1], dtype=tf.int32)
            translations, _, scores = graphs.translate(source, beam, length_penalty)
            return _join_sentences(split, translations, scores)

        def translate(texts: Tensor) -> dict[str, Tensor]:
            return search(texts, *map(tf.constant, self.predictor.default_search))

        texts = tf.TensorSpec([None], tf.string, "texts")
        return {"translate": (translate, [texts]), "search": (search, [texts, *SEARCH_SPECS])}

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        graphs, texts = self.predictor.graphs, examples_to_texts(self.examples)
        split = graphs.split_sentences(normalize_nfc(tf.constant(texts)))
        source = pad(graphs.encode_sentences(split))
        searches = {"translate": self.predictor.default_search, "search": Search(1, 0.0)}
        for name, search in searches.items():
            outputs = call(name, texts=texts, **search._asdict())
            translations, _, scores = graphs.translate(source, *search)
            joined = _join_sentences(split, translations, scores)
            expected = np.array([text.decode() for text in joined["translation"].numpy()], object)
            # A tie can send two searches different ways, so up to half the texts may differ.
            same = outputs["translation"] == expected
            rows = same | ((~same).sum() > max(1, len(same) / 2))
            yield Pair(f"{name}'s translation", outputs["translation"][rows], expected[rows])
            scores = joined["score"].numpy()[rows]
            unit = np.maximum(1, np.abs(scores))
            yield Pair(f"{name}'s score", outputs["score"][rows], scores, unit)

    def select_examples(self, data: list[pairs.Pair], count: int) -> list[Example]:
        return texts_to_examples([pair.source for pair in data], count, _MAX_EXAMPLE_CHARACTERS)

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        return texts_to_examples(SYNTHETIC_TEXTS, len(SYNTHETIC_TEXTS), _MAX_EXAMPLE_CHARACTERS)


def _join_sentences(
    split: tf.RaggedTensor, translations: Tensor, scores: Tensor
) -> dict[str, Tensor]:
    return {
        "translation": sentences.join(split.with_values(translations)),
        "score": tf.reduce_sum(split.with_values(scores), axis=1),
    }
