"""Packs a masked batch, as PyTorch's `PackedSequence` does, so the loops skip padding."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_seq.layers.engine.native.buffers import ArgumentTable

_MAX_CACHED_POSITIONS = 1 << 16


@dataclass
class Shard:
    """The rows of one thread, longest first, so that the unfinished rows are always a prefix.

    Iteration s of the loop takes each row's s-th unmasked position, whatever padding and gaps come
    before it.
    """

    rows: np.ndarray  # their indices in the batch
    offsets: np.ndarray  # where each step starts in the two arrays below, and where the last ends
    positions: np.ndarray  # row * length + time
    repeats: np.ndarray  # how many positions from there on get the step's output
    masked: np.ndarray  # the masked positions, in the same form
    start: int  # the number of positions in the shards before it

    def __post_init__(self) -> None:
        self.steps = len(self.offsets) - 1
        self.table = ArgumentTable({"row_count": len(self.rows), "masked_count": len(self.masked)})
        for name in ("rows", "offsets", "positions", "repeats", "masked"):
            self.table.add(name, np.ascontiguousarray(getattr(self, name), np.int64))


def pack(mask: np.ndarray, threads: int, repeats_output: bool) -> Sequence[Shard]:
    longest_first = np.argsort(-mask.sum(axis=1), kind="stable")
    # Snake order (0, 1, 2, 2, 1, 0, ...) gives the threads about equal work.
    turn = np.arange(len(mask)) % (2 * threads)
    owners = np.minimum(turn, 2 * threads - 1 - turn)
    shards: list[Shard] = []
    for thread in range(threads):
        start = sum(len(x.positions) for x in shards)
        shards.append(_make_shard(mask, longest_first[owners == thread], repeats_output, start))
    return shards


def _make_shard(mask: np.ndarray, rows: np.ndarray, repeats_output: bool, start: int) -> Shard:
    shard_mask, length = mask[rows], mask.shape[1]
    lengths = shard_mask.sum(axis=1)
    active = np.arange(lengths.max(initial=0))[:, None] < lengths  # [step, row]
    times = np.full((len(active) + 1, len(rows)), length)
    times[:-1].T[active.T] = shard_mask.nonzero()[1]
    positions = (times[:-1] + rows * length)[active]
    repeats = np.diff(times, axis=0)[active] if repeats_output else np.ones_like(positions)
    offsets = np.append(0, active.sum(axis=1).cumsum())
    masked = (np.arange(length) + rows[:, None] * length)[~shard_mask]
    return Shard(rows, offsets, positions, repeats, masked, start)


def pack_unmasked(batch: int, length: int, threads: int) -> Sequence[Shard]:
    small = batch * length <= _MAX_CACHED_POSITIONS
    return (_shard_unmasked_cached if small else _shard_unmasked)(batch, length, threads)


def _shard_unmasked(batch: int, length: int, threads: int) -> Sequence[Shard]:
    def shard(first: int, stop: int) -> Shard:
        rows = np.arange(first, stop)
        positions = (np.arange(length)[:, None] + rows * length).ravel()
        offsets = np.arange(length + 1) * len(rows)
        return Shard(rows, offsets, positions, np.ones_like(positions), rows[:0], first * length)

    return [shard(batch * x // threads, batch * (x + 1) // threads) for x in range(threads)]


_shard_unmasked_cached = functools.lru_cache(maxsize=16)(_shard_unmasked)
