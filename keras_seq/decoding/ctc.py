"""Decodes CTC's frames to text: greedily, or by prefix beam search (Hannun et al. 2014).

Column 0 of a frame is the blank, and column i is `characters[i - 1]`.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

_MIN_LOG_PROBABILITY = math.log(1e-4)  # in a frame, for the search to try a character
_MAX_CANDIDATES = 12  # characters a frame
_PRUNING_MARGIN = 25.0  # a prefix this far below the best is dropped

# Scores [prefixes, 1 + characters], of ending there and of each next character; and new states.
NextScores: TypeAlias = tuple[np.ndarray, Sequence[Any]]


class Scorer(Protocol):
    """Knowledge of the language, such as a character model or a word list."""

    def __call__(self, prefixes: Sequence[str], previous: Sequence[Any]) -> NextScores:
        """`previous` has the state that each prefix had without its last character, or None."""


class Hypothesis(NamedTuple):
    text: str
    score: float
    log_probability: float  # of the text by the frames alone, over the paths that were searched
    parts: tuple[float, ...]  # each scorer's total, unweighted


def greedy_decode(frames: np.ndarray, characters: Sequence[str]) -> str:
    """The text of the likeliest path through [time, 1 + characters]."""
    return "".join(characters[x - 1] for x in frames[find_onsets(frames)].argmax(axis=1))


def find_onsets(frames: np.ndarray) -> np.ndarray:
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
    language = _PrefixScores(characters, scorers, weights, bonus)
    beams = [{"": (0.0, -math.inf)} for _ in rows]
    for time in range(max(map(len, rows), default=0)):
        active = [index for index, row in enumerate(rows) if time < len(row)]
        language.update([prefix for beam in beams for prefix in beam])
        for index in active:
            beams[index] = _advance(beams[index], rows[index][time], language, width)
    language.update([prefix for beam in beams for prefix in beam])
    results = (
        [language.finish(text, _log_add(*ends)) for text, ends in beam.items()] for beam in beams
    )
    return [sorted(hypotheses, key=lambda x: -x.score) for hypotheses in results]


# A prefix's log-probability over the paths that end in a blank, and over the others.
_Beam = dict[str, tuple[float, float]]


class _PrefixScores:
    """Caches the scorers' scores of each prefix in the beams, and of its continuations."""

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
        self.extended: dict[str, np.ndarray] = {}  # their weighted sum, with the bonus
        self.current: dict[str, float] = {}  # the same for the prefix itself

    def update(self, prefixes: Sequence[str]) -> None:
        """Score the new prefixes, and forget those that have left the beams."""
        wanted = dict.fromkeys(prefixes)
        new = [prefix for prefix in wanted if prefix not in self._totals]
        scores = np.zeros((len(new), len(self._scorers), 1 + len(self.characters)))
        for index, scorer in enumerate(self._scorers if new else ()):
            states = self._states[index]
            scores[:, index], after = scorer(new, [states[x[:-1]] if x else None for x in new])
            states.update(zip(new, after, strict=True))
        for prefix, totals in zip(new, scores, strict=True):
            self.current[prefix] = 0.0
            if prefix:
                column = self.columns[prefix[-1]]
                totals += self._totals[prefix[:-1]][:, column, None]
                self.current[prefix] = float(self.extended[prefix[:-1]][column])
            self._totals[prefix] = totals
            self.extended[prefix] = self._weights @ totals + self._bonus * (len(prefix) + 1)
        tables: list[dict[str, Any]] = [self._totals, self.extended, self.current, *self._states]
        for prefix in self._totals.keys() - wanted.keys():
            for known in tables:
                del known[prefix]

    def finish(self, text: str, log_probability: float) -> Hypothesis:
        score = log_probability + float(self.extended[text][0]) - self._bonus
        return Hypothesis(text, score, log_probability, tuple(self._totals[text][:, 0]))


def _advance(beam: _Beam, frame: np.ndarray, language: _PrefixScores, width: int) -> _Beam:
    candidates = np.flatnonzero(frame[1:] > _MIN_LOG_PROBABILITY) + 1
    candidates = candidates[np.argsort(-frame[candidates])[:_MAX_CANDIDATES]].tolist()
    blank: dict[str, float] = {}
    other: dict[str, float] = defaultdict(lambda: -math.inf)
    language_score: dict[str, float] = {}
    for prefix, (after_blank, after_other) in beam.items():
        either = _log_add(after_blank, after_other)
        blank[prefix], language_score[prefix] = either + float(frame[0]), language.current[prefix]
        last = language.columns[prefix[-1]] if prefix else 0
        other[prefix] = _log_add(other[prefix], after_other + float(frame[last]))
        for column in candidates:
            longer = prefix + language.characters[column - 1]
            previous = after_blank if column == last else either
            other[longer] = _log_add(other[longer], previous + float(frame[column]))
            language_score[longer] = float(language.extended[prefix][column])
    ends = {prefix: (blank.get(prefix, -math.inf), value) for prefix, value in other.items()}
    best = heapq.nlargest(width, ((_log_add(*ends[x]) + language_score[x], x) for x in ends))
    return {prefix: ends[prefix] for score, prefix in best if score >= best[0][0] - _PRUNING_MARGIN}


def _log_add(first: float, second: float) -> float:
    low, high = (first, second) if first < second else (second, first)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
