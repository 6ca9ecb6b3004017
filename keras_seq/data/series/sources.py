"""Turns a path, a stream, an array or a DataFrame into one table of readings."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import IO, Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_limit
from keras_seq.data.io import files
from keras_seq.data.io.arrays import read_array
from keras_seq.data.io.lines import peek_lines, read_blocks, split_blocks
from keras_seq.data.series.margins import drop_margins
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.tables.cells import as_cells, as_text
from keras_seq.data.tables.delimited import COMMENT
from keras_seq.data.tables.json_tables import read_json, read_json_document
from keras_seq.data.tables.memory import read_records, table_from_frame
from keras_seq.data.tables.reading import read_chunks, read_text_chunks
from keras_seq.data.tables.table import (
    MAX_CELLS,
    Table,
    TableKind,
    check_width,
    join_chunks,
    normalize_name,
)
from keras_seq.errors import InputError

_UNSUPPORTED = (".feather", ".h5", ".pkl", ".npz", ".mat")
_SHAPES = "Give [time], [time, columns] or [series, time, columns], or a list of arrays."


def read_readings(data: Any, reading: SeriesReading, kind: TableKind, name: str | None) -> Table:
    if hasattr(data, "read"):
        if not isinstance(content := data.read(), bytes):
            content, reading = content.encode(errors="replace"), replace(reading, encoding="utf-8")
        return read_file(name or "the text", io.BytesIO(content), reading, kind)
    if not isinstance(data, str | os.PathLike):
        return _from_memory(data, name)
    hint = " To give the text itself, wrap it in io.StringIO."
    path = files.require_path(data, hint if "\n" in os.fspath(data) else "")
    tables, cells = {}, 0
    for file, source in files.open_files(path):
        if not (files.is_container(path) and files.is_readme(file)):
            tables[file] = read_file(file, source, reading, kind)
            check_limit(str(path), cells := cells + tables[file].frame.size, MAX_CELLS, "cells")
    if len(tables) == 1:
        return next(iter(tables.values()))
    ids = [files.uncompressed_name(file).stem for file in tables]
    if len(set(ids)) < len(ids):
        ids = [PurePath(file).relative_to(path).as_posix() for file in tables]
    return _stack(name or str(path), dict(zip(ids, tables.values(), strict=True)))


def read_file(name: str, stream: IO[bytes], reading: SeriesReading, kind: TableKind) -> Table:
    if (ending := files.file_ending(name)) in _UNSUPPORTED:
        raise InputError(
            f"{name} is in a format that is not read. Save it as CSV or Parquet, or load it "
            "yourself and give the DataFrame or the array."
        )
    if ending == ".npy":
        raw = b"".join(files.read_pieces(name, stream, 8 * MAX_CELLS, "Use a part of it."))
        return _from_memory(read_array(name, raw), name)
    if ending in files.BINARY_TABLE_ENDINGS:
        return _join(read_chunks(name, stream, reading, kind))
    head, blocks = peek_lines(read_blocks(name, stream, reading.encoding))
    start = "".join(line for _, line in head if not COMMENT.match(line)).lstrip()
    lines = (pair for pair in split_blocks(blocks) if not COMMENT.match(pair[1]))
    has_columns = re.match(r'\{\s*"[^"]*"\s*:\s*\[', start) and not re.search(r"\}\s*\{", start)
    if has_columns or re.match(r"\[\s*([-\d\[]|null)", start):
        return _from_memory(read_json_document(name, lines), name)
    if re.match(r'(\[\s*)?\{\s*"', start):
        return _join(read_json(name, lines))
    return _join(read_text_chunks(name, blocks, reading.header, kind))


def _join(chunks: Iterable[Table]) -> Table:
    """Each column then holds numbers, datetimes or stripped text."""
    table = join_chunks(chunks)
    if table.separator is not None:
        table = drop_margins(table)
    else:
        frame = pd.DataFrame({name: as_cells(cells) for name, cells in table.frame.items()})
        table = replace(table, frame=frame.set_axis(table.frame.index) if frame.size else frame)
    if not table.frame.size:
        raise InputError(f"{table.name} has no rows of values. Give a row for each time.")
    return table


def _from_memory(data: Any, name: str | None) -> Table:
    if isinstance(data, pd.Series | pd.Index):
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        return _join([table_from_frame(data, name or "the DataFrame", with_index=True)])
    if isinstance(data, Mapping):
        return _from_columns(data, name or "the dict")
    if isinstance(data, Sequence) and not isinstance(data, bytes):
        name = name or "the list"
        if data and isinstance(data[0], Mapping):
            return _join(read_records(name, enumerate(data), "item"))
        if _depth(data) > 3:
            raise InputError(f"{name} has lists nested more than three deep. {_SHAPES}")
        if data and ((hasattr(data[0], "shape") and data[0].shape) or _depth(data) > 2):
            return _from_each_series(data, name)
        try:
            data = np.array(data, object)
        except ValueError as error:
            raise InputError(f"The rows of {name} differ in shape. {_SHAPES}") from error
    name, array = name or "the array", np.asanyarray(data)
    if array.ndim == 3:
        return _from_each_series(array, name)
    if array.ndim == 1 and array.dtype.names:
        return _from_columns({x: array[x] for x in array.dtype.names}, name)
    if array.ndim not in (1, 2):
        shape = f"shape {array.shape}" if array.ndim else f"type {type(data).__name__}"
        raise InputError(f"Cannot read a series from {name}, of {shape}. {_SHAPES}")
    if array.dtype == object and any(isinstance(x, list | tuple | np.ndarray) for x in array.flat):
        raise InputError(f"The rows of {name} differ in length. {_SHAPES}")
    columns = array.T if array.ndim == 2 else array[None]
    check_width(name, len(columns))
    return _from_columns(dict(enumerate(columns)), name)


def _depth(data: Any, max_depth: int = 4) -> int:
    nested = max_depth and isinstance(data, list | tuple) and data
    return 1 + _depth(data[0], max_depth - 1) if nested else 0


def _from_each_series(series: Any, name: str) -> Table:
    tables = {str(at): _from_memory(x, f"{name}, series {at}") for at, x in enumerate(series)}
    return _stack(name, tables)


def _from_columns(data: Mapping[Any, Any], name: str) -> Table:
    error = InputError(
        f"{name} is not a table. Give a list of values for each column, all as long."
    )
    if not any(isinstance(x, pd.Series) for x in data.values()):  # pandas aligns those by index
        flat = (
            isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) == 1 for x in data.values()
        )
        if not all(flat) or len(set(map(len, data.values()))) != 1:
            raise error
        data = {key: as_cells(values) for key, values in data.items()}
    try:
        frame = pd.DataFrame(data)
    except ValueError as cause:
        raise error from cause
    return _from_memory(frame, name)


def _stack(name: str, tables: Mapping[str, Table]) -> Table:
    """One table from that of each series, by its id."""
    if not tables:
        raise InputError(f"{name} holds no series. Give a table with a row for each time.")
    first, columns = next(iter(tables.values())), {}
    for table in tables.values():
        if table.parts:
            raise InputError(f"{table.name} holds several series. Give it alone, or split it up.")
        if sorted(map(normalize_name, table.columns)) != sorted(map(normalize_name, first.columns)):
            raise InputError(
                f"{table.name} has the columns {table.columns!r:.200}, and {first.name} has "
                f"{first.columns!r:.200}. Give every series the same columns."
            )
    for column in first.columns:
        cells = [table[table.column(column, "")] for table in tables.values()]
        if zone := getattr(cells[0].dtype, "tz", None):
            cells = [x.dt.tz_convert(zone) if hasattr(x.dtype, "tz") else x for x in cells]
        alike = len({x.dtype for x in cells}) == 1 or all(x.dtype.kind in "iuf" for x in cells)
        columns[column] = pd.concat(cells if alike else map(as_text, cells))
    return replace(
        first,
        name=name,
        frame=pd.DataFrame({x: y.array for x, y in columns.items()}, columns[column].index),
        parts=[(id_, table.name) for id_, table in tables.items()],
        part=np.repeat(np.arange(len(tables)), list(map(len, tables.values()))),
    )
