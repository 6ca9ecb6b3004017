"""Reads the inks of a `handwriting` run."""

import hashlib
from typing import Any

import numpy as np

from keras_seq.data.duplicates import array_key
from keras_seq.data.ink import Ink, InkReading, load_inks
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.recognition.inputs import Found, Inputs, Kind, divided

_LEAST_WRITERS = 4  # with fewer, a whole writer is too much to hold out
_MIN_POINTS_OF_A_SHAPE = 5  # dots and dashes by different hands are alike by chance
_GRID = 1000 * np.pi  # irrational, so that whole coordinates never round at a tie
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


def _key(ink: Ink) -> bytes:
    """The model sees neither an ink's place nor its size."""
    points, lengths = np.concatenate(ink.strokes), np.array(list(map(len, ink.strokes)))
    extent = np.ptp(points, axis=0).max()
    if len(points) >= _MIN_POINTS_OF_A_SHAPE and extent:
        points = np.round((points - points[0]) / extent * _GRID)
    return array_key(points, lengths)


INKS = Kind(
    item="ink",
    person="writer",
    label_options="level and label_column",
    person_hint="Give each ink a writer, or hold out a share with validation and test.",
    reading=InkReading,
    load=_load,
    fingerprint=_fingerprint,
    key=_key,
    least_people=lambda share: _LEAST_WRITERS,
)
