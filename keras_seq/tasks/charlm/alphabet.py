"""The characters that a model knows, and their tokens."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor

UNKNOWN = 0  # the token of every other character. It is read and scored, but never written
START = 1  # the token of a newline, which stands before every text
MAX_CHARACTERS = 20_000


def extend_characters(known: str, counts: Mapping[str, int]) -> str:
    """`known`, followed by the other characters, commonest first. Token i is character i - 1."""
    known = known or "\n"
    new = sorted(counts.keys() - set(known), key=lambda character: (-counts[character], character))
    return known + "".join(new[: max(0, MAX_CHARACTERS - len(known))])


class Alphabet:
    """Maps characters to tokens, for training, the predictor and the SavedModel alike."""

    def __init__(self, characters: str) -> None:
        self.characters = ["\ufffd", *characters]
        self._code_points = np.array([ord(character) for character in self.characters], np.int32)
        # The last entry stands for every higher code point.
        self._tokens = np.full(self._code_points[1:].max() + 2, UNKNOWN, np.int32)
        self._tokens[self._code_points[1:]] = np.arange(1, len(self.characters))

    def lookup(self, code_points: np.ndarray) -> np.ndarray:
        return self._tokens.take(code_points, mode="clip")

    def lookup_in_graph(self, code_points: Tensor) -> Tensor:
        table = self._tokens.astype(np.int16)  # one emoji makes it 128,000 entries long
        return tf.cast(tf.gather(table, tf.minimum(code_points, len(table) - 1)), tf.int32)

    def encode(self, texts: Tensor) -> tuple[Tensor, Tensor]:
        """UTF-8 strings [rows] to padded tokens [rows, longest], and the length of each row."""
        # A file's line ends are read as "\n", so that is what a model knows.
        texts = tf.strings.regex_replace(texts, "\r\n?", "\n")
        points = tf.strings.unicode_decode(texts, "UTF-8")
        return self.lookup_in_graph(points.to_tensor()), tf.cast(points.row_lengths(), tf.int32)

    def decode(self, tokens: Tensor) -> Tensor:
        """Tokens [rows, length] to UTF-8 strings [rows]."""
        return tf.strings.reduce_join(tf.gather(self.characters, tokens), axis=1)
