"""Turns a path, a stream, an array or a DataFrame into one sheet."""

import io
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import IO, Any

import numpy as np

from keras_seq.data.arrays import read_array
from keras_seq.data.files import (
    existing,
    holds_files,
    is_about,
    open_files,
    read_pieces,
    uncompressed_name,
)
from keras_seq.data.json_tables import json_document, read_json
from keras_seq.data.lines import Lines, held_lines, peeked, read_lines
from keras_seq.data.series.cells import as_cells, mostly, sample
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.sheet import MOST_CELLS, Sheet, check_cells, joined
from keras_seq.data.series.spellings import is_date
from keras_seq.data.series.written import read_written
from keras_seq.data.table import check_width, is_frame, of_records
from keras_seq.errors import InputError

_COMMENT = re.compile(r"#(?!\s*[,;]|\t)(\s|#|$)|//|```")
_FOREIGN = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".pkl", ".npz", ".mat")
_SHAPES = "Give [time], [time, columns] or [series, time, columns], or a list of arrays."


def read_sheet(
    data: Any, reading: SeriesReading, names: Collection[str], name: str | None
) -> Sheet:
    if hasattr(data, "read"):
        if isinstance(content := data.read(), bytes):
            return _of_text(
                name or "the text", io.BytesIO(content), reading.encoding, reading, names
            )
        stream = io.BytesIO(content.encode(errors="replace"))
        return _of_text(name or "the text", stream, "utf-8", reading, names)
    if not isinstance(data, str | os.PathLike):
        return _of_memory(data, name)
    hint = " To give the text itself, wrap it in io.StringIO."
    path = existing(data, hint * ("\n" in os.fspath(data)))
    sheets, cells = {}, 0
    for file, source in open_files(path):
        plain = uncompressed_name(file)
        if holds_files(path) and is_about(file):
            continue
        if plain.suffix.lower() in _FOREIGN:
            raise InputError(
                f"{file} is in a format that is not read. Save it as CSV, or load it yourself and "
                "give the DataFrame or the array."
            )
        if plain.suffix.lower() == ".npy":
            raw = b"".join(read_pieces(file, source, 8 * MOST_CELLS, "Use a part of it."))
            sheets[file] = _of_memory(read_array(file, raw), file)
        else:
            sheets[file] = _of_text(file, source, reading.encoding, reading, names)
        check_cells(str(path), cells := cells + len(sheets[file]) * len(sheets[file].columns))
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    ids = [uncompressed_name(file).stem for file in sheets]
    if len(set(ids)) < len(ids):
        ids = [PurePath(file).relative_to(path).as_posix() for file in sheets]
    return _several(name or str(path), list(zip(ids, sheets.values(), strict=True)))


def _several(name: str, sheets: list[tuple[str, Sheet]]) -> Sheet:
    for _, sheet in sheets:
        if sheet.parts:
            raise InputError(f"{sheet.name} holds several series. Give it alone, or split it up.")
    return joined(name, sheets)


def _of_text(
    name: str, stream: IO[bytes], encoding: str, reading: SeriesReading, names: Collection[str]
) -> Sheet:
    first, lines = peeked(_uncommented(read_lines(name, stream, encoding)))
    start = "".join(line for _, line in first).lstrip()
    of_columns = re.match(r'\{\s*"[^"]*"\s*:\s*\[', start) and not re.search(r"\}\s*\{", start)
    if of_columns or re.match(r"\[\s*([-\d\[]|null)", start):
        return _of_memory(json_document(name, lines), name)
    if re.match(r'(\[\s*)?\{\s*"', start):
        return Sheet.of_objects(read_json(name, held_lines(name, lines), whole=True)).checked()
    return read_written(name, lines, reading, names).checked()


def _uncommented(lines: Lines) -> Lines:
    """The last comment above the first number may be a header, as numpy.savetxt writes one."""
    held, top = None, True
    for number, line in lines:
        if _COMMENT.match(line):
            held = (number, line[1:].lstrip()) if line[0] == "#" and line.strip("# ") else held
            continue
        if top and line.strip():
            if held and re.match(r"\s*[-+.]?\d", line) and _width(held[1]) == _width(line):
                yield held
            top = False
        yield number, line


def _width(line: str) -> int:
    return len(re.split("[,;]", line) if re.search("[,;]", line) else line.split())


def _of_memory(data: Any, name: str | None) -> Sheet:
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if is_frame(data):
        return _of_frame(data, name or "the DataFrame").checked()
    if isinstance(data, Mapping):
        return _of_columns(data, name or "the dict").checked()
    if isinstance(data, Sequence) and not isinstance(data, bytes):
        name = name or "the list"
        if data and isinstance(data[0], Mapping):
            return Sheet.of_objects(of_records(name, enumerate(data), "item", whole=True)).checked()
        if _depth(data) > 3:
            raise InputError(f"{name} has lists nested more than three deep. {_SHAPES}")
        if data and ((hasattr(data[0], "shape") and data[0].shape) or _depth(data) > 2):
            return _of_each(data, name)
        try:
            data = np.array(data, object)
        except ValueError as error:
            raise InputError(f"The rows of {name} differ in shape. {_SHAPES}") from error
    name, array = name or "the array", np.asanyarray(data)
    if array.ndim == 3:
        return _of_each(array, name)
    if array.ndim == 1 and array.dtype.names:
        return _of_columns({x: array[x] for x in array.dtype.names}, name).checked()
    if array.ndim not in (1, 2):
        shape = f"shape {array.shape}" if array.ndim else f"type {type(data).__name__}"
        raise InputError(f"Cannot read a series from {name}, of {shape}. {_SHAPES}")
    if array.dtype == object and any(isinstance(x, list | tuple | np.ndarray) for x in array.flat):
        raise InputError(f"The rows of {name} differ in length. {_SHAPES}")
    columns = array.T if array.ndim == 2 else array[None]
    check_width(name, len(columns))
    return _of_columns(dict(enumerate(columns)), name).checked()


def _depth(data: Any, most: int = 4) -> int:
    nested = most and isinstance(data, list | tuple) and data
    return 1 + _depth(data[0], most - 1) if nested else 0


def _of_each(series: Any, name: str) -> Sheet:
    sheets = [_of_memory(x, f"{name}, series {index}") for index, x in enumerate(series)]
    return _several(name, [(str(index), sheet) for index, sheet in enumerate(sheets)])


def _of_columns(data: Mapping[Any, Any], name: str) -> Sheet:
    if any(hasattr(values, "to_frame") for values in data.values()):
        import pandas as pd

        try:
            return _of_frame(pd.DataFrame(data), name)
        except ValueError as error:
            raise InputError(
                f"{name} is no table ({error}). Give columns of one length."
            ) from error
    flat = (
        isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) == 1 for x in data.values()
    )
    if not all(flat) or len(lengths := {len(x) for x in data.values()}) != 1:
        raise InputError(f"{name} is no table. Give a list of values for each column, all as long.")
    cells = [as_cells(values) for values in data.values()]
    named = list(data) != list(range(len(data)))
    return Sheet(name, list(map(str, data)), cells, np.arange(lengths.pop()), named=named)


def _of_frame(frame: Any, name: str) -> Sheet:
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
            elif values.dtype.kind in "Mmf" or mostly(is_date, sample(as_cells(values[:50]))):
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
        sheet.cells.append(
            as_cells(values.to_numpy() if plain else values.to_numpy(object, na_value=None))
        )
    return sheet


def _zone_name(times: Any) -> str:
    """A name that pandas reads again, or else the last offset."""
    name = getattr(times.dt.tz, "key", None) or getattr(times.dt.tz, "zone", None)
    return name or (times.max().isoformat()[-6:] if times.notna().any() else "UTC")
