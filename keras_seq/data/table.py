"""A table as a stream of rows: from delimited lines, from records or from a DataFrame."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from keras_seq.data import delimited
from keras_seq.data.headers import MOST_NAME, find_header, folded
from keras_seq.data.lines import Lines, peeked
from keras_seq.errors import InputError

MOST_COLUMNS = 10_000

Row = tuple[int, list[Any]]  # its line or its index, and a cell for each column


@dataclass
class Table:
    name: str
    columns: list[str]  # numbered from 0 where there is no header
    sample: list[list[Any]]  # the first rows, to infer from
    rows: Iterator[Row]
    unit: str = "line"

    @classmethod
    def of(cls, name: str, columns: list[str], rows: Iterable[Row], unit: str = "line") -> "Table":
        sample, rows = peeked(rows)
        return cls(name, columns, [cells for _, cells in sample], rows, unit)

    def find(self, wanted: str | int) -> int | None:
        """A column by its name, in any letter case, or by its number from 0."""
        for same in (str, folded):
            found = [index for index, x in enumerate(self.columns) if same(x) == same(wanted)]
            if len(found) > 1:
                raise InputError(f"{self.name} has two columns named {wanted!r}. Rename one.")
            if found:
                return found[0]
        return int(wanted) if str(wanted) in map(str, range(len(self.columns))) else None

    def column(self, wanted: str | int, option: str) -> int:
        if (index := self.find(wanted)) is None:
            raise InputError(f"{self.name} has no column {wanted!r}. {self.choice(option)}")
        return index

    def choice(self, option: str) -> str:
        listed = ", ".join(repr(name[:MOST_NAME]) for name in self.columns[:50])
        return f"Set {option} to one of its columns: {listed}."


def check_width(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, past the limit of {MOST_COLUMNS:,}. If its times or "
            "examples run across them, transpose it so that it has a row for each."
        )


def read_delimited(
    name: str, lines: Lines, likely: str, header: bool | None, names: Collection[str]
) -> Table:
    """Titles above the header are skipped, and so are empty rows among several columns.

    `likely` is the separator that the file's ending suggests. A row that has one of `names`, which
    are folded, is the header. Failing that, it is the first row if that is unlike the others.
    """
    stated, lines = delimited.declared(lines)
    sample, lines = peeked(lines)
    separator, width = delimited.layout(sample, stated or likely)
    check_width(name, width)
    first, records = peeked(delimited.records(name, lines, separator))
    filled = [record for record in first if any(map(str.strip, record[1]))]
    found = find_header(name, filled, width, names, header)
    return of_cells(name, records, separator, width, found)


def of_cells(
    name: str, records: Iterable[Row], separator: str, width: int, header: Row, every: bool = False
) -> Table:
    """The rows below the header's line. A header without cells leaves the columns numbered.

    Empty rows and repeats of the header are passed over, unless `every` row is wanted.
    """
    first, records = peeked(records)
    line, columns = header[0], [cell.strip() for cell in header[1]]
    named = [x or str(index) for index, x in enumerate(columns)] or list(map(str, range(width)))
    check_width(name, len(named))
    body = [cells for number, cells in first if number > line and len(cells) == len(named)]
    seen = [_repeated(column) for column in zip(*body, strict=True)] if len(named) > 1 else []

    def rows() -> Iterator[Row]:
        warned = False
        for number, cells in records:
            stripped = list(map(str.strip, cells))
            idle = len(named) > 1 and (not any(stripped) or stripped == columns)
            if number <= line or (idle and not every):
                continue
            if len(named) == 1:
                cells = [separator.join(cells)]
            if len(named) > 1 and any(stripped[len(named) :]):
                raise InputError(
                    f"{name}, line {number}: this row has {len(cells)} cells, and the table has "
                    f"{len(named)} columns. Put quotes around a cell that holds {separator!r}."
                )
            if not warned and (warned := _swallows_rows(cells, separator, seen)):
                warnings.warn(
                    f"{name}, line {number}: a quoted cell spans lines that look like rows. If its "
                    'first quote is a stray one, put the cell in quotes and write that one as "".',
                    stacklevel=2,
                )
            yield number, (cells + [""] * len(named))[: len(named)]

    table = Table.of(name, named, rows())
    if every:  # an empty row shows nothing of what a column holds
        table.sample = [cells for cells in table.sample if any(map(str.strip, cells))]
    return table


def _repeated(column: Iterable[str]) -> set[str]:
    return {cell for cell, count in Counter(column).items() if cell and count > 1}


def _swallows_rows(cells: list[str], separator: str, seen: list[set[str]]) -> bool:
    """Several lines of this record each have a cell that other rows have too, such as a label."""
    if "\n" not in "".join(cells):
        return False
    lines = (line.split(separator) for line in separator.join(cells).split("\n"))
    whole = (line for line in lines if len(line) == len(seen))
    others = [index for index, cell in enumerate(cells[: len(seen)]) if "\n" not in cell]
    return sum(any(line[index] in seen[index] for index in others) for line in whole) > 1


def of_records(
    name: str, records: Iterable[tuple[int, Any]], unit: str, whole: bool = False
) -> Table:
    """The columns are the fields of the first records, or of all if the `whole` may be held."""

    def checked() -> Iterator[tuple[int, Mapping[Any, Any]]]:
        for number, record in records:
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{name}, {unit} {number}: this is a {type(record).__name__}. Give an object "
                    'with named fields, such as {"text": "Fine", "label": "good"}.'
                )
            yield number, record

    sample, every = peeked(checked())
    rows = list(every) if whole else every
    shapes = dict.fromkeys(tuple(x) for _, x in [*reversed(sample), *(rows if whole else ())])
    # Spellings are one column, unless a record has both, as with t for time and T for temperature.
    apart = {x for shape in shapes for x, count in Counter(map(folded, shape)).items() if count > 1}

    def column(key: object) -> str:
        return str(key) if (plain := folded(key)) in apart else plain

    names = {column(key): str(key) for shape in shapes for key in shape}
    check_width(name, len(names))

    def cells(record: Mapping[Any, Any]) -> list[Any]:
        values = {column(key): value for key, value in record.items()}
        return [values.get(key) for key in names]

    return Table.of(name, list(names.values()), ((x, cells(record)) for x, record in rows), unit)


def data_name(data: object) -> str:
    """A short name for `data` in a message."""
    if isinstance(data, str | os.PathLike):
        return str(data)
    return "the DataFrame" if is_frame(data) else "the list"


def is_frame(data: object) -> bool:
    return hasattr(data, "itertuples") and hasattr(data, "columns")


def of_frame(frame: Any) -> Table:
    plain = frame.astype(object).where(frame.notna(), None)
    rows = enumerate(map(list, plain.itertuples(index=False, name=None)))
    return Table.of("the DataFrame", list(map(str, frame.columns)), rows, "row")
