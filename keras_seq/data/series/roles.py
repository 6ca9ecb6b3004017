"""Finds the columns that tell series apart, count periods or merely number the rows."""

import re

import numpy as np

from keras_seq.data.series import names
from keras_seq.data.series.cells import canonical, coded, mostly, sample
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.sheet import Sheet


def find_id_column(sheet: Sheet, columns: list[str]) -> str | None:
    """One with a usual name, whose values repeat."""
    keys = {names.key(x): x for x in columns}
    for column in (keys[x] for x in names.ID if x in keys and len(columns) > 1):
        if len(sheet.parts) <= len(coded(sheet[column])[1]) < len(sheet) and _labels(sheet[column]):
            return column
    return None


def likely_id_column(sheet: Sheet, columns: list[str], times: np.ndarray) -> str | None:
    """One with just enough values to tell apart the rows of each time."""
    most = min(2 * np.unique(times, return_counts=True)[1].max(), len(sheet) / 2)
    for column in columns:
        if names.key(column) not in names.PERIOD and _labels(sheet[column]):
            codes, labels = coded(sheet[column])
            if len(labels) <= most and _tell_apart(codes, times):
                return column
    return None


def find_periods(sheet: Sheet, columns: list[str], series: np.ndarray, repeats: bool) -> list[str]:
    """A column such as day or step holds the times, unless it goes round in a cycle."""
    keys = {names.key(x): x for x in columns}
    for column in (keys[x] for x in names.PERIOD if x in keys and len(columns) > 1):
        if mostly(is_number, sample(sheet[column])):
            times = coded(sheet[column])[0]
            if repeats or _tell_apart(series, times) or likely_id_column(sheet, columns, times):
                return [column]
    return []


def counts_rows(sheet: Sheet, column: str) -> bool:
    unnamed = column == "0" == sheet.columns[0] and sheet.separator is not None
    if not unnamed and names.key(column) not in names.COUNTER:
        return False
    if not np.strings.isdecimal(cells := canonical(sheet[column])).all():
        return False
    # Rows may have been moved or dropped, and each file or series may count from the start.
    values = cells.astype(float)
    steps, restarts = np.diff(values), values[1:] <= 1
    if not sheet.named:
        return len(values) > 2 and bool((steps == 1).any() and ((steps == 1) | restarts).all())
    steps = np.diff(np.sort(values)) if _tell_apart(values) else steps[~restarts]
    return (
        (unnamed and "1" not in sheet.columns)
        or bool((steps == 1).sum() > 0.9 * len(steps))
        or len(values) == 1
    )


def _labels(cells: np.ndarray) -> bool:
    return not mostly(re.compile(r"-?\d*[.,]0*[1-9]\d*").fullmatch, sample(cells))


def _tell_apart(*keys: np.ndarray) -> bool:
    order = np.lexsort(keys)
    return bool(np.any([x[order][1:] != x[order][:-1] for x in keys], axis=0).all())
