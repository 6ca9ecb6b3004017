"""What a tagger reads of a token, in stock TensorFlow ops, so that an export runs the same code.

The features are the word, its prefixes, suffixes and 4-grams, and the shape of its capitals and
digits. They are stored as hashes, with every digit as 0.
"""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.embeddings.lookup import Lookup, hash_strings
from keras_seq.embeddings.normalization import normalize_nfc
from keras_seq.embeddings.subwords import hash_subwords
from keras_seq.embeddings.word_tokenizer import apply_rules
from keras_seq.standalone.tag import FEATURES, PREFIXES, SUBWORDS, SUFFIXES
from keras_seq.tasks.tag.model import PADDING, TaggerModel

FIRST_FEATURE = 1 + FEATURES  # the rows before it are padding, and each column's unknown feature
RULES = {
    "digits": [(r"\p{Nd}", "0")],
    # "McDonald's" is XxXxx'x, and "12:30" is 00:00.
    "shape": [
        (r"\p{Lu}", "X"),
        (r"[^\P{L}X]|\pM", "x"),
        (r"\pN", "0"),
        (r"(xx)x+|(XX)X+|(0000)0+", r"\1\2\3"),
    ],
}


def hash_features(tokens: Tensor, cased: bool) -> tuple[Tensor, Tensor]:
    """The features of each token, [tokens, FEATURES], and the token in lower case, [tokens]."""
    tokens = tf.strings.regex_replace(normalize_nfc(tokens), "\u2019", "'")
    lower = tf.strings.lower(tokens, "utf-8")
    word = apply_rules(RULES["digits"], lower)
    shape = apply_rules(RULES["shape"], tokens if cased else lower)
    prefixes = [tf.strings.regex_replace(word, rf"(?s)^(.{{{n}}}).*", r"\1") for n in PREFIXES]
    suffixes = [tf.strings.regex_replace(word, rf"(?s)^.*(.{{{n}}})$", r"\1") for n in SUFFIXES]
    features = [f"{i} " + x for i, x in enumerate([word, shape, *prefixes, *suffixes])]
    hashes = hash_strings(tf.stack(features, axis=1)), hash_subwords(word, SUBWORDS)
    return tf.concat(hashes, axis=1), hash_strings(lower)


class Encoder:
    """Gives each token its rows in the model's tables. An empty token is padding."""

    def __init__(self, model: TaggerModel) -> None:
        self._cased = model.design.cased
        self._features = Lookup(model.feature_keys.numpy())
        self._words = Lookup(model.word_keys.numpy())

    def __call__(self, tokens: Tensor) -> Tensor:
        """[...] to [..., FEATURES + 1]."""
        distinct, positions = tf.unique(tf.reshape(tokens, [-1]))
        rows = self.find_rows(*hash_features(distinct, self._cased))
        rows = tf.where(distinct[:, None] == "", PADDING, rows)
        return tf.gather(rows, tf.reshape(positions, tf.shape(tokens)))

    def find_rows(self, features: Tensor, words: Tensor) -> Tensor:
        """[tokens, FEATURES + 1], for what `hash_features` gives."""
        found = tf.reshape(self._features(tf.reshape(features, [-1])), [-1, FEATURES])
        rows = tf.where(found < 0, 1 + tf.range(FEATURES), FIRST_FEATURE + found)
        return tf.concat([rows, 1 + self._words(words)[:, None]], axis=1)
