"""Atomic writes: a file or a folder is written under a temporary name, and then renamed."""

import errno
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_seq.errors import InputError

_DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Explain a disk that refuses a write. TensorFlow and HDF5 say so only in their text."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if cause := next((x for x in map(os.strerror, _DISK_ERRORS) if x in str(error)), None):
            raise _write_error(path, cause) from error
        raise


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a path to write to. If that fails, what was at `path` stays as it was.

    A folder takes two renames. A kill between them leaves the earlier one under another name,
    where `find_stored` finds it, and from where the next call puts it back.
    """
    partial = path.with_name(f".partial-{path.name}")
    try:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _clean_up(path, partial)
            with report_write_errors(path):
                yield partial
            if partial.is_file():
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
            elif os.path.lexists(path):  # a folder cannot be renamed over another
                path.rename(_old_copy(path))
            partial.replace(path)
        finally:
            with suppress(OSError):  # it would hide the first error, or a write that succeeded
                _clean_up(path, partial)
    except OSError as error:
        raise _write_error(path, error.strerror or str(error)) from error


def find_stored(path: Path) -> Path:
    """`path`, or its earlier copy if `atomic_write` was cut short between its two renames."""
    old = _old_copy(path)
    return old if os.path.lexists(old) and not os.path.lexists(path) else path


def _old_copy(path: Path) -> Path:
    return path.parent / f".old-{path.name}"


def _clean_up(path: Path, partial: Path) -> None:
    """Leave only `path`. Nothing is deleted while a copy has yet to be put back there."""
    old = _old_copy(path)
    if find_stored(path) == old:
        old.rename(path)
    _delete(partial)
    if os.path.lexists(old):
        old.rename(partial)  # so that a half-deleted copy is never taken for a whole one
        _delete(partial)


def _write_error(path: Path, cause: str) -> InputError:
    kept = find_stored(path)
    moved = f", and is now in {kept}: rename that to {path.name}" if kept != path else ""
    return InputError(
        f"Cannot write {path}: {cause}. What was stored before is whole{moved}. Make room on the "
        "disk or choose a folder that you may write to."
    )


def check_zip(archive: Path) -> None:
    """Raise `BadZipFile` unless each member has its checksum, which a partial read skips."""
    try:
        with zipfile.ZipFile(archive) as opened:
            damaged = opened.testzip()
    except FileNotFoundError:
        raise
    except Exception as error:  # a flipped bit can name any compression method, or a password
        raise zipfile.BadZipFile(f"The archive is damaged ({error}).") from error
    if damaged:
        raise zipfile.BadZipFile(f"Its {damaged} is damaged.")


def check_writable(option: str, path: Path, folder: bool) -> None:
    """Raise unless `path` could be written: as a folder if `folder`, else as a file."""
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
    """Delete a file or a folder, and any earlier copy that would otherwise take its place."""
    _delete(_old_copy(path))
    _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
