"""Writes a table for a terminal or a page, and for a spreadsheet."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_seq.data.spreadsheet import write_rows
from keras_seq.data.storage import replacing

if TYPE_CHECKING:
    import pandas


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def write_csv(path: Path, table: "pandas.DataFrame") -> None:
    def cell(value: Any) -> Any:
        return None if isinstance(value, float) and math.isnan(value) else value

    rows = (list(map(cell, row.values())) for row in table.to_dict("records"))
    with replacing(path) as partial, partial.open("wb") as output:
        write_rows(list(table.columns), rows, output, as_json=False)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
