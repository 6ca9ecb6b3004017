"""An array of any size that grows in a temporary file instead of in memory."""

import tempfile
import threading
import weakref

import numpy as np
from numpy.typing import DTypeLike

from keras_seq.errors import InputError


class Scratch:
    """Thread-safe. The file has no name, so it disappears when the process ends."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(max_size=1 << 25)  # noqa: SIM115
        self._lock = threading.Lock()
        self._length = 0
        self.close = weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def append(self, values: np.ndarray) -> int:
        """Return the index of the first value that was appended."""
        raw = np.ascontiguousarray(values, self._dtype).view(np.uint8)
        with self._lock:
            start = self._length
            try:
                self._file.seek(start * self._dtype.itemsize)
                self._file.write(raw.data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot write working data to {tempfile.gettempdir()}: {error}. "
                    "Make room there, or set TMPDIR to another folder."
                ) from error
            self._length += len(values)
        return start

    def read(self, start: int, stop: int) -> np.ndarray:
        values = np.empty(max(0, min(stop, self._length) - start), self._dtype)
        with self._lock:
            self._file.seek(start * self._dtype.itemsize)
            self._file.readinto(values.view(np.uint8).data)
        return values
