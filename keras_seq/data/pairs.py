"""Reads sentences and their translations from aligned files, a table, memory or TFDS."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile
from typing import IO, Any, NamedTuple

import numpy as np

from keras_seq.data import tfds
from keras_seq.data.files import TABLE_ENDINGS, existing, only_file, text_ending
from keras_seq.data.labelled import as_text
from keras_seq.data.lines import held_lines, read_lines
from keras_seq.data.pair_columns import are_names, pair_columns, source_column
from keras_seq.data.records import check_columns, reading_of
from keras_seq.data.sentence_table import read_sentence_table
from keras_seq.data.table import Table, data_name, is_frame, of_frame, of_records
from keras_seq.data.text import check_encoding
from keras_seq.data.text_rows import TextRow
from keras_seq.errors import InputError, check_choice

MOST_PAIRS = 10_000_000
_FORMS = (
    "Give two aligned files as (source_path, target_path), a table's path, a DataFrame, a list of "
    "(source, target) pairs or 'tfds:NAME'."
)

# The lines that open Anki's export of notes.
_ANKI = re.compile(r"#(separator|html|tags|columns|notetype|deck|if matches|\w+ column):")

_Raw = Iterator[tuple[Any, Any, str]]


class Pair(NamedTuple):
    source: str
    target: str
    place: str = ""  # the file and the line, for messages


@dataclass(frozen=True, kw_only=True)
class PairReading:
    source_column: str | int | None = None
    """The column, or TFDS language, to translate from: a name, or a number from 0."""
    target_column: str | int | None = None
    """The one to translate into. By default the columns' names say, or else their order."""
    header: bool | None = None
    """Whether a table's first row names its columns. By default, if it has names such as de, en."""
    encoding: str = "utf-8"
    """How the files are encoded."""

    def __post_init__(self) -> None:
        check_choice("header", self.header, (True, False, None))
        check_encoding(self.encoding)
        check_columns(self, "source_column", "target_column")


def read_pairs(data: Any, **reading: Any) -> list[Pair]:
    """The pairs in their order, empty ones too. The options are those of `PairReading`.

    read_pairs(("train.de", "train.en"))
    read_pairs("deu.txt", source_column=1, target_column=0)
    """
    return load_pairs(data, reading_of(PairReading, reading))


def load_pairs(data: Any, reading: PairReading) -> list[Pair]:
    pairs = []
    for source, target, place in _raw(data, reading):
        texts = (as_text(TextRow(place, 0, text, None)).strip() for text in (source, target))
        pairs.append(Pair(next(texts), next(texts), place))
        if len(pairs) > MOST_PAIRS:
            raise InputError(
                f"{place}: the data is past the limit of {MOST_PAIRS:,} pairs. Use a part of it."
            )
    if not pairs:
        raise InputError(f"There is no pair in {pairs_name(data)}. Give at least one.")
    return pairs


def read_sources(
    name: str, stream: IO[bytes], reading: PairReading, trained: PairReading
) -> Iterator[TextRow]:
    """Texts to translate: every line, or one column if the ending or `reading` says it is a table.

    The columns that `trained` names count too, where the table has them.
    """
    column, usual = reading.source_column, (trained.source_column, trained.target_column)
    if text_ending(name) not in TABLE_ENDINGS and column is None and reading.header is None:
        for number, line in read_lines(name, stream, reading.encoding, aligned=True):
            yield TextRow(f"{name}, line {number}", number, line.strip(), None)
        return
    table = _flat(_table(name, stream, reading, (column, *usual), every=True))
    if column is not None:
        index = table.column(column, "source_column")
    else:
        index = source_column(table, *(x if x is None else table.find(x) for x in usual))
    for number, cells in table.rows:
        row = TextRow(f"{name}, {table.unit} {number}", number, cells[index], None)
        yield row._replace(text=as_text(row).strip())


def is_aligned(data: object) -> bool:
    """Two paths. Pairs in memory are never this, since each of their items is itself a pair."""
    return (
        isinstance(data, list | tuple)
        and len(data) == 2
        and all(isinstance(item, str | os.PathLike) for item in data)
    )


def pairs_name(data: Any) -> str:
    """A short name for `data` in a message."""
    return f"{data[0]} and {data[1]}" if is_aligned(data) else data_name(data)


def _raw(data: Any, reading: PairReading) -> _Raw:
    if tfds.is_tfds(data):
        records = tfds.read_translations(data, reading.source_column, reading.target_column)
        for index, (source, target) in enumerate(records):
            texts = source.decode(errors="replace"), target.decode(errors="replace")
            yield *texts, f"{data}, record {index}"
    elif is_aligned(data):
        yield from _aligned(data, reading.encoding)
    elif isinstance(data, str | os.PathLike):
        yield from _of_table(_file_table(data, reading), reading)
    elif is_frame(data):
        yield from _of_table(of_frame(data), reading)
    elif isinstance(data, Iterable) and not isinstance(data, bytes | Mapping | set):
        yield from _in_memory(iter(data), reading)
    else:
        kind = "nothing" if data is None else f"a {type(data).__name__}"
        raise InputError(f"Cannot read pairs from {kind}. {_FORMS}")


def _aligned(paths: Any, encoding: str) -> _Raw:
    names, sides = [], []
    for path in [existing(x, " To give one pair itself, put it in a list.") for x in paths]:
        with only_file(path) as (name, stream):
            names.append(name)
            sides.append(held_lines(name, read_lines(name, stream, encoding, aligned=True)))
    shorter, longer = sorted(sides, key=len)
    if any(line.strip() for _, line in longer[len(shorter) :]):  # blank last lines shift nothing
        raise InputError(
            f"{names[0]} has {len(sides[0]):,} lines, and {names[1]} has {len(sides[1]):,}. "
            "Aligned files need the same number: look for a missing line, or a line break "
            "inside a sentence."
        )
    for (number, source), (_, target) in zip(*sides, strict=False):
        yield source, target, f"{names[0]}, line {number}"


def _table(
    name: str, stream: IO[bytes], reading: PairReading, wanted: tuple[Any, ...], every: bool = False
) -> Table:
    lines = read_lines(name, stream, reading.encoding, aligned=True)
    body = dropwhile(lambda pair: _ANKI.match(pair[1]), lines)
    return read_sentence_table(name, body, reading.header, partial(are_names, wanted=wanted), every)


def _file_table(path: str | os.PathLike[str], reading: PairReading) -> Table:
    wanted = reading.source_column, reading.target_column
    with only_file(path) as (name, stream):
        table = _table(name, stream, reading, wanted)
    if reading.header is None and table.columns[:2] == ["0", "1"] and _stands_out(table.sample):
        warnings.warn(
            f"{name}: the first row, {table.sample[0]!r:.100}, was taken for a pair. If it is the "
            "header, set header to True. Set it to False to confirm.",
            stacklevel=2,
        )
    return table


def _stands_out(rows: list[list[str]]) -> bool:
    """The first row has only single words, and hardly another has."""
    bare = [all(cell.strip().isidentifier() or not cell for cell in row) for row in rows]
    return len(rows) > 1 and bare[0] and sum(bare[1:]) < 0.1 * len(rows)


def _flat(table: Table) -> Table:
    """Hugging Face's sets have {"translation": {"de": ..., "en": ...}}."""
    inner = table.find("translation") if table.sample else None
    if inner is None or not isinstance(table.sample[0][inner], Mapping):
        return table
    return of_records(table.name, ((x, row[inner]) for x, row in table.rows), table.unit)


def _of_table(table: Table, reading: PairReading) -> _Raw:
    if not table.sample:
        return
    table = _flat(table)
    source, target = pair_columns(table, reading.source_column, reading.target_column)
    for number, cells in table.rows:
        yield cells[source], cells[target], f"{table.name}, {table.unit} {number}"


def _in_memory(items: Iterator[Any], reading: PairReading) -> _Raw:
    for index, item in enumerate(items):
        if index == 0 and isinstance(item, Mapping):
            table = of_records("the list", enumerate(chain([item], items)), "item")
            yield from _of_table(table, reading)
        elif isinstance(item, Pair):
            yield item.source, item.target, item.place or f"the list, item {index}"
        elif not isinstance(item, list | tuple | np.ndarray) or len(item) != 2:
            raise InputError(
                f"Item {index} of the list is {item!r:.60}, which is no (source, target) pair. "
                f"{_FORMS} Two lists of texts become pairs through zip()."
            )
        elif all(isinstance(x, os.PathLike) for x in item):
            yield from _aligned(item, reading.encoding)
        else:
            if index == 0 and is_aligned(item) and all(map(os.path.isfile, item)):
                warnings.warn(
                    f"In a list, {item!r} is a pair of texts. To read those files, leave the list "
                    "out, or give Path objects.",
                    stacklevel=2,
                )
            yield item[0], item[1], f"the list, item {index}"
