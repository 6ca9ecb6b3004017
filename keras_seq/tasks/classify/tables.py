"""The vectors of a classifier's words and subwords, from given vectors or from GloVe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_seq.data.duplicates import text_key
from keras_seq.data.text import read_text
from keras_seq.embeddings import settings
from keras_seq.embeddings.counting import NoPairsError, counted
from keras_seq.embeddings.numba_optimiser import NumbaOptimiser
from keras_seq.embeddings.optimiser import diagonal_at, first_state, summed
from keras_seq.embeddings.subwords import some_runs
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.embeddings.vocabulary import Tokens
from keras_seq.tasks.classify.model import FIRST_WORD, SUBWORDS
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.tokens import Tokenised, Tokeniser, subword_rows

_MOST_NUMBERS = 10_000_000  # in the vectors of words that the training texts do not have
_MOST_SUBWORDS = 12_000
_MOST_UPDATES = 300_000_000  # of GloVe, unless that is under five epochs


@dataclass(frozen=True)
class Tables:
    words: list[str]  # those of the training texts first, the commonest at the top
    seen: int  # how many those are
    word_table: np.ndarray
    subword_keys: np.ndarray
    subword_table: np.ndarray
    coverage: float  # the share of the training tokens that have a vector


def learned_vectors(texts: Sequence[str], tokeniser: Tokeniser, options: Options) -> WordVectors:
    assert options.dim
    more = () if options.unlabelled is None else _unlabelled(texts, options)
    lines = chain((text.replace("\n", " ") + "\n" for text in texts), more)
    usual = settings.Counting()
    distinct = usual.distinct_lines(once_a_line=True) if options.group_duplicates else None
    tokens = Tokens(lines, tokeniser.spaced, "the text", distinct=distinct)
    # A word of one text is left to its subwords, which thus get practice for unseen words. Nor
    # does the vocabulary then give that text away.
    least = max(2, usual.least_count(tokens.distinct_count))
    try:
        counts = counted(tokens, settings.Counting(window=10, min_count=least))
    except NoPairsError:  # such as texts of one word each
        words = tokens.ranked(least if distinct else 1, None)[0] or ["?"]
        return WordVectors(words, summed(first_state(len(words), options.dim, options.seed)[0]))
    cost, side = settings.Cost(settings.default_x_max(len(counts)), 0.75), counts._tiles.side
    state = first_state(len(counts.words), options.dim, options.seed)
    optimiser = NumbaOptimiser(counts._tiles, cost, state, None)
    epochs = min(settings.default_epochs(len(counts)), max(5, _MOST_UPDATES // len(counts)))
    for step in range(epochs * side):
        optimiser.train(diagonal_at(step, side, options.seed), settings.RATE)
    return WordVectors(counts.words, summed(optimiser.parameters))


def _unlabelled(labelled: Sequence[str], options: Options) -> Iterator[str]:
    """With a text a line, and none that is a labelled one, so that no text counts twice."""
    source: Any = options.unlabelled
    if not options.group_duplicates:
        yield from read_text(source, options.encoding)
        return
    if isinstance(source, list | tuple) and len(source) > 1:
        source = [" ".join(x.splitlines()) if isinstance(x, str) else x for x in source]
    known = {text_key(line) for text in labelled for line in {text, *text.splitlines()}}
    for piece in read_text(source, options.encoding):
        yield "\n".join("" if text_key(x) in known else x for x in piece.split("\n"))


def tables(
    vectors: WordVectors,
    tokeniser: Tokeniser,
    train: Tokenised,
    subwords_of: tf.Tensor,
    spread: float,
) -> Tables:
    """Centred, and scaled so that the training tokens' numbers have the deviation `spread`."""
    rows = _rows_in_lower_case(tokeniser.normalized(vectors.words))
    own = [word.decode() for word in train.words.numpy()]
    counts = np.bincount(train.numbers.values.numpy(), minlength=len(own))
    seen = {own[x]: counts[x] for x in np.argsort(-counts, kind="stable") if own[x] in rows}
    others = [word for word in rows if word not in seen][
        : _MOST_NUMBERS // vectors.vectors.shape[1]
    ]
    words = [*seen, *others]
    table = vectors.vectors[[rows[word] for word in words]]
    # Halfway between tokens and words, so that neither "the" nor the long tail sets the scale.
    shares = np.sqrt(list(seen.values())) if len(seen) > 1 else np.ones(len(table))
    table -= np.average(table[: len(shares)], 0, shares)
    deviation = np.sqrt(np.average((table[: len(shares)] ** 2).mean(axis=1), 0, shares))
    table *= spread / (deviation or 1)

    keys = _subword_keys(subwords_of)
    found = subword_rows(keys, tf.constant(words, tf.string)).numpy()
    owners = np.repeat(np.arange(len(words)), SUBWORDS)
    has = scipy.sparse.csr_array(
        (np.ones(found.size, np.float32), (owners, found.ravel())), (len(words), 1 + len(keys))
    )
    # A subword starts as the mean of its words, which makes a fair guess at an unknown word. One
    # that no word has is random, so that it tells its own words apart even when it is not tuned.
    totals = has.sum(axis=0)[:, None]
    noise = np.random.normal(0, spread, (len(totals), table.shape[1]))
    subwords = np.where(totals > 0, has.T @ table / (totals + 1), noise).astype(np.float32)
    subwords[0] = 0
    table = np.pad(table - has @ subwords / SUBWORDS, [(FIRST_WORD, 0), (0, 0)])
    coverage = sum(seen.values()) / max(1, counts.sum())
    return Tables(words, len(seen), table, keys, subwords, coverage)


def _rows_in_lower_case(words: Sequence[str]) -> dict[str, int]:
    """A word that is written in lower case has its own row, and any other its first spelling's."""
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        lower = word.lower()
        if "\0" not in word and (lower not in rows or lower == word != words[rows[lower]]):
            rows[lower] = row
    return rows


def _subword_keys(words: tf.Tensor) -> np.ndarray:
    """The subwords that the most training words share, in sorted order."""
    runs = np.sort(some_runs(words, SUBWORDS).numpy(), axis=1)
    distinct = np.diff(runs, axis=1, prepend=-1) != 0
    keys, sharing = np.unique(np.append(runs[distinct], 0), return_counts=True)
    return np.sort(keys[np.argsort(-sharing, kind="stable")[:_MOST_SUBWORDS]])
