"""Writes a file or a folder beside its place, and renames it into place once it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_seq.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. If that fails, what was at `path` stays as it was."""
    partial = path.with_name(f".partial-{path.name}")
    old = path.with_name(f".old-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(partial)
        yield partial
        if partial.is_file():
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        elif path.exists():  # a folder cannot be renamed over another
            remove(old)
            path.rename(old)
        partial.replace(path)
        remove(old)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Make room on the disk or choose a folder that you may write to."
        ) from error
    finally:
        remove(partial)


def check_writable(option: str, path: Path, folder: bool) -> None:
    """Raise unless that folder, or else that file, could be written."""
    if path.is_dir() and not folder:
        raise InputError(f"{option}={path} is a folder. Give the name of a file.")
    places = (path, *path.parents) if folder else path.parents
    nearest = next(place for place in places if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"{option}={path} cannot be used: {nearest} is not a folder that you may write to. "
            f"Choose another {option}."
        )


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
