"""Finds the columns of a table that lists clips: a file, a label or transcript, and a speaker."""

import os
import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

from keras_seq.data.audio.clip import is_audio
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.checks import mostly
from keras_seq.data.io.lines import read_lines
from keras_seq.data.tables.headers import MAX_TITLE_ROWS, normalize_name
from keras_seq.data.tables.sentences import read_sentence_table
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

# Best first.
PATH = (
    *("path", "audio_filepath", "audio_path", "file_name", "filename", "file_path", "filepath"),
    *("wav_filename", "wav_path", "file", "audio", "wav", "clip", "recording"),
)
LABEL = (
    *("text", "transcript", "transcription", "sentence", "label", "word", "command", "class"),
    *("category", "words"),
)
SPEAKER = (
    *("speaker", "speaker_id", "speakerid", "client_id", "spk_id", "spk", "speaker_name"),
    *("talker", "talker_id", "person", "person_id", "voice", "voice_id"),
)
_ENOUGH_ROWS = 10  # to show whether a column's values come again


class Entry(NamedTuple):
    place: str
    sound: Any
    label: Any = None
    speaker: Any = None


def read_listing(name: str, stream: IO[bytes], reading: AudioReading) -> Table:
    wanted = reading.path_column, reading.label_column, reading.speaker_column
    names = {"id", *PATH, *LABEL, *SPEAKER}
    names |= {normalize_name(x) for x in wanted if isinstance(x, str)}

    def is_header(cells: list[str]) -> bool:
        return not any(map(is_audio, cells)) and not names.isdisjoint(map(normalize_name, cells))

    lines = read_lines(name, stream, reading.encoding)
    table = read_sentence_table(name, lines, reading.header, is_header)
    if reading.header is None and table.columns[:1] == ["0"]:
        tops = table.sample[:MAX_TITLE_ROWS]
        start = next((x for x, row in enumerate(tops) if any(map(_is_audio_path, row))), 0)
        titles = [x for x in tops[:start] if sum(bool(str(y).strip()) for y in x) < min(2, len(x))]
        if start - len(titles) < 2:  # one more row is a header of unknown names
            for _, cells in islice(table.rows, start):
                if cells not in titles:
                    table.columns = [str(x).strip() for x in cells]
            table.sample = table.sample[start:]
    return table


def lists_audio(table: Table, stems: Container[str]) -> bool:
    """Whether the table lists clips. `stems` are the audio files' names without endings."""
    by_id = mostly(lambda row: row and str(row[0]) in stems, table.sample)
    return by_id or bool(_audio_columns(table)) or find_named(table.columns, PATH) is not None


def read_entries(table: Table, reading: AudioReading, labelled: bool) -> Iterator[Entry]:
    if not table.sample:
        return
    path = _choose_column(table, reading, "path_column")
    if path is None:
        candidates = _audio_columns(table)
        path = candidates[0] if len(candidates) == 1 else find_named(table.columns, PATH)
    if path is None and len(table.columns) > 1 and normalize_name(table.columns[0]) in ("0", "id"):
        path = 0  # the files' names without their endings
    if path is None:
        raise table.ambiguity_error("audio files", "path_column")
    label = speaker = None
    if labelled:
        label, speaker = _find_label_and_speaker(table, reading, path)
    for number, cells in table.rows:
        values = (None if index is None else cells[index] for index in (path, label, speaker))
        yield Entry(table.place(number), *values)


def find_named(columns: list[str], names: tuple[str, ...]) -> int | None:
    present = list(map(normalize_name, columns))
    return next((present.index(name) for name in names if name in present), None)


def _find_label_and_speaker(table: Table, reading: AudioReading, path: int) -> list[int | None]:
    label = _choose_column(table, reading, "label_column", LABEL)
    speaker = _choose_column(table, reading, "speaker_column", SPEAKER)
    if speaker == path:  # the files, under a name such as voice
        speaker = None
    free = [index for index in range(len(table.columns)) if index not in (path, label, speaker)]
    if label is None and len(free) == 1:
        label = free[0]
    elif label is None and speaker is None and table.columns == ["0", "1", "2"]:
        label, speaker = _guess_by_order(table, *free)
    if label is None and "{label}" not in (reading.name_pattern or ""):
        if not free:
            raise InputError(
                f"{table.name} has no column of labels or transcripts. Add one, or set "
                "name_pattern if the files' names have them, as in '{label}_*'."
            )
        raise table.ambiguity_error("labels or transcripts", "label_column")
    return [label, speaker]


def _guess_by_order(table: Table, text: int, third: int) -> tuple[int | None, int | None]:
    """The label and speaker columns of a table of three columns that has no header."""
    texts, others = (
        [re.findall(r"\w+", str(row[column]).casefold()) for row in table.sample]
        for column in (text, third)
    )
    alike = sum(2 * len(set(x) & set(y)) > len(set(y)) for x, y in zip(texts, others, strict=True))
    if 2 * alike > len(others):  # as in LJSpeech: id, text, normalised text
        return text, None
    values = [str(row[third]) for row in table.sample]
    unique = len(values) >= _ENOUGH_ROWS and len(set(values)) > 0.8 * len(values)
    if any(len(value.split()) > (1 if unique else 3) for value in values):  # it may be the text
        return None, None
    return text, None if unique else third


def _choose_column(
    table: Table, reading: AudioReading, option: str, names: tuple[str, ...] = ()
) -> int | None:
    wanted = getattr(reading, option)
    return find_named(table.columns, names) if wanted is None else table.column(wanted, option)


def _audio_columns(table: Table) -> list[int]:
    columns = zip(*table.sample, strict=True)
    return [index for index, cells in enumerate(columns) if mostly(_is_audio_path, cells)]


def _is_audio_path(cell: Any) -> bool:
    return isinstance(cell, str | os.PathLike) and is_audio(os.fspath(cell).strip())
