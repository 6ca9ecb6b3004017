"""Reads all that a `classify` run learns from, and holds out validation and test texts."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from keras_seq.data import tfds
from keras_seq.data.duplicates import Overlap, draw_held_out, overlaps, text_key
from keras_seq.data.files import existing
from keras_seq.data.labelled import Labelled, read_labelled
from keras_seq.data.text import read_text
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.errors import InputError
from keras_seq.tasks.classify.labels import Classes
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.loading import load
from keras_seq.tasks.options import is_fraction

_MOST_DEFAULT_VALIDATION = 2000  # texts


@dataclass(frozen=True)
class Inputs:
    classes: Classes
    parts: dict[str, Labelled]  # "train", and "val" and "test" if there are any
    carved: bool  # the validation texts were taken from the training data
    vectors: WordVectors | None
    unlabelled: int  # characters
    fingerprints: dict[str, str]

    @property
    def overlaps(self) -> dict[str, Overlap]:
        keys = {name: list(map(text_key, part.texts)) for name, part in self.parts.items()}
        return overlaps(keys, "texts")


def read_inputs(data: Any, options: Options) -> Inputs:
    train = read_labelled(data, options)
    classes, size = Classes.of(train), len(train)
    validation = options.validation
    if validation is None:
        validation = tfds.own_split(data, "validation") or min(0.1, _MOST_DEFAULT_VALIDATION / size)
    parts = {}
    for name, wanted in (("test", options.test), ("val", validation)):
        if is_fraction(wanted):
            split = partial(stratified, train, classes, wanted * size, options.seed_of_split)
            held = draw_held_out(split, map(text_key, train.texts), options.group_duplicates)
            train, parts[name] = (train.part(np.flatnonzero(x)) for x in (~held, held))
        elif wanted is not None:
            parts[name] = read_labelled(wanted, options)
            classes.warn_of_unseen(parts[name])
    parts = {"train": train} | {name: parts[name] for name in ("val", "test") if parts.get(name)}
    classes.weights(classes.truth(train), options.class_weight)  # an unknown label fails early
    fingerprints = {name: part.fingerprint for name, part in parts.items()}
    unlabelled = 0
    if options.unlabelled is not None:
        digest = hashlib.sha256()
        for piece in read_text(options.unlabelled, options.encoding):
            digest.update(piece.encode())
            unlabelled += len(piece)
        fingerprints["unlabelled"] = digest.hexdigest()
    vectors = None if options.vectors is None else _vectors(options.vectors)
    if vectors is not None:
        digest = hashlib.sha256("\n".join(vectors.words).encode())
        digest.update(np.ascontiguousarray(vectors.vectors).data)
        fingerprints["vectors"] = digest.hexdigest()
    return Inputs(classes, parts, is_fraction(validation), vectors, unlabelled, fingerprints)


def stratified(
    data: Labelled, classes: Classes, size: float, seed: int, firsts: np.ndarray
) -> np.ndarray:
    """True for about `size` texts with each class's share. No class leaves the rest.

    `firsts` has each text's first copy, which it goes with.
    """
    truth, copies = classes.truth(data), np.bincount(firsts, minlength=len(data))
    for row in np.flatnonzero(copies == 0):
        truth[firsts[row]] |= truth[row]
    counts = truth.sum(axis=0, where=copies[:, None] > 0)
    strata = defaultdict(list)
    order = np.random.default_rng(seed).permutation(len(data))
    for row in order[copies[order] > 0]:
        own = np.flatnonzero(truth[row])
        strata[own[counts[own].argmin()] if len(own) else -1].append(row)  # by its rarest label
    held: list[int] = []
    owed = 0.0
    for _, rows in sorted(strata.items()):
        owed += copies[rows].sum() * size / len(data)
        room = round(owed)
        for row in rows[:-1]:
            if copies[row] / 2 < room:
                held.append(row)
                room, owed = room - copies[row], owed - copies[row]
    if size and not held:
        held = sorted(max(strata.values(), key=len)[1:], key=copies.__getitem__)[:1]
    return np.isin(firsts, held)


def _vectors(source: Any) -> WordVectors:
    found = getattr(source, "model", source)  # of a glove run's result
    if isinstance(source, str | os.PathLike):
        path = existing(source, " vectors is a file of word vectors or a glove run.")
        found = load(path) if (path / "run.json").exists() else WordVectors.load(path)
    if not isinstance(found, WordVectors):
        raise InputError(
            f"vectors={source!s:.80} cannot be used. Give a file of word vectors, the folder of a "
            "glove run, or a keras_seq.embeddings.WordVectors."
        )
    return found
