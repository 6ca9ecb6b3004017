"""Remembers roughly which examples a run has seen, so that `init` does not validate on them.

Each run adds a Bloom filter with one hash. It mistakes one unseen example in sixteen for a seen
one, which is harmless here, and keeps it from confirming a guess at the data.
"""

import hashlib
import zipfile
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError

_BITS_PER_EXAMPLE = 16


def make_filter(keys: Iterable[Hashable]) -> np.ndarray:
    hashes = np.unique(_hash(keys))
    bits = np.zeros(_BITS_PER_EXAMPLE * max(1, len(hashes)), bool)
    bits[hashes % len(bits)] = True
    return np.packbits(bits)


def find_seen(filters: list[np.ndarray], keys: Iterable[Hashable]) -> np.ndarray:
    """A mask of the keys that any of the filters has."""
    hashes = _hash(keys)
    seen = np.zeros(len(hashes), bool)
    for bits in map(np.unpackbits, filters):
        seen |= bits[hashes % len(bits)] > 0
    return seen


def save_filters(path: Path, filters: list[np.ndarray]) -> None:
    with atomic_write(path) as temporary:
        np.savez(temporary, *filters, allow_pickle=False)


def load_filters(path: Path) -> list[np.ndarray]:
    """The oldest first. There are none without the file."""
    if not path.exists():
        return []
    try:
        with np.load(path, allow_pickle=False) as stored:
            return [stored[f"arr_{index}"] for index in range(len(stored))]
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or delete it.") from error


def _hash(keys: Iterable[Hashable]) -> np.ndarray:
    digests = (hashlib.blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")
