"""A sentence's tokens with their tags, and how one is made from what a user gives."""

import re
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from keras_seq._formatting import format_count
from keras_seq.data.checks import check_limit
from keras_seq.data.records import to_python
from keras_seq.errors import InputError

MAX_LENGTH = 100_000  # tokens of a sentence
LISTS = (list, tuple, np.ndarray)

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Sentence(NamedTuple):
    tokens: tuple[str, ...]
    tags: tuple[str, ...] = ()  # as written; empty if untagged
    place: str = ""  # the file and the line, for messages
    lines: Sequence[int] = ()  # of each token, if it has its own

    def place_of(self, index: int) -> str:
        """The file and the line of one token."""
        if index < len(self.lines):
            return f"{self.place.rpartition(' ')[0]} {self.lines[index]}"
        return self.place


class Untagged(NamedTuple):
    place: str  # the file and the line, for messages
    number: int  # of its first line
    sentence: str | list[str]  # raw text, or tokens


def split_words(line: str) -> list[str]:
    """Only tabs and ASCII spaces separate, since a no-break space may be a token."""
    return re.findall(r"[^ \t\n]+", line)


def make_sentence(tokens: Any, tags: Any, place: str, lines: Sequence[int] = ()) -> Sentence:
    """Each is a list, or a string with spaces between its items."""
    empty = Sentence((), (), place, lines)
    return empty._replace(
        tokens=_as_strings(tokens, "word", empty), tags=_as_strings(tags, "tag", empty)
    )


def _as_strings(items: Any, noun: str, sentence: Sentence) -> tuple[str, ...]:
    items = items.tolist() if hasattr(items, "tolist") else items
    if isinstance(items, str | Real):
        items = split_words(str(items))
    if not isinstance(items, list | tuple | None):
        raise InputError(f"{sentence.place}: the {noun}s are {items!r:.60}. Give a list of them.")
    check_length(sentence.place, len(items or ()))
    strings = []
    for index, item in enumerate(items or ()):
        value = item if type(item) is str else to_python(item)
        if value is None or (isinstance(value, str) and not value):
            raise InputError(
                f"{sentence.place_of(index)}: a {noun} is missing. Give each word with its tag. "
                "If pandas read the data, set keep_default_na=False to keep words such as NA."
            )
        if not isinstance(value, str | Real) or _NOT_TEXT.search(text := str(value)):
            raise InputError(
                f"{sentence.place_of(index)}: {item!r:.60} is no {noun}. Give a string, and check "
                "token_column and tag_column."
            )
        strings.append(sys.intern(text.strip(" \t") or text))  # most words repeat
    return tuple(strings)


def check_length(place: str, length: int) -> None:
    remedy = "Put a blank line between sentences or, in a table, set sentence_column."
    check_limit(place, length, MAX_LENGTH, "tokens in a sentence", remedy)


def check_tag_count(sentence: Sentence) -> None:
    tokens, tags = len(sentence.tokens), len(sentence.tags)
    if tokens != tags:
        raise InputError(
            f"{sentence.place}: the sentence has {format_count(tokens, 'word')} and "
            f"{format_count(tags, 'tag')}. Give one tag for each word: look for a missing tag, or "
            "a space inside a word."
        )
