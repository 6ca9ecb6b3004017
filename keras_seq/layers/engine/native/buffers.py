"""Aligned arrays. Large ones are recycled, since fresh pages cost a tenth of a pass."""

import math
import threading
import weakref
from collections import deque

import numpy as np

_ALIGNMENT = 64  # TensorFlow adopts such an array without a copy
_MIN_RECYCLED_BYTES, _MAX_RECYCLED_BYTES = 1 << 16, 1 << 27
_MAX_IDLE_BYTES = 1 << 27

_idle: list[np.ndarray] = []  # the oldest first
_released: deque[np.ndarray] = deque()  # a finaliser can run anywhere, so it takes no lock
_taking = threading.Lock()


def empty(*shape: int) -> np.ndarray:
    """A float32 array that no one else gets until the last view of it is gone."""
    count = math.prod(shape)
    size = 4 * count + _ALIGNMENT
    recycled = _MIN_RECYCLED_BYTES <= size <= _MAX_RECYCLED_BYTES
    block = _take(size) if recycled else np.empty(size, np.uint8)
    array = np.frombuffer(block.data, np.float32, count, -address(block) % _ALIGNMENT)
    if recycled:
        weakref.finalize(array, _released.append, block).atexit = False
    return array.reshape(shape)


def zeros(*shape: int) -> np.ndarray:
    array = empty(*shape)
    array.fill(0)
    return array


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def _take(size: int) -> np.ndarray:
    """The smallest idle block that is not wastefully large, or else a new one."""
    with _taking:
        while _released:
            _idle.append(_released.popleft())
        fitting = [i for i, block in enumerate(_idle) if size <= len(block) <= 2 * size]
        if fitting:
            return _idle.pop(min(reversed(fitting), key=lambda i: len(_idle[i])))
        while sum(map(len, _idle)) > _MAX_IDLE_BYTES:
            del _idle[0]
    return np.empty(size + size // 8, np.uint8)  # so that it serves a slightly longer batch too
