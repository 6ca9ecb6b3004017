"""Streams texts with their raw labels out of one file or table, in whichever format it is."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from keras_seq.data import delimited, text_columns
from keras_seq.data.files import text_ending
from keras_seq.data.headers import folded
from keras_seq.data.json_tables import JSON_ENDINGS, read_json
from keras_seq.data.lines import Lines, peeked, read_lines
from keras_seq.data.table import Table, read_delimited
from keras_seq.data.text import check_encoding
from keras_seq.errors import InputError, check_choice

FORMATS = ("table", "json", "fasttext", "label-first", "plain")
_BY_ENDING = {".csv": "table", ".tab": "table", ".tsv": "table"}
_BY_ENDING |= dict.fromkeys(JSON_ENDINGS, "json")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_END = 300  # characters at either end of a line, which show its format
_YES, _NO = {"1", "1.0", "true", "yes", "x"}, {"0", "0.0", "false", "no", "", "none"}


@dataclass(frozen=True, kw_only=True)
class Reading:
    text_column: str | int | None = None
    """The column of texts, by name or by number from 0. Inferred where that is plain."""
    label_column: str | int | list[str] | None = None
    """The column of labels; or a list of columns of 0 and 1, one for each label."""
    label_separator: str | None = None
    """What parts several labels in one cell, such as a comma."""
    label_pattern: str | None = None
    """A regular expression for the part of each label to keep: [^:]+ makes LOC of LOC:city."""
    format: str | None = None
    """table, json, fasttext or label-first. By default it follows from the ending and the lines."""
    header: bool | None = None
    """Whether a table's first row names its columns. Inferred where that is plain."""
    encoding: str = "utf-8"
    """How the files are encoded."""

    def __post_init__(self) -> None:
        check_choice("format", self.format, (*FORMATS, None))
        check_choice("header", self.header, (True, False, None))
        check_encoding(self.encoding)
        if isinstance(self.label_column, tuple):
            object.__setattr__(self, "label_column", list(self.label_column))
        if not isinstance(self.label_separator, str | None) or self.label_separator == "":
            raise InputError("label_separator must be a character or a string, such as ','.")
        try:
            re.compile(self.label_pattern or "")
        except (re.error, TypeError) as error:
            raise InputError(f"label_pattern is no regular expression: {error}.") from error

    @property
    def label_columns(self) -> list[str | int]:
        wanted = self.label_column
        return [*wanted] if isinstance(wanted, list) else [] if wanted is None else [wanted]


class TextRow(NamedTuple):
    place: str  # the file and the line, for messages
    number: int
    text: Any
    label: Any  # one, a list, or None. A tuple is a list that may be empty


def file_rows(name: str, stream: IO[bytes], reading: Reading, labelled: bool) -> Iterator[TextRow]:
    ending = text_ending(name)
    sample, lines = peeked(read_lines(name, stream, reading.encoding))
    wanted = [reading.text_column, *reading.label_columns]
    names = text_columns.NAMES | {folded(x) for x in wanted if isinstance(x, str)}
    filled = [pair for pair in sample if pair[1].strip()]
    kind = reading.format or _format(filled, ending, names, labelled)
    if not filled and kind != "plain":
        return iter(())
    if kind == "json":
        return table_rows(read_json(name, lines), reading, labelled)
    if kind == "table":
        likely = "," if ending == ".csv" else "\t"
        table = read_delimited(name, lines, likely, reading.header, names)
        unnamed = table.columns[:2] == ["0", "1"]
        if unnamed and not labelled and reading.format is None and reading.text_column is None:
            warnings.warn(
                f"{name} has no header, and is read as {len(table.columns)} columns. If each line "
                "is one whole text, set format to plain. Set it to table to confirm.",
                stacklevel=2,
            )
        return table_rows(table, reading, labelled)
    if kind == "label-first" and labelled and reading.format is None:
        _warn_of_a_title(name, filled)
    return _line_rows(name, lines, kind, labelled)


def _warn_of_a_title(name: str, sample: list[tuple[int, str]]) -> None:
    first, *others = (line.split(None, 1)[0] for _, line in sample)
    if len(others) > 4 and first not in others and min(Counter(others).values()) > 1:
        warnings.warn(
            f"{name}, line {sample[0][0]}: {first!r:.60} is read as a label, which the next lines "
            "do not have. If the line is a title, remove it. Set format to label-first to confirm.",
            stacklevel=3,
        )


def _format(sample: list[tuple[int, str]], ending: str, names: set[str], labelled: bool) -> str:
    ends = [x if len(x) <= 2 * _END else x[:_END] + x[-_END:] for _, x in sample]

    def mostly(pattern: str | re.Pattern[str]) -> bool:
        return sum(bool(re.search(pattern, line)) for line in ends) > len(ends) / 2

    if mostly(_FASTTEXT_LABEL) and not mostly(r"__label__[^ \t]*[,;]\S"):
        return "fasttext"
    if ending in _BY_ENDING:
        return _BY_ENDING[ending]
    if mostly(r'^\s*\{\s*"'):
        return "json"
    for _, line in sample[:5]:
        cells = [folded(x.strip('"')) for x in re.split(f"[{delimited.SEPARATORS}]", line[:1000])]
        known = sum(cell in names for cell in cells)
        if known > 1 or (known and len(cells) > 1 and all(len(x.split("_")) < 3 for x in cells)):
            return "table"
    if not labelled:
        return "plain"
    separator, width = delimited.layout(sample, "\t")
    # "spam,Win now" is a row of a table, and "1 well , fine" starts with its label.
    cut_early = mostly(rf'^"|^[^ ]*[^ ]{re.escape(separator)}|{re.escape(separator)}[^ ]+$')
    return "table" if width > 1 and (separator == "\t" or cut_early) else "label-first"


def _line_rows(name: str, lines: Lines, kind: str, labelled: bool) -> Iterator[TextRow]:
    for number, line in lines:
        text = line
        label: Any = None
        if labelled and not line.strip():
            continue
        if kind == "fasttext":
            text, label = _FASTTEXT_LABEL.sub("", line).strip(), _FASTTEXT_LABEL.findall(line)
        elif kind == "label-first":
            label, text, *_ = *line.split(None, 1), "", ""
        yield TextRow(f"{name}, line {number}", number, text, label)


def table_rows(table: Table, reading: Reading, labelled: bool) -> Iterator[TextRow]:
    if not table.sample:
        return
    labels = [table.column(x, "label_column") for x in reading.label_columns * labelled]
    text = text_columns.text_column(table, reading.text_column, labels)
    if labelled and not labels:
        labels = [text_columns.label_column(table, text)]
    if text in labels:
        raise InputError(f"text_column and label_column are one column. {table.choice('each')}")
    for number, cells in table.rows:
        place = f"{table.name}, {table.unit} {number}"
        label = cells[labels[0]] if labels else None
        if len(labels) > 1:
            label = tuple(table.columns[x] for x in labels if _ticked(place, cells[x]))
        yield TextRow(place, number, cells[text], label)


def _ticked(place: str, cell: Any) -> bool:
    value = str(cell).strip().lower()
    if value not in _YES | _NO:
        raise InputError(f"{place}: {cell!r} is in a column for one label. Write 1 or 0 there.")
    return value in _YES
