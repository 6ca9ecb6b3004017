"""The row that a record was read from, for `keras-seq inspect` and `keras-seq predict`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class SourceRow(NamedTuple):
    cells: Mapping[str, Any] = {}  # by column. Empty for a record that is not from a table
    roles: Mapping[str, Sequence[str | None]] = {}  # the columns that the reader chose

    def without(self, *roles: str) -> dict[str, Any]:
        """The cells of the columns that have none of these roles."""
        taken = {column for role in roles for column in self.roles.get(role, ())}
        return {column: cell for column, cell in self.cells.items() if column not in taken}

    def describe(self) -> dict[str, list[str]]:
        chosen = {f"{x.title()} column": list(filter(None, y)) for x, y in self.roles.items()}
        return chosen | {"Not used": list(self.without(*self.roles))}
