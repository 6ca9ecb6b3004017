"""Reads a CSV or TSV file with a row for each point, or with JSON strokes in a column."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from statistics import median

from keras_seq.data.headers import folded
from keras_seq.data.ink import fields
from keras_seq.data.ink.contact import DOWN_WORDS, FLAGS, STATES, as_number, measures_pressure
from keras_seq.data.ink.json_ink import ink_of_record
from keras_seq.data.ink.reading import InkReading
from keras_seq.data.ink.record import MOST_POINTS, Found, Ink, check_size, make_ink
from keras_seq.data.ink.summary_rows import Columns, without_summaries
from keras_seq.data.ink.units import Step, ratio
from keras_seq.data.json_tables import parsed_json
from keras_seq.data.lines import Lines
from keras_seq.data.records import attempt
from keras_seq.data.table import Row, Table, read_delimited
from keras_seq.errors import InputError

Key = tuple[str, ...]  # an ink's id, label and writer

_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d+,\d+")  # 1,234 may be thousands
_MOST_DOTS = 10  # in a row. More are rows that were meant as something else
_MAX_USUAL_LIFTS = 3  # rows with pen_up in a row: the end of a stroke and two dots, as in ä


def read_table_inks(file: str, lines: Lines, likely: str, reading: InkReading) -> list[Found]:
    named = {folded(name) for name in (reading.id_column, reading.label_column) if name}
    table = read_delimited(file, lines, likely, None, fields.NAMES | named)
    whole = _column(table, (*fields.STROKES, fields.DRAWING))
    if _column(table, fields.X) is None and whole is not None:
        return [attempt(_ink_of_row, table, row, whole, reading) for row in table.rows]
    if not table.sample:
        raise InputError(f"{file} has no rows of points. Add them, or remove the file.")
    return _Points(table, reading).inks()


def _column(table: Table, names: tuple[str, ...]) -> int | None:
    name = fields.first_of(names, table.columns)
    return None if name is None else table.find(name)


def _state_column(table: Table) -> int | None:
    """A column of words such as down and hover. Its name alone does not say what 1 means."""
    for name in fields.STATE:
        if (column := _column(table, (name,))) is not None:
            words = {row[column].strip().lower() for row in table.sample} - {""}
            if words and words <= STATES.keys():
                return column
    return None


def _ink_of_row(table: Table, row: Row, column: int, reading: InkReading) -> Ink:
    number, cells = row
    strokes = {table.columns[column]: parsed_json(table.name, number, cells[column])}
    record = dict(zip(table.columns, cells, strict=True)) | strokes
    return ink_of_record(record, f"{table.name}, line {number}", reading)


class _Points:
    def __init__(self, table: Table, reading: InkReading) -> None:
        self._table, self._reading = table, reading
        x, y = _column(table, fields.X), _column(table, fields.Y)
        if x is None or y is None:
            raise InputError(
                f"{table.name} has no columns x and y, but {table.columns!r:.200}. Give it a "
                "header such as id,label,stroke,x,y, and a row for each point."
            )
        self._axes = x, y
        self._id = self._chosen("id_column", fields.ID)
        label = self._chosen("label_column", fields.LABEL)
        self._keys = self._id, label, _column(table, fields.WRITER)
        self._stroke, self._up = _column(table, fields.STROKE), _column(table, fields.PEN_UP)
        self._down, self._hover = _column(table, fields.PEN_DOWN), _column(table, fields.HOVER)
        self._pressure = _column(table, fields.PRESSURE)
        if self._down is None:
            self._down = _state_column(table)
        if self._stroke is self._up is self._down is self._hover is None:
            self._down = self._pressure  # nothing else ends a stroke, so every row needs one
        self._lifts: list[tuple[int, int]] = []  # runs of rows with pen_up: length, last line
        x_step, y_step = (Step(1.0, fields.unit_of(table.columns[axis])) for axis in (x, y))
        self._y_scale = ratio(y_step, x_step, table.name)
        numbers = [x for x in (x, y, self._down) if x is not None]
        cells = [row[column].strip() for row in table.sample for column in numbers]
        self._commas = any(map(_DECIMAL_COMMA.fullmatch, cells))
        if self._stroke is self._up is self._down is self._hover is None:
            warnings.warn(
                f"{table.name} has no column stroke, pen_down, pen_up or pressure, so each ink is "
                "read as one stroke. Add one, or rename the column that says so.",
                stacklevel=2,
            )

    def inks(self) -> list[Found]:
        found: dict[Key, Found] = {}
        dots, warned = 0, False
        for key, run in groupby(self._keyed(), key=lambda pair: pair[0]):
            rows = [row for _, row in islice(run, MOST_POINTS + 1)]
            place = f"{self._table.name}, line {rows[0][0]}"
            if found and self._id is None:
                raise InputError(
                    f"{place}: the label or the writer changes, and no column tells inks apart. "
                    f"Add a column id. Or: {self._table.choice('id_column')}"
                )
            if key in found:
                raise InputError(
                    f"{place}: the ink {key[0]!r:.60} has earlier rows too. Keep each ink's rows "
                    "together, under one label and an id of its own."
                )
            if found and not warned and (warned := next(reversed(found))[0] == key[0]):
                warnings.warn(
                    f"{place}: the label or the writer changes and the id does not, which is read "
                    "as a new ink. Mend the row, or give each ink an id of its own.",
                    stacklevel=2,
                )
            found[key] = attempt(self._ink, key, rows, place)
            dots += len(rows) == 1
        if dots == len(found) > _MOST_DOTS and not self._reading.id_column:
            raise InputError(
                f"{self._table.name}: the column {self._table.columns[self._id or 0]!r} changes on "
                f"every row, so each ink would be a dot. {self._table.choice('id_column')}"
            )
        self._check_lifts()
        return list(found.values())

    def _check_lifts(self) -> None:
        """Some tablets set pen_up for as long as the pen is in the air."""
        if not self._lifts or _column(self._table, fields.END_OF_STROKE) == self._up:
            return
        if median(length for length, _ in self._lifts) > _MAX_USUAL_LIFTS:
            raise InputError(
                f"{self._table.name}, line {max(self._lifts)[1]}: pen_up is mostly set for several "
                "rows at a time, and each would be a dot. If they are the pen in the air, name the "
                "column hover. If they are dots, name it end_of_stroke."
            )

    def _chosen(self, option: str, names: tuple[str, ...]) -> int | None:
        wanted = getattr(self._reading, option)
        return self._table.column(wanted, option) if wanted else _column(self._table, names)

    def _keyed(self) -> Iterator[tuple[Key, Row]]:
        """An ink's id, label and writer may be on its first row alone."""
        last: Key = ("", "", "")
        pen = next((x for x in (self._down, self._hover) if x is not None), None)
        columns = Columns(*self._axes, *self._keys, self._stroke, pen)
        for row in without_summaries(self._table, columns):
            key = tuple("" if x is None else row[1][x].strip() for x in self._keys)
            if any("\n" in cell for cell in key):
                raise InputError(
                    f"{self._table.name}, line {row[0]}: a quoted cell runs on into the next line. "
                    'If the label is a quotation mark, write it as """".'
                )
            if key != last and key[0] in ("", last[0]):
                key = tuple(new or old for new, old in zip(key, last, strict=True))
            yield (last := key), row

    def _ink(self, key: Key, rows: list[Row], place: str) -> Ink:
        check_size(len(rows), place)
        strokes: list[list[list[float]]] = [[]]
        stroke, lifts, ended = "", 0, set()
        for row, touches in zip(rows, self._touching(rows), strict=True):
            if self._stroke is not None and row[1][self._stroke].strip() not in ("", stroke):
                ended.add(stroke)
                stroke = row[1][self._stroke].strip()
                if stroke in ended and self._id is None:
                    raise InputError(
                        f"{self._table.name}, line {row[0]}: stroke {stroke!r:.60} comes again, "
                        f"and no column tells inks apart. {self._table.choice('id_column')}"
                    )
                strokes.append([])
            if not touches:
                strokes.append([])
                lifts = 0
                continue
            x, y = (self._number(row, axis, {}) for axis in self._axes)
            strokes[-1].append([x, y * self._y_scale])
            lifted = self._up is not None and self._number(row, self._up, FLAGS | {"": 0.0})
            if lifted:
                strokes.append([])
                if lifts:
                    self._lifts.pop()
                self._lifts.append((lifts + 1, row[0]))
            if (lifts := lifts + 1 if lifted else 0) > _MOST_DOTS:
                raise InputError(
                    f"{self._table.name}, line {row[0]}: the pen lifts after each of these rows. "
                    "If they are the pen in the air, name the column hover."
                )
        return make_ink(strokes, key[1], key[2], place, self._reading.y_up)

    def _touching(self, rows: list[Row]) -> list[bool]:
        """A column that says so comes before the pressure."""
        if self._down is not None:
            return [self._number(row, self._down, DOWN_WORDS) > 0 for row in rows]
        if self._hover is not None:
            return [not self._number(row, self._hover, FLAGS | {"": 0.0}) for row in rows]
        if self._pressure is not None:
            pressures = [as_number(cells[self._pressure]) for _, cells in rows]
            if measures_pressure(pressures):
                return [pressure != 0 for pressure in pressures]
        return [True] * len(rows)

    def _number(self, row: Row, column: int, words: dict[str, float]) -> float:
        cell = row[1][column].strip().lower()
        if cell in words:
            return words[cell]
        if self._commas and "." in cell:
            raise InputError(
                f"{self._table.name}, line {row[0]}: {cell!r:.60} has a point, and other numbers "
                "have a decimal comma. Write them all one way, with no mark for thousands."
            )
        with suppress(ValueError):
            if math.isfinite(number := float(cell.replace(",", ".") if self._commas else cell)):
                return number
        raise InputError(
            f"{self._table.name}, line {row[0]}: {self._table.columns[column]} is "
            f"{row[1][column]!r:.60}. Write a plain, finite number there, such as 1234.5."
        )
