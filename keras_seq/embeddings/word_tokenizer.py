"""The default tokenizer, in stock TensorFlow ops, so that an export runs the very same code.

It lowercases, and splits off punctuation and English clitics as Stanford's published vectors
do. In scripts that are written without spaces, each character is a token.
"""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.unicode import UNSPACED

_CLEANING = (
    (r"<br ?/?>|[^\P{Z} ]|[^\P{Cc}\n]|\x{200B}", " "),
    (r"\p{Cf}", ""),  # soft hyphens, joiners and marks of direction
    (r"[\x{2018}\x{2019}]", "'"),
    (r"[\x{201C}\x{201D}]", '"'),
)
_CAPITAL_BREAK = r"(?i)<br ?/?>"
_SEPARATE = (
    r"n't\b|'(?:s|re|ve|ll|d|m)\b|\b\d+(?:[.,:]\d+)+\b|\.\.\.|--|``|''"
    rf"|[^\pL\pM\pN\s]\pM*|[{UNSPACED}]\pM*"
)


def clean(texts: Tensor, keep_case: bool = False) -> Tensor:
    """Valid UTF-8 in lower case, with no whitespace but the space and the newline."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    if not keep_case:
        texts = tf.strings.lower(texts, "utf-8")
    for pattern, replacement in _CLEANING:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.regex_replace(texts, _CAPITAL_BREAK, " ") if keep_case else texts


def separate_tokens(texts: Tensor, keep_case: bool = False) -> Tensor:
    """Put spaces between the tokens. Newlines stay."""
    pattern = f"(?i){_SEPARATE}" if keep_case else _SEPARATE
    return tf.strings.regex_replace(clean(texts, keep_case), pattern, r" \0 ")


def tokenize(texts: Tensor, keep_case: bool = False) -> tf.RaggedTensor:
    return tf.strings.split(separate_tokens(texts, keep_case))
