"""Reads the pairs of a `translate` run, counts those that cannot be used, and holds some out."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from keras_seq.data.splits import count_overlaps, text_key
from keras_seq.data.text.aligned import describe_pairs
from keras_seq.data.text.pairs import Pair, PairReading, load_pairs
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import FIRST_ROWS, Inspection
from keras_seq.tasks.base.splits import Splits, fingerprint, split
from keras_seq.tasks.translate.options import MAX_CHARACTERS, Options

_DEFAULT_VALIDATION, _MAX_DEFAULT_VALIDATION = 0.05, 1000  # a fraction, and pairs
_PLACES_SHOWN = 3
_INVISIBLE = "\ufeff\u200b▁"


@dataclass(frozen=True, kw_only=True)
class PairSplits(Splits[list[Pair]]):
    name: str  # of the data, for messages
    left_out: Counter[str]  # by cause


def read_splits(source: Any, options: Options) -> PairSplits:
    return _split(*read_usable_pairs(source, options), source, options)


def inspect_pairs(source: Any, options: Options) -> Inspection:
    facts: dict[str, Any] = {}
    whole, left_out = read_usable_pairs(source, options, facts)
    data = _split(whole, left_out, source, options)
    facts |= {"Pairs": f"{len(whole):,} ({data.describe()})", "Left out": data.left_out}
    rows = [(x.place, x.source, x.target) for x in whole[:FIRST_ROWS]]
    return Inspection(facts, ("place", "source", "target"), rows)


def _split(whole: list[Pair], left_out: Counter[str], source: Any, options: Options) -> PairSplits:
    def read(data: Any) -> list[Pair]:
        pairs, unusable = read_usable_pairs(data, options)
        left_out.update(unusable)
        return pairs

    def hold_out(rest: list[Pair], fraction: float) -> tuple[list[Pair], list[Pair]]:
        key = text_key if options.group_duplicates else str.casefold
        held = _draw_by_source(rest, key, round(fraction * len(whole)), options.seed_of_split)
        held = options.release_seen(held, (text_key(pair.source) for pair in rest))
        return list(compress(rest, ~held)), list(compress(rest, held))

    default = min(_DEFAULT_VALIDATION, _MAX_DEFAULT_VALIDATION / len(whole))
    parts = split(whole, source, options, read=read, hold_out=hold_out, default_validation=default)
    keys = {name: [text_key(x.source) for x in pairs] for name, pairs in parts.items()}
    return PairSplits(
        parts=parts,
        fingerprints={name: fingerprint([x[:2] for x in pairs]) for name, pairs in parts.items()},
        overlaps=count_overlaps(keys, "sources"),
        keys=keys,
        name=describe_pairs(source),
        left_out=left_out,
    )


def read_usable_pairs(
    data: Any, reading: PairReading, columns: dict[str, Any] | None = None
) -> tuple[list[Pair], Counter[str]]:
    """The pairs, and how many were empty or too long. Those are named in a warning."""
    kept: list[Pair] = []
    empty: list[Pair] = []
    long: list[Pair] = []
    for pair in load_pairs(data, reading, columns):
        if _is_blank(pair.source) or _is_blank(pair.target):
            empty.append(pair)
        else:
            fits = max(len(to_nfc(text)) for text in pair[:2]) <= MAX_CHARACTERS
            (kept if fits else long).append(pair)
    if not kept:
        raise InputError(
            f"No pair in {describe_pairs(data)} can be used: {len(empty):,} have an empty side, "
            f"and {len(long):,} one of more than {MAX_CHARACTERS:,} characters. Give one sentence "
            "and its translation in each line, or check source_column and target_column."
        )
    warn_of_left_out(empty, "with an empty side")
    warn_of_left_out(long, f"with a side of more than {MAX_CHARACTERS:,} characters")
    return kept, Counter({"empty": len(empty), "too long": len(long)})


def warn_of_left_out(pairs: Sequence[Pair], cause: str) -> None:
    if pairs:
        places = "; ".join(pair.place for pair in pairs[:_PLACES_SHOWN])
        if len(pairs) > _PLACES_SHOWN:
            places += f"; and {len(pairs) - _PLACES_SHOWN:,} more"
        warnings.warn(f"Pairs left out {cause}: {len(pairs):,} ({places})", stacklevel=2)


def _is_blank(text: str) -> bool:
    return not any(x.isprintable() and not x.isspace() and x not in _INVISIBLE for x in text)


def _draw_by_source(
    pairs: list[Pair], key: Callable[[str], Hashable], size: int, seed: int
) -> np.ndarray:
    """A mask of about `size` pairs. All the translations of a source stay on one side."""
    keys = [key(pair.source) for pair in pairs]
    counts = Counter(keys)
    sources, held = list(counts), set()
    for index in np.random.default_rng(seed).permutation(len(sources))[:-1]:
        if size <= 0:
            break
        held.add(sources[index])
        size -= counts[sources[index]]
    return np.array([source in held for source in keys])
