"""Finds the column that has a role: by an option, then by its name, and then by its cells."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from keras_seq.data.tables.table import Table, normalize_name
from keras_seq.errors import InputError


@dataclass(frozen=True)
class Role:
    contents: str  # for messages, such as "labels"
    option: str
    names: Sequence[str | set[str]] = ()  # the best first; those in one set are equally good
    key: Callable[[str], str] = normalize_name  # the form in which names are compared

    @cached_property
    def keys(self) -> list[set[str]]:
        return [set(map(self.key, [x] if isinstance(x, str) else x)) for x in self.names]

    def find_named(self, columns: Collection[str]) -> list[str]:
        """The columns with the best name that any has. For a lone name, the first of them."""
        keys = {column: self.key(column) for column in columns}
        for rank, wanted in zip(self.names, self.keys, strict=True):
            if matches := [column for column in columns if keys[column] in wanted]:
                return matches[:1] if isinstance(rank, str) else matches
        return []

    def find(
        self,
        table: Table,
        wanted: str | int | None = None,
        taken: Collection[str | None] = (),
        guess: Callable[[list[str]], list[str]] | None = None,
    ) -> str | None:
        """`wanted` is the option's value. `guess` picks from the free columns by their cells."""
        if wanted is not None:
            return table.column(wanted, self.option)
        free = [column for column in table.columns if column not in taken]
        candidates = self.find_named(free) or (guess(free) if guess else [])
        if len(candidates) > 1:
            raise self.ambiguity_error(table)
        return candidates[0] if candidates else None

    def require(
        self,
        table: Table,
        wanted: str | int | None = None,
        taken: Collection[str | None] = (),
        guess: Callable[[list[str]], list[str]] | None = None,
    ) -> str:
        if (column := self.find(table, wanted, taken, guess)) is None:
            raise self.ambiguity_error(table)
        return column

    def ambiguity_error(self, table: Table) -> InputError:
        return InputError(
            f"Cannot tell which column of {table.name} has the {self.contents}. "
            + table.suggest_columns(self.option)
        )


def name_counter(
    roles: Sequence[Role], wanted: Iterable[object] = ()
) -> Callable[[list[str]], int]:
    """Counts a row's cells that are a usual name of one of the roles, or that an option gives."""
    key = roles[0].key
    keys = {key(x) for x in wanted if isinstance(x, str) and not x.isdecimal()} - {""}
    keys = keys.union(*(rank for role in roles for rank in role.keys))
    return lambda cells: sum(key(cell[:200]) in keys for cell in cells)
