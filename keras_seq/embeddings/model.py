"""GloVe as a Keras model."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_seq._types import Tensor


@keras.saving.register_keras_serializable("keras_seq")
class GloveModel(keras.Model):
    """Pairs [batch, 2] of a word's and a context's row, to the logarithm of their count.

    Each of the two tables is [words, dim + 1], with the bias last.
    """

    def __init__(self, vocabulary: str, dim: int, **kwargs: Any) -> None:
        """`vocabulary` is from `join_vocabulary`."""
        kwargs.setdefault("name", "glove")
        super().__init__(**kwargs | {"dtype": "float32"})
        self.vocabulary, self.dim = vocabulary, dim
        shape = len(self.words), dim + 1
        self.word_table = self.add_weight(shape, "zeros", name="word_table")
        self.context_table = self.add_weight(shape, "zeros", name="context_table")
        self.built = True

    @property
    def words(self) -> list[str]:
        return self.vocabulary.split("\0")

    def call(self, pairs: Tensor) -> Tensor:
        words = ops.take(self.word_table, pairs[:, 0], axis=0)
        return self.log_counts(words, ops.take(self.context_table, pairs[:, 1], axis=0))

    @staticmethod
    def log_counts(words: Tensor, contexts: Tensor) -> Tensor:
        # A mask and not slices, whose gradients are slow.
        bias = ops.one_hot(words.shape[1] - 1, words.shape[1])
        return ops.sum((1 - bias) * words * contexts + bias * (words + contexts), axis=1)

    def vectors(self, rows: Tensor) -> Tensor:
        tables = self.word_table, self.context_table
        return ops.add(*(ops.take(table, rows, axis=0)[..., :-1] for table in tables))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary": self.vocabulary, "dim": self.dim}


def join_vocabulary(words: Sequence[str]) -> str:
    """One string, since Keras would track and serialise a list word by word. No word has a NUL."""
    return "\0".join(words)
