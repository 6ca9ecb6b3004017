"""Finds the inputs and the targets in NumPy's files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_seq.data.io import files
from keras_seq.data.io.arrays import read_arrays
from keras_seq.data.io.lines import peek_lines, read_blocks
from keras_seq.data.signals.columns import find_target, make_kind, require_target
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.targets import parse_targets
from keras_seq.data.tables.cells import as_cells
from keras_seq.data.tables.reading import read_text_chunks
from keras_seq.data.tables.table import MAX_CELLS, join_chunks
from keras_seq.errors import InputError

ENDINGS = ".npy", ".npz"
_INPUTS = re.compile("(?i)(?<![a-z])(x|inputs?|data|signals?|features|arr_0)(?![a-z])")
_TARGETS = re.compile("(?i)(?<![a-z])(y|labels?|targets?|classes|arr_1)(?![a-z])")


def load_arrays(name: str, stream: IO[bytes]) -> dict[str, np.ndarray]:
    raw = b"".join(files.read_pieces(name, stream, 8 * MAX_CELLS, "Use a part of it."))
    return read_arrays(name, raw, 8 * MAX_CELLS)


def choose_arrays(
    name: str, arrays: dict[str, np.ndarray], reading: SignalReading, labelled: bool
) -> tuple[np.ndarray, Any, Any]:
    """The inputs, the targets and the groups. The last two may be None."""
    named = reading.target, reading.group_column
    target, group = (str(x) if str(x) in arrays else None for x in named)
    targets = [target] if target else list(filter(_TARGETS.search, arrays))
    others = [x for x in arrays if x not in (*targets, group)]
    inputs = list(filter(_INPUTS.search, others)) or others
    if len(inputs) != 1 or (labelled and len(arrays) > 1 and len(targets) != 1):
        raise InputError(
            f"{name} has the arrays {list(arrays)!r:.200}. Save one of inputs and one of targets, "
            "as with numpy.savez(file, X=inputs, y=targets), and any test data in its own file."
        )
    return arrays[inputs[0]], arrays[targets[0]] if targets else None, arrays.get(group or "?")


def find_targets_file(name: str) -> Path:
    """The file beside X_train.npy that has a name such as y_train.npy or labels_train.csv."""
    path = Path(name)
    wanted = {_INPUTS.sub("*", stem := _stem(path)), f"{stem}_*"}
    beside = sorted(x for x in path.parent.iterdir() if x != path) if path.is_file() else []
    found = [x for x in beside if _TARGETS.sub("*", _stem(x)) in wanted and _TARGETS.search(x.name)]
    if len(found) != 1:
        raise InputError(
            f"{name} needs one file of targets beside it, and has {len(found)}. Name the two like "
            "X_train.npy and y_train.npy or y_train.csv, or save both arrays with numpy.savez."
        )
    return found[0]


def _stem(path: Path) -> str:
    return files.uncompressed_name(path.name).stem


def find_inputs_file(names: list[str]) -> str | None:
    """In a folder or an archive of just inputs and their targets, the first."""
    inputs = [x for x in names if not _TARGETS.search(_stem(Path(x)))]
    is_pair = len(names) == 2 and len(inputs) == 1 and files.file_ending(inputs[0]) == ".npy"
    return inputs[0] if is_pair else None


def load_targets(name: str, stream: IO[bytes], reading: SignalReading) -> np.ndarray:
    """An array, a file with a target on each line, or a table with a column of them."""
    if files.file_ending(name) == ".npy":
        return next(iter(load_arrays(name, stream).values()))
    head, blocks = peek_lines(read_blocks(name, stream, reading.encoding))
    first = next((line.strip('" ') for _, line in head if line.strip()), "")
    header = bool(find_target([first])) or (None if re.search("[,;\t]", first) else False)
    kind = replace(make_kind(reading, None), readings=False)  # a label may have a blank in it
    table = join_chunks(read_text_chunks(name, blocks, header, kind))
    if len(table.columns) == 1:
        column = table.columns[0]
    elif reading.target is None:
        column = require_target(table, find_target(table.columns))
    else:
        column = table.column(reading.target, "target")
    cells = as_cells(table[column]).set_axis(table.frame.index)
    is_blank_line = (cells == "") & (len(table.columns) == 1)
    if is_blank_line.all():
        raise InputError(f"{name} has no targets. Give one on each line.")
    return parse_targets(name, cells[~is_blank_line], "line", reading)
