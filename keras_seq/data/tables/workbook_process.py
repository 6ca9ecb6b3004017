"""The process that `read_workbook` starts: a workbook on standard input, JSON on standard output.

Calamine allocates the whole rectangle between a sheet's cells, and aborts the process when it
cannot. So it runs here, under limits. This imports no pandas, so that it starts at once.
"""

import io
import json
import re
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

# Calamine gives errors, and formulas with no stored value, as empty cells.
_LOST_IN_XML = (
    rb'<(?:\w+:)?c (?![^<>]*t="str")[^<>]*>\s*<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>\s*)?'
    rb"(?:</(?:\w+:)?c>|<(?:\w+:)?v ?/>|<(?:\w+:)?v><)",
    rb' t="e"',
    rb"<table:table-cell(?![^<>]*value-type)[^<>]* table:formula=[^<>]*/>",
    rb':value-type="error"',
)
_NOT_CALCULATED = b'fullCalcOnLoad="1"'  # XlsxWriter sets it, and stores 0 for each formula
_LOST_IN_XLS = rb"(?s)\x06\0.{8}[\2\3]\0.\0\0\0\xff\xff|\x05\x02\x08\0.{7}\x01"
_DRIFT = 20_000  # microseconds by which a filled-down column of times can miss whole seconds


def _has_lost_values(data: bytes) -> bool:
    if not data.startswith(b"PK"):
        return bool(re.search(_LOST_IN_XLS, data))
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = [x for x in archive.namelist() if re.search(r"worksheets/[^/]+$|^content.xml$", x)]
    lost = list(_LOST_IN_XML)
    if "xl/workbook.xml" in archive.namelist() and _NOT_CALCULATED in archive.read(
        "xl/workbook.xml"
    ):
        lost.append(b"</f><v>0</v>")
    return any(re.search(pattern, xml) for xml in map(archive.read, parts) for pattern in lost)


def _format_column(cells: Sequence[Any]) -> list[str | float]:
    fractions = {x.microsecond for x in cells if isinstance(x, datetime | time)}
    rounded = all(min(x, 10**6 - x) <= _DRIFT for x in fractions)
    has_hours = any(isinstance(x, datetime) for x in cells)

    def format_cell(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        if isinstance(cell, bool):
            return str(cell).upper()
        if isinstance(cell, time):
            return format_cell(datetime.combine(date.min, cell)).partition(" ")[2]
        if isinstance(cell, datetime):
            if rounded:
                return (cell + timedelta(microseconds=_DRIFT)).isoformat(" ", "seconds")
            return cell.isoformat(" ", "milliseconds")
        if isinstance(cell, timedelta):
            hours, rest = divmod(abs(cell), timedelta(hours=1))
            return f"{'-' if cell.days < 0 else ''}{hours:02}{str(rest)[1:]}"
        # Calamine gives midnight as a date.
        return f"{cell} 00:00:00" if has_hours and isinstance(cell, date) else str(cell)

    return [x if isinstance(x, float) and x % 1 else format_cell(x) for x in cells]


def main() -> None:
    sheet, size = json.loads(sys.argv[1])
    with suppress(ImportError, ValueError):  # not every system has these limits
        import resource

        memory = min((1 << 28) + 64 * size, 1 << 33)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (10 + size // 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    data = sys.stdin.buffer.read()
    book = load_workbook(io.BytesIO(data))
    sheets = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
    names = [x.name for x in sheets]
    if sheet is None:
        chosen = [x.name for x in sheets if x.visible == SheetVisibleEnum.Visible]
        if chosen[1:]:
            chosen = [x for x in chosen if book.get_sheet_by_name(x).height]
    else:
        chosen = [x for x in names if isinstance(sheet, str) and x.casefold() == sheet.casefold()]
        chosen = chosen[:1] or [x for number, x in enumerate(names) if str(number) == str(sheet)]
    cells = book.get_sheet_by_name(chosen[0]).to_python(skip_empty_area=False) if chosen else []
    rows = list(zip(*map(_format_column, zip(*cells, strict=True)), strict=True))
    sys.stdout.write(json.dumps([names, chosen, rows, _has_lost_values(data)]))


if __name__ == "__main__":
    main()
