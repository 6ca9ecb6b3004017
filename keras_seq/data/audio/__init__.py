"""Reads sound with its labels and speakers. docs/audio.md describes the forms."""

from keras_seq.data.audio.clip import MOST_SECONDS, Clip, as_clip, is_one_clip
from keras_seq.data.audio.loading import ClipSet, load_clips, read_clips, read_each
from keras_seq.data.audio.reading import AudioReading

__all__ = [
    "MOST_SECONDS",
    "AudioReading",
    "Clip",
    "ClipSet",
    "as_clip",
    "is_one_clip",
    "load_clips",
    "read_clips",
    "read_each",
]
