"""Streams the readings of audio files, as CSV or as JSON lines."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from keras_seq.data.audio import AudioReading, Clip, read_each
from keras_seq.data.audio.clip import decoded
from keras_seq.errors import InputError
from keras_seq.tasks.recognition.predictions import write_best
from keras_seq.tasks.speech.predictor import Listener

_CLIPS, _SAMPLES = 256, 1 << 24  # at once


def write_predictions(
    model: Listener,
    source: list[Path] | IO[bytes],
    given: Mapping[str, Any],
    output: IO[bytes],
    as_json: bool,
) -> None:
    """One row for each clip at the paths, or for the one clip in a stream."""
    if isinstance(source, list):
        clips = read_each(source, AudioReading(**given))
    elif source.isatty():
        raise InputError("Give a file or a folder of audio, or pipe one file to standard input.")
    else:
        clips = iter([decoded(source, "standard input")])
    write_best(model, _in_parts(clips), output, as_json)


def _in_parts(clips: Iterable[Clip]) -> Iterator[list[Clip]]:
    held: list[Clip] = []
    for clip in clips:
        held.append(clip)
        if len(held) == _CLIPS or sum(len(x.samples) for x in held) > _SAMPLES:
            yield held
            held = []
    if held:
        yield held
