"""Streams the numbered lines of a text file. Only \\n, \\r\\n and \\r end a line."""

import os
from collections.abc import Iterable, Iterator
from typing import IO, TypeAlias

from keras_seq.data.files import only_file
from keras_seq.data.text import decode
from keras_seq.errors import InputError

MOST_LINE = 10_000_000  # characters

Lines: TypeAlias = Iterable[tuple[int, str]]


def read_lines(
    name: str, stream: IO[bytes], encoding: str, aligned: bool = False
) -> Iterator[tuple[int, str]]:
    """`aligned` is as for `decode`."""
    number, rest = 1, ""
    for piece in decode(name, stream, encoding, aligned):
        *ended, rest = (rest + piece).split("\n")
        for line in ended:
            _check_length(name, number, line)
            yield number, line
            number += 1
        _check_length(name, number, rest)
    if rest:
        yield number, rest


def file_lines(path: str | os.PathLike[str], encoding: str) -> Iterator[tuple[int, str]]:
    with only_file(path) as (name, stream):
        yield from read_lines(name, stream, encoding)


def _check_length(name: str, number: int, line: str) -> None:
    if len(line) > MOST_LINE:
        raise InputError(
            f"{name}, line {number}: this line is past the limit of {MOST_LINE:,} characters. "
            "Check that the file has one record a line."
        )
