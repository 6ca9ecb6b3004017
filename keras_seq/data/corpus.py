"""A text of any size with random access, held in a temporary file instead of in memory."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from keras_seq.data.scratch import Scratch
from keras_seq.data.text import TextSource, describe, read_text, stripped_lines
from keras_seq.data.unicode import composed_pieces
from keras_seq.errors import InputError

MOST_CHARACTERS = 4_000_000_000
_MOST_DISTINCT = 2**16  # two bytes a character
_PIECE = 1 << 22


class _Store:
    """Characters, each as its rank of first appearance."""

    def __init__(self, pieces: Iterable[str], name: str) -> None:
        self._ranks = Scratch(np.uint16)
        self.code_points = np.zeros(0, np.int32)  # by rank
        self.size = 0
        digest = hashlib.sha256()
        ranks = np.full(sys.maxunicode + 1, -1, np.int32)
        for piece in pieces:
            digest.update(piece.encode())
            points = np.frombuffer(piece.encode("utf-32-le"), np.int32)
            if len(new := np.unique(points[ranks[points] < 0])):
                ranks[new] = len(self.code_points) + np.arange(len(new))
                self.code_points = np.concatenate([self.code_points, new])
            self.size += len(points)
            if self.size > MOST_CHARACTERS or len(self.code_points) > _MOST_DISTINCT:
                raise InputError(
                    f"{name} is past the limit of {MOST_CHARACTERS:,} characters, "
                    f"{_MOST_DISTINCT:,} of them distinct. Use a part of it."
                )
            self._ranks.append(ranks[points])
        self.fingerprint = digest.hexdigest()

    def read(self, start: int, length: int) -> np.ndarray:
        return self.code_points[self._ranks.read(start, start + length)]


class _Selection:
    """Stretches of a text, one after the other."""

    def __init__(self, text: "Corpus", starts: np.ndarray, stops: np.ndarray) -> None:
        apart = starts[1:] != stops[:-1]
        starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
        self._text, self._starts = text, starts
        self._bounds = np.append(0, np.cumsum(stops - starts))
        self.code_points: np.ndarray = text._store.code_points
        self.size = int(self._bounds[-1])
        spans = str([text.fingerprint, starts.tolist(), stops.tolist()])
        self.fingerprint: str = hashlib.sha256(spans.encode()).hexdigest()

    def read(self, start: int, length: int) -> np.ndarray:
        parts, stop = [self.code_points[:0]], start + length
        index = np.searchsorted(self._bounds, start, "right") - 1
        while start < stop:
            end = min(stop, self._bounds[index + 1])
            place = self._starts[index] + start - self._bounds[index]
            parts.append(self._text.read(int(place), int(end - start)))
            start, index = end, index + 1
        return np.concatenate(parts)


@dataclass(frozen=True)
class Corpus:
    """A stretch of text, read as code points."""

    _store: _Store | _Selection
    _start: int
    _stop: int

    @classmethod
    def of(
        cls,
        data: TextSource,
        encoding: str = "utf-8",
        strip_lines: bool = False,
        normalize_unicode: bool = True,
    ) -> "Corpus":
        pieces = read_text(data, encoding)
        if normalize_unicode:
            pieces = composed_pieces(pieces)
        store = _Store(stripped_lines(pieces) if strip_lines else pieces, describe(data))
        if not store.size:
            raise InputError(f"There is no text in {describe(data)}. Give one that is not empty.")
        return cls(store, 0, store.size)

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def fingerprint(self) -> str:
        return f"{self._store.fingerprint}[{self._start}:{self._stop}]"

    def split_off(self, length: int) -> tuple["Corpus", "Corpus"]:
        """All but the last `length` characters, and those."""
        cut = self._stop - length
        return replace(self, _stop=cut), replace(self, _start=cut)

    def selected(self, starts: np.ndarray, stops: np.ndarray) -> "Corpus":
        """The text from each start to its stop."""
        selection = _Selection(self, starts, stops)
        return Corpus(selection, 0, selection.size)

    def read(self, start: int, length: int) -> np.ndarray:
        """Up to `length` code points; fewer where the text ends."""
        return self._store.read(self._start + start, max(0, min(length, len(self) - start)))

    def read_around(self, start: int, length: int) -> np.ndarray:
        """Exactly `length` code points, as if the text's end were joined to its beginning."""
        parts = [self.read(start % len(self), length)]
        while missing := length - sum(map(len, parts)):
            parts.append(self.read(0, missing))
        return np.concatenate(parts)

    def counts(self) -> dict[str, int]:
        """How often each character occurs."""
        totals = np.zeros(self._store.code_points.max() + 1, np.int64)
        for piece in self._pieces():
            totals += np.bincount(piece, minlength=len(totals))
        return {chr(point): int(totals[point]) for point in np.flatnonzero(totals)}

    def _pieces(self) -> Iterator[np.ndarray]:
        return (self.read(start, _PIECE) for start in range(0, len(self), _PIECE))
