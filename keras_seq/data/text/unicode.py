"""Puts text into Unicode's composed form, NFC, in which canonically equal texts are the same."""

import unicodedata
from collections.abc import Iterable, Iterator

_MAX_MARKS = 1000  # after one character; Unicode's stream-safe format allows 30

# The scripts that are written without spaces, as RE2 names them.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def to_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def stream_nfc(pieces: Iterable[str]) -> Iterator[str]:
    """Normalize a text that comes in pieces, which may split a letter from its accent."""
    pending = ""
    for piece in pieces:
        text = pending + piece
        places = range(len(text) - 1, max(len(text) - _MAX_MARKS, 0) - 1, -1)
        cut = next((place for place in places if not _joins_previous(text[place])), len(text))
        pending = text[cut:]
        yield to_nfc(text[:cut])
    yield to_nfc(pending)


def _joins_previous(character: str) -> bool:
    """A mark, or a Hangul vowel or final consonant, may join the character before it."""
    return unicodedata.category(character).startswith("M") or "\u1160" <= character <= "\u11ff"
