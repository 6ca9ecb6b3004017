"""The schemes in which tags mark spans: detects one, and converts between tags and spans."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from operator import eq
from typing import Literal, NamedTuple, get_args

from keras_seq.data.checks import mostly
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.errors import InputError

Scheme = Literal["plain", "iob1", "bio", "bioes", "bilou", "io"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)[:-1]  # of models: io becomes bio as it is read
OUTSIDE = "O"
IO_OUTSIDE = (OUTSIDE, "o", "0")

# The prefixes of a span's first, inner and last token, and of its only one.
_PREFIXES: dict[Scheme, str] = {"bio": "BIIB", "iob1": "IIIB", "bioes": "BIES", "bilou": "BILU"}
_SPAN_TAG = re.compile(r"O|[BIESLU](-.+)?", re.DOTALL)
_PREFIXED = re.compile(r"[BIESLU]-.+", re.DOTALL)
_LOWER_CASE = re.compile(r"o$|[biesmlu](-|$)")
_OTHER_SPELLING = re.compile(r"[A-Za-z][-_].+|.+[-_][BIESLU]")  # Q-PER, b_per or PER-B
_SAMPLE = 2000  # sentences with a span


class Span(NamedTuple):
    label: str  # empty if the tags are a bare B and I
    start: int
    end: int  # exclusive


def find_spans(tags: Sequence[str]) -> list[Span]:
    """The spans in any scheme. As in conlleval, a tag that cannot continue a span starts one."""
    spans: list[Span] = []
    is_open = False
    for index, tag in enumerate(tags):
        prefix, label = tag[0], tag[2:]
        if is_open and prefix in "IEL" and label == spans[-1].label:
            spans[-1] = Span(label, spans[-1].start, index + 1)
        elif tag != OUTSIDE:
            spans.append(Span(label, index, index + 1))
        is_open = prefix in "BI"
    return spans


def find_units(tags: Sequence[str], scheme: Scheme) -> list[Span]:
    """What has a label: each span or, if the tags are plain, each token."""
    if scheme == "plain":
        return [Span(tag, index, index + 1) for index, tag in enumerate(tags)]
    return find_spans(tags)


def write_tags(spans: Iterable[Span], length: int, scheme: Scheme) -> list[str]:
    """The tags of `length` tokens, for spans that are in order and do not overlap."""
    first, inner, last, only = tuple(_PREFIXES[scheme])
    tags, previous = [OUTSIDE] * length, None
    for label, start, end in spans:
        prefixes = [first, *inner * (end - start - 2), last] if end - start > 1 else [only]
        if scheme == "iob1":  # B only separates two spans of one label
            prefixes[0] = "B" if previous == (label, start) else "I"
        tags[start:end] = [f"{x}-{label}" if label else x for x in prefixes]
        previous = label, end
    return tags


def convert_tags(tags: Sequence[str], scheme: Scheme) -> list[str]:
    """The same spans as a valid sequence in `scheme`. Plain tags stay as they are."""
    return list(tags) if scheme == "plain" else write_tags(find_spans(tags), len(tags), scheme)


def are_span_tags(tags: Iterable[str]) -> bool:
    return all(map(_SPAN_TAG.fullmatch, tags))


def respell_tags(sentences: list[Sentence], given: Scheme | None) -> list[Sentence]:
    """Write the tags of spans that are in lower case, BMES or IO in a scheme that models know."""
    tags = {tag for sentence in sentences for tag in sentence.tags}
    new = {x: x[0].upper() + x[1:] if _LOWER_CASE.match(x) else x for x in tags}
    if any(x.partition("-")[0] == "E" for x in new.values()):
        new = {x: re.sub("^M(?=-|$)", "I", y) for x, y in new.items()}
    if given == "io" and not mostly(_PREFIXED.fullmatch, set(new.values()) - {OUTSIDE}):
        new = {x: OUTSIDE if x in IO_OUTSIDE else f"I-{x}" for x in tags}
        return [
            x._replace(tags=tuple(convert_tags([new[tag] for tag in x.tags], "bio")))
            for x in sentences
        ]
    if not has_spans(set(new.values()), given):
        return sentences
    return [x._replace(tags=tuple(new[tag] for tag in x.tags)) for x in sentences]


def detect_scheme(sentences: Sequence[Sentence], given: Scheme | None = None) -> Scheme:
    """The scheme that most tags follow. A `given` span scheme accepts the tags of any other."""
    tags = {tag for sentence in sentences for tag in sentence.tags}
    if not has_spans(tags, given):
        return "plain"
    tags -= {OUTSIDE}
    _refuse(
        sentences,
        {tag for tag in tags if not _SPAN_TAG.fullmatch(tag)},
        "fits no known scheme of spans (IOB1, BIO, BIOES or BILOU). Write O, or a tag such as "
        "B-PER or I-PER. If no tag has such a prefix, set scheme to 'io'. If the tags mark no "
        "spans, set scheme to 'plain'.",
    )
    if given:
        return "bio" if given == "io" else given
    sample = list(islice((x.tags for x in sentences if tags.intersection(x.tags)), _SAMPLE))
    scheme = max(_PREFIXES, key=lambda x: sum(sum(map(eq, y, convert_tags(y, x))) for y in sample))
    _refuse(
        sentences,
        {tag for tag in tags if tag[0] not in _PREFIXES[scheme]},
        f"is not of the scheme {scheme.upper()}, as most are. Correct it, or set scheme to "
        f"{scheme!r} to convert it, or to 'plain' if the tags mark no spans.",
    )
    return scheme


def has_spans(tags: set[str], given: Scheme | None = None) -> bool:
    """Parts of speech may be B, I, O or S-x too, so a single tag proves nothing."""
    if given:
        return given != "plain"
    if any(x.startswith("B-") and (OUTSIDE in tags or f"I{x[1:]}" in tags) for x in tags):
        return True
    if are_span_tags(tags) and ({"B", "I"} <= tags or any(x[:2] == "B-" for x in tags)):
        return True
    return OUTSIDE in tags and mostly(_OTHER_SPELLING.fullmatch, tags - {OUTSIDE})


def _refuse(sentences: Iterable[Sentence], wrong: Collection[str], problem: str) -> None:
    for sentence in sentences if wrong else ():
        for index, tag in enumerate(sentence.tags):
            if tag in wrong:
                raise InputError(f"{sentence.place_of(index)}: the tag {tag!r:.60} {problem}")
