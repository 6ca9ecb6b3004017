"""Finds strings in a vocabulary with plain tensors, so that an export needs no table or asset."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.standalone.hashing import BUCKETS


def hash_strings(strings: Tensor) -> Tensor:
    """63 bits of a hash that TensorFlow promises never to change."""
    return tf.strings.to_hash_bucket_fast(strings, BUCKETS)


def find(keys: Tensor, queries: Tensor) -> Tensor:
    """The index of each of `queries` among the sorted `keys`, or -1."""
    keys = tf.convert_to_tensor(keys)  # once, or a graph holds a copy for each use
    indices = tf.minimum(tf.searchsorted(keys, queries), tf.size(keys) - 1)
    return tf.where(tf.gather(keys, indices) == queries, indices, -1)


class Lookup:
    def __init__(
        self, words: Sequence[str] | np.ndarray, rows: Sequence[int] | None = None
    ) -> None:
        """`words` may also be an array of their hashes. By default a word's row is its index."""
        is_hashed = isinstance(words, np.ndarray) and words.dtype == np.int64
        keys = np.asarray(words if is_hashed else hash_strings(tf.constant(words, tf.string)))
        order = np.argsort(keys, kind="stable").astype(np.int32)
        values = order if rows is None else np.take(rows, order)
        self._keys, self._rows = keys[order], np.concatenate([[-1], values], dtype=np.int32)

    def __call__(self, words: Tensor) -> Tensor:
        """Each word's row, or -1. `words` are strings, or their hashes."""
        keys = words if words.dtype == tf.int64 else hash_strings(words)
        if not len(self._keys):
            return tf.fill(tf.shape(keys), -1)
        return tf.gather(self._rows, 1 + find(self._keys, keys))
