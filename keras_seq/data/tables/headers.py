"""Finds the row that names a table's columns, under any titles."""

import re
from collections.abc import Collection
from statistics import mode
from typing import Any

from keras_seq.data.checks import mostly, warn

MAX_NAME = 40  # characters in a header that nothing else shows to be one
MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?[\d.,]+")

Row = tuple[int, list[Any]]  # its line or its index, and its cells


def normalize_name(name: object) -> str:
    """Lower case, with an underscore for each run of blanks, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def find_header(
    name: str, rows: list[Row], width: int, names: Collection[str], forced: bool | None
) -> Row:
    """The header row, or `(0, [])`. A row with one of the normalized `names` is preferred."""
    if forced is False or not rows:
        return 0, []
    cells = [row[1] for row in rows]
    # A spreadsheet pads its title to the table's width.
    min_filled = min(2, width) if len(rows) > 1 else 0
    top = enumerate(cells[:MAX_TITLE_ROWS])
    candidates = [index for index, row in top if len(_filled_columns(row)) >= min_filled]
    widths = [max(_filled_columns(row), default=0) for row in cells]  # without empty last cells
    usual_width = mode(widths)
    for index in candidates:
        if known := sum(normalize_name(cell) in names for cell in cells[index]):
            # Further down, a cell such as "question" may well be a label.
            sure = known > 1 or (len(cells[index]) != len(cells[candidates[0]]) and width > 1)
            wide_above = (x for x in candidates if x < index and widths[x] >= usual_width)
            titled = all(_could_be_names(cells, x) for x in wide_above)
            if sure or (titled and _could_be_names(cells, index)):
                return rows[index]
    if len(cells[0]) == 1 and normalize_name(cells[0][0]) in names:
        return rows[0]  # one column, whose texts hold separators
    if not candidates:
        return 0, []

    def looks_like_header(index: int) -> bool:
        short = all(len(cell.split()) <= 3 for cell in cells[index])
        return width > 1 and short and _could_be_names(cells, index)

    index = next((x for x in candidates if len(cells[x]) == width), candidates[0])
    under_titles = next((x for x in candidates if widths[x] >= usual_width), index)
    index = under_titles if under_titles > index and looks_like_header(under_titles) else index
    if not forced and not looks_like_header(index):
        return 0, []
    columns = zip(*cells[index + 1 :], strict=False)
    if not forced and not any(mostly(_NUMBER.fullmatch, map(str.strip, x)) for x in columns):
        warn(
            f"{name}, line {rows[index][0]}: {cells[index]!r:.100} is read as the header. If it "
            "is a row of data, set header to False. Set it to True to confirm."
        )
    return rows[index]


def _filled_columns(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells, 1) if cell.strip()]


def _could_be_names(rows: list[list[str]], index: int) -> bool:
    """Whether each cell of the row is short, is not a number, and does not occur again below."""
    rest = [other for other in rows[index + 1 :] if other != rows[index]]
    return all(
        len(cell) <= MAX_NAME
        and not _NUMBER.fullmatch(cell.strip())
        and not (cell and any(other[column : column + 1] == [cell] for other in rest))
        for column, cell in enumerate(rows[index])
    )
