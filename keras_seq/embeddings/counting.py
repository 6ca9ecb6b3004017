"""Counts which words occur near each other, as Stanford's `vocab_count` and `cooccur` do.

Each chunk of the text is indexed by word. A word's row of the matrix is then summed in one dense
array, from the windows around its occurrences, so no single co-occurrence is hashed or sorted.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from keras_seq.data.text.reading import TextSource, describe_text, read_text
from keras_seq.embeddings.counts import Counts
from keras_seq.embeddings.native import jit
from keras_seq.embeddings.settings import CountingOptions
from keras_seq.embeddings.tiles import RECORD, Budget, Tiles, split_ranges
from keras_seq.embeddings.vocabulary import DROPPED, LINE_END, Tokens
from keras_seq.errors import InputError


class NoPairsError(InputError):
    """The text has nothing to count."""


def count(
    text: TextSource,
    *,
    window: int = 15,
    symmetric: bool = True,
    distance_weighting: bool = True,
    min_count: int | None = None,
    max_vocab: int | None = None,
    tokenizer: str = "prose",
    memory: float = 1.0,
    encoding: str = "utf-8",
    group_duplicates: bool = True,
    normalize_unicode: bool = True,
) -> Counts:
    """`count("corpus.txt", window=10).save("counts")`. The options are those of `glove.run`."""
    settings = CountingOptions(
        window=window,
        symmetric=symmetric,
        distance_weighting=distance_weighting,
        min_count=min_count,
        max_vocab=max_vocab,
        tokenizer=tokenizer,
        memory=memory,
    )
    tokens = read_tokens(text, encoding, settings, group_duplicates, normalize_unicode)
    return count_pairs(tokens, settings)


def read_tokens(
    text: TextSource,
    encoding: str,
    settings: CountingOptions,
    group_duplicates: bool,
    normalize_unicode: bool,
) -> Tokens:
    stanford = settings.tokenizer == "whitespace"  # which promises Stanford's vocabulary
    distinct = settings.make_line_counter() if group_duplicates and not stanford else None
    pieces = read_text(text, encoding)
    return Tokens(pieces, settings.tokenizer, describe_text(text), normalize_unicode, distinct)


def count_pairs(tokens: Tokens, settings: CountingOptions) -> Counts:
    min_count = settings.choose_min_count(tokens.distinct_count)
    words, totals, ranks = tokens.rank_words(min_count, settings.max_vocab)
    budget = Budget.from_gigabytes(settings.memory)
    distances = np.arange(1.0, settings.window + 1)
    weights = 1 / distances if settings.distance_weighting else np.ones_like(distances)

    def make_blocks() -> Iterator[Callable[[], np.ndarray]]:
        for chunk in _read_chunks(tokens, ranks, settings.window, budget.tokens):
            starts, positions = _index_by_word(chunk, len(words), settings.window)
            capacity = np.minimum(np.diff(starts) * 2 * settings.window, len(words))
            for first, last in split_ranges(capacity, budget.block):
                rows = first, last, capacity[first:last].sum()
                index = chunk, starts, positions
                yield partial(_count_rows, *index, *rows, weights, settings.symmetric)

    tiles = Tiles(make_blocks(), len(words), budget)
    if not len(tiles):
        raise NoPairsError(
            f"{tokens.name} has {tokens.count:,} tokens, and no line with two words that each "
            f"occur at least {min_count} times in distinct lines. Give more text, or lower "
            "min_count."
        )
    return Counts(words, totals, tiles, tokens.fingerprint)


def _read_chunks(tokens: Tokens, ranks: np.ndarray, margin: int, size: int) -> Iterator[np.ndarray]:
    """The tokens' ranks in chunks, each with `margin` tokens of context at both ends."""
    padding = np.full(margin, LINE_END, np.int32)
    pending = padding
    for start in range(0, len(tokens.stored), size):
        new = ranks.take(tokens.stored.read(start, start + size))
        ending = [padding] if start + size >= len(tokens.stored) else []
        pending = np.concatenate([pending, new[new != DROPPED], *ending])
        del new
        if len(pending) > 2 * margin:
            yield pending
            pending = pending[-2 * margin :].copy()


@jit
def _index_by_word(chunk: np.ndarray, words: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Word w occurs at `positions[starts[w] : starts[w + 1]]`."""
    starts, positions = np.zeros(words + 2, np.int64), np.empty(len(chunk), np.int32)
    for position in range(margin, len(chunk) - margin):
        if chunk[position] >= 0:
            starts[chunk[position] + 2] += 1
    for word in range(2, len(starts)):
        starts[word] += starts[word - 1]
    for position in range(margin, len(chunk) - margin):
        if chunk[position] >= 0:
            positions[starts[chunk[position] + 1]] = position
            starts[chunk[position] + 1] += 1
    return starts[:-1], positions


@jit
def _count_rows(
    chunk: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    first: int,
    last: int,
    capacity: int,
    weights: np.ndarray,
    symmetric: bool,
) -> np.ndarray:
    records, size = np.empty(capacity, RECORD), 0
    sums, seen = np.zeros(len(starts)), np.empty(len(starts), np.int32)
    for word in range(first, last):
        neighbours = 0
        for index in range(starts[word], starts[word + 1]):
            # Stanford's one-sided record has the earlier word first, so a row looks ahead.
            for side in range(1 + symmetric):
                position = positions[index]
                for weight in weights:
                    position += 1 - 2 * side
                    other = chunk[position]
                    if other < 0:
                        break
                    seen[neighbours] = other
                    neighbours += sums[other] == 0
                    sums[other] += weight
        for other in seen[:neighbours]:
            record = records[size]
            record["word"], record["context"], record["count"] = word + 1, other + 1, sums[other]
            sums[other] = 0
            size += 1
    return records[:size]
