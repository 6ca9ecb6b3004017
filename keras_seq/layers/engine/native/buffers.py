"""Memory for native calls. Large arrays are reused, because fresh pages are slow to touch."""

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
_MAX_FREE_BYTES = 1 << 27

_free: list[np.ndarray] = []  # the oldest first
_released: deque[np.ndarray] = deque()  # finalizers can run at any time, so they take no lock
_lock = threading.Lock()


def empty(*shape: int) -> np.ndarray:
    """Allocate an aligned float32 array. Its memory is reused once its last view is gone."""
    count = math.prod(shape)
    size = 4 * count + _ALIGNMENT
    recycled = _MIN_RECYCLED_BYTES <= size <= _MAX_RECYCLED_BYTES
    block = _take_block(size) if recycled else np.empty(size, np.uint8)
    array = np.frombuffer(block.data, np.float32, count, -block.ctypes.data % _ALIGNMENT)
    if recycled:
        weakref.finalize(array, _released.append, block).atexit = False
    return array.reshape(shape)


class ArgumentTable(dict[Any, int]):
    """A compiled loop's arguments by name. It keeps alive the arrays that they point to."""

    def __init__(self, arguments: Mapping[Any, int]) -> None:
        super().__init__(arguments)
        self._owners: list[object] = [arguments]

    def copy(self) -> "ArgumentTable":
        return ArgumentTable(self)

    def add(self, name: object, array: np.ndarray) -> None:
        self[name] = array.ctypes.data
        self._owners.append(array)

    def add_each(self, kind: str, arrays: Sequence[np.ndarray]) -> None:
        for index, array in enumerate(arrays):
            self.add((kind, index), array)

    def allocate(self, sizes: Mapping[Any, int]) -> list[np.ndarray]:
        """Add an array for each name in `sizes`, which counts floats. All share one block."""
        block, start, arrays = empty(sum(sizes.values())), 0, []
        self._owners.append(block)
        address = block.ctypes.data
        for name, size in sizes.items():
            self[name] = address + 4 * start
            arrays.append(block[start : start + size])
            start += size
        return arrays

    def pack(self, names: Sequence[object]) -> bytes:
        """Pack the named arguments as 64-bit integers, for a compiled loop to read."""
        return struct.pack(f"{len(names)}q", *map(self.__getitem__, names))


def _take_block(size: int) -> np.ndarray:
    """Take the smallest free block that is at most twice `size`, or allocate a new one."""
    with _lock:
        while _released:
            _free.append(_released.popleft())
        candidates = [i for i, block in enumerate(_free) if size <= len(block) <= 2 * size]
        if candidates:
            return _free.pop(min(reversed(candidates), key=lambda i: len(_free[i])))
        while sum(map(len, _free)) > _MAX_FREE_BYTES:
            del _free[0]
    return np.empty(size + size // 8, np.uint8)  # so that it serves a slightly longer batch too
