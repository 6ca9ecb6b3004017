"""Finds equal examples, so that a split can keep them on one side."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

_LINE_BREAK_TAG = re.compile(r"<br ?/?>")
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Overlap(NamedTuple):
    """How much of the validation or test data also occurs in an earlier part."""

    repeated: int
    total: int
    unit: str


def text_key(text: str) -> bytes:
    """Ignores case, Unicode form, blanks, the style of quotes and the punctuation at the end."""
    normalized = _LINE_BREAK_TAG.sub("", unicodedata.normalize("NFKC", text).casefold())
    plain = "".join(normalized.translate(_PLAIN_QUOTES).split())
    if not plain.isprintable():
        plain = "".join(filter(str.isprintable, plain))
    plain = plain.rstrip(".!?\u3002") or plain
    return hashlib.blake2b(plain.encode(), digest_size=16).digest()


def distinct_rows(texts: Sequence[str]) -> np.ndarray:
    return np.unique(find_first_copies(map(text_key, texts)))


def distinct_texts(texts: Sequence[str]) -> list[str]:
    return [texts[row] for row in distinct_rows(texts)]


def array_key(*arrays: np.ndarray) -> bytes:
    digest = hashlib.blake2b(digest_size=16)
    for values in arrays:
        digest.update(str(values.shape).encode())
        digest.update((values + 0).tobytes())  # adding turns -0.0 into 0.0
    return digest.digest()


def find_first_copies(keys: Iterable[Hashable]) -> np.ndarray:
    """For each key, the index at which it first occurs."""
    first: dict[Hashable, int] = {}
    return np.fromiter((first.setdefault(key, row) for row, key in enumerate(keys)), int)


def draw_held_out(
    draw: Callable[[np.ndarray], np.ndarray], keys: Iterable[Hashable], grouped: bool
) -> np.ndarray:
    """Which examples to hold out. `draw` chooses them, given the first copy of each.

    If too few examples are distinct to spare a group, copies are drawn singly and count as overlap.
    """
    firsts = find_first_copies(keys)
    if grouped and (held_out := draw(firsts)).any():
        return held_out
    return draw(np.arange(len(firsts)))


def draw_groups(firsts: np.ndarray, size: int, seed: int) -> np.ndarray:
    """A mask of about `size` random examples, with all their copies. It never takes all."""
    copies = np.bincount(firsts, minlength=len(firsts))
    order = np.random.default_rng(seed).permutation(len(firsts))
    order = order[copies[order] > 0]
    held_out: list[int] = []
    remaining = size
    for row in order:
        if copies[row] / 2 < remaining and len(held_out) < len(order) - 1:
            held_out.append(row)
            remaining -= copies[row]
    if size and not held_out and len(order) > 1:
        held_out = [min(order, key=copies.__getitem__)]
    return np.isin(firsts, held_out)


def count_overlaps(keys: Mapping[str, Sequence[Hashable]], unit: str) -> dict[str, Overlap]:
    """`keys` has each part's keys. "val" is compared with "train", and "test" with both."""
    seen, result = set(keys["train"]), {}
    for name in ("val", "test"):
        if name in keys:
            result[name] = Overlap(sum(key in seen for key in keys[name]), len(keys[name]), unit)
            seen.update(keys[name])
    return result
