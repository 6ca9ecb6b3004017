"""Holds out the end of a text, without the passages that the rest of it has too."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_seq.data.text.corpus import Corpus

# A passage is a line, or a run of lines. Shorter ones, such as a speaker's name, repeat by chance.
_MIN_LINE, _MIN_PASSAGE = 20, 64  # characters
_MAX_ITEM = 32  # characters; in a list of such short lines, as of names, each is a passage
_MIN_SHARE = 0.005  # less repetition than this is normal, as in a refrain
_MIN_DISTINCT = 2000  # characters to train on; a text with fewer is split as it stands
_PIECE = 1 << 20


class _Lines(NamedTuple):
    keys: np.ndarray
    sizes: np.ndarray  # in characters


def _hash_lines(text: Corpus) -> _Lines:
    return _Lines(*map(np.concatenate, zip(*_hash_pieces(text), strict=True)))


def split_off_unseen(text: Corpus, length: int) -> tuple[Corpus, Corpus]:
    """As `text.split_off(length)`, but passages that repeat training lines go to training.

    If that leaves under half of `length`'s share to hold out, the cut moves towards the start.
    """
    if not 0 < length < len(text):
        return text.split_off(length)
    share, last_cut = length / len(text) / 2, len(text) - length
    size = length
    while True:
        start = _line_start(text, max(0, len(text) - size))
        head, tail = text.split_off(len(text) - start)
        lines = _hash_lines(tail)
        sources = _first_occurrences(lines, head)
        is_first = sources == np.arange(len(sources))
        repeated = _in_passages(~is_first, lines.sizes)
        if size == length and not repeated.any():
            return text.split_off(length)
        starts = start + np.cumsum(lines.sizes) - lines.sizes
        new_after = np.cumsum((lines.sizes * ~repeated)[::-1])[::-1]
        enough = (starts <= last_cut) & (new_after >= share * (starts + new_after))
        if enough.any():
            break
        size *= 2  # from the text's start on there is enough, so this ends
    cut = np.flatnonzero(enough)[-1]
    after = np.arange(len(starts)) >= cut
    if start + lines.sizes[~after & is_first].sum() < _MIN_DISTINCT:
        return text.split_off(length)
    # A later copy of a held-out line is in neither part.
    trained, held_out = ~after | (repeated & (sources < cut)), after & ~repeated
    stops = starts + lines.sizes
    return (
        text.select(np.append(0, starts[trained]), np.append(start, stops[trained])),
        text.select(starts[held_out], stops[held_out]),
    )


def count_repeated_characters(text: Corpus, *others: Corpus) -> int:
    """How much of `text` is in passages whose lines are all in the others."""
    lines = _hash_lines(text)
    known = np.any([_occur_in(lines.keys, other) for other in others], axis=0)
    return int(lines.sizes[_in_passages(known, lines.sizes)].sum())


def _first_occurrences(lines: _Lines, head: Corpus) -> np.ndarray:
    """The line at which each line first occurs, or -1 for one in `head`."""
    _, firsts, inverse = np.unique(lines.keys, return_index=True, return_inverse=True)
    return np.where(_occur_in(lines.keys, head), -1, firsts[inverse])


def _occur_in(keys: np.ndarray, text: Corpus) -> np.ndarray:
    distinct, inverse = np.unique(keys, return_inverse=True)
    occurs = np.zeros(len(distinct), bool)
    for others, _ in _hash_pieces(text):
        places = np.searchsorted(distinct, others).clip(max=len(distinct) - 1)
        occurs[places[distinct[places] == others]] = True
    return occurs[inverse]


def _in_passages(known: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    runs = np.cumsum(~known)
    in_run = np.bincount(runs, sizes * known)[runs] >= _MIN_PASSAGE
    is_list = np.quantile(sizes, 0.9) <= _MAX_ITEM
    is_long = sizes > (1 if is_list else _MIN_LINE)  # a size counts the line end
    repeated = known & (in_run | is_long)
    return repeated & (sizes[repeated].sum() >= _MIN_SHARE * sizes.sum())


def _hash_pieces(text: Corpus) -> Iterator[_Lines]:
    """A line that is longer than a piece counts as several."""
    start = 0
    while start < len(text):
        piece = _read_string(text, start, _PIECE)
        if start + len(piece) < len(text):
            piece = piece[: piece.rfind("\n") + 1] or piece
        lines = piece.removesuffix("\n").split("\n")
        sizes = np.fromiter(map(len, lines), np.int64) + 1
        sizes[-1] -= not piece.endswith("\n")
        yield _Lines(np.fromiter(map(hash, lines), np.int64), sizes)
        start += len(piece)


def _line_start(text: Corpus, place: int) -> int:
    first = max(0, place - _PIECE)
    return first + _read_string(text, first, place - first).rfind("\n") + 1


def _read_string(text: Corpus, start: int, length: int) -> str:
    return text.read(start, length).astype("<i4").tobytes().decode("utf-32-le")
