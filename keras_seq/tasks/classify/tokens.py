"""Turns texts into tokens. An export runs this code too."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings import normalization, word_tokenizer
from keras_seq.embeddings.lookup import find
from keras_seq.embeddings.pieces import Pieces
from keras_seq.embeddings.subwords import hash_subwords
from keras_seq.tasks.base.predictions import in_chunks
from keras_seq.tasks.classify.model import SUBWORDS

_CHARACTERS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class TokenizedTexts:
    """Each distinct word is stored once, so that it is hashed and looked up only once."""

    words: Tensor
    ids: tf.RaggedTensor  # [texts, tokens], into `words`

    @classmethod
    def from_tokens(cls, tokens: tf.RaggedTensor) -> "TokenizedTexts":
        words, ids = tf.unique(tokens.values)
        return cls(words, tokens.with_values(ids))

    @property
    def lengths(self) -> np.ndarray:
        return self.ids.row_lengths().numpy()

    def select(self, rows: np.ndarray) -> "TokenizedTexts":
        selected = TokenizedTexts.from_tokens(tf.gather(self.ids, rows))
        return TokenizedTexts(tf.gather(self.words, selected.words), selected.ids)

    def find_storable_words(self) -> Tensor:
        """The words, except those with digits that only one text has.

        Such a word may be private, as a card number is, and its hash could be reversed.
        """
        size = tf.size(self.words, tf.int64)
        pairs = self.ids.value_rowids() * size + tf.cast(self.ids.values, tf.int64)
        texts = np.bincount(tf.unique(pairs).y % tf.maximum(size, 1), minlength=int(size))
        return self.words[(texts > 1) | ~tf.strings.regex_full_match(self.words, r".*\pN.*")]

    def truncate(self, max_length: int) -> tf.RaggedTensor:
        """`ids`, without the middle of each text that is longer than `max_length`."""
        lengths = self.ids.row_lengths()
        positions = tf.ragged.range(lengths).values
        remaining = tf.gather(lengths, self.ids.value_rowids()) - positions
        kept = (positions < max_length - max_length // 2) | (remaining <= max_length // 2)
        return tf.RaggedTensor.from_row_lengths(
            tf.boolean_mask(self.ids.values, kept), tf.minimum(lengths, max_length), validate=False
        )


class Tokenizer:
    def __init__(self, sentencepiece: str, normalize_unicode: bool) -> None:
        """`sentencepiece` is a model in Base64, or empty for the prose tokenizer."""
        self._normalize_unicode = normalize_unicode
        self._pieces = Pieces(base64.b64decode(sentencepiece)) if sentencepiece else None

    def __call__(self, texts: Sequence[str]) -> TokenizedTexts:
        """Any number of texts, in bounded memory."""
        word_ids: dict[bytes, int] = defaultdict(count().__next__)
        parts = []
        for chunk in in_chunks(texts, len(texts), _CHARACTERS_AT_ONCE, lambda text: len(text) + 1):
            part = TokenizedTexts.from_tokens(self.tokenize(chunk))
            ids = np.fromiter(map(word_ids.__getitem__, part.words.numpy()), np.int32)
            parts.append(part.ids.with_values(ids[part.ids.values]))
        return TokenizedTexts(tf.constant(list(word_ids), tf.string), tf.concat(parts, axis=0))

    def normalize(self, texts: Sequence[str]) -> Sequence[str]:
        return list(map(to_nfc, texts)) if self._normalize_unicode else texts

    def tokenize(self, texts: Sequence[str]) -> tf.RaggedTensor:
        texts = self.normalize(texts)
        if self._pieces:
            return self._pieces.tokenize(texts)
        return word_tokenizer.tokenize(tf.constant(texts, tf.string))

    def tokenize_in_graph(self, texts: Tensor) -> tf.RaggedTensor:
        """The same tokens from stock ops, for an export."""
        if self._normalize_unicode:
            texts = normalization.normalize_nfc(texts)
        return (
            self._pieces.tokenize_in_graph(texts)
            if self._pieces
            else word_tokenizer.tokenize(texts)
        )

    def separate_tokens(self, text: str) -> str:
        """Put spaces between the tokens of each line."""
        lines = tf.strings.reduce_join(self.tokenize(text.split("\n")), axis=1, separator=" ")
        return b"\n".join(lines.numpy()).decode()


def find_subword_rows(keys: Tensor, words: Tensor) -> Tensor:
    """[words, SUBWORDS]. Row 0 stands for any unknown subword."""
    subwords = tf.reshape(hash_subwords(words, SUBWORDS), [-1])
    return 1 + tf.reshape(find(keys, subwords), [-1, SUBWORDS])
