"""Cuts a text into sentences, since a model that learned from single ones would drop the rest."""

from collections.abc import Sequence

import tensorflow as tf

from keras_seq._types import Tensor

# A full stop ends a sentence only after a word that is unlikely to be an initial, ordinal or title.
_WORD = r"(?:^|[\s\p{Pd}\p{Ps}\p{Pi}\"'])(?:\p{Ll}[\pL\pM]+|[\pL\pM]{4,})"
_CLOSING = r"[\p{Pe}\p{Pf}\p{Pi}\"']*"
_SPACED = rf"((?:{_WORD}\.|[!?।]){_CLOSING}) +([\p{{Pi}}\p{{Ps}}\"'¿¡]*[\p{{Lu}}\p{{Lo}}])"
_UNSPACED = r"([\x{3002}\x{FF01}\x{FF1F}]+\p{Pe}*) *([\pL\pN\p{Ps}])"
_MAX_SHARE = 0.05  # with fewer texts of several sentences, a model does not learn to handle them
_SAMPLE_SIZE = 10_000


def split(texts: Tensor) -> tf.RaggedTensor:
    """[texts] strings to [texts, sentences]. An empty text is one empty sentence."""
    marked = tf.strings.regex_replace(texts, r"[\p{Z}\p{Cc}]+", " ")
    for pattern in (_SPACED, _SPACED, _UNSPACED):  # twice, since matches may overlap
        marked = tf.strings.regex_replace(marked, pattern, "\\1\n\\2")
    return tf.strings.split(marked, "\n")


def join(sentences: tf.RaggedTensor) -> Tensor:
    texts = tf.strings.reduce_join(sentences, axis=1, separator="\n")
    texts = tf.strings.regex_replace(texts, r"([\x{3002}\x{FF01}\x{FF1F}])\n", r"\1")
    return tf.strings.strip(tf.strings.regex_replace(texts, "\n+", " "))


def are_single(texts: Sequence[str]) -> bool:
    """Whether nearly every text is one sentence."""
    counts = split(tf.constant(texts[:: len(texts) // _SAMPLE_SIZE + 1])).row_lengths().numpy()
    return bool((counts > 1).mean() < _MAX_SHARE)
