"""Reads the clips of a `speech` run."""

import hashlib
import math
from typing import Any

import numpy as np

from keras_seq.data.audio import AudioReading, Clip, load_clips
from keras_seq.data.io.source import matches_pattern
from keras_seq.data.records import RecordSet
from keras_seq.data.splits import array_key
from keras_seq.errors import InputError
from keras_seq.tasks.recognition.data import RecordReader, partition
from keras_seq.tasks.recognition.options import HELD_OUT_PARTS, RecognitionOptions

_MANY_SPEAKERS = 10  # one of so many can always be held out


class ClipReader(RecordReader):
    item = "clip"
    person = "speaker"
    length_unit = "seconds"
    label_options = "name_pattern and label_column"
    person_advice = "Set name_pattern, as in '{label}_{speaker}_*', or a table's speaker_column."

    def load(self, source: Any, reading: AudioReading) -> RecordSet:
        return load_clips(source, reading)

    def fingerprint(self, records: list[Clip]) -> str:
        digest = hashlib.sha256()
        for clip in records:
            digest.update(ascii([clip.label, clip.rate, len(clip.samples)]).encode())
            digest.update(clip.samples.data)
        return digest.hexdigest()

    def duplicate_key(self, record: Clip) -> bytes:
        """The model ignores a clip's loudness."""
        samples = record.samples
        return array_key(samples / (np.abs(samples).max(initial=0) or 1), np.array(record.rate))

    def length(self, record: Clip) -> float:
        return record.seconds

    def min_people(self, fraction: float) -> int:
        """Enough for one speaker to fit into the fraction. With fewer, training needs them all."""
        return math.ceil(1 / max(fraction, 1 / _MANY_SPEAKERS))

    def choose_parts(
        self, records: list[Clip], options: RecognitionOptions, name: str
    ) -> tuple[list[Clip], dict[str, list[Clip]]]:
        """By speaker first, and then by `test_files` and `validation_files`."""
        clips, chosen = super().choose_parts(records, options, name)
        for part, option in HELD_OUT_PARTS.items():
            if pattern := getattr(options, f"{option}_files"):
                clips, chosen[part] = partition(
                    clips, [matches_pattern(x.place, pattern) for x in clips]
                )
                if not chosen[part]:
                    example = f" It has files such as {clips[0].place}." if clips else ""
                    raise InputError(
                        f"No file in {name} matches {option}_files={pattern!r}, or they are held "
                        f"out twice.{example}"
                    )
        return clips, chosen
