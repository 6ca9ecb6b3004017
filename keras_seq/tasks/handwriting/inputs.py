"""Reads the inks of a `handwriting` run."""

import hashlib
from typing import Any

import numpy as np

from keras_seq.data.ink import Ink, InkReading, load_inks
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recognition.inputs import Found, Inputs, Kind, divided

_LEAST_WRITERS = 4  # with fewer, a whole writer is too much to hold out
_SYMBOL_LEVELS = ("symbol", "character", "digit")


def read_inputs(data: Any, options: Options) -> Inputs:
    symbols = (options.level or "").lower() in _SYMBOL_LEVELS
    return divided(data, options, INKS, options.mode or ("symbol" if symbols else None))


def _load(data: Any, reading: InkReading) -> Found:
    found = load_inks(data, reading)
    return Found(found.name, found.inks, list(found.left_out))


def _fingerprint(inks: list[Ink]) -> str:
    digest = hashlib.sha256()
    for ink in inks:
        digest.update(ascii([ink.label, *map(len, ink.strokes)]).encode())
        for stroke in ink.strokes:
            digest.update(np.ascontiguousarray(stroke, np.float64).data)
    return digest.hexdigest()


INKS = Kind(
    item="ink",
    person="writer",
    label_options="level and label_column",
    person_hint="Give each ink a writer, or hold out a share with validation and test.",
    reading=InkReading,
    load=_load,
    fingerprint=_fingerprint,
    least_people=lambda share: _LEAST_WRITERS,
)
