"""Reads CTC's frames as text: greedily, or by prefix beam search (Hannun et al. 2014).

Column 0 of a frame is the blank, and column i is `characters[i - 1]`.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

_LEAST = math.log(1e-4)  # of a character's probability in a frame, for the search to try it
_MOST_TRIED = 12  # characters a frame
_MARGIN = 25.0  # a prefix this far below the best is dropped

# [prefixes, 1 + characters], the scores of ending there and of each next character; and states.
Scored: TypeAlias = tuple[np.ndarray, Sequence[Any]]


class Scorer(Protocol):
    """Knowledge of the language, such as a character model or a word list."""

    def __call__(self, prefixes: Sequence[str], before: Sequence[Any]) -> Scored:
        """`before` has the state that each prefix had without its last character, or None."""


class Hypothesis(NamedTuple):
    text: str
    score: float
    log_probability: float  # of the text by the frames alone, over the paths that were searched
    parts: tuple[float, ...]  # each scorer's total, unweighted


def greedy(frames: np.ndarray, characters: Sequence[str]) -> str:
    """The text of the likeliest path through [time, 1 + characters]."""
    return "".join(characters[x - 1] for x in frames[onsets(frames)].argmax(axis=1))


def onsets(frames: np.ndarray) -> np.ndarray:
    """The frame at which each character of the greedy text begins."""
    path = frames.argmax(axis=1)
    return np.flatnonzero((path != 0) & (np.diff(path, prepend=0) != 0))


def beam_search(
    rows: Sequence[np.ndarray],
    characters: Sequence[str],
    width: int,
    scorers: Sequence[Scorer] = (),
    weights: Sequence[float] = (),
    bonus: float = 0.0,
) -> list[list[Hypothesis]]:
    """The `width` best texts for each row of log-probabilities, the best first.

    A score is the text's log-probability, plus the scorers' weighted totals, plus `bonus` for each
    character. The rows advance together, so that each scorer is called once a frame for them all.
    """
    priors = _Priors(characters, scorers, weights, bonus)
    beams = [{"": (0.0, -math.inf)} for _ in rows]
    for time in range(max(map(len, rows), default=0)):
        going = [index for index, row in enumerate(rows) if time < len(row)]
        priors.keep([prefix for beam in beams for prefix in beam])
        for index in going:
            beams[index] = _advanced(beams[index], rows[index][time], priors, width)
    priors.keep([prefix for beam in beams for prefix in beam])
    found = ([priors.ended(text, _add(*ends)) for text, ends in beam.items()] for beam in beams)
    return [sorted(some, key=lambda x: -x.score) for some in found]


# A prefix's log-probability over the paths that end in a blank, and over the others.
_Beam = dict[str, tuple[float, float]]


class _Priors:
    """What the scorers say of each prefix in the beams, and of its continuations."""

    def __init__(
        self,
        characters: Sequence[str],
        scorers: Sequence[Scorer],
        weights: Sequence[float],
        bonus: float,
    ) -> None:
        self.characters = characters
        self.columns = {character: index for index, character in enumerate(characters, 1)}
        self._scorers, self._weights, self._bonus = scorers, np.array(weights, float), bonus
        self._states: list[dict[str, Any]] = [{} for _ in scorers]
        self._totals: dict[str, np.ndarray] = {}  # [scorers, 1 + characters], from the start
        self.onwards: dict[str, np.ndarray] = {}  # their weighted sum, with the bonus
        self.own: dict[str, float] = {}  # the same for the prefix itself

    def keep(self, prefixes: Sequence[str]) -> None:
        wanted = dict.fromkeys(prefixes)
        new = [prefix for prefix in wanted if prefix not in self._totals]
        scores = np.zeros((len(new), len(self._scorers), 1 + len(self.characters)))
        for index, scorer in enumerate(self._scorers if new else ()):
            states = self._states[index]
            scores[:, index], after = scorer(new, [states[x[:-1]] if x else None for x in new])
            states.update(zip(new, after, strict=True))
        for prefix, totals in zip(new, scores, strict=True):
            self.own[prefix] = 0.0
            if prefix:
                column = self.columns[prefix[-1]]
                totals += self._totals[prefix[:-1]][:, column, None]
                self.own[prefix] = float(self.onwards[prefix[:-1]][column])
            self._totals[prefix] = totals
            self.onwards[prefix] = self._weights @ totals + self._bonus * (len(prefix) + 1)
        tables: list[dict[str, Any]] = [self._totals, self.onwards, self.own, *self._states]
        for prefix in self._totals.keys() - wanted.keys():
            for known in tables:
                del known[prefix]

    def ended(self, text: str, log_probability: float) -> Hypothesis:
        score = log_probability + float(self.onwards[text][0]) - self._bonus
        return Hypothesis(text, score, log_probability, tuple(self._totals[text][:, 0]))


def _advanced(beam: _Beam, frame: np.ndarray, priors: _Priors, width: int) -> _Beam:
    tried = np.flatnonzero(frame[1:] > _LEAST) + 1
    tried = tried[np.argsort(-frame[tried])[:_MOST_TRIED]].tolist()
    blank: dict[str, float] = {}
    other: dict[str, float] = defaultdict(lambda: -math.inf)
    prior: dict[str, float] = {}
    for prefix, (after_blank, after_other) in beam.items():
        either = _add(after_blank, after_other)
        blank[prefix], prior[prefix] = either + float(frame[0]), priors.own[prefix]
        last = priors.columns[prefix[-1]] if prefix else 0
        other[prefix] = _add(other[prefix], after_other + float(frame[last]))
        for column in tried:
            longer = prefix + priors.characters[column - 1]
            before = after_blank if column == last else either
            other[longer] = _add(other[longer], before + float(frame[column]))
            prior[longer] = float(priors.onwards[prefix][column])
    ends = {prefix: (blank.get(prefix, -math.inf), value) for prefix, value in other.items()}
    best = heapq.nlargest(width, ((_add(*ends[x]) + prior[x], x) for x in ends))
    return {prefix: ends[prefix] for score, prefix in best if score >= best[0][0] - _MARGIN}


def _add(first: float, second: float) -> float:
    low, high = (first, second) if first < second else (second, first)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
