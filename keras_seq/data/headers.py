"""Finds the row that names a table's columns, under any titles."""

import re
import warnings
from collections import Counter
from collections.abc import Collection

MOST_NAME = 40  # characters in a header that nothing else shows to be one
MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?[\d.,]+")

Row = tuple[int, list[str]]  # its line and its cells


def folded(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def find_header(
    name: str, rows: list[Row], width: int, names: Collection[str], forced: bool | None
) -> Row:
    """Line 0 and no cells if there is none. A row with one of `names`, which are folded, wins."""
    cells = [row[1] for row in rows]
    # A spreadsheet pads its title to the table's width.
    least = min(2, width) * (len(rows) > 1)
    tops = [x for x, row in enumerate(cells[:MOST_TITLE_ROWS]) if len(_filled(row)) >= least]
    if forced is False or not rows:
        return 0, []
    usual = Counter(map(_reach, cells)).most_common(1)[0][0]
    for index in tops:
        if known := sum(folded(cell) in names for cell in cells[index]):
            # Further down, a cell such as "question" may well be a label.
            sure = known > 1 or (len(cells[index]) != len(cells[tops[0]]) and width > 1)
            titled = all(_reach(cells[x]) < usual or _unique(cells, x) for x in tops if x < index)
            if sure or (titled and _unique(cells, index)):
                return rows[index]
    if len(cells[0]) == 1 and folded(cells[0][0]) in names:
        return rows[0]  # one column, whose texts hold separators
    if not tops:
        return 0, []

    def plain(index: int) -> bool:
        return (
            width > 1 and all(len(x.split()) <= 3 for x in cells[index]) and _unique(cells, index)
        )

    index = next((x for x in tops if len(cells[x]) == width), tops[0])
    under_titles = next((x for x in tops if _reach(cells[x]) >= usual), index)
    index = under_titles if under_titles > index and plain(under_titles) else index
    if not forced and not plain(index):
        return 0, []
    if not forced and not _over_numbers(cells[index + 1 :]):
        warnings.warn(
            f"{name}, line {rows[index][0]}: {cells[index]!r:.100} was taken for the header. If it "
            "is a row of data, set header to False. Set it to True to confirm.",
            stacklevel=2,
        )
    return rows[index]


def _filled(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells, 1) if cell.strip()]


def _reach(cells: list[str]) -> int:
    return max(_filled(cells), default=0)


def _unique(rows: list[list[str]], index: int) -> bool:
    """Its cells could be names: each is short, no number, and not found again below."""
    rest = [other for other in rows[index + 1 :] if other != rows[index]]
    return all(
        len(cell) <= MOST_NAME
        and not _NUMBER.fullmatch(cell.strip())
        and not (cell and any(other[column : column + 1] == [cell] for other in rest))
        for column, cell in enumerate(rows[index])
    )


def _over_numbers(rows: list[list[str]]) -> bool:
    columns = zip(*rows, strict=False)
    return any(2 * sum(bool(_NUMBER.fullmatch(y.strip())) for y in x) > len(x) for x in columns)
