"""Reads the clips at a path: one file, a table that lists them, a folder or an archive."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from keras_seq.data.audio.clip import Clip, TooLongError, as_clip, decoded, is_audio
from keras_seq.data.audio.listing import Entry, entries, lists_audio, read_listing
from keras_seq.data.audio.names import Named, by_layout, by_pattern
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.audio.transcripts import transcripts
from keras_seq.data.files import TABLE_ENDINGS, holds_files, is_about, uncompressed_name
from keras_seq.data.records import as_name, attempt
from keras_seq.data.source import Archive, Source, matches, open_source
from keras_seq.data.table import Table
from keras_seq.errors import InputError

Found = Clip | InputError

_MAGIC = re.compile(rb"RIFF|RIFX|RF64|fLaC|OggS|ID3|FORM|NIST_1A")


def read_path(path: Path, reading: AudioReading, labelled: bool) -> Iterator[Found]:
    source = open_source(path)
    if not holds_files(path):
        if is_audio(path.name) or _MAGIC.match(source.head(path.name, 8)):
            return _of_files(source, [path.name], reading, labelled)
        return _of_table(source, path.name, _table(source, path.name, reading), reading, labelled)
    names = [name for name in source.selected(reading.files) if not is_about(name)]
    clips = [name for name in names if is_audio(name)]
    listings = _listings(source, names, reading) if labelled or not clips else {}
    if listings and not (clips and "{label}" in (reading.name_pattern or "")):
        if len(listings) > 1:
            raise InputError(
                f"{path} holds several tables of clips: {', '.join(list(listings)[:8])}. Give the "
                "path of one, or choose it with the files option."
            )
        name, table = listings.popitem()
        return _of_table(source, name, table, reading, labelled, clips)
    if not clips:
        raise InputError(f"{path} holds no audio. Give WAV or FLAC files.")
    return _of_files(source, clips, reading, labelled)


def described(read: Callable[[], Clip], entry: Entry, pattern: str | None = None) -> Found:
    """The clip with its label and speaker, or what is wrong with it. `pattern` fills their gaps."""

    def whole() -> Clip:
        clip = read()
        label = as_name(entry.label, "label", entry.place) or clip.label
        speaker = as_name(entry.speaker, "speaker", entry.place) or clip.speaker
        # A pattern of labels has no say over a clip whose label is known in another way.
        wanted = pattern and (label if "{label}" in pattern else speaker) is None
        named = by_pattern(clip.place, str(pattern)) if wanted else Named()
        return replace(clip, label=label or named.label, speaker=speaker or named.speaker)

    found = attempt(whole)
    if isinstance(found, TooLongError):
        raise found
    return found


def _listings(source: Source, names: list[str], reading: AudioReading) -> dict[str, Table]:
    tables = {
        name: attempt(_table, source, name, reading)
        for name in names
        if uncompressed_name(name).suffix.lower() in TABLE_ENDINGS
    }
    for name, table in tables.items():
        if isinstance(table, InputError) and uncompressed_name(name).suffix.lower() != ".json":
            raise table  # it may hold the labels; a .json is more often settings
    stems = {uncompressed_name(name).stem for name in names if tables and is_audio(name)}
    return {x: y for x, y in tables.items() if isinstance(y, Table) and lists_audio(y, stems)}


def _table(source: Source, name: str, reading: AudioReading) -> Table:
    with source.open(name) as stream:
        return read_listing(source.place(name), stream, reading)


def _read(source: Source, name: str) -> Clip:
    with source.open(name) as stream:
        return decoded(stream, source.place(name))


def _of_files(
    source: Source, names: list[str], reading: AudioReading, labelled: bool
) -> Iterator[Found]:
    pattern = reading.name_pattern if labelled else None
    named: dict[str, Named] = {}
    if labelled and "{label}" not in (pattern or ""):
        named = {x: Named(y) for x, y in transcripts(source, names, reading.encoding).items()}
        if not named and holds_files(source.path):
            named = by_layout(str(source.path), names, guess=pattern is None)
    for name in names:
        entry = Entry(source.place(name), name, *named.get(name, ()))
        yield described(partial(_read, source, name), entry, pattern)


def _of_table(
    source: Source,
    name: str,
    table: Table,
    reading: AudioReading,
    labelled: bool,
    present: list[str] | None = None,
) -> Iterator[Found]:
    """Paths start at the table's folder. A bare name may also be in a folder below it."""
    folder = posixpath.dirname(name)
    by_name: dict[str, list[str]] | None = None
    unlisted = set(present or ())

    def find(written: str) -> str | None:
        nonlocal by_name
        relative = posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))
        if _holds(source, relative):
            return relative
        if by_name is None:
            by_name = _by_name(source, folder)
        return found[0] if len(found := by_name.get(written, [])) == 1 else None

    def read(entry: Entry) -> Clip:
        written = entry.sound.strip() if isinstance(entry.sound, str) else ""
        if not written or (found := find(written)) is None:
            raise InputError(
                f"{entry.place}: there is no file {entry.sound!r:.200}. Paths start at the table's "
                "folder."
            )
        unlisted.discard(found)
        return _read(source, found) if isinstance(source, Archive) else as_clip(source.place(found))

    pattern = reading.name_pattern if labelled else None
    wanted = None if holds_files(source.path) else reading.files  # else it has chosen the table
    for entry in entries(table, reading, labelled):
        if wanted is None or matches(str(entry.sound), wanted):
            yield described(partial(read, entry), entry, pattern)
    for missed in sorted(unlisted):
        yield InputError(f"{source.place(missed)} is not listed in {table.name}.")


def _holds(source: Source, name: str) -> bool:
    """A table on disk may name a file anywhere, and one in an archive only what is in it."""
    if isinstance(source, Archive):
        return source.has(name)
    return os.path.isfile(source.place(name))  # noqa: PTH113 - Path raises on a name too long


def _by_name(source: Source, folder: str) -> dict[str, list[str]]:
    """Audio in the folders just below the table, by its name with and without the ending."""
    if holds_files(source.path):
        below = [x for x in source.names if posixpath.dirname(posixpath.dirname(x)) == folder]
    else:
        root = source.path.parent
        below = [x.relative_to(root).as_posix() for glob in ("*", "*/*") for x in root.glob(glob)]
    found = defaultdict(list)
    for name in filter(is_audio, below):
        for key in (posixpath.basename(name), uncompressed_name(name).stem):
            found[key].append(name)
    return found
