"""Keeps text in a CSV that we write from becoming a formula."""

import re

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
# Also after a separator that another locale's spreadsheet would split at.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]{0,64}[-=+@\uff0b\uff0d\uff1d\uff20])")


def inert(cell: str) -> str:
    """With an apostrophe before whatever a spreadsheet would take for a formula."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell.replace("\r", "\n"))
