"""Turns a DataFrame, or dicts such as those of JSON, into a table."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import pandas as pd

from keras_seq.data.checks import check_iterable, mostly
from keras_seq.data.tables.cells import as_cells, sample_cells
from keras_seq.data.tables.dates import is_date
from keras_seq.data.tables.table import (
    Table,
    check_width,
    join_chunks,
    name_columns,
    normalize_name,
)
from keras_seq.errors import InputError

_RECORDS_AT_ONCE = 2000


def describe_data(data: object) -> str:
    """A short name for `data` in a message."""
    if isinstance(data, str | os.PathLike):
        return str(data)
    return "the DataFrame" if isinstance(data, pd.DataFrame) else "the list"


def table_from_frame(
    frame: pd.DataFrame, name: str = "the DataFrame", with_index: bool = False
) -> Table:
    """The rows are numbered from 0. `with_index` keeps an index that has a name or holds times."""
    named = list(frame.columns) != list(range(frame.shape[1]))
    labels = ["_".join(map(str, x)) if isinstance(x, tuple) else x for x in frame.columns]
    index, frame = (
        frame.index,
        frame.set_axis(name_columns(name, labels), axis=1).reset_index(drop=True),
    )
    for level, label in enumerate(index.names if with_index else ()):
        values = pd.Series(index.get_level_values(level))
        if label is None and index.nlevels > 1:
            label = "time" if level == index.nlevels - 1 else "series"
        elif label is None and (
            values.dtype.kind in "Mmf" or mostly(is_date, sample_cells(as_cells(values[:50])))
        ):
            label = "time"
        if label is not None and str(label) not in frame:
            frame[str(label)] = values  # last, so that the columns keep their numbers
    return Table(name, frame, "row", named)


def read_records(name: str, records: Iterable[tuple[int, Any]], unit: str) -> Iterator[Table]:
    """Yield numbered dicts in chunks. Each has the columns of those before it, and its own."""
    rest = iter(records)
    columns: dict[str, str] = {}  # by key
    by_spelling: dict[str, str] = {}
    while (chunk := list(islice(rest, _RECORDS_AT_ONCE))) or not columns:
        for number, record in chunk:
            if not isinstance(record, Mapping):
                raise InputError(
                    f"{name}, {unit} {number}: this is a {type(record).__name__}. Give an object "
                    'with named fields, such as {"text": "Fine", "label": "good"}.'
                )
        # Keys that differ only in case share a column, unless one record has both, like t and T.
        shapes = dict.fromkeys(tuple(map(str, record)) for _, record in chunk)
        counts = (Counter(map(normalize_name, shape)) for shape in shapes)
        distinct = {key for count in counts for key in count if count[key] > 1}
        for key in (key for shape in shapes for key in shape if key not in columns):
            plain = normalize_name(key)
            columns[key] = key if plain in distinct else by_spelling.setdefault(plain, key)
        names = list(dict.fromkeys(columns.values()))
        check_width(name, len(names))
        rows = [{columns[str(key)]: value for key, value in x.items()} for _, x in chunk]
        cells = {x: pd.Series([row.get(x) for row in rows], dtype=object) for x in names}
        frame = pd.DataFrame(cells, range(len(chunk))).set_axis([x for x, _ in chunk])
        yield Table(name, frame.set_axis(pd.Index(names, object), axis=1), unit)
        if not chunk:
            return


def read_in_memory(data: Any, noun: str, remedy: str) -> Table | Iterator[tuple[int, Any]]:
    """A table if `data` is a DataFrame or a list of dicts, and otherwise its numbered items."""
    if isinstance(data, pd.DataFrame):
        return table_from_frame(data)
    check_iterable(data, noun, remedy)
    first = list(islice(rest := iter(data), 1))
    items = enumerate(chain(first, rest))
    has_dicts = first and isinstance(first[0], Mapping)
    return join_chunks(read_records("the list", items, "item")) if has_dicts else items
