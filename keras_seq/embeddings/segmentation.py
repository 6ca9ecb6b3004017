"""Cuts texts into the strings of a vocabulary, in stock TensorFlow ops, for use in an export.

A batch of texts is a ragged tensor of characters. Positions count through its flat values.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.embeddings.lookup import Lookup
from keras_seq.standalone.pieces import MIN_RUNNING_SCORE, UNKNOWN_PENALTY


class Matcher:
    """Finds every occurrence of the strings of a vocabulary."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.max_length = max(map(len, vocabulary))
        self._lookup = Lookup(vocabulary)

    def __call__(self, texts: tf.RaggedTensor) -> Tensor:
        """[positions, max_length]: the index of the string of each start and length, or -1."""
        positions = tf.range(tf.size(texts.values, tf.int64))
        limits = tf.gather(texts.row_limits(), texts.value_rowids())

        def extend(offset: Tensor, substrings: Tensor, matches: tf.TensorArray) -> Nest:
            lasts = positions + tf.cast(offset, tf.int64)
            substrings += tf.gather(texts.values, tf.minimum(lasts, limits - 1))
            indices = tf.where(lasts < limits, self._lookup(substrings), -1)
            return offset + 1, substrings, matches.write(offset, indices)

        start = 0, tf.zeros_like(texts.values), tf.TensorArray(tf.int32, self.max_length)
        matches = tf.while_loop(
            lambda offset, *_: offset < self.max_length, extend, start, parallel_iterations=1
        )[-1]
        return tf.ensure_shape(tf.transpose(matches.stack()), (None, self.max_length))


class Replacer:
    """Replaces substrings from left to right, each time by the longest rule that applies."""

    def __init__(self, rules: Sequence[tuple[str, str]]) -> None:
        self._matcher = Matcher([old for old, _ in rules])
        self._replacements, self._choices = np.unique(
            np.array([new for _, new in rules], object), return_inverse=True
        )

    def __call__(self, texts: tf.RaggedTensor) -> Tensor:
        """[texts] strings."""
        matches = self._matcher(texts)
        lengths = tf.where(matches >= 0, tf.range(1, self._matcher.max_length + 1), 1)
        lengths = tf.reduce_max(lengths, axis=1)
        rules = tf.gather(matches, lengths - 1, batch_dims=1)
        choices = tf.gather(self._choices.astype(np.int32), tf.maximum(rules, 0))
        strings = tf.where(rules >= 0, tf.gather(self._replacements, choices), texts.values)
        starts = _follow(lengths)
        return tf.strings.reduce_join(
            group_by_text(texts, tf.gather(strings, starts), starts), axis=1
        )


class Viterbi:
    """Cuts each text into the pieces with the highest total score, as SentencePiece does.

    Scores are summed in their own dtype, whose rounding decides between cuts that tie.
    """

    def __init__(self, pieces: Sequence[str], scores: np.ndarray) -> None:
        self._matcher = Matcher(pieces)
        self._scores = np.concatenate([[-np.inf], scores], dtype=scores.dtype)  # by index + 1
        # Any single character can be an unknown piece.
        self._min_scores = np.full(self._matcher.max_length, -np.inf, scores.dtype)
        self._min_scores[0] = scores.min() - scores.dtype.type(UNKNOWN_PENALTY)

    def __call__(self, texts: tf.RaggedTensor) -> tuple[tf.RaggedTensor, Tensor]:
        """Each piece's index, or -1 for an unknown character; and the position where it starts."""
        matches = self._matcher(texts)
        last_lengths = self._find_last_lengths(texts, matches)
        ends = tf.size(last_lengths) - _follow(last_lengths[::-1])[::-1]
        lengths = tf.gather(last_lengths, ends - 1)
        starts = ends - lengths
        indices = tf.gather_nd(matches, tf.stack([starts, lengths - 1], axis=1))
        return group_by_text(texts, indices, starts), starts

    def _find_last_lengths(self, texts: tf.RaggedTensor, matches: Tensor) -> Tensor:
        """For each position, the length of the last piece of the best cut that ends with it."""
        width, never = self._matcher.max_length, self._scores[0]
        sizes = tf.cast(texts.row_lengths(), tf.int32)
        # With the longest texts first, those that have not ended are always the first `count`.
        starts = tf.gather(tf.cast(texts.row_starts(), tf.int32), tf.argsort(-sizes))
        counts = tf.cumsum(tf.math.bincount(sizes, minlength=2), reverse=True)[1:]

        def advance(time: Tensor, best: Tensor, lengths: Tensor, output: tf.TensorArray) -> Nest:
            """Column k of `best` and `lengths` is for the cuts that end k characters further on."""
            count = counts[time]
            positions, best = starts[:count] + time, best[:count]
            best -= tf.where(best[:, :1] < MIN_RUNNING_SCORE, best[:, :1], 0)
            scores = tf.gather(self._scores, 1 + tf.gather(matches, positions))
            candidates = best[:, :1] + tf.maximum(scores, self._min_scores)
            best = tf.pad(best[:, 1:], [[0, 0], [0, 1]], constant_values=never)
            lengths = tf.pad(lengths[:count, 1:], [[0, 0], [0, 1]])
            lengths = tf.where(candidates > best, np.arange(1, width + 1, dtype=np.int32), lengths)
            output = output.write(time, tf.stack([positions, lengths[:, 0]], axis=1))
            return time + 1, tf.maximum(best, candidates), lengths, output

        best = tf.one_hot(tf.zeros_like(sizes), width, never.dtype.type(0), never)
        output = tf.TensorArray(
            tf.int32, tf.size(counts), infer_shape=False, element_shape=(None, 2)
        )
        window = tf.TensorShape([None, width])
        output = tf.while_loop(
            lambda time, *_: time < tf.size(counts),
            advance,
            (0, best, tf.zeros_like(best, tf.int32), output),
            shape_invariants=(tf.TensorShape([]), window, window, tf.TensorShape(None)),
            parallel_iterations=1,
        )[-1]
        positions, lengths = tf.unstack(output.concat(), 2, axis=1)
        return tf.gather(lengths, tf.math.invert_permutation(positions))


def _follow(lengths: Tensor) -> Tensor:
    """The positions that are visited from 0, if each leads on by its length.

    Each round doubles the path and the jumps, so a million characters take 20 rounds.
    """
    size = tf.size(lengths)
    jumps = tf.concat([tf.range(size) + lengths, [size]], axis=0)
    path, _ = tf.while_loop(
        lambda path, _: path[-1] < size,
        lambda path, jumps: (tf.concat([path, tf.gather(jumps, path)], 0), tf.gather(jumps, jumps)),
        (tf.zeros([1], tf.int32), jumps),
        shape_invariants=(tf.TensorShape([None]), tf.TensorShape([None])),
    )
    return tf.boolean_mask(path, path < size)


def group_by_text(texts: tf.RaggedTensor, values: Tensor, positions: Tensor) -> tf.RaggedTensor:
    """Put each value into the row of the text that its position lies in."""
    splits = tf.searchsorted(tf.cast(positions, tf.int64), texts.row_splits, out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)
