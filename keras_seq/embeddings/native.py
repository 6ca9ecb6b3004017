"""Compiles functions with Numba, and runs them in threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Found = TypeVar("Found")

# All of fast mathematics but the promise of no NaN, since a diverging run has to be noticed.
FAST = {"afn", "arcp", "contract", "nsz", "reassoc"}


def compiled(function: Callable[..., Any]) -> Any:
    options: dict[str, Any] = {"nogil": True, "fastmath": FAST, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # there is no folder that a cache may be written to
        return numba.njit(**options)(function)


def cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(usable) or os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Found], items: Iterable[Item], threads: int
) -> Iterator[Found]:
    """As `map`, and with few enough results waiting that memory stays bounded."""
    waiting: deque[Future[Found]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
