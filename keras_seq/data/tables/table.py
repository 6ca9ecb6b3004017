"""A table as a stream of rows: from delimited lines, from records or from a DataFrame."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from keras_seq.data.checks import check_iterable, warn
from keras_seq.data.io.lines import Lines, peek
from keras_seq.data.tables import delimited
from keras_seq.data.tables.headers import MAX_NAME, Row, find_header, normalize_name
from keras_seq.errors import InputError

MAX_COLUMNS = 10_000


class Table:
    """Without a header, the columns are numbered from 0. `unit` is what a row's number counts."""

    def __init__(self, name: str, columns: list[str], rows: Iterable[Row], unit: str = "line"):
        self.name, self.columns, self.unit = name, columns, unit
        first, self.rows = peek(rows)
        self.sample = [cells for _, cells in first]  # to infer the columns' roles from

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def find(self, wanted: str | int) -> int | None:
        """A column by its name, in any letter case, or by its number from 0."""
        for same in (str, normalize_name):
            matches = [index for index, x in enumerate(self.columns) if same(x) == same(wanted)]
            if len(matches) > 1:
                raise InputError(f"{self.name} has two columns named {wanted!r}. Rename one.")
            if matches:
                return matches[0]
        return int(wanted) if str(wanted) in map(str, range(len(self.columns))) else None

    def column(self, wanted: str | int, option: str) -> int:
        if (index := self.find(wanted)) is None:
            raise InputError(
                f"{self.name} has no column {wanted!r}. {self.suggest_columns(option)}"
            )
        return index

    def suggest_columns(self, option: str) -> str:
        listed = ", ".join(repr(name[:MAX_NAME]) for name in self.columns[:50])
        return f"Set {option} to one of its columns: {listed}."

    def ambiguity_error(self, contents: str, option: str) -> InputError:
        remedy = self.suggest_columns(option)
        return InputError(f"Cannot tell which column of {self.name} has the {contents}. {remedy}")


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, past the limit of {MAX_COLUMNS:,}. If its times or "
            "examples run across them, transpose it so that it has a row for each."
        )


def read_delimited(
    name: str, lines: Lines, likely: str, header: bool | None, names: Collection[str]
) -> Table:
    """Titles above the header are skipped, and so are empty rows among several columns.

    `likely` is the separator that the file's ending suggests. The header is a row with one of the
    normalized `names`, or else the first row if that is unlike the others.
    """
    stated, lines = delimited.pop_declared_separator(lines)
    sample, lines = peek(lines)
    separator, width = delimited.detect_separator(sample, stated or likely)
    check_width(name, width)
    first, records = peek(delimited.split_records(name, lines, separator))
    filled = [record for record in first if any(map(str.strip, record[1]))]
    header_row = find_header(name, filled, width, names, header)
    return table_from_cells(name, records, separator, width, header_row)


def table_from_cells(
    name: str,
    records: Iterable[Row],
    separator: str,
    width: int,
    header: Row,
    keep_all: bool = False,
) -> Table:
    """The rows below the header's line. A header without cells leaves the columns numbered.

    Empty rows and repeats of the header are skipped, unless `keep_all` is set.
    """
    first, records = peek(records)
    line, columns = header[0], [cell.strip() for cell in header[1]]
    named = [x or str(index) for index, x in enumerate(columns)] or list(map(str, range(width)))
    check_width(name, len(named))
    body = [cells for number, cells in first if number > line and len(cells) == len(named)]
    repeats = [_find_repeats(x) for x in zip(*body, strict=True)] if len(named) > 1 else []

    def rows() -> Iterator[Row]:
        warned = False
        for number, cells in records:
            stripped = list(map(str.strip, cells))
            skippable = len(named) > 1 and (not any(stripped) or stripped == columns)
            if number <= line or (skippable and not keep_all):
                continue
            if len(named) == 1:
                cells = [separator.join(cells)]
            if len(named) > 1 and any(stripped[len(named) :]):
                raise InputError(
                    f"{name}, line {number}: this row has {len(cells)} cells, and the table has "
                    f"{len(named)} columns. Put quotes around a cell that holds {separator!r}."
                )
            if not warned and (warned := _hides_rows(cells, separator, repeats)):
                warn(
                    f"{name}, line {number}: a quoted cell spans lines that look like rows. If its "
                    'first quote is a stray one, put the cell in quotes and write that one as "".'
                )
            yield number, (cells + [""] * len(named))[: len(named)]

    table = Table(name, named, rows())
    if keep_all:  # an empty row shows nothing of what a column holds
        table.sample = [cells for cells in table.sample if any(map(str.strip, cells))]
    return table


def _find_repeats(values: Iterable[str]) -> set[str]:
    return {value for value, count in Counter(values).items() if count > 1}


def _hides_rows(cells: list[str], separator: str, seen: list[set[str]]) -> bool:
    """Whether several lines of this record have a cell, such as a label, that other rows have."""
    if "\n" not in "".join(cells):
        return False
    lines = (line.split(separator) for line in separator.join(cells).split("\n"))
    whole = (line for line in lines if len(line) == len(seen))
    others = [index for index, cell in enumerate(cells[: len(seen)]) if "\n" not in cell]
    return sum(any(line[x] and line[x] in seen[x] for x in others) for line in whole) > 1


def table_from_records(
    name: str, records: Iterable[tuple[int, Any]], unit: str, scan_all: bool = False
) -> Table:
    """The columns are the fields of the first records, or of all records with `scan_all`."""

    def check_records() -> Iterator[tuple[int, Mapping[Any, Any]]]:
        for number, record in records:
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{name}, {unit} {number}: this is a {type(record).__name__}. Give an object "
                    'with named fields, such as {"text": "Fine", "label": "good"}.'
                )
            yield number, record

    sample, stream = peek(check_records())
    rows = list(stream) if scan_all else stream
    shapes = dict.fromkeys(tuple(x) for _, x in [*reversed(sample), *(rows if scan_all else ())])
    # Keys that differ only in case share a column, unless one record has both, such as t and T.
    ambiguous = {key for shape in shapes for key in _find_repeats(map(normalize_name, shape))}

    def column(key: object) -> str:
        return str(key) if (plain := normalize_name(key)) in ambiguous else plain

    names = {column(key): str(key) for shape in shapes for key in shape}
    check_width(name, len(names))

    def cells(record: Mapping[Any, Any]) -> list[Any]:
        values = {column(key): value for key, value in record.items()}
        return [values.get(key) for key in names]

    return Table(name, list(names.values()), ((x, cells(record)) for x, record in rows), unit)


def describe_data(data: object) -> str:
    """A short name for `data` in a message."""
    if isinstance(data, str | os.PathLike):
        return str(data)
    return "the DataFrame" if is_frame(data) else "the list"


def is_frame(data: object) -> bool:
    return hasattr(data, "itertuples") and hasattr(data, "columns")


def table_from_frame(frame: Any) -> Table:
    plain = frame.astype(object).where(frame.notna(), None)
    rows = enumerate(map(list, plain.itertuples(index=False, name=None)))
    return Table("the DataFrame", list(map(str, frame.columns)), rows, "row")


def read_in_memory(data: Any, noun: str, remedy: str) -> Table | Iterator[tuple[int, Any]]:
    """A table if `data` is a DataFrame or a list of dicts, and otherwise its numbered items."""
    if is_frame(data):
        return table_from_frame(data)
    check_iterable(data, noun, remedy)
    first = list(islice(rest := iter(data), 1))
    items = enumerate(chain(first, rest))
    has_dicts = first and isinstance(first[0], Mapping)
    return table_from_records("the list", items, "item") if has_dicts else items
