"""Makes validation data from words that are not in the training labels, to tune a language model.

Writers often copy one lexicon, so validation has few such words of its own. More are spliced from
its frames: the start of one word and the end of another, joined at a letter that they share.
"""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from keras_seq.decoding.ctc import find_onsets, greedy_decode

MAX_WORDS = 1500
_MAX_SPLICES = 20 * MAX_WORDS  # to try, since many spell a known word
_MAX_WORDS_A_LINE = 3  # in a longer line, one search finds too few hypotheses for each word
_IMPOSSIBLE = -30.0  # a log-probability


class _Word(NamedTuple):
    text: str
    frames: np.ndarray
    anchors: dict[int, int]  # the first frame of each character that greedy decoding gets right


def make_new_word_rows(
    rows: Sequence[np.ndarray],
    references: Sequence[str],
    characters: Sequence[str],
    seen: Iterable[str],
) -> tuple[list[np.ndarray], list[str]]:
    """Log-probabilities and references in which no word is in one of the `seen` labels."""
    known = {_normalise(word) for label in seen for word in label.split()}
    random = np.random.default_rng(0)
    words = [
        x for pair in zip(rows, references, strict=True) for x in _split_words(*pair, characters)
    ]
    words = [words[index] for index in random.permutation(len(words))]
    new = (word for word in _add_splices(words, random) if _normalise(word[1]) not in known)
    chosen = list(islice(new, MAX_WORDS))
    if " " not in characters:
        return [frames for frames, _ in chosen], [text for _, text in chosen]

    length = min(_MAX_WORDS_A_LINE, int(np.median([len(x.split()) for x in references])))
    space = np.array([[0.0 if x == " " else _IMPOSSIBLE for x in ("", *characters)]], np.float32)
    lines = [chosen[start : start + length] for start in range(0, len(chosen), length)]
    joined = [np.concatenate([x for frames, _ in line for x in (space, frames)]) for line in lines]
    return [x[1:] for x in joined], [" ".join(text for _, text in line) for line in lines]


def _normalise(word: str) -> str:
    return word.casefold().strip(string.punctuation)


def _split_words(frames: np.ndarray, reference: str, characters: Sequence[str]) -> Iterator[_Word]:
    """Cut at the spaces that greedy decoding gets right. Words that stay joined are left out."""
    starts = find_onsets(frames)
    blocks = Levenshtein.opcodes(reference, greedy_decode(frames, characters)).as_matching_blocks()
    anchors = {x.a + offset: int(starts[x.b + offset]) for x in blocks for offset in range(x.size)}
    spaces = [(index, frame) for index, frame in anchors.items() if reference[index] == " "]
    for (before, first), (after, stop) in pairwise(
        [(-1, 0), *spaces, (len(reference), len(frames))]
    ):
        text = reference[before + 1 : after]
        while (
            before >= 0
            and first < stop
            and greedy_decode(frames[first : first + 1], characters) == " "
        ):
            first += 1
        if " " not in text:
            own = {x - before - 1: y - first for x, y in anchors.items() if before < x < after}
            yield _Word(text, frames[first:stop], own)


def _add_splices(
    words: Sequence[_Word], random: np.random.Generator
) -> Iterator[tuple[np.ndarray, str]]:
    """The words themselves, and then the spliced ones."""
    yield from ((word.frames, word.text) for word in words)
    cuts = [
        (word, index) for word in words for index in word.anchors if 0 < index < len(word.text) - 1
    ]
    by_letter = defaultdict(list)
    for word, index in cuts:
        by_letter[word.text[index]].append((word, index))
    for _ in range(min(_MAX_SPLICES, len(cuts) ** 2)):
        head, stop = cuts[random.integers(len(cuts))]
        matches = by_letter[head.text[stop]]
        tail, start = matches[random.integers(len(matches))]
        frames = head.frames[: head.anchors[stop]], tail.frames[tail.anchors[start] :]
        yield np.concatenate(frames), head.text[:stop] + tail.text[start:]
