"""Reads the inks of a `handwriting` run."""

import hashlib
from typing import Any

import numpy as np

from keras_seq.data.ink import Ink, InkReading, load_inks
from keras_seq.data.records import RecordSet
from keras_seq.data.splits import array_key
from keras_seq.tasks.recognition.data import RecordReader

_MIN_WRITERS = 4  # with fewer, a whole writer is too much to hold out
_MIN_POINTS_OF_A_SHAPE = 5  # dots and dashes by different writers are alike by chance
_GRID = 1000 * np.pi  # irrational, so that whole coordinates never round at a tie


class InkReader(RecordReader):
    item = "ink"
    person = "writer"
    length_unit = "points"
    label_options = "level and label_column"
    person_advice = "Give each ink a writer, or hold out a share with validation and test."

    def load(self, source: Any, reading: InkReading) -> RecordSet:
        return load_inks(source, reading)

    def fingerprint(self, records: list[Ink]) -> str:
        digest = hashlib.sha256()
        for ink in records:
            digest.update(ascii([ink.label, *map(len, ink.strokes)]).encode())
            for stroke in ink.strokes:
                digest.update(np.ascontiguousarray(stroke, np.float64).data)
        return digest.hexdigest()

    def duplicate_key(self, record: Ink) -> bytes:
        """The model ignores an ink's position and its size."""
        points, lengths = np.concatenate(record.strokes), np.array(list(map(len, record.strokes)))
        extent = np.ptp(points, axis=0).max()
        if len(points) >= _MIN_POINTS_OF_A_SHAPE and extent:
            points = np.round((points - points[0]) / extent * _GRID)
        return array_key(points, lengths)

    def length(self, record: Ink) -> float:
        return sum(map(len, record.strokes))

    def min_people(self, fraction: float) -> int:
        return _MIN_WRITERS
