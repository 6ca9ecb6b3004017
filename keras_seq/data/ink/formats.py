"""Tells each file's format from its ending or its first lines, and hands it to its reader."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keras_seq.data.files import holds_files, uncompressed_name
from keras_seq.data.ink.iam import Transcriptions, read_iam
from keras_seq.data.ink.inkml import read_inkml
from keras_seq.data.ink.json_ink import read_json_inks
from keras_seq.data.ink.orientation import warn_if_upside_down
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Found
from keras_seq.data.ink.stroke3 import read_stroke3
from keras_seq.data.ink.table_ink import read_table_inks
from keras_seq.data.ink.unipen import read_unipen
from keras_seq.data.ink.unipen_includes import Includes
from keras_seq.data.ink.xml_tree import parse_xml
from keras_seq.data.json_tables import JSON_ENDINGS
from keras_seq.data.lines import read_lines
from keras_seq.data.source import open_source
from keras_seq.errors import InputError

_HEAD = 8192  # bytes
_BY_ENDING = {".inkml": "xml", ".xml": "xml", ".npy": "array", ".npz": "array"}
_BY_ENDING |= {".csv": "csv", ".tsv": "tsv"} | dict.fromkeys(JSON_ENDINGS, "json")
_BY_CONTENT = {
    "unipen": r"(^|[\r\n])\.((?i:segment|pen_down)"
    r"|VERSION|INCLUDE|COORD|COMMENT|LEXICON|WRITER_ID)\s",
    "xml": r"<(\w+:)?(ink|WhiteboardCaptureSession)[\s>]",
    "json": r'^\s*\[?\s*\{\s*"',
    "tsv": r'(?im)(^|[\t,;|]) *"?x"? *[\t,;|] *"?y"? *([\t,;|\r]|$)',
}
_ABOUT = re.compile(r"readme|licen[cs]e|desktop\.ini|thumbs\.db", re.IGNORECASE)
_FORMATS = (
    "Give InkML, UNIPEN, IAM-OnDB, JSON lines, stroke-3 arrays, or CSV with columns x and y. If "
    "it is one of those but not UTF-8, set encoding."
)


def read_path(path: Path, reading: InkReading) -> Iterator[Found]:
    records = _Reader(path, reading).records()
    return warn_if_upside_down(str(path), records) if reading.y_up is None else records


class _Reader:
    def __init__(self, path: Path, reading: InkReading) -> None:
        self._source, self._reading = open_source(path), reading
        self._includes = Includes(self._source, reading.encoding)
        self._transcriptions = Transcriptions(self._source, reading.encoding)
        self._levels: set[str] = set()

    def records(self) -> Iterator[Found]:
        kinds = {name: self._kind(name) for name in self._source.selected(self._reading.files)}
        included = self._includes.included([x for x, kind in kinds.items() if kind == "unipen"])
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
            raise self._nothing_found()
        known = included | self._transcriptions.used
        self._warn([name for name, kind in kinds.items() if not kind and name not in known])

    def _kind(self, name: str) -> str | None:
        ending = uncompressed_name(name).suffix.lower()
        if ending in _BY_ENDING:
            return _BY_ENDING[ending]
        if holds_files(Path(self._source.place(name))):
            return "archive" if self._source.path.is_dir() else None
        if _is_about(name):
            return None
        try:
            head = self._source.head(name, _HEAD).decode(self._reading.encoding, "replace")
        except (InputError, UnicodeError):
            return "unipen"  # whose reader meets the same failure, and reports it
        head = head.removeprefix("\ufeff")
        return next((kind for kind, cue in _BY_CONTENT.items() if re.search(cue, head)), None)

    def _read(self, name: str, kind: str) -> Iterator[Found]:
        source, reading, place = self._source, self._reading, self._source.place(name)
        if kind == "unipen":
            yield from read_unipen(self._includes.expanded(name), reading, self._levels)
        elif kind == "archive":
            yield from _Reader(Path(place), replace(reading, files=None)).records()
        elif kind == "array":
            yield from read_stroke3(place, source.read(name), reading.y_up)
        elif kind == "xml":
            yield from self._read_xml(name)
        else:
            with source.open(name) as stream:
                lines = read_lines(place, stream, reading.encoding)
                if kind == "json":
                    yield from read_json_inks(place, lines, reading)
                else:
                    yield from read_table_inks(
                        place, lines, "," if kind == "csv" else "\t", reading
                    )

    def _read_xml(self, name: str) -> Iterator[Found]:
        root = parse_xml(self._source.place(name), self._source.read(name))
        if root.tag == "WhiteboardCaptureSession":
            yield read_iam(root, self._transcriptions.of(name), self._reading.y_up)
            return
        if not (inks := [root] if root.tag == "ink" else list(root.descendants("ink"))):
            raise InputError(
                f"{root.place}: <{root.tag}> is neither InkML nor IAM-OnDB. Leave this file out "
                "with the files option."
            )
        for ink in inks:
            yield from read_inkml(ink, self._reading)

    def _nothing_found(self) -> InputError:
        if self._levels:
            return InputError(
                f"{self._source.path} has no segments of the level {self._reading.level!r}. "
                f"Set level to one of its own: {', '.join(sorted(self._levels))}."
            )
        return InputError(f"{self._source.path} holds no ink. {_FORMATS}")

    def _warn(self, unknown: list[str]) -> None:
        if unknown := [x for x in unknown if not _is_about(x)]:
            warnings.warn(
                f"Passed over {len(unknown):,} of the files, such as "
                f"{self._source.place(unknown[0])}, which are in no format of ink. To confirm, "
                "choose the others with the files option.",
                stacklevel=2,
            )
        if len(self._levels) > 1 and not self._reading.level:
            warnings.warn(
                f"{self._source.path} mixes the levels {', '.join(sorted(self._levels))}, which "
                "may label the same ink twice. Choose with the level or files option.",
                stacklevel=2,
            )


def _is_about(name: str) -> bool:
    return bool(_ABOUT.search(uncompressed_name(name).name))
