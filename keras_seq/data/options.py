"""Builds and checks the dataclasses that hold each reader's options."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from keras_seq.data.io.lines import check_encoding
from keras_seq.errors import InputError, check_choice

Options = TypeVar("Options")


@dataclass(frozen=True, kw_only=True)
class TableReading:
    header: bool | None = None
    """Whether a row of a table holds the column names. Inferred by default."""
    sheet: str | int | None = None
    """The sheet of a workbook: a name, or a number from 0. By default the first that has cells."""
    encoding: str = "utf-8"
    """The text encoding of the files."""


def make_options(kind: type[Options], values: dict[str, Any]) -> Options:
    """Like `kind(**values)`, but an unknown name raises `InputError`."""
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in values:
        check_choice("option", name, known)
    return kind(**values)


def check_options(
    options: Any, *, flags: Iterable[str], columns: Iterable[str] = (), strings: Iterable[str] = ()
) -> None:
    """Check `encoding` and the named options, each of which may be None."""
    check_encoding(options.encoding)
    for name in flags:
        check_choice(name, getattr(options, name), (True, False, None))
    for name in (*columns, "sheet"):
        value = getattr(options, name)
        if not isinstance(value, str | int | None) or isinstance(value, bool) or value == "":
            raise InputError(f"{name}={value!r} cannot be used. Give a name, or a number from 0.")
    for name in strings:
        if not isinstance(value := getattr(options, name), str | None) or value == "":
            raise InputError(f"{name}={value!r} cannot be used. Give a string, or leave it out.")


def as_list(columns: str | int | list[str] | None) -> list[str | int]:
    """The columns that an option names, whether none, one or several."""
    if isinstance(columns, list | tuple):
        return list(columns)
    return [] if columns is None else [columns]
