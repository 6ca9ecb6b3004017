"""Turns a stream of text into numbered tokens on disk, and ranks its words."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import numpy as np

from keras_seq._startup import load_keras
from keras_seq.data.scratch import Scratch
from keras_seq.data.unicode import composed
from keras_seq.embeddings.frequencies import DistinctLines
from keras_seq.errors import InputError

MOST_WORDS = 20_000_000  # distinct, before the minimum count applies
LINE_END, DROPPED = -1, -2  # in place of a rank
_MOST_UNBROKEN = 10_000_000  # characters
_PIECE = 1 << 20  # characters


def _prose(text: str) -> str:
    load_keras()
    from keras_seq.embeddings import prose

    return prose.spaced(text).numpy().decode()


TOKENIZERS = {"prose": _prose, "whitespace": lambda text: text.replace("\t", " ")}


class Tokens:
    """Each token is stored as the number of its word's first appearance, 0 being a line's end."""

    def __init__(
        self,
        text: Iterable[str],
        tokenizer: str | Callable[[str], str],
        name: str,
        normalize_unicode: bool = False,
        distinct: DistinctLines | None = None,
    ) -> None:
        """A function as `tokenizer` puts spaces between the tokens, and keeps the line ends.

        With `distinct`, its counts decide which words are common enough to keep.
        """
        spaced = TOKENIZERS[tokenizer] if isinstance(tokenizer, str) else tokenizer
        self.name = name
        self.stored = Scratch(np.int32)
        numbers: dict[str, int] = defaultdict(count().__next__)
        line_end = numbers["\n"]
        totals, digest = np.zeros(0, np.int64), hashlib.sha256()
        for piece in _whole_words(text, name):
            digest.update(piece.encode())
            piece = composed(piece) if normalize_unicode else piece
            words = filter(None, spaced(piece).replace("\n", " \n ").split(" "))
            found = np.fromiter(map(numbers.__getitem__, words), np.int32)
            self.stored.append(found)
            if len(numbers) > MOST_WORDS:
                raise InputError(
                    f"{name} is past the limit of {MOST_WORDS:,} distinct words. Remove what is "
                    "not prose, such as identifiers and addresses, or use a part of it."
                )
            if len(numbers) > len(totals):
                totals = np.pad(totals, (0, 2 * len(numbers) - len(totals)))
            np.add.at(totals, found, 1)
            if distinct:
                distinct.add(found)
        totals[line_end : line_end + 1] = 0
        self._words, self._totals = list(numbers), totals[: len(numbers)]
        self.count = int(totals.sum())
        self.distinct_count = distinct.total if distinct else self.count
        self._frequencies = distinct.counts if distinct else self._totals
        self.fingerprint = digest.hexdigest()

    def ranked(self, least: int, most: int | None) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The vocabulary in Stanford's order, its words' counts, and each stored number's rank."""
        # Code points sort as their UTF-8 bytes do.
        common = np.flatnonzero(self._frequencies >= least)
        kept = sorted(common.tolist(), key=self._words.__getitem__)
        order = np.array(kept, int)[np.argsort(-self._totals[kept], kind="stable")][:most]
        ranks = np.full(len(self._words), DROPPED, np.int32)
        ranks[0], ranks[order] = LINE_END, np.arange(len(order))
        return [self._words[index] for index in order], self._totals[order], ranks


def _whole_words(text: Iterable[str], name: str) -> Iterator[str]:
    """The text again, in pieces of about one size that end at a blank."""
    held, size = [], 0
    for part in text:
        for start in range(0, len(part), _PIECE):
            held.append(part[start : start + _PIECE])
            size += len(held[-1])
            if size < _PIECE:
                continue
            piece = "".join(held)
            # A line's end is best, since a space may lie inside <br />.
            cut = piece.rfind("\n") + 1 or max(map(piece.rfind, " \t")) + 1
            held, size = [piece[cut:]], len(piece) - cut
            if size > _MOST_UNBROKEN:
                raise InputError(
                    f"{name} has over {_MOST_UNBROKEN:,} characters in a row with no space or "
                    "line end, which is past the limit. Break the text into lines."
                )
            yield piece[:cut]
    yield "".join(held)
