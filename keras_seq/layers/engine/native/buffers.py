"""The memory of native calls. Large arrays are recycled, since fresh pages are slow to touch."""

import math
import struct
import threading
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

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
    array = np.frombuffer(block.data, np.float32, count, -block.ctypes.data % _ALIGNMENT)
    if recycled:
        weakref.finalize(array, _released.append, block).atexit = False
    return array.reshape(shape)


class Table(dict[Any, int]):
    """A loop's arguments by name. It keeps alive the arrays whose addresses it holds."""

    def __init__(self, numbers: Mapping[Any, int]) -> None:
        super().__init__(numbers)
        self._owners: list[object] = [numbers]

    def copy(self) -> "Table":
        return Table(self)

    def add(self, name: object, array: np.ndarray) -> None:
        self[name] = array.ctypes.data
        self._owners.append(array)

    def add_each(self, kind: str, arrays: Sequence[np.ndarray]) -> None:
        for index, array in enumerate(arrays):
            self.add((kind, index), array)

    def allocate(self, sizes: Mapping[Any, int]) -> list[np.ndarray]:
        """Add arrays of so many floats, from one block."""
        block, start, arrays = empty(sum(sizes.values())), 0, []
        self._owners.append(block)
        address = block.ctypes.data
        for name, size in sizes.items():
            self[name] = address + 4 * start
            arrays.append(block[start : start + size])
            start += size
        return arrays

    def arguments(self, names: Sequence[object]) -> bytes:
        return struct.pack(f"{len(names)}q", *map(self.__getitem__, names))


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
