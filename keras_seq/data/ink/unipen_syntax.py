"""The syntax of UNIPEN 1.0: keywords, labels, coordinates, ranges and included files."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from keras_seq.data.ink.channels import as_number
from keras_seq.data.io.source import Source
from keras_seq.errors import InputError

PER_INCH = {"_POINTS_PER_INCH": 1.0, "_POINTS_PER_MM": 25.4}
_KEYWORD = re.compile(r"\n\.([A-Za-z]\S*)")
_LABEL = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"t": "\t", "n": "\n", "@": ""}  # \@ marks a ligature, and is no character
_RANGE = re.compile(r"(\d{1,9})(?::(\d{1,9}))?(?:-(\d{1,9})(?::(\d{1,9}))?)?")

MAX_INCLUDES = 64  # for one file, at any depth
_INCLUDE = re.compile(r"\n\.INCLUDE\s+(\S+)", re.IGNORECASE)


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


def decode_text(raw: bytes, encoding: str) -> str:
    """Bytes that do not decode stay, as surrogates. They do no harm in comments and addresses."""
    text = raw.decode(encoding, "surrogateescape").removeprefix("\ufeff")
    return "\n" + (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)


def parse_statements(file: str, text: str) -> Iterator[Statement]:
    before, *parts = _KEYWORD.split(text)
    line = before.count("\n") + 1
    for keyword, body in zip(parts[::2], parts[1::2], strict=True):
        yield Statement(keyword.upper(), body, file, line)
        line += body.count("\n") + 1


def check_decoded(text: str, place: str) -> str:
    if not text.isascii() and re.search("[\udc80-\udcff]", text):
        raise InputError(
            f"{place}: {text!a:.60} is not in the encoding that the file is read with. Set "
            "encoding to how it was saved, such as 'latin-1'."
        )
    return text


def parse_label(text: str, place: str) -> str | None:
    if not text.strip():
        return None
    if not (quoted := _LABEL.fullmatch(text.strip())):
        raise InputError(
            f"{place}: {text.strip()!r:.60} is no label. Put it in double quotes, with a backslash "
            "before any quote or backslash inside it."
        )
    plain = re.sub(r"[\t\n]", " ", check_decoded(quoted[1], place))
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), plain)


def parse_spans(text: str, place: str) -> Iterator[Span]:
    for part in text.split(","):
        if not (match := _RANGE.fullmatch(part)):
            raise InputError(
                f"{place}: {text!r:.60} is not a range. Write one such as 3, 2-5,9 or 1:40-3:12."
            )
        first = int(match[1])
        start, last, stop = (int(x) if x else None for x in match.groups()[1:])
        if last is None:
            last, stop = first, start
        if (last, np.inf if stop is None else stop) < (first, start or 0):
            raise InputError(f"{place}: the range {part} runs backward. Swap its ends.")
        yield Span(first, start, last, stop)


def points_per_inch(resolution: Statement) -> float | None:
    """None if the file gives ? for its resolution. A remark after the number is ignored."""
    number = as_number(next(iter(resolution.body.split()), None), {})
    return number * PER_INCH[resolution.keyword[1:]] if 0 < number < np.inf else None


def parse_points(component: Statement, channels: list[str] | None, y_scale: float) -> np.ndarray:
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
                    f"{width} ({' '.join(names)}). Correct the row, or the .COORD line."
                )
    try:
        columns = [values[names.index(axis) :: width] for axis in "XY"]
        return np.array(columns, np.float64).T * (1, y_scale)
    except ValueError as error:
        raise InputError(
            f"{component.place}: a coordinate is not a number ({error!s:.80}). Correct it."
        ) from error


class Includes:
    """Expands .INCLUDE lines. Only files inside the data's folder can be included."""

    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._encoding = source, encoding
        # Neighbouring files share their headers. The ink is seldom included twice in a row.
        self._statements = lru_cache(maxsize=16)(self._parse)

    def expand_file(self, name: str) -> list[Statement]:
        """The file's statements. An INCLUDE is left among them only if its file is missing."""
        count = 0

        def expand(chain: list[str]) -> Iterator[Statement]:
            nonlocal count
            for statement in self._statements(chain[-1]):
                target = statement.keyword == "INCLUDE" and self._find(chain[-1], statement.body)
                if not target:
                    yield statement
                elif target in chain or (count := count + 1) > MAX_INCLUDES:
                    raise InputError(
                        f"{statement.place}: the includes go in a circle, or past the limit of "
                        f"{MAX_INCLUDES} for one file. Remove this one."
                    )
                else:
                    yield from expand([*chain, target])

        return list(expand([name]))

    def find_included(self, names: list[str]) -> set[str]:
        """The files that are read as part of another of `names`, and so not by themselves."""
        includes: dict[str, set[str]] = {name: set() for name in names}
        for name in names:
            with suppress(InputError):  # it is reported when the file's turn comes
                targets = (self._find(name, x) for x in _INCLUDE.findall(self._read_text(name)))
                includes[name].update(filter(None, targets))
        # Start from the files that nothing includes, so that a circle is read, and refused.
        waiting = set(names).difference(*includes.values())
        reached: set[str] = set()
        while waiting:
            waiting = set().union(*(includes.get(name, ()) for name in waiting)) - reached
            reached |= waiting
        return reached

    def _find(self, includer: str, body: str) -> str | None:
        """Look in the including file's folder and its parents, and in their include folders."""
        wanted = next(iter(body.split()), "")
        if not wanted or wanted.startswith("/"):
            return None
        for folder in PurePosixPath(includer).parents:
            for place in (folder, folder / "include"):
                name = posixpath.normpath(place / wanted)
                if not name.startswith("../") and self._source.has(name):
                    return name
        return None

    def _read_text(self, name: str) -> str:
        try:
            return decode_text(self._source.read(name), self._encoding)
        except UnicodeError as error:
            raise InputError(
                f"{self._source.place(name)} is not {self._encoding} text. Set encoding to how it "
                "was saved."
            ) from error

    def _parse(self, name: str) -> list[Statement]:
        return list(parse_statements(self._source.place(name), self._read_text(name)))
