"""Parses numbers as people write them, with either decimal mark."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.tables.cells import (
    Place,
    as_text,
    cast_cells,
    is_missing,
    map_cells,
    match_cells,
    slices,
)
from keras_seq.errors import InputError

_UNIT = r"(?:US|[RAC])?\$|[%£¥€¢₹₩₽₺₪₫₴฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč|°[CF]?"
# A currency or a unit, or a sign for an estimate or a footnote. Between digits it is none of them.
_DECORATION = re.compile(rf"\s*(?:{_UNIT}|[*†‡~≈]+|#$)\s*")
_BETWEEN_DIGITS = re.compile(rf"\d[\s.,]*(?:{_DECORATION.pattern})+[.,]?\d")
# A bound such as <0.5, or a flag or a unit in letters, which may change what the number means.
_REMARK = re.compile(r"([<>≤≥]=?|#) ?(.*)|(.*\d) ?([^\W\d_¹²³⁰-⁹]+(?:/\w+)?|[(\[]\w{1,3}[)\]])")
_MAGNITUDE = re.compile("(?i)[kmbgt]|m[nm]|mi[lo]|mr?d|tn|tsd|(m|b|tr)illions?|thousands?")
_FLAG = re.compile("[bcdefnpruz]{1,2}")  # as in European statistics
_POWERS = {"": 0, "k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_TO_ASCII = str.maketrans("\u2212\u2013\u2019'", "--  ")
_FORMATS = {
    mark: re.compile(
        rf"([-+]?) ?(\d*|[1-9]\d{{0,2}}(?:[ {other}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:[eEdD]([-+]?\d+))?([kKMB]|bn|)"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(r"-?\d{1,99}(\.\d+)?")
_CODE = re.compile(r"\d\d?[kKMB]")  # as likely the name of a class, like 2B or 3M
_MAX_CHARACTERS = 400
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("inf", "infinity", "∞"), math.inf)


def parse_number(cell: str, mark: str) -> float | None:
    """NaN for a missing value, and None for text."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    if is_missing(cell) or len(cell) > _MAX_CHARACTERS:
        return math.nan if is_missing(cell) else None
    text = unicodedata.normalize("NFKC", cell).translate(_TO_ASCII)
    if re.search("[¹²³⁰-⁹]", cell) or _BETWEEN_DIGITS.search(text):  # ² would pass for a digit
        return None
    if (text := _DECORATION.sub("", text).strip()).endswith((")", "-")):  # an accountant's loss
        text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if not (match := _FORMATS[mark].fullmatch(text)) or not (match[2] or match[3]):
        return _WORDS.get(text.lower().lstrip("+-"))
    sign, whole, fraction, exponent, suffix = match.groups("0")
    digits = "".join(filter(str.isdigit, whole))
    return float(f"{sign}{digits}.{fraction}e{int(exponent) + _POWERS[suffix]}")


def is_number(cell: str) -> bool:
    """Whether the cell is meant as a number, even if `read_numbers` would refuse it."""
    if is_missing(cell) or len(cell) > _MAX_CHARACTERS or _CODE.fullmatch(cell):
        return False
    if re.search(r"\d[.,]\d", cell) and not cell[0].isalpha():
        cell = _split_remark(cell)[0]
    bare = _DECORATION.sub("", cell)
    return not is_missing(bare) and any(parse_number(bare, x) is not None for x in _FORMATS)


def _split_remark(cell: str) -> tuple[str, str]:
    match = _REMARK.fullmatch(cell) if len(cell) <= _MAX_CHARACTERS else None
    return (match[2] or match[3] or "", match[1] or match[4]) if match else (cell, "")


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    marked = (_split_remark(cell)[0] for cell in cells if "." in cell or "," in cell)
    lead = sum(
        (parse_number(x, ".") is not None) - (parse_number(x, ",") is not None) for x in marked
    )
    return None if lead == 0 else "." if lead > 0 else ","


def read_numbers(cells: pd.Series, mark: str | None, place: Place, column: str) -> np.ndarray:
    """float64, with NaN for a missing value. Without `mark`, a number like 1,234 is an error."""
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, copy=True)
    elif mark != "." or (values := cast_cells(as_text(cells), "f8")) is None:
        cells, values = as_text(cells), np.empty(len(cells))
        fraction = rf"(?:[{mark}]\d*)?" if mark else ""
        plain = match_cells(cells, rf"-?\d{{1,99}}{fraction}(?:[eE][-+]?\d\d?)?")
        for some in slices(cells):
            texts = cells.iloc[some][plain[some]].str.replace(",", ".")
            values[some][plain[some]] = cast_cells(texts, "f8")
        if len(rows := np.flatnonzero(~plain)):
            others = cells[~plain]
            mark = mark or detect_decimal_mark(others.unique().tolist())
            values[rows] = _parse_others(others, mark, lambda at: place(rows[at]), column)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        cell = str(cells.iloc[row])
        raise InputError(f"{place(row)}, column {column!r}: {cell!r:.60} {_explain(cell, mark)}")
    return values


def _parse_others(cells: pd.Series, mark: str | None, place: Place, column: str) -> np.ndarray:
    """Infinity stands for a cell that cannot be read."""
    remarks: dict[str, str] = {}  # with the first cell that has each

    units: dict[str, None] = {}

    def parse(cell: str) -> float:
        text = cell
        units.update(dict.fromkeys(re.findall(_UNIT, cell)))
        if parse_number(cell, mark or ".") is None:
            text, remark = _split_remark(cell)
            # Two words may be two units, as in 5 kg and 500 g.
            words = {x for x in (*remarks, remark) if x[:1].isalpha() and not _FLAG.fullmatch(x)}
            is_magnitude = _MAGNITUDE.fullmatch(remark) and not cell.endswith(" b")
            if not remark or len(words) > 1 or is_magnitude or is_missing(text):
                return math.inf
            remarks.setdefault(remark, cell)
        value = parse_number(text, mark or ".")
        ambiguous = not mark and not is_missing(text) and value != parse_number(text, ",")
        return math.inf if value is None or ambiguous else value

    values = map_cells(parse, cells, float)
    if len(units) > 1 and not np.isinf(values).any():
        warn(
            f"{place(0)}, column {column!r}: the numbers are in {[*units]}, and are not converted."
        )
    if remarks and not np.isinf(values).any():
        row = int((cells == (first := next(iter(remarks.values())))).argmax())
        warn(
            f"{place(row)}, column {column!r}: {first!r:.60} is read as {values[row]:g}, and so "
            f"are other numbers with {', '.join(map(repr, remarks)):.60}, without it."
        )
    return values


def _explain(cell: str, mark: str | None) -> str:
    text = cell if mark else _split_remark(cell)[0]
    readings = {parse_number(text, x) for x in _FORMATS} - {None}
    if (
        not readings
        or math.inf in readings
        or -math.inf in readings
        or (not mark and len(readings) < 2)
    ):
        return (
            "is not a finite number. Correct it or, if it means missing, add it to missing_values."
        )
    if mark:
        return f"is not a number if the decimal mark is {mark!r}. Correct it, or set decimal."
    return "may have a decimal mark or a thousands separator. Set decimal to '.' or ','."
