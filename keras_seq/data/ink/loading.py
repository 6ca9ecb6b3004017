"""Loads inks from paths or from memory, and hands each file to the reader of its format."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq.data.checks import check_iterable, check_limit, warn
from keras_seq.data.examples import ExampleForm
from keras_seq.data.ink.iam import Transcriptions, read_iam
from keras_seq.data.ink.inkml import read_inkml
from keras_seq.data.ink.json_ink import read_json_inks
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Ink, InkOrError, is_list, make_ink
from keras_seq.data.ink.stroke3 import read_stroke3
from keras_seq.data.ink.table_ink import read_table_inks
from keras_seq.data.ink.unipen import read_unipen
from keras_seq.data.ink.unipen_syntax import Includes
from keras_seq.data.ink.xml_tree import parse_xml
from keras_seq.data.io.files import (
    TABLE_ENDINGS,
    file_ending,
    is_container,
    require_path,
    uncompressed_name,
)
from keras_seq.data.io.lines import read_lines
from keras_seq.data.io.source import CHOOSE_FILES, open_source
from keras_seq.data.options import make_options
from keras_seq.data.records import (
    RecordSet,
    skip_bad_records,
    try_read,
    warn_of_bad_records,
    warn_of_lookalikes,
)
from keras_seq.data.tables.json_tables import JSON_ENDINGS
from keras_seq.errors import InputError

MAX_SET_POINTS = 500_000_000  # 8 GB

_HEAD = 8192  # bytes
_BY_ENDING = {".inkml": "xml", ".xml": "xml", ".npy": "array", ".npz": "array"}
_BY_ENDING |= dict.fromkeys(TABLE_ENDINGS, "table") | dict.fromkeys(JSON_ENDINGS, "json")
_BY_CONTENT = {
    "unipen": r"(^|[\r\n])\.((?i:segment|pen_down)"
    r"|VERSION|INCLUDE|COORD|COMMENT|LEXICON|WRITER_ID)\s",
    "xml": r"<(\w+:)?(ink|WhiteboardCaptureSession)[\s>]",
    "json": r'^\s*\[?\s*\{\s*"',
    "table": r'(?im)(^|[\t,;|]) *"?x"? *[\t,;|] *"?y"? *([\t,;|\r]|$)',
}
_README = re.compile(r"readme|licen[cs]e|desktop\.ini|thumbs\.db", re.IGNORECASE)
_KNOWN_FORMATS = (
    "Give InkML, UNIPEN, IAM-OnDB, JSON lines, stroke-3 arrays, or CSV with columns x and y. If "
    "it is one of those but not UTF-8, set encoding."
)

_FORMS = "Give a path, a list of paths, a list of (strokes, label) pairs or a tuple (inks, labels)."
_EXAMPLE = ExampleForm(
    lambda ink, label: (is_list(ink) or isinstance(ink, Ink)) and not is_list(label), sizes=(2, 3)
)

_MIN_INKS, _MAX_INKS = 50, 2000
# Writers pull most strokes downward. In upright digits, letters, words and formulae, the strokes
# that end above their start make about a fifth of the vertical travel or less.
_MAX_RISING = 0.75


def read_ink(path: str | os.PathLike[str], **reading: Any) -> Iterator[Ink]:
    """Yield the inks of a file, a folder or an archive. The options are those of `InkReading`.

        for ink in keras_seq.data.read_ink("words.zip", level="WORD"):
            print(ink.label, ink.writer, len(ink.strokes))

    Bad records are left out and listed in a warning. If most are bad, it raises `InputError`.
    """
    records = _read_records(require_path(path), make_options(InkReading, reading))

    def inks() -> Iterator[Ink]:
        left_out: list[str] = []
        yield from skip_bad_records(str(path), records, left_out, "ink")
        warn_of_bad_records(str(path), left_out)

    return inks()


def load_inks(data: Any, reading: InkReading) -> RecordSet:
    """`data` is a path; a list of paths, `Ink`s or `(strokes, label[, writer])`; or two columns.

    The caller reports `left_out`: there is no warning for it.
    """
    name = str(data) if isinstance(data, str | os.PathLike) else "the list"
    loaded, points = RecordSet(name, [], []), 0
    for ink in skip_bad_records(name, _read_records(data, reading), loaded.left_out, "ink"):
        loaded.records.append(ink)
        points += sum(map(len, ink.strokes))
        check_limit(ink.place, points, MAX_SET_POINTS, "points", CHOOSE_FILES)
    warn_of_lookalikes(name, "writers", (ink.writer for ink in loaded.records))
    return loaded


def _read_records(data: Any, reading: InkReading) -> Iterator[InkOrError]:
    if isinstance(data, str | os.PathLike | Ink):
        data = [data]
    check_iterable(data, "ink", _FORMS)
    for index, item in enumerate(_EXAMPLE.zip_columns(data)):
        if isinstance(item, str | os.PathLike):
            yield from _read_path(require_path(item), reading)
        else:
            yield try_read(_ink_from_item, item, f"the list, item {index}", reading.y_up)


def _ink_from_item(item: Any, place: str, y_up: bool | None) -> Ink:
    if isinstance(item, Ink):  # its y already grows downward
        return make_ink(item, item.label, item.writer, item.place or place)
    if not is_list(item) or len(item) not in (2, 3) or is_list(item[1]):
        raise InputError(
            f"{place} is not (strokes, label) or (strokes, label, writer). Give those."
        )
    return make_ink(item[0], item[1], item[2] if len(item) == 3 else None, place, y_up)


def _read_path(path: Path, reading: InkReading) -> Iterator[InkOrError]:
    records = _Reader(path, reading).records()
    return _warn_if_upside_down(str(path), records) if reading.y_up is None else records


class _Reader:
    def __init__(self, path: Path, reading: InkReading) -> None:
        self._source, self._reading = open_source(path), reading
        self._includes = Includes(self._source, reading.encoding)
        self._transcriptions = Transcriptions(self._source, reading.encoding)
        self._levels: set[str] = set()

    def records(self) -> Iterator[InkOrError]:
        names = self._source.select(self._reading.files)
        kinds = {name: self._detect_format(name) for name in names}
        included = self._includes.find_included([x for x in names if kinds[x] == "unipen"])
        count = 0
        for name, kind in kinds.items():
            before = count
            try:
                for record in self._read(name, kind) if kind and name not in included else ():
                    count += 1
                    yield record
            except InputError as error:
                if count > before:
                    raise  # the rest of the file is lost, which is more than one bad record
                count += 1
                yield error
        if not count:
            raise self._no_ink_error()
        known = included | self._transcriptions.used
        self._warn_of_skipped([x for x in names if not kinds[x] and x not in known])

    def _detect_format(self, name: str) -> str | None:
        ending = file_ending(name)
        if ending in _BY_ENDING:
            return _BY_ENDING[ending]
        if is_container(Path(self._source.place(name))):
            return "archive" if self._source.path.is_dir() else None
        if _is_readme(name):
            return None
        try:
            head = self._source.head(name, _HEAD).decode(self._reading.encoding, "replace")
        except (InputError, UnicodeError):
            return "unipen"  # whose reader meets the same failure, and reports it
        head = head.removeprefix("\ufeff")
        return next((kind for kind, cue in _BY_CONTENT.items() if re.search(cue, head)), None)

    def _read(self, name: str, kind: str) -> Iterator[InkOrError]:
        source, reading, place = self._source, self._reading, self._source.place(name)
        if kind == "unipen":
            yield from read_unipen(self._includes.expand_file(name), reading, self._levels)
        elif kind == "archive":
            yield from _Reader(Path(place), replace(reading, files=None)).records()
        elif kind == "array":
            yield from read_stroke3(place, source.read(name), reading.y_up)
        elif kind == "xml":
            yield from self._read_xml(name)
        else:
            with source.open(name) as stream:
                if kind == "json":
                    yield from read_json_inks(
                        place, read_lines(place, stream, reading.encoding), reading
                    )
                else:
                    yield from read_table_inks(place, stream, reading)

    def _read_xml(self, name: str) -> Iterator[InkOrError]:
        root = parse_xml(self._source.place(name), self._source.read(name))
        if root.tag == "WhiteboardCaptureSession":
            yield read_iam(root, self._transcriptions.find(name), self._reading.y_up)
            return
        if not (inks := [root] if root.tag == "ink" else list(root.descendants("ink"))):
            raise InputError(
                f"{root.place}: <{root.tag}> is neither InkML nor IAM-OnDB. Leave this file out "
                "with the files option."
            )
        for ink in inks:
            yield from read_inkml(ink, self._reading)

    def _no_ink_error(self) -> InputError:
        if self._levels:
            return InputError(
                f"{self._source.path} has no segments of the level {self._reading.level!r}. "
                f"Set level to one of its own: {', '.join(sorted(self._levels))}."
            )
        return InputError(f"{self._source.path} holds no ink. {_KNOWN_FORMATS}")

    def _warn_of_skipped(self, unknown: list[str]) -> None:
        if unknown := [x for x in unknown if not _is_readme(x)]:
            warn(
                f"Skipped {len(unknown):,} of the files, such as "
                f"{self._source.place(unknown[0])}, which are not in an ink format. To confirm, "
                "choose the others with the files option."
            )
        if len(self._levels) > 1 and not self._reading.level:
            warn(
                f"{self._source.path} mixes the levels {', '.join(sorted(self._levels))}, which "
                "may label the same ink twice. Choose with the level or files option."
            )


def _is_readme(name: str) -> bool:
    return bool(_README.search(uncompressed_name(name).name))


def _warn_if_upside_down(name: str, records: Iterable[InkOrError]) -> Iterator[InkOrError]:
    """Yield the records unchanged. Only InkML states which way y grows, and this is a guess."""
    count, rise, travel = 0, 0.0, 0.0
    for record in records:
        if isinstance(record, Ink) and (count := count + 1) <= _MAX_INKS:
            drops = [stroke[-1, 1] - stroke[0, 1] for stroke in record.strokes]
            rise -= sum(drop for drop in drops if drop < 0)
            travel += sum(map(abs, drops))
        yield record
    if count >= _MIN_INKS and rise > _MAX_RISING * travel:
        warn(
            f"{name} looks upside down, as most of its strokes run upward. Set y_up to False if y "
            "grows downward in it, or to True if upward. By default only UNIPEN's grows upward."
        )
