"""A column of cells is an array of numbers, of datetime64, or of stripped text."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings
MISSING = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "n.a",
        "nan",
        "-nan",
        "nat",
        "<na>",
        "null",
        "none",
        "nil",
        "missing",
        "?",
        ".",
        "..",
        "...",
        ":",
        "-",
        "--",
        "---",
        "–",
        "—",
        "\\n",
        "#n/a",
        "#na",
        "#n/a n/a",
        "#nv",
        "#null!",
        "#div/0!",
        "#value!",
        "#num!",
        "#ref!",
    ]
)
_SAMPLE = 200

Place = Callable[[int], str]  # from a row to "file, line 7"


def is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "T"


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def as_cells(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufMm":
        if values.dtype.kind == "m":
            return values / np.timedelta64(1, "s")
        return values.astype({"b": "i1", "M": "M8[us]"}.get(values.dtype.kind, values.dtype))
    if all(value is None or isinstance(value, float) for value in values):
        return np.array(values, float)
    if all(isinstance(value, Real) and abs(float(str(value * 1))) < 2**53 for value in values):
        return np.array(values, float)
    return stripped(
        ["" if x is None else x.decode() if isinstance(x, bytes) else x for x in values]
    )


def stripped(texts: Iterable[Any]) -> np.ndarray:
    return np.strings.strip(np.array(list(map(str, texts)), TEXT))


def as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "f":
        return each(lambda x: "" if x != x else repr(x).removesuffix(".0"), cells, TEXT)
    return cells if is_text(cells) else cells.astype(str).astype(TEXT)


def label(cell: str) -> str | None:
    """One spelling for 1 and 1.0."""
    return None if is_missing(cell) else re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", cell)


def each(function: Callable[[Any], Any], cells: np.ndarray, dtype: Any) -> np.ndarray:
    """The function of each cell. Cells repeat a great deal, so recent results are kept."""
    return np.fromiter(map(lru_cache(1 << 16)(function), cells.tolist()), dtype, len(cells))


def sample(cells: np.ndarray) -> list[str]:
    """Cells that are not missing, from all along the column."""
    for step in max(len(cells) // _SAMPLE, 1), 1:
        found = [x for x in as_text(cells[::step]).tolist() if not is_missing(x)]
        if len(found) > _SAMPLE // 10:
            break
    return found[:: max(len(found) // _SAMPLE, 1)]


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    passed = [bool(test(cell)) for cell in cells]
    return 2 * sum(passed) > len(passed)


def coded(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A number for each cell in order of first appearance, and the cells that they stand for."""
    codes: dict[str, int] = {}
    return each(lambda x: codes.setdefault(x, len(codes)), as_text(cells), np.int64), list(codes)
