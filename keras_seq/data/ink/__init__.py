"""Reads pen strokes with their labels and writers. docs/ink.md describes the formats."""

from keras_seq.data.ink.loading import InkSet, load_inks, read_ink
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import MOST_POINTS, Ink, as_strokes

__all__ = ["MOST_POINTS", "Ink", "InkReading", "InkSet", "as_strokes", "load_inks", "read_ink"]
