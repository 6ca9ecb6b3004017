"""Tells each file's format from its ending and its first lines, and hands it to its reader."""

import re
from collections.abc import Iterator
from pathlib import Path

from keras_seq.data.files import uncompressed_name
from keras_seq.data.ink.inkml import read_inkml
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Found
from keras_seq.data.ink.source import Source, open_source
from keras_seq.data.ink.unipen import read_unipen
from keras_seq.data.ink.unipen_includes import Includes
from keras_seq.data.ink.xml_tree import parse_xml
from keras_seq.errors import InputError

_HEAD = 8192
_BY_ENDING = {".inkml": "xml", ".xml": "xml", ".dat": "unipen"}
_UNIPEN = re.compile(
    r"^\.(VERSION|INCLUDE|SEGMENT|PEN_DOWN|COORD|COMMENT|LEXICON|HIERARCHY)\s", re.M
)


def read_path(path: Path, reading: InkReading) -> Iterator[Found]:
    source = open_source(path)
    kinds = {name: _kind(source, name) for name in source.selected(reading.files)}
    includes = Includes(source, reading.encoding)
    included = includes.included([name for name, kind in kinds.items() if kind == "unipen"])
    levels: set[str] = set()
    for name, kind in kinds.items():
        try:
            if kind == "unipen" and name not in included:
                yield from read_unipen(includes.expanded(name), reading, levels)
            elif kind == "xml":
                yield from read_inkml(parse_xml(source.place(name), source.read(name)), reading)
        except InputError as error:
            yield error


def _kind(source: Source, name: str) -> str | None:
    if kind := _BY_ENDING.get(uncompressed_name(name).suffix.lower()):
        return kind
    return "unipen" if _UNIPEN.search(source.head(name, _HEAD).decode("latin-1")) else None
