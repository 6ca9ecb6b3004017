"""The syntax of UNIPEN 1.0: keywords, labels, rows of coordinates and ranges."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from keras_seq.data.ink.contact import as_number
from keras_seq.errors import InputError

PER_INCH = {"_POINTS_PER_INCH": 1.0, "_POINTS_PER_MM": 25.4}
_KEYWORD = re.compile(r"\n\.([A-Za-z]\S*)")
_LABEL = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"t": "\t", "n": "\n", "@": ""}  # \@ marks a ligature, and is no character
_RANGE = re.compile(r"(\d{1,9})(?::(\d{1,9}))?(?:-(\d{1,9})(?::(\d{1,9}))?)?")


class Statement(NamedTuple):
    keyword: str
    body: str
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


class Span(NamedTuple):
    """From a point of one component to a point of another, both included."""

    first: int
    first_point: int | None
    last: int
    last_point: int | None


def text_of(raw: bytes, encoding: str) -> str:
    """Bytes that do not decode stay, as surrogates. They do no harm in comments and addresses."""
    text = raw.decode(encoding, "surrogateescape").removeprefix("\ufeff")
    return "\n" + (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def statements(file: str, text: str) -> Iterator[Statement]:
    before, *parts = _KEYWORD.split(text)
    line = before.count("\n") + 1
    for keyword, body in zip(parts[::2], parts[1::2], strict=True):
        yield Statement(keyword.upper(), body, file, line)
        line += body.count("\n") + 1


def decoded(text: str, place: str) -> str:
    if not text.isascii() and re.search("[\udc80-\udcff]", text):
        raise InputError(
            f"{place}: {text!a:.60} is not in the encoding that the file is read with. Set "
            "encoding to how it was saved, such as 'latin-1'."
        )
    return text


def label_of(text: str, place: str) -> str | None:
    if not text.strip():
        return None
    if not (quoted := _LABEL.fullmatch(text.strip())):
        raise InputError(
            f"{place}: {text.strip()!r:.60} is no label. Put it in double quotes, with a backslash "
            "before any quote or backslash inside it."
        )
    plain = re.sub(r"[\t\n]", " ", decoded(quoted[1], place))
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), plain)


def spans_of(text: str, place: str) -> Iterator[Span]:
    for part in text.split(","):
        if not (found := _RANGE.fullmatch(part)):
            raise InputError(
                f"{place}: {text!r:.60} is no range. Write one such as 3, 2-5,9 or 1:40-3:12."
            )
        first = int(found[1])
        start, last, stop = (int(x) if x else None for x in found.groups()[1:])
        if last is None:
            last, stop = first, start
        if (last, np.inf if stop is None else stop) < (first, start or 0):
            raise InputError(f"{place}: the range {part} runs backward. Swap its ends.")
        yield Span(first, start, last, stop)


def points_per_inch(resolution: Statement) -> float | None:
    """A file that does not know its resolution writes ?. Some write a remark after it."""
    number = as_number(next(iter(resolution.body.split()), None), {})
    return number * PER_INCH[resolution.keyword[1:]] if 0 < number < np.inf else None


def points_of(component: Statement, channels: list[str] | None, y_scale: float) -> np.ndarray:
    """Its x and y. Without a .COORD line, each row must be just those."""
    names = channels or ["X", "Y"]
    if "X" not in names or "Y" not in names:
        raise InputError(f"{component.place}: .COORD lacks X or Y. Declare both.")
    body, width = component.body, len(names)
    values = body.split()
    if len(values) != width * (body.strip().count("\n") + 1):
        for line, row in enumerate(body.split("\n"), component.line):
            if (count := len(row.split())) % width or (count > width and not channels):
                raise InputError(
                    f"{component.file}, line {line}: this row has {count} values, and a point has "
                    f"{width} ({' '.join(names)}). Mend the row, or the .COORD line."
                )
    try:
        columns = [values[names.index(axis) :: width] for axis in "XY"]
        return np.array(columns, np.float64).T * (1, y_scale)
    except ValueError as error:
        raise InputError(
            f"{component.place}: these coordinates are not all numbers ({error!s:.80}). Mend them."
        ) from error
