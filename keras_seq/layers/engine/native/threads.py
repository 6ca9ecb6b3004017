"""The threads that native calls run on, besides the caller's."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from keras_seq.layers.engine.native import split_matmul

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_in_flight: list[None] = []  # an item for each running call, as an atomic counter


@functools.cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Each process has its own pool, because threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, "keras_seq")


def map_in_parallel(run: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Run the first item on this thread, and the others on the pool."""
    futures = [_get_pool(os.getpid()).submit(run, item) for item in items[1:]]
    return [run(items[0]), *(future.result() for future in futures)]


@contextmanager
def helper_thread(helper_loop: Callable[[int], None] | None) -> Iterator[int]:
    """Start `helper_loop` on a second core, and yield the address of its mailbox.

    The helper spins while it waits, so none is started while another call needs the cores. The
    address is then 0.
    """
    mailbox = np.zeros(split_matmul.MAILBOX_WORDS, np.int64)
    _in_flight.append(None)
    try:
        if helper_loop and len(_in_flight) == 1:
            _get_pool(os.getpid()).submit(lambda: helper_loop(mailbox.ctypes.data))
            yield mailbox.ctypes.data
        else:
            yield 0
    finally:
        mailbox[0] = split_matmul.CLOSED
        _in_flight.pop()
