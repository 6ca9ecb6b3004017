"""Streams texts and raw labels from one file or table, and finds its format and columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from keras_seq.data.checks import mostly, warn
from keras_seq.data.io.files import text_ending
from keras_seq.data.io.lines import Lines, peek, read_lines
from keras_seq.data.options import as_list, check_options
from keras_seq.data.tables import delimited
from keras_seq.data.tables.headers import normalize_name
from keras_seq.data.tables.json_tables import JSON_ENDINGS, read_json
from keras_seq.data.tables.table import Table, read_delimited
from keras_seq.errors import InputError, check_choice

FORMATS = ("table", "json", "fasttext", "label-first", "plain")
_FORMAT_BY_ENDING = {".csv": "table", ".tab": "table", ".tsv": "table"}
_FORMAT_BY_ENDING |= dict.fromkeys(JSON_ENDINGS, "json")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_END = 300  # characters at either end of a line, which show its format
_YES, _NO = {"1", "1.0", "true", "yes", "x"}, {"0", "0.0", "false", "no", "", "none"}

# A name in the first set wins over one in the second.
_TEXT_NAMES = (
    {"text", "texts"},
    {"body", "comment", "comment_text", "content", "description", "document", "message"}
    | {"phrase", "query", "question", "review", "review_text", "sentence", "tweet", "utterance"},
)
_LABEL_NAMES = (
    {"label", "labels"},
    {"category", "categories", "class", "classes", "emotion", "intent", "polarity", "sentiment"}
    | {"tag", "tags", "target", "topic", "topics", "y"},
)
_COLUMN_NAMES = set().union(*_TEXT_NAMES, *_LABEL_NAMES)
_SERIAL_NAMES = {"id", "idx", "index", "unnamed:_0"}


@dataclass(frozen=True, kw_only=True)
class TextReading:
    text_column: str | int | None = None
    """The column of texts: a name, or a number from 0. Inferred by default."""
    label_column: str | int | list[str] | None = None
    """The column of labels, inferred by default. Or a list of 0/1 columns, one for each label."""
    label_separator: str | None = None
    """The separator between several labels in one cell, such as a comma."""
    label_pattern: str | None = None
    """A regular expression for the part of each label to keep: [^:]+ turns LOC:city into LOC."""
    format: str | None = None
    """table, json, fasttext or label-first. Inferred from the file's ending and first lines."""
    header: bool | None = None
    """Whether a table's first row holds the column names. Inferred by default."""
    encoding: str = "utf-8"
    """The text encoding of the files."""

    def __post_init__(self) -> None:
        check_choice("format", self.format, (*FORMATS, None))
        check_options(self, flags=["header"], strings=["label_separator"])
        if isinstance(self.label_column, tuple):
            object.__setattr__(self, "label_column", list(self.label_column))
        try:
            re.compile(self.label_pattern or "")
        except (re.error, TypeError) as error:
            raise InputError(f"label_pattern is not a regular expression: {error}.") from error


class TextRow(NamedTuple):
    place: str  # the file and the line, for messages
    number: int
    text: Any
    label: Any  # one, a list, or None. A tuple is a list that may be empty


def read_text_rows(
    name: str, stream: IO[bytes], reading: TextReading, labelled: bool
) -> Iterator[TextRow]:
    ending = text_ending(name)
    sample, lines = peek(read_lines(name, stream, reading.encoding))
    wanted = [reading.text_column, *as_list(reading.label_column)]
    names = _COLUMN_NAMES | {normalize_name(x) for x in wanted if isinstance(x, str)}
    filled = [pair for pair in sample if pair[1].strip()]
    kind = reading.format or _detect_format(filled, ending, names, labelled)
    if not filled and kind != "plain":
        return iter(())
    if kind == "json":
        return read_table_rows(read_json(name, lines), reading, labelled)
    if kind == "table":
        likely = "," if ending == ".csv" else "\t"
        table = read_delimited(name, lines, likely, reading.header, names)
        unnamed = table.columns[:2] == ["0", "1"]
        if unnamed and not labelled and reading.format is None and reading.text_column is None:
            warn(
                f"{name} has no header, and is read as {len(table.columns)} columns. If each line "
                "is one whole text, set format to plain. Set it to table to confirm."
            )
        return read_table_rows(table, reading, labelled)
    if kind == "label-first" and labelled and reading.format is None:
        _warn_of_a_title(name, filled)
    return _read_line_rows(name, lines, kind, labelled)


def _warn_of_a_title(name: str, sample: list[tuple[int, str]]) -> None:
    first, *others = (line.split(None, 1)[0] for _, line in sample)
    if len(others) > 4 and first not in others and min(Counter(others).values()) > 1:
        warn(
            f"{name}, line {sample[0][0]}: {first!r:.60} is read as a label, which the next lines "
            "do not have. If the line is a title, remove it. Set format to label-first to confirm."
        )


def _detect_format(
    sample: list[tuple[int, str]], ending: str, names: set[str], labelled: bool
) -> str:
    ends = [x if len(x) <= 2 * _END else x[:_END] + x[-_END:] for _, x in sample]

    def most_lines_have(pattern: str | re.Pattern[str]) -> bool:
        return mostly(re.compile(pattern).search, ends)

    if most_lines_have(_FASTTEXT_LABEL) and not most_lines_have(r"__label__[^ \t]*[,;]\S"):
        return "fasttext"
    if ending in _FORMAT_BY_ENDING:
        return _FORMAT_BY_ENDING[ending]
    if most_lines_have(r'^\s*\{\s*"'):
        return "json"
    for _, line in sample[:5]:
        cells = re.split(f"[{delimited.SEPARATORS}]", line[:1000])
        cells = [normalize_name(cell.strip('"')) for cell in cells]
        known = sum(cell in names for cell in cells)
        if known > 1 or (known and len(cells) > 1 and all(len(x.split("_")) < 3 for x in cells)):
            return "table"
    if not labelled:
        return "plain"
    separator, width = delimited.detect_separator(sample, "\t")
    # "spam,Win now" is a row of a table, and "1 well , fine" starts with its label.
    mark = re.escape(separator)
    cut_early = most_lines_have(rf'^"|^[^ ]*[^ ]{mark}|{mark}[^ ]+$')
    return "table" if width > 1 and (separator == "\t" or cut_early) else "label-first"


def _read_line_rows(name: str, lines: Lines, kind: str, labelled: bool) -> Iterator[TextRow]:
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


def read_table_rows(table: Table, reading: TextReading, labelled: bool) -> Iterator[TextRow]:
    if not table.sample:
        return
    labels = [table.column(x, "label_column") for x in as_list(reading.label_column) if labelled]
    text = _find_text_column(table, reading.text_column, labels)
    if labelled and not labels:
        labels = [_find_label_column(table, text)]
    if text in labels:
        raise InputError(
            f"text_column and label_column are one column. {table.suggest_columns('each')}"
        )
    for number, cells in table.rows:
        place = table.place(number)
        label = cells[labels[0]] if labels else None
        if len(labels) > 1:
            label = tuple(table.columns[x] for x in labels if _is_ticked(place, cells[x]))
        yield TextRow(place, number, cells[text], label)


def _is_ticked(place: str, cell: Any) -> bool:
    value = str(cell).strip().lower()
    if value not in _YES | _NO:
        raise InputError(f"{place}: {cell!r} is in a column for one label. Write 1 or 0 there.")
    return value in _YES


def _find_text_column(table: Table, wanted: str | int | None, taken: list[int]) -> int:
    if wanted is not None:
        return table.column(wanted, "text_column")
    free = [index for index in range(len(table.columns)) if index not in taken]
    candidates = _columns_named(table, _TEXT_NAMES, free)
    if not candidates:
        labels = _columns_named(table, _LABEL_NAMES, free)
        free = [index for index in free if [index] != labels]
        sizes = {index: _count_letters(table, index) for index in free}
        candidates = [x for x in free if sizes[x] >= max(sizes.values()) / 3]
        candidates = [x for x in candidates if sizes[x] or len(table.columns) == 1]
    if len(candidates) != 1:
        raise table.ambiguity_error("texts", "text_column")
    return candidates[0]


def _find_label_column(table: Table, text: int) -> int:
    free = [index for index in range(len(table.columns)) if index != text]
    candidates = _columns_named(table, _LABEL_NAMES, free) or [
        index
        for index in free
        if normalize_name(table.columns[index]) not in _SERIAL_NAMES
        and (values := _sample_values(table, index))
        and (len(free) == 1 or len(set(values)) < len(values))
    ]
    if len(candidates) != 1:
        raise table.ambiguity_error("labels", "label_column")
    return candidates[0]


def _columns_named(table: Table, ranks: tuple[set[str], ...], among: list[int]) -> list[int]:
    matches = ([x for x in among if normalize_name(table.columns[x]) in names] for names in ranks)
    return next(filter(None, matches), [])


def _sample_values(table: Table, index: int) -> list[str]:
    return list(filter(None, (str(row[index]) for row in table.sample if row[index] is not None)))


def _count_letters(table: Table, index: int) -> int:
    """The letters in a column's distinct values: many in texts, and few in labels or numbers."""
    values = set(_sample_values(table, index))
    return sum(sum(map(str.isalpha, value[:500])) for value in values)
