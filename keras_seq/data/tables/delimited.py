"""Splits the lines of a CSV or TSV file into cells, whatever its separator."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from keras_seq._process import reference_counted
from keras_seq.data.io.lines import MAX_LINE, Lines, peek
from keras_seq.errors import InputError

SEPARATORS = "\t,;|"
_DECLARATION = re.compile(r'"?sep=([^"\s]|\t)"?[,;\s]*', re.IGNORECASE)

Records = Iterator[tuple[int, list[str]]]  # each with its first line's number


def pop_declared_separator(lines: Lines) -> tuple[str | None, Lines]:
    """The separator that a first line such as `sep=;` names for Excel, and the other lines."""
    top, lines = peek(lines)
    number, first = next((pair for pair in top if pair[1].strip()), (0, ""))
    if not (match := _DECLARATION.fullmatch(first)):
        return None, lines
    return match[1], (pair for pair in lines if pair[0] > number)


def detect_separator(sample: list[tuple[int, str]], likely: str) -> tuple[str, int]:
    """The separator that splits most lines into the same number of cells, and that number."""
    best = 0.5, likely, 1
    for separator in sorted(SEPARATORS, key=lambda x: x != likely):
        widths: Counter[int] = Counter()
        broken = False
        try:
            for _, cells in split_records("", sample, separator):
                widths[len(cells)] += any(map(str.strip, cells))
        except InputError:  # the sample may end inside a quoted cell, so this only breaks a tie
            broken = True
        if wide := {width: count for width, count in widths.items() if width > 1 and count}:
            width = max(wide, key=wide.__getitem__)
            share = wide[width] / widths.total()
            # Prose has commas, but hardly tabs. Between two separators, the ending decides.
            bonus = (0.1 if separator == likely else 0) + (0.15 if separator == "\t" else 0)
            share += bonus - 0.12 if broken else bonus
            best = max(best, (share, separator, width), key=lambda x: x[0])
    return best[1:]


def split_records(name: str, lines: Lines, separator: str) -> Records:
    """Quotes follow RFC 4180. In a TSV line that breaks its rules, they are ordinary text."""
    with _allow_long_cells():
        yield from _split_records(name, lines, separator)


@reference_counted
@contextmanager
def _allow_long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _split_records(name: str, lines: Lines, separator: str) -> Records:
    source = iter(lines)
    retry: deque[tuple[int, str]] = deque()
    pending: list[tuple[int, str]] = []

    def feed_lines() -> Iterator[str]:
        while line := retry.popleft() if retry else next(source, None):
            pending.append(line)
            text = line[1].rstrip(" ")
            closed = len(pending) == 1 and text.endswith('"') and not text.count('"') % 2
            yield (text if closed else line[1]) + "\n"

    while True:
        reader = csv.reader(feed_lines(), delimiter=separator, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                if separator == "\t" and len(pending) > 1:
                    tabs = {line.count("\t") for _, line in pending if line}
                    if len(tabs) == 1 and tabs != {0}:
                        break  # each of these lines is a whole row, so two stray quotes have met
                yield pending[0][0], cells
                pending.clear()
            else:
                return
        except csv.Error as error:
            if separator != "\t" and "field limit" in str(error):
                raise InputError(
                    f"{name}, line {pending[0][0]}: a quoted cell is past the limit of "
                    f"{MAX_LINE:,} characters. Check that its quote is closed."
                ) from error
            if separator != "\t":
                raise InputError(
                    f"{name}, line {pending[0][0]}: a quoted cell is not closed as it should be "
                    f'({error}). Put the whole cell in quotes, and write a quote inside it as "".'
                ) from error
        yield pending[0][0], pending[0][1].split("\t")
        # Only the last of these lines can open a cell. Retrying each would take quadratic time.
        yield from ((number, _split_tsv_line(line)) for number, line in pending[1:-1])
        retry.extend(pending[1:][-1:])
        pending.clear()


def _split_tsv_line(line: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter="\t", strict=True, skipinitialspace=True))
    except csv.Error:
        return line.split("\t")
