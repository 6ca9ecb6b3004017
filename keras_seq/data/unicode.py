"""Puts text into Unicode's composed form, NFC, in which canonically equal texts are the same."""

import unicodedata
from collections.abc import Iterable, Iterator

_MAX_MARKS = 1000  # after one character; Unicode's stream-safe format allows 30


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def composed_pieces(pieces: Iterable[str]) -> Iterator[str]:
    """The same for a text in pieces, which may be cut between a letter and its accent."""
    held = ""
    for piece in pieces:
        text = held + piece
        places = range(len(text) - 1, max(len(text) - _MAX_MARKS, 0) - 1, -1)
        cut = next((place for place in places if not _continues(text[place])), len(text))
        held = text[cut:]
        yield composed(text[:cut])
    yield composed(held)


def _continues(character: str) -> bool:
    """A mark, or a Hangul vowel or final consonant, may join the character before it."""
    return unicodedata.category(character).startswith("M") or "\u1160" <= character <= "\u11ff"
