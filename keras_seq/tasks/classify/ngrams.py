"""The linear model beside the network: which n-grams a text has, weighted by their rarity."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import find, fingerprints
from keras_seq.embeddings.subwords import all_runs
from keras_seq.tasks.classify.tokens import Tokenised

_LETTER_RUNS = (3, 4, 5)
_LETTER_STRENGTH = 0.3  # a word has a dozen runs of letters, which would drown it
_MOST_WEIGHTS, _LEAST_FEATURES = 8_000_000, 20_000
_FEW_TEXTS = 1000
_TOKENS_AT_ONCE = 1 << 18


class Grams(NamedTuple):
    longest: int  # run of words
    letter_runs: bool

    def of(self, texts: Tokenised) -> tuple[Tensor, Tensor]:
        """The row and the fingerprint of each n-gram. A text's start counts as a word."""
        numbers = texts.numbers
        rows, places = numbers.value_rowids(), tf.ragged.range(numbers.row_lengths()).values
        found = [words := tf.gather(fingerprints(texts.words), numbers.values)]
        for _ in range(1, self.longest):
            before = tf.where(places > 0, tf.roll(found[-1], 1, axis=0), 2)
            found.append(tf.bitwise.bitwise_xor(before // 2, words))
        owners = [rows] * len(found)
        if self.letter_runs:
            runs = tf.gather(all_runs(texts.words, _LETTER_RUNS), numbers.values)
            found, owners = [*found, runs.values], [*owners, tf.repeat(rows, runs.row_lengths())]
        return tf.concat(owners, 0), tf.concat(found, 0)

    def features(self, texts: Tokenised, keys: Tensor, strengths: Tensor) -> tuple[Tensor, ...]:
        """The rows, columns and values of a matrix whose rows have length 1."""
        rows, grams = self.of(texts)
        columns, width = tf.cast(find(keys, grams), tf.int64), tf.size(keys, tf.int64)
        cells = tf.unique(tf.boolean_mask(rows * width + columns, columns >= 0)).y
        rows, columns = cells // width, cells % width
        values = tf.gather(strengths, columns)
        squares = tf.math.unsorted_segment_sum(values**2, rows, texts.numbers.nrows())
        return rows, columns, values * tf.math.rsqrt(tf.gather(squares, rows))


class Linear(NamedTuple):
    grams: Grams
    keys: Tensor  # sorted
    strengths: Tensor
    kernel: Tensor
    bias: Tensor

    def margins(self, texts: Tokenised) -> Tensor:
        rows, columns, values = self.grams.features(texts, self.keys, self.strengths)
        shape = texts.numbers.nrows(), tf.size(self.keys, tf.int64)
        matrix = tf.SparseTensor(tf.stack([rows, columns], 1), values, tf.stack(shape))
        return tf.sparse.sparse_dense_matmul(matrix, self.kernel) + self.bias


def fitted(
    grams: Grams,
    texts: Tokenised,
    truth: np.ndarray,
    weights: np.ndarray,
    distinct: np.ndarray | None = None,
) -> Linear:
    """With the rows of the `distinct` texts, only those are counted, and n-grams need two."""
    from keras_seq.tasks.classify import svm

    counted = texts if distinct is None else texts.part(distinct)
    keys, counts = _document_counts(grams, _parts(counted))
    if distinct is not None:
        shared = _shared(keys, counts, counted)
        keys, counts = keys[shared], counts[shared]
    most = max(_LEAST_FEATURES, _MOST_WEIGHTS // truth.shape[1])
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, _worth_keeping(counts))])
    keys, rarity = keys[kept], np.log((1 + len(counted.lengths)) / (1 + counts[kept])) + 1
    strengths = (rarity * np.where(keys < 0, _LETTER_STRENGTH, 1)).astype(np.float32)

    def block(part: Tokenised) -> scipy.sparse.csr_array:
        rows, columns, values = grams.features(part, keys, strengths)
        places = np.int32(rows), np.int32(columns)
        return scipy.sparse.csr_array((values.numpy(), places), (len(part.lengths), len(keys)))

    matrix = scipy.sparse.vstack(list(map(block, _parts(texts))), "csr")
    return Linear(grams, keys, strengths, *svm.one_against_the_rest(matrix, truth, weights))


def _parts(texts: Tokenised) -> list[Tokenised]:
    from keras_seq.embeddings.tiles import stretches

    return [texts.part(np.arange(*x)) for x in stretches(texts.lengths + 1, _TOKENS_AT_ONCE)]


def _shared(keys: np.ndarray, counts: np.ndarray, texts: Tokenised) -> np.ndarray:
    """A text could be pieced together from its own n-grams. A few texts need their words."""
    words = fingerprints(texts.storable_words()) if len(texts.lengths) < _FEW_TEXTS else []
    return (counts > 1) | (keys == 0) | np.isin(keys, words)


def _document_counts(grams: Grams, parts: list[Tokenised]) -> tuple[np.ndarray, np.ndarray]:
    found = [np.zeros(1, np.int64)]  # so that there is a feature, even if there are no tokens
    for part in parts:
        rows, keys = grams.of(part)
        distinct, numbers = tf.unique(keys, tf.int64)
        cells = tf.unique(rows * len(distinct) + numbers).y.numpy()
        found.append(distinct.numpy()[cells % max(1, len(distinct))])
    return np.unique(np.concatenate(found), return_counts=True)


def _worth_keeping(counts: np.ndarray) -> int:
    """An n-gram of a single text helps only where there is little else."""
    return len(counts) if len(counts) < 500_000 else max(500_000, int((counts > 1).sum()))
