"""What readers of many records share: a bad record is named and left out, unless most are bad."""

import math
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from keras_seq.errors import InputError, check_choice

Record = TypeVar("Record")

_GIVE_UP_AFTER = 10_000  # bad records, if they are also the most
_MOST_LISTED = 10


def attempt(read: Callable[..., Record], *arguments: Any) -> Record | InputError:
    """A bad record's error takes its place, so that the records after it are still read."""
    try:
        return read(*arguments)
    except InputError as error:
        return error


def good_records(
    name: str, records: Iterable[Record | InputError], left_out: list[str], noun: str
) -> Iterator[Record]:
    """Each error's message goes to `left_out`."""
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
            + listed(left_out)
        )


def listed(messages: list[str]) -> str:
    distinct = list(dict.fromkeys(messages))
    rest = [f"... and {len(distinct) - _MOST_LISTED:,} more."] * (len(distinct) > _MOST_LISTED)
    return "".join(f"\n  {line}" for line in distinct[:_MOST_LISTED] + rest)


def as_name(value: Any, what: str, place: str) -> str | None:
    """A label or a person as text. A blank one is none."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():  # pandas's whole numbers beside a gap
        value = int(value)
    if not isinstance(value, str | Real) or any(
        x == "\0" or "\ud800" <= x <= "\udfff" for x in str(value)
    ):
        raise InputError(f"{place}: {value!r:.60} is no {what}. Give a string or a number.")
    return str(value).strip() or None


def warn_of_lookalikes(name: str, noun: str, values: Iterable[str | None]) -> None:
    """Codes may well differ in letter case alone, so these are not merged."""
    seen: dict[str, str] = {}
    for value in filter(None, dict.fromkeys(values)):
        other = seen.setdefault(unicodedata.normalize("NFKC", value).casefold(), value)
        if other != value:
            warnings.warn(
                f"{name}: {other!a:.60} and {value!a:.60} are read as two {noun}. If they are "
                "one, spell them alike.",
                stacklevel=3,
            )
            return


def reading_of(kind: type[Record], options: dict[str, Any]) -> Record:
    """The dataclass of a reader's options. One that it lacks is the user's to mend."""
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for option in options:
        check_choice("option", option, known)
    return kind(**options)


def check_strings(reading: object, *options: str) -> None:
    for option in options:
        if not isinstance(value := getattr(reading, option), str | None) or value == "":
            raise InputError(f"{option}={value!r} cannot be used. Give a string, or leave it out.")


def check_columns(reading: object, *options: str) -> None:
    for option in options:
        value = getattr(reading, option)
        if not isinstance(value, str | int | None) or isinstance(value, bool) or value == "":
            raise InputError(
                f"{option}={value!r} cannot be used. Give a column's name, or its number from 0."
            )
