"""Reads sound with its labels and speakers. docs/audio.md describes the forms."""

from keras_seq.data.audio.clip import MAX_SECONDS, Clip, as_clip, is_one_clip
from keras_seq.data.audio.loading import load_clips, read_clips, stream_clips
from keras_seq.data.audio.reading import AudioReading

__all__ = [
    "MAX_SECONDS",
    "AudioReading",
    "Clip",
    "as_clip",
    "is_one_clip",
    "load_clips",
    "read_clips",
    "stream_clips",
]
