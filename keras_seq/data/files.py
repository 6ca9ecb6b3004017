"""Turns a path into the files that it holds: a file, a folder or an archive, compressed or not."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from keras_seq.data.storage import replacing
from keras_seq.data.unpacking import DECOMPRESSORS, is_archive, is_hidden, unpacked
from keras_seq.errors import InputError

TABLE_ENDINGS = {".csv", ".tsv", ".json", ".jsonl", ".ndjson"}

_ABOUT = re.compile(r"(?i:readme(-.*)?|licen[cs]e|_about|desktop\.ini|thumbs\.db)|LICEN[CS]E-.*")
_SPLIT_NAMES = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
_NOT_TEXT = (".xls", ".xlsx", ".ods", ".parquet")
_PIECE = 1 << 22
_UNREADABLE = (
    OSError,
    EOFError,
    KeyError,  # a link in a tar that leads nowhere
    RuntimeError,  # a zip with a password or an unknown method
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def existing(path: str | os.PathLike[str], hint: str = "") -> Path:
    expanded = os.path.expanduser(path)  # noqa: PTH111 - Path raises on text that is no path
    if not os.path.exists(expanded):  # noqa: PTH110
        shown = os.fspath(path)[:200]
        raise InputError(f"There is no file or folder {shown!r}. Check the path.{hint}")
    return Path(expanded)


def open_files(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file's name and its decompressed stream, which is open until the next one.

    Folders and zips go in the order of the names, tars in their own. Hidden entries are skipped.
    """
    with reading(str(path)):
        for file in folder_files(path) if path.is_dir() else [path]:
            with reading(str(file)):
                yield from unpacked(file)


@contextmanager
def only_file(path: str | os.PathLike[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and stream of a file, or of the one file in a folder or an archive."""
    found = existing(path)
    names = [name for name, _ in open_files(found)] if holds_files(found) else [str(found)]
    names = [name for name in names if len(names) == 1 or not is_about(name)]
    if len(names) != 1:
        raise InputError(
            f"{path} holds {len(names):,} files, and one is needed. Unpack it if it is an archive, "
            "and give the file itself."
        )
    for name, stream in open_files(found):
        if name == names[0]:
            with reading(name):
                yield name, stream


def holds_files(path: Path) -> bool:
    return path.is_dir() or is_archive(path.name)


def is_about(name: str) -> bool:
    """Whether the file describes the data, and is no part of it."""
    file = PurePosixPath(name).name
    return bool(_ABOUT.fullmatch(file.partition(".")[0]) or _ABOUT.fullmatch(file))


def names_splits(names: Iterable[str]) -> bool:
    """Whether these files or folders are such as train and test, and so no classes."""
    return len({word for x in names for word in re.split(r"[\W_]", x.lower())} & _SPLIT_NAMES) > 1


def uncompressed_name(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def text_ending(name: str) -> str:
    """The ending of a file that is to be read as text, without that of its compression."""
    if (ending := uncompressed_name(name).suffix.lower()) in _NOT_TEXT:
        raise InputError(f"{name} is not a text file. Save it as CSV, or give a DataFrame of it.")
    return ending


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that takes the place of `path` once it is whole, compressed as its ending says."""
    ending = path.suffix.lower()
    level = {"compresslevel": 4} if ending == ".gz" else {}  # a third of the time of level 9
    with replacing(path) as partial, DECOMPRESSORS.get(ending, open)(partial, "wb", **level) as to:
        yield to


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure to read `name` as the user's to mend."""
    try:
        yield
    except BrokenPipeError:  # only writing gives it, so it is the caller's output that was closed
        raise
    except _UNREADABLE as error:
        raise InputError(
            f"Cannot read {name}: {error}. Check that the file is whole, that you may read it, "
            "and that its ending matches its format."
        ) from error


def read_pieces(name: str, stream: IO[bytes], most: int, remedy: str) -> Iterator[bytes]:
    """The whole of a stream that may have `most` bytes."""
    size = 0
    with reading(name):
        while piece := stream.read(_PIECE):
            if (size := size + len(piece)) > most:
                raise InputError(f"{name} is past the limit of {most >> 20:,} MiB. {remedy}")
            yield piece


def folder_files(folder: Path) -> Iterator[Path]:
    """The files at any depth, in the order of their names. Hidden entries are skipped."""
    for entry in sorted(folder.iterdir()):
        # A link to a folder that is already being read would never end.
        loops = entry.is_symlink() and folder.resolve().is_relative_to(os.path.realpath(entry))
        if not is_hidden(entry.name) and not loops:
            with reading(str(entry)):
                if entry.is_fifo() or entry.is_char_device():  # reading it might never end
                    raise InputError(f"{entry} is no ordinary file. Move it out of the folder.")
                yield from folder_files(entry) if entry.is_dir() else [entry]
