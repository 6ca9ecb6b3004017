"""Reads InkML (W3C Recommendation, 2011) as one ink, or as one for each labelled trace group."""

from collections.abc import Iterator

import numpy as np

from keras_seq.data.ink.inkml_document import TRACE_DATA, Document, Piece, Selection
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Ink, InkOrError, check_point_count, limit_reuse, make_ink
from keras_seq.data.ink.xml_tree import Element
from keras_seq.data.records import try_read
from keras_seq.errors import InputError

_LABELS = ("truth", "normalizedlabel", "label", "transcription")  # annotation types, best first
_GROUPS = ("traceGroup", "traceView")


def read_inkml(root: Element, reading: InkReading) -> Iterator[InkOrError]:
    if reading.level and reading.level.lower() != "symbol":
        raise InputError(
            f"{root.file} is InkML, which has no level {reading.level!r}. Set level to 'symbol' "
            "for its labelled trace groups, or leave it out for the whole ink."
        )
    document = Document(root, reading.y_up)
    writer = _get_annotation(root, "writer")
    if reading.level is None:
        yield _read_whole(document, root, writer)
    elif groups := _innermost_labelled(root):
        symbols = (try_read(_read_symbol, document, group, writer) for group in groups)
        yield from limit_reuse(symbols, sum(len(trace.text) for trace in document.order))
    else:
        raise InputError(
            f"{root.file} has no traceGroup with a truth annotation. Leave level out to read it "
            "as one ink."
        )


def _read_whole(document: Document, root: Element, writer: str | None) -> Ink:
    # A view of a trace that is drawn anyway only annotates it. Others bring in defined traces.
    drawn = _flatten([document.select(trace) for trace in _find_drawn(root, "trace")])
    if len(drawn) < len(document.order):
        known = {piece.trace for piece in drawn}
        viewed = _flatten([document.select(view) for view in _find_drawn(root, "traceView")])
        drawn += [piece for piece in viewed if piece.trace not in known]
    strokes = _join_strokes(document, drawn, root.file)
    return make_ink(strokes, _get_annotation(root, *_LABELS), writer, root.file)


def _read_symbol(document: Document, group: Element, writer: str | None) -> Ink:
    # An annotator may list the traces in any order. The file has them as they were written.
    pieces = sorted(_flatten(document.select(group)), key=lambda x: document.order.get(x.trace, 0))
    strokes = _join_strokes(document, pieces, group.place)
    label, own_writer = _get_annotation(group, *_LABELS), _get_annotation(group, "writer")
    return make_ink(strokes, label, own_writer or writer, group.place)


def _find_drawn(parent: Element, tag: str) -> Iterator[Element]:
    for element in parent.all(*TRACE_DATA):
        yield from [element] if element.tag == tag else _find_drawn(element, tag)


def _innermost_labelled(parent: Element) -> list[Element]:
    labelled = []
    for group in parent.all(*_GROUPS):
        inner = _innermost_labelled(group)
        labelled += [group] if not inner and _get_annotation(group, *_LABELS) else inner
    return labelled


def _flatten(selection: Selection) -> list[Piece]:
    if isinstance(selection, Piece):
        return [selection]
    return [piece for part in selection for piece in _flatten(part)]


def _join_strokes(document: Document, pieces: list[Piece], place: str) -> list[np.ndarray]:
    """Where the pen touches, with each continuation joined to the trace that it continues."""
    down = [piece for piece in pieces if piece.trace.attributes.get("type") != "penUp"]
    check_point_count(sum(len(piece.points) for piece in down), place)
    strokes: list[list[np.ndarray]] = []
    ending_with: dict[Element, list[np.ndarray] | None] = {}
    for trace, points, touching in down:
        stroke = None
        if trace.attributes.get("priorRef"):
            stroke = ending_with.get(document.find(trace, "priorRef", "trace"))
        for run, touches in _split_runs(points, touching):
            if not touches:
                stroke = None
            elif stroke is None:
                strokes.append(stroke := [run])
            else:
                stroke.append(run)
        ending_with[trace] = stroke
    return [np.concatenate(parts) for parts in strokes]


def _split_runs(points: np.ndarray, touching: np.ndarray) -> list[tuple[np.ndarray, bool]]:
    """The points, split wherever the pen lifts or lands, and whether it touches in each run."""
    if touching.all():
        return [(points, True)]
    changes = np.flatnonzero(np.diff(touching)) + 1
    return list(zip(np.split(points, changes), touching[[0, *changes]], strict=True))


def _get_annotation(element: Element, *kinds: str) -> str | None:
    notes = reversed(element.all("annotation"))
    texts = {note.attributes.get("type", "").lower(): note.text.strip() for note in notes}
    return next((texts[kind] for kind in kinds if texts.get(kind)), None)
