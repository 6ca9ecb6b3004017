"""The option `vectors`: word vectors that a task starts from."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from keras_seq.data.io.files import require_path
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.errors import InputError
from keras_seq.tasks.base.loading import load

_MAX_UNSEEN_NUMBERS = 10_000_000  # in the vectors of words that the training texts do not have


def load_vectors(source: Any) -> WordVectors:
    vectors = getattr(source, "model", source)  # of a glove run's result
    if isinstance(source, str | os.PathLike):
        path = require_path(source, " vectors is a file of word vectors or a glove run.")
        vectors = load(path) if (path / "run.json").exists() else WordVectors.load(path)
    if not isinstance(vectors, WordVectors):
        raise InputError(
            f"vectors={source!s:.80} cannot be used. Give a file of word vectors, the folder of a "
            "glove run, or a keras_seq.embeddings.WordVectors."
        )
    return vectors


def fingerprint_vectors(vectors: WordVectors) -> str:
    digest = hashlib.sha256("\n".join(vectors.words).encode())
    digest.update(np.ascontiguousarray(vectors.vectors).data)
    return digest.hexdigest()


def select_vectors(
    words: Sequence[str], vectors: np.ndarray, counts: Mapping[str, int], scale: float
) -> tuple[list[str], np.ndarray]:
    """The words in lower case, with those in `counts` first, and their centred vectors.

    The vectors of the counted words get the standard deviation `scale`.
    """
    rows = _index_lower_case(words)
    seen = {word: count for word, count in counts.items() if word in rows}
    max_unseen = _MAX_UNSEEN_NUMBERS // vectors.shape[1]
    kept = [*seen, *[word for word in rows if word not in seen][:max_unseen]]
    table = vectors[[rows[word] for word in kept]]
    # By the root of the count, so that neither "the" nor the many rare words set the scale.
    weights = np.sqrt(list(seen.values())) if len(seen) > 1 else np.ones(len(table))
    table -= np.average(table[: len(weights)], 0, weights)
    deviation = np.sqrt(np.average((table[: len(weights)] ** 2).mean(axis=1), 0, weights))
    table *= scale / (deviation or 1)
    return kept, table


def _index_lower_case(words: Sequence[str]) -> dict[str, int]:
    """Each word in lower case, with the row of that spelling or else of its first spelling."""
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        lower = word.lower()
        if "\0" not in word and (lower not in rows or lower == word != words[rows[lower]]):
            rows[lower] = row
    return rows
