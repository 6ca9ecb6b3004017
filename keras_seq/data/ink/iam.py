"""Reads IAM-OnDB: a line's strokes in `<form>-NN.xml`, and its text in `<form>.txt`."""

import posixpath
import re
from functools import cached_property

import numpy as np

from keras_seq.data.ink.record import Ink, make_ink
from keras_seq.data.ink.xml_tree import Element
from keras_seq.data.io.files import uncompressed_name
from keras_seq.data.io.source import Source
from keras_seq.errors import InputError

_CSR_HEADING = re.compile(r"^[ \t]*CSR:[ \t]*$", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"\n|%{11}")  # some forms have the second


class Transcriptions:
    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._encoding = source, encoding
        self.used: set[str] = set()

    def find(self, name: str) -> str | None:
        """Line NN after `CSR:`. What follows `OCR:` is the prompt, whose lines break elsewhere."""
        if not (numbered := re.fullmatch(r"(.+)-(\d{1,9})", uncompressed_name(name).stem)):
            return None
        form, number = f"{numbered[1]}.txt", int(numbered[2])
        beside = posixpath.join(posixpath.dirname(name), form)
        if not (file := beside if self._source.has(beside) else self._by_name.get(form.lower())):
            return None
        self.used.add(file)
        text = "\n".join(self._source.read_lines(file, self._encoding))
        _, *after = _CSR_HEADING.split(text, maxsplit=1)
        lines = list(filter(None, map(str.strip, _LINE_END.split("".join(after)))))
        if not 1 <= number <= len(lines):
            raise InputError(
                f"{self._source.place(file)} has {len(lines)} lines after 'CSR:', and "
                f"{self._source.place(name)} needs line {number}. Add it."
            )
        return lines[number - 1]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {uncompressed_name(name).name.lower(): name for name in self._source.names}


def read_iam(root: Element, label: str | None, y_up: bool | None) -> Ink:
    strokes = [_read_points(x) for group in root.all("StrokeSet") for x in group.all("Stroke")]
    writer = next((form.attributes.get("writerID") for form in root.descendants("Form")), None)
    return make_ink(strokes, label, writer, root.file, y_up)


def _read_points(stroke: Element) -> np.ndarray:
    points = []
    for point in stroke.all("Point"):
        try:
            points.append((float(point.attributes["x"]), float(point.attributes["y"])))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{point.place}: this Point lacks a number in x or y. Correct or remove it."
            ) from error
    return np.array(points)
