"""Cuts a text into pieces as a SentencePiece unigram model does."""

from array import array
from functools import cache
from itertools import groupby
from math import inf

import numpy as np

from .tables import load_array, load_tables

WORD_START = "▁"
# SentencePiece's own constants.
UNKNOWN_PENALTY = 10
MIN_RUNNING_SCORE = -1e5  # below it, the score of a path restarts from 0 to keep its precision
_LABEL, _ENDS_RULE, _IS_FAR, _VALUE = 0x800000FF, 0x100, 0x200, 0x7FFFFFFF  # bits of a trie's unit


def split_pieces(text: str) -> list[str]:
    text = "".join(WORD_START + word for word in _normalize(text).split(" ") if word)
    starts, pieces, end = _find_starts(text), [], len(text)
    while end:
        pieces.append(text[starts[end] : end])
        end = starts[end]
    # A run of unknown characters is one piece.
    runs = groupby(reversed(pieces), load_tables()["pieces"].__contains__)
    return [piece for is_known, run in runs for piece in (run if is_known else ["".join(run)])]


def _find_starts(text: str) -> list[int]:
    """For each position, the start of the last piece of the best cut that ends there."""
    scores, unknown, width = _load_scores()
    # Scores are summed in float32, whose rounding decides between cuts that tie.
    best, total = array("f", [0] + [-inf] * len(text)), array("f", [0])
    starts = [0] * len(best)
    for start in range(len(text)):
        ends = range(start + 1, min(start + width, len(text)) + 1)
        if (offset := best[start]) < MIN_RUNNING_SCORE:
            for position in start, *ends:
                best[position] -= offset
        for end in ends:
            score = scores.get(text[start:end])
            if end == start + 1 and score in (None, -inf):
                score = unknown
            elif score is None:
                break
            total[0] = best[start] + score
            if total[0] > best[end]:
                best[end], starts[end] = total[0], start
    return starts


@cache
def _load_scores() -> tuple[dict[str, float], float, int]:
    """Those of the pieces and their prefixes; that of an unknown character; the longest length."""
    pieces = load_tables()["pieces"]
    prefixes = {piece[:end]: -inf for piece in pieces for end in range(1, len(piece))}
    unknown = float(np.float32(min(pieces.values()) - UNKNOWN_PENALTY))
    return prefixes | pieces, unknown, max(map(len, pieces))


def _normalize(text: str) -> str:
    """Replace substrings from left to right, each time by the longest rule that applies."""
    (units, offsets, replacements), data = _load_rules(), text.encode()
    normalized, start = bytearray(), 0
    while start < len(data):
        replacement, end, node = data[start : start + 1], start + 1, offsets[0]
        for position in range(start, len(data)):
            child = node ^ data[position]
            if units[child] & _LABEL != data[position]:
                break
            node = child ^ offsets[child]
            if units[child] & _ENDS_RULE:
                first = units[node] & _VALUE
                replacement, end = replacements[first : replacements.index(0, first)], position + 1
        normalized += replacement
        start = end
    return normalized.decode()


@cache
def _load_rules() -> tuple[list[int], list[int], bytes]:
    """The model stores the size of a double-array trie, the trie, and strings that end with NUL."""
    stored = load_array("normalizer").tobytes()
    size = int.from_bytes(stored[:4], "little")
    units = np.frombuffer(stored[4 : 4 + size], "<u4")
    offsets = (units >> 10) << ((units & _IS_FAR) >> 6)
    return units.tolist(), offsets.tolist(), stored[4 + size :]
