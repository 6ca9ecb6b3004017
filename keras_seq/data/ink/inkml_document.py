"""What an InkML file's references mean: the format of each trace, and what each view selects."""

import re
from typing import NamedTuple, TypeAlias

import numpy as np

from keras_seq.data.ink.inkml_trace import TraceFormat, decode_trace
from keras_seq.data.ink.xml_tree import MOST_DEPTH, Element
from keras_seq.errors import InputError

TRACE_DATA = ("trace", "traceGroup", "traceView")
MOST_VISITS = 1_000_000  # views of views can double the work at each level
_DEFAULTS = ("DefaultContext", "DefaultTraceFormat")
_INDEXES = re.compile(r"\d{1,9}(:\d{1,9})*")


class Piece(NamedTuple):
    trace: Element
    points: np.ndarray


Selection: TypeAlias = "Piece | list[Selection]"


class Document:
    def __init__(self, root: Element, y_up: bool | None) -> None:
        self.order: dict[Element, int] = {}  # of the traces
        self._y_up = y_up
        self._named: dict[str, list[Element]] = {}
        self._contexts: dict[Element, TraceFormat] = {}
        self._formats: dict[Element, TraceFormat] = {}
        self._pieces: dict[Element, Piece] = {}
        self._visits = 0
        for element in root.descendants(*TRACE_DATA, "context", "inkSource", "traceFormat"):
            if "id" in element.attributes:
                self._named.setdefault(element.attributes["id"], []).append(element)
        self._assign_formats(root, TraceFormat())

    def find(self, element: Element, attribute: str, *tags: str) -> Element:
        """Of several with one id, the kind that comes first in `tags`."""
        reference = element.attributes[attribute]
        named = self._named.get(reference.removeprefix("#"), [])
        for tag in tags:
            if len(found := [other for other in named if other.tag == tag]) == 1:
                return found[0]
            if found:
                raise InputError(f"{found[1].place}: the id {reference!r} is taken. Change it.")
        raise InputError(
            f"{element.place}: {attribute}={reference!r:.80} names no {tags[0]} in this file. "
            "Mend the reference. Other files are not followed."
        )

    def select(self, element: Element, depth: int = 0) -> Selection:
        self._visits += 1
        if depth > MOST_DEPTH or self._visits > MOST_VISITS:
            raise InputError(
                f"{element.place}: trace views go in a circle, or past the limit of {MOST_DEPTH} "
                f"levels or {MOST_VISITS:,} references. Refer to the traces themselves."
            )
        if element.tag == "trace":
            return self._piece(element)
        if "traceDataRef" not in element.attributes:
            return [self.select(child, depth + 1) for child in element.all(*TRACE_DATA)]
        whole = self.select(self.find(element, "traceDataRef", *TRACE_DATA), depth + 1)
        return _cut(whole, _indexes(element, "from"), _indexes(element, "to"), element)

    def _piece(self, trace: Element) -> Piece:
        if trace not in self._pieces:
            form = self._formats.get(trace, TraceFormat())
            y_sign = form.signs[1] if self._y_up is None else -1 if self._y_up else 1
            points = decode_trace(trace.text, form, trace.place)
            self._pieces[trace] = Piece(trace, points * (form.signs[0], y_sign))
        return self._pieces[trace]

    def _assign_formats(self, parent: Element, current: TraceFormat) -> None:
        """A context or a format outside the definitions holds for what follows it."""
        for element in parent.children:
            if element.tag == "definitions":
                self._assign_formats(element, TraceFormat())
            elif element.tag in ("context", "traceFormat", "inkSource") and parent.tag == "ink":
                current = self._contexts[element] = self._format(element, current)
            elif element.tag in ("trace", "traceGroup"):
                form = self._referred(element, "context", current, 0)
                if element.tag == "trace":
                    self._formats[element], self.order[element] = form, len(self.order)
                self._assign_formats(element, form)

    def _format(self, element: Element, inherited: TraceFormat, depth: int = 0) -> TraceFormat:
        if element.tag == "traceFormat":
            return _declared(element)
        if depth > MOST_DEPTH:
            raise InputError(f"{element.place}: contexts refer to each other in a circle. End it.")
        for tag in ("traceFormat", "inkSource"):
            if own := element.all(tag):
                return self._format(own[0], inherited, depth + 1)
            if f"{tag}Ref" in element.attributes:
                return self._referred(element, tag, inherited, depth)
        return self._referred(element, "context", inherited, depth)

    def _referred(self, element: Element, tag: str, absent: TraceFormat, depth: int) -> TraceFormat:
        if not (reference := element.attributes.get(f"{tag}Ref")):
            return absent
        if reference.removeprefix("#") in _DEFAULTS:
            return TraceFormat()
        if (found := self.find(element, f"{tag}Ref", tag)) not in self._contexts:
            self._contexts[found] = self._format(found, TraceFormat(), depth + 1)
        return self._contexts[found]


def _declared(element: Element) -> TraceFormat:
    regular = element.all("channel")
    names = [channel.attributes.get("name", "").upper() for channel in regular]
    if "X" not in names or "Y" not in names:
        raise InputError(f"{element.place}: this traceFormat lacks X or Y. Declare both channels.")
    x, y = names.index("X"), names.index("Y")
    signs = [-1 if channel.attributes.get("orientation") == "-ve" else 1 for channel in regular]
    return TraceFormat((x, y), (signs[x], signs[y]), len(list(element.descendants("channel"))))


def _indexes(view: Element, attribute: str) -> list[int]:
    if not (text := view.attributes.get(attribute, "").strip()):
        return []
    if not _INDEXES.fullmatch(text):
        raise InputError(f"{view.place}: {attribute}={text!r:.60} is no index. Write 3 or 2:5.")
    return [int(index) for index in text.split(":")]


def _cut(whole: Selection, start: list[int], stop: list[int], view: Element) -> Selection:
    """Indexes count from 1, a level of nesting each, and both ends are included."""
    if not start and not stop:
        return whole
    size = len(whole.points if isinstance(whole, Piece) else whole)
    first, last = start[0] if start else 1, stop[0] if stop else size
    if not 1 <= first <= last <= size or (isinstance(whole, Piece) and start[1:] + stop[1:]):
        raise InputError(
            f"{view.place}: this view's range runs backward or past the end of its ink. Mend from "
            "and to, which count from 1."
        )
    if isinstance(whole, Piece):
        return Piece(whole.trace, whole.points[first - 1 : last])
    return [
        _cut(whole[x - 1], start[1:] * (x == first), stop[1:] * (x == last), view)
        for x in range(first, last + 1)
    ]
