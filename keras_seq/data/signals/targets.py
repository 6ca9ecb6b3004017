"""Reads targets, and decides whether they belong to sequences or to steps."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import Records
from keras_seq.data.series.loading import sort_records
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.tables.cells import TEXT, Place, is_text, map_cells
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

# 1.0 and 1.0000000e+00, as pandas and MATLAB write the label 1. 1.000 may be a thousand.
_WHOLE = re.compile(r"-?\d+\.(0{1,2}|0{4,})|-?\d\.\d+[eE]\+0+\d")
_QUANTITY = re.compile(r"[.,]\d|\d[\s']\d{3}")  # a fraction, or thousands that are set apart
_NO_LABEL = {"?", "#N/A", "NaN", "nan", "<NA>"}
MAYBE_LABEL = {"NA", "N/A", "null", "NULL"}  # among words, but not among numbers


def spell_label(cell: str) -> str:
    if _WHOLE.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return "" if cell in _NO_LABEL else unicodedata.normalize("NFC", cell)


def read_targets(table: Table, records: Records, column: str, mode: str | None) -> np.ndarray:
    """One for each row of `records`: float64 with NaN, or labels with None."""
    cells = table[column]
    if is_text(cells):
        sample = map(spell_label, table.sample(column))
        has_fractions = table.is_numeric(column) and any(map(_QUANTITY.search, sample))
    else:
        has_fractions = cells.dtype.kind == "f" and bool(
            ((cells % 1 > 0) | (cells.abs() > 2**53)).any()
        )
    if mode == "regress" or (has_fractions and not mode):
        return records.numbers(column)
    if cells.dtype.kind in "iuf" and not has_fractions:
        numbers = records.numbers(column)
        whole = np.nan_to_num(numbers).astype(np.int64).astype(object)
        return np.where(np.isnan(numbers), np.array(None), whole)
    missing = MAYBE_LABEL if table.sample(column) and table.is_numeric(column) else ()
    spelled = map_cells(lambda x: "" if x in missing else spell_label(x), cells, TEXT)
    table.frame[column] = spelled.array
    labels = records.texts(column)
    for label in sorted(MAYBE_LABEL.intersection(labels)):
        warn(
            f"{table.name}: {label!r} is read as a class. If it means missing, add it to "
            "missing_values."
        )
    warn_of_lookalikes(table.name, "labels", pd.unique(labels))
    return labels


def parse_targets(name: str, cells: pd.Series, unit: str, reading: SignalReading) -> np.ndarray:
    """As `read_targets`, for a lone column whose index holds the lines."""
    table = Table(name, cells.to_frame("target"), unit)
    return read_targets(table, as_records(table, reading), "target", reading.mode)


def as_records(table: Table, reading: SignalReading) -> Records:
    """The rows in their order, to be parsed as `decimal` and `missing_values` say."""
    return sort_records(table, [], None, reading, {}, repeats=True)


def require_targets(targets: np.ndarray, place: Place) -> list[Any]:
    for row in np.flatnonzero(pd.isna(targets))[:1]:
        raise InputError(
            f"{place(row)}: this sequence has no target. Fill it in, or remove the sequence."
        )
    return targets.tolist()


def assign_targets(
    targets: np.ndarray, bounds: np.ndarray, place: Place, per_step: bool | None
) -> tuple[list[Any], bool]:
    """From a target for each row, those of the sequences, and whether they are per step."""
    firsts, changes = find_changes(targets, bounds)
    if per_step is None:
        per_step = 2 * len(changes) > len(firsts)
    if per_step and not pd.isna(targets).all():
        return np.split(targets, bounds[1:-1]), True
    for row, first in changes[:1]:
        this, other = targets[[row, first]].tolist()
        raise InputError(
            f"{place(row)}: this sequence has two labels, {this!r:.60} here and "
            f"{other!r:.60} in {place(first).rpartition(', ')[2]}. Correct one. If the "
            "rows are of two sequences, set id_column. If each step has its own target, set "
            "per_step to True."
        )
    return require_targets(targets[firsts], lambda at: place(firsts[at])), False


def find_changes(cells: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Each sequence's first filled row and, of those that have one, a row that differs from it."""
    codes = pd.factorize(cells)[0]
    sequences = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    firsts, filled = bounds[:-1].copy(), np.flatnonzero(codes >= 0)
    present, at = np.unique(sequences[filled], return_index=True)
    firsts[present] = filled[at]
    differs = filled[codes[filled] != codes[firsts][sequences[filled]]]
    changing, at = np.unique(sequences[differs], return_index=True)
    return firsts, list(zip(differs[at], firsts[changing], strict=True))
