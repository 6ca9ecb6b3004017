"""A classifier's traced functions, which its predictor, its calibration and its export share."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.export.inference import InferenceFunction
from keras_seq.tasks.classify.batches import Encoder
from keras_seq.tasks.classify.model import TextClassifier
from keras_seq.tasks.classify.ngrams import NGramModel, NGramVectorizer
from keras_seq.tasks.classify.tokens import TokenizedTexts, Tokenizer
from keras_seq.training.bucketing import bucket_by_length

TOKENS_AT_ONCE = 1 << 15
_CHARACTERS_PER_TOKEN = 5  # a guess, for batching texts before they are tokenized


class Scores(NamedTuple):
    logits: Tensor  # the network's
    margins: Tensor  # the n-grams'

    def combine(self, blend: Tensor) -> Tensor:
        return blend[0] * self.logits + blend[1] * self.margins + blend[2]


class Graphs:
    def __init__(self, model: TextClassifier) -> None:
        self._model = model
        self.tokenizer = Tokenizer.from_design(model.design)
        self.encoder = Encoder(model)
        encoded = tf.TensorSpec([None, None, model.design.token_width], tf.int32)
        self.network = InferenceFunction(partial(model.__call__, training=False), [encoded])
        tokens = tf.RaggedTensorSpec([None, None], tf.string)
        self.score_tokens = InferenceFunction(self._score_tokens, [tokens])

    def score_texts(self, texts: Sequence[str]) -> Scores:
        texts = self.tokenizer.normalize(texts)  # so that equal texts get equal batches
        lengths = np.array(list(map(len, texts))) // _CHARACTERS_PER_TOKEN
        scores = np.empty((2, len(texts), len(self._model.design.labels)), np.float32)
        for rows in bucket_by_length(lengths, TOKENS_AT_ONCE):
            scores[:, rows] = self.score_tokens(self.tokenizer.tokenize([texts[x] for x in rows]))
        return Scores(*scores)

    def _score_tokens(self, tokens: tf.RaggedTensor) -> Scores:
        return self.score(self.tokenizer.index(tokens))

    def score(self, texts: TokenizedTexts) -> Scores:
        model = self._model
        logits = self.network(self.encoder.encode_texts(texts))
        if not model.design.ngrams:
            return Scores(logits, tf.zeros_like(logits))
        return Scores(logits, get_ngram_model(model).compute_margins(texts))


def get_ngram_model(model: TextClassifier) -> NGramModel:
    vectorizer = NGramVectorizer(model.design.ngrams, model.design.letter_runs)
    return NGramModel(vectorizer, *map(tf.convert_to_tensor, model.get_ngram_weights()))
