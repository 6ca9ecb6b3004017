"""What an InkML file's references mean: the format of each trace, and what each view selects."""

import re
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from keras_seq.data.ink.channels import Resolution, has_real_pressure, unit_ratio
from keras_seq.data.ink.inkml_context import Context, make_trace_format
from keras_seq.data.ink.inkml_trace import TraceFormat, decode_channel, decode_trace
from keras_seq.data.ink.xml_tree import MAX_DEPTH, Element
from keras_seq.errors import InputError

TRACE_DATA = ("trace", "traceGroup", "traceView")
MAX_VISITS = 1_000_000  # views of views can double the work at each level
_DEFAULTS = ("DefaultContext", "DefaultTraceFormat", "DefaultCanvas", "DefaultCanvasTransform")
_CONTEXT_PARTS = ("context", "inkSource", "traceFormat", "canvas", "canvasTransform")
_INDEXES = re.compile(r"\d{1,9}(:\d{1,9})*")


class Piece(NamedTuple):
    trace: Element
    points: np.ndarray
    touching: np.ndarray  # for each point


Selection: TypeAlias = "Piece | list[Selection]"


class Document:
    def __init__(self, root: Element, y_up: bool | None) -> None:
        self.order: dict[Element, int] = {}  # of the traces
        self._y_up = y_up
        self._named: dict[str, list[Element]] = {}
        self._contexts: dict[Element, Context] = {}  # of traces, and of context elements
        self._formats: dict[Context, TraceFormat] = {}
        self._pieces: dict[Element, Piece] = {}
        self._visits = 0
        self._is_office = _is_office(root)
        for element in root.descendants(*TRACE_DATA, *_CONTEXT_PARTS):
            if "id" in element.attributes:
                self._named.setdefault(element.attributes["id"], []).append(element)
        self._assign_contexts(root, Context())

    def find(self, element: Element, attribute: str, *tags: str) -> Element:
        """The element that `attribute` refers to. If ids clash, the earlier of `tags` wins."""
        reference = element.attributes[attribute]
        named = self._named.get(reference.removeprefix("#"), [])
        for tag in tags:
            if len(matches := [other for other in named if other.tag == tag]) == 1:
                return matches[0]
            if matches:
                raise InputError(f"{matches[1].place}: the id {reference!r} is taken. Change it.")
        raise InputError(
            f"{element.place}: {attribute}={reference!r:.80} names no {tags[0]} in this file. "
            "Correct the reference. Other files are not followed."
        )

    def select(self, element: Element, depth: int = 0) -> Selection:
        self._visits += 1
        if depth > MAX_DEPTH or self._visits > MAX_VISITS:
            raise InputError(
                f"{element.place}: trace views go in a circle, or past the limit of {MAX_DEPTH} "
                f"levels or {MAX_VISITS:,} references. Refer to the traces themselves."
            )
        if element.tag == "trace":
            return self._read_piece(element)
        if "traceDataRef" not in element.attributes:
            return [self.select(child, depth + 1) for child in element.all(*TRACE_DATA)]
        whole = self.select(self.find(element, "traceDataRef", *TRACE_DATA), depth + 1)
        return _slice(
            whole, _parse_indexes(element, "from"), _parse_indexes(element, "to"), element
        )

    @cached_property
    def _resolution(self) -> Resolution | None:
        """All points are given in the units of X in the first trace that states them."""
        resolutions = (self._format(self._contexts[trace]).resolution for trace in self.order)
        return next(filter(None, resolutions), None)

    def _read_piece(self, trace: Element) -> Piece:
        if trace not in self._pieces:
            form = self._format(self._contexts.get(trace, Context()))
            points = decode_trace(trace.text, form, trace.place)
            y_sign = form.signs[1] if self._y_up is None else -1 if self._y_up else 1
            scale = unit_ratio(form.resolution, self._resolution, trace.place)
            with np.errstate(over="ignore", invalid="ignore"):  # make_ink refuses such points
                if form.affine is not None:
                    points = points @ form.affine[:, :2].T + form.affine[:, 2]
                points = points * (form.signs[0] * scale, y_sign * form.y_scale * scale)
            self._pieces[trace] = Piece(trace, points, self._read_contact(trace, form, len(points)))
        return self._pieces[trace]

    def _read_contact(self, trace: Element, form: TraceFormat, count: int) -> np.ndarray:
        """Whether the pen touches at each point. Force counts only in an indeterminate trace."""
        kind = trace.attributes.get("type", "penDown")
        if kind != "penUp" and form.switch:
            switch = decode_channel(trace.text, form, form.switch, trace.place)
            given, initial = switch[~np.isnan(switch)], form.switch.default
            if len(given):
                if np.isnan(initial):  # an intermittent channel is given when it changes
                    initial = not given[0] if form.switch.intermittent else given[0]
                return np.nan_to_num(switch, nan=initial) > 0
            if kind == "indeterminate" and not np.isnan(initial):
                return np.full(count, initial > 0)
        if kind == "indeterminate" and form.force and self._measures_force:
            return decode_channel(trace.text, form, form.force, trace.place) != 0
        return np.full(count, kind != "penUp")

    @cached_property
    def _measures_force(self) -> bool:
        forces: list[float] = []
        for trace in self.order:
            if (form := self._format(self._contexts[trace])).force:
                with suppress(InputError):  # it is reported with the inks that use the trace
                    forces.extend(decode_channel(trace.text, form, form.force, trace.place))
        return has_real_pressure(forces)

    def _format(self, context: Context) -> TraceFormat:
        if context not in self._formats:
            self._formats[context] = make_trace_format(context, use_resolution=not self._is_office)
        return self._formats[context]

    def _assign_contexts(self, parent: Element, current: Context) -> None:
        """A context or a format outside the definitions holds for what follows it."""
        for element in parent.children:
            if element.tag == "definitions":
                self._assign_contexts(element, Context())
            elif element.tag in ("context", "traceFormat", "inkSource") and parent.tag == "ink":
                current = self._contexts[element] = self._apply(element, current)
                self._format(current)  # its faults are reported even if no trace follows
            elif element.tag in ("trace", "traceGroup"):
                context = self._follow_context_ref(element, current, 0)
                self._format(context)
                if element.tag == "trace":
                    self._contexts[element], self.order[element] = context, len(self.order)
                self._assign_contexts(element, context)

    def _apply(self, element: Element, context: Context, depth: int = 0) -> Context:
        """`context`, with what this context, ink source or trace format changes."""
        if element.tag == "traceFormat":
            return context._replace(trace_format=element)
        if depth > MAX_DEPTH:
            raise InputError(f"{element.place}: contexts refer to each other in a circle. End it.")
        context = self._follow_context_ref(element, context, depth)
        source = self._get_part(element, "inkSource", None) if element.tag == "context" else element
        if source:
            declared = self._get_part(source, "traceFormat", context.trace_format)
            context = context._replace(source=source, trace_format=declared)
        transform = self._get_part(element, "canvasTransform", context.transform)
        if element.all("canvas") or (transform and element.attributes.get("canvasRef")):
            canvas = self._get_part(element, "canvas", None)
            declared = self._get_part(canvas, "traceFormat", None) if canvas else None
            context = context._replace(canvas_format=declared)
        declared = self._get_part(element, "traceFormat", context.trace_format)
        return context._replace(trace_format=declared, transform=transform)

    def _get_part(self, element: Element, tag: str, absent: Element | None) -> Element | None:
        """The child with this tag, or the element that `{tag}Ref` names. None is the default."""
        if own := element.all(tag):
            return own[0]
        if not (reference := element.attributes.get(f"{tag}Ref")):
            return absent
        is_default = reference.removeprefix("#") in _DEFAULTS
        return None if is_default else self.find(element, f"{tag}Ref", tag)

    def _follow_context_ref(self, element: Element, absent: Context, depth: int) -> Context:
        if not (reference := element.attributes.get("contextRef")):
            return absent
        if reference.removeprefix("#") in _DEFAULTS:
            return Context()
        if (target := self.find(element, "contextRef", "context")) not in self._contexts:
            self._contexts[target] = self._apply(target, Context(), depth + 1)
        return self._contexts[target]


def _is_office(root: Element) -> bool:
    """Microsoft Office states the resolution of the screen, and writes both axes in 0.01 mm.

    Not all its files have its namespace, but they all have these ids.
    """
    return any(
        re.fullmatch(r"inkSrc\d+", source.attributes.get("id", ""))
        and re.fullmatch(r"ts\d+", timestamp.attributes.get("id", ""))
        for definitions in root.all("definitions")
        for context in definitions.all("context")
        for source, timestamp in zip(
            context.all("inkSource"), context.all("timestamp"), strict=False
        )
    )


def _parse_indexes(view: Element, attribute: str) -> list[int]:
    if not (text := view.attributes.get(attribute, "").strip()):
        return []
    if not _INDEXES.fullmatch(text):
        raise InputError(f"{view.place}: {attribute}={text!r:.60} is not an index. Write 3 or 2:5.")
    return [int(index) for index in text.split(":")]


def _slice(whole: Selection, start: list[int], stop: list[int], view: Element) -> Selection:
    """Indexes count from 1, a level of nesting each, and both ends are included."""
    if not start and not stop:
        return whole
    size = len(whole.points if isinstance(whole, Piece) else whole)
    first, last = start[0] if start else 1, stop[0] if stop else size
    if not 1 <= first <= last <= size or (isinstance(whole, Piece) and start[1:] + stop[1:]):
        raise InputError(
            f"{view.place}: this view's range runs backward or past the end of its ink. Correct "
            "from and to, which count from 1."
        )
    if isinstance(whole, Piece):
        return Piece(whole.trace, whole.points[first - 1 : last], whole.touching[first - 1 : last])
    return [
        _slice(whole[x - 1], start[1:] if x == first else [], stop[1:] if x == last else [], view)
        for x in range(first, last + 1)
    ]
