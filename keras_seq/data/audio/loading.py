"""Gathers clips from paths, from memory or from TensorFlow Datasets."""

import os
from collections.abc import Iterator
from functools import partial
from numbers import Number
from typing import Any

from keras_seq.data.audio.clip import DEFAULT_RATE, Clip, as_clip, is_audio, is_one_clip, lacks_rate
from keras_seq.data.audio.listing import LABEL, PATH, SPEAKER, Entry, read_entries
from keras_seq.data.audio.on_disk import ClipOrError, PathReader, read_entry
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.checks import check_limit, warn
from keras_seq.data.examples import ExampleForm
from keras_seq.data.io import tfds
from keras_seq.data.io.files import require_path
from keras_seq.data.io.source import CHOOSE_FILES
from keras_seq.data.options import make_options
from keras_seq.data.records import (
    RecordSet,
    skip_bad_records,
    warn_of_bad_records,
    warn_of_lookalikes,
)
from keras_seq.data.tables.memory import describe_data, read_in_memory
from keras_seq.data.tables.roles import Role
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

MAX_SET_SAMPLES = 4_000_000_000  # 16 GB, or 69 hours at 16 kHz
_RATES = (8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_FORMS = (
    "Give a path, a list of (sound, label) pairs, a tuple (sounds, labels), a DataFrame or "
    "'tfds:NAME'."
)


def read_clips(data: Any, **reading: Any) -> list[Clip]:
    """The clips, each at its own rate. The options are those of `AudioReading`.

        for clip in keras_seq.data.read_clips("digits.zip", name_pattern="{label}_{speaker}_*"):
            print(clip.label, clip.speaker, clip.seconds)

    Bad clips are left out and listed in a warning. If most are bad, it raises `InputError`.
    """
    loaded = load_clips(data, make_options(AudioReading, reading))
    warn_of_bad_records(loaded.name, loaded.left_out)
    return loaded.records


def load_clips(data: Any, reading: AudioReading) -> RecordSet:
    """Like `read_clips`, but return the bad clips' messages instead of warning."""
    name = describe_data(data)
    loaded, size = RecordSet(name, [], []), 0
    for clip in skip_bad_records(name, _read_records(data, reading, True), loaded.left_out, "clip"):
        loaded.records.append(clip)
        size += len(clip.samples)
        check_limit(clip.place, size, MAX_SET_SAMPLES, "samples", CHOOSE_FILES)
    warn_of_lookalikes(name, "speakers", (clip.speaker for clip in loaded.records))
    return loaded


def stream_clips(data: Any, reading: AudioReading) -> Iterator[Clip]:
    """One clip at a time, without looking for labels. The first bad one raises `InputError`."""
    for clip in _read_records(data, reading, False):
        if isinstance(clip, InputError):
            raise clip
        yield clip


def _read_records(data: Any, reading: AudioReading, labelled: bool) -> Iterator[ClipOrError]:
    data = _EXAMPLE.zip_columns(data) if labelled else data
    if tfds.is_tfds(data):
        entries = _tfds_entries(data, reading)
    elif isinstance(data, str | os.PathLike | Clip):
        entries = _list_entries(enumerate([data]), labelled)
    elif isinstance(items := read_in_memory(data, "clips", _FORMS), Table):
        entries = read_entries(items, reading, labelled)
    else:
        entries = _list_entries(items, labelled)
    warned = reading.sample_rate is not None
    for entry in entries:
        named = isinstance(entry.sound, str | os.PathLike)
        if named and not entry.place:
            yield from PathReader(require_path(entry.sound), reading, labelled).read()
            continue
        read = partial(as_clip, entry.sound, reading.sample_rate, entry.place)
        clip = read_entry(read, entry, reading.name_pattern if named and labelled else None)
        if not warned and (warned := isinstance(clip, Clip) and lacks_rate(entry.sound)):
            warn(
                f"{entry.place} has no rate, so {DEFAULT_RATE:,} samples a second is assumed. "
                "Set sample_rate, or give each sound as (samples, rate)."
            )
        yield clip


def _is_sound(value: Any) -> bool:
    """A string may also be a label."""
    if isinstance(value, str):
        return is_audio(value) or os.path.isfile(value)  # noqa: PTH113 - Path may raise
    return is_one_clip(value) and not isinstance(value, Number)


_EXAMPLE = ExampleForm(lambda sound, label: _is_sound(sound) and not _is_sound(label), sizes=(2, 3))


def _list_entries(items: Iterator[tuple[int, Any]], labelled: bool) -> Iterator[Entry]:
    """A bare path gets an empty place, which marks it as possibly a folder or a table."""
    for index, item in items:
        place = f"the list, item {index}"
        if isinstance(item, str | os.PathLike):
            yield Entry("", item)
        elif isinstance(item, Clip) or (not labelled and is_one_clip(item)):
            yield Entry(place, item)
        elif isinstance(item, list | tuple) and len(item) in (2, 3) and is_one_clip(item[0]):
            if len(item) == 3 and isinstance(item[1], int) and item[1] in _RATES:
                raise InputError(
                    f"{place} looks like (samples, rate, label). Give ((samples, rate), label)."
                )
            yield Entry(place, *item)
        else:
            raise InputError(
                f"{place} is not (sound, label) or (sound, label, speaker). Give those, where a "
                "sound is a path, an array or (array, rate)."
            )


def _tfds_entries(data: str, reading: AudioReading) -> Iterator[Entry]:
    features, records = tfds.read_features(data)
    keys = list(features)
    kinds = {key: type(feature).__name__ for key, feature in features.items()}

    def choose_feature(role: Role, kind: str) -> str | None:
        if (wanted := getattr(reading, role.option)) is None:
            alike = [key for key in keys if kinds[key] == kind]
            wanted = next(iter(alike if len(alike) == 1 else role.find_named(keys)), None)
            if wanted is None and role is SPEAKER:
                return None
        if wanted not in keys:
            raise InputError(f"Set {role.option} to one of the features of {data}: {keys}.")
        return str(wanted)

    def value(record: dict[str, Any], key: str | None) -> Any:
        return None if key is None else tfds.decode_feature(record[key], features[key])

    sound = str(choose_feature(PATH, "Audio"))
    speaker = choose_feature(SPEAKER, "")
    speaker = None if speaker == sound else speaker
    label = choose_feature(LABEL, "" if LABEL.find_named(keys) else "ClassLabel")
    rate = getattr(features[sound], "sample_rate", None)
    for index, record in enumerate(records):
        samples = (record[sound], rate) if rate else record[sound]
        place = f"{data}, record {index}"
        yield Entry(place, samples, value(record, label), value(record, speaker))
