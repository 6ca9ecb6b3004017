"""Finds the separator of delimited text from its first lines."""

import re
from collections import Counter
from itertools import pairwise

from keras_seq.data.checks import mostly
from keras_seq.data.tables.header import MAX_TITLE_ROWS, HeadRow, cell_kind, is_name
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.quotes import QUOTED, STRICT_SEPARATORS, has_quoting
from keras_seq.data.tables.table import TableKind
from keras_seq.errors import InputError

SEPARATORS = "\t,;|"
SINGLE_COLUMN = "\x1f"  # a separator that text does not have
BLANKS, BLANKS_OUTSIDE_TIMES = " ", "  "  # any run of them; the second keeps a date with its time

_BLANKS = {BLANKS: r"[ \t]+", BLANKS_OUTSIDE_TIMES: r"(?! \d\d?:\d\d| [AP]M\b)[ \t]+"}
# The lines with which a file for Excel states its separator, or one from Anki its settings.
_PREAMBLE = re.compile(
    r'(?i)\s*"?sep=([^"\s]|\t)"?[,; \t]*\n'
    r"|(?:#(?:separator|html|tags|columns|notetype|deck|if matches|\w+ column):.*\n)+"
)
_BARE_NUMBERS = re.compile(r"[\W\de]*\d\W*")
_MAX_ROWS, _PROBED = 300, 10
_WIDE, _MAX_WIDE_ROWS = 200, 40  # of a table with so many columns, fewer rows are enough


def read_preamble(text: str) -> tuple[str | None, int]:
    """The separator that a first line such as `sep=;` states, and how many lines are no data."""
    return (match[1], match[0].count("\n")) if (match := _PREAMBLE.match(text)) else (None, 0)


def blanks_to_tabs(text: str, separator: str) -> tuple[str, str]:
    """The text and its separator, which is then one character."""
    if separator not in _BLANKS:
        return text, separator
    if '"' in text:
        text = re.sub(rf'("[^"\n]*")|{_BLANKS[separator]}', lambda x: x[1] or "\t", text)
    else:
        text = re.sub(_BLANKS[separator], "\t", text)
    return text.replace("\n\t", "\n").replace("\t\n", "\n").removeprefix("\t"), "\t"


def align_cells(line: str, full_line: str) -> list[str] | None:
    """The cells of a short line, if each stands below one of a line that has them all."""
    spans, words = [x.span() for x in re.finditer(r"\S+", full_line)], re.finditer(r"\S+", line)
    cells = [""] * len(spans)
    for word in words:
        below = [at for at, (a, b) in enumerate(spans) if a < word.end() and word.start() < b]
        if len(below) != 1 or cells[below[0]]:
            return None
        cells[below[0]] = word[0]
    return cells if "  " in line.strip() else None


def split_head(text: str, separator: str, first_line: int = 1) -> list[HeadRow]:
    """The rows that are not empty, with stripped cells. A stray quote is text."""
    is_literal = separator in "\t|" and '"' in text and not has_quoting(text, separator)
    text, separator = blanks_to_tabs(text, separator)
    pattern = "(?!)" if is_literal else QUOTED
    ends = re.escape(separator) + "\n"
    rows, cells, line = [], [], first_line
    for match in re.finditer(rf"(?: *({pattern}) *|([^{ends}]*+))([{ends}])", text):
        quoted, plain, end = match.groups()
        cells.append(quoted[1:-1].replace('""', '"') if quoted else plain)
        if end == "\n":
            last = line + sum(cell.count("\n") for cell in cells)
            if any(map(str.strip, cells)):
                rows.append(HeadRow(last, list(map(str.strip, cells))))
            cells, line = [], last + 1
            if rows and len(rows) >= (_MAX_WIDE_ROWS if len(rows[-1].cells) > _WIDE else _MAX_ROWS):
                break
    # A footer may have more lines than a small table has rows.
    while len(rows) > 2 and _is_note(rows[-1].cells) and sum(map(bool, rows[0].cells)) > 2:
        rows.pop()
    return rows


def _is_note(cells: list[str]) -> bool:
    return " " in cells[0] and not any(cells[1:])


def detect_separator(name: str, lines: list[str], ending: str, kind: TableKind) -> str:
    """The one under which the lines look most like a table. `lines` has none that is empty."""
    text = "".join(f"{line}\n" for line in lines[:_MAX_ROWS])
    scores = {x: _score(text, x, ending, kind) if x in text else 0 for x in SEPARATORS}
    if kind.readings and " " in text and not any(scores[x] > 1.5 for x in "\t;|"):
        scores |= {x: _score(text, x, ending, kind) - 0.01 for x in _BLANKS}
    best = max(scores, key=scores.__getitem__)
    if not scores[best] > 0.5:
        return SINGLE_COLUMN
    rows = split_head(text, best)
    if not kind.readings:
        lone_name = not set(lines[0]) & set(SEPARATORS) and kind.count_names([lines[0].strip(' "')])
        named = any(len(x) > 1 and kind.count_names(x) for _, x in rows[:MAX_TITLE_ROWS])
        return SINGLE_COLUMN if lone_name and not named else best
    # Lines such as 1,5 or 1 234 may each be one number.
    start = next((x for x, line in enumerate(lines) if _BARE_NUMBERS.fullmatch(line)), 0)
    body = [line.strip() for line in lines[start:_MAX_ROWS]]
    if _has_header(rows, kind) or best not in (",", BLANKS) or not mostly(is_number, body):
        return best
    if start or best == BLANKS:
        return SINGLE_COLUMN if start else best
    return _comma_or_single(f"{name}, line 1", body, kind.decimal)


def _score(text: str, separator: str, ending: str, kind: TableKind) -> float:
    """The share of rows that have the usual width, plus a little for each other sign of a table."""
    rows = split_head(text, separator)
    least = float(any(kind.count_names(x.cells) > 1 for x in rows[:1]) and separator not in _BLANKS)
    body = [row.cells for row in rows[len(rows) // 3 :]]  # below any titles
    if not (widths := Counter(len(cells) for cells in body if len(cells) > 1)):
        return least
    width, count = widths.most_common(1)[0]
    body, share = [x for x in body if len(x) == width], count / len(body)
    probed = [cell for cells in body[-_PROBED:] for cell in cells[:50] if cell]
    values = sum(bool(cell_kind(x, kind)) for x in probed) / max(len(probed), 1)
    if kind.ragged or (values > 0.8 and width > 3):  # rows of numbers may differ in length
        share = max(share, widths.total() / (len(rows) - len(rows) // 3) - 0.1)
    has_header = _has_header(rows, kind, width)
    named = any(len(x.cells) == width and kind.count_names(x.cells) for x in rows[:MAX_TITLE_ROWS])
    labels = any(2 * len(set(x)) <= len(x) and any(x) for x in zip(*body, strict=True))
    # Prose has commas and semicolons before a blank, but hardly tabs.
    bare, is_strict = re.sub(QUOTED, '""', text), separator in STRICT_SEPARATORS
    prose = is_strict and 2 * bare.count(f"{separator} ") > bare.count(separator)
    unlikely = prose and ending != ".csv" and not (values or labels or (has_header and named))
    leftovers = mostly(lambda cells: cells[0].endswith((",", ";")), body)
    if unlikely or (separator in _BLANKS and (leftovers or not values)):
        return 0
    if share <= 0.5 and not (has_header and named):
        return 0
    # Quotes that enclose no whole cell show that the rows were cut in the wrong place.
    misplaced = (
        len(re.findall(rf'[^{separator}\n ] *""|""[^{separator}\n]', bare)) if is_strict else 0
    )
    prior = {"\t": 0.15, ",": 0.05 if ending == ".csv" else 0, "|": 0.01}.get(separator, 0)
    signs = values + 0.3 * has_header + 0.3 * (has_header and named) + 0.05 * labels
    return share + signs + prior - 0.1 * prose - 0.3 * min(misplaced / len(rows), 1)


def _has_header(rows: list[HeadRow], kind: TableKind, width: int | None = None) -> bool:
    """Whether one of the first rows has a name for each column."""
    width = width or Counter(len(x.cells) for x in rows[len(rows) // 3 :]).most_common(1)[0][0]
    return any(
        len(cells) == width
        and sum(map(bool, cells)) > (cells[0] != "")
        and (kind.count_names(cells) or all(is_name(x, kind) for x in cells))
        for _, cells in rows[: len(rows) // 3 + 1][:MAX_TITLE_ROWS]
    )


def _comma_or_single(place: str, body: list[str], decimal: str | None) -> str:
    if not all(is_number(x) for x in body if x.count(",") > 1):
        return ","
    if decimal == "," or any(re.search(r"^[^,]*$|,0\d", line) for line in body):
        return SINGLE_COLUMN
    firsts = [line.split(",")[0] for line in body]
    whole = all(map(str.isdecimal, firsts))
    rising = whole and all(b == a + 1 for a, b in pairwise(map(float, firsts)))
    if decimal or (rising and len(body) > 2) or not all(map(is_number, body)):
        return ","
    raise InputError(
        f"{place}: {body[0]!r:.60} may be one number or two. Add a header, or set decimal to ',' "
        "for one number or to '.' for two."
    )
