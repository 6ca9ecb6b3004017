"""The runs of characters inside words, as fingerprints, in stock TensorFlow ops."""

from collections.abc import Sequence

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import fingerprints

_LENGTH = 4
_FROM_THE_END = 3  # of a long word's runs
_MOST_LETTERS = 40  # of a word, for `all_runs`


def some_runs(words: Tensor, count: int) -> Tensor:
    """[words, count] runs of 4 from "<word>". A short word repeats some; a long one skips."""
    marked = "<" + words + ">"
    have = tf.maximum(tf.strings.length(marked, "UTF8_CHAR") - _LENGTH + 1, 1)[:, None]
    slots = tf.range(count)
    skipped = tf.maximum(have - count, 0) * tf.cast(slots >= count - _FROM_THE_END, tf.int32)
    starts = tf.reshape(slots % have + skipped, [-1])
    return tf.reshape(_runs(tf.repeat(marked, count), starts, _LENGTH), [-1, count])


def all_runs(words: Tensor, lengths: Sequence[int]) -> tf.RaggedTensor:
    """Every run of those lengths in " word ". They are negative, unlike whole words."""
    marked = " " + tf.strings.substr(words, 0, _MOST_LETTERS, "UTF8_CHAR") + " "
    sizes, found = tf.strings.length(marked, "UTF8_CHAR"), []
    for length in lengths:
        starts = tf.ragged.range(tf.maximum(sizes - length + 1, 0))
        owners = tf.gather(marked, starts.value_rowids())
        found.append(starts.with_values(tf.bitwise.invert(_runs(owners, starts.values, length))))
    return tf.concat(found, axis=1)


def _runs(strings: Tensor, starts: Tensor, length: int) -> Tensor:
    lengths = tf.fill(tf.shape(starts), length)
    return fingerprints(tf.strings.substr(strings, starts, lengths, "UTF8_CHAR"))
