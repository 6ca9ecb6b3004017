"""Counts which words stand near which, as Stanford's `vocab_count` and `cooccur` do.

Each stretch of the text is indexed by word. A word's row of the matrix is then summed in one dense
array, from the windows around its places, so that no pair is hashed or sorted once a sighting.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from keras_seq.data.text import TextSource, describe, read_text
from keras_seq.embeddings.counts import Counts
from keras_seq.embeddings.native import compiled
from keras_seq.embeddings.settings import Counting
from keras_seq.embeddings.tiles import RECORD, Budget, Tiles, stretches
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
    settings = Counting(
        window=window,
        symmetric=symmetric,
        distance_weighting=distance_weighting,
        min_count=min_count,
        max_vocab=max_vocab,
        tokenizer=tokenizer,
        memory=memory,
    )
    tokens = read_tokens(text, encoding, settings, group_duplicates, normalize_unicode)
    return counted(tokens, settings)


def read_tokens(
    text: TextSource,
    encoding: str,
    settings: Counting,
    group_duplicates: bool,
    normalize_unicode: bool,
) -> Tokens:
    stanford = settings.tokenizer == "whitespace"  # which promises Stanford's vocabulary
    distinct = settings.distinct_lines() if group_duplicates and not stanford else None
    pieces = read_text(text, encoding)
    return Tokens(pieces, settings.tokenizer, describe(text), normalize_unicode, distinct)


def counted(tokens: Tokens, settings: Counting) -> Counts:
    least = settings.least_count(tokens.distinct_count)
    words, totals, ranks = tokens.ranked(least, settings.max_vocab)
    budget = Budget.of(settings.memory)
    distances = np.arange(1.0, settings.window + 1)
    weights = 1 / distances if settings.distance_weighting else np.ones_like(distances)

    def blocks() -> Iterator[Callable[[], np.ndarray]]:
        for stretch in _with_margins(tokens, ranks, settings.window, budget.tokens):
            starts, places = _index(stretch, len(words), settings.window)
            room = np.minimum(np.diff(starts) * 2 * settings.window, len(words))
            for first, last in stretches(room, budget.block):
                rows = first, last, room[first:last].sum()
                yield partial(_rows, stretch, starts, places, *rows, weights, settings.symmetric)

    tiles = Tiles(blocks(), len(words), budget)
    if not len(tiles):
        raise NoPairsError(
            f"{tokens.name} has {tokens.count:,} tokens, and no line with two words that each "
            f"occur at least {least} times in distinct lines. Give more text, or lower min_count."
        )
    return Counts(words, totals, tiles, tokens.fingerprint)


def _with_margins(
    tokens: Tokens, ranks: np.ndarray, margin: int, size: int
) -> Iterator[np.ndarray]:
    """The ranks in stretches. Each has `margin` more at both ends, which it does not own."""
    edge = np.full(margin, LINE_END, np.int32)
    held = edge
    for start in range(0, len(tokens.stored), size):
        found = ranks.take(tokens.stored.read(start, start + size))
        ending = [edge] * (start + size >= len(tokens.stored))
        held = np.concatenate([held, found[found != DROPPED], *ending])
        del found
        if len(held) > 2 * margin:
            yield held
            held = held[-2 * margin :].copy()


@compiled
def _index(stretch: np.ndarray, words: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Word w stands at `places[starts[w] : starts[w + 1]]`."""
    starts, places = np.zeros(words + 2, np.int64), np.empty(len(stretch), np.int32)
    for place in range(margin, len(stretch) - margin):
        if stretch[place] >= 0:
            starts[stretch[place] + 2] += 1
    for word in range(2, len(starts)):
        starts[word] += starts[word - 1]
    for place in range(margin, len(stretch) - margin):
        if stretch[place] >= 0:
            places[starts[stretch[place] + 1]] = place
            starts[stretch[place] + 1] += 1
    return starts[:-1], places


@compiled
def _rows(
    stretch: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    first: int,
    last: int,
    room: int,
    weights: np.ndarray,
    symmetric: bool,
) -> np.ndarray:
    records, filled = np.empty(room, RECORD), 0
    sums, seen = np.zeros(len(starts)), np.empty(len(starts), np.int32)
    for word in range(first, last):
        found = 0
        for index in range(starts[word], starts[word + 1]):
            # Stanford's one-sided record has the earlier word first, so a row looks ahead.
            for side in range(1 + symmetric):
                place = places[index]
                for weight in weights:
                    place += 1 - 2 * side
                    other = stretch[place]
                    if other < 0:
                        break
                    seen[found] = other
                    found += sums[other] == 0
                    sums[other] += weight
        for other in seen[:found]:
            record = records[filled]
            record["word"], record["context"], record["count"] = word + 1, other + 1, sums[other]
            sums[other] = 0
            filled += 1
    return records[:filled]
