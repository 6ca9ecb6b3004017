"""The linear model that is blended with the network: an SVM on IDF-weighted n-grams."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import find, hash_strings
from keras_seq.tasks.classify.examples import Examples
from keras_seq.tasks.classify.tokens import TokenizedTexts

START = 2  # the hash of what precedes a text's first word
_CHAR_NGRAM_WEIGHT = 0.3  # a word has a dozen character n-grams, which would outweigh it
_MAX_TOKENS_FOR_CHAR_NGRAMS = 1_000_000  # in more text, words do as well, at a tenth of the cost
_MAX_WEIGHTS, _MIN_FEATURES = 8_000_000, 20_000
_MANY_FEATURES = 500_000  # past this, n-grams that only one text has no longer help
_FEW_TEXTS = 1000
_TOKENS_AT_ONCE = 1 << 18


class NGramVectorizer(NamedTuple):
    max_length: int  # in words
    char_ngrams: bool

    def extract(self, texts: TokenizedTexts) -> tuple[Tensor, Tensor]:
        """The text's row and the hash of each n-gram. A text's start counts as a word."""
        text_rows, positions = texts.locate_tokens()
        words = tf.gather(texts.hash_words(), texts.ids.values)
        hashes = [words]
        for _ in range(1, self.max_length):
            previous = tf.where(positions > 0, tf.roll(hashes[-1], 1, axis=0), START)
            hashes.append(tf.bitwise.bitwise_xor(previous // 2, words))
        rows = [text_rows] * len(hashes)
        if self.char_ngrams:
            char_rows, char_hashes = texts.hash_char_ngrams()
            rows.append(char_rows)
            hashes.append(char_hashes)
        return tf.concat(rows, 0), tf.concat(hashes, 0)

    def transform(self, texts: TokenizedTexts, keys: Tensor, idf: Tensor) -> tuple[Tensor, ...]:
        """The rows, columns and values of a sparse [texts, keys] matrix with rows of norm 1."""
        rows, hashes = self.extract(texts)
        columns, width = tf.cast(find(keys, hashes), tf.int64), tf.size(keys, tf.int64)
        entries = tf.unique(tf.boolean_mask(rows * width + columns, columns >= 0)).y
        rows, columns = entries // width, entries % width
        values = tf.gather(idf, columns)
        squares = tf.math.unsorted_segment_sum(values**2, rows, texts.ids.nrows())
        return rows, columns, values * tf.math.rsqrt(tf.gather(squares, rows))


class NGramModel(NamedTuple):
    vectorizer: NGramVectorizer
    keys: Tensor  # the hashes of the known n-grams, sorted
    idf: Tensor
    kernel: Tensor
    bias: Tensor

    def compute_margins(self, texts: TokenizedTexts) -> Tensor:
        rows, columns, values = self.vectorizer.transform(texts, self.keys, self.idf)
        shape = texts.ids.nrows(), tf.size(self.keys, tf.int64)
        matrix = tf.SparseTensor(tf.stack([rows, columns], 1), values, tf.stack(shape))
        return tf.sparse.sparse_dense_matmul(matrix, self.kernel) + self.bias


def choose_vectorizer(max_length: int, texts: TokenizedTexts) -> NGramVectorizer:
    return NGramVectorizer(max_length, texts.lengths.sum() <= _MAX_TOKENS_FOR_CHAR_NGRAMS)


def fit(
    vectorizer: NGramVectorizer, examples: Examples, earlier: NGramModel | None = None
) -> NGramModel:
    """With `earlier`, its n-grams stay, and its weights change as little as the examples allow."""
    from keras_seq.tasks.classify import svm

    keys, idf = _choose_features(vectorizer, examples)
    start = None
    if earlier:
        keys, firsts = np.unique(np.concatenate([earlier.keys, keys]), return_index=True)
        idf = np.concatenate([earlier.idf, idf])[firsts]
        start = np.zeros((len(keys) + 1, examples.truth.shape[1]), np.float32)
        start[np.searchsorted(keys, earlier.keys), : len(earlier.bias)] = earlier.kernel
        start[-1, : len(earlier.bias)] = earlier.bias

    def to_matrix(chunk: TokenizedTexts) -> scipy.sparse.csr_array:
        rows, columns, values = vectorizer.transform(chunk, keys, idf)
        indices = np.int32(rows), np.int32(columns)
        return scipy.sparse.csr_array((values.numpy(), indices), (len(chunk.lengths), len(keys)))

    matrix = scipy.sparse.vstack(list(map(to_matrix, _split(examples.texts))), "csr")
    kernel, bias = svm.fit_one_vs_rest(matrix, examples.truth, examples.weights, start)
    return NGramModel(vectorizer, keys, idf, tf.constant(kernel), bias)  # converted only once


def _choose_features(vectorizer: NGramVectorizer, examples: Examples) -> tuple[np.ndarray, ...]:
    """The keys and their IDF. Where copies are grouped, an n-gram must occur in two texts."""
    corpus = examples.counted_texts
    keys, counts = _count_documents(vectorizer, corpus)
    if examples.distinct is not None:
        storable = _is_storable(keys, counts, corpus)
        keys, counts = keys[storable], counts[storable]
    max_features = min(
        max(_MIN_FEATURES, _MAX_WEIGHTS // examples.truth.shape[1]),
        max(_MANY_FEATURES, int((counts > 1).sum())),
    )
    kept = np.sort(np.argsort(-counts, kind="stable")[:max_features])
    keys, idf = keys[kept], np.log((1 + len(corpus.lengths)) / (1 + counts[kept])) + 1
    return keys, (idf * np.where(keys < 0, _CHAR_NGRAM_WEIGHT, 1)).astype(np.float32)


def _split(texts: TokenizedTexts) -> list[TokenizedTexts]:
    from keras_seq.embeddings.tiles import split_ranges

    return [texts.select(np.arange(*x)) for x in split_ranges(texts.lengths + 1, _TOKENS_AT_ONCE)]


def _is_storable(keys: np.ndarray, counts: np.ndarray, texts: TokenizedTexts) -> np.ndarray:
    """False for the n-grams that only one text has, since it could be rebuilt from them.

    A small data set keeps such single words all the same, because it has little else.
    """
    words = hash_strings(texts.find_storable_words()) if len(texts.lengths) < _FEW_TEXTS else []
    return (counts > 1) | (keys == 0) | np.isin(keys, words)


def _count_documents(
    vectorizer: NGramVectorizer, texts: TokenizedTexts
) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of all n-grams, and the number of texts that have each."""
    hashes = [np.zeros(1, np.int64)]  # so that there is a feature, even if there are no tokens
    for chunk in _split(texts):
        rows, keys = vectorizer.extract(chunk)
        distinct, indices = tf.unique(keys, tf.int64)
        entries = tf.unique(rows * len(distinct) + indices).y.numpy()
        hashes.append(distinct.numpy()[entries % max(1, len(distinct))])
    return np.unique(np.concatenate(hashes), return_counts=True)
