"""Finds the header of a table of numbers and dates: the row of words above them."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from keras_seq.data.series.cells import is_missing
from keras_seq.data.series.names import key
from keras_seq.data.series.numbers import is_number
from keras_seq.data.series.spellings import is_clock, is_date
from keras_seq.data.table import Row

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%/²³$€£].*|[a-zA-Zµ]{0,3}|units?|(yyyy|dd|mm|hh)\W.*", re.IGNORECASE
)
_PROBED = 20  # rows that show what each column holds


def kind(cell: str) -> str | None:
    return "number" if is_number(cell) else "time" if is_date(cell) or is_clock(cell) else None


def dated(columns: list[str]) -> list[str]:
    """The names that are dates or successive years, if there are enough to make a wide table."""
    years = [x for x in columns if re.fullmatch(r"(1[6-9]|2[01])\d\d", x)]
    found = years if all(abs(int(b) - int(a)) == 1 for a, b in pairwise(years)) else []
    found = found or [x for x in columns if is_date(x)]
    return found if len(found) > 2 and 2 * len(found) > len(columns) else []


def find_heading(
    name: str, rows: list[Row], names: Collection[str], forced: bool | None
) -> tuple[int, Row]:
    """The table's width, the last line before its values, and the header's cells if it has one."""
    if not rows:
        return 1, (0, [])
    below = [cells for _, cells in rows[len(rows) // 2 :]][-_PROBED:]
    width = max(Counter(map(len, below[::-1])).most_common(1)[0][0], 1)
    padded = [(cells + [""] * width)[:width] for _, cells in rows]
    seen = [
        [x for x in column if not is_missing(x)]
        for column in zip(*padded[-len(below) :], strict=True)
    ]
    kinds = [Counter(map(kind, x[::-1])).most_common(1)[0][0] if x else None for x in seen]
    valued = [column for column, held in enumerate(kinds) if held]
    used = sum(map(bool, seen))

    def values(row: int) -> int:
        return sum(bool(kind(padded[row][column])) for column in valued)

    def is_data(row: int) -> bool:
        fits = all(is_missing(padded[row][x]) or kind(padded[row][x]) == kinds[x] for x in valued)
        return fits and values(row) > 0 and not any(rows[row][1][width:])

    def is_full(row: int) -> bool:
        return sum(map(bool, rows[row][1])) >= max(used - 1, (used + 1) // 2, 1)

    def known(row: int) -> int:
        return sum(key(cell) in names for cell in rows[row][1] if cell and not kind(cell))

    start = next((x for x in range(len(rows)) if is_data(x) and is_full(x)), len(rows))
    wordy = [x for x in range(start) if not values(x) and not all(map(is_missing, rows[x][1]))]
    headers = [
        x
        for x in range(min(start + 1, len(rows)))
        if is_full(x) and (x in wordy or _numbered(rows[x][1], below) or (x < start and known(x)))
    ]
    if forced is False or not (headers or forced):
        titles = next((x for x in range(len(rows)) if x not in wordy), 0) if forced is None else 0
        return width, (rows[titles][0] - 1, [])

    def rank(row: int) -> tuple[bool, bool, bool, int]:
        cells = rows[row][1]
        units = row - 1 in headers and all(map(_UNIT.fullmatch, cells))
        return (
            sum(map(bool, cells)) >= min(used, 2) or _numbered(cells, below),
            known(row) > 0,
            not units,
            row,
        )

    if not valued and len(rows) > 1:
        headers = headers[:1]
    last = top = max(
        headers or [start % len(rows)], key=lambda x: (rank(x)[:3], -x if known(x) else x)
    )
    while valued and last + 1 in wordy and width > 1:
        last += 1
        warnings.warn(
            f"{name}, line {rows[last][0]}: {rows[last][1]!r:.100} was taken for a row of units, "
            "and left out.",
            stacklevel=2,
        )
    cells = rows[top][1]
    if (
        len(cells) == width - 1
        and all(row[-1] for row in below)
        and key(cells[0]) not in ("", *names)
    ) or (len(cells) == width - 1 and kinds[0] == "number" and kinds[1] == "time"):
        cells = ["", *cells]  # R gives its row names no heading
    if len(cells) < width and not any(seen[len(cells) :]):
        cells = cells + [""] * (width - len(cells))
    return width, (rows[last][0], cells)


def _numbered(cells: list[str], below: list[list[str]]) -> bool:
    """A header of numbers: those that pandas gives to columns, or the times of a wide table."""
    counted = list(map(str, range(len(cells))))
    if len(cells) > 1 and not kind(cells[0]) and cells[1:] == counted[:-1]:
        return not cells[0] or bool(kind(below[-1][0]))
    if len(cells) > 1 and cells == counted:
        return all("." in "".join(row) for row in below)
    return bool(dated(cells)) and not dated(below[-1])
