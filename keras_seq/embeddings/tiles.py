"""Sorts co-occurrence records into tiles on disk, in bounded memory.

With a side of n, the pair (word, context) lies on diagonal (context - word) mod n, in its tile
word mod n. No two tiles of a diagonal share a word or a context, so threads train them at once
without locks, and the result does not depend on their timing. A tile also has few enough words to
stay in the cache. Inside it, the pairs are in the order of a hash, which shuffles them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from keras_seq.data.io.scratch import Scratch
from keras_seq.embeddings.native import count_cores, jit, map_in_threads

# Stanford's record. Words are numbered from 1.
RECORD = np.dtype([("word", np.int32), ("context", np.int32), ("count", np.float64)])
_WORDS_PER_TILE = 1024
_MIN_SIDE, _MAX_SIDE = 16, 128
_MAX_BLOCK = 1 << 21  # records
_BLOCKS_PER_THREAD = 8  # that may be in memory at once
_MAX_THREADS = 8


@dataclass(frozen=True)
class Budget:
    """How a cap on memory is spent: half on a chunk of the text, and half on records."""

    threads: int
    block: int  # records
    tokens: int

    @classmethod
    def from_gigabytes(cls, gigabytes: float) -> "Budget":
        half, threads = gigabytes * 1e9 / 2, min(count_cores(), _MAX_THREADS)
        block = int(half / (threads * _BLOCKS_PER_THREAD * RECORD.itemsize))
        return cls(threads, int(np.clip(block, 1, _MAX_BLOCK)), int(np.clip(half / 16, 1, 2**30)))


class Tiles:
    def __init__(
        self, blocks: Iterable[Callable[[], np.ndarray]], words: int, budget: Budget
    ) -> None:
        """Each block gives records, in any order. The counts of a repeated pair are added."""
        wanted = 2 ** int(np.ceil(np.log2(max(1, words / _WORDS_PER_TILE))))
        self.side = side = int(np.clip(wanted, _MIN_SIDE, _MAX_SIDE))
        spill = Scratch(RECORD)

        def write_block(block: Callable[[], np.ndarray]) -> np.ndarray:
            records, starts = _sort_by_tile(block(), side)
            return spill.append(records) + starts

        tile_starts = np.array(list(map_in_threads(write_block, blocks, budget.threads)), np.int64)
        tile_starts = tile_starts.reshape(-1, side * side + 1)  # [blocks, tiles + 1]

        def merge_tiles(tiles: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            bounds = tile_starts[:, tiles[0] : tiles[1] + 1]
            parts = [spill.read(first, last) for first, last in bounds[:, [0, -1]]]
            lengths = np.array([0, *map(len, parts)])
            offsets = bounds - bounds[:, :1] + np.cumsum(lengths)[:-1, None]
            return _merge_duplicates(np.concatenate([np.empty(0, RECORD), *parts]), offsets)

        self._records, sizes = Scratch(RECORD), [np.zeros(1, np.int64)]
        groups = split_ranges(np.diff(tile_starts).sum(axis=0), budget.block)
        for records, tile_sizes in map_in_threads(merge_tiles, groups, budget.threads):
            self._records.append(records)
            sizes.append(tile_sizes)
        spill.close()
        self._starts = np.cumsum(np.concatenate(sizes))

    def __len__(self) -> int:
        return len(self._records)

    def read(self, start: int, stop: int) -> np.ndarray:
        return self._records.read(start, stop)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        stop = len(self) if stop is None else stop
        for first in range(start, stop, _MAX_BLOCK):
            yield self.read(first, min(stop, first + _MAX_BLOCK))

    def diagonal(self, index: int) -> np.ndarray:
        """Where each of its tiles starts, and where the last one ends."""
        return self._starts[index * self.side : (index + 1) * self.side + 1]


def split_ranges(sizes: np.ndarray, max_size: int) -> Iterator[tuple[int, int]]:
    """Ranges of items whose sizes add up to at most `max_size`. A larger item is a range alone."""
    totals, cuts = np.concatenate([[0], np.cumsum(sizes)]), [0]
    while cuts[-1] < len(sizes):
        fitting = int(np.searchsorted(totals, totals[cuts[-1]] + max_size, "right")) - 1
        cuts.append(max(fitting, cuts[-1] + 1))
    return pairwise(cuts)


@jit
def _sort_by_tile(records: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    tiles, starts = np.empty(len(records), np.int32), np.zeros(side * side + 2, np.int64)
    for index in range(len(records)):
        word, context = records[index]["word"], records[index]["context"]
        tiles[index] = ((context - word) & (side - 1)) * side + (word & (side - 1))
        starts[tiles[index] + 2] += 1
    for tile in range(2, len(starts)):
        starts[tile] += starts[tile - 1]
    ordered = np.empty_like(records)
    for index in range(len(records)):
        ordered[starts[tiles[index] + 1]] = records[index]
        starts[tiles[index] + 1] += 1
    return ordered, starts[:-1]


@jit
def _hash(record: np.void) -> np.uint64:
    """One to one, so equal hashes mean the same pair."""
    value = np.uint64(record["word"]) << np.uint64(32) | np.uint64(record["context"])
    for _ in range(2):
        value *= np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(29)
    return value


@jit
def _merge_duplicates(records: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's distinct pairs, and how many. `offsets[block, tile]` points into `records`."""
    blocks, tiles = offsets.shape[0], offsets.shape[1] - 1
    merged, sizes, written = np.empty_like(records), np.zeros(tiles, np.int64), 0
    for tile in range(tiles):
        size = 0
        for block in range(blocks):
            size += offsets[block, tile + 1] - offsets[block, tile]
        # A hash table kept sorted by hash. With spare slots at its end, it never wraps around.
        buckets = 2 * size
        keys, sources = np.zeros(3 * size, np.uint64), np.empty(3 * size, np.int64)
        for block in range(blocks):
            for index in range(offsets[block, tile], offsets[block, tile + 1]):
                key, source = _hash(records[index]), index
                slot = np.int64((key >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32))
                while keys[slot] and keys[slot] != key:
                    if keys[slot] > key:
                        keys[slot], key = key, keys[slot]
                        sources[slot], source = source, sources[slot]
                    slot += 1
                if keys[slot]:
                    records[sources[slot]]["count"] += records[source]["count"]
                else:
                    keys[slot], sources[slot] = key, source
        for index in range(len(keys)):
            if keys[index]:
                merged[written] = records[sources[index]]
                written += 1
                sizes[tile] += 1
    return merged[:written], sizes
