"""Streams that stop once a compressed file has swollen far beyond any real data."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from keras_seq.errors import InputError

MOST_RATIO, FREE_BYTES = 250, 1 << 25  # a file may unpack to so many times its size, or to that
_PIECE = 1 << 20
_BUFFERED = 1 << 18  # bytes that may have been read from the disk, and not yet decompressed


def check_ratio(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MOST_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {FREE_BYTES >> 20} MiB and {MOST_RATIO} times its size, which "
            "is past the limit. If it is real data, give it without compression."
        )


@contextmanager
def damage_reported() -> Iterator[None]:
    """`zipfile` and `tarfile` pass on whatever an impossible offset, size or name raises."""
    try:
        yield
    except InputError:
        raise
    except (MemoryError, OverflowError, ValueError, struct.error) as error:
        raise OSError(str(error) or "a size in it is impossible") from error


class Disk(io.FileIO):
    """Counts what is read of it."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.size, self.taken = os.fstat(self.fileno()).st_size, 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.taken = min(self.taken + count, self.size or self.taken + count)  # a pipe has no size
        return count


class Meter:
    def __init__(self, disk: Disk) -> None:
        self._disk, self._given = disk, 0

    def read(self, stream: IO[bytes], size: int) -> bytes:
        """Reads ahead while the ratio may be too high, so that a refusal waits for no parser."""
        pieces: list[bytes] = []
        with damage_reported():
            while piece := stream.read(_PIECE if pieces else size):
                pieces.append(piece)
                self._given += len(piece)
                if self._given <= max(_PIECE, MOST_RATIO * (self._disk.taken - _BUFFERED)):
                    break
                check_ratio(str(self._disk.name), self._given, self._disk.taken)
        return b"".join(pieces)


class Metered(io.RawIOBase):
    def __init__(self, stream: IO[bytes], meter: Meter) -> None:
        self._stream, self._meter = stream, meter
        self._ahead, self._position = io.BytesIO(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._ahead.readinto(buffer)):
            self._ahead = io.BytesIO(self._meter.read(self._stream, min(len(buffer), _PIECE)))
            count = self._ahead.readinto(buffer)
        self._position += count
        return count


class MeteredTar(Metered):
    """What `tarfile` skips has to be decompressed all the same, so it counts."""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += self._position if whence == io.SEEK_CUR else 0
        if offset < self._position:  # to the target of a link, by starting again
            self._ahead, self._position = io.BytesIO(), self._stream.seek(0)
        while self._position < offset and self.read(min(offset - self._position, _PIECE)):
            pass
        return self._position
