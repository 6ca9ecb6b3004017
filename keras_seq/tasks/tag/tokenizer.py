"""Splits raw text into tokens with their offsets, in stock TensorFlow ops."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.tagged.tokenization import BLANK, SEPARATE
from keras_seq.embeddings.word_tokenizer import apply_rules

RULES = {"blanks": [(BLANK, " ")], "separate": [(SEPARATE, r" \0 ")]}


def tokenize(texts: Tensor, is_known: Callable[[Tensor], Tensor]) -> list[tf.RaggedTensor]:
    """The tokens, and where each starts and ends, in code points.

    What lies between blanks stays whole if it `is_known`. So "i'd" or "St." is one token if the
    training data has it as one.
    """
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    texts = apply_rules(RULES["blanks"], texts)
    chunks = tf.strings.split(texts)
    separated = apply_rules(RULES["separate"], chunks.values)
    separated = tf.where(is_known(chunks.values), chunks.values, separated)
    tokens = tf.strings.split(chunks.with_values(separated)).merge_dims(1, 2)
    # The tokens hold every character but the blanks, in order.
    points = tf.strings.unicode_decode(texts, "UTF-8")
    offsets = tf.ragged.range(tf.cast(points.row_lengths(), tf.int32)).values
    offsets = tf.boolean_mask(offsets, points.values != ord(" "))
    lengths = tf.strings.length(tokens.values, "UTF8_CHAR")
    stops = tf.cumsum(lengths)
    starts, ends = tf.gather(offsets, stops - lengths), tf.gather(offsets, stops - 1) + 1
    return [tokens, tokens.with_values(starts), tokens.with_values(ends)]
