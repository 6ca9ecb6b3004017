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
    """How much of a held-out part the model has also learned from or been chosen on."""

    repeated: int
    total: int
    unit: str


def text_key(text: str) -> bytes:
    """Ignores case, Unicode form, blanks, the style of quotes and the punctuation at the end."""
    folded = _LINE_BREAK_TAG.sub("", unicodedata.normalize("NFKC", text).casefold())
    plain = "".join(folded.translate(_PLAIN_QUOTES).split())
    if not plain.isprintable():
        plain = "".join(filter(str.isprintable, plain))
    plain = plain.rstrip(".!?\u3002") or plain
    return hashlib.blake2b(plain.encode(), digest_size=16).digest()


def distinct_rows(texts: Sequence[str]) -> np.ndarray:
    return np.unique(first_copies(map(text_key, texts)))


def distinct_texts(texts: Sequence[str]) -> list[str]:
    return [texts[row] for row in distinct_rows(texts)]


def array_key(*arrays: np.ndarray) -> bytes:
    digest = hashlib.blake2b(digest_size=16)
    for values in arrays:
        digest.update(str(values.shape).encode())
        digest.update((values + 0).tobytes())  # adding turns -0.0 into 0.0
    return digest.digest()


def first_copies(keys: Iterable[Hashable]) -> np.ndarray:
    """For each key, the index at which it first occurs."""
    first: dict[Hashable, int] = {}
    return np.fromiter((first.setdefault(key, row) for row, key in enumerate(keys)), int)


def draw_held_out(
    draw: Callable[[np.ndarray], np.ndarray], keys: Iterable[Hashable], grouped: bool
) -> np.ndarray:
    """Which examples to hold out. `draw` chooses them, given the first copy of each.

    Where too few are distinct to spare any, copies are drawn one by one and count as overlap.
    """
    firsts = first_copies(keys)
    if grouped and (held := draw(firsts)).any():
        return held
    return draw(np.arange(len(firsts)))


def drawn_groups(firsts: np.ndarray, size: int, seed: int) -> np.ndarray:
    """True for about `size` random examples, each with its copies. Not for all of them."""
    copies = np.bincount(firsts, minlength=len(firsts))
    order = np.random.default_rng(seed).permutation(len(firsts))
    order = order[copies[order] > 0]
    held: list[int] = []
    wanted = size
    for row in order:
        if copies[row] / 2 < wanted and len(held) < len(order) - 1:
            held.append(row)
            wanted -= copies[row]
    if size and not held and len(order) > 1:
        held = [min(order, key=copies.__getitem__)]
    return np.isin(firsts, held)


def overlaps(keys: Mapping[str, Sequence[Hashable]], unit: str) -> dict[str, Overlap]:
    """From each part's keys. "val" is compared with "train", and "test" with both."""
    seen, found = set(keys["train"]), {}
    for name in ("val", "test"):
        if name in keys:
            found[name] = Overlap(sum(key in seen for key in keys[name]), len(keys[name]), unit)
            seen.update(keys[name])
    return found
