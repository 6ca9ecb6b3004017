"""Expands the .INCLUDE lines of UNIPEN files, from inside the data's folder alone."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from keras_seq.data.ink.unipen_syntax import Statement, statements, text_of
from keras_seq.data.source import Source
from keras_seq.errors import InputError

MOST_INCLUDES = 64  # for one file, at any depth
_INCLUDE = re.compile(r"\n\.INCLUDE\s+(\S+)", re.IGNORECASE)


class Includes:
    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._encoding = source, encoding
        # Neighbouring files share their headers. The ink is seldom included twice in a row.
        self._statements = lru_cache(maxsize=16)(self._parse)

    def expanded(self, name: str) -> list[Statement]:
        """The file's statements. An INCLUDE is left among them only if its file is missing."""
        count = 0

        def expand(chain: list[str]) -> Iterator[Statement]:
            nonlocal count
            for statement in self._statements(chain[-1]):
                if statement.keyword != "INCLUDE" or not (
                    found := self._find(chain[-1], statement.body)
                ):
                    yield statement
                elif found in chain or (count := count + 1) > MOST_INCLUDES:
                    raise InputError(
                        f"{statement.place}: the includes go in a circle, or past the limit of "
                        f"{MOST_INCLUDES} for one file. Remove this one."
                    )
                else:
                    yield from expand([*chain, found])

        return list(expand([name]))

    def included(self, names: list[str]) -> set[str]:
        """The files that are read as part of another of `names`, and so not by themselves."""
        wanted: dict[str, set[str]] = {name: set() for name in names}
        for name in names:
            with suppress(InputError):  # it is reported when the file's turn comes
                found = (self._find(name, x) for x in _INCLUDE.findall(self._text(name)))
                wanted[name].update(filter(None, found))
        # Start from the files that nothing includes, so that a circle is read, and refused.
        waiting = set(names).difference(*wanted.values())
        reached: set[str] = set()
        while waiting:
            waiting = set().union(*(wanted.get(name, ()) for name in waiting)) - reached
            reached |= waiting
        return reached

    def _find(self, includer: str, body: str) -> str | None:
        """Beside the file or above it, there or in a folder named include."""
        wanted = next(iter(body.split()), "")
        if not wanted or wanted.startswith("/"):
            return None
        for folder in PurePosixPath(includer).parents:
            for place in (folder, folder / "include"):
                name = posixpath.normpath(place / wanted)
                if not name.startswith("../") and self._source.has(name):
                    return name
        return None

    def _text(self, name: str) -> str:
        try:
            return text_of(self._source.read(name), self._encoding)
        except UnicodeError as error:
            raise InputError(
                f"{self._source.place(name)} is not {self._encoding} text. Set encoding to how it "
                "was saved."
            ) from error

    def _parse(self, name: str) -> list[Statement]:
        return list(statements(self._source.place(name), self._text(name)))
