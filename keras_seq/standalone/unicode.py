"""Patterns, lower case and NFC as in training, whichever version of Unicode this Python has."""

import re
import unicodedata
from functools import cache
from itertools import groupby

from .tables import load_tables

# A pattern has a version for texts up to each of these characters, since a large class is slow.
LAST_CHARACTERS = "\x7f", "\uffff", "\U0010ffff"
HANGUL_ENDINGS = range(0x1161, 0x11C3)  # the vowels and final consonants
_BLOCKS_ALL = 256  # above every combining class


def apply_rules(name: str, text: str) -> str:
    """Replace the matches of each rule in turn."""
    version = _choose_version(text)
    for pattern, replacement in load_tables()["rules"][name]:
        text = _compile(pattern[version]).sub(replacement, text)
    return text


def matches(name: str, text: str) -> bool:
    return bool(_find_pattern(name, text).fullmatch(text))


def to_lower(text: str) -> str:
    text = text.partition("\0")[0]  # TensorFlow's `lower` stops there
    if text.isascii():
        return text.lower()
    if "Σ" in text:
        text = _find_pattern("final_sigma", text).sub(r"\1ς", text)
    return text.translate(_load_mapping("lower_case"))


def to_nfc(text: str) -> str:
    return text if text.isascii() else _find_pattern("unstable", text).sub(_normalize, text)


def _normalize(match: re.Match[str]) -> str:
    """Decompose, order the marks, and compose, as in the standard's section 3.11."""
    classes = load_tables()["combining_classes"]
    decomposed = match[0].translate(_load_mapping("decompositions"))
    runs = (run for _, run in groupby(decomposed, classes.__contains__))  # of marks, or of starters
    composed: list[str] = []
    # A character joins the last starter, unless a mark between them has a class as high as its own.
    starter, last_class = 0, _BLOCKS_ALL
    for character in (x for run in runs for x in sorted(run, key=lambda x: classes.get(x, 0))):
        own_class = classes.get(character, 0)
        if last_class < own_class and (composite := _compose(composed[starter], character)):
            composed[starter] = composite
            continue
        if own_class:
            last_class = max(last_class, own_class)
        else:
            starter, last_class = len(composed), -1
        composed.append(character)
    return "".join(composed)


def _compose(first: str, second: str) -> str | None:
    if ord(second) in HANGUL_ENDINGS:  # which compose alike in every version
        composed = unicodedata.normalize("NFC", first + second)
        return composed if len(composed) == 1 else None
    return load_tables()["compositions"].get(first + second)


def _find_pattern(name: str, text: str) -> re.Pattern[str]:
    return _compile(load_tables()["patterns"][name][_choose_version(text)])


def _choose_version(text: str) -> int:
    return 0 if text.isascii() else 1 if max(text) <= LAST_CHARACTERS[1] else 2


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)  # as RE2's \b is


@cache
def _load_mapping(name: str) -> dict[int, str]:
    return str.maketrans(load_tables()[name])
