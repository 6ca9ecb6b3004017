"""Two language models from the counts of words. They score each word by itself, as a `Scorer`."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from keras_seq.decoding.ctc import NextScores

_END = " "  # of a word, whether a space or the line's end follows
_SMOOTHING = 2.0  # times Witten and Bell's weight of the shorter context
_CACHED_PREFIXES = 10_000
_TINY = 1e-30


class _WordModel(ABC):
    def __init__(self, characters: Sequence[str]) -> None:
        self._columns = [_END, *characters]
        self._cached = lru_cache(_CACHED_PREFIXES)(self._predict)

    def __call__(self, prefixes: Sequence[str], previous: Sequence[Any]) -> NextScores:
        rows = [self._cached(prefix.rpartition(" ")[2]) for prefix in prefixes]
        return np.log(np.stack(rows) + _TINY), previous

    @abstractmethod
    def _predict(self, start: str) -> np.ndarray:
        """The probabilities of what follows the start of a word."""

    def _to_row(self, counts: Mapping[str, float]) -> np.ndarray:
        return np.array([counts.get(x, 0.0) for x in self._columns])


class LexiconScorer(_WordModel):
    """Gives each word its share of the counts, and nothing to any other."""

    def __init__(self, counts: Mapping[str, float], characters: Sequence[str]) -> None:
        super().__init__(characters)
        self._entries = sorted((word + _END, count) for word, count in counts.items())

    def _predict(self, start: str) -> np.ndarray:
        first, stop = (bisect_left(self._entries, (x,)) for x in (start, start + "\U0010ffff"))
        following: dict[str, float] = defaultdict(float)
        for word, count in self._entries[first:stop]:
            following[word[len(start)]] += count
        return self._to_row(following) / (sum(following.values()) or 1)


class TrigramScorer(_WordModel):
    """Learns only how the words are spelled, so it helps with new words too."""

    def __init__(
        self, words: Sequence[str], characters: Sequence[str], frequencies: Sequence[float]
    ) -> None:
        super().__init__(characters)
        self._frequencies = np.array(frequencies)
        self._following: dict[str, Counter[str]] = defaultdict(Counter)
        for word in (2 * _END + word + _END for word in words):
            for index in range(2, len(word)):
                for context in word[index - 1], word[index - 2 : index]:
                    self._following[context][word[index]] += 1

    def _predict(self, start: str) -> np.ndarray:
        probabilities, padded = self._frequencies, 2 * _END + start
        for context in padded[-1:], padded[-2:]:
            if counts := self._following.get(context):
                weight = _SMOOTHING * len(counts)
                smoothed = self._to_row(counts) + weight * probabilities
                probabilities = smoothed / (counts.total() + weight)
        return probabilities
