"""Reads an ink from each JSON object: plain lists of points, or Quick, Draw!'s rows of x and y."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from keras_seq.data.checks import check_bytes
from keras_seq.data.ink import fields
from keras_seq.data.ink.channels import DOWN_WORDS, STATES, as_number, has_real_pressure
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import Ink, InkOrError, make_ink
from keras_seq.data.io.lines import Lines, peek
from keras_seq.data.io.source import MAX_FILE
from keras_seq.data.records import try_read
from keras_seq.data.source_row import SourceRow
from keras_seq.data.tables.json_tables import parse_json
from keras_seq.data.tables.table import normalize_name
from keras_seq.errors import InputError

_OPENS_DOCUMENT = re.compile(r"\s*(\[\s*(\{|$)|\{\s*$)")  # an array of objects, or indented JSON


class _Point(NamedTuple):
    """A point that says whether the pen touches. NaN means unknown."""

    x: Any
    y: Any
    down: float
    pressure: float


def read_json_inks(file: str, lines: Lines, reading: InkReading) -> Iterator[InkOrError]:
    def read_line(number: int, line: str) -> Ink:
        return ink_from_record(parse_json(file, number, line), f"{file}, line {number}", reading)

    sample, lines = peek(lines)
    if not _OPENS_DOCUMENT.match(next((line for _, line in sample if line.strip()), "")):
        # Each line is parsed alone, so that a broken one costs only itself.
        yield from (try_read(read_line, number, line) for number, line in lines if line.strip())
        return
    whole = parse_json(file, 1, "\n".join(_limit_size(file, lines)))
    several = isinstance(whole, list) and all(isinstance(item, dict) for item in whole[:1])
    for index, record in enumerate(whole if several else [whole]):
        yield try_read(ink_from_record, record, f"{file}, item {index}", reading)


def ink_from_record(record: Any, place: str, reading: InkReading) -> Ink:
    if isinstance(record, list):
        record = {"strokes": record}
    items = record.items() if isinstance(record, Mapping) else ()
    values = {normalize_name(key): value for key, value in items}
    if key := fields.find_name(fields.STROKES, values):
        strokes = _drop_hovering(_flatten_points(values[key]))
    elif key := fields.find_name(fields.DRAWING, values):
        strokes = _transpose_drawing(values[key], place)
    else:
        raise InputError(
            f"{place}: this record has no strokes. Write it as "
            '{"strokes": [[[x, y], [x, y]]], "label": "a"}.'
        )
    if reading.label_column and normalize_name(reading.label_column) not in values:
        raise InputError(
            f"{place}: this record has no field {reading.label_column!r}. Set label_column to one "
            f"of its fields: {', '.join(values):.200}."
        )
    label = normalize_name(reading.label_column or "") or fields.find_name(fields.LABEL, values)
    writer = fields.find_name(fields.WRITER, values)
    ink = make_ink(strokes, label and values[label], writer and values[writer], place, reading.y_up)
    names: dict[str | None, str] = {normalize_name(x): x for x in record}
    chosen = {"points": key, "label": label, "writer": writer}
    roles = {role: [names.get(name)] for role, name in chosen.items()}
    return replace(ink, row=SourceRow({**record, names[key]: None}, roles))  # hold no second copy


def _flatten_points(value: Any, depth: int = 0) -> Any:
    """Drawing pads write a point as {"x": 1, "y": 2}, and a stroke as an object too."""
    if isinstance(value, dict):
        named = {key.lower(): item for key, item in value.items()}
        x, y = named.get("x"), named.get("y")
        if "points" in named and depth < 2:
            return _flatten_points(named["points"], depth + isinstance(named["points"], dict))
        marks = [None if key is None else value[key] for key in _contact_keys(tuple(value))]
        if isinstance(x, list) and isinstance(y, list):
            count = max(len(x), len(y))
            # A value that a stroke has once is a setting of its brush.
            columns = [mark[:count] if isinstance(mark, list) else [] for mark in marks]
            return [_make_point(*values) for values in zip_longest(x, y, *columns)]
        return _make_point(x, y, *marks)
    if isinstance(value, list) and depth < 2:
        return [_flatten_points(item, depth + 1) for item in value]
    return value


@lru_cache(maxsize=64)
def _contact_keys(keys: tuple[str, ...]) -> tuple[str | None, ...]:
    kinds = fields.PEN_DOWN, fields.HOVER, fields.STATE, fields.PRESSURE
    return tuple(fields.find_name(names, keys) for names in kinds)


def _make_point(x: Any, y: Any, *marks: Any) -> _Point | list[Any]:
    """`marks` are the values of `_contact_keys`."""
    if all(mark is None for mark in marks):
        return [x, y]
    down, hover, state, pressure = marks
    signals = (
        as_number(down, DOWN_WORDS),
        1 - as_number(hover),
        STATES.get(str(state).lower(), math.nan),
    )
    known = next((value for value in signals if not math.isnan(value)), math.nan)
    return _Point(x, y, known, as_number(pressure))


def _drop_hovering(ink: Any) -> Any:
    """Split strokes where the pen is in the air. Malformed ink is left for `make_ink`."""
    if not isinstance(ink, list):
        return ink
    strokes = [ink] if any(isinstance(item, _Point) for item in ink) else ink
    if not all(isinstance(stroke, list) for stroke in strokes):
        return ink
    pressures = [x.pressure for stroke in strokes for x in stroke if isinstance(x, _Point)]
    if not pressures:
        return ink
    by_pressure = has_real_pressure(pressures)

    def touches(point: Any) -> bool:
        if not isinstance(point, _Point):
            return True
        if not math.isnan(point.down):
            return point.down > 0
        return point.pressure != 0 or not by_pressure

    return [
        [[point.x, point.y] if isinstance(point, _Point) else point for point in run]
        for stroke in strokes
        for touching, run in groupby(stroke, touches)
        if touching
    ]


def _transpose_drawing(drawing: Any, place: str) -> list[Any]:
    def is_rows(stroke: Any) -> bool:
        return (
            isinstance(stroke, list)
            and len(stroke) in (2, 3)
            and all(isinstance(row, list) and len(row) == len(stroke[0]) for row in stroke)
        )

    if not isinstance(drawing, list) or not all(map(is_rows, drawing)):
        raise InputError(
            f"{place}: each stroke of a drawing is [[x, ...], [y, ...]], with rows of one length. "
            "If these are lists of [x, y] points, name the field strokes."
        )
    return [list(zip(xs, ys, strict=True)) for xs, ys, *_ in drawing]


def _limit_size(file: str, lines: Lines) -> Iterator[str]:
    size = 0
    for _, line in lines:
        size += len(line) + 1
        check_bytes(file, size, MAX_FILE, "Write one object a line.")
        yield line
