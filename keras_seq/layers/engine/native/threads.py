"""The threads that native calls run on, besides the caller's."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from keras_seq.layers.engine.native import sharing

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_in_flight: list[None] = []  # an item for each call


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, "keras_seq")


def in_parallel(run: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    others = [_pool(os.getpid()).submit(run, item) for item in items[1:]]
    return [run(items[0]), *(other.result() for other in others)]


@contextmanager
def assisted(assist: Callable[[int], None] | None) -> Iterator[int]:
    """Yields the address of a mailbox that `assist` attends to, or else 0.

    An assistant spins while it waits, so there is none while another call needs the cores.
    """
    mailbox = np.zeros(sharing.MAILBOX_WORDS, np.int64)
    _in_flight.append(None)
    try:
        if assist and len(_in_flight) == 1:
            _pool(os.getpid()).submit(lambda: assist(mailbox.ctypes.data))
            yield mailbox.ctypes.data
        else:
            yield 0
    finally:
        mailbox[0] = sharing.CLOSED
        _in_flight.pop()
