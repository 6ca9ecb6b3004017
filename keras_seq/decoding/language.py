"""What a beam search knows of the language: a character model, a word list, and their weights."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product, takewhile
from typing import Any

import numpy as np
import tensorflow as tf
from rapidfuzz.distance import Levenshtein

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.decoding.ctc import Hypothesis, Scored, Scorer, beam_search

_WIDTH = 24
_ROWS = 64  # searched together
_MODEL_WEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5)
_WORD_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 12.0, 16.0, 20.0)
_BONUSES = (-0.5, 0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0)
_PULL = 0.5  # errors that a setting must save for each unit of its distance from the usual one


class CharacterScorer:
    """Log-probabilities from a `charlm` network, to which a text is one line."""

    def __init__(self, model: Any, characters: Sequence[str]) -> None:
        self._model = model
        # Token 0 is any character that the model does not know.
        self._columns = [model.characters.find(x) + 1 for x in ("\n", *characters)]
        self._tokens = dict(zip(("", *characters), self._columns, strict=True))
        self._first = [np.asarray(state)[0] for state in model.initial_states(1)]
        specs = [tf.TensorSpec((None, len(x)), x.dtype) for x in self._first]
        self._step = traced(self._read, [tf.TensorSpec([None], tf.int32), specs])

    def __call__(self, prefixes: Sequence[str], before: Sequence[Any]) -> Scored:
        states = [np.stack(x) for x in zip(*(own or self._first for own in before), strict=True)]
        tokens = np.array([self._tokens[prefix[-1:]] for prefix in prefixes], np.int32)
        logs, *after = (x.numpy() for x in self._step(tokens, states))
        return logs, list(zip(*after, strict=True))

    def _read(self, tokens: Tensor, states: list[Tensor]) -> list[Tensor]:
        logits, states = self._model.step(tokens, states)
        return [tf.gather(tf.nn.log_softmax(logits), self._columns, axis=1), *states]


class WordScorer:
    """Scores -1 for each word that is not listed, in any letter case, as soon as that shows.

    Words are parted by any character that is no letter, no digit and in no listed word.
    """

    def __init__(self, words: Iterable[str], characters: Sequence[str]) -> None:
        self._words = {word.casefold() for word in words} | {""}
        self._starts = {word[:stop] for word in self._words for stop in range(len(word) + 1)}
        used = set("".join(self._words))
        self._inside = {x for x in characters if x.isalnum() or x.casefold() in used}
        self._folded = [x.casefold() if x in self._inside else "" for x in ("", *characters)]

    def __call__(self, prefixes: Sequence[str], before: Sequence[Any]) -> Scored:
        return -np.array(list(map(self._leaves, prefixes)), float), before

    def _leaves(self, prefix: str) -> list[bool]:
        word = "".join(takewhile(self._inside.__contains__, reversed(prefix)))[::-1].casefold()
        if word not in self._starts:  # it has been paid for
            return [False] * len(self._folded)
        unlisted = word not in self._words
        return [word + x not in self._starts if x else unlisted for x in self._folded]


@dataclass(frozen=True)
class Decoder:
    """A beam search with its language. With neither a model nor words, the frames alone decide."""

    characters: Sequence[str]
    model: Any = None  # a `charlm` network
    words: Sequence[str] = ()
    model_weight: float = 0.5
    word_weight: float = 12.0
    bonus: float = 1.0  # for each character, against the model's taste for short texts

    @property
    def knows_language(self) -> bool:
        return self.model is not None or bool(self.words)

    def search(self, rows: Sequence[np.ndarray], least: int = 1) -> list[list[Hypothesis]]:
        """The best texts for each row of log-probabilities; `least` of them if they are likely."""
        width, found = max(least, _WIDTH), []
        *weights, bonus = self._setting[self._used]
        bonus *= self.model is not None
        for start in range(0, len(rows), _ROWS):
            some = rows[start : start + _ROWS]
            found += beam_search(some, self.characters, width, self._scorers, weights, bonus)
        return found

    def tuned(self, rows: Sequence[np.ndarray], truths: Sequence[str]) -> "Decoder":
        """With the weights that make the fewest errors, among the texts that one search finds."""
        widest = replace(self, word_weight=min(self.word_weight, 6.0)).search(rows)
        shape = len(rows), max(map(len, widest))
        logs, errors = np.full(shape, -np.inf), np.zeros(shape)
        parts = np.zeros((*shape, 3))
        for row, (found, truth) in enumerate(zip(widest, truths, strict=True)):
            for place, one in enumerate(found):
                logs[row, place] = one.log_probability
                errors[row, place] = Levenshtein.distance(one.text, truth)
                parts[row, place, self._used] = *one.parts, len(one.text)

        def cost(setting: tuple[float, ...]) -> float:
            chosen = (logs + parts @ setting).argmax(axis=1)
            away = np.abs((setting - self._setting) / [0.5, 12, 2]).sum()
            return float(errors[np.arange(len(rows)), chosen].sum() + _PULL * away)

        grids = _MODEL_WEIGHTS, _WORD_WEIGHTS, _BONUSES if self.model is not None else (0.0,)
        model_weight, word_weight, bonus = min(product(*grids), key=cost)
        return replace(self, model_weight=model_weight, word_weight=word_weight, bonus=bonus)

    def settings(self) -> str:
        """All but the characters and the model, as JSON."""
        names = "model_weight", "word_weight", "bonus", "words"
        return json.dumps({name: getattr(self, name) for name in names})

    @property
    def _setting(self) -> np.ndarray:
        return np.array([self.model_weight, self.word_weight, self.bonus])

    @property
    def _used(self) -> list[bool]:
        return [self.model is not None, bool(self.words), True]

    @cached_property
    def _scorers(self) -> list[Scorer]:
        model = [] if self.model is None else [CharacterScorer(self.model, self.characters)]
        return [*model, *([WordScorer(self.words, self.characters)] if self.words else [])]
