"""Operations on a column: a pandas Series of numbers, of datetimes or of stripped text."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_string_dtype

TEXT = pd.ArrowDtype(pa.large_string())  # a third of the memory of Python's strings

Place = Callable[[int], str]  # from a row's position to "file, line 7"

_MISSING = re.compile(
    "(?i)[-\u2013\u2014.:?]{0,3}|: [a-z]{1,2}|"
    r"#?n[/.]?a\.?|#nv|-?nan|nat|<na>|null|none|nil|missing|\\n|#(null|div/0|value|num|ref)!|#name\?"
)
_SAMPLE = 200
_SLICE = 1 << 17


def is_text(cells: pd.Series) -> bool:
    return bool(cells.dtype == TEXT)


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def match_cells(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which texts match the whole pattern."""
    return np.asarray(pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$"), bool)


def strip_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Through Arrow, since pandas takes long over each column, and there may be thousands."""
    stripped = (pc.utf8_trim_whitespace(pa.array(cells.array)) for _, cells in frame.items())
    columns = dict(zip(frame.columns, map(pd.arrays.ArrowExtensionArray, stripped), strict=True))
    return pd.DataFrame(columns, frame.index, copy=False)


def cast_cells(cells: pd.Series, dtype: str) -> np.ndarray | None:
    """Arrow's parser, which is fast and rounds exactly. None unless every text is plain."""
    values = np.empty(len(cells), dtype)
    try:
        for rows in slices(cells):
            values[rows] = pa.array(cells.iloc[rows]).cast(pa.from_numpy_dtype(values.dtype))
    except pa.ArrowInvalid:
        return None
    return values


def as_cells(values: Any) -> pd.Series:
    """A column from a Series, an array or a list of anything. A duration becomes seconds."""
    if isinstance(values, pd.Series):
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if getattr(values.dtype, "storage", "") == "pyarrow" and is_string_dtype(values.dtype):
            return values.astype(TEXT).fillna("").str.strip().reset_index(drop=True)
        if isinstance(values.dtype, pd.DatetimeTZDtype):
            return values.reset_index(drop=True)
        plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        values = values.to_numpy() if plain else values.to_numpy(object, na_value=None)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind == "m":
        # NumPy cannot divide months or years by seconds, but casts them by their mean length.
        by_month = np.datetime_data(values.dtype)[0] in ("M", "Y")
        values = (values.astype("m8[us]") if by_month else values) / np.timedelta64(1, "s")
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
        dtype = {"b": "i1", "M": "M8[us]", "f": "f8"}.get(values.dtype.kind, values.dtype)
        return pd.Series(values.astype(dtype))
    if all(map(_fits_float, values)):
        return pd.Series(np.array(values, float))
    texts = (
        b"" if x is None else x if isinstance(x, bytes) else str(x).encode(errors="replace")
        for x in values
    )
    return pd.Series([x.decode(errors="replace").strip() for x in texts], dtype=TEXT)


def _fits_float(value: Any) -> bool:
    whole = isinstance(value, int | np.integer) and abs(int(value)) < 2**53
    return whole or value is None or isinstance(value, float | np.floating | Decimal)


def _spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else str(value).removesuffix(".0")


def factorize(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, and the distinct cells as text, in order of first appearance."""
    codes, numbers = np.empty(len(cells), np.int32), dict[str, int]()
    for rows in slices(cells):
        own, distinct = pd.factorize(cells.iloc[rows], use_na_sentinel=False)
        texts = map(_spell, distinct.tolist())
        codes[rows] = np.array([numbers.setdefault(x, len(numbers)) for x in texts])[own]
    return codes, list(numbers)


def map_cells(function: Callable[[str], Any], cells: pd.Series, dtype: Any) -> Any:
    """Call the function once for each distinct cell. `TEXT` gives a new Series, others an array."""
    codes, distinct = factorize(cells)
    results = list(map(function, distinct))
    if dtype is TEXT:
        return pd.Series(pd.array(results, TEXT).take(codes))
    return np.array(results, dtype)[codes]


def as_text(cells: pd.Series) -> pd.Series:
    return cells if is_text(cells) else map_cells(str, cells, TEXT).set_axis(cells.index)


def concat_cells(*pieces: pd.Series | str) -> pd.Series:
    """Row by row. Before pandas 3, `+` cannot join a column of `TEXT` and a string."""
    arrays = [
        pa.scalar(x, pa.large_string()) if isinstance(x, str) else pa.array(x)
        for x in (*pieces, "")
    ]
    return pd.Series(pc.binary_join_element_wise(*arrays), dtype=TEXT)


def slices(cells: pd.Series) -> Iterator[slice]:
    """So that the temporary values of a long column take little memory."""
    return (slice(start, start + _SLICE) for start in range(0, len(cells), _SLICE))


def normalize_label(cell: str) -> str:
    """Spells 1 and 1.0 alike, and a missing value as an empty string."""
    return "" if is_missing(cell) else re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", cell)


def sample_cells(cells: pd.Series) -> list[str]:
    """About 200 cells that are not missing, as text, spread over the whole column."""
    for stride in max(len(cells) // _SAMPLE, 1), 1:
        if is_text(cells) and stride > 1:  # to take rows, Arrow would first join all its chunks
            array = pa.array(cells)
            present = [
                y for x in range(0, len(cells), stride) if not is_missing(y := array[x].as_py())
            ]
        else:
            some = cells.iloc[::stride]
            some = some[~match_cells(some, _MISSING.pattern)] if is_text(some) else some.dropna()
            present = list(map(_spell, some.iloc[:: max(len(some) // _SAMPLE, 1)].tolist()))
        if len(present) > _SAMPLE // 10 or stride == 1:
            break
    return present
