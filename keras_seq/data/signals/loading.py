"""Chooses the reader for a source, and checks what every format must give."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from keras_seq.data.io import files
from keras_seq.data.io.lines import peek_lines, read_blocks, read_lines
from keras_seq.data.series.sources import read_file, read_readings
from keras_seq.data.signals import numpy_files
from keras_seq.data.signals.columns import make_kind, match_channels
from keras_seq.data.signals.long import read_long
from keras_seq.data.signals.memory import read_memory, split_pairs
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals
from keras_seq.data.signals.ts import read_ts
from keras_seq.data.signals.wide import is_wide, read_wide
from keras_seq.data.tables.cells import as_cells, as_text
from keras_seq.data.tables.numbers import parse_number
from keras_seq.data.tables.table import MAX_CELLS, Table
from keras_seq.errors import InputError

MAX_VALUE = 1e30  # a model computes in float32


def read_signals(
    source: Any,
    reading: SignalReading | None = None,
    *,
    labelled: bool = True,
    channels: Sequence[str] | None = None,
    name: str | None = None,
) -> Signals:
    """Read a path, an open stream, a DataFrame, (array, target) pairs or (inputs, targets).

    Without `labelled`, targets are not read, and arrays may come alone. `channels` are those of a
    trained model, which the data must have. `name` stands for a stream or a list in messages.
    """
    reader = _Reader(reading or SignalReading(), labelled, channels)
    signals = reader.read(source, name)
    for place, values in zip(signals.places, signals.values, strict=True):
        if np.isnan(values).all():
            raise InputError(f"{place}: this sequence has no values. Fill it in, or remove it.")
        if (np.abs(values) > MAX_VALUE).any():
            raise InputError(
                f"{place}: this sequence has a value that is infinite or past {MAX_VALUE:g}. "
                "Correct it or, if it means missing, add it to missing_values."
            )
    if labelled and reader.reading.per_step and not signals.per_step:
        raise InputError(
            f"{signals.name} has one target for each sequence, and per_step needs one for each "
            "step. Give a table with a target on every row, or leave per_step out."
        )
    if labelled and not channels and reader.reading.group_column is not None and not signals.groups:
        raise InputError(
            f"{signals.name} has no column {reader.reading.group_column!r}. Give a table, or a "
            ".npz file with an array of that name, or leave group_column out."
        )
    return signals if labelled else replace(signals, per_step=bool(reader.reading.per_step))


class _Reader:
    def __init__(
        self, reading: SignalReading, labelled: bool, channels: Sequence[str] | None
    ) -> None:
        self.reading, self._labelled, self._channels = reading, labelled, channels
        self._kind = make_kind(reading, channels)

    def read(self, source: Any, name: str | None) -> Signals:
        if hasattr(source, "read"):
            if isinstance(content := source.read(), str):
                content = content.encode(self.reading.encoding, "replace")
            return self._read_file(name or "the text", io.BytesIO(content))
        if isinstance(source, str | os.PathLike):
            return self._read_path(source)
        is_records = isinstance(source, list) and source and isinstance(source[0], Mapping)
        if is_records or isinstance(source, pd.DataFrame | Mapping):
            return self._read_table(read_readings(source, self.reading, self._kind, name))
        inputs, targets = split_pairs(source, self._labelled)
        if isinstance(inputs, str | os.PathLike):
            with files.open_single_file(inputs) as (name, stream):
                return self._read_numpy(name, stream, targets)
        return self._read_arrays(name or "the data", inputs, targets)

    def _read_path(self, source: str | os.PathLike[str]) -> Signals:
        path = files.require_path(source)
        if len(names := files.list_data_files(path)) == 1:
            with files.open_single_file(path) as (name, stream):
                return self._read_file(name, stream)
        if inputs := numpy_files.find_inputs_file(names):
            arrays: dict[str, np.ndarray] = {}
            for name, stream in files.open_files(path):
                if name == inputs:
                    arrays["X"] = next(iter(numpy_files.load_arrays(name, stream).values()))
                elif name in names:
                    arrays["y"] = numpy_files.load_targets(name, stream, self.reading)
            return self._read_arrays(inputs, arrays["X"], arrays["y"])
        if any(files.file_ending(x) == ".ts" for x in names):
            raise InputError(
                f"{path} holds {len(names):,} files. Give the .ts file to train on, and set test "
                "to the one to test on."
            )
        return self._read_table(read_readings(path, self.reading, self._kind, None))

    def _read_file(self, name: str, stream: IO[bytes]) -> Signals:
        if (ending := files.file_ending(name)) in numpy_files.ENDINGS:
            return self._read_numpy(name, stream, None)
        if ending not in files.TABLE_ENDINGS | {".ts"}:  # only its first lines tell
            remedy = "Give it the ending .csv or .ts."
            raw = b"".join(files.read_pieces(name, stream, MAX_CELLS, remedy))
            head, _ = peek_lines(read_blocks(name, io.BytesIO(raw), self.reading.encoding))
            ending = ".ts" if any(x.strip().lower() == "@data" for _, x in head) else ending
            stream = io.BytesIO(raw)
        if ending != ".ts":
            return self._read_table(read_file(name, stream, self.reading, self._kind))
        lines = read_lines(name, stream, self.reading.encoding)
        return self._select(read_ts(name, lines, self.reading, self._labelled))

    def _read_table(self, table: Table) -> Signals:
        arguments = table, self.reading, self._labelled, self._channels
        return self._select(read_wide(*arguments)) if is_wide(*arguments) else read_long(*arguments)

    def _read_numpy(self, name: str, stream: IO[bytes], given: Any) -> Signals:
        """`given` are the targets, or their file."""
        arrays = numpy_files.load_arrays(name, stream)
        inputs, own, groups = numpy_files.choose_arrays(name, arrays, self.reading, self._labelled)
        targets = own if given is None else given
        if self._labelled and targets is None:
            targets = numpy_files.find_targets_file(name)
        if isinstance(targets, str | os.PathLike):
            with files.open_single_file(targets) as file:
                targets = numpy_files.load_targets(*file, self.reading)
        signals = self._read_arrays(name, inputs, targets)
        if groups is None:
            return signals
        if groups.shape != (len(signals),):
            raise InputError(
                f"{name} has groups of shape {groups.shape}. Give one for each sequence."
            )
        return replace(signals, groups=as_text(as_cells(groups)).tolist())

    def _read_arrays(self, name: str, inputs: Any, targets: Any) -> Signals:
        if self._labelled and targets is None:
            raise InputError(
                f"{name} has no targets. Give (array, target) pairs, or a tuple (inputs, targets)."
            )
        targets = targets if self._labelled else None
        return self._select(read_memory(name, inputs, targets, self.reading, self._channels))

    def _select(self, signals: Signals) -> Signals:
        """Keep the wanted channels, and blank what stands for a missing value."""
        own, chosen = signals.channels, self.reading.channels
        if self._channels:
            named = not own[0].isdecimal()
            used = match_channels(signals.places[0], own, named, self._channels, bool(chosen))
        else:
            table = Table(signals.name, pd.DataFrame(columns=own))
            used = list(dict.fromkeys(table.column(x, "channels") for x in chosen or ())) or own
        values = signals.values
        if used != own:
            positions = [own.index(x) for x in used]
            values = [x[:, positions] for x in values]
        codes = [parse_number(str(x), ".") for x in self.reading.missing_values or ()]
        if numbers := [x for x in codes if x is not None]:
            values = [np.where(np.isin(x, numbers), np.nan, x) for x in values]
        return replace(signals, channels=list(self._channels or used), values=values)
