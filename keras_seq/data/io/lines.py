"""Decodes a text file, and streams its numbered lines. Only \\n, \\r\\n and \\r end a line."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any, TypeAlias, TypeVar, cast

from keras_seq.data.checks import check_limit
from keras_seq.data.io.archives import is_archive
from keras_seq.data.io.files import open_single_file, report_read_errors
from keras_seq.errors import InputError

MAX_LINE = 10_000_000  # characters
MAX_HELD = 2_000_000_000  # characters of a file that is needed whole
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 2_000_000
_PIECE = 1 << 22  # bytes
_MAX_STRAYS = 10  # lone \r for each \n. A file that ends its lines in \r may have \n in a cell

Item = TypeVar("Item")
Lines: TypeAlias = Iterable[tuple[int, str]]
Blocks: TypeAlias = Iterable[tuple[int, str]]  # each ends in \n


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), codecs.lookup(encoding).name)  # None is no encoding here
    except (LookupError, TypeError) as error:
        raise InputError(
            f"encoding={encoding!r} is not a text encoding that Python knows. "
            "Try 'utf-8', 'utf-16', 'cp1252' or 'latin-1'."
        ) from error


def decode(
    name: str, stream: IO[bytes], encoding: str, aligned: bool = False, errors: str = "strict"
) -> Iterator[str]:
    """The stream's text in pieces, with every line ending in \\n.

    With `aligned`, lines are those that `wc -l` counts: a lone \\r becomes a space, unless it is
    how this file ends its lines.
    """
    check_encoding(encoding)
    if is_archive(name):
        raise InputError(f"{name} is an archive inside an archive. Unpack the outer one.")
    characters = codecs.getincrementaldecoder(encoding)(errors)
    decoder = io.IncrementalNewlineDecoder(characters, translate=not aligned)
    lone = ""  # what a lone \r stands for, once a line end has shown it
    line, first, raw = 1, True, b"?"
    while raw:
        with report_read_errors(name):
            raw = stream.read(_PIECE)
        try:
            piece = decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "replace").count("\n")
            raise InputError(
                f"{name}, line {line}: this is not {encoding} text. If the file is text, set "
                "encoding to how it was saved, such as 'cp1252' or 'utf-16'. If it is binary, "
                "leave it out."
            ) from error
        if aligned:
            piece = piece.replace("\r\n", "\n")
            returns, feeds = piece.count("\r"), piece.count("\n")
            if not lone and returns + feeds:
                lone = "\n" if returns > _MAX_STRAYS * feeds else " "
            piece = piece.replace("\r", lone)
        if "\0" in piece:
            line += piece.count("\n", 0, piece.index("\0"))
            raise InputError(
                f"{name}, line {line}: this holds a NUL, so it is binary and not text. Leave the "
                "file out or, if it was saved as UTF-16, set encoding to 'utf-16-le'."
            )
        yield piece.removeprefix("\ufeff") if first else piece
        line, first = line + piece.count("\n"), first and not piece


def read_blocks(
    name: str, stream: IO[bytes], encoding: str, aligned: bool = False, errors: str = "strict"
) -> Blocks:
    """Yield many whole lines at a time, with the first's number. See `decode` for `aligned`."""
    number, rest = 1, ""
    for piece in decode(name, stream, encoding, aligned, errors):
        if len(rest) + len(piece.partition("\n")[0]) > MAX_LINE:
            raise InputError(
                f"{name}, line {number}: this line is past the limit of {MAX_LINE:,} characters. "
                "Check that the file has one record a line."
            )
        text, end, rest = (rest + piece).rpartition("\n")
        if end:
            yield number, text + end
            number += text.count("\n") + 1
    if rest:
        yield number, rest + "\n"


def split_blocks(blocks: Blocks) -> Iterator[tuple[int, str]]:
    for number, text in blocks:
        yield from enumerate(text[:-1].split("\n"), number)


def read_lines(
    name: str, stream: IO[bytes], encoding: str, aligned: bool = False, errors: str = "strict"
) -> Iterator[tuple[int, str]]:
    """Yield each line with its number from 1. See `decode` for `aligned`."""
    return split_blocks(read_blocks(name, stream, encoding, aligned, errors))


def file_lines(
    source: str | os.PathLike[str] | IO[bytes], encoding: str
) -> Iterator[tuple[int, str]]:
    """The numbered lines of a file, compressed or not, or of standard input."""
    if hasattr(source, "read"):
        yield from read_lines("standard input", cast(IO[bytes], source), encoding)
        return
    with open_single_file(source) as (name, stream):
        yield from read_lines(name, stream, encoding)


def collect_lines(name: str, lines: Lines) -> list[tuple[int, str]]:
    """All the lines in a list, for a format that cannot be streamed."""
    collected, size = [], 0
    for number, line in lines:
        collected.append((number, line))
        size += len(line) + 100  # each line also costs a Python object
        check_limit(name, size, MAX_HELD, "characters, with 100 counted for each line")
    return collected


def peek(items: Iterable[tuple[int, Item]]) -> tuple[list[tuple[int, Item]], Iterator[Any]]:
    """The first lines or rows, and an iterator that still yields all of them."""
    rest, first, size = iter(items), [], 0
    for item in islice(rest, _SAMPLE_ROWS):
        first.append(item)
        if (size := size + len(str(item[1]))) > _SAMPLE_CHARACTERS:
            break
    return first, chain(first, rest)


def peek_lines(blocks: Blocks) -> tuple[list[tuple[int, str]], Blocks]:
    """The first lines, and an iterator that still yields all the blocks."""
    rest, first = iter(blocks), []
    for block in rest:
        first.append(block)
        if sum(len(text) for _, text in first) > _SAMPLE_CHARACTERS:
            break
    return peek(split_blocks(first))[0], chain(first, rest)
