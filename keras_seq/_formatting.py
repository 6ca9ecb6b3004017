"""Numbers, counts and tables as the terminal and the reports show them."""

import math
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

_MAX_DECIMALS = 10


def decimals_for(value: float, digits: int = 4) -> int:
    """How many decimal places show `digits` significant digits of `value`."""
    if not value or not math.isfinite(value):
        return digits - 1
    return max(0, digits - 1 - math.floor(math.log10(abs(value))))


def format_number(value: float, digits: int = 4) -> str:
    """42,440 and 0.0001234. Only a value that would fill the line gets an exponent."""
    if not math.isfinite(value):
        return "-"
    decimals = decimals_for(value, digits)
    if decimals > _MAX_DECIMALS or abs(value) >= 1e15:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{decimals}f}"


def format_count(count: int, noun: str) -> str:
    """1 example, 2,000 examples."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def make_printable(text: str) -> str:
    """A user's text on one line, with no character that a terminal would obey."""
    return "".join(x if x.isprintable() else " " for x in text)


def shorten(text: str, width: int) -> str:
    """As `make_printable`, and cut to `width` columns."""
    plain = make_printable(text[: 2 * width])
    return plain if cell_len(plain) <= width else set_cell_size(plain, width - 1) + "…"


def format_table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns: the first `left` of them to the left, and the others to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column < left else space + cell

    return "\n".join("  ".join(pad(*x) for x in enumerate(row)).rstrip() for row in rows)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)
