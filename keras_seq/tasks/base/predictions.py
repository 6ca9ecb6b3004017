"""What `keras-seq predict` gives a task, and the table that it gets back."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from keras_seq.data.io.files import open_single_file
from keras_seq.errors import InputError

Item = TypeVar("Item")


@dataclass(frozen=True)
class PredictionSource:
    paths: Sequence[Path]  # which exist; none for standard input

    def single(self) -> Path | IO[bytes]:
        """The one path, or standard input."""
        if len(self.paths) > 1:
            raise InputError("This run predicts for one file at a time. Give one.")
        return self.paths[0] if self.paths else sys.stdin.buffer

    @contextmanager
    def open(self) -> Iterator[tuple[str, IO[bytes]]]:
        """The name and the decompressed bytes of the one file, or of standard input."""
        if isinstance(source := self.single(), Path):
            with open_single_file(source) as opened:
                yield opened
        else:
            yield "standard input", source


class Predictions(NamedTuple):
    """Printed as CSV or as JSON lines. In CSV, a cell that is a list is joined with "|"."""

    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]  # may be lazy, so that a file of any size streams
    text_column: str | None = None  # print only this column, one line a row, in place of CSV
    keeps_input: bool = False  # each row has a last item: a dict of the input's cells to add


def in_chunks(
    items: Iterable[Item],
    max_items: int,
    max_size: float = float("inf"),
    size: Callable[[Item], int] = lambda item: 0,
) -> Iterator[list[Item]]:
    """Lists to predict at once. Each ends at `max_items`, or once its size passes `max_size`."""
    chunk: list[Item] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == max_items or total > max_size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
