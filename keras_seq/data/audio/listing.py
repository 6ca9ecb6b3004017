"""Finds the columns of a table that lists clips: a file, a label or transcript, and a speaker."""

import os
import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

from keras_seq.data.audio.clip import is_audio
from keras_seq.data.audio.reading import AudioReading
from keras_seq.data.headers import MOST_TITLE_ROWS, folded
from keras_seq.data.lines import read_lines
from keras_seq.data.sentence_table import read_sentence_table
from keras_seq.data.table import Table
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
    names = {"id", *PATH, *LABEL, *SPEAKER, *(folded(x) for x in wanted if isinstance(x, str))}

    def are_names(cells: list[str]) -> bool:
        return not any(map(is_audio, cells)) and any(folded(cell) in names for cell in cells)

    lines = read_lines(name, stream, reading.encoding)
    table = read_sentence_table(name, lines, reading.header, are_names)
    if reading.header is None and table.columns[:1] == ["0"]:
        tops = table.sample[:MOST_TITLE_ROWS]
        start = next((x for x, row in enumerate(tops) if any(map(_names_audio, row))), 0)
        titles = [x for x in tops[:start] if sum(bool(str(y).strip()) for y in x) < min(2, len(x))]
        if start - len(titles) < 2:  # one more row is a header of unknown names
            for _, cells in islice(table.rows, start):
                table.columns = (
                    table.columns if cells in titles else [str(x).strip() for x in cells]
                )
            table.sample = table.sample[start:]
    return table


def lists_audio(table: Table, stems: Container[str]) -> bool:
    """`stems` are the names of the clips that are there, without their endings."""
    by_id = 2 * sum(str(row[0]) in stems for row in table.sample if row) > len(table.sample)
    return by_id or bool(_audio_columns(table)) or first_named(table.columns, PATH) is not None


def entries(table: Table, reading: AudioReading, labelled: bool) -> Iterator[Entry]:
    if not table.sample:
        return
    path = _given(table, reading, "path_column")
    if path is None:
        found = _audio_columns(table)
        path = found[0] if len(found) == 1 else first_named(table.columns, PATH)
    if path is None and len(table.columns) > 1 and folded(table.columns[0]) in ("0", "id"):
        path = 0  # the files' names without their endings
    if path is None:
        raise InputError(
            f"It is not plain which column of {table.name} names the audio files. "
            + table.choice("path_column")
        )
    label = speaker = None
    if labelled:
        label, speaker = _label_and_speaker(table, reading, path)
    for number, cells in table.rows:
        values = (None if index is None else cells[index] for index in (path, label, speaker))
        yield Entry(f"{table.name}, {table.unit} {number}", *values)


def first_named(columns: list[str], names: tuple[str, ...]) -> int | None:
    present = list(map(folded, columns))
    return next((present.index(name) for name in names if name in present), None)


def _label_and_speaker(table: Table, reading: AudioReading, path: int) -> list[int | None]:
    label = _given(table, reading, "label_column", LABEL)
    speaker = _given(table, reading, "speaker_column", SPEAKER)
    if speaker == path:  # the files, under a name such as voice
        speaker = None
    free = [index for index in range(len(table.columns)) if index not in (path, label, speaker)]
    if label is None and len(free) == 1:
        label = free[0]
    elif label is None and speaker is None and table.columns == ["0", "1", "2"]:
        label, speaker = _by_order(table, *free)
    if label is None and "{label}" not in (reading.name_pattern or ""):
        if not free:
            raise InputError(
                f"{table.name} has no column of labels or transcripts. Add one, or set "
                "name_pattern if the files' names have them, as in '{label}_*'."
            )
        raise InputError(
            f"It is not plain which column of {table.name} has the labels or transcripts. "
            + table.choice("label_column")
        )
    return [label, speaker]


def _by_order(table: Table, text: int, third: int) -> tuple[int | None, int | None]:
    """The label and the speaker, where the last column may be a second form of the text."""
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


def _given(
    table: Table, reading: AudioReading, option: str, names: tuple[str, ...] = ()
) -> int | None:
    wanted = getattr(reading, option)
    return first_named(table.columns, names) if wanted is None else table.column(wanted, option)


def _audio_columns(table: Table) -> list[int]:
    return [
        index
        for index in range(len(table.columns))
        if 2 * sum(_names_audio(row[index]) for row in table.sample) > len(table.sample)
    ]


def _names_audio(cell: Any) -> bool:
    return isinstance(cell, str | os.PathLike) and is_audio(os.fspath(cell).strip())
