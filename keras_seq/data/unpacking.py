"""Opens compressed files and archives, one file at a time."""

import bz2
import copy
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from keras_seq.data.metering import Disk, Meter, Metered, MeteredTar, check_ratio, damage_reported
from keras_seq.errors import InputError

MOST_FILES = 2_000_000

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_BY_START = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_SIP = 4096  # bytes, which LZMA can make 30 MB of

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
    with Disk(path) as disk, io.BufferedReader(disk) as file, damage_reported():
        files: Files = iter([(str(path), file)])
        if is_archive(path.name):
            files = (_of_zip if path.suffix.lower() == ".zip" else _of_tar)(disk, file)
        meter = Meter(disk)
        for name, stream in files:
            decompress = DECOMPRESSORS.get(PurePosixPath(name).suffix.lower())
            source = decompress(stream) if decompress else stream
            yield name, io.BufferedReader(Metered(source, meter))


class _Sips(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return io.BytesIO(self._stream.read(min(len(buffer), _SIP))).readinto(buffer)


def _of_zip(disk: Disk, file: IO[bytes]) -> Files:
    with zipfile.ZipFile(file) as archive:
        _check_count(str(disk.name), len(archive.infolist()))
        check_ratio(str(disk.name), sum(x.file_size for x in archive.infolist()), disk.size)
        for name in sorted(archive.namelist(), key=PurePosixPath):
            if not name.endswith("/") and not is_hidden(name):
                with _member(archive, archive.getinfo(name)) as stream:
                    yield f"{disk.name}/{name}", stream


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` bounds what it decompresses at once only for deflate, and a directory may lie."""
    if member.compress_type == zipfile.ZIP_BZIP2:
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # which is of the result. bzip2 has its own
        return bz2.open(archive.open(packed))
    stream = archive.open(member)
    return io.BufferedReader(_Sips(stream)) if member.compress_type == zipfile.ZIP_LZMA else stream


def _of_tar(disk: Disk, file: IO[bytes]) -> Files:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    for magic, ending in _BY_START.items():  # a browser may unpack a .tar.gz and keep its name
        if start.startswith(magic) and start[257:262] != b"ustar":
            file = io.BufferedReader(MeteredTar(DECOMPRESSORS[ending](file), Meter(disk)))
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
