"""Streams the numbered lines of a text file. Only \\n, \\r\\n and \\r end a line."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any, TypeAlias, TypeVar

from keras_seq.data.files import only_file
from keras_seq.data.text import decode
from keras_seq.errors import InputError

MOST_LINE = 10_000_000  # characters
MOST_HELD = 2_000_000_000  # characters of a file that is needed whole
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 2_000_000

Item = TypeVar("Item")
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


def held_lines(name: str, lines: Lines) -> list[tuple[int, str]]:
    held, size = [], 0
    for number, line in lines:
        held.append((number, line))
        if (size := size + len(line) + 100) > MOST_HELD:  # a line has a cost of its own
            raise InputError(
                f"{name}, line {number}: the file is past the limit of {MOST_HELD:,} characters, "
                "with 100 counted for each line. Use a part of it."
            )
    return held


def peeked(items: Iterable[tuple[int, Item]]) -> tuple[list[tuple[int, Item]], Iterator[Any]]:
    """The first lines or rows, and all of them."""
    rest, first, size = iter(items), [], 0
    for item in islice(rest, _SAMPLE_ROWS):
        first.append(item)
        if (size := size + len(str(item[1]))) > _SAMPLE_CHARACTERS:
            break
    return first, chain(first, rest)


def _check_length(name: str, number: int, line: str) -> None:
    if len(line) > MOST_LINE:
        raise InputError(
            f"{name}, line {number}: this line is past the limit of {MOST_LINE:,} characters. "
            "Check that the file has one record a line."
        )
