"""Counts words over distinct lines, so that repeating a line does not make its words common."""

import numpy as np

SMALL_TEXT, LARGE_TEXT = 20_000, 1_000_000  # tokens; the defaults of `min_count` change there


class DistinctLines:
    """Counts are exact up to `max_count`, so only lines with a rarer word are remembered.

    Attributes:
        total: The tokens of the distinct lines, exact up to `LARGE_TEXT`.
    """

    def __init__(self, max_count: int, once_per_line: bool) -> None:
        self.total = 0
        self._max_count, self._once_per_line = max(2, max_count), once_per_line
        # A longer line counts as several, since a whole corpus may be one line.
        self._max_line_length = 10_000 if once_per_line else 1000
        self._counts = np.zeros((2, 1), np.int64)  # each word's occurrences, and its lines
        self._seen: set[int] = set()

    @property
    def counts(self) -> np.ndarray:
        """By word. Except in a small text, a word that only one line has counts as 1."""
        occurrences, lines = self._counts
        if self._once_per_line:
            return lines
        return occurrences if self.total < SMALL_TEXT else np.where(lines > 1, occurrences, lines)

    def add(self, tokens: np.ndarray) -> None:
        """Whole lines as the ids of their words, with 0 for a line's end."""
        tokens, lines = tokens[tokens > 0], np.cumsum(tokens == 0)[tokens > 0]
        if not len(tokens):
            return
        if tokens.max() >= (words := self._counts.shape[1]):
            self._counts = np.pad(self._counts, [(0, 0), (0, 2 * int(tokens.max()) + 1 - words)])
        starts = np.flatnonzero(np.diff(lines, prepend=-1))
        sizes = np.diff(starts, append=len(tokens))
        is_new = np.repeat(self._find_new_lines(tokens, starts, sizes), sizes)
        self.total += int(is_new.sum())
        np.add.at(self._counts[0], tokens[is_new], 1)
        positions = np.arange(len(tokens)) - np.repeat(starts, sizes)
        lines, words = np.cumsum(positions % self._max_line_length == 0), self._counts.shape[1]
        rare = is_new & (self._counts[1, tokens] < self._max_count)
        np.add.at(self._counts[1], np.unique(lines[rare] * words + tokens[rare]) % words, 1)

    def _find_new_lines(
        self, tokens: np.ndarray, starts: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        new = np.logical_or.reduceat(self._counts[1, tokens] < self._max_count, starts)
        new |= self.total < LARGE_TEXT
        for line in np.flatnonzero(new):
            key = hash(tokens[starts[line] : starts[line] + sizes[line]].tobytes())
            new[line] = key not in self._seen
            self._seen.add(key)
        return new
