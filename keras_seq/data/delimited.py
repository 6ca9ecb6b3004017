"""Splits the lines of a CSV or TSV file into cells, whatever its separator."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from keras_seq._process import shared
from keras_seq.data.lines import MOST_LINE, Lines, peeked
from keras_seq.errors import InputError

SEPARATORS = "\t,;|"
_DECLARATION = re.compile(r'"?sep=([^"\s]|\t)"?[,;\s]*', re.IGNORECASE)

Records = Iterator[tuple[int, list[str]]]  # each with its first line's number


def declared(lines: Lines) -> tuple[str | None, Lines]:
    """The separator that a first line such as `sep=;` names for Excel, and the other lines."""
    top, lines = peeked(lines)
    number, first = next((pair for pair in top if pair[1].strip()), (0, ""))
    if not (found := _DECLARATION.fullmatch(first)):
        return None, lines
    return found[1], (pair for pair in lines if pair[0] > number)


def layout(sample: list[tuple[int, str]], likely: str) -> tuple[str, int]:
    """The separator that gives most records one width above 1, and that width."""
    best = 0.5, likely, 1
    for separator in sorted(SEPARATORS, key=lambda x: x != likely):
        widths: Counter[int] = Counter()
        broken = False
        try:
            for _, cells in records("", sample, separator):
                widths[len(cells)] += any(map(str.strip, cells))
        except InputError:  # the sample may end inside a quoted cell, so this only breaks a tie
            broken = True
        if wide := {width: count for width, count in widths.items() if width > 1 and count}:
            width = max(wide, key=wide.__getitem__)
            share = wide[width] / widths.total()
            # Prose has commas, but hardly tabs. Between two separators, the ending decides.
            share += 0.1 * (separator == likely) + 0.15 * (separator == "\t") - 0.12 * broken
            best = max(best, (share, separator, width), key=lambda x: x[0])
    return best[1:]


def records(name: str, lines: Lines, separator: str) -> Records:
    """Quotes are as in RFC 4180, except in a TSV line where they cannot be: those are text."""
    with _long_cells_allowed():
        yield from _records(name, lines, separator)


@shared
@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    limit = csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE))
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _records(name: str, lines: Lines, separator: str) -> Records:
    source = iter(lines)
    again: deque[tuple[int, str]] = deque()
    used: list[tuple[int, str]] = []

    def supply() -> Iterator[str]:
        while line := again.popleft() if again else next(source, None):
            used.append(line)
            text = line[1]
            closed = len(used) == 1 and text.rstrip(" ").endswith('"') and not text.count('"') % 2
            yield (text.rstrip(" ") if closed else text) + "\n"

    while True:
        reader = csv.reader(supply(), delimiter=separator, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                if separator == "\t" and len(used) > 1:
                    tabs = {line.count("\t") for _, line in used if line}
                    if len(tabs) == 1 and tabs != {0}:
                        break  # each of these lines is a whole row, so two stray quotes have met
                yield used[0][0], cells
                used.clear()
            else:
                return
        except csv.Error as error:
            if separator != "\t" and "field limit" in str(error):
                raise InputError(
                    f"{name}, line {used[0][0]}: a quoted cell is past the limit of {MOST_LINE:,} "
                    "characters. Check that its quote is closed."
                ) from error
            if separator != "\t":
                raise InputError(
                    f"{name}, line {used[0][0]}: a quoted cell is not closed as it should be "
                    f'({error}). Put the whole cell in quotes, and write a quote inside it as "".'
                ) from error
        yield used[0][0], used[0][1].split("\t")
        # Only the last of these lines can open a cell. Trying each again would take their square.
        yield from ((number, _alone(line)) for number, line in used[1:-1])
        again.extend(used[1:][-1:])
        used.clear()


def _alone(line: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter="\t", strict=True, skipinitialspace=True))
    except csv.Error:
        return line.split("\t")
