"""Reads UNIPEN 1.0, in which a segment labels a range of pen-down and pen-up components."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from keras_seq.data.ink import unipen_syntax as syntax
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Ink, InkOrError, check_point_count, limit_reuse, make_ink
from keras_seq.data.ink.unipen_syntax import Span, Statement
from keras_seq.data.records import try_read
from keras_seq.errors import InputError

_LABEL_WRITER_INDEX = re.compile(r"\s*(\S+)\s+(\d+)\s+\d+\s*")


@dataclass
class _Component:
    statement: Statement
    channels: list[str] | None
    writer: Statement | None
    x_resolution: float | None
    y_resolution: float | None

    @cached_property
    def points(self) -> np.ndarray:
        y_scale = _ratio(self.x_resolution, self.y_resolution)
        return syntax.parse_points(self.statement, self.channels, y_scale)

    def in_units_of(self, other: "_Component") -> np.ndarray:
        scale = _ratio(other.x_resolution, self.x_resolution)
        return self.points if scale == 1 else self.points * scale


def _ratio(wanted: float | None, given: float | None) -> float:
    return wanted / given if wanted and given else 1.0


@dataclass
class _Segment:
    statement: Statement
    following: Statement | None
    components: list[_Component]  # of its set, which goes on growing
    start: int  # how many of them came before it
    stop: int | None = None  # and before the next segment of its level

    def __post_init__(self) -> None:
        level, self.range, _, self.label, *_ = *self.statement.body.split(None, 3), "", "", "", ""
        self.level = level.upper()


@dataclass
class _Document:
    segments: list[_Segment] = field(default_factory=list)
    sets: list[list[_Component]] = field(default_factory=lambda: [[]])
    hierarchy: list[str] = field(default_factory=list)
    missing: list[Statement] = field(default_factory=list)


def read_unipen(
    statements: list[Statement], reading: InkReading, seen: set[str]
) -> Iterator[InkOrError]:
    """Add the level that is read to `seen`, or all the file's levels if it lacks that one."""
    document = _build_document(statements)
    y_up = reading.y_up is not False
    if not document.segments:
        if document.missing and not any(document.sets):
            raise _missing_include_error(document.missing)
        if reading.level is None:
            yield from (try_read(_read_unsegmented, each, y_up) for each in document.sets if each)
        return
    levels = dict.fromkeys(segment.level for segment in document.segments)
    largest = next(x for x in [*document.hierarchy, *levels] if x in levels)
    level = (reading.level or largest).upper()
    seen.update([level] if level in levels else levels)
    segments = [segment for segment in document.segments if segment.level == level]
    # A missing header does no harm. Missing ink would shift every range, and shows at the end.
    if document.missing and any(map(_overruns, document.segments)):
        yield from (_missing_include_error(document.missing) for _ in segments)
    else:
        inks = (try_read(_read_segment, segment, y_up) for segment in segments)
        yield from limit_reuse(inks, sum(len(statement.body) for statement in statements))


def _build_document(statements: list[Statement]) -> _Document:
    document = _Document()
    channels, writer = None, None
    resolutions: dict[str, float | None] = {}
    latest: dict[str, _Segment] = {}
    for statement, following in zip(statements, [*statements[1:], None], strict=False):
        keyword, body, components = statement.keyword, statement.body, document.sets[-1]
        if keyword in ("PEN_DOWN", "PEN_UP"):
            if body and not body.isspace():  # empty components are not counted
                x, y = resolutions.get("X"), resolutions.get("Y")
                components.append(_Component(statement, channels, writer, x, y))
        elif keyword == "SEGMENT":
            segment = _Segment(statement, following, components, len(components))
            if segment.level in latest:
                latest[segment.level].stop = segment.start
            latest[segment.level] = segment
            document.segments.append(segment)
        elif keyword == "START_SET" and components:  # segments may come before their set starts
            document.sets.append([])
            latest.clear()
        elif keyword == "COORD":
            channels = body.upper().split()
        elif keyword == "WRITER_ID":
            writer = statement
        elif keyword[1:] in syntax.PER_INCH:
            resolutions[keyword[0]] = syntax.points_per_inch(statement)
        elif keyword == "HIERARCHY":
            document.hierarchy = body.upper().split()
        elif keyword == "INCLUDE":
            document.missing.append(statement)
    return document


def _segment_spans(segment: _Segment) -> list[Span]:
    if segment.range not in ("", "?"):
        return list(syntax.parse_spans(segment.range, segment.statement.place))
    stop = len(segment.components) if segment.stop is None else segment.stop
    return [Span(segment.start, None, stop - 1, None)] if stop > segment.start else []


def _overruns(segment: _Segment) -> bool:
    count = len(segment.components)
    try:
        return not count or any(span.last >= count for span in _segment_spans(segment))
    except InputError:
        return False


def _read_segment(segment: _Segment, y_up: bool) -> Ink:
    place, components = segment.statement.place, segment.components
    strokes, size, writer, first = [], 0, None, None
    for span in _segment_spans(segment):
        if reason := _explain_overrun(span, components):
            raise InputError(
                f"{place}: the range {segment.range:.60} goes past the end of its ink. Components "
                f"and points count from 0, and {reason}. Correct it."
            )
        for index in range(span.first, span.last + 1):
            if (component := components[index]).statement.keyword == "PEN_DOWN":
                start = span.first_point if index == span.first else None
                last = span.last_point if index == span.last else None
                points = component.in_units_of(first := first or component)
                strokes.append(points[start : None if last is None else last + 1])
                check_point_count(size := size + len(strokes[-1]), place)
                writer = writer or component.writer
    label = syntax.parse_label(segment.label, place)
    name = _parse_writer(writer) or _writer_from_comment(segment, label)
    return make_ink(strokes, label, name, place, y_up)


def _explain_overrun(span: Span, components: list[_Component]) -> str | None:
    if span.last >= len(components):
        return f"the components number {len(components):,}"
    for index, point in ((span.first, span.first_point), (span.last, span.last_point)):
        if point is not None and point >= (size := len(components[index].points)):
            return f"the points of component {index} number {size:,}"
    return None


def _read_unsegmented(components: list[_Component], y_up: bool) -> Ink:
    first = components[0]
    strokes = [x.in_units_of(first) for x in components if x.statement.keyword == "PEN_DOWN"]
    return make_ink(strokes, None, _parse_writer(first.writer), first.statement.place, y_up)


def _parse_writer(statement: Statement | None) -> str | None:
    if statement is None:
        return None
    return syntax.check_decoded(" ".join(statement.body.split()), statement.place)


def _writer_from_comment(segment: _Segment, label: str | None) -> str | None:
    """Some sets follow each segment with `.COMMENT label writer index`."""
    note = segment.following
    match = note and note.keyword == "COMMENT" and _LABEL_WRITER_INDEX.fullmatch(note.body)
    return match[2] if match and match[1] == label else None


def _missing_include_error(includes: list[Statement]) -> InputError:
    names = ", ".join(repr(include.body.strip()[:200]) for include in includes)
    return InputError(
        f"{includes[0].place}: the ink needs an include that is not inside the data's folder: "
        f"{names}. Put it there, or give a folder that holds both and choose with the files option."
    )
