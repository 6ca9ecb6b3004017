"""Writes rows, and keeps their text from becoming a formula in a spreadsheet."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from numbers import Number
from typing import IO, Any

import numpy as np

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
# Also after a separator that another locale's spreadsheet would split at.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]{0,64}[-=+@\uff0b\uff0d\uff1d\uff20])")


def escape_formula(cell: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run as a formula."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell.replace("\r", "\n"))


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]], output: IO[bytes]) -> None:
    text = codecs.getwriter("utf-8")(output, "backslashreplace")  # a file's name may be any bytes
    table = csv.writer(text, lineterminator="\n")
    table.writerows(map(_to_cell, row) for row in chain([columns], rows))
    output.flush()


def write_json_lines(records: Iterable[Mapping[str, Any]], output: IO[bytes]) -> None:
    for record in records:
        output.write(f"{json.dumps(record, default=_to_plain)}\n".encode())
    output.flush()


def _to_cell(value: Any) -> Any:
    if isinstance(value, dict | list | np.ndarray):
        value = json.dumps(value, ensure_ascii=False, default=_to_plain)
    return value if isinstance(value, Number | None) else escape_formula(str(value))


def _to_plain(value: Any) -> Any:
    """For what a Parquet file can hold and JSON cannot, such as a date."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
