"""A sentence's tokens with their tags."""

from collections.abc import Sequence
from typing import NamedTuple

from keras_seq._formatting import format_count
from keras_seq.errors import InputError


class Sentence(NamedTuple):
    tokens: tuple[str, ...]
    tags: tuple[str, ...] = ()  # as written; empty if untagged
    place: str = ""  # the file and the line, for messages
    lines: Sequence[int] = ()  # of each token, or the one that they share

    def place_of(self, index: int) -> str:
        """The file and the line of one token."""
        if index < len(self.lines):
            return f"{self.place.rpartition(' ')[0]} {self.lines[index]}"
        return self.place


def check_lengths(sentence: Sentence) -> None:
    tokens, tags = len(sentence.tokens), len(sentence.tags)
    if tokens != tags:
        raise InputError(
            f"{sentence.place}: the sentence has {format_count(tokens, 'word')} and "
            f"{format_count(tags, 'tag')}. Give one tag for each word: look for a missing tag, or "
            "a space inside a word."
        )
