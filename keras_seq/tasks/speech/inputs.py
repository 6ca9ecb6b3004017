"""Reads the clips of a `speech` run."""

import hashlib
import math
from functools import partial
from typing import Any

import numpy as np

from keras_seq.data.audio import AudioReading, Clip, load_clips
from keras_seq.data.duplicates import array_key
from keras_seq.data.source import matches
from keras_seq.errors import InputError
from keras_seq.tasks.recognition.inputs import Found, Inputs, Kind, divided
from keras_seq.tasks.recognition.options import PARTS
from keras_seq.tasks.speech.options import Options

_PLENTY = 10  # speakers, of whom one can always be spared


def read_inputs(data: Any, options: Options) -> Inputs:
    chosen = {
        name: partial(_matching, f"{part}_files", pattern)
        for name, part in PARTS.items()
        if (pattern := getattr(options, f"{part}_files"))
    }
    return divided(data, options, CLIPS, options.mode, chosen)


def _matching(option: str, pattern: str, clips: list[Clip], name: str) -> tuple[list[Clip], ...]:
    sides: tuple[list[Clip], ...] = [], []
    for clip in clips:
        sides[matches(clip.place, pattern)].append(clip)
    if not sides[1]:
        example = f" It has files such as {clips[0].place}." if clips else ""
        raise InputError(
            f"No file in {name} matches {option}={pattern!r}, or they are held out twice.{example}"
        )
    return sides


def _least_speakers(share: float) -> int:
    """Whole speakers are held out once one fits into the share. With fewer, each is needed."""
    return math.ceil(1 / max(share, 1 / _PLENTY))


def _load(data: Any, reading: AudioReading) -> Found:
    found = load_clips(data, reading)
    return Found(found.name, found.clips, found.left_out)


def _fingerprint(clips: list[Clip]) -> str:
    digest = hashlib.sha256()
    for clip in clips:
        digest.update(ascii([clip.label, clip.rate, len(clip.samples)]).encode())
        digest.update(clip.samples.data)
    return digest.hexdigest()


def _key(clip: Clip) -> bytes:
    """The model does not hear a clip's loudness."""
    samples = clip.samples
    return array_key(samples / (np.abs(samples).max(initial=0) or 1), np.array(clip.rate))


CLIPS = Kind(
    item="clip",
    person="speaker",
    label_options="name_pattern and label_column",
    person_hint="Set name_pattern, as in '{label}_{speaker}_*', or a table's speaker_column.",
    reading=AudioReading,
    load=_load,
    fingerprint=_fingerprint,
    key=_key,
    least_people=_least_speakers,
)
