"""How a task tells the command line to spell an option."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Flag(NamedTuple):
    """Needed only for a type other than a number, a string, a boolean and a list of strings."""

    type: Any  # as the shell gives it, such as `list[str] | None`
    metavar: str = ""
    help: str = ""  # by default the option's docstring
    parse: Callable[[Any], Any] | None = None  # from what was typed to the option's value


def unwrap_single(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


ANY_SOURCE = Flag(str, "DATA", "A file, a folder, an archive or tfds:NAME.")
COLUMNS = Flag(list[str] | None, "COLUMN ...")
FRACTION_OR_PATH = Flag(float | str | None, "FRACTION|PATH")
