"""Skips and reports bad records, and cleans up the labels and names of the good ones."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.errors import InputError

Record = TypeVar("Record")

_GIVE_UP_AFTER = 10_000  # bad records, if they also outnumber the good ones
_MAX_LISTED = 10


class RecordSet(NamedTuple):
    """The inks or the clips of one source."""

    name: str  # of the source, for messages
    records: list[Any]
    left_out: list[str]  # for each record that could not be used, its place and the cause


def try_read(read: Callable[..., Record], *arguments: Any) -> Record | InputError:
    """Return the error instead of raising it, so that the next records are still read."""
    try:
        return read(*arguments)
    except InputError as error:
        return error


def skip_bad_records(
    name: str, records: Iterable[Record | InputError], left_out: list[str], noun: str
) -> Iterator[Record]:
    """Append each error's message to `left_out`. Raise if most records are bad."""
    count = 0
    for record in records:
        if not isinstance(record, InputError):
            count += 1
            yield record
        else:
            left_out.append(str(record))
            if len(left_out) > max(_GIVE_UP_AFTER, count):
                break
    if not count and len(set(left_out)) < 2:
        raise InputError(left_out[0] if left_out else f"{name} holds no {noun}. Give at least one.")
    if len(left_out) > count:
        raise InputError(
            f"{len(left_out):,} of the {len(left_out) + count:,} records read from {name} are bad:"
            + _format_messages(left_out)
        )


def warn_of_bad_records(name: str, left_out: list[str]) -> None:
    if left_out:
        warn(f"Left out {len(left_out):,} of {name}:{_format_messages(left_out)}")


def _format_messages(messages: list[str]) -> str:
    lines = list(dict.fromkeys(messages))
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"... and {len(lines) - _MAX_LISTED:,} more."]
    return "".join(f"\n  {line}" for line in lines)


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def to_python(value: Any) -> Any:
    """Unwrap a NumPy scalar. NaN becomes None, and 3.0 becomes 3."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():  # pandas makes a column with gaps float
        return int(value)
    return None if is_missing(value) else value


def as_name(value: Any, role: str, place: str) -> str | None:
    """A label, a writer or a speaker as a string, or None if it is blank."""
    if (value := to_python(value)) is None:
        return None
    if not isinstance(value, str | Real) or re.search("[\0\ud800-\udfff]", str(value)):
        raise InputError(f"{place}: {value!r:.60} is no {role}. Give a string or a number.")
    return str(value).strip() or None


def warn_of_lookalikes(name: str, noun: str, values: Iterable[str | None]) -> None:
    """Names that differ only in case or Unicode form are not merged, since ids may do so."""
    seen: dict[str, str] = {}
    for value in filter(None, dict.fromkeys(values)):
        other = seen.setdefault(unicodedata.normalize("NFKC", value).casefold(), value)
        if other != value:
            warn(
                f"{name}: {other!a:.60} and {value!a:.60} are read as two {noun}. If they are "
                "one, spell them alike."
            )
            return
