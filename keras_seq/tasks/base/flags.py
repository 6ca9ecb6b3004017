"""How a task tells the command line to spell an option."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from keras_seq.errors import InputError


class Flag(NamedTuple):
    """Needed only for a type other than a number, a string, a boolean and a list of strings."""

    type: Any  # as the shell gives it, such as `list[str] | None`
    metavar: str = ""
    help: str = ""  # by default the option's docstring
    parse: Callable[[Any], Any] | None = None  # from what was typed to the option's value


def unwrap_single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def make_held_out_flags(metavar: str) -> dict[str, Flag]:
    """`--validation` and `--test`, for a task that also reads two aligned files."""
    return {
        name: Flag(list[str] | None, metavar, parse=partial(_parse_held_out, f"--{name}"))
        for name in ("validation", "test")
    }


def parse_data(words: list[str]) -> str | list[str]:
    """The command line's DATA, as one path or two."""
    if not words:
        raise InputError(
            "DATA is missing. Put it first, since a flag such as --validation takes the paths "
            "after it."
        )
    return _parse_paths("DATA", words)


def _parse_held_out(flag: str, words: list[str]) -> float | str | list[str]:
    if len(words) == 1:
        with suppress(ValueError):
            return float(words[0])
    return _parse_paths(flag, words)


def _parse_paths(name: str, words: list[str]) -> str | list[str]:
    if len(words) not in (1, 2):
        raise InputError(
            f"{name} has {len(words)} values. Give one table, or two aligned files: the texts, "
            "and then their translations or labels."
        )
    return words[0] if len(words) == 1 else words


ANY_SOURCE = Flag(str, "DATA", "A file, a folder, an archive or tfds:NAME.")
COLUMNS = Flag(list[str] | None, "COLUMN ...")
FRACTION_OR_PATH = Flag(float | str | None, "FRACTION|PATH")
