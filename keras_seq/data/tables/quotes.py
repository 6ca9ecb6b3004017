"""Checks the quotes of delimited text, since pandas reads a misplaced one without a word."""

import re
from collections import Counter
from collections.abc import Callable

import pandas as pd

from keras_seq.data.tables.numbers import is_number
from keras_seq.errors import InputError

QUOTED = r'"(?:[^"]++|"")*+"'
# Commas and semicolons are so common in text that their files must follow RFC 4180. With any
# other separator, quotes may be text.
_MANY_NUMBERS = 8
STRICT_SEPARATORS = ",;"


def has_quoting(text: str, separator: str) -> bool:
    """Whether a program put quotes around cells. If not, all of them belong to the text."""
    ends = re.escape(separator) + "\n"
    cell = rf' *({QUOTED}) *(?=[{ends}])|[^"{ends}]*+"[^{ends}]*+'
    cells = re.findall(rf"(?<![^{ends}])(?:{cell})", text)  # empty where the quote is a stray one
    quoted = [cell[1:-1] for cell in cells if cell]
    if len(quoted) == len(cells) > 0.8 * (text.count("\n") - 1):  # it quotes every text
        return True
    counts = {line.count(separator) for line in text.split("\n") if line}
    if len(counts) == 1 and counts != {0}:  # each line is a whole row, whatever its quotes
        quoted = [x for x in quoted if "\n" not in x and separator not in x]
    elif counts != {0} and any("\n" in x and separator not in x for x in quoted):
        return True
    needed = sum(not x or not {'"', "\n", separator}.isdisjoint(x) for x in quoted)
    if strays := len(cells) - len(quoted):
        return needed > 2 * strays
    for_commas = all("," in x for x in quoted) and "," not in re.sub(QUOTED, "", text)  # Excel
    return bool(needed) or for_commas


def check_rows(
    text: str,
    separator: str,
    width: int,
    quoting: bool,
    is_last: bool,
    place: Callable[[int], str],
    quoted: str = QUOTED,
) -> tuple[str, str]:
    """The whole rows, and the start of one whose quoted cell goes on in the next block.

    A long row is refused. So is a bad quote, unless it may be text: it is then put in quotes.
    """
    mark = re.escape(separator)
    cell = rf'(?: *{quoted}|(?! *")[^{mark}\n]*+)' if quoting else rf"[^{mark}\n]*+"
    good = re.compile(rf'(?:{cell}(?:{mark}{cell}){{0,{width - 1}}}+(?:{mark}(?:""| *))*+\n)*+')
    any_row = re.compile(rf"{cell} *(?:{mark}{cell} *)*+\n")
    unfinished = re.compile(rf'(?:{cell} *{mark})*+ *"(?:[^"]++|"")*+\Z')
    pieces, start = [], 0
    while (end := good.match(text, start).end()) < len(text):  # type: ignore[union-attr]
        if not is_last and unfinished.match(text, end):
            break
        pieces.append(text[start:end])
        if row := any_row.match(text, end):
            start, cells = row.end(), re.findall(rf"({cell}) *[{mark}\n]", row[0])
        elif separator in STRICT_SEPARATORS:
            raise InputError(
                place(text.count("\n", 0, end)) + ": a quoted cell is not closed as it should be. "
                'Put the whole cell in quotes, and write a quote inside it as "".'
            )
        elif quoted == QUOTED:
            # Among stray quotes, a cell with both separators and line ends is two that have met.
            narrow = rf'(?:"(?:[^"\n]++|"")*+"|"(?:[^"{mark}]++|"")*+")'
            return check_rows(text, separator, width, quoting, is_last, place, narrow)
        else:
            start = text.index("\n", end) + 1
            cells = [f'"{x}"' for x in text[end : start - 1].replace('"', '""').split(separator)]
        if any(x.strip(' "') for x in cells[width:]):
            remedy = "Put quotes around a cell that holds a separator."
            if width > _MANY_NUMBERS and all(map(is_number, cells[1:_MANY_NUMBERS])):
                remedy += " If each row is a series, and their lengths differ, set wide to True."
            raise InputError(
                place(text.count("\n", 0, end)) + f": this row has {len(cells)} cells, and the "
                f"table has {width} columns. {remedy}"
            )
        pieces.append(separator.join(cells[:width]) + "\n")
    return "".join([*pieces, text[start:end]]), text[end:]


def find_joined_rows(frame: pd.DataFrame, spanning: pd.DataFrame, separator: str) -> int | None:
    """The line of a row that two stray quotes may have made: its lines have other rows' labels."""
    counts = (Counter(cells.iloc[:1000].tolist()) for _, cells in frame.items())
    labels = [{x for x, count in column.items() if x and count > 1} for column in counts]
    for line, *cells in spanning.itertuples():
        lines = (x.split(separator) for x in separator.join(cells).split("\n"))
        whole = (x for x in lines if len(x) == len(cells))
        others = [at for at, cell in enumerate(cells) if "\n" not in cell]
        if sum(any(x[at] in labels[at] for at in others) for x in whole) > 1:
            return int(line)
    return None
