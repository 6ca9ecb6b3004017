"""Turns texts into tokens. An export runs this code too."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings import normalization, word_tokenizer
from keras_seq.embeddings.lookup import find, hash_strings
from keras_seq.embeddings.pieces import Pieces
from keras_seq.embeddings.subwords import hash_char_ngrams, hash_subwords
from keras_seq.standalone.classify import CAPITALISED, LOWER_CASE, UPPER_CASE
from keras_seq.tasks.base.predictions import in_chunks
from keras_seq.tasks.classify.model import SUBWORDS, Design

CHAR_NGRAM_LENGTHS = (3, 4, 5)
CASE_PATTERNS = {"capitalised": r"\p{Lu}.*", "upper_case": r"\p{Lu}\P{Ll}+"}
_CHARACTERS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class TokenizedTexts:
    """Each distinct word is stored once, so that it is hashed and looked up only once."""

    words: Tensor
    ids: tf.RaggedTensor  # [texts, tokens], into `words`
    cases: Tensor  # for each of `ids.values`: LOWER_CASE, CAPITALISED or UPPER_CASE

    @property
    def lengths(self) -> np.ndarray:
        return self.ids.row_lengths().numpy()

    def count_tokens(self) -> np.ndarray:
        """Of each word."""
        return np.bincount(self.ids.values.numpy(), minlength=len(self.words))

    def count_texts(self) -> np.ndarray:
        """The number of texts that have each word."""
        size = tf.size(self.words, tf.int64)
        pairs = self.ids.value_rowids() * size + tf.cast(self.ids.values, tf.int64)
        return np.bincount(tf.unique(pairs).y % tf.maximum(size, 1), minlength=int(size))

    def select(self, rows: np.ndarray) -> "TokenizedTexts":
        ids, cases = (tf.gather(x, rows) for x in (self.ids, self.ids.with_values(self.cases)))
        kept, values = tf.unique(ids.values)
        return TokenizedTexts(tf.gather(self.words, kept), ids.with_values(values), cases.values)

    def find_storable_words(self) -> Tensor:
        """The words, except those with digits that only one text has.

        Such a word may be private, as a card number is, and its hash could be reversed.
        """
        has_digit = tf.strings.regex_full_match(self.words, r".*\pN.*")
        return self.words[(self.count_texts() > 1) | ~has_digit]

    def hash_words(self) -> Tensor:
        return hash_strings(self.words)

    def hash_subwords(self) -> Tensor:
        """[words, SUBWORDS]."""
        return hash_subwords(self.words, SUBWORDS)

    def hash_char_ngrams(self) -> tuple[Tensor, Tensor]:
        """The text's row and the hash of each character n-gram."""
        by_token = tf.gather(hash_char_ngrams(self.words, CHAR_NGRAM_LENGTHS), self.ids.values)
        return tf.repeat(self.ids.value_rowids(), by_token.row_lengths()), by_token.values

    def locate_tokens(self) -> tuple[Tensor, Tensor]:
        """Each token's row, and its position in that text."""
        rows = self.ids.value_rowids()
        return rows, tf.range(tf.size(rows, tf.int64)) - tf.gather(self.ids.row_starts(), rows)

    def truncate(self, max_length: int) -> Self:
        """These texts, without the middle of each text that is longer than `max_length`."""
        lengths, (rows, positions) = self.ids.row_lengths(), self.locate_tokens()
        remaining = tf.gather(lengths, rows) - positions
        kept = (positions < max_length - max_length // 2) | (remaining <= max_length // 2)
        ids = tf.RaggedTensor.from_row_lengths(
            tf.boolean_mask(self.ids.values, kept), tf.minimum(lengths, max_length), validate=False
        )
        return replace(self, ids=ids, cases=tf.boolean_mask(self.cases, kept))


@dataclass(frozen=True)
class HashedTexts(TokenizedTexts):
    """As `standalone.classify` gives them, for a graph that cannot hash strings."""

    subwords: Tensor  # hashes, as `words` are
    char_ngrams: tuple[Tensor, Tensor]

    def hash_words(self) -> Tensor:
        return self.words

    def hash_subwords(self) -> Tensor:
        return self.subwords

    def hash_char_ngrams(self) -> tuple[Tensor, Tensor]:
        return self.char_ngrams


class Tokenizer:
    def __init__(self, sentencepiece: str, normalize_unicode: bool, cased: bool = False) -> None:
        """`sentencepiece` is a model in Base64, or empty for the prose tokenizer."""
        self.sentencepiece = sentencepiece
        self._normalize_unicode, self._cased = normalize_unicode, cased
        self.pieces = Pieces(base64.b64decode(sentencepiece)) if sentencepiece else None

    @classmethod
    def from_design(cls, design: Design) -> "Tokenizer":
        return cls(design.sentencepiece, design.normalize_unicode, design.cased)

    def __call__(self, texts: Sequence[str]) -> TokenizedTexts:
        """Any number of texts, in bounded memory."""
        word_ids: dict[bytes, int] = defaultdict(count().__next__)
        parts, cases = [], []
        for chunk in in_chunks(texts, len(texts), _CHARACTERS_AT_ONCE, lambda text: len(text) + 1):
            part = self.index(self.tokenize(chunk))
            ids = np.fromiter(map(word_ids.__getitem__, part.words.numpy()), np.int32)
            parts.append(part.ids.with_values(ids[part.ids.values]))
            cases.append(part.cases)
        words = tf.constant(list(word_ids), tf.string)
        return TokenizedTexts(words, tf.concat(parts, axis=0), tf.concat(cases, axis=0))

    def index(self, tokens: tf.RaggedTensor) -> TokenizedTexts:
        """Split each of `tokenize`'s tokens into its word, in lower case, and its case."""
        spellings, ids = tf.unique(tokens.values)
        if not self._cased:
            return TokenizedTexts(spellings, tokens.with_values(ids), tf.zeros_like(ids))
        words, word_ids = tf.unique(tf.strings.lower(spellings, "utf-8"))
        is_capitalised, is_upper = (
            tf.strings.regex_full_match(spellings, x) for x in CASE_PATTERNS.values()
        )
        cases = tf.where(is_capitalised, CAPITALISED, LOWER_CASE)
        cases = tf.gather(tf.where(is_upper, UPPER_CASE, cases), ids)
        return TokenizedTexts(words, tokens.with_values(tf.gather(word_ids, ids)), cases)

    def normalize(self, texts: Sequence[str]) -> Sequence[str]:
        return list(map(to_nfc, texts)) if self._normalize_unicode else texts

    def tokenize(self, texts: Sequence[str]) -> tf.RaggedTensor:
        texts = self.normalize(texts)
        if self.pieces:
            return self.pieces.tokenize(texts)
        return word_tokenizer.tokenize(tf.constant(texts, tf.string), self._cased)

    def tokenize_in_graph(self, texts: Tensor) -> tf.RaggedTensor:
        """The same tokens from stock ops, for an export."""
        if self._normalize_unicode:
            texts = normalization.normalize_nfc(texts)
        if self.pieces:
            return self.pieces.tokenize_in_graph(texts)
        return word_tokenizer.tokenize(texts, self._cased)

    def separate_tokens(self, text: str) -> str:
        """Put spaces between the words of each line."""
        lines = tf.strings.reduce_join(self.tokenize(text.split("\n")), axis=1, separator=" ")
        if self._cased:
            lines = tf.strings.lower(lines, "utf-8")
        return b"\n".join(lines.numpy()).decode()


def find_subword_rows(keys: Tensor, subwords: Tensor) -> Tensor:
    """The row of each hash, [words, SUBWORDS]. Row 0 stands for any unknown subword."""
    return 1 + tf.reshape(find(keys, tf.reshape(subwords, [-1])), [-1, SUBWORDS])
