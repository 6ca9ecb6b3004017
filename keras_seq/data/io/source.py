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

from keras_seq.data.checks import check_bytes
from keras_seq.data.io import files
from keras_seq.data.io.archives import UNPACK_IT
from keras_seq.data.io.lines import collect_lines, read_lines
from keras_seq.data.io.scratch import Scratch
from keras_seq.errors import InputError

MAX_FILE, MAX_ARCHIVE = 1 << 28, 1 << 33  # bytes, decompressed
CHOOSE_FILES = "Choose a part of it with the files option."


class Source:
    """A file or a folder. Names are relative to the data's folder, and never lead out of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = path if files.is_container(path) else path.parent
        self._real_root = os.path.realpath(self._root)
        self.names = self._list_names() if files.is_container(path) else [path.name]

    def _list_names(self) -> list[str]:
        with files.report_read_errors(str(self.path)):
            return [file.relative_to(self._root).as_posix() for file in files.list_files(self.path)]

    def select(self, pattern: str | None) -> list[str]:
        if pattern is None or not files.is_container(self.path):
            return self.names
        names = [name for name in self.names if matches_pattern(name, pattern)]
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
        with files.open_single_file(self._root / name) as (_, stream):
            yield stream

    def head(self, name: str, size: int) -> bytes:
        with self.open(name) as stream:
            return stream.read(size)

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return b"".join(_read_pieces(self.place(name), stream))

    def read_lines(self, name: str, encoding: str) -> list[str]:
        place = self.place(name)
        with self.open(name) as stream:
            return [line for _, line in collect_lines(place, read_lines(place, stream, encoding))]


class Archive(Source):
    """Decompressed once into a temporary file, since going back in a tar.xz starts it again."""

    def _list_names(self) -> list[str]:
        self._bytes = Scratch(np.uint8)
        self._spans: dict[str, tuple[int, int]] = {}
        for place, stream in files.open_files(self.path):
            start = len(self._bytes)
            for piece in _read_pieces(place, stream):
                self._bytes.append(np.frombuffer(piece, np.uint8))
            name = posixpath.normpath(place.removeprefix(f"{self.path}/"))
            self._spans[name] = start, len(self._bytes)
            check_bytes(str(self.path), len(self._bytes), MAX_ARCHIVE, UNPACK_IT)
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
        return self.head(name, MAX_FILE)


def matches_pattern(name: str, pattern: str) -> bool:
    """A pattern may start in any folder, since an archive often wraps its files in one."""
    wanted = posixpath.normpath(pattern)
    forms = (wanted, f"*/{wanted}", f"{wanted}/*", f"*/{wanted}/*")
    return any(fnmatchcase(name, form) for form in forms)


def open_source(path: Path) -> Source:
    return Archive(path) if files.is_container(path) and not path.is_dir() else Source(path)


def _read_pieces(place: str, stream: IO[bytes]) -> Iterator[bytes]:
    remedy = "Split it. JSON lines and CSV may be larger if they are not in an archive."
    return files.read_pieces(place, stream, MAX_FILE, remedy)
