"""Reads the clips at a path: one file, a table that lists them, a folder or an archive."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from keras_seq.data.audio.clip import Clip, TooLongError, as_clip, decode_audio, is_audio
from keras_seq.data.audio.labels import (
    Annotation,
    infer_from_layout,
    match_pattern,
    read_transcripts,
)
from keras_seq.data.audio.listing import Entry, lists_audio, read_entries, read_listing
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.io.files import (
    TABLE_ENDINGS,
    file_ending,
    is_container,
    is_readme,
    uncompressed_name,
)
from keras_seq.data.io.source import Archive, matches_pattern, open_source
from keras_seq.data.records import as_name
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

ClipOrError = Clip | InputError

_MAGIC = re.compile(rb"RIFF|RIFX|RF64|fLaC|OggS|ID3|FORM|NIST_1A")


def read_entry(read: Callable[[], Clip], entry: Entry, pattern: str | None = None) -> ClipOrError:
    """The clip or its error. A missing label or speaker is taken from `pattern`."""
    try:
        clip = read()
        label = as_name(entry.label, "label", entry.place) or clip.label
        speaker = as_name(entry.speaker, "speaker", entry.place) or clip.speaker
        # A pattern with {label} is ignored for a clip whose label is already known.
        needed = pattern and (label if "{label}" in pattern else speaker) is None
        named = match_pattern(clip.place, str(pattern)) if needed else Annotation()
    except TooLongError:
        raise
    except InputError as error:
        return error
    return replace(
        clip, label=label or named.label, speaker=speaker or named.speaker, row=entry.row
    )


class PathReader:
    def __init__(self, path: Path, reading: AudioReading, labelled: bool) -> None:
        self._path, self._source = path, open_source(path)
        self._reading, self._labelled = reading, labelled
        self._pattern = reading.name_pattern if labelled else None

    def read(self) -> Iterator[ClipOrError]:
        path, reading = self._path, self._reading
        if not is_container(path):
            if is_audio(path.name) or _MAGIC.match(self._source.head(path.name, 8)):
                return self._read_files([path.name])
            return self._read_listed(path.name, self._open_listing(path.name), set())
        names = [name for name in self._source.select(reading.files) if not is_readme(name)]
        clips = [name for name in names if is_audio(name)]
        listings = self._find_listings(names) if self._labelled or not clips else {}
        if listings and not (clips and "{label}" in (reading.name_pattern or "")):
            if len(listings) > 1:
                raise InputError(
                    f"{path} holds several tables of clips: {', '.join(list(listings)[:8])}. Give "
                    "the path of one, or choose it with the files option."
                )
            return self._read_listed(*listings.popitem(), set(clips))
        if not clips:
            raise InputError(f"{path} holds no audio. Give WAV or FLAC files.")
        return self._read_files(clips)

    def _find_listings(self, names: list[str]) -> dict[str, Table]:
        tables = {}
        for name in (x for x in names if file_ending(x) in TABLE_ENDINGS):
            try:
                tables[name] = self._open_listing(name)
            except InputError:
                if file_ending(name) != ".json":  # which is more often settings than labels
                    raise
        stems = {uncompressed_name(name).stem for name in names if tables and is_audio(name)}
        return {name: table for name, table in tables.items() if lists_audio(table, stems)}

    def _open_listing(self, name: str) -> Table:
        with self._source.open(name) as stream:
            return read_listing(self._source.place(name), stream, self._reading)

    def _decode(self, name: str) -> Clip:
        with self._source.open(name) as stream:
            return decode_audio(stream, self._source.place(name))

    def _read_files(self, names: list[str]) -> Iterator[ClipOrError]:
        annotations: dict[str, Annotation] = {}
        if self._labelled and "{label}" not in (self._pattern or ""):
            texts = read_transcripts(self._source, names, self._reading.encoding)
            annotations = {name: Annotation(text) for name, text in texts.items()}
            if not texts and is_container(self._path):
                annotations = infer_from_layout(str(self._path), names, self._pattern is None)
        for name in names:
            entry = Entry(self._source.place(name), name, *annotations.get(name, ()))
            yield read_entry(partial(self._decode, name), entry, self._pattern)

    def _read_listed(self, name: str, table: Table, unlisted: set[str]) -> Iterator[ClipOrError]:
        """Paths start at the table's folder. A bare name may also be in a folder below it."""
        source, folder = self._source, posixpath.dirname(name)
        # A table on disk may name a file anywhere, and one in an archive only what is in it.
        in_archive = isinstance(source, Archive)
        index = cache(partial(self._index_by_name, folder))

        def read(entry: Entry) -> Clip:
            given = entry.sound.strip() if isinstance(entry.sound, str) else ""
            file = posixpath.normpath(posixpath.join(folder, given.replace("\\", "/")))
            exists = source.has(file) if in_archive else os.path.isfile(source.place(file))  # noqa: PTH113
            if not given or not (exists or len(index()[given]) == 1):
                raise InputError(
                    f"{entry.place}: there is no file {entry.sound!r:.200}. Paths start at the "
                    "table's folder."
                )
            file = file if exists else index()[given][0]
            unlisted.discard(file)
            return self._decode(file) if in_archive else as_clip(source.place(file))

        # In a folder or an archive, the files option has chosen the table instead.
        wanted = None if is_container(self._path) else self._reading.files
        for entry in read_entries(table, self._reading, self._labelled):
            if wanted is None or matches_pattern(str(entry.sound), wanted):
                yield read_entry(partial(read, entry), entry, self._pattern)
        for missed in sorted(unlisted):
            yield InputError(f"{source.place(missed)} is not listed in {table.name}.")

    def _index_by_name(self, folder: str) -> defaultdict[str, list[str]]:
        """Audio in the folders just below the table, by its name with and without the ending."""
        names, root = self._source.names, self._path.parent
        if is_container(self._path):
            below = [x for x in names if posixpath.dirname(posixpath.dirname(x)) == folder]
        else:
            below = [x.relative_to(root).as_posix() for x in (*root.glob("*"), *root.glob("*/*"))]
        index = defaultdict(list)
        for name in filter(is_audio, below):
            for key in (posixpath.basename(name), uncompressed_name(name).stem):
                index[key].append(name)
        return index
