"""Turns sentences into the inputs of a tagger's model.onnx. It needs only NumPy.

texts = ["Fly me to Boston."]
tags, probabilities = session.run(["tags", "probabilities"], encode(texts))
spans = find_spans(texts, tags, probabilities)
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .hashing import hash_strings
from .inputs import check_sentences, replace_surrogates, resolve_state
from .subwords import list_subwords
from .tables import load_array, load_tables
from .unicode import apply_rules, matches, to_lower, to_nfc

PREFIXES, SUFFIXES, SUBWORDS = (1, 2, 3), (1, 2, 3, 4), 6
FEATURES = 2 + len(PREFIXES) + len(SUFFIXES) + SUBWORDS
WORD, SHAPE = 0, 1  # their columns


class Token(NamedTuple):
    text: str  # the input's [start:end]
    start: int
    end: int


class TextSpan(NamedTuple):
    label: str
    start: int  # `text` is the input's [start:end]
    end: int
    text: str
    probability: float  # that of its least certain tag


def encode(
    sentences: Iterable[str | Sequence[str]], state: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The inputs for a batch of sentences, each a raw text or a list of tokens.

    A causal model goes on from `state`, the output of an earlier call, if that is given.
    """
    items = check_sentences(sentences, str, list)
    found = iter(tokenize([x for x in items if isinstance(x, str)]))
    tokens = [[y.text for y in next(found)] if isinstance(x, str) else x for x in items]
    distinct: dict[str, int] = {}
    ids = np.full((len(tokens), max(map(len, tokens), default=0)), -1, np.int64)
    for row, own in zip(ids, tokens, strict=True):
        row[: len(own)] = [distinct.setdefault(replace_surrogates(x), len(distinct)) for x in own]
    inputs = {
        "ids": ids,
        "hashes": _hash_features(distinct),
        "has_letter": np.array([matches("has_letter", x) for x in distinct], bool),
    }
    if size := load_tables()["state_size"]:
        inputs["state"] = resolve_state(state, len(items), size)
    elif state is not None:
        raise ValueError("This model reads each sentence in both directions. Leave state out.")
    return inputs


def tokenize(texts: Iterable[str]) -> list[list[Token]]:
    """The tokens of each text. What lies between blanks stays whole if the model knows it."""
    texts = check_sentences(texts, str)
    spaced = [apply_rules("blanks", replace_surrogates(text)) for text in texts]
    chunks = {chunk for text in spaced for chunk in text.split(" ")}
    parts = {x: list(filter(None, apply_rules("separate", x).split(" "))) for x in chunks}
    parts |= {x: [x] for x in _select_known([x for x in chunks if len(parts[x]) > 1])}
    tokens: list[list[Token]] = [[] for _ in texts]
    for text, with_spaces, row in zip(texts, spaced, tokens, strict=True):
        start = 0
        for chunk in with_spaces.split(" "):
            for part in parts[chunk]:
                end = start + len(part)
                row.append(Token(text[start:end], start, end))
                start = end
            start += 1
    return tokens


def find_spans(
    texts: Iterable[str], tags: np.ndarray, probabilities: np.ndarray
) -> list[list[TextSpan]]:
    """The spans in each raw text, from the model's outputs. Plain tags give one for each token."""
    texts, spans = check_sentences(texts, str), []
    for text, tokens, own, chances in zip(texts, tokenize(texts), tags, probabilities, strict=True):
        if len(own := list(filter(None, own))) != len(tokens):
            raise ValueError(f"The tags are not those of {text!r:.60}. Give what was encoded.")
        offsets = [(token.start, token.end) for token in tokens]
        spans.append(locate_spans(text, offsets, own, chances.tolist(), load_tables()["has_spans"]))
    return spans


def locate_spans(
    text: str,
    offsets: Sequence[tuple[int, int]],
    tags: Sequence[str],
    probabilities: Sequence[float],
    has_spans: bool,
) -> list[TextSpan]:
    """`tags` are a valid sequence in any scheme, as a model's are."""
    found: list[tuple[str, int, int, float]] = []
    previous = "O"
    for (start, end), tag, probability in zip(offsets, tags, probabilities, strict=False):
        if not has_spans:
            found.append((tag, start, end, probability))
        elif tag[0] in "IEL" and previous != "O" and previous[2:] == tag[2:]:
            label, first, _, least = found[-1]
            found[-1] = label, first, end, min(least, probability)
        elif tag != "O":
            found.append((tag[2:], start, end, probability))
        previous = tag
    return [TextSpan(label, x, y, text[x:y], round(least, 4)) for label, x, y, least in found]


def _select_known(tokens: list[str]) -> list[str]:
    keys = load_array("feature_keys")
    if not tokens or not len(keys):
        return []
    words = hash_strings([_list_features(token)[WORD] for token in tokens])
    is_known = keys.take(np.searchsorted(keys, words), mode="clip") == words
    return [token for token, known in zip(tokens, is_known, strict=True) if known]


def _hash_features(tokens: Iterable[str]) -> np.ndarray:
    strings = [feature for token in tokens for feature in _list_features(token)]
    return hash_strings(strings).reshape(-1, FEATURES + 1)


def _list_features(token: str) -> list[str]:
    """The features, and then the token in lower case."""
    token = to_nfc(token).replace("\u2019", "'")
    lower = to_lower(token)
    word = apply_rules("digits", lower)
    shape = apply_rules("shape", token if load_tables()["cased"] else lower)
    features = [word, shape, *(word[:n] for n in PREFIXES), *(word[-n:] for n in SUFFIXES)]
    return [*(f"{i} {x}" for i, x in enumerate(features)), *list_subwords(word, SUBWORDS), lower]
