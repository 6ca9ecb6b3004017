"""Sets up a command's output, so that any text can be written and a failure names its cause."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import IO, Any

from keras_seq.errors import InputError


@contextmanager
def command_output() -> Iterator[None]:
    """Files and pipes get UTF-8, where Windows would choose a code page that lacks most scripts."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if not isinstance(stdout := sys.stdout, io.TextIOWrapper):  # as in a notebook
        yield
        return
    checked = io.TextIOWrapper(
        _CheckedOutput(stdout.buffer),
        stdout.encoding,
        stdout.errors,
        line_buffering=stdout.line_buffering,
        write_through=True,
    )
    try:
        with checked, redirect_stdout(checked):  # closing flushes, while an error can be reported
            yield
    except BrokenPipeError:
        try:
            sys.stderr.flush()
        except OSError:  # it went into the same pipe
            _discard(sys.stderr)
        raise


def _discard(stream: IO[Any]) -> None:
    """Drop what a failed stream still holds, or Python fails again on flushing it at its exit."""
    with suppress(io.UnsupportedOperation), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


class _CheckedOutput(io.BufferedIOBase):
    """Raises `BrokenPipeError` or `InputError`, which no reader takes for a fault of its file."""

    name = "<stdout>"

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._output.isatty()

    def fileno(self) -> int:
        return self._output.fileno()

    def write(self, data: Any) -> int:
        with self._explain_errors():
            return self._output.write(data)

    def flush(self) -> None:
        with self._explain_errors():
            self._output.flush()

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _discard(self._output)
            if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows gives EINVAL for a closed pipe
                raise BrokenPipeError(*error.args) from error
            raise InputError(
                f"Cannot write the output: {error.strerror or error}. Make room on the disk, or "
                "send the output elsewhere."
            ) from error
