"""Reads the pairs of a `translate` run, counts those that cannot be used, and holds some out."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from keras_seq.data.duplicates import Overlap, overlaps, text_key
from keras_seq.data.pairs import Pair, PairReading, load_pairs, pairs_name
from keras_seq.data.tfds import own_split
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError
from keras_seq.tasks.options import is_fraction
from keras_seq.tasks.translate.options import MOST_CHARACTERS, Options

_USUAL_VALIDATION, _MOST_USUAL_VALIDATION = 0.05, 1000
_LISTED = 3
_INVISIBLE = "\ufeff\u200b▁"


@dataclass(frozen=True)
class Inputs:
    name: str
    parts: dict[str, list[Pair]]  # "train", and "val" and "test" if there are any
    left_out: Counter[str]  # by cause

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: _fingerprint(pairs) for name, pairs in self.parts.items()}

    @property
    def overlaps(self) -> dict[str, Overlap]:
        keys = {name: [text_key(x.source) for x in pairs] for name, pairs in self.parts.items()}
        return overlaps(keys, "sources")


def read_inputs(data: Any, options: Options) -> Inputs:
    train, left_out = usable_pairs(data, options)
    parts, size = {}, len(train)
    usual = {"validation": min(_USUAL_VALIDATION, _MOST_USUAL_VALIDATION / size), "test": None}
    for name, option in (("test", "test"), ("val", "validation")):
        if (wanted := getattr(options, option)) is None:
            wanted = own_split(data, option) or usual[option]
        if is_fraction(wanted):
            key = text_key if options.group_duplicates else str.casefold
            train, parts[name] = _split(train, key, round(wanted * size), options.seed_of_split)
        elif wanted is not None:
            parts[name], more = usable_pairs(wanted, options)
            left_out += more
    held_out = {name: parts[name] for name in ("val", "test") if parts.get(name)}
    return Inputs(pairs_name(data), {"train": train} | held_out, left_out)


def usable_pairs(data: Any, reading: PairReading) -> tuple[list[Pair], Counter[str]]:
    """The pairs, and how many were empty or too long. Those are named in a warning."""
    kept: list[Pair] = []
    empty: list[Pair] = []
    long: list[Pair] = []
    for pair in load_pairs(data, reading):
        if _is_blank(pair.source) or _is_blank(pair.target):
            empty.append(pair)
        else:
            fits = max(len(composed(text)) for text in pair[:2]) <= MOST_CHARACTERS
            (kept if fits else long).append(pair)
    if not kept:
        raise InputError(
            f"No pair in {pairs_name(data)} can be used: {len(empty):,} have an empty side, and "
            f"{len(long):,} one of more than {MOST_CHARACTERS:,} characters. Give one sentence and "
            "its translation in each line, or check source_column and target_column."
        )
    warn_of(empty, "with an empty side")
    warn_of(long, f"with a side of more than {MOST_CHARACTERS:,} characters")
    return kept, Counter({"empty": len(empty), "too long": len(long)})


def warn_of(pairs: Sequence[Pair], cause: str) -> None:
    if pairs:
        places = "; ".join(pair.place for pair in pairs[:_LISTED])
        more = f"; and {len(pairs) - _LISTED:,} more" * (len(pairs) > _LISTED)
        warnings.warn(f"Pairs left out {cause}: {len(pairs):,} ({places}{more})", stacklevel=2)


def _is_blank(text: str) -> bool:
    return not any(x.isprintable() and not x.isspace() and x not in _INVISIBLE for x in text)


def _split(
    pairs: list[Pair], key: Callable[[str], Hashable], size: int, seed: int
) -> tuple[list[Pair], ...]:
    """The rest, and about `size` pairs. A source with several translations is in one of them."""
    keys = [key(pair.source) for pair in pairs]
    counts = Counter(keys)
    sources, held = list(counts), set()
    for index in np.random.default_rng(seed).permutation(len(sources))[:-1]:
        if size <= 0:
            break
        held.add(sources[index])
        size -= counts[sources[index]]
    return tuple(list(compress(pairs, ((x in held) == side for x in keys))) for side in (0, 1))


def _fingerprint(pairs: list[Pair]) -> str:
    digest = hashlib.sha256()
    for pair in pairs:
        digest.update(ascii(pair[:2]).encode())
    return digest.hexdigest()
