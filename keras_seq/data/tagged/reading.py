"""Reads tagged sentences from a file, two aligned files or memory."""

import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from keras_seq.data.checks import check_iterable, mostly
from keras_seq.data.io import files
from keras_seq.data.io.lines import peek, read_lines
from keras_seq.data.tagged.conll import read_conll, sample_rows
from keras_seq.data.tagged.options import TaggedReading
from keras_seq.data.tagged.sentence import Sentence, check_lengths
from keras_seq.data.text.aligned import describe_pairs, is_aligned, read_aligned
from keras_seq.errors import InputError

__all__ = ["TaggedReading", "Untagged", "read_tagged", "read_untagged"]


class Untagged(NamedTuple):
    place: str  # the file and the line, for messages
    number: int  # of its first line
    sentence: str | list[str]  # raw text, or tokens


def read_tagged(source: Any, reading: TaggedReading) -> list[Sentence]:
    """At least one sentence. Each has at least one token, and a tag for each."""
    sentences = list(_read_source(source, reading))
    for sentence in sentences:
        check_lengths(sentence)
    if not (sentences := [x for x in sentences if x.tokens]):
        raise InputError(f"{describe_pairs(source)} holds no sentences. Give at least one.")
    return sentences


def read_untagged(name: str, stream: IO[bytes], reading: TaggedReading) -> Iterator[Untagged]:
    """Stream the sentences of one file, and ignore any tags."""
    if reading.format in ("conll", "conllu"):
        for x in _read_file(name, stream, reading, tagged=False):
            yield Untagged(x.place, x.lines[0], list(x.tokens))
    else:
        for number, line in read_lines(name, stream, reading.encoding):
            yield Untagged(f"{name}, line {number}", number, line)


def _read_source(source: Any, reading: TaggedReading) -> Iterator[Sentence]:
    if is_aligned(source):
        for words, tags, place in read_aligned(source, reading.encoding):
            yield Sentence(tuple(words.split()), tuple(tags.split()), place)
    elif isinstance(source, str | os.PathLike):
        path = files.require_path(source)
        if (path / "seq.in").exists():
            yield from _read_source((path / "seq.in", path / "seq.out"), reading)
            return
        with files.open_single_file(path) as (name, stream):
            yield from _read_file(name, stream, reading, tagged=True)
    else:
        check_iterable(source, "tagged sentences", "Give a path, or (tokens, tags) pairs.")
        for index, (words, tags, *_) in enumerate(source):
            yield Sentence(tuple(words), tuple(map(str, tags)), f"the list, item {index}")


def _read_file(
    name: str, stream: IO[bytes], reading: TaggedReading, tagged: bool
) -> Iterator[Sentence]:
    head, lines = peek(read_lines(name, stream, reading.encoding))
    conllu = mostly(lambda x: len(x) == 10 and x[0].isdecimal(), sample_rows(head))
    return read_conll(name, lines, reading, tagged, conllu)
