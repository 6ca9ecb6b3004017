"""Finds strings in a vocabulary with plain tensors, so that an export needs no table or asset."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor


def fingerprints(strings: Tensor) -> Tensor:
    """63 bits of a hash that TensorFlow promises never to change."""
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)


def find(keys: Tensor, wanted: Tensor) -> Tensor:
    """The place of each of `wanted` among the sorted `keys`, or -1."""
    places = tf.minimum(tf.searchsorted(keys, wanted), tf.size(keys) - 1)
    return tf.where(tf.gather(keys, places) == wanted, places, -1)


class Lookup:
    def __init__(self, words: Sequence[str], rows: Sequence[int] | None = None) -> None:
        """By default a word's row is its place in `words`."""
        keys = fingerprints(tf.constant(words, tf.string)).numpy()
        order = np.argsort(keys, kind="stable").astype(np.int32)
        found = order if rows is None else np.take(rows, order)
        self._keys, self._rows = keys[order], np.concatenate([[-1], found], dtype=np.int32)

    def __call__(self, words: Tensor) -> Tensor:
        """Each word's row, or -1."""
        return tf.gather(self._rows, 1 + find(self._keys, fingerprints(words)))
