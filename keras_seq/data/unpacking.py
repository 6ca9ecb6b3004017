"""Opens compressed files and archives, and refuses those that swell far beyond any real data."""

import bz2
import gzip
import io
import lzma
import os
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from keras_seq.errors import InputError

MOST_RATIO, FREE_BYTES = 250, 1 << 25  # a file may unpack to so many times its size, or to that
MOST_FILES = 2_000_000

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BY_START = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_PIECE = 1 << 20
_BUFFERED = 1 << 18  # bytes that may have been read from the disk, and not yet decompressed

Files = Iterator[tuple[str, IO[bytes]]]


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *_TAR_ENDINGS))


def is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part != ".." and part.startswith((".", "__MACOSX")) for part in parts)


def unpacked(path: Path) -> Files:
    """The file itself, or the files in it. Each stream is open until the next one."""
    if not is_archive(path.name) and path.suffix.lower() not in DECOMPRESSORS:
        with path.open("rb") as plain:
            yield str(path), plain
        return
    with _Disk(path) as disk, io.BufferedReader(disk) as file, damage_reported():
        files: Files = iter([(str(path), file)])
        if is_archive(path.name):
            files = (_of_zip if path.suffix.lower() == ".zip" else _of_tar)(disk, file)
        meter = _Meter(disk)
        for name, stream in files:
            decompress = DECOMPRESSORS.get(PurePosixPath(name).suffix.lower())
            source = decompress(stream) if decompress else stream
            yield name, io.BufferedReader(_Metered(source, meter))


def check_zip(name: str, archive: zipfile.ZipFile, size: int) -> None:
    """By its directory, since `zipfile` gives no more of a file than that says."""
    _check_count(name, len(archive.infolist()))
    _check_ratio(name, sum(member.file_size for member in archive.infolist()), size)


@contextmanager
def damage_reported() -> Iterator[None]:
    """`zipfile` and `tarfile` pass on whatever an impossible offset, size or name raises."""
    try:
        yield
    except InputError:
        raise
    except (MemoryError, OverflowError, ValueError, struct.error) as error:
        raise OSError(str(error) or "a size in it is impossible") from error


class _Disk(io.FileIO):
    """Counts what is read of it."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.size, self.taken = os.fstat(self.fileno()).st_size, 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.taken = min(self.taken + count, self.size or self.taken + count)  # a pipe has no size
        return count


class _Meter:
    def __init__(self, disk: _Disk) -> None:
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
                _check_ratio(str(self._disk.name), self._given, self._disk.taken)
        return b"".join(pieces)


class _Metered(io.RawIOBase):
    def __init__(self, stream: IO[bytes], meter: _Meter) -> None:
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


class _MeteredTar(_Metered):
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


def _of_zip(disk: _Disk, file: IO[bytes]) -> Files:
    with zipfile.ZipFile(file) as archive:
        check_zip(str(disk.name), archive, disk.size)
        for name in sorted(archive.namelist(), key=PurePosixPath):
            if not name.endswith("/") and not is_hidden(name):
                with archive.open(name) as stream:
                    yield f"{disk.name}/{name}", stream


def _of_tar(disk: _Disk, file: IO[bytes]) -> Files:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    for magic, ending in _BY_START.items():  # a browser may unpack a .tar.gz and keep its name
        if start.startswith(magic) and start[257:262] != b"ustar":
            file = io.BufferedReader(_MeteredTar(DECOMPRESSORS[ending](file), _Meter(disk)))
    with tarfile.open(fileobj=file, mode="r:") as tar:
        for count, member in enumerate(tar, 1):
            _check_count(str(disk.name), count)
            if not is_hidden(member.name) and (extracted := tar.extractfile(member)):
                yield f"{disk.name}/{member.name}", extracted


def _check_count(name: str, files: int) -> None:
    if files > MOST_FILES:
        raise InputError(
            f"{name} is past the limit of {MOST_FILES:,} files in an archive. Unpack it, and give "
            "the folder."
        )


def _check_ratio(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MOST_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {FREE_BYTES >> 20} MiB and {MOST_RATIO} times its size, which "
            "is past the limit. If it is real data, give it without compression."
        )
