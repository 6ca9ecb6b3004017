"""Reads two files line by line: sentences and their translations, or texts and their labels."""

import os
from collections.abc import Iterator
from typing import Any

from keras_seq.data.io.files import open_single_file, require_path
from keras_seq.data.io.lines import collect_lines, read_lines
from keras_seq.data.tables.memory import describe_data
from keras_seq.errors import InputError


def is_aligned(data: object) -> bool:
    """Whether `data` is two paths, of files with lines that belong together in order."""
    return (
        isinstance(data, list | tuple)
        and len(data) == 2
        and all(isinstance(item, str | os.PathLike) for item in data)
    )


def describe_pairs(data: Any) -> str:
    """A short name for `data` in a message."""
    return f"{data[0]} and {data[1]}" if is_aligned(data) else describe_data(data)


def read_aligned(paths: Any, encoding: str) -> Iterator[tuple[str, str, str]]:
    """Yield each line of the first file, the same line of the second, and its place."""
    names, sides = [], []
    hint = " Two strings are read as paths. To give one pair itself, put it in a list of pairs."
    for path in [require_path(x, hint) for x in paths]:
        with open_single_file(path) as (name, stream):
            names.append(name)
            sides.append(collect_lines(name, read_lines(name, stream, encoding, aligned=True)))
    shorter, longer = sorted(sides, key=len)
    if any(line.strip() for _, line in longer[len(shorter) :]):  # blank last lines shift nothing
        raise InputError(
            f"{names[0]} has {len(sides[0]):,} lines, and {names[1]} has {len(sides[1]):,}. "
            "Aligned files need the same number: look for a missing line, or a line break "
            "inside a text."
        )
    for (number, source), (_, target) in zip(*sides, strict=False):
        yield source, target, f"{names[0]}, line {number}"
