"""Hashes the character n-grams of words, in stock TensorFlow ops."""

from collections.abc import Sequence

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import hash_strings
from keras_seq.standalone.subwords import MAX_WORD_LENGTH, SUBWORD_LENGTH, SUBWORDS_FROM_THE_END


def hash_subwords(words: Tensor, count: int) -> Tensor:
    """[words, count] 4-grams of "<word>". A short word repeats some; a long one skips some."""
    marked = "<" + words + ">"
    available = tf.maximum(tf.strings.length(marked, "UTF8_CHAR") - SUBWORD_LENGTH + 1, 1)[:, None]
    slots = tf.range(count)
    from_the_end = tf.cast(slots >= count - SUBWORDS_FROM_THE_END, tf.int32)
    starts = tf.reshape(slots % available + tf.maximum(available - count, 0) * from_the_end, [-1])
    hashes = _hash_substrings(tf.repeat(marked, count), starts, SUBWORD_LENGTH)
    return tf.reshape(hashes, [-1, count])


def hash_char_ngrams(words: Tensor, lengths: Sequence[int]) -> tf.RaggedTensor:
    """All n-grams of " word " with those lengths. Unlike a word's hash, theirs are negative."""
    marked = " " + tf.strings.substr(words, 0, MAX_WORD_LENGTH, "UTF8_CHAR") + " "
    sizes, by_length = tf.strings.length(marked, "UTF8_CHAR"), []
    for length in lengths:
        starts = tf.ragged.range(tf.maximum(sizes - length + 1, 0))
        hashes = _hash_substrings(tf.gather(marked, starts.value_rowids()), starts.values, length)
        by_length.append(starts.with_values(tf.bitwise.invert(hashes)))
    return tf.concat(by_length, axis=1)


def _hash_substrings(strings: Tensor, starts: Tensor, length: int) -> Tensor:
    lengths = tf.fill(tf.shape(starts), length)
    return hash_strings(tf.strings.substr(strings, starts, lengths, "UTF8_CHAR"))
