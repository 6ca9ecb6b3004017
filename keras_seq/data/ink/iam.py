"""Reads IAM-OnDB: a line's strokes in `<form>-NN.xml`, and its text in `<form>.txt`."""

import posixpath
import re
from functools import cached_property

import numpy as np

from keras_seq.data.files import uncompressed_name
from keras_seq.data.ink.record import Ink, make_ink
from keras_seq.data.ink.xml_tree import Element
from keras_seq.data.lines import held_lines, read_lines
from keras_seq.data.source import Source
from keras_seq.errors import InputError

_WRITTEN = re.compile(r"^[ \t]*CSR:[ \t]*$", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"\n|%{11}")  # some forms have the second


class Transcriptions:
    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._encoding = source, encoding
        self.used: set[str] = set()

    def of(self, name: str) -> str | None:
        """Line NN after `CSR:`. What follows `OCR:` is the prompt, whose lines break elsewhere."""
        if not (numbered := re.fullmatch(r"(.+)-(\d{1,9})", uncompressed_name(name).stem)):
            return None
        form, number = f"{numbered[1]}.txt", int(numbered[2])
        beside = posixpath.join(posixpath.dirname(name), form)
        if not (found := beside if self._source.has(beside) else self._by_name.get(form.lower())):
            return None
        self.used.add(found)
        place = self._source.place(found)
        with self._source.open(found) as stream:
            text = "\n".join(
                x for _, x in held_lines(place, read_lines(place, stream, self._encoding))
            )
        _, *after = _WRITTEN.split(text, maxsplit=1)
        written = list(filter(None, map(str.strip, _LINE_END.split("".join(after)))))
        if not 1 <= number <= len(written):
            raise InputError(
                f"{place} has {len(written)} lines after 'CSR:', and {self._source.place(name)} "
                f"needs line {number}. Add it."
            )
        return written[number - 1]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {uncompressed_name(name).name.lower(): name for name in self._source.names}


def read_iam(root: Element, label: str | None, y_up: bool | None) -> Ink:
    strokes = [_points(stroke) for group in root.all("StrokeSet") for stroke in group.all("Stroke")]
    writer = next((form.attributes.get("writerID") for form in root.descendants("Form")), None)
    return make_ink(strokes, label, writer, root.file, y_up)


def _points(stroke: Element) -> np.ndarray:
    points = []
    for point in stroke.all("Point"):
        try:
            points.append((float(point.attributes["x"]), float(point.attributes["y"])))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{point.place}: this Point lacks a number in x or y. Mend or remove it."
            ) from error
    return np.array(points)
