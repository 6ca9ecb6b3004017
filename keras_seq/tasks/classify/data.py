"""Reads all that a `classify` run learns from, and holds out validation and test texts."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from keras_seq.data.splits import count_overlaps, draw_held_out, text_key
from keras_seq.data.text.labelled import Label, LabelledTexts, read_labelled
from keras_seq.data.text.reading import read_text
from keras_seq.embeddings.vectors import WordVectors
from keras_seq.tasks.base.classes import draw_stratified
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.splits import Splits, is_validation_drawn, split
from keras_seq.tasks.base.vectors import fingerprint_vectors, load_vectors
from keras_seq.tasks.classify.labels import Classes
from keras_seq.tasks.classify.options import Options

_MAX_DEFAULT_VALIDATION = 2000  # texts


@dataclass(frozen=True, kw_only=True)
class TextSplits(Splits[LabelledTexts]):
    classes: Classes
    new_labels: Sequence[Label]  # those that the run in `init` does not have
    vectors: WordVectors | None
    unlabelled_characters: int


def read_splits(source: Any, options: Options) -> TextSplits:
    return _split(read_labelled(source, options), source, options)


def inspect_texts(source: Any, options: Options) -> Inspection:
    whole = read_labelled(source, options)
    counts = Counter(label for labels in whole.labels for label in labels)
    splits = _split(whole, source, options)
    facts = {
        **whole.first_rows[0].row.describe(),
        "Texts": f"{len(whole):,} ({splits.describe()})",
        "Classes": len(splits.classes),
        "Most frequent": counts,
    }
    rows = zip(whole.first_rows, whole.labels, whole.texts, strict=False)
    cells = [(row.place, " | ".join(map(str, labels)), text) for row, labels, text in rows]
    return Inspection(facts, ("place", "label", "text"), cells)


def _split(whole: LabelledTexts, source: Any, options: Options) -> TextSplits:
    design = options.read_earlier_config().get("design") if options.init else None
    earlier = Classes(design["labels"], design["several"], design["optional"]) if design else None
    classes = Classes.from_data(whole, earlier).with_threshold(options.threshold)

    def read(more: Any) -> LabelledTexts:
        part = read_labelled(more, options)
        classes.warn_of_unseen(part)
        return part

    def hold_out(rest: LabelledTexts, fraction: float) -> tuple[LabelledTexts, LabelledTexts]:
        draw = partial(draw_stratified, rest, classes, fraction * len(whole), options.seed_of_split)
        keys = list(map(text_key, rest.texts))
        held = options.release_seen(draw_held_out(draw, keys, options.group_duplicates), keys)
        return rest.part(np.flatnonzero(~held)), rest.part(np.flatnonzero(held))

    default = min(0.1, _MAX_DEFAULT_VALIDATION / len(whole))
    parts = split(whole, source, options, read=read, hold_out=hold_out, default_validation=default)
    # Only so that an unknown label in class_weight fails early.
    classes.compute_weights(classes.encode(parts["train"].labels), options.class_weight)
    fingerprints = {name: part.fingerprint for name, part in parts.items()}
    unlabelled = 0
    if options.unlabelled is not None:
        digest = hashlib.sha256()
        for piece in read_text(options.unlabelled, options.encoding):
            digest.update(piece.encode())
            unlabelled += len(piece)
        fingerprints["unlabelled"] = digest.hexdigest()
    vectors = None if options.vectors is None else load_vectors(options.vectors)
    if vectors is not None:
        fingerprints["vectors"] = fingerprint_vectors(vectors)
    keys = {name: list(map(text_key, part.texts)) for name, part in parts.items()}
    return TextSplits(
        parts=parts,
        fingerprints=fingerprints,
        overlaps=count_overlaps(keys, "texts"),
        keys=keys,
        classes=classes,
        new_labels=classes.labels[len(earlier) :] if earlier else [],
        val_from_train=is_validation_drawn(source, options),
        vectors=vectors,
        unlabelled_characters=unlabelled,
    )
