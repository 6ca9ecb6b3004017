"""Opens compressed files and archives, and stops a decompression bomb by its ratio."""

import bz2
import copy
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

from keras_seq.data.checks import check_limit
from keras_seq.errors import InputError

MAX_RATIO, FREE_BYTES = 250, 1 << 25  # the ratio is not checked below FREE_BYTES
_PIECE = 1 << 20
_BUFFERED = 1 << 18  # bytes that may have been read from the disk, and not yet decompressed

MAX_FILES = 2_000_000
UNPACK_IT = "Unpack the archive, and give the folder."

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BY_MAGIC = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_LZMA_READ_SIZE = 4096  # bytes, which LZMA can expand to 30 MB

Files = Iterator[tuple[str, IO[bytes]]]


def check_ratio(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {FREE_BYTES >> 20} MiB and {MAX_RATIO} times its size, which "
            "is past the limit. If it is real data, give it without compression."
        )


@contextmanager
def damage_as_os_error() -> Iterator[None]:
    """`zipfile` and `tarfile` raise many kinds of error on a bad offset, size or name."""
    try:
        yield
    except InputError:
        raise
    except (MemoryError, OverflowError, ValueError, struct.error) as error:
        raise OSError(str(error) or "a size in it is impossible") from error


class _CountingFile(io.FileIO):
    """A file that counts the bytes read from it."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.size, self.bytes_read = os.fstat(self.fileno()).st_size, 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.bytes_read += count
        if self.size:  # a pipe has none
            self.bytes_read = min(self.bytes_read, self.size)
        return count


class _RatioMeter:
    def __init__(self, disk: _CountingFile) -> None:
        self._disk, self._bytes_out = disk, 0

    def read(self, stream: IO[bytes], size: int) -> bytes:
        """While the ratio looks too high, read ahead, so that a bomb is refused before parsing."""
        pieces: list[bytes] = []
        with damage_as_os_error():
            while piece := stream.read(_PIECE if pieces else size):
                pieces.append(piece)
                self._bytes_out += len(piece)
                if self._bytes_out <= max(_PIECE, MAX_RATIO * (self._disk.bytes_read - _BUFFERED)):
                    break
                check_ratio(str(self._disk.name), self._bytes_out, self._disk.bytes_read)
        return b"".join(pieces)


class _MeteredStream(io.RawIOBase):
    def __init__(self, stream: IO[bytes], meter: _RatioMeter) -> None:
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


class _MeteredTar(_MeteredStream):
    """Bytes that `tarfile` seeks past are decompressed too, so they count towards the ratio."""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        offset += self._position if whence == io.SEEK_CUR else 0
        if offset < self._position:  # to the target of a link, by starting again
            self._ahead, self._position = io.BytesIO(), self._stream.seek(0)
        while self._position < offset and self.read(min(offset - self._position, _PIECE)):
            pass
        return self._position


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *_TAR_ENDINGS))


def is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part != ".." and part.startswith((".", "__MACOSX")) for part in parts)


def open_members(path: Path) -> Files:
    """The file itself, or the files in it. Each stream is open until the next one."""
    if not is_archive(path.name) and path.suffix.lower() not in DECOMPRESSORS:
        with path.open("rb") as plain:
            yield str(path), plain
        return
    with _CountingFile(path) as disk, io.BufferedReader(disk) as file, damage_as_os_error():
        files: Files = iter([(str(path), file)])
        if is_archive(path.name):
            files = (_zip_members if path.suffix.lower() == ".zip" else _tar_members)(disk, file)
        meter = _RatioMeter(disk)
        for name, stream in files:
            decompress = DECOMPRESSORS.get(PurePosixPath(name).suffix.lower())
            source = decompress(stream) if decompress else stream
            yield name, io.BufferedReader(_MeteredStream(source, meter))


class _SmallReads(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return io.BytesIO(self._stream.read(min(len(buffer), _LZMA_READ_SIZE))).readinto(buffer)


def _zip_members(disk: _CountingFile, file: IO[bytes]) -> Files:
    with zipfile.ZipFile(file) as archive:
        check_limit(str(disk.name), len(archive.infolist()), MAX_FILES, "files", UNPACK_IT)
        check_ratio(str(disk.name), sum(x.file_size for x in archive.infolist()), disk.size)
        for name in sorted(archive.namelist(), key=PurePosixPath):
            if not name.endswith("/") and not is_hidden(name):
                with _open_zip_member(archive, archive.getinfo(name)) as stream:
                    yield f"{disk.name}/{name}", stream


def _open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` limits the output of one read only for deflate, and stated sizes may be false."""
    if member.compress_type == zipfile.ZIP_BZIP2:
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # that is the checksum of the decompressed data, and bzip2 has its own
        return bz2.open(archive.open(packed))
    if member.compress_type == zipfile.ZIP_LZMA:
        return io.BufferedReader(_SmallReads(archive.open(member)))
    return archive.open(member)


def _tar_members(disk: _CountingFile, file: IO[bytes]) -> Files:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    for magic, ending in _BY_MAGIC.items():  # a browser may unpack a .tar.gz and keep its name
        if start.startswith(magic) and start[257:262] != b"ustar":
            file = io.BufferedReader(_MeteredTar(DECOMPRESSORS[ending](file), _RatioMeter(disk)))
    with tarfile.open(fileobj=file, mode="r:") as tar:
        for count, member in enumerate(tar, 1):
            check_limit(str(disk.name), count, MAX_FILES, "files", UNPACK_IT)
            if not is_hidden(member.name) and (extracted := tar.extractfile(member)):
                yield f"{disk.name}/{member.name}", extracted
