"""Writes the tables and texts of a comparison or a search, each file whole or not at all."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_seq.data.io.storage import atomic_write
from keras_seq.data.tables import spreadsheet

if TYPE_CHECKING:
    import pandas


def write_csv(path: Path, table: "pandas.DataFrame") -> None:
    """The index is the first column."""
    table = table.reset_index()
    rows = (list(map(_nan_to_none, row.values())) for row in table.to_dict("records"))
    with atomic_write(path) as partial, partial.open("wb") as output:
        spreadsheet.write_csv(list(table.columns), rows, output)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _nan_to_none(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
