"""The one way to read a table: CSV, TSV, JSON or a DataFrame, as a stream of rows."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from keras_seq.data import delimited
from keras_seq.data.headers import MOST_NAME, find_header, folded
from keras_seq.data.lines import Lines
from keras_seq.errors import InputError

Item = TypeVar("Item")
Row = tuple[int, list[Any]]  # its line or its index, and a cell for each column

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 2_000_000
_RECORDS = "Give one whole object on each line, or an array of them: pandas's orient='records'."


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


def peeked(items: Iterable[tuple[int, Item]]) -> tuple[list[tuple[int, Item]], Iterator[Any]]:
    """The first items, and all of them."""
    rest, first, size = iter(items), [], 0
    for item in islice(rest, _SAMPLE_ROWS):
        first.append(item)
        if (size := size + len(str(item[1]))) > _SAMPLE_CHARACTERS:
            break
    return first, chain(first, rest)


def read_delimited(
    name: str, lines: Lines, likely: str, header: bool | None, names: Collection[str]
) -> Table:
    """Titles above the header are skipped, and so are empty rows among several columns.

    `likely` is the separator that the file's ending suggests. A row that has one of `names`, which
    are folded, is the header. Failing that, it is the first row if that is unlike the others.
    """
    sample, lines = peeked(lines)
    separator, width = delimited.layout(sample, likely)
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
    body = [cells for number, cells in first if number > line and len(cells) == len(named)]
    seen = [_repeated(column) for column in zip(*body, strict=True)] if len(named) > 1 else []

    def rows() -> Iterator[Row]:
        warned = False
        for number, cells in records:
            empty = len(named) > 1 and not any(map(str.strip, cells))
            idle = empty or (len(columns) > 1 and cells == columns)
            if number <= line or (idle and not every):
                continue
            if len(named) == 1:
                cells = [separator.join(cells)]
            if any(map(str.strip, cells[len(named) :])):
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


def read_json(name: str, lines: Lines) -> Table:
    """An object a line, or one array of objects."""
    sample, lines = peeked(pair for pair in lines if pair[1].strip())
    if sample and re.match(r"\s*\[\s*(\{|$)", sample[0][1]):
        whole = parsed_json(name, sample[0][0], "\n".join(line for _, line in lines))
        return of_records(name, enumerate(whole), "item")
    if sample and sample[0][1].strip() == "{":
        raise InputError(f"{name}, line {sample[0][0]}: this object spans lines. {_RECORDS}")
    table = of_records(name, ((x, parsed_json(name, x, line)) for x, line in lines), "line")
    if len(sample) == 1 and not any(isinstance(cell, str) for cell in table.sample[0]):
        raise InputError(f"{name} is a single object, with no text of its own. {_RECORDS}")
    return table


def parsed_json(name: str, number: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        line = number + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{name}, line {line}: this is not JSON ({getattr(error, 'msg', 'too deep or long')}). "
            + _RECORDS
        ) from error


def of_records(name: str, records: Iterable[tuple[int, Any]], unit: str) -> Table:
    def checked() -> Iterator[tuple[int, Mapping[Any, Any]]]:
        for number, record in records:
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{name}, {unit} {number}: this is a {type(record).__name__}. Give an object "
                    'with named fields, such as {"text": "Fine", "label": "good"}.'
                )
            yield number, record

    sample, every = peeked(checked())
    keys = {folded(key): str(key) for _, record in reversed(sample) for key in record}

    def cells(record: Mapping[Any, Any]) -> list[Any]:
        values = {folded(key): value for key, value in record.items()}
        return [values.get(key) for key in keys]

    return Table.of(name, list(keys.values()), ((x, cells(record)) for x, record in every), unit)


def is_frame(data: object) -> bool:
    return hasattr(data, "itertuples") and hasattr(data, "columns")


def of_frame(frame: Any) -> Table:
    plain = frame.astype(object).where(frame.notna(), None)
    rows = enumerate(map(list, plain.itertuples(index=False, name=None)))
    return Table.of("the DataFrame", list(map(str, frame.columns)), rows, "row")
