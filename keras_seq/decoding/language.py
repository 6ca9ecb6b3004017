"""What a beam search knows of the language: a character model, a word list, and their weights."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product, takewhile
from typing import Any

import numpy as np
import tensorflow as tf
from rapidfuzz.distance import Levenshtein

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.decoding.ctc import Hypothesis, Scored, Scorer, beam_search, greedy
from keras_seq.decoding.new_words import new_word_rows

_WIDTH = 24
_ROWS = 64  # searched together
_MODEL_WEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5)
_WORD_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 12.0, 16.0, 20.0)
_MODEL_ODDS = 0.1  # of the model against the characters' frequencies, before a word is read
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


class MixtureScorer:
    """Mixes a model, word by word, with characters that are drawn by their frequencies alone.

    A word scores log(1 + odds * model's probability / frequencies' probability). So one that the
    model expects gains, and any other scores about 0, however unlikely the model finds it.
    """

    def __init__(
        self, model: Scorer, characters: Sequence[str], frequencies: Sequence[float]
    ) -> None:
        """`frequencies` are of a line's end, and then of each character."""
        self._model, self._log_frequencies = model, np.log(frequencies)
        self._columns = {character: index for index, character in enumerate(characters, 1)}

    def __call__(self, prefixes: Sequence[str], before: Sequence[Any]) -> Scored:
        """A state is the model's own, and the word's log-odds after each next character."""
        logs, states = self._model(prefixes, [state and state[0] for state in before])
        odds = np.full((len(prefixes), 1), np.log(_MODEL_ODDS))
        scored = np.zeros_like(odds)  # what each prefix's last word has had so far
        for row, (prefix, state) in enumerate(zip(prefixes, before, strict=True)):
            if prefix and prefix[-1] != " ":
                odds[row] = state[1][self._columns[prefix[-1]]]
                scored[row] = np.logaddexp(0, odds[row])
        onwards = odds + logs - self._log_frequencies
        return np.logaddexp(0, onwards) - scored, list(zip(states, onwards, strict=True))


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
    frequencies: Sequence[float] = ()  # as `MixtureScorer` takes them
    # Runs of 0.1.0 have no frequencies. Their model scores alone, with this for each character.
    bonus: float = 0.0

    @property
    def knows_language(self) -> bool:
        return self.model is not None or bool(self.words)

    def search(self, rows: Sequence[np.ndarray], least: int = 1) -> list[list[Hypothesis]]:
        """The best texts for each row of log-probabilities; `least` of them if they are likely."""
        width, found = max(least, _WIDTH), []
        weights = list(compress([self.model_weight, self.word_weight], self._used))
        bonus = self.bonus if self.model is not None else 0.0
        for start in range(0, len(rows), _ROWS):
            some = rows[start : start + _ROWS]
            found += beam_search(some, self.characters, width, self._scorers, weights, bonus)
        return found

    def tuned(
        self, rows: Sequence[np.ndarray], truths: Sequence[str], seen: Iterable[str]
    ) -> "Decoder":
        """With the weights that make the fewest errors, of those that do not harm new words.

        `seen` are the training labels.
        """
        limit = self.model_weight
        if self.model is not None:
            limit = self._max_model_weight(*new_word_rows(rows, truths, self.characters, seen))
        errors = replace(self, word_weight=min(self.word_weight, 6.0))._rescoring(rows, truths)

        def cost(weights: tuple[float, float]) -> float:
            away = (
                abs(weights[0] - self.model_weight) / 0.5 + abs(weights[1] - self.word_weight) / 12
            )
            return float(errors(*weights).sum() + _PULL * away)

        allowed = [weight for weight in _MODEL_WEIGHTS if weight <= limit]
        model_weight, word_weight = min(product(allowed, _WORD_WEIGHTS), key=cost)
        return replace(self, model_weight=model_weight, word_weight=word_weight)

    def _max_model_weight(self, rows: Sequence[np.ndarray], truths: Sequence[str]) -> float:
        """The greatest that reads new words about as well as the best, and no worse than greedily.

        To tie with the greedy reading is not enough: real words suffer sooner than spliced ones.
        """
        if not rows:
            return self.model_weight
        errors = replace(self, words=())._rescoring(rows, truths)
        readings = (greedy(row, self.characters) for row in rows)
        greedy_errors = np.array(list(map(_errors, readings, truths)))
        added = {weight: errors(weight, 0.0) - greedy_errors for weight in _MODEL_WEIGHTS}
        best = min(added.values(), key=np.sum)
        standard_error = best.std() * len(best) ** 0.5
        allowed = min(best.sum() + standard_error, 0)
        return max((weight for weight in added if added[weight].sum() <= allowed), default=0.0)

    def _rescoring(
        self, rows: Sequence[np.ndarray], truths: Sequence[str]
    ) -> Callable[[float, float], np.ndarray]:
        """From the two weights to each row's errors, among the texts that one search finds."""
        searched = self.search(rows)
        shape = len(rows), max(map(len, searched))
        logs, errors = np.full(shape, -np.inf), np.zeros(shape)
        parts = np.zeros((*shape, 2))
        for row, (found, truth) in enumerate(zip(searched, truths, strict=True)):
            for place, one in enumerate(found):
                logs[row, place] = one.log_probability
                errors[row, place] = _errors(one.text, truth)
                parts[row, place, self._used] = one.parts
        return lambda *weights: errors[range(len(rows)), (logs + parts @ weights).argmax(axis=1)]

    def settings(self) -> str:
        """All but the characters and the model, as JSON."""
        names = "model_weight", "word_weight", "bonus", "frequencies", "words"
        return json.dumps({name: getattr(self, name) for name in names})

    @property
    def _used(self) -> list[bool]:
        return [self.model is not None, bool(self.words)]

    @cached_property
    def _scorers(self) -> list[Scorer]:
        scorers: list[Scorer] = []
        if self.model is not None:
            model: Scorer = CharacterScorer(self.model, self.characters)
            if self.frequencies:
                model = MixtureScorer(model, self.characters, self.frequencies)
            scorers.append(model)
        if self.words:
            scorers.append(WordScorer(self.words, self.characters))
        return scorers


def _errors(reading: str, truth: str) -> int:
    return Levenshtein.distance(" ".join(reading.split()), truth)
