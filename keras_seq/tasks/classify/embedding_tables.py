"""The vectors of a classifier's words and subwords, from given vectors or from GloVe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.splits import text_key
from keras_seq.data.text.reading import read_text
from keras_seq.embeddings import settings
from keras_seq.embeddings.counting import NoPairsError, count_pairs
from keras_seq.embeddings.numba_optimiser import NumbaOptimiser
from keras_seq.embeddings.optimiser import choose_diagonal, initialize_state, sum_vectors
from keras_seq.embeddings.subwords import hash_subwords
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.embeddings.vocabulary import Tokens
from keras_seq.tasks.base.vectors import select_vectors
from keras_seq.tasks.classify.examples import Examples
from keras_seq.tasks.classify.model import FIRST_WORD, SUBWORDS, UNKNOWN, TextClassifier
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.tokens import TokenizedTexts, Tokenizer, find_subword_rows

_MAX_SUBWORDS = 12_000
_MAX_UPDATES = 300_000_000  # of GloVe, unless that is under five epochs


@dataclass(frozen=True)
class EmbeddingTables:
    words: list[str]  # those of the training texts come first, the most frequent at the top
    training_words: int  # how many of them the training texts have
    word_table: np.ndarray
    subword_keys: np.ndarray
    subword_table: np.ndarray
    coverage: float  # the share of the training tokens that have a vector


def learn_vectors(texts: Sequence[str], tokenizer: Tokenizer, options: Options) -> WordVectors:
    """Train GloVe on the texts and on `options.unlabelled`."""
    assert options.dim
    unlabelled = () if options.unlabelled is None else _read_unlabelled(texts, options)
    lines = chain((text.replace("\n", " ") + "\n" for text in texts), unlabelled)
    counting = settings.CountingOptions()
    distinct = counting.make_line_counter(once_per_line=True) if options.group_duplicates else None
    tokens = Tokens(lines, tokenizer.separate_tokens, "the text", distinct=distinct)
    # A word that only one text has gets no vector. That trains its subwords for unseen words, and
    # keeps the vocabulary from leaking that text.
    min_count = max(2, counting.choose_min_count(tokens.distinct_count))
    try:
        counts = count_pairs(tokens, settings.CountingOptions(window=10, min_count=min_count))
    except NoPairsError:  # such as texts of one word each
        words = tokens.rank_words(min_count if distinct else 1, None)[0] or ["?"]
        state = initialize_state(len(words), options.dim, options.seed)
        return WordVectors(words, sum_vectors(state[0]))
    pairs, diagonals = len(counts), counts.tiles.side
    loss = settings.GloveLoss(settings.choose_x_max(pairs), 0.75)
    state = initialize_state(len(counts.words), options.dim, options.seed)
    optimiser = NumbaOptimiser(counts.tiles, loss, state, None)
    epochs = min(settings.choose_epochs(pairs), max(5, _MAX_UPDATES // pairs))
    for step in range(epochs * diagonals):
        optimiser.train(choose_diagonal(step, diagonals, options.seed), settings.LEARNING_RATE)
    return WordVectors(counts.words, sum_vectors(optimiser.parameters))


def _read_unlabelled(labelled: Sequence[str], options: Options) -> Iterator[str]:
    """One text per line, without copies of the labelled texts, so that no text counts twice."""
    source: Any = options.unlabelled
    if not options.group_duplicates:
        yield from read_text(source, options.encoding)
        return
    if isinstance(source, list | tuple) and len(source) > 1:
        source = [" ".join(x.splitlines()) if isinstance(x, str) else x for x in source]
    known = {text_key(line) for text in labelled for line in {text, *text.splitlines()}}
    for piece in read_text(source, options.encoding):
        yield "\n".join("" if text_key(x) in known else x for x in piece.split("\n"))


def build_tables(
    vectors: WordVectors, tokenizer: Tokenizer, train: Examples, scale: float
) -> EmbeddingTables:
    """Centre the vectors, and give those of the training tokens the standard deviation `scale`."""
    counts = _rank_words(train.texts, train.texts.count_tokens())
    words, table = select_vectors(
        tokenizer.normalize(vectors.words), vectors.vectors, counts, scale
    )
    seen = {word: counts[word] for word in words if word in counts}

    is_grouped = train.distinct is not None
    keys = _choose_subwords(
        train.counted_texts.find_storable_words() if is_grouped else train.texts.words
    )
    subwords = hash_subwords(tf.constant(words, tf.string), SUBWORDS)
    columns = find_subword_rows(keys, subwords).numpy().ravel()
    word_rows = np.repeat(np.arange(len(words)), SUBWORDS)
    incidence = scipy.sparse.csr_array(
        (np.ones(len(columns), np.float32), (word_rows, columns)), (len(words), 1 + len(keys))
    )
    # A subword starts as the mean of its words, which is a fair guess for an unknown word. If none
    # of its words has a vector, it is random, so that it tells them apart even without tuning.
    totals = incidence.sum(axis=0)[:, None]
    noise = np.random.normal(0, scale, (len(totals), table.shape[1]))
    subwords = np.where(totals > 0, incidence.T @ table / (totals + 1), noise).astype(np.float32)
    subwords[0] = 0
    # The model adds the mean of a word's subwords back.
    table = np.pad(table - incidence @ subwords / SUBWORDS, [(FIRST_WORD, 0), (0, 0)])
    coverage = sum(seen.values()) / max(1, sum(counts.values()))
    return EmbeddingTables(words, len(seen), table, keys, subwords, coverage)


def extend_tables(earlier: TextClassifier, train: Examples, options: Options) -> EmbeddingTables:
    """The earlier model's tuned vectors, and a row for each new word that two texts have."""
    design, texts = earlier.design, train.counted_texts
    table, subwords = np.array(earlier.word_table), np.array(earlier.subword_table)
    if design.tuned_words:
        table[: FIRST_WORD + design.tuned_words] += design.pace * earlier.word_changes.numpy()
        subwords += design.pace * earlier.subword_changes.numpy()
    rows = {word: row for row, word in enumerate(design.vocabulary.split("\0"), FIRST_WORD)}
    seen = [
        word
        for word, count in _rank_words(texts, texts.count_texts()).items()
        if word in rows or (count > 1 and "\0" not in word and not options.freeze_vectors)
    ]
    words = list(dict.fromkeys([*seen, *rows]))
    # A new word starts as what it was, an unknown one, and so no answer changes yet.
    table = table[[*range(FIRST_WORD), *(rows.get(word, UNKNOWN) for word in words)]]
    counts = _rank_words(train.texts, train.texts.count_tokens())
    coverage = sum(map(counts.__getitem__, seen)) / max(1, sum(counts.values()))
    keys = earlier.subword_keys.numpy()
    return EmbeddingTables(words, len(seen), table, keys, subwords, coverage)


def _rank_words(texts: TokenizedTexts, counts: np.ndarray) -> dict[str, int]:
    """Each word with its count, the largest first."""
    words = texts.words.numpy()
    return {words[x].decode(): counts[x] for x in np.argsort(-counts, kind="stable")}


def _choose_subwords(words: Tensor) -> np.ndarray:
    """The subwords that the most training words share, in sorted order."""
    subwords = np.sort(hash_subwords(words, SUBWORDS).numpy(), axis=1)
    distinct = np.diff(subwords, axis=1, prepend=-1) != 0
    keys, counts = np.unique(np.append(subwords[distinct], 0), return_counts=True)
    return np.sort(keys[np.argsort(-counts, kind="stable")[:_MAX_SUBWORDS]])
