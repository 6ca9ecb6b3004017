"""What `keras-seq inspect` gets from a task, and how it is printed."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from keras_seq._formatting import format_table, shorten

FIRST_ROWS, MAX_COLUMNS = 5, 12
_MAX_FACT, _MAX_CELL = 400, 60  # characters


class Inspection(NamedTuple):
    """A fact is a text, a number, a list of names, or counts by name. An empty one is left out."""

    facts: Mapping[str, Any]
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()  # the first examples, as they were read

    def __str__(self) -> str:
        facts = [[f"{x}:", text] for x, y in self.facts.items() if (text := _format_fact(y))]
        rows = [list(map(_format_cell, row)) for row in self.rows[:FIRST_ROWS]]
        if rows and self.columns[0] == "place":  # the file's name once, which leaves the lines
            files, lines = zip(*(row[0].rpartition(", ")[::2] for row in rows), strict=True)
            if len(set(files)) == 1:
                rows = [[line, *row[1:]] for line, row in zip(lines, rows, strict=True)]
        table = _align([self.columns, *rows], _MAX_CELL) if rows else ""
        return f"{_align(facts, _MAX_FACT)}\n\n{table}".strip()


def _format_fact(value: Any) -> str:
    if isinstance(value, Mapping):
        ranked = sorted(value.items(), key=lambda pair: -pair[1])
        return ", ".join(f"{name!r} ({count:,})" for name, count in ranked if count) or "none"
    if isinstance(value, list):
        return ", ".join(map(repr, value))
    return f"{value:,}" if isinstance(value, Integral) else _format_cell(value)


def _format_cell(value: Any) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _align(rows: Sequence[Sequence[str]], width: int) -> str:
    return format_table(
        [[shorten(x, width) for x in row] for row in rows], left=len(rows and rows[0])
    )
