"""Finds the columns of a table that lists clips: a file, a label or transcript, and a speaker."""

import os
import re
from collections.abc import Container, Iterator
from typing import IO, Any, NamedTuple

from keras_seq.data.audio.clip import is_audio
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.checks import mostly
from keras_seq.data.source_row import SourceRow
from keras_seq.data.tables.reading import read_chunks
from keras_seq.data.tables.roles import Role, name_counter
from keras_seq.data.tables.table import Table, TableKind, join_chunks, normalize_name
from keras_seq.errors import InputError

PATH = Role(
    "audio files",
    "path_column",
    (
        *("path", "audio_filepath", "audio_path", "file_name", "filename", "file_path", "filepath"),
        *("wav_filename", "wav_path", "file", "audio", "wav", "clip", "recording"),
    ),
)
LABEL = Role(
    "labels or transcripts",
    "label_column",
    (
        *("text", "transcript", "transcription", "sentence", "label", "word", "command", "class"),
        *("category", "words"),
    ),
)
SPEAKER = Role(
    "speakers",
    "speaker_column",
    (
        *("speaker", "speaker_id", "speakerid", "client_id", "spk_id", "spk", "speaker_name"),
        *("talker", "talker_id", "person", "person_id", "voice", "voice_id"),
    ),
)
_ENOUGH_ROWS = 10  # to show whether a column's values come again


class Entry(NamedTuple):
    place: str
    sound: Any
    label: Any = None
    speaker: Any = None
    row: SourceRow = SourceRow()


def read_listing(name: str, stream: IO[bytes], reading: AudioReading) -> Table:
    wanted = "id", reading.path_column, reading.label_column, reading.speaker_column
    count_names = name_counter([PATH, LABEL, SPEAKER], wanted)
    kind = TableKind(count_names=count_names, is_value=_is_audio_path, sentences=True)
    return join_chunks(read_chunks(name, stream, reading, kind))


def lists_audio(table: Table, stems: Container[str]) -> bool:
    """Whether the table lists clips. `stems` are the audio files' names without endings."""
    by_id = any(mostly(lambda x: str(x) in stems, table.head(y)) for y in table.columns[:1])
    return by_id or bool(_audio_columns(table) or PATH.find_named(table.columns))


def read_entries(table: Table, reading: AudioReading, labelled: bool) -> Iterator[Entry]:
    if not len(table):
        return

    def guess_stems(free: list[str]) -> list[str]:
        """The files' names without their endings."""
        return free[:1] if len(free) > 1 and normalize_name(free[0]) in ("0", "id") else []

    evident = x[0] if len(x := _audio_columns(table)) == 1 else None
    wanted = evident if reading.path_column is None else reading.path_column
    path = PATH.require(table, wanted, guess=guess_stems)
    label, speaker = _find_label_and_speaker(table, reading, path) if labelled else (None, None)
    roles = {"path": (path,), "label": (label,), "speaker": (speaker,)}
    for number, cells in table.rows():
        text, person = (None if x is None else cells[x] for x in (label, speaker))
        yield Entry(table.place_of_line(number), cells[path], text, person, SourceRow(cells, roles))


def _find_label_and_speaker(table: Table, reading: AudioReading, path: str) -> list[str | None]:
    label = LABEL.find(table, reading.label_column)
    speaker = SPEAKER.find(table, reading.speaker_column, [path])
    free = [x for x in table.columns if x not in (path, label, speaker) and table.head(x)]
    if label is None and len(free) == 1:
        label = free[0]
    elif (
        label is None and speaker is None and not table.named and len(free) == 2 and path < free[0]
    ):
        label, speaker = _guess_by_order(table, *free)
    if label is None and "{label}" not in (reading.name_pattern or ""):
        if not free:
            raise InputError(
                f"{table.name} has no column of labels or transcripts. Add one, or set "
                "name_pattern if the files' names have them, as in '{label}_*'."
            )
        raise LABEL.ambiguity_error(table)
    return [label, speaker]


def _guess_by_order(table: Table, text: str, third: str) -> tuple[str | None, str | None]:
    """The label and speaker columns of a table of three columns that has no header."""
    texts, others = (
        [re.findall(r"\w+", str(x).casefold()) for x in table[column].iloc[:1000]]
        for column in (text, third)
    )
    alike = sum(2 * len(set(x) & set(y)) > len(set(y)) for x, y in zip(texts, others, strict=True))
    if 2 * alike > len(others):  # as in LJSpeech: id, text, normalised text
        return text, None
    values = list(map(str, table[third].iloc[:1000]))
    unique = len(values) >= _ENOUGH_ROWS and len(set(values)) > 0.8 * len(values)
    if any(len(value.split()) > (1 if unique else 3) for value in values):  # it may be the text
        return None, None
    return text, None if unique else third


def _audio_columns(table: Table) -> list[str]:
    return [x for x in table.columns if mostly(_is_audio_path, table.head(x))]


def _is_audio_path(cell: Any) -> bool:
    return isinstance(cell, str | os.PathLike) and is_audio(os.fspath(cell).strip())
