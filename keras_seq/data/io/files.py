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

from keras_seq.data.checks import check_bytes
from keras_seq.data.io.archives import DECOMPRESSORS, is_archive, is_hidden, open_members
from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError

WORKBOOK_ENDINGS = {".xlsx", ".xlsm", ".xls", ".ods"}
BINARY_TABLE_ENDINGS = WORKBOOK_ENDINGS | {".parquet"}
TABLE_ENDINGS = {".csv", ".tsv", ".json", ".jsonl", ".ndjson"} | BINARY_TABLE_ENDINGS

_README = re.compile(r"(?i:readme(-.*)?|licen[cs]e|_about|desktop\.ini|thumbs\.db)|LICEN[CS]E-.*")
_SPLIT_NAMES = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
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


def require_path(path: str | os.PathLike[str], hint: str = "") -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{path!r:.60} is not a path. Give the name of a file or a folder.{hint}")
    expanded = os.path.expanduser(path)  # noqa: PTH111 - Path raises on text that is no path
    if not os.path.exists(expanded):  # noqa: PTH110
        shown = os.fspath(path)[:200]
        raise InputError(f"There is no file or folder {shown!r}. Check the path.{hint}")
    return Path(expanded)


def open_files(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each file's name and its decompressed stream, which is open until the next one.

    Folders and zips go in the order of the names, tars in their own. Hidden entries are skipped.
    """
    with report_read_errors(str(path)):
        for file in list_files(path) if path.is_dir() else [path]:
            with report_read_errors(str(file)):
                yield from open_members(file)


@contextmanager
def open_single_file(path: str | os.PathLike[str]) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and stream of a file, or of the one file in a folder or an archive."""
    root = require_path(path)
    names = list_data_files(root)
    if len(names) != 1:
        raise InputError(
            f"{path} holds {len(names):,} files, and one is needed. Unpack it if it is an archive, "
            "and give the file itself."
        )
    for name, stream in open_files(root):
        if name == names[0]:
            with report_read_errors(name):
                yield name, stream


def list_data_files(path: Path) -> list[str]:
    """The names that `open_files` gives. A README or a licence counts only if it is alone."""
    names = [name for name, _ in open_files(path)] if is_container(path) else [str(path)]
    return [name for name in names if len(names) == 1 or not is_readme(name)]


def is_container(path: Path) -> bool:
    return path.is_dir() or is_archive(path.name)


def is_readme(name: str) -> bool:
    """Whether this is a README, a licence or a similar file that holds no data."""
    file = PurePosixPath(name).name
    return bool(_README.fullmatch(file.partition(".")[0]) or _README.fullmatch(file))


def are_split_names(names: Iterable[str]) -> bool:
    """Whether files or folders have names such as train and test, which are not classes."""
    return len({word for x in names for word in re.split(r"[\W_]", x.lower())} & _SPLIT_NAMES) > 1


def uncompressed_name(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def file_ending(name: str) -> str:
    """The ending in lower case, ignoring compression: .csv for a.CSV.gz."""
    return uncompressed_name(name).suffix.lower()


@contextmanager
def open_for_writing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that replaces `path` atomically, compressed as the path's ending says."""
    ending = path.suffix.lower()
    level = {"compresslevel": 4} if ending == ".gz" else {}  # a third of the time of level 9
    open_file = DECOMPRESSORS.get(ending, open)
    with atomic_write(path) as partial, open_file(partial, "wb", **level) as out:
        yield out


@contextmanager
def report_read_errors(name: str) -> Iterator[None]:
    """Turn a failure to read `name` into an `InputError`."""
    try:
        yield
    except BrokenPipeError:  # only writing gives it, so it is the caller's output that was closed
        raise
    except _UNREADABLE as error:
        raise InputError(
            f"Cannot read {name}: {error}. Check that the file is whole, that you may read it, "
            "and that its ending matches its format."
        ) from error


def read_pieces(name: str, stream: IO[bytes], max_bytes: int, remedy: str) -> Iterator[bytes]:
    """Yield the whole stream in pieces, and raise if it is longer than `max_bytes`."""
    size = 0
    with report_read_errors(name):
        while piece := stream.read(_PIECE):
            size += len(piece)
            check_bytes(name, size, max_bytes, remedy)
            yield piece


def list_files(folder: Path) -> Iterator[Path]:
    """The files at any depth, in the order of their names. Hidden entries are skipped."""
    for entry in sorted(folder.iterdir()):
        # A link to a folder that is already being read would never end.
        loops = entry.is_symlink() and folder.resolve().is_relative_to(os.path.realpath(entry))
        if not is_hidden(entry.name) and not loops:
            with report_read_errors(str(entry)):
                if entry.is_fifo() or entry.is_char_device():  # reading it might never end
                    raise InputError(f"{entry} is no ordinary file. Move it out of the folder.")
                yield from list_files(entry) if entry.is_dir() else [entry]
