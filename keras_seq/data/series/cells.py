"""Columns of cells, and numbers as people write them, with either decimal mark.

A column is an array of numbers, of datetime64, or of stripped text.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from keras_seq.errors import InputError

TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings
_MISSING = re.compile(
    r"[-\u2013\u2014.:?]{0,3}|#?n[/.]?a\.?|#nv|-?nan|nat|<na>|null|none|nil|missing|\\n"
    r"|#(null|div/0|value|num|ref)!|#name\?",
    re.IGNORECASE,
)
_SAMPLE = 200
_SECOND = np.timedelta64(1, "s")

Place = Callable[[int], str]  # from a row to "file, line 7"

_UNIT = re.compile(
    r"\s*(?:(?:US|[RAC])?\$|[%£¥€¢₹₩₽₺₪₫₴฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč)\s*"
)
_TO_ASCII = str.maketrans("\u2212\u2013\u2019'", "--  ")
_FORMATS = {
    mark: re.compile(
        rf"([-+]?) ?(\d*|[1-9]\d{{0,2}}(?:[ {other}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:[ed]([-+]?\d+))?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_MAX_CHARACTERS = 400
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("inf", "infinity", "∞"), math.inf)


def is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "T"


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def as_cells(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufMm":
        if values.dtype.kind == "m":
            # NumPy cannot divide months or years by seconds, but casts them by their mean length.
            by_month = np.datetime_data(values.dtype)[0] in ("M", "Y")
            return (values.astype("m8[us]") if by_month else values) / _SECOND
        return values.astype({"b": "i1", "M": "M8[us]"}.get(values.dtype.kind, values.dtype))
    if all(map(_fits_float, values)):
        return np.array(values, float)
    texts = (
        b"" if x is None else x if type(x) is bytes else str(x).encode(errors="replace")
        for x in values
    )
    return np.strings.strip(np.array([x.decode(errors="replace") for x in texts], TEXT))


def _fits_float(value: Any) -> bool:
    whole = isinstance(value, int | np.integer) and abs(int(value)) < 2**53
    return whole or value is None or isinstance(value, float | np.floating | Decimal)


def as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind == "f":
        return map_cells(lambda x: "" if x != x else repr(x).removesuffix(".0"), cells, TEXT)
    return cells if is_text(cells) else cells.astype(str).astype(TEXT)


def normalize_label(cell: str) -> str | None:
    """Spells 1 and 1.0 alike. None for a missing value."""
    return None if is_missing(cell) else re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", cell)


def map_cells(function: Callable[[Any], Any], cells: np.ndarray, dtype: Any) -> np.ndarray:
    """Apply the function to each cell. Cells often repeat, so results are cached."""
    results = map(lru_cache(1 << 16)(function), cells.tolist())
    return np.array(list(results), dtype)  # numpy.fromiter corrupts long strings


def sample_cells(cells: np.ndarray) -> list[str]:
    """About 200 cells that are not missing, spread over the whole column."""
    if cells.dtype.kind == "f":
        cells = cells[~np.isnan(cells)]
    for stride in max(len(cells) // _SAMPLE, 1), 1:
        present = [x for x in as_text(cells[::stride]).tolist() if not is_missing(x)]
        if len(present) > _SAMPLE // 10:
            break
    return present[:: max(len(present) // _SAMPLE, 1)]


def normalize_labels(cells: np.ndarray) -> np.ndarray:
    return map_cells(lambda x: normalize_label(x) or "", as_text(cells), TEXT)


def factorize(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Like `pandas.factorize`: a code for each cell, and the distinct cells in order."""
    codes: dict[str, int] = {}
    numbers = map_cells(lambda x: codes.setdefault(x, len(codes)), as_text(cells), np.int64)
    return numbers, list(codes)


def parse_number(cell: str, mark: str) -> float | None:
    """NaN for a missing value, and None for text."""
    if is_missing(cell) or len(cell) > _MAX_CHARACTERS:
        return math.nan if is_missing(cell) else None
    if re.search("[¹²³⁰-⁹]", cell):  # a footnote or a power, which would pass for a digit
        return None
    text = _UNIT.sub("", unicodedata.normalize("NFKC", cell).translate(_TO_ASCII)).strip()
    if text.endswith((")", "-")):  # as accountants write a loss
        text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if not (match := _FORMATS[mark].fullmatch(text)) or not (match[2] or match[3]):
        return _WORDS.get(text.lower().lstrip("+-"))
    sign, whole, fraction, exponent = match.groups("0")
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}e{exponent}")


def is_number(cell: str) -> bool:
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in _FORMATS)


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    lead = sum(
        (parse_number(x, ".") is not None) - (parse_number(x, ",") is not None) for x in marked
    )
    return None if lead == 0 else "." if lead > 0 else ","


def read_numbers(cells: np.ndarray, mark: str | None, place: Place, column: str) -> np.ndarray:
    """Parse a column. If `mark` is unknown, an ambiguous number such as 1,234 is an error."""
    values = cells.astype(float) if cells.dtype.kind in "iuf" else _parse_plain(cells, mark)
    if values is None:
        cells = as_text(cells)
        mark = mark or detect_decimal_mark(set(cells.tolist()))

        def value(cell: str) -> float:
            parsed = parse_number(cell, mark or ".")
            ambiguous = not mark and not is_missing(cell) and parsed != parse_number(cell, ",")
            return math.inf if parsed is None or ambiguous else parsed

        values = map_cells(value, cells, float)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        cell = str(cells[row])
        readings = {parse_number(cell, x) for x in _FORMATS} - {None}
        if not readings or math.inf in readings or -math.inf in readings:
            fault = "is not a finite number. Correct it, or leave the cell empty if it is missing."
        elif mark:
            fault = f"is not a number if the decimal mark is {mark!r}. Correct it, or set decimal."
        else:
            fault = "may have a decimal mark or a thousands separator. Set decimal to '.' or ','."
        raise InputError(f"{place(row)}, column {column!r}: {cell!r:.60} {fault}")
    return values


def _parse_plain(cells: np.ndarray, mark: str | None) -> np.ndarray | None:
    """A fast path through NumPy for a column of plain numbers. Else None."""
    foreign = {".": "_", ",": "_.", None: "_.,"}[mark]  # Python takes 1_2 for 12
    if is_text(cells) and not any((np.strings.find(cells, x) >= 0).any() for x in foreign):
        cells = np.strings.replace(cells, ",", ".") if mark == "," else cells
        filled = np.where((cells == "") | (cells == "NA"), np.array("nan", TEXT), cells)
        with suppress(ValueError), np.errstate(over="ignore"):
            return filled.astype(float)
    return None
