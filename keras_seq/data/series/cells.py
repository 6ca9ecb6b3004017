"""A column of cells is an array of numbers, of datetime64, or of stripped text."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings
_MISSING = re.compile(
    r"[-\u2013\u2014.:?]{0,3}|#?n[/.]?a\.?|#nv|-?nan|nat|<na>|null|none|nil|missing|\\n"
    r"|#(null|div/0|value|num|ref)!|#name\?",
    re.IGNORECASE,
)
_SAMPLE = 200
_SECOND = np.timedelta64(1, "s")

Place = Callable[[int], str]  # from a row to "file, line 7"


def is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "T"


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def as_cells(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufMm":
        if values.dtype.kind == "m":
            return values.astype("m8[us]") / _SECOND if _of_months(values) else values / _SECOND
        return values.astype({"b": "i1", "M": "M8[us]"}.get(values.dtype.kind, values.dtype))
    if all(map(_fits_float, values)):
        return np.array(values, float)
    texts = (
        b"" if x is None else x if type(x) is bytes else str(x).encode(errors="replace")
        for x in values
    )
    return np.strings.strip(np.array([x.decode(errors="replace") for x in texts], TEXT))


def _of_months(durations: np.ndarray) -> bool:
    """Or of years. NumPy divides neither by seconds, and casts them by their mean length."""
    return np.datetime_data(durations.dtype)[0] in ("M", "Y")


def _fits_float(value: Any) -> bool:
    whole = isinstance(value, int | np.integer) and abs(int(value)) < 2**53
    return whole or value is None or isinstance(value, float | np.floating | Decimal)


def as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "f":
        return each(lambda x: "" if x != x else repr(x).removesuffix(".0"), cells, TEXT)
    return cells if is_text(cells) else cells.astype(str).astype(TEXT)


def label(cell: str) -> str | None:
    """One spelling for 1 and 1.0."""
    return None if is_missing(cell) else re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", cell)


def each(function: Callable[[Any], Any], cells: np.ndarray, dtype: Any) -> np.ndarray:
    """The function of each cell. Cells repeat a great deal, so recent results are kept."""
    results = map(lru_cache(1 << 16)(function), cells.tolist())
    return np.array(list(results), dtype)  # numpy.fromiter corrupts long strings


def sample(cells: np.ndarray) -> list[str]:
    """Cells that are not missing, from all along the column."""
    if cells.dtype.kind == "f":
        cells = cells[~np.isnan(cells)]
    for step in max(len(cells) // _SAMPLE, 1), 1:
        found = [x for x in as_text(cells[::step]).tolist() if not is_missing(x)]
        if len(found) > _SAMPLE // 10:
            break
    return found[:: max(len(found) // _SAMPLE, 1)]


def canonical(cells: np.ndarray) -> np.ndarray:
    return each(lambda x: label(x) or "", as_text(cells), TEXT)


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    passed = [bool(test(cell)) for cell in cells]
    return 2 * sum(passed) > len(passed)


def coded(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A number for each cell in order of first appearance, and the cells that they stand for."""
    codes: dict[str, int] = {}
    return each(lambda x: codes.setdefault(x, len(codes)), as_text(cells), np.int64), list(codes)
