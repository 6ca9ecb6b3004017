"""Streams the text of a file, a folder, an archive, a list or a TFDS set."""

import codecs
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TypeAlias

from keras_seq.data import tfds
from keras_seq.data.files import existing, open_files, reading
from keras_seq.data.unpacking import is_archive
from keras_seq.errors import InputError

TextSource: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PIECE = 1 << 22  # bytes or characters handled at a time
_BLANKS = " \t"
_MOST_STRAYS = 10  # lone \r for each \n. A file that ends its lines in \r may have \n in a cell


def read_text(data: TextSource, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the text in pieces. Each document starts on a new line.

    A string is a path or a TFDS name. In a list, a string is text and a `Path` is a path.
    """
    last = "\n"
    for document in _documents(data, encoding):
        for index, piece in enumerate(filter(None, document)):
            yield piece if index or last == "\n" else "\n" + piece
            last = piece[-1]


def stripped_lines(pieces: Iterable[str]) -> Iterator[str]:
    """The text without the spaces and tabs at either end of each line."""
    started, held = False, ""  # blanks wait in `held` until more of their line shows
    for piece in pieces:
        *ended, rest = (held + piece if started else piece.lstrip(_BLANKS)).split("\n")
        lines = [x.strip(_BLANKS) if index else x.rstrip(_BLANKS) for index, x in enumerate(ended)]
        if ended:
            started, rest = False, rest.lstrip(_BLANKS)
        shown = rest.rstrip(_BLANKS)
        started, held = started or bool(shown), rest[len(shown) :]
        yield "\n".join([*lines, shown])


def python_reference() -> list[str]:
    """The text that a task trains on when it is given none."""
    from pydoc_data.topics import topics

    # Several topics repeat each other word for word, and would leak into the validation text.
    paragraphs = (part.strip("\n") for topic in topics.values() for part in topic.split("\n\n"))
    return ["\n\n".join(dict.fromkeys(filter(None, paragraphs))) + "\n"]


def describe(data: object) -> str:
    """A short name for `data` in a message."""
    return str(data) if isinstance(data, str | os.PathLike) else "the list of texts"


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), codecs.lookup(encoding).name)  # None is no encoding here
    except (LookupError, TypeError) as error:
        raise InputError(
            f"encoding={encoding!r} is not a text encoding that Python knows. "
            "Try 'utf-8', 'utf-16', 'cp1252' or 'latin-1'."
        ) from error


def _documents(data: TextSource, encoding: str) -> Iterator[Iterable[str]]:
    check_encoding(encoding)
    if tfds.is_tfds(data):
        for index, record in enumerate(tfds.read_texts(data)):
            yield decode(f"{data}, record {index}", io.BytesIO(record), "utf-8")
    elif isinstance(data, str | os.PathLike):
        yield from _files(data, encoding)
    elif hasattr(data, "columns"):  # iterating over it would give the names of its columns
        raise InputError(
            "Cannot read text from a whole DataFrame. Give one column of it or, if it holds "
            "counts for glove, set vocabulary to the words of its rows."
        )
    elif isinstance(data, Iterable) and not isinstance(data, bytes | dict | set):
        for index, item in enumerate(data):
            if isinstance(item, os.PathLike):
                yield from _files(item, encoding)
                continue
            if index == 0 and isinstance(item, str) and os.path.isfile(item):  # noqa: PTH113
                warnings.warn(
                    f"In a list, {item!r} is text. To read that file, give Path({item!r}).",
                    stacklevel=2,
                )
            yield _in_memory(index, item)
    else:
        raise InputError(
            f"Cannot read text from the type {type(data).__name__}. "
            "Give a path, a list of strings or 'tfds:NAME'."
        )


def _files(path: str | os.PathLike[str], encoding: str) -> Iterator[Iterable[str]]:
    found = existing(path, " To give the text itself, put it in a list: [text].")
    for name, stream in open_files(found):
        yield decode(name, stream, encoding)


def _in_memory(index: int, text: object) -> Iterator[str]:
    if not isinstance(text, str):
        raise InputError(
            f"Item {index} of the list has the type {type(text).__name__}. "
            "Give strings or Path objects."
        )
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for start in range(0, len(text), _PIECE):
        piece = newlines.decode(text[start : start + _PIECE], final=start + _PIECE >= len(text))
        try:
            piece.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"Item {index} of the list holds the lone surrogate {piece[error.start]!a}, which "
                "is not a character. Decode its source again with the right encoding."
            ) from error
        yield piece


def decode(name: str, stream: IO[bytes], encoding: str, aligned: bool = False) -> Iterator[str]:
    """The stream's text in pieces, with every line ending in \\n.

    With `aligned`, lines are those that `wc -l` counts: a lone \\r becomes a space, unless it is
    how this file ends its lines.
    """
    check_encoding(encoding)
    if is_archive(name):
        raise InputError(f"{name} is an archive inside an archive. Unpack the outer one.")
    characters = codecs.getincrementaldecoder(encoding)()
    decoder = io.IncrementalNewlineDecoder(characters, translate=not aligned)
    lone = ""  # what a lone \r stands for, once a line end has shown it
    line, first, raw = 1, True, b"?"
    while raw:
        with reading(name):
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
                lone = "\n" if returns > _MOST_STRAYS * feeds else " "
            piece = piece.replace("\r", lone)
        if "\0" in piece:
            line += piece.count("\n", 0, piece.index("\0"))
            raise InputError(
                f"{name}, line {line}: this holds a NUL, so it is binary and not text. Leave the "
                "file out or, if it was saved as UTF-16, set encoding to 'utf-16-le'."
            )
        yield piece.removeprefix("\ufeff") if first else piece
        line, first = line + piece.count("\n"), first and not piece
