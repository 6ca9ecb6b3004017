"""CTC beam search with a character language model and a word list, and tuning of their weights."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, product, takewhile
from typing import Any

import numpy as np
import tensorflow as tf
from rapidfuzz.distance import Levenshtein

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.decoding.ctc import Hypothesis, NextScores, Scorer, beam_search, greedy_decode
from keras_seq.decoding.new_words import make_new_word_rows
from keras_seq.decoding.word_counts import LexiconScorer, TrigramScorer

_BEAM_WIDTH = 24
_ROWS_AT_ONCE = 64
_MODEL_WEIGHTS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5)
_WORD_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 12.0, 16.0, 20.0)
_MODEL_ODDS = 0.1  # of the model against the characters' frequencies, before a word is read
_PRIOR_STRENGTH = 0.5  # errors that weights must save for each unit away from the defaults


class CharacterScorer:
    """Log-probabilities from a `charlm` network, which reads each text as one line."""

    def __init__(self, model: Any, characters: Sequence[str]) -> None:
        self._model = model
        # Token 0 is any character that the model does not know.
        self._columns = [model.characters.find(x) + 1 for x in ("\n", *characters)]
        self._tokens = dict(zip(("", *characters), self._columns, strict=True))
        self._first = [np.asarray(state)[0] for state in model.initial_states(1)]
        specs = [tf.TensorSpec((None, len(x)), x.dtype) for x in self._first]
        self._step = tf_function(self._read, [tf.TensorSpec([None], tf.int32), specs])

    def __call__(self, prefixes: Sequence[str], previous: Sequence[Any]) -> NextScores:
        states = [np.stack(x) for x in zip(*(own or self._first for own in previous), strict=True)]
        tokens = np.array([self._tokens[prefix[-1:]] for prefix in prefixes], np.int32)
        log_probs, *after = (x.numpy() for x in self._step(tokens, states))
        return log_probs, list(zip(*after, strict=True))

    def _read(self, tokens: Tensor, states: list[Tensor]) -> list[Tensor]:
        logits, states = self._model.step(tokens, states)
        return [tf.gather(tf.nn.log_softmax(logits), self._columns, axis=1), *states]


class MixtureScorer:
    """Mixes models, word by word, with a unigram model of the characters.

    A word scores log(1 + odds * sum of the models' probabilities / unigram probability). So a word
    that a model expects gains, and any other scores about 0, however unlikely the models find it.
    """

    def __init__(
        self, models: Sequence[Scorer], characters: Sequence[str], frequencies: Sequence[float]
    ) -> None:
        """`frequencies` are of a line's end, and then of each character."""
        self._models, self._log_frequencies = models, np.log(frequencies)
        self._columns = {character: index for index, character in enumerate(characters, 1)}

    def __call__(self, prefixes: Sequence[str], previous: Sequence[Any]) -> NextScores:
        """A state has the word's log-odds by model and next character, then each model's own."""
        outputs = [
            model(prefixes, [state and state[index] for state in previous])
            for index, model in enumerate(self._models, 1)
        ]
        log_probs, states = zip(*outputs, strict=True)
        odds = np.full((len(prefixes), len(self._models)), np.log(_MODEL_ODDS))
        is_inside = np.zeros((len(prefixes), 1), bool)  # of a word, which has a score so far
        for row, (prefix, state) in enumerate(zip(prefixes, previous, strict=True)):
            if prefix and prefix[-1] != " ":
                odds[row], is_inside[row] = state[0][:, self._columns[prefix[-1]]], True
        extended = odds[..., None] + np.stack(log_probs, axis=1) - self._log_frequencies
        before, after = (np.logaddexp.reduce(x, axis=1, initial=0) for x in (odds, extended))
        return after - is_inside * before[:, None], list(zip(extended, *states, strict=True))


class WordScorer:
    """Scores -1 for each word that is not listed, in any letter case, as soon as that shows.

    Words are separated by any character that is no letter, no digit and in no listed word.
    """

    def __init__(self, words: Iterable[str], characters: Sequence[str]) -> None:
        self._words = {word.casefold() for word in words} | {""}
        self._starts = {word[:stop] for word in self._words for stop in range(len(word) + 1)}
        used = set("".join(self._words))
        self._inside = {x for x in characters if x.isalnum() or x.casefold() in used}
        self._folded = [x.casefold() if x in self._inside else "" for x in ("", *characters)]

    def __call__(self, prefixes: Sequence[str], previous: Sequence[Any]) -> NextScores:
        return -np.array(list(map(self._leaves_list, prefixes)), float), previous

    def _leaves_list(self, prefix: str) -> list[bool]:
        """For the end and for each next character, whether it makes the last word unlisted."""
        word = "".join(takewhile(self._inside.__contains__, reversed(prefix)))[::-1].casefold()
        if word not in self._starts:  # already penalised
            return [False] * len(self._folded)
        unlisted = word not in self._words
        return [word + x not in self._starts if x else unlisted for x in self._folded]


@dataclass(frozen=True)
class Decoder:
    """A CTC beam search. With neither a model nor words, the frames alone decide."""

    characters: Sequence[str]
    model: Any = None  # a `charlm` network
    words: Sequence[str] = ()
    model_weight: float = 0.5
    word_weight: float = 12.0
    frequencies: Sequence[float] = ()  # as `MixtureScorer` takes them
    counts: Mapping[str, float] = field(default_factory=dict)  # of words, to mix with the model
    # Runs of 0.1.0 have no frequencies. Their model scores alone, with this for each character.
    bonus: float = 0.0

    @property
    def has_language(self) -> bool:
        return self.model is not None or bool(self.words)

    def search(self, rows: Sequence[np.ndarray], count: int = 1) -> list[list[Hypothesis]]:
        """The best texts for each row of log-probabilities, in a beam of `count` or more."""
        width, hypotheses = max(count, _BEAM_WIDTH), []
        weights = list(compress([self.model_weight, self.word_weight], self._used))
        bonus = self.bonus if self.model is not None else 0.0
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chunk = rows[start : start + _ROWS_AT_ONCE]
            hypotheses += beam_search(chunk, self.characters, width, self._scorers, weights, bonus)
        return hypotheses

    def tune(
        self, rows: Sequence[np.ndarray], references: Sequence[str], seen: Iterable[str]
    ) -> "Decoder":
        """A copy with the weights that make the fewest errors without harming unseen words.

        `seen` are the training labels.
        """
        limit = self.model_weight
        if self.model is not None:
            limit = self._find_max_model_weight(
                *make_new_word_rows(rows, references, self.characters, seen)
            )
        errors = replace(self, word_weight=min(self.word_weight, 6.0))._make_rescorer(
            rows, references
        )

        def cost(weights: tuple[float, float]) -> float:
            distance = (
                abs(weights[0] - self.model_weight) / 0.5 + abs(weights[1] - self.word_weight) / 12
            )
            return float(errors(*weights).sum() + _PRIOR_STRENGTH * distance)

        allowed = [weight for weight in _MODEL_WEIGHTS if weight <= limit]
        model_weight, word_weight = min(product(allowed, _WORD_WEIGHTS), key=cost)
        return replace(self, model_weight=model_weight, word_weight=word_weight)

    def _find_max_model_weight(
        self, rows: Sequence[np.ndarray], references: Sequence[str]
    ) -> float:
        """The largest weight that is within a standard error of the best on these unseen words.

        It must also do no worse than greedy decoding. That alone would allow too much, because
        real words suffer at lower weights than spliced ones.
        """
        if not rows:
            return self.model_weight
        errors = replace(self, words=())._make_rescorer(rows, references)
        decoded = (greedy_decode(row, self.characters) for row in rows)
        greedy_errors = np.array(list(map(_count_errors, decoded, references)))
        added = {weight: errors(weight, 0.0) - greedy_errors for weight in _MODEL_WEIGHTS}
        best = min(added.values(), key=np.sum)
        standard_error = best.std() * len(best) ** 0.5
        allowed = min(best.sum() + standard_error, 0)
        return max((weight for weight in added if added[weight].sum() <= allowed), default=0.0)

    def _make_rescorer(
        self, rows: Sequence[np.ndarray], references: Sequence[str]
    ) -> Callable[[float, float], np.ndarray]:
        """A function from the two weights to each row's errors. It reranks one search's texts."""
        searched = self.search(rows)
        shape = len(rows), max(map(len, searched))
        log_probs, errors = np.full(shape, -np.inf), np.zeros(shape)
        parts = np.zeros((*shape, 2))
        for row, (hypotheses, reference) in enumerate(zip(searched, references, strict=True)):
            for rank, hypothesis in enumerate(hypotheses):
                log_probs[row, rank] = hypothesis.log_probability
                errors[row, rank] = _count_errors(hypothesis.text, reference)
                parts[row, rank, self._used] = hypothesis.parts
        return lambda *weights: errors[
            range(len(rows)), (log_probs + parts @ weights).argmax(axis=1)
        ]

    def to_json(self) -> str:
        """All but the characters and the model, as JSON."""
        names = "model_weight", "word_weight", "bonus", "frequencies", "counts", "words"
        return json.dumps({name: getattr(self, name) for name in names})

    @property
    def _used(self) -> list[bool]:
        return [self.model is not None, bool(self.words)]

    @cached_property
    def _scorers(self) -> list[Scorer]:
        scorers: list[Scorer] = []
        if self.model is not None:
            scorers.append(CharacterScorer(self.model, self.characters))
            if self.counts:
                scorers.append(LexiconScorer(self.counts, self.characters))
                scorers.append(TrigramScorer(list(self.counts), self.characters, self.frequencies))
            if self.frequencies:
                scorers = [MixtureScorer(scorers, self.characters, self.frequencies)]
        if self.words:
            scorers.append(WordScorer(self.words, self.characters))
        return scorers


def _count_errors(text: str, reference: str) -> int:
    return Levenshtein.distance(" ".join(text.split()), reference)
