"""Gathers clips from paths, from memory or from TensorFlow Datasets."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from keras_seq.data import tfds
from keras_seq.data.audio.clip import USUAL_RATE, Clip, as_clip, is_one_clip, lacks_rate
from keras_seq.data.audio.listing import LABEL, SPEAKER, Entry, entries, first_named
from keras_seq.data.audio.on_disk import Found, described, read_path
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.files import existing
from keras_seq.data.records import good_records, listed, reading_of, warn_of_lookalikes
from keras_seq.data.table import data_name, is_frame, of_frame, of_records
from keras_seq.errors import InputError

MOST_SET_SAMPLES = 4_000_000_000  # 16 GB, or 69 hours at 16 kHz
_RATES = (8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_FORMS = "Give a path, a list of (sound, label) pairs, a DataFrame or 'tfds:NAME'."


@dataclass
class ClipSet:
    name: str
    clips: list[Clip]
    left_out: list[str]
    """A message for each bad clip, with its place and the cause."""


def read_clips(data: Any, **reading: Any) -> list[Clip]:
    """The clips, each at its own rate. The options are those of `AudioReading`.

        for clip in keras_seq.data.read_clips("digits.zip", name_pattern="{label}_{speaker}_*"):
            print(clip.label, clip.speaker, clip.seconds)

    Bad clips are left out and listed in a warning. If most are bad, it raises `InputError`.
    """
    found = load_clips(data, reading_of(AudioReading, reading))
    if bad := found.left_out:
        warnings.warn(f"Left out {len(bad):,} of {found.name}:{listed(bad)}", stacklevel=2)
    return found.clips


def load_clips(data: Any, reading: AudioReading) -> ClipSet:
    """The caller reports `left_out`: there is no warning for it."""
    name = data_name(data)
    loaded, size = ClipSet(name, [], []), 0
    for clip in good_records(name, _records(data, reading, True), loaded.left_out, "clip"):
        loaded.clips.append(clip)
        if (size := size + len(clip.samples)) > MOST_SET_SAMPLES:
            raise InputError(
                f"{clip.place}: the data is past the limit of {MOST_SET_SAMPLES:,} samples. "
                "Choose a part of it with the files option."
            )
    warn_of_lookalikes(name, "speakers", (clip.speaker for clip in loaded.clips))
    return loaded


def read_each(data: Any, reading: AudioReading) -> Iterator[Clip]:
    """One clip at a time, without looking for labels. The first bad one raises `InputError`."""
    for found in _records(data, reading, False):
        if isinstance(found, InputError):
            raise found
        yield found


def _records(data: Any, reading: AudioReading, labelled: bool) -> Iterator[Found]:
    if tfds.is_tfds(data):
        found = _of_tfds(data, reading)
    elif isinstance(data, str | os.PathLike | Clip):
        found = _in_memory(iter([data]), reading, labelled)
    elif is_frame(data):
        found = entries(of_frame(data), reading, labelled)
    elif isinstance(data, Iterable) and not isinstance(data, bytes | Mapping):
        found = _in_memory(iter(data), reading, labelled)
    else:
        kind = "nothing" if data is None else f"a {type(data).__name__}"
        raise InputError(f"Cannot read clips from {kind}. {_FORMS}")
    warned = reading.sample_rate is not None
    for entry in found:
        named = isinstance(entry.sound, str | os.PathLike)
        if named and not entry.place:
            yield from read_path(existing(entry.sound), reading, labelled)
            continue
        read = partial(as_clip, entry.sound, reading.sample_rate, entry.place)
        clip = described(read, entry, reading.name_pattern if named and labelled else None)
        if not warned and (warned := isinstance(clip, Clip) and lacks_rate(entry.sound)):
            warnings.warn(
                f"{entry.place} has no rate, so it is taken for {USUAL_RATE:,} samples a second. "
                "Set sample_rate, or give each sound as (samples, rate).",
                stacklevel=2,
            )
        yield clip


def _in_memory(items: Iterator[Any], reading: AudioReading, labelled: bool) -> Iterator[Entry]:
    """A path on its own has no place, since it may be a folder or a table."""
    for index, item in enumerate(items):
        place = f"the list, item {index}"
        if index == 0 and isinstance(item, Mapping):
            table = of_records("the list", enumerate(chain([item], items)), "item")
            yield from entries(table, reading, labelled)
        elif isinstance(item, str | os.PathLike):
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


def _of_tfds(data: str, reading: AudioReading) -> Iterator[Entry]:
    features, records = tfds.features_of(data)
    keys = list(features)
    kinds = {key: type(feature).__name__ for key, feature in features.items()}

    def chosen(option: str, names: tuple[str, ...], kind: str) -> str | None:
        if (wanted := getattr(reading, option)) is None:
            alike = [key for key in keys if kinds[key] == kind]
            index = first_named(keys, names)
            wanted = alike[0] if len(alike) == 1 else None if index is None else keys[index]
            if wanted is None and option == "speaker_column":
                return None
        if wanted not in keys:
            raise InputError(f"Set {option} to one of the features of {data}: {keys}.")
        return str(wanted)

    def value(record: dict[str, Any], key: str | None) -> Any:
        return None if key is None else tfds.plain(record[key], features[key])

    sound = str(chosen("path_column", (), "Audio"))
    speaker = chosen("speaker_column", SPEAKER, "")
    speaker = None if speaker == sound else speaker
    label = chosen(
        "label_column", LABEL, "" if first_named(keys, LABEL) is not None else "ClassLabel"
    )
    rate = getattr(features[sound], "sample_rate", None)
    for index, record in enumerate(records):
        samples = (record[sound], rate) if rate else record[sound]
        yield Entry(
            f"{data}, record {index}", samples, value(record, label), value(record, speaker)
        )
