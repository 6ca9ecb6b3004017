"""Turns a path, a stream, an array or a DataFrame into one sheet."""

import io
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import IO, Any

import numpy as np

from keras_seq.data.checks import check_limit, mostly
from keras_seq.data.io import files
from keras_seq.data.io.arrays import read_array
from keras_seq.data.io.lines import Lines, collect_lines, peek, read_lines
from keras_seq.data.series.cells import as_cells, sample_cells
from keras_seq.data.series.dates import is_date
from keras_seq.data.series.delimited_file import read_delimited_sheet
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import MAX_CELLS, Sheet, concat_sheets
from keras_seq.data.tables.json_tables import read_json, read_json_document
from keras_seq.data.tables.table import check_width, is_frame, table_from_records
from keras_seq.errors import InputError

_COMMENT = re.compile(r"#(?!\s*[,;]|\t)(\s|#|$)|//|```")
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".pkl", ".npz", ".mat")
_SHAPES = "Give [time], [time, columns] or [series, time, columns], or a list of arrays."


def read_sheet(
    data: Any, reading: SeriesReading, names: Collection[str], name: str | None
) -> Sheet:
    if hasattr(data, "read"):
        content, encoding = data.read(), reading.encoding
        if not isinstance(content, bytes):
            content, encoding = content.encode(errors="replace"), "utf-8"
        return _read_text(name or "the text", io.BytesIO(content), encoding, reading, names)
    if not isinstance(data, str | os.PathLike):
        return _from_memory(data, name)
    hint = " To give the text itself, wrap it in io.StringIO."
    path = files.require_path(data, hint if "\n" in os.fspath(data) else "")
    sheets, cells = {}, 0
    for file, source in files.open_files(path):
        if files.is_container(path) and files.is_readme(file):
            continue
        if files.file_ending(file) in _UNSUPPORTED:
            raise InputError(
                f"{file} is in a format that is not read. Save it as CSV, or load it yourself and "
                "give the DataFrame or the array."
            )
        if files.file_ending(file) == ".npy":
            raw = b"".join(files.read_pieces(file, source, 8 * MAX_CELLS, "Use a part of it."))
            sheets[file] = _from_memory(read_array(file, raw), file)
        else:
            sheets[file] = _read_text(file, source, reading.encoding, reading, names)
        cells += len(sheets[file]) * len(sheets[file].columns)
        check_limit(str(path), cells, MAX_CELLS, "cells")
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    ids = [files.uncompressed_name(file).stem for file in sheets]
    if len(set(ids)) < len(ids):
        ids = [PurePath(file).relative_to(path).as_posix() for file in sheets]
    return concat_sheets(name or str(path), list(zip(ids, sheets.values(), strict=True)))


def _read_text(
    name: str, stream: IO[bytes], encoding: str, reading: SeriesReading, names: Collection[str]
) -> Sheet:
    first, lines = peek(_drop_comments(read_lines(name, stream, encoding)))
    start = "".join(line for _, line in first).lstrip()
    has_columns = re.match(r'\{\s*"[^"]*"\s*:\s*\[', start) and not re.search(r"\}\s*\{", start)
    if has_columns or re.match(r"\[\s*([-\d\[]|null)", start):
        return _from_memory(read_json_document(name, lines), name)
    if re.match(r'(\[\s*)?\{\s*"', start):
        return Sheet.from_objects(read_json(name, collect_lines(name, lines), scan_all=True))
    return read_delimited_sheet(name, lines, reading, names).validate()


def _drop_comments(lines: Lines) -> Lines:
    """The last comment above the first number may be a header, as numpy.savetxt writes one."""
    comment, top = None, True
    for number, line in lines:
        if _COMMENT.match(line):
            if line[0] == "#" and line.strip("# "):
                comment = number, line[1:].lstrip()
            continue
        if top and line.strip():
            numeric = re.match(r"\s*[-+.]?\d", line)
            if comment and numeric and _count_cells(comment[1]) == _count_cells(line):
                yield comment
            top = False
        yield number, line


def _count_cells(line: str) -> int:
    return len(re.split("[,;]", line) if re.search("[,;]", line) else line.split())


def _from_memory(data: Any, name: str | None) -> Sheet:
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if is_frame(data):
        return _from_frame(data, name or "the DataFrame").validate()
    if isinstance(data, Mapping):
        return _from_columns(data, name or "the dict").validate()
    if isinstance(data, Sequence) and not isinstance(data, bytes):
        name = name or "the list"
        if data and isinstance(data[0], Mapping):
            return Sheet.from_objects(
                table_from_records(name, enumerate(data), "item", scan_all=True)
            )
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
        return _from_columns({x: array[x] for x in array.dtype.names}, name).validate()
    if array.ndim not in (1, 2):
        shape = f"shape {array.shape}" if array.ndim else f"type {type(data).__name__}"
        raise InputError(f"Cannot read a series from {name}, of {shape}. {_SHAPES}")
    if array.dtype == object and any(isinstance(x, list | tuple | np.ndarray) for x in array.flat):
        raise InputError(f"The rows of {name} differ in length. {_SHAPES}")
    columns = array.T if array.ndim == 2 else array[None]
    check_width(name, len(columns))
    return _from_columns(dict(enumerate(columns)), name).validate()


def _depth(data: Any, max_depth: int = 4) -> int:
    nested = max_depth and isinstance(data, list | tuple) and data
    return 1 + _depth(data[0], max_depth - 1) if nested else 0


def _from_each_series(series: Any, name: str) -> Sheet:
    sheets = [_from_memory(x, f"{name}, series {index}") for index, x in enumerate(series)]
    return concat_sheets(name, [(str(index), sheet) for index, sheet in enumerate(sheets)])


def _from_columns(data: Mapping[Any, Any], name: str) -> Sheet:
    if any(hasattr(values, "to_frame") for values in data.values()):
        import pandas as pd

        try:
            return _from_frame(pd.DataFrame(data), name)
        except ValueError as error:
            raise InputError(
                f"{name} is not a table ({error}). Give columns of one length."
            ) from error
    flat = (
        isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) == 1 for x in data.values()
    )
    if not all(flat) or len(lengths := {len(x) for x in data.values()}) != 1:
        raise InputError(
            f"{name} is not a table. Give a list of values for each column, all as long."
        )
    cells = [as_cells(values) for values in data.values()]
    named = list(data) != list(range(len(data)))
    return Sheet(name, list(map(str, data)), cells, np.arange(lengths.pop()), named=named)


def _from_frame(frame: Any, name: str) -> Sheet:
    import pandas as pd

    named = list(frame.columns) != list(range(frame.shape[1]))
    labels = [
        "_".join(map(str, x)) if isinstance(x, tuple) else str(x).strip() for x in frame.columns
    ]
    columns = [frame.iloc[:, index] for index in range(len(labels))]
    for level, label in enumerate(frame.index.names):  # last, so that columns keep their numbers
        values = pd.Series(frame.index.get_level_values(level))
        if label is None:
            if frame.index.nlevels > 1:
                label = "time" if level == frame.index.nlevels - 1 else "series"
            elif values.dtype.kind in "Mmf" or mostly(is_date, sample_cells(as_cells(values[:50]))):
                label = "time"
        if label is not None and str(label) not in labels:
            labels, columns = [*labels, str(label)], [*columns, values]
    sheet = Sheet(name, labels, [], np.arange(len(frame)), named=named)
    for label, values in zip(labels, columns, strict=True):
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            sheet.zones[label] = _zone_name(values)
            values = values.dt.tz_convert(None)
        plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        array = values.to_numpy() if plain else values.to_numpy(object, na_value=None)
        sheet.cells.append(as_cells(array))
    return sheet


def _zone_name(times: Any) -> str:
    """The zone's name if pandas can read it back, or else the latest UTC offset."""
    name = getattr(times.dt.tz, "key", None) or getattr(times.dt.tz, "zone", None)
    return name or (times.max().isoformat()[-6:] if times.notna().any() else "UTC")
