"""Reads sentences and their translations from aligned files, a table, memory or TFDS."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.examples import ExampleForm
from keras_seq.data.io import tfds
from keras_seq.data.io.files import TABLE_ENDINGS, file_ending, open_single_file
from keras_seq.data.io.lines import read_lines
from keras_seq.data.options import TableReading, check_options, make_options
from keras_seq.data.source_row import SourceRow
from keras_seq.data.tables.memory import read_in_memory, read_records
from keras_seq.data.tables.reading import read_chunks
from keras_seq.data.tables.table import Table, TableKind, join_chunks
from keras_seq.data.text.aligned import describe_pairs, is_aligned, read_aligned
from keras_seq.data.text.labelled import as_text
from keras_seq.data.text.pair_columns import find_pair_columns, find_source_column, is_header
from keras_seq.data.text.text_rows import TextRow
from keras_seq.errors import InputError

MAX_PAIRS = 10_000_000
_FORMS = (
    "Give two aligned files as (source_path, target_path), a table's path, a DataFrame, a list of "
    "(source, target) pairs, a tuple (sources, targets) or 'tfds:NAME'."
)
_EXAMPLE = ExampleForm(lambda source, target: isinstance(source, str) and isinstance(target, str))

_RawPairs = Iterator[tuple[Any, Any, str]]


class Pair(NamedTuple):
    source: str
    target: str
    place: str = ""  # the file and the line, for messages


@dataclass(frozen=True, kw_only=True)
class PairReading(TableReading):
    source_column: str | int | None = None
    """The column or TFDS language to translate from: a name, or a number from 0."""
    target_column: str | int | None = None
    """The column or TFDS language to translate into. Inferred from the columns' names or order."""

    def __post_init__(self) -> None:
        check_options(self, flags=["header"], columns=["source_column", "target_column"])


def read_pairs(data: Any, **reading: Any) -> list[Pair]:
    """The pairs in their order, empty ones too. The options are those of `PairReading`.

    read_pairs(("train.de", "train.en"))
    read_pairs("deu.txt", source_column=1, target_column=0)
    """
    return load_pairs(data, make_options(PairReading, reading))


def load_pairs(
    data: Any, reading: PairReading, columns: dict[str, Any] | None = None
) -> list[Pair]:
    """If `data` is a table, `columns` gets the roles of its columns."""
    pairs = []
    for source, target, place in _read_raw(data, reading, {} if columns is None else columns):
        texts = (as_text(TextRow(place, 0, text, None)).strip() for text in (source, target))
        pairs.append(Pair(next(texts), next(texts), place))
        check_limit(place, len(pairs), MAX_PAIRS, "pairs")
    if not pairs:
        raise InputError(f"There is no pair in {describe_pairs(data)}. Give at least one.")
    return pairs


def read_sources(
    name: str, stream: IO[bytes], reading: PairReading, trained: PairReading
) -> Iterator[TextRow]:
    """Texts to translate: every line, or one column if the ending or `reading` says it is a table.

    `trained` holds the run's options. Its column names are used if the table has them.
    """
    column, usual = reading.source_column, (trained.source_column, trained.target_column)
    if file_ending(name) not in TABLE_ENDINGS and column is None and reading.header is None:
        for number, line in read_lines(name, stream, reading.encoding, aligned=True):
            yield TextRow(f"{name}, line {number}", number, line.strip(), None)
        return
    texts = None
    for chunk in filter(len, _read_table(name, stream, reading, (column, *usual), keep_empty=True)):
        table = _flatten(chunk)
        if texts is None and column is not None:
            texts = table.column(column, "source_column")
        elif texts is None:
            texts = find_source_column(table, *(x if x is None else table.find(x) for x in usual))
        for (number, cells), (_, outer) in zip(table.rows(), chunk.rows(), strict=True):
            source = SourceRow(outer, {"source": [texts] if table is chunk else []})
            row = TextRow(table.place_of_line(number), number, cells.get(texts), None, source)
            yield row._replace(text=as_text(row).strip())


def _read_raw(data: Any, reading: PairReading, columns: dict[str, Any]) -> _RawPairs:
    if tfds.is_tfds(data):
        records = tfds.read_translations(data, reading.source_column, reading.target_column)
        for index, (source, target) in enumerate(records):
            yield source, target, f"{data}, record {index}"
    elif is_aligned(data):
        yield from read_aligned(data, reading.encoding)
    elif isinstance(data, str | os.PathLike):
        yield from _table_pairs(_read_file(data, reading), reading, columns)
    elif isinstance(data, set):
        raise InputError(f"Cannot read pairs from a set, which has no order. {_FORMS}")
    elif isinstance(items := read_in_memory(_EXAMPLE.zip_columns(data), "pairs", _FORMS), Table):
        yield from _table_pairs(items, reading, columns)
    else:
        yield from _list_pairs(items, reading)


def _read_table(
    name: str, stream: IO[bytes], reading: PairReading, wanted: Any, keep_empty: bool = False
) -> Iterator[Table]:
    kind = TableKind(
        count_names=partial(is_header, wanted=wanted), sentences=True, keep_empty=keep_empty
    )
    return read_chunks(name, stream, reading, kind)


def _read_file(path: str | os.PathLike[str], reading: PairReading) -> Table:
    wanted = reading.source_column, reading.target_column
    with open_single_file(path) as (name, stream):
        table = join_chunks(_read_table(name, stream, reading, wanted))
    rows = table.frame.iloc[:1000].to_numpy().tolist()
    if reading.header is None and table.separator and not table.named and _starts_with_names(rows):
        warn(
            f"{name}: the first row, {rows[0]!r:.100}, is read as a pair. If it is the "
            "header, set header to True. Set it to False to confirm."
        )
    return table


def _starts_with_names(rows: list[list[str]]) -> bool:
    """Whether the first row has only single words, unlike nearly all other rows."""
    bare = [all(cell.strip().isidentifier() or not cell for cell in row) for row in rows]
    return len(rows) > 1 and bare[0] and sum(bare[1:]) < 0.1 * len(rows)


def _flatten(table: Table) -> Table:
    """Hugging Face's sets have {"translation": {"de": ..., "en": ...}}."""
    inner = table.find("translation") if len(table) else None
    if inner is None or not isinstance(table[inner].iloc[0], Mapping):
        return table
    return join_chunks(read_records(table.name, table[inner].items(), table.unit))


def _table_pairs(table: Table, reading: PairReading, columns: dict[str, Any]) -> _RawPairs:
    if not len(table):
        return
    table = _flatten(table)
    source, target = find_pair_columns(table, reading.source_column, reading.target_column)
    roles = {"source": [source], "target": [target]}
    columns |= SourceRow(dict.fromkeys(table.columns), roles).describe()
    for number, cells in table.rows():
        yield cells[source], cells[target], table.place_of_line(number)


def _list_pairs(items: Iterator[tuple[int, Any]], reading: PairReading) -> _RawPairs:
    for index, item in items:
        if isinstance(item, Pair):
            yield item.source, item.target, item.place or f"the list, item {index}"
        elif not isinstance(item, list | tuple | np.ndarray) or len(item) != 2:
            raise InputError(
                f"Item {index} of the list is {item!r:.60}, which is not a (source, target) pair. "
                + _FORMS
            )
        elif all(isinstance(x, os.PathLike) for x in item):
            yield from read_aligned(item, reading.encoding)
        else:
            if index == 0 and is_aligned(item) and all(map(os.path.isfile, item)):
                warn(
                    f"In a list, {item!r} is a pair of texts. To read those files, leave the list "
                    "out, or give Path objects."
                )
            yield item[0], item[1], f"the list, item {index}"
