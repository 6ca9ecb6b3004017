"""Turns a stream of text into token ids on disk, and ranks its words."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import numpy as np

from keras_seq._startup import load_keras
from keras_seq.data.io.scratch import Scratch
from keras_seq.data.text.unicode import to_nfc
from keras_seq.embeddings.frequencies import DistinctLines
from keras_seq.errors import InputError

MAX_WORDS = 20_000_000  # distinct, before the minimum count applies
LINE_END, DROPPED = -1, -2  # in place of a rank
_MAX_UNBROKEN = 10_000_000  # characters
_CHUNK_SIZE = 1 << 20  # characters


def _separate_prose(text: str) -> str:
    load_keras()
    from keras_seq.embeddings import word_tokenizer

    return word_tokenizer.separate_tokens(text).numpy().decode()


TOKENIZERS = {"prose": _separate_prose, "whitespace": lambda text: text.replace("\t", " ")}


class Tokens:
    """A text as ids on disk. Words get ids in order of appearance, and 0 is a line's end."""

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
        separate_tokens = TOKENIZERS[tokenizer] if isinstance(tokenizer, str) else tokenizer
        self.name = name
        self.stored = Scratch(np.int32)
        word_ids: dict[str, int] = defaultdict(count().__next__)
        line_end = word_ids["\n"]
        totals, digest = np.zeros(0, np.int64), hashlib.sha256()
        for chunk in _chunk_at_spaces(text, name):
            digest.update(chunk.encode())
            chunk = to_nfc(chunk) if normalize_unicode else chunk
            words = filter(None, separate_tokens(chunk).replace("\n", " \n ").split(" "))
            ids = np.fromiter(map(word_ids.__getitem__, words), np.int32)
            self.stored.append(ids)
            if len(word_ids) > MAX_WORDS:
                raise InputError(
                    f"{name} is past the limit of {MAX_WORDS:,} distinct words. Remove what is "
                    "not prose, such as identifiers and addresses, or use a part of it."
                )
            if len(word_ids) > len(totals):
                totals = np.pad(totals, (0, 2 * len(word_ids) - len(totals)))
            np.add.at(totals, ids, 1)
            if distinct:
                distinct.add(ids)
        totals[line_end : line_end + 1] = 0
        self._words, self._totals = list(word_ids), totals[: len(word_ids)]
        self.count = int(totals.sum())
        self.distinct_count = distinct.total if distinct else self.count
        self._frequencies = distinct.counts if distinct else self._totals
        self.fingerprint = digest.hexdigest()

    def rank_words(
        self, min_count: int, max_vocab: int | None
    ) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The vocabulary in Stanford's order, its words' counts, and each id's rank."""
        # Code points sort as their UTF-8 bytes do.
        common = np.flatnonzero(self._frequencies >= min_count)
        kept = sorted(common.tolist(), key=self._words.__getitem__)
        order = np.array(kept, int)[np.argsort(-self._totals[kept], kind="stable")][:max_vocab]
        ranks = np.full(len(self._words), DROPPED, np.int32)
        ranks[0], ranks[order] = LINE_END, np.arange(len(order))
        return [self._words[index] for index in order], self._totals[order], ranks


def _chunk_at_spaces(text: Iterable[str], name: str) -> Iterator[str]:
    """The text again, in chunks of similar size that end with whitespace."""
    pending, size = [], 0
    for part in text:
        for start in range(0, len(part), _CHUNK_SIZE):
            pending.append(part[start : start + _CHUNK_SIZE])
            size += len(pending[-1])
            if size < _CHUNK_SIZE:
                continue
            chunk = "".join(pending)
            # A line's end is best, since a space may lie inside <br />.
            cut = chunk.rfind("\n") + 1 or max(map(chunk.rfind, " \t")) + 1
            pending, size = [chunk[cut:]], len(chunk) - cut
            if size > _MAX_UNBROKEN:
                raise InputError(
                    f"{name} has over {_MAX_UNBROKEN:,} characters in a row with no space or "
                    "line end, which is past the limit. Break the text into lines."
                )
            yield chunk[:cut]
    yield "".join(pending)
