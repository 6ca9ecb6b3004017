"""Turns raw text with character offsets of spans, as annotation tools export it, into tags."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from keras_seq.data.checks import warn
from keras_seq.data.records import as_name
from keras_seq.data.tagged.schemes import Span, write_tags
from keras_seq.data.tagged.sentence import LISTS, Sentence, make_sentence
from keras_seq.data.tagged.tokenization import split_text
from keras_seq.errors import InputError

_KEYS = ("start", "start_offset"), ("end", "end_offset"), ("label", "type", "entity")
_INSIDE_A_WORD = re.compile("[a-z]{2}")


def are_offsets(text: Any, tags: Any) -> bool:
    if not isinstance(text, str) or not isinstance(tags, LISTS):
        return False
    return all(isinstance(x, (Mapping, *LISTS)) for x in tags)


def tag_text(text: str, spans: Any, place: str, warned: list[str]) -> Sentence:
    """The tokens of `text` with BIO tags. `warned` keeps a source to one warning."""
    tokens: list[str] = []
    found, done = [], 0
    for start, end, label in sorted(_parse_span(x, place) for x in spans):
        if not (done <= start < end <= len(text) and text[start:end].strip()):
            raise InputError(
                f"{place}: the span from {start} to {end} is empty, overlaps another or lies "
                "outside the text. Give each character at most one label."
            )
        cuts_a_word = any(x and _INSIDE_A_WORD.match(text, x - 1) for x in (start, end))
        if cuts_a_word and not warned:
            warned.append(place)
            warn(
                f"{place}: the span {text[start:end]!r:.60} is read as a word, but is a part of "
                "one. Check that characters count from 0, and that the end lies after the span."
            )
        tokens += split_text(text[done:start])
        inside = split_text(text[start:end])
        found.append(Span(label, len(tokens), len(tokens) + len(inside)))
        tokens += inside
        done = end
    tokens += split_text(text[done:])
    return make_sentence(tokens, write_tags(found, len(tokens), "bio"), place)


def _parse_span(span: Any, place: str) -> tuple[int, int, str]:
    values = span
    if isinstance(span, Mapping):
        fields = {str(key).lower(): value for key, value in span.items()}
        values = [next((fields[x] for x in keys if x in fields), None) for keys in _KEYS]
    match list(values):
        case [Integral() as start, Integral() as end, label] if as_name(label, "label", place):
            return int(start), int(end), str(label).strip()
    raise InputError(
        f'{place}: {span!r:.60} is no span. Give [0, 5, "PER"], or an object with start, end and '
        "label."
    )
