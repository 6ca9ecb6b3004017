"""Counts words over distinct lines, so that repeating a line does not make its words common."""

import numpy as np

MAX_COUNTED = 1_000_000  # tokens; no default depends on a larger total
_MAX_LINE = 10_000  # tokens; a longer line is many texts


class DistinctLines:
    """Exact up to `enough`, so only lines with a rarer word need to be remembered.

    Attributes:
        counts: By word. With `once_a_line`, the number of distinct lines that have the word.
        total: The tokens of the distinct lines, exact up to `MAX_COUNTED`.
    """

    def __init__(self, enough: int, once_a_line: bool) -> None:
        self.counts, self.total = np.zeros(1, np.int64), 0
        self._enough, self._once_a_line = enough, once_a_line
        self._seen: set[int] = set()

    def add(self, tokens: np.ndarray) -> None:
        """Whole lines as the numbers of their words, with 0 for a line's end."""
        lines = np.cumsum(tokens == 0)
        tokens, lines = tokens[tokens > 0], lines[tokens > 0]
        if not len(tokens):
            return
        if tokens.max() >= len(self.counts):
            self.counts = np.pad(self.counts, (0, 2 * tokens.max() - len(self.counts) + 1))
        starts = np.flatnonzero(np.diff(lines, prepend=-1))
        sizes = np.diff(starts, append=len(tokens))
        new = np.logical_or.reduceat(self.counts[tokens] < self._enough, starts)
        new |= self.total < MAX_COUNTED
        for line in np.flatnonzero(new):
            key = hash(tokens[starts[line] : starts[line] + sizes[line]].tobytes())
            new[line] = key not in self._seen
            self._seen.add(key)
        counted = np.repeat(new, sizes)
        self.total += int(counted.sum())
        if self._once_a_line:
            texts = np.cumsum((np.arange(len(tokens)) - np.repeat(starts, sizes)) % _MAX_LINE == 0)
            pairs = np.unique((texts * len(self.counts) + tokens)[counted])
            np.add.at(self.counts, pairs % len(self.counts), 1)
        else:
            np.add.at(self.counts, tokens[counted], 1)
