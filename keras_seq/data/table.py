"""The one way to read a table: CSV, TSV, JSON or a DataFrame, as a stream of rows."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from keras_seq.data import delimited
from keras_seq.data.lines import Lines
from keras_seq.errors import InputError

Item = TypeVar("Item")
Row = tuple[int, list[Any]]  # its line or its index, and a cell for each column

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 2_000_000
_MOST_TITLE_ROWS = 20
_MOST_NAME = 40  # characters in a header that nothing else shows to be one
_NUMBER = re.compile(r"[-+]?[\d.,]+")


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
        listed = ", ".join(repr(name[:_MOST_NAME]) for name in self.columns[:50])
        return f"Set {option} to one of its columns: {listed}."


def folded(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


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
    line, columns = _header(filled, width, names, header)
    top = filled[0][1] if filled and header is not False else []
    if len(top) == 1 and folded(top[0]) in names and not {*map(folded, columns)} & {*names}:
        line, columns = filled[0]  # one column, whose texts hold separators
    columns = [cell.strip() for cell in columns]
    named = [x or str(index) for index, x in enumerate(columns)] or list(map(str, range(width)))

    def rows() -> Iterator[Row]:
        for number, cells in records:
            empty = len(named) > 1 and not any(map(str.strip, cells))
            if number <= line or empty or (len(columns) > 1 and cells == columns):
                continue
            if len(named) == 1:
                cells = [separator.join(cells)]
            if any(map(str.strip, cells[len(named) :])):
                raise InputError(
                    f"{name}, line {number}: this row has {len(cells)} cells, and the table has "
                    f"{len(named)} columns. Put quotes around a cell that holds {separator!r}."
                )
            yield number, (cells + [""] * len(named))[: len(named)]

    return Table.of(name, named, rows())


def _header(rows: list[Row], width: int, names: Collection[str], forced: bool | None) -> Row:
    def full(cells: list[str]) -> bool:  # a spreadsheet pads its title to the table's width
        return sum(map(bool, map(str.strip, cells))) >= min(2, width) or len(rows) == 1

    def unlike_the_rest(index: int) -> bool:
        cells = rows[index][1]
        rest = [other for _, other in rows[index + 1 :] if other != cells]
        return all(
            len(cell) <= _MOST_NAME
            and not _NUMBER.fullmatch(cell.strip())
            and not (cell and any(other[column : column + 1] == [cell] for other in rest))
            for column, cell in enumerate(cells)
        )

    tops = [index for index, row in enumerate(rows[:_MOST_TITLE_ROWS]) if full(row[1])]
    if forced is False or not tops:
        return 0, []
    for index in tops:
        known = sum(folded(cell) in names for cell in rows[index][1])
        # Further down, a cell such as "question" may well be a label.
        sure = known > 1 or (len(rows[index][1]) != len(rows[tops[0]][1]) and width > 1)
        if known and (index == tops[0] or sure) and (sure or unlike_the_rest(index)):
            return rows[index]
    index = next((x for x in tops if len(rows[x][1]) == width), tops[0])
    cells = rows[index][1]
    plain = width > 1 and all(len(x.split()) <= 3 for x in cells) and unlike_the_rest(index)
    return rows[index] if forced or plain else (0, [])


def read_json(name: str, lines: Lines) -> Table:
    """An object a line, or one array of objects."""
    sample, lines = peeked(pair for pair in lines if pair[1].strip())
    if sample and re.match(r"\s*\[\s*(\{|$)", sample[0][1]):
        whole = _parsed(name, sample[0][0], "\n".join(line for _, line in lines))
        return of_records(name, enumerate(whole), "item")
    return of_records(name, ((x, _parsed(name, x, line)) for x, line in lines), "line")


def _parsed(name: str, number: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (RecursionError, ValueError) as error:
        line = number + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{name}, line {line}: this is not JSON ({getattr(error, 'msg', 'too deep or long')}). "
            "Give one whole object on each line."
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
