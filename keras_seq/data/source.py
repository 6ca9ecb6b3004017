"""The files of one set of data, by name, for formats in which one file refers to another."""

import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from keras_seq.data.files import (
    folder_files,
    holds_files,
    only_file,
    open_files,
    read_pieces,
    reading,
)
from keras_seq.data.scratch import Scratch
from keras_seq.errors import InputError

MOST_FILE, MOST_ARCHIVE = 1 << 28, 1 << 33  # bytes, decompressed


class Source:
    """A file or a folder. Names are relative to the data's folder, and never lead out of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = path if holds_files(path) else path.parent
        self._real_root = os.path.realpath(self._root)
        self.names = self._listed() if holds_files(path) else [path.name]

    def _listed(self) -> list[str]:
        with reading(str(self.path)):
            return [file.relative_to(self._root).as_posix() for file in folder_files(self.path)]

    def selected(self, pattern: str | None) -> list[str]:
        if pattern is None or not holds_files(self.path):
            return self.names
        names = [name for name in self.names if matches(name, pattern)]
        if self.names and not names:
            raise InputError(
                f"files={pattern!r} matches nothing in {self.path}. Its files have names such as "
                f"{self.names[len(self.names) // 2]!r}."
            )
        return names

    def place(self, name: str) -> str:
        return str(self._root / name)

    def has(self, name: str) -> bool:
        """Whether this is a file inside the data's folder, once links are followed."""
        path = self._root / name
        # Path.is_file raises on a name that is too long.
        return os.path.isfile(path) and path.resolve().is_relative_to(self._real_root)  # noqa: PTH113

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        with only_file(self._root / name) as (_, stream):
            yield stream

    def head(self, name: str, size: int) -> bytes:
        with self.open(name) as stream:
            return stream.read(size)

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return b"".join(_pieces(self.place(name), stream))


class Archive(Source):
    """Decompressed once into a temporary file, since going back in a tar.xz starts it again."""

    def _listed(self) -> list[str]:
        self._bytes = Scratch(np.uint8)
        self._spans: dict[str, tuple[int, int]] = {}
        for place, stream in open_files(self.path):
            start = len(self._bytes)
            for piece in _pieces(place, stream):
                self._bytes.append(np.frombuffer(piece, np.uint8))
            name = posixpath.normpath(place.removeprefix(f"{self.path}/"))
            self._spans[name] = start, len(self._bytes)
            if len(self._bytes) > MOST_ARCHIVE:
                raise InputError(
                    f"{self.path} is past the limit of {MOST_ARCHIVE >> 30} GiB in an archive. "
                    "Unpack it, and give the folder."
                )
        return sorted(self._spans, key=PurePosixPath)  # the order of the same files in a folder

    def place(self, name: str) -> str:
        return f"{self.path}/{name}"

    def has(self, name: str) -> bool:
        return name in self._spans

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        yield io.BytesIO(self.read(name))

    def head(self, name: str, size: int) -> bytes:
        start, stop = self._spans[name]
        return self._bytes.read(start, min(stop, start + size)).tobytes()

    def read(self, name: str) -> bytes:
        return self.head(name, MOST_FILE)


def matches(name: str, pattern: str) -> bool:
    """A pattern may start in any folder, since an archive often wraps its files in one."""
    wanted = posixpath.normpath(pattern)
    forms = (wanted, f"*/{wanted}", f"{wanted}/*", f"*/{wanted}/*")
    return any(fnmatchcase(name, form) for form in forms)


def open_source(path: Path) -> Source:
    return Archive(path) if holds_files(path) and not path.is_dir() else Source(path)


def _pieces(place: str, stream: IO[bytes]) -> Iterator[bytes]:
    remedy = "Split it. JSON lines and CSV may be larger if they are not in an archive."
    return read_pieces(place, stream, MOST_FILE, remedy)
