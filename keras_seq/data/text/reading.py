"""Streams the text of a file, a folder, an archive, a list or a TFDS set."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from keras_seq.data.checks import warn
from keras_seq.data.io import tfds
from keras_seq.data.io.files import open_files, require_path
from keras_seq.data.io.lines import check_encoding, decode
from keras_seq.errors import InputError

TextSource: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PIECE = 1 << 22  # characters handled at a time
_BLANKS = " \t"


def read_text(data: TextSource, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the text in pieces. Each document starts on a new line.

    A string is a path or a TFDS name. In a list, a string is text and a `Path` is a path.
    """
    last = "\n"
    for document in _read_documents(data, encoding):
        for index, piece in enumerate(filter(None, document)):
            yield piece if index or last == "\n" else "\n" + piece
            last = piece[-1]


def strip_each_line(pieces: Iterable[str]) -> Iterator[str]:
    """The text without the spaces and tabs at either end of each line."""
    started, pending = False, ""  # blanks wait in `pending` until more of their line shows
    for piece in pieces:
        *ended, rest = (pending + piece if started else piece.lstrip(_BLANKS)).split("\n")
        lines = [x.strip(_BLANKS) if index else x.rstrip(_BLANKS) for index, x in enumerate(ended)]
        if ended:
            started, rest = False, rest.lstrip(_BLANKS)
        text = rest.rstrip(_BLANKS)
        started, pending = started or bool(text), rest[len(text) :]
        yield "\n".join([*lines, text])


def python_reference() -> list[str]:
    """The text that a task trains on when it is given none."""
    from pydoc_data.topics import topics

    # Several topics repeat each other word for word, and would leak into the validation text.
    paragraphs = (part.strip("\n") for topic in topics.values() for part in topic.split("\n\n"))
    return ["\n\n".join(dict.fromkeys(filter(None, paragraphs))) + "\n"]


def describe_text(data: object) -> str:
    """A short name for `data` in a message."""
    return str(data) if isinstance(data, str | os.PathLike) else "the list of texts"


def _read_documents(data: TextSource, encoding: str) -> Iterator[Iterable[str]]:
    check_encoding(encoding)
    if tfds.is_tfds(data):
        for index, record in enumerate(tfds.read_texts(data)):
            yield decode(f"{data}, record {index}", io.BytesIO(record), "utf-8")
    elif isinstance(data, str | os.PathLike):
        yield from _read_files(data, encoding)
    elif hasattr(data, "columns"):  # iterating over it would give the names of its columns
        raise InputError(
            "Cannot read text from a whole DataFrame. Give one column of it or, if it holds "
            "counts for glove, set vocabulary to the words of its rows."
        )
    elif isinstance(data, Iterable) and not isinstance(data, bytes | dict | set):
        for index, item in enumerate(data):
            if isinstance(item, os.PathLike):
                yield from _read_files(item, encoding)
                continue
            if index == 0 and isinstance(item, str) and os.path.isfile(item):  # noqa: PTH113
                warn(f"In a list, {item!r} is text. To read that file, give Path({item!r}).")
            yield _read_string(index, item)
    else:
        raise InputError(
            f"Cannot read text from the type {type(data).__name__}. "
            "Give a path, a list of strings or 'tfds:NAME'."
        )


def _read_files(path: str | os.PathLike[str], encoding: str) -> Iterator[Iterable[str]]:
    root = require_path(path, " To give the text itself, put it in a list: [text].")
    for name, stream in open_files(root):
        yield decode(name, stream, encoding)


def _read_string(index: int, text: object) -> Iterator[str]:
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
