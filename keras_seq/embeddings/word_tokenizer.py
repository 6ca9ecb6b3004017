"""The default tokenizer, in stock TensorFlow ops, so that an export runs the very same code.

It lowercases, and splits off punctuation and English clitics as Stanford's published vectors
do. In scripts that are written without spaces, each character is a token.
"""

from collections.abc import Iterable

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.unicode import UNSPACED

_CLEANING = (
    (r"<br ?/?>|[^\P{Z} ]|[^\P{Cc}\n]|\x{200B}", " "),
    (r"\p{Cf}", ""),  # soft hyphens, joiners and marks of direction
    (r"[\x{2018}\x{2019}]", "'"),
    (r"[\x{201C}\x{201D}]", '"'),
)
_CAPITAL_BREAK = r"(?i)<br ?/?>", " "
_SEPARATE = (
    r"n't\b|'(?:s|re|ve|ll|d|m)\b|\b\d+(?:[.,:]\d+)+\b|\.\.\.|--|``|''"
    rf"|[^\pL\pM\pN\s]\pM*|[{UNSPACED}]\pM*"
)


def list_rules(keep_case: bool) -> dict[str, list[tuple[str, str]]]:
    """The patterns of each step, with their replacements."""
    return {
        "clean": [*_CLEANING, _CAPITAL_BREAK] if keep_case else [*_CLEANING],
        "separate": [(f"(?i){_SEPARATE}" if keep_case else _SEPARATE, r" \0 ")],
    }


def apply_rules(rules: Iterable[tuple[str, str]], texts: Tensor) -> Tensor:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def clean(texts: Tensor, keep_case: bool = False) -> Tensor:
    """Valid UTF-8 in lower case, with no whitespace but the space and the newline."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    if not keep_case:
        texts = tf.strings.regex_replace(texts, r"\x00", " ")  # at which `lower` would stop
        texts = tf.strings.lower(texts, "utf-8")
    return apply_rules(list_rules(keep_case)["clean"], texts)


def separate_tokens(texts: Tensor, keep_case: bool = False) -> Tensor:
    """Put spaces between the tokens. Newlines stay."""
    return apply_rules(list_rules(keep_case)["separate"], clean(texts, keep_case))


def tokenize(texts: Tensor, keep_case: bool = False) -> tf.RaggedTensor:
    return tf.strings.split(separate_tokens(texts, keep_case))
