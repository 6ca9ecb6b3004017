"""Packs a masked batch, so that the loops visit only the steps that count."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_seq.layers.engine.native.buffers import Table

_MAX_CACHED_POSITIONS = 1 << 16


@dataclass
class Shard:
    """The rows of one thread, longest first, so that those still running are the first ones.

    Step s takes each row's s-th unmasked position, whatever padding and gaps lie before it.
    """

    rows: np.ndarray  # in the batch
    offsets: np.ndarray  # where each step starts in the two arrays below, and where the last ends
    positions: np.ndarray  # row * length + time
    repeats: np.ndarray  # how many positions from there on get the step's output
    idle: np.ndarray  # the masked positions
    start: int  # the number of positions in the shards before it

    def __post_init__(self) -> None:
        self.steps = len(self.offsets) - 1
        self.table = Table({"row_count": len(self.rows), "idle_count": len(self.idle)})
        for name in ("rows", "offsets", "positions", "repeats", "idle"):
            self.table.add(name, np.ascontiguousarray(getattr(self, name), np.int64))


def pack(mask: np.ndarray, threads: int, repeats_output: bool) -> Sequence[Shard]:
    longest_first = np.argsort(-mask.sum(axis=1), kind="stable")
    # Dealt there and back, which gives the threads about equal work.
    turn = np.arange(len(mask)) % (2 * threads)
    owners = np.minimum(turn, 2 * threads - 1 - turn)
    shards: list[Shard] = []
    for thread in range(threads):
        start = sum(len(x.positions) for x in shards)
        shards.append(_shard(mask, longest_first[owners == thread], repeats_output, start))
    return shards


def _shard(mask: np.ndarray, rows: np.ndarray, repeats_output: bool, start: int) -> Shard:
    own, length = mask[rows], mask.shape[1]
    lengths = own.sum(axis=1)
    live = np.arange(lengths.max(initial=0))[:, None] < lengths  # [step, row]
    times = np.full((len(live) + 1, len(rows)), length)
    times[:-1].T[live.T] = own.nonzero()[1]
    positions = (times[:-1] + rows * length)[live]
    repeats = np.diff(times, axis=0)[live] if repeats_output else np.ones_like(positions)
    offsets = np.append(0, live.sum(axis=1).cumsum())
    idle = (np.arange(length) + rows[:, None] * length)[~own]
    return Shard(rows, offsets, positions, repeats, idle, start)


def pack_unmasked(batch: int, length: int, threads: int) -> Sequence[Shard]:
    small = batch * length <= _MAX_CACHED_POSITIONS
    return (_cached_unmasked if small else _unmasked)(batch, length, threads)


def _unmasked(batch: int, length: int, threads: int) -> Sequence[Shard]:
    def shard(first: int, stop: int) -> Shard:
        rows = np.arange(first, stop)
        positions = (np.arange(length)[:, None] + rows * length).ravel()
        offsets = np.arange(length + 1) * len(rows)
        return Shard(rows, offsets, positions, np.ones_like(positions), rows[:0], first * length)

    return [shard(batch * x // threads, batch * (x + 1) // threads) for x in range(threads)]


_cached_unmasked = functools.lru_cache(maxsize=16)(_unmasked)
