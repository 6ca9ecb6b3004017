"""A text of any size with random access, held in a temporary file instead of in memory."""

import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from keras_seq.data.checks import check_limit
from keras_seq.data.io.scratch import Scratch
from keras_seq.data.text.reading import TextSource, describe_text, read_text, strip_each_line
from keras_seq.data.text.unicode import stream_nfc
from keras_seq.errors import InputError

MAX_CHARACTERS = 4_000_000_000
_MAX_DISTINCT = 2**16  # two bytes a character
_PIECE = 1 << 22


class _Store:
    """Stores each character as a 16-bit number, given in order of first appearance."""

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
            check_limit(name, self.size, MAX_CHARACTERS, "characters")
            check_limit(name, len(self.code_points), _MAX_DISTINCT, "distinct characters")
            self._ranks.append(ranks[points])
        self.fingerprint = digest.hexdigest()

    def read(self, start: int, length: int) -> np.ndarray:
        return self.code_points[self._ranks.read(start, start + length)]


class _Selection:
    """Ranges of a text, concatenated."""

    def __init__(self, text: "Corpus", starts: np.ndarray, stops: np.ndarray) -> None:
        apart = starts[1:] != stops[:-1]
        starts, stops = starts[np.append(True, apart)], stops[np.append(apart, True)]
        self._text, self._starts = text, starts
        self._bounds = np.append(0, np.cumsum(stops - starts))
        self.code_points: np.ndarray = text.code_points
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
    """A range of text, read as code points."""

    _store: _Store | _Selection
    _start: int
    _stop: int

    @classmethod
    def load(
        cls,
        data: TextSource,
        encoding: str = "utf-8",
        strip_lines: bool = False,
        normalize_unicode: bool = True,
    ) -> "Corpus":
        pieces = read_text(data, encoding)
        if normalize_unicode:
            pieces = stream_nfc(pieces)
        store = _Store(strip_each_line(pieces) if strip_lines else pieces, describe_text(data))
        if not store.size:
            raise InputError(
                f"There is no text in {describe_text(data)}. Give one that is not empty."
            )
        return cls(store, 0, store.size)

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def fingerprint(self) -> str:
        return f"{self._store.fingerprint}[{self._start}:{self._stop}]"

    @property
    def code_points(self) -> np.ndarray:
        """The distinct characters of the whole text that this is a range of."""
        return self._store.code_points

    def split_off(self, length: int) -> tuple["Corpus", "Corpus"]:
        """The text without its last `length` characters, and those characters."""
        cut = self._stop - length
        return replace(self, _stop=cut), replace(self, _start=cut)

    def select(self, starts: np.ndarray, stops: np.ndarray) -> "Corpus":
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
        totals = np.zeros(self.code_points.max() + 1, np.int64)
        for start in range(0, len(self), _PIECE):
            totals += np.bincount(self.read(start, _PIECE), minlength=len(totals))
        return {chr(point): int(totals[point]) for point in np.flatnonzero(totals)}
