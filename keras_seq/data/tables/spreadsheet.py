"""Writes rows, and keeps their text from becoming a formula in a spreadsheet."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
# Also after a separator that another locale's spreadsheet would split at.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]{0,64}[-=+@\uff0b\uff0d\uff1d\uff20])")


def escape_formula(cell: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run as a formula."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell.replace("\r", "\n"))


def write_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], output: IO[bytes], as_json: bool
) -> None:
    """As CSV under a header, or as JSON lines."""
    text = codecs.getwriter("utf-8")(output, "backslashreplace")  # a file's name may be any bytes
    if as_json:
        for row in rows:
            text.write(json.dumps(dict(zip(columns, row, strict=True))) + "\n")
    else:
        table = csv.writer(text, lineterminator="\n")
        table.writerow(columns)
        table.writerows(
            [escape_formula(x) if isinstance(x, str) else x for x in row] for row in rows
        )
    output.flush()
