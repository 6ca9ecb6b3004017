"""Words with their vectors."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings.evaluation import QuestionFiles, Questions
from keras_seq.embeddings.vector_files import read_vectors, write_vectors
from keras_seq.errors import InputError, check_number


class WordIndex:
    """Finds a word's row: as it is written, then in any Unicode form, then in any letter case."""

    def __init__(self, words: Sequence[str]) -> None:
        self.rows = {word: row for row, word in enumerate(words)}

    @cached_property
    def composed_rows(self) -> dict[str, int]:
        """Each word as it is written, and in NFC."""
        return {to_nfc(word): row for word, row in reversed(self.rows.items())} | self.rows

    @cached_property
    def lower_case_rows(self) -> dict[str, int]:
        """Each word in NFC and lower case, with the row of its first spelling."""
        rows: dict[str, int] = {}
        for word, row in self.rows.items():
            rows.setdefault(to_nfc(word).lower(), row)
        return rows

    def find(self, word: object) -> int | None:
        if not isinstance(word, str):
            return None
        if word in self.rows:
            return self.rows[word]
        word = to_nfc(word)
        if (row := self.lower_case_rows.get(word.lower())) is None:
            return None
        return self.composed_rows.get(word, row)


class WordVectors:
    """`WordVectors.load("glove.6B.50d.txt").most_similar("frog")`.

    A word is looked up as it is written, and failing that in any Unicode form and letter case.

    Attributes:
        words: The vocabulary.
        vectors: float32 [words, dim]. Row i belongs to `words[i]`.
    """

    def __init__(self, words: Iterable[str], vectors: Any) -> None:
        self.words = list(words)
        self.vectors = np.asarray(vectors, np.float32)
        self._index = WordIndex(self.words)
        distinct = len(self._index.rows)
        if self.vectors.ndim != 2 or not len(self.vectors) == distinct == len(self.words):
            raise InputError(
                f"There are {len(self.words):,} words, {distinct:,} of them distinct, and "
                f"vectors of shape {self.vectors.shape}. Give each word once, with one row."
            )

    @staticmethod
    def load(
        path: str | os.PathLike[str], *, limit: int | None = None, encoding: str = "utf-8"
    ) -> "WordVectors":
        """Read GloVe text, or word2vec text or binary, compressed or not.

        `limit` reads only that many words from the top, which are usually the most frequent.
        """
        if limit is not None:
            check_number("limit", limit, at_least=1, whole=True)
        if os.path.isfile(f"{path}/run.json"):  # noqa: PTH113 - Path raises on a long name
            raise InputError(f"{path} is a run. Open it with keras_seq.load.")
        return WordVectors(*read_vectors(path, encoding, limit))

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write "glove", "word2vec" or "word2vec-binary". A last .gz, .bz2 or .xz compresses.

        By default .bin is word2vec's binary, .vec and .w2v are its text, and the rest is GloVe's.
        """
        write_vectors(Path(path).expanduser(), self.words, self.vectors, format)

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return self._index.find(word) is not None

    def __getitem__(self, word: str) -> np.ndarray:
        return self.vectors[self._find_row(word)]

    def most_similar(self, word: str, n: int = 10) -> list[tuple[str, float]]:
        """The `n` other words that are nearest, each with its cosine."""
        row = self._find_row(word)
        return self._find_nearest(self._unit_vectors[row], [row], n)

    def analogy(self, a: str, b: str, c: str, n: int = 10) -> list[tuple[str, float]]:
        """`a` is to `b` as `c` is to these, best first: `analogy("man", "king", "woman")`."""
        rows = [self._find_row(word) for word in (a, b, c)]
        return self._find_nearest(
            np.array([-1, 1, 1], np.float32) @ self._unit_vectors[rows], rows, n
        )

    def evaluate(
        self, data: QuestionFiles | Questions, *, encoding: str = "utf-8"
    ) -> dict[str, float]:
        """Scores on a file, or a list of files, with the share of questions that could be asked.

        Analogies give `analogy_accuracy` and `analogy_coverage`. Rated pairs give `spearman`, as
        the mean over the files, and `similarity_coverage`. A score with no coverage is NaN.
        """
        questions = data if isinstance(data, Questions) else Questions.read(data, encoding)
        # One spelling of each word, so that its other spellings do not compete with it.
        rows = self._index.lower_case_rows
        positions = {word: position for position, word in enumerate(rows)}
        return questions.score(positions, self._unit_vectors[list(rows.values())])

    def embedding_layer(
        self, vocabulary: Sequence[str] | Mapping[str, int] | None = None, **options: Any
    ) -> Any:
        """A frozen `keras.layers.Embedding`, whose row i is the vector of `vocabulary[i]`.

        Args:
            vocabulary: By default `words`. A word without a vector gets zeros, so the result of
                `TextVectorization.get_vocabulary()` can be given as it is. A dict gives each word
                its row.
            **options: For the layer, such as `trainable` and `mask_zero`.
        """
        import keras

        table = self.vectors
        if vocabulary is not None:
            rows = np.array(
                [self._find_row(x) if x in self else -1 for x in _order_by_row(vocabulary)], int
            )
            table = np.where(rows[:, None] < 0, np.float32(0), table[rows])
        return keras.layers.Embedding(
            *table.shape, weights=[table], **{"trainable": False} | options
        )

    @cached_property
    def _unit_vectors(self) -> np.ndarray:
        return _normalize(self.vectors)

    def _find_row(self, word: str) -> int:
        if (row := self._index.find(word)) is None:
            raise InputError(f"{word!r} has no vector. Test a word first with `word in vectors`.")
        return row

    def _find_nearest(
        self, target: np.ndarray, excluded: list[int], n: int
    ) -> list[tuple[str, float]]:
        check_number("n", n, at_least=1, whole=True)
        cosines = self._unit_vectors @ _normalize(target)
        best = np.argsort(-cosines, kind="stable")[: n + len(excluded)]
        return [(self.words[row], float(cosines[row])) for row in best if row not in excluded][:n]


def _order_by_row(vocabulary: Any) -> list[Any]:
    """The word of each row, or None."""
    ordered = isinstance(vocabulary, Iterable) and not isinstance(vocabulary, str | set | frozenset)
    words = list(vocabulary) if ordered else []
    if not words or not all(isinstance(word, str) for word in words):
        raise InputError("vocabulary must be a list of strings, or a dict from each to its row.")
    if not isinstance(vocabulary, Mapping):
        return words
    for word, row in vocabulary.items():
        check_number(
            f"vocabulary[{word!r}]", row, at_least=0, at_most=len(words) + 10**6, whole=True
        )
    words_by_row = {row: word for word, row in reversed(list(vocabulary.items()))}
    return [words_by_row.get(row) for row in range(max(words_by_row) + 1)]


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
