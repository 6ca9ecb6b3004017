"""Packs a masked batch, so that the loops visit only the steps that count."""

from typing import NamedTuple

import numpy as np


class Shard(NamedTuple):
    """The rows of one thread, longest first, so that those still running are the first ones.

    Step s takes each row's s-th unmasked position, whatever padding and gaps lie before it.
    """

    rows: np.ndarray  # in the batch
    offsets: np.ndarray  # where each step starts in the two arrays below, and where the last ends
    positions: np.ndarray  # row * length + time
    repeats: np.ndarray  # how many positions from there on get the step's output
    idle: np.ndarray  # the masked positions

    @property
    def steps(self) -> int:
        return len(self.offsets) - 1


def pack(mask: np.ndarray, threads: int, repeats_output: bool) -> list[Shard]:
    lengths = mask.sum(axis=1)
    longest_first = np.argsort(-lengths, kind="stable")
    # Dealt there and back, which gives the threads about equal work.
    turn = np.arange(len(mask)) % (2 * threads)
    owners = np.minimum(turn, 2 * threads - 1 - turn)
    return [_shard(mask, longest_first[owners == x], repeats_output) for x in range(threads)]


def pack_unmasked(batch: int, length: int, threads: int) -> list[Shard]:
    def shard(rows: np.ndarray) -> Shard:
        positions = (np.arange(length)[:, None] + rows * length).ravel()
        offsets = np.arange(length + 1) * len(rows)
        return Shard(rows, offsets, positions, np.ones_like(positions), positions[:0])

    return [
        shard(np.arange(batch * x // threads, batch * (x + 1) // threads)) for x in range(threads)
    ]


def _shard(mask: np.ndarray, rows: np.ndarray, repeats_output: bool) -> Shard:
    own, length = mask[rows], mask.shape[1]
    lengths = own.sum(axis=1)
    live = np.arange(lengths.max(initial=0))[:, None] < lengths  # [step, row]
    times = np.full((len(live) + 1, len(rows)), length, np.int64)
    everywhere = np.broadcast_to(np.arange(length), own.shape)
    times[:-1].T[live.T] = everywhere[own]
    positions = (times[:-1] + rows * length)[live]
    repeats = np.diff(times, axis=0)[live] if repeats_output else np.ones_like(positions)
    offsets = np.concatenate([[0], live.sum(axis=1).cumsum()]).astype(np.int64)
    return Shard(rows, offsets, positions, repeats, (everywhere + rows[:, None] * length)[~own])
