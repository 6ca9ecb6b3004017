"""Reads one sheet of an .xlsx, .xlsm, .xls or .ods workbook as text."""

import io
import json
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import IO

import pandas as pd

from keras_seq.data.checks import check_bytes, warn
from keras_seq.data.io.archives import damage_as_os_error
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.table import TableKind
from keras_seq.errors import InputError

MAX_BYTES = 1 << 29  # unpacked
_AS_CSV = "Save the table as CSV, and give that file."


def read_workbook(
    name: str, stream: IO[bytes], sheet: str | int | None, kind: TableKind | None = None
) -> pd.DataFrame:
    """Every cell as text, under the sheet's row numbers. No row is taken as a header."""
    data = stream.read(MAX_BYTES + 1)
    size = len(data)
    with suppress(zipfile.BadZipFile, OSError, NotImplementedError), damage_as_os_error():
        size = max(size, sum(x.file_size for x in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    check_bytes(f"{name}, unpacked,", size, MAX_BYTES, _AS_CSV)
    script = Path(__file__).with_name("workbook_process.py")
    command = [sys.executable, "-P", str(script), json.dumps([sheet, size], default=int)]
    process = subprocess.run(command, input=data, capture_output=True, check=False)
    if process.returncode < 0 or re.search(b"MemoryError|limit exceeded", process.stderr):
        raise InputError(
            f"{name} is damaged, or its cells are too many or too far apart for a file of its "
            f"size. Delete the cells that lie outside the table. Or else: {_AS_CSV}"
        )
    if process.returncode:
        cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"{name} cannot be read as a workbook ({cause[:200]!r}). If it is text, end its name "
            "with .csv. Otherwise open it in a spreadsheet, and save it as .xlsx with no password."
        )
    names, chosen, rows, has_lost_values = json.loads(process.stdout)
    if not chosen:
        cause = "no visible sheet with cells" if sheet is None else f"no sheet {sheet!r}"
        raise InputError(f"{name} has {cause}. Give `sheet` one of {names}, or a number from 0.")
    if chosen[1:]:
        warn(f"{name}: reading the sheet {chosen[0]!r}, not {chosen[1:]}. Choose with `sheet`.")
    if has_lost_values:
        warn(
            f"{name} has formulas with no stored value, or errors such as #DIV/0!, which are read "
            "as empty or 0. Correct the errors. To store the values, save it in a spreadsheet."
        )
    if kind and kind.readings:
        texts = {x for row in rows for x in row if isinstance(x, str) and "," in x}
        if kind.decimal == "," or any(map(is_number, texts)):
            rows = [[x if isinstance(x, str) else _spell_without_mark(x) for x in y] for y in rows]
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=str)


def _spell_without_mark(number: float) -> str:
    """1.789 as 1789e-3, so that the decimal comma of other cells cannot make it 1789."""
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"
