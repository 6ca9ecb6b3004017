"""Reads pen strokes with their labels and writers. docs/ink.md describes the formats."""

from keras_seq.data.ink.loading import load_inks, read_ink
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import MAX_POINTS, Ink, as_strokes

__all__ = ["MAX_POINTS", "Ink", "InkReading", "as_strokes", "load_inks", "read_ink"]
