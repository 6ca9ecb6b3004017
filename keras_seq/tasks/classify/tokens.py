"""Texts as tokens, and tokens as the network's input, by the code that an export also runs."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.unicode import composed
from keras_seq.embeddings import prose
from keras_seq.embeddings.lookup import Lookup, find
from keras_seq.embeddings.pieces import Pieces
from keras_seq.embeddings.subwords import some_runs
from keras_seq.tasks.classify.model import FIRST_WORD, SUBWORDS, TextClassifier

_CHARACTERS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Tokenised:
    words: Tensor  # the distinct ones
    numbers: tf.RaggedTensor  # [texts, tokens], into `words`

    @classmethod
    def of(cls, tokens: tf.RaggedTensor) -> "Tokenised":
        words, numbers = tf.unique(tokens.values)
        return cls(words, tokens.with_values(numbers))

    @property
    def lengths(self) -> np.ndarray:
        return self.numbers.row_lengths().numpy()

    def part(self, rows: np.ndarray) -> "Tokenised":
        found = Tokenised.of(tf.gather(self.numbers, rows))
        return Tokenised(tf.gather(self.words, found.words), found.numbers)

    def storable_words(self) -> Tensor:
        """All but the numbers and codes that only one text has, whose hashes could be inverted."""
        size = tf.size(self.words, tf.int64)
        pairs = self.numbers.value_rowids() * size + tf.cast(self.numbers.values, tf.int64)
        texts = np.bincount(tf.unique(pairs).y % tf.maximum(size, 1), minlength=int(size))
        return self.words[(texts > 1) | ~tf.strings.regex_full_match(self.words, r".*\pN.*")]

    def shortened(self, most: int) -> tf.RaggedTensor:
        """`numbers`, without the middle of each text that has more than `most`."""
        lengths = self.numbers.row_lengths()
        places = tf.ragged.range(lengths).values
        left = tf.gather(lengths, self.numbers.value_rowids()) - places
        kept = (places < most - most // 2) | (left <= most // 2)
        values = tf.boolean_mask(self.numbers.values, kept)
        return tf.RaggedTensor.from_row_lengths(values, tf.minimum(lengths, most), validate=False)


class Tokeniser:
    def __init__(self, sentencepiece: str, normalize_unicode: bool) -> None:
        self._normalize_unicode = normalize_unicode
        self.pieces = Pieces(base64.b64decode(sentencepiece)) if sentencepiece else None

    def normalized(self, texts: Sequence[str]) -> Sequence[str]:
        return list(map(composed, texts)) if self._normalize_unicode else texts

    def tokens(self, texts: Sequence[str]) -> tf.RaggedTensor:
        texts = self.normalized(texts)
        if self.pieces:
            return self.pieces.tokens(texts)
        return prose.tokens(tf.constant(texts, tf.string))

    def spaced(self, text: str) -> str:
        """With blanks between the tokens of each line."""
        lines = tf.strings.reduce_join(self.tokens(text.split("\n")), axis=1, separator=" ")
        return b"\n".join(lines.numpy()).decode()

    def __call__(self, texts: Sequence[str]) -> Tokenised:
        numbers: dict[bytes, int] = defaultdict(count().__next__)
        parts = []
        for some in in_parts(texts):
            found = Tokenised.of(self.tokens(some))
            overall = np.fromiter(map(numbers.__getitem__, found.words.numpy()), np.int32)
            parts.append(found.numbers.with_values(overall[found.numbers.values]))
        return Tokenised(tf.constant(list(numbers), tf.string), tf.concat(parts, axis=0))


class Encoder:
    def __init__(self, model: TextClassifier) -> None:
        self._model = model
        self._lookup = Lookup(model.design.vocabulary.split("\0"))

    def rows(self, words: Tensor) -> Tensor:
        """[words, 1 + SUBWORDS]: what the network takes for each word."""
        own = FIRST_WORD + self._lookup(words)  # and so UNKNOWN for -1
        return tf.concat([own[:, None], subword_rows(self._model.subword_keys.value, words)], 1)

    def padded(self, texts: Tokenised) -> Tensor:
        numbers = texts.shortened(self._model.design.max_tokens)
        padded = numbers.with_values(tf.gather(self.rows(texts.words), numbers.values)).to_tensor()
        # One step at least, also if every text is empty.
        padded = tf.pad(padded, [[0, 0], [0, tf.maximum(0, 1 - tf.shape(padded)[1])], [0, 0]])
        return tf.ensure_shape(padded, [None, None, 1 + SUBWORDS])


def subword_rows(keys: Tensor, words: Tensor) -> Tensor:
    """Row 0 is any unknown subword."""
    runs = tf.reshape(some_runs(words, SUBWORDS), [-1])
    return 1 + tf.reshape(find(keys, runs), [-1, SUBWORDS])


def in_parts(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = size = 0
    for stop, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHARACTERS_AT_ONCE or stop == len(texts):
            yield texts[start:stop]
            start, size = stop, 0
