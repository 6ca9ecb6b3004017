"""Splits a file into cells where a comma may be a decimal one, and blanks may separate."""

import re
from collections import Counter
from itertools import pairwise

from keras_seq.data import delimited
from keras_seq.data.lines import Lines, peeked
from keras_seq.data.series.cells import mostly
from keras_seq.data.series.heading import kind
from keras_seq.data.series.numbers import is_number
from keras_seq.errors import InputError

BLANKS, SINGLE = " ", ""  # separators: any run of blanks, and none

_WORD = re.compile(r'"[^"]*"|[^ \t]+')
_WORD_OR_TIME = re.compile(rf"[^ \t]+ \d\d?:\d\d\S*(?: [AP]M)?|{_WORD.pattern}")


def split_lines(name: str, lines: Lines, decimal: str | None) -> tuple[str, delimited.Records]:
    stated, lines = delimited.declared(lines)
    first, lines = peeked(lines)
    filled = [pair for pair in first if pair[1].strip()][:200]
    if not filled:
        raise InputError(f"{name} is empty. Give a row for each time.")
    separator = stated or _separator(name, filled, decimal)
    if separator == SINGLE:  # pandas writes a missing value as ""
        lines = ((number, "NA" if line == '""' else line) for number, line in lines)
    if separator != BLANKS:
        return separator, delimited.records(name, lines, separator or "\t")
    # A date and its time of day are one cell, unless the header has a word for each.
    word = _WORD if _width(filled[0][1]) == _width(filled[-1][1]) else _WORD_OR_TIME
    return separator, ((x, [y.strip('"') for y in word.findall(line)]) for x, line in lines)


def _width(line: str) -> int:
    return len(_WORD.findall(line))


def _separator(name: str, filled: list[tuple[int, str]], decimal: str | None) -> str:
    lines = [line.strip(" ") for _, line in filled]
    middle = lines[len(lines) // 2]
    # Beside another separator, commas are decimal ones.
    others = (
        x for x in "\t;|" if x in middle and any(kind(y.strip(' "')) for y in middle.split(x))
    )
    separator, width = delimited.layout(filled[len(filled) // 3 :], next(others, ","))
    if width > 1 and separator != ",":
        return separator
    # The lines of bare numbers, and the one above them.
    start = next((x for x, line in enumerate(lines) if re.fullmatch(r"[\W\de]*\d\W*", line)), 1)
    above, body = lines[start - 1] if start else "", lines[start:] or lines
    words, count = Counter(map(_width, body)).most_common(1)[0]
    aligned = words > 1 and count > 0.9 * len(body)
    if width > 1 and "," in above:
        return ","
    timed = Counter(len(_WORD_OR_TIME.findall(x)) for x in body).most_common(1)[0][0]
    headed = aligned and _width(above) in (words, max(timed, 2))
    if headed and (width == 1 or all(map(kind, body[0].split()))):
        return BLANKS
    if width > 1:
        return _comma_or_single(
            f"{name}, line {filled[start % len(filled)][0]}", above, body, decimal
        )
    if mostly(kind, body) and (above or not aligned):
        return SINGLE  # such as 1 234
    return BLANKS if mostly(lambda x: any(map(kind, x.split()[1:])), body) else SINGLE


def _comma_or_single(place: str, above: str, body: list[str], decimal: str | None) -> str:
    if not mostly(is_number, body) or not all(is_number(x) for x in body if x.count(",") > 1):
        return ","
    if above or decimal == "," or any(re.search(r"^[^,]*$|,0\d", line) for line in body):
        return SINGLE
    firsts = [line.split(",")[0] for line in body]
    rising = all(map(str.isdecimal, firsts)) and all(
        float(b) == float(a) + 1 for a, b in pairwise(firsts)
    )
    if decimal or (rising and len(body) > 2) or not all(map(is_number, body)):
        return ","
    raise InputError(
        f"{place}: {body[0]!r:.60} may be one number or two. Add a header, or set decimal to ',' "
        "for one number or to '.' for two."
    )
