"""Reads numbers as people write them, with either decimal mark."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from keras_seq.data.series.cells import TEXT, Place, as_text, each, is_missing, is_text
from keras_seq.errors import InputError

_UNIT = re.compile(
    r"\s*(?:(?:US|[RAC])?\$|[%£¥€¢₹₩₽₺₪₫₴฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč)\s*"
)
_PLAIN = str.maketrans("\u2212\u2013\u2019'", "--  ")
_FORMS = {
    mark: re.compile(
        rf"([-+]?) ?(\d*|[1-9]\d{{0,2}}(?:[ {other}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:[ed]([-+]?\d+))?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_MOST_CHARACTERS = 400
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("inf", "infinity", "∞"), math.inf)


def number(cell: str, mark: str) -> float | None:
    """NaN for a missing value, and None for text."""
    if is_missing(cell) or len(cell) > _MOST_CHARACTERS:
        return math.nan if is_missing(cell) else None
    if re.search("[¹²³⁰-⁹]", cell):  # a footnote or a power, which would pass for a digit
        return None
    text = _UNIT.sub("", unicodedata.normalize("NFKC", cell).translate(_PLAIN)).strip()
    if text.endswith((")", "-")):  # as accountants write a loss
        text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if not (match := _FORMS[mark].fullmatch(text)) or not (match[2] or match[3]):
        return _WORDS.get(text.lower().lstrip("+-"))
    sign, whole, fraction, exponent = match.groups("0")
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}e{exponent}")


def is_number(cell: str) -> bool:
    return not is_missing(cell) and any(number(cell, mark) is not None for mark in _FORMS)


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in only one way."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    lead = sum((number(x, ".") is not None) - (number(x, ",") is not None) for x in marked)
    return None if lead == 0 else "." if lead > 0 else ","


def read_numbers(cells: np.ndarray, mark: str | None, place: Place, column: str) -> np.ndarray:
    """Without a mark, a number that the two marks read differently is an error."""
    values = cells.astype(float) if cells.dtype.kind in "iuf" else _plain(cells, mark)
    if values is None:
        cells = as_text(cells)
        mark = mark or shown_mark(set(cells.tolist()))

        def value(cell: str) -> float:
            found = number(cell, mark or ".")
            doubt = not mark and not is_missing(cell) and found != number(cell, ",")
            return math.inf if found is None or doubt else found

        values = each(value, cells, float)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        cell = str(cells[row])
        readings = {number(cell, x) for x in _FORMS} - {None}
        if not readings or math.inf in readings or -math.inf in readings:
            fault = "is not a finite number. Correct it, or leave the cell empty if it is missing."
        elif mark:
            fault = f"is no number if the decimal mark is {mark!r}. Correct it, or set decimal."
        else:
            fault = "may have a decimal mark or a thousands separator. Set decimal to '.' or ','."
        raise InputError(f"{place(row)}, column {column!r}: {cell!r:.60} {fault}")
    return values


def _plain(cells: np.ndarray, mark: str | None) -> np.ndarray | None:
    """The usual column, which NumPy reads many times faster."""
    foreign = {".": "_", ",": "_.", None: "_.,"}[mark]  # Python takes 1_2 for 12
    if is_text(cells) and not any((np.strings.find(cells, x) >= 0).any() for x in foreign):
        cells = np.strings.replace(cells, ",", ".") if mark == "," else cells
        filled = np.where((cells == "") | (cells == "NA"), np.array("nan", TEXT), cells)
        with suppress(ValueError), np.errstate(over="ignore"):
            return filled.astype(float)
    return None
