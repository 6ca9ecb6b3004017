"""Reads a table with a row for each point, or with JSON strokes in a column."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from statistics import median
from typing import IO

from keras_seq.data.checks import warn
from keras_seq.data.ink import fields
from keras_seq.data.ink.channels import (
    DOWN_WORDS,
    FLAGS,
    STATES,
    Resolution,
    as_number,
    has_real_pressure,
    unit_ratio,
)
from keras_seq.data.ink.json_ink import ink_from_record
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import MAX_POINTS, Ink, InkOrError, check_point_count, make_ink
from keras_seq.data.ink.summary_rows import Columns, drop_summary_rows
from keras_seq.data.options import TableReading
from keras_seq.data.records import try_read
from keras_seq.data.source_row import SourceRow
from keras_seq.data.tables.cells import as_cells, as_text
from keras_seq.data.tables.json_tables import parse_json
from keras_seq.data.tables.numbers import detect_decimal_mark, parse_number
from keras_seq.data.tables.reading import read_chunks
from keras_seq.data.tables.roles import name_counter
from keras_seq.data.tables.table import Row, Table, TableKind, join_chunks
from keras_seq.errors import InputError

Key = tuple[str, ...]  # an ink's id, label and writer

_MAX_DOTS = 10  # in a row. More are rows that were meant as something else
_MAX_USUAL_LIFTS = 3  # rows with pen_up in a row: the end of a stroke and two dots, as in ä


def read_table_inks(file: str, stream: IO[bytes], reading: InkReading) -> list[InkOrError]:
    kind = TableKind(
        count_names=name_counter(fields.ALL, (reading.id_column, reading.label_column))
    )
    options = TableReading(sheet=reading.sheet, encoding=reading.encoding)
    table = join_chunks(read_chunks(file, stream, options, kind))
    whole = fields.STROKES.find(table) or fields.DRAWING.find(table)
    if whole and not fields.X.find(table):
        return [try_read(_ink_from_row, table, row, whole, reading) for row in table.rows()]
    if not len(table):
        raise InputError(f"{file} has no rows of points. Add them, or remove the file.")
    for column in table.columns:
        table.frame[column] = as_text(as_cells(table[column])).array
    return _PointTable(table, reading).read_inks()


def _find_state_column(table: Table) -> str | None:
    """A column of words such as down and hover. Its name alone does not say what 1 means."""
    words = {x: {cell.lower() for cell in table.head(x)} for x in table.columns}
    return fields.find_name(
        fields.STATE, [x for x in words if words[x] and words[x] <= STATES.keys()]
    )


def _ink_from_row(table: Table, row: Row, column: str, reading: InkReading) -> Ink:
    number, cells = row
    if isinstance(strokes := cells[column], str):
        cells[column] = parse_json(table.name, number, strokes)
    return ink_from_record(cells, table.place_of_line(number), reading)


class _PointTable:
    def __init__(self, table: Table, reading: InkReading) -> None:
        self._table, self._reading, self._place = table, reading, table.place_of_line
        x, y = fields.X.find(table), fields.Y.find(table)
        if x is None or y is None:
            raise InputError(
                f"{table.name} has no columns x and y, but {table.columns!r:.200}. Give it a "
                "header such as id,label,stroke,x,y, and a row for each point."
            )
        self._axes = x, y
        self._id = fields.ID.find(table, reading.id_column)
        self._keys = (
            self._id,
            fields.LABEL.find(table, reading.label_column),
            fields.WRITER.find(table),
        )
        self._stroke = fields.STROKE.find(table)
        self._up = fields.PEN_UP.find(table)
        self._down = fields.PEN_DOWN.find(table) or _find_state_column(table)
        self._hover = fields.HOVER.find(table)
        self._pressure = fields.PRESSURE.find(table)
        if self._stroke is self._up is self._down is self._hover is None:
            self._down = self._pressure  # nothing else ends a stroke, so every row needs one
        pen = dict.fromkeys([self._stroke, self._up, self._down, self._hover, self._pressure])
        self._roles = {x: [y] for x, y in zip(("id", "label", "writer"), self._keys, strict=True)}
        self._roles["points"] = [x, y, *pen]
        self._lifts: list[tuple[int, int]] = []  # runs of rows with pen_up: length, last line
        x_unit, y_unit = fields.parse_unit(x), fields.parse_unit(y)
        self._y_scale = unit_ratio(Resolution(1.0, y_unit), Resolution(1.0, x_unit), table.name)
        numeric = filter(None, (x, y, self._down))
        self._mark = detect_decimal_mark(cell for x in numeric for cell in table.sample(x))
        if self._stroke is self._up is self._down is self._hover is None:
            warn(
                f"{table.name} has no column stroke, pen_down, pen_up or pressure, so each ink is "
                "read as one stroke. Add one, or rename the column that says so."
            )

    def read_inks(self) -> list[InkOrError]:
        inks: dict[Key, InkOrError] = {}
        dots, warned = 0, False
        for key, run in groupby(self._key_rows(), key=lambda pair: pair[0]):
            rows = [row for _, row in islice(run, MAX_POINTS + 1)]
            place = self._place(rows[0][0])
            if inks and self._id is None:
                raise InputError(
                    f"{place}: the label or the writer changes, and no column tells inks apart. "
                    f"Add a column id. Or: {self._table.suggest_columns('id_column')}"
                )
            if key in inks:
                raise InputError(
                    f"{place}: the ink {key[0]!r:.60} has earlier rows too. Keep each ink's rows "
                    "together, under one label and an id of its own."
                )
            if inks and not warned and (warned := next(reversed(inks))[0] == key[0]):
                warn(
                    f"{place}: the label or the writer changes and the id does not, which is read "
                    "as a new ink. Correct the row, or give each ink an id of its own."
                )
            inks[key] = try_read(self._make_ink, key, rows, place)
            dots += len(rows) == 1
        if dots == len(inks) > _MAX_DOTS and not self._reading.id_column:
            raise InputError(
                f"{self._table.name}: the column {self._id!r} changes on "
                f"every row, so each ink would be a dot. {self._table.suggest_columns('id_column')}"
            )
        self._check_lifts()
        return list(inks.values())

    def _check_lifts(self) -> None:
        """Some tablets set pen_up for as long as the pen is in the air."""
        if not self._lifts or fields.END_OF_STROKE.find(self._table) == self._up:
            return
        if median(length for length, _ in self._lifts) > _MAX_USUAL_LIFTS:
            raise InputError(
                f"{self._place(max(self._lifts)[1])}: pen_up is mostly set for several "
                "rows at a time, and each would be a dot. If they are the pen in the air, name the "
                "column hover. If they are dots, name it end_of_stroke."
            )

    def _key_rows(self) -> Iterator[tuple[Key, Row]]:
        """Yield each row with its ink's id, label and writer, which only the first row needs."""
        last: Key = ("", "", "")
        pen = next((x for x in (self._down, self._hover) if x is not None), None)
        columns = Columns(*self._axes, *self._keys, self._stroke, pen)
        for row in drop_summary_rows(self._table, columns):
            key = tuple("" if x is None else row[1][x] for x in self._keys)
            if any("\n" in cell for cell in key):
                raise InputError(
                    f"{self._place(row[0])}: a quoted cell runs on into the next line. "
                    'If the label is a quotation mark, write it as """".'
                )
            if key != last and key[0] in ("", last[0]):
                key = tuple(new or old for new, old in zip(key, last, strict=True))
            yield (last := key), row

    def _make_ink(self, key: Key, rows: list[Row], place: str) -> Ink:
        check_point_count(len(rows), place)
        strokes: list[list[list[float]]] = [[]]
        stroke, lifts, ended = "", 0, set()
        for row, touches in zip(rows, self._read_contact(rows), strict=True):
            if self._stroke is not None and row[1][self._stroke] not in ("", stroke):
                ended.add(stroke)
                stroke = row[1][self._stroke]
                if stroke in ended and self._id is None:
                    raise InputError(
                        f"{self._place(row[0])}: stroke {stroke!r:.60} comes again, and no "
                        f"column tells inks apart. {self._table.suggest_columns('id_column')}"
                    )
                strokes.append([])
            if not touches:
                strokes.append([])
                lifts = 0
                continue
            x, y = (self._parse_number(row, axis, {}) for axis in self._axes)
            strokes[-1].append([x, y * self._y_scale])
            lifted = self._up is not None and self._parse_number(row, self._up, FLAGS | {"": 0.0})
            if lifted:
                strokes.append([])
                if lifts:
                    self._lifts.pop()
                self._lifts.append((lifts + 1, row[0]))
            if (lifts := lifts + 1 if lifted else 0) > _MAX_DOTS:
                raise InputError(
                    f"{self._place(row[0])}: the pen lifts after each of these rows. "
                    "If they are the pen in the air, name the column hover."
                )
        ink = make_ink(strokes, key[1], key[2], place, self._reading.y_up)
        return replace(ink, row=SourceRow(rows[0][1], self._roles))

    def _read_contact(self, rows: list[Row]) -> list[bool]:
        """Whether the pen touches in each row. A pen or hover column wins over pressure."""
        if self._down is not None:
            return [self._parse_number(row, self._down, DOWN_WORDS) > 0 for row in rows]
        if self._hover is not None:
            return [not self._parse_number(row, self._hover, FLAGS | {"": 0.0}) for row in rows]
        if self._pressure is not None:
            pressures = [as_number(cells[self._pressure]) for _, cells in rows]
            if has_real_pressure(pressures):
                return [pressure != 0 for pressure in pressures]
        return [True] * len(rows)

    def _parse_number(self, row: Row, column: str, words: dict[str, float]) -> float:
        if (cell := row[1][column].lower()) in words:
            return words[cell]
        number = parse_number(cell, self._mark or ".")
        if number is not None and math.isfinite(number) and (self._mark or "," not in cell):
            return number
        raise InputError(
            f"{self._place(row[0])}: {column} is "
            f"{row[1][column]!r:.60}. Write a finite number, with the others' decimal mark."
        )
