"""Counts words over distinct lines, so that repeating a line does not make its words common."""

import numpy as np

SMALL_TEXT, LARGE_TEXT = 20_000, 1_000_000  # tokens; the defaults of `min_count` change there


class DistinctLines:
    """Exact up to `enough`, so only lines with a rarer word need to be remembered.

    Attributes:
        total: The tokens of the distinct lines, exact up to `LARGE_TEXT`.
    """

    def __init__(self, enough: int, once_a_line: bool) -> None:
        self.total = 0
        self._enough, self._once_a_line = max(2, enough), once_a_line
        # A longer line counts as several, since a whole corpus may be one line.
        self._max_line = 10_000 if once_a_line else 1000
        self._counts = np.zeros((2, 1), np.int64)  # each word's occurrences, and its lines
        self._seen: set[int] = set()

    @property
    def counts(self) -> np.ndarray:
        """By word. Except in a small text, a word that only one line has counts as 1."""
        occurrences, lines = self._counts
        if self._once_a_line:
            return lines
        return occurrences if self.total < SMALL_TEXT else np.where(lines > 1, occurrences, lines)

    def add(self, tokens: np.ndarray) -> None:
        """Whole lines as the numbers of their words, with 0 for a line's end."""
        tokens, lines = tokens[tokens > 0], np.cumsum(tokens == 0)[tokens > 0]
        if not len(tokens):
            return
        if tokens.max() >= (words := self._counts.shape[1]):
            self._counts = np.pad(self._counts, [(0, 0), (0, 2 * int(tokens.max()) + 1 - words)])
        starts = np.flatnonzero(np.diff(lines, prepend=-1))
        sizes = np.diff(starts, append=len(tokens))
        counted = np.repeat(self._new_lines(tokens, starts, sizes), sizes)
        self.total += int(counted.sum())
        np.add.at(self._counts[0], tokens[counted], 1)
        places = np.arange(len(tokens)) - np.repeat(starts, sizes)
        lines, words = np.cumsum(places % self._max_line == 0), self._counts.shape[1]
        rare = counted & (self._counts[1, tokens] < self._enough)
        np.add.at(self._counts[1], np.unique(lines[rare] * words + tokens[rare]) % words, 1)

    def _new_lines(self, tokens: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        new = np.logical_or.reduceat(self._counts[1, tokens] < self._enough, starts)
        new |= self.total < LARGE_TEXT
        for line in np.flatnonzero(new):
            key = hash(tokens[starts[line] : starts[line] + sizes[line]].tobytes())
            new[line] = key not in self._seen
            self._seen.add(key)
        return new
