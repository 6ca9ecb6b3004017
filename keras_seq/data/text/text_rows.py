"""Streams texts and raw labels from one file or table, and finds its format and columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple

from keras_seq.data.checks import mostly, warn
from keras_seq.data.io.files import BINARY_TABLE_ENDINGS, file_ending
from keras_seq.data.io.lines import Lines, peek_lines, read_blocks, split_blocks
from keras_seq.data.options import TableReading, as_list, check_options
from keras_seq.data.source_row import SourceRow
from keras_seq.data.tables.json_tables import JSON_ENDINGS
from keras_seq.data.tables.reading import read_chunks, read_text_chunks, stream_rows
from keras_seq.data.tables.roles import Role, name_counter
from keras_seq.data.tables.separators import SEPARATORS, SINGLE_COLUMN, detect_separator
from keras_seq.data.tables.table import Table, TableKind, normalize_name
from keras_seq.errors import InputError, check_choice

FORMATS = ("table", "json", "fasttext", "label-first", "plain")
_FORMAT_BY_ENDING = {".csv": "table", ".tab": "table", ".tsv": "table"}
_FORMAT_BY_ENDING |= dict.fromkeys(JSON_ENDINGS, "json")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_END = 300  # characters at either end of a line, which show its format
_YES, _NO = {"1", "1.0", "true", "yes", "x"}, {"0", "0.0", "false", "no", "", "none"}

_TEXT_NAMES = {"body", "comment", "comment_text", "content", "description", "document", "message"}
_TEXT_NAMES |= {
    "phrase",
    "query",
    "question",
    "review",
    "review_text",
    "sentence",
    "tweet",
    "utterance",
}
_LABEL_NAMES = {"category", "categories", "class", "classes", "emotion", "intent", "polarity"}
_LABEL_NAMES |= {"sentiment", "tag", "tags", "target", "topic", "topics", "y"}
_TEXTS = Role("texts", "text_column", [{"text", "texts"}, _TEXT_NAMES])
_LABELS = Role("labels", "label_column", [{"label", "labels"}, _LABEL_NAMES])
_SERIAL_NAMES = {"id", "idx", "index", "unnamed:_0"}


@dataclass(frozen=True, kw_only=True)
class TextReading(TableReading):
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
    row: SourceRow = SourceRow()


def read_text_rows(
    name: str, stream: IO[bytes], reading: TextReading, labelled: bool
) -> Iterator[TextRow]:
    wanted = [reading.text_column, *as_list(reading.label_column)]
    kind = TableKind(count_names=name_counter([_TEXTS, _LABELS], wanted))
    if file_ending(name) in BINARY_TABLE_ENDINGS:
        return read_table_rows(read_chunks(name, stream, reading, kind), reading, labelled)
    sample, blocks = peek_lines(read_blocks(name, stream, reading.encoding))
    filled = [pair for pair in sample if pair[1].strip()]
    form = reading.format or _detect_format(name, filled, kind, labelled)
    if not filled and form != "plain":
        return iter(())
    if form in ("table", "json"):
        chunks = read_text_chunks(name, blocks, reading.header, kind, is_json=form == "json")
        return read_table_rows(chunks, reading, labelled)
    if form == "label-first" and labelled and reading.format is None:
        _warn_of_a_title(name, filled)
    return _read_line_rows(name, split_blocks(blocks), form, labelled)


def _warn_of_a_title(name: str, sample: list[tuple[int, str]]) -> None:
    first, *others = (line.split(None, 1)[0] for _, line in sample)
    if len(others) > 4 and first not in others and min(Counter(others).values()) > 1:
        warn(
            f"{name}, line {sample[0][0]}: {first!r:.60} is read as a label, which the next lines "
            "do not have. If the line is a title, remove it. Set format to label-first to confirm."
        )


def _detect_format(
    name: str, sample: list[tuple[int, str]], kind: TableKind, labelled: bool
) -> str:
    ends = [x if len(x) <= 2 * _END else x[:_END] + x[-_END:] for _, x in sample]

    def most_lines_have(pattern: str | re.Pattern[str]) -> bool:
        return mostly(re.compile(pattern).search, ends)

    if most_lines_have(_FASTTEXT_LABEL) and not most_lines_have(r"__label__[^ \t]*[,;]\S"):
        return "fasttext"
    if (ending := file_ending(name)) in _FORMAT_BY_ENDING:
        return _FORMAT_BY_ENDING[ending]
    if most_lines_have(r'^\s*\{\s*"'):
        return "json"
    for _, line in sample[:5]:
        cells = re.split(f"[{SEPARATORS}]", line[:1000])
        cells = [normalize_name(cell.strip('"')) for cell in cells]
        known = kind.count_names(cells)
        if known > 1 or (known and len(cells) > 1 and all(len(x.split("_")) < 3 for x in cells)):
            return "table"
    if not labelled:
        return "plain"
    separator = detect_separator(name, [line for _, line in sample], ending, kind)
    # "spam,Win now" is a row of a table, and "1 well , fine" starts with its label.
    mark = re.escape(separator)
    cut_early = most_lines_have(rf'^"|^[^ ]*[^ ]{mark}|{mark}[^ ]+$|[^ \d]{mark}[^ ]')
    return (
        "table"
        if separator != SINGLE_COLUMN and (separator == "\t" or cut_early)
        else "label-first"
    )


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


def read_table_rows(
    chunks: Iterable[Table], reading: TextReading, labelled: bool
) -> Iterator[TextRow]:
    table, rows = stream_rows(chunks)
    if not len(table):
        return
    labels = [table.column(x, "label_column") for x in as_list(reading.label_column) if labelled]
    text = _TEXTS.require(table, reading.text_column, labels, partial(_guess_texts, table))
    if labelled and not labels:
        labels = [_LABELS.require(table, None, [text], partial(_guess_labels, table))]
    if text in labels:
        raise InputError(
            f"text_column and label_column are one column. {table.suggest_columns('each')}"
        )
    is_guess = not (labelled or table.named or reading.format) and reading.text_column is None
    if is_guess and len(table.columns) > 1 and table.unit == "line":
        warn(
            f"{table.name} has no header, and is read as {len(table.columns)} columns. If each "
            "line is one whole text, set format to plain. Set it to table to confirm."
        )
    roles = {"text": [text], "label": labels}
    for number, cells in rows:
        place = table.place_of_line(number)
        label = cells[labels[0]] if labels else None
        if len(labels) > 1:
            label = tuple(x for x in labels if _is_ticked(place, cells[x]))
        yield TextRow(place, number, cells[text], label, SourceRow(cells, roles))


def _is_ticked(place: str, cell: Any) -> bool:
    value = str(cell).strip().lower()
    if value not in _YES | _NO:
        raise InputError(f"{place}: {cell!r} is in a column for one label. Write 1 or 0 there.")
    return value in _YES


def _guess_texts(table: Table, free: list[str]) -> list[str]:
    """Distinct texts have many letters, and distinct labels or numbers have few."""
    sizes = {
        column: sum(sum(map(str.isalpha, x[:500])) for x in set(map(str, table.head(column))))
        for column in free
        if [column] != _LABELS.find_named(free)
    }
    largest = [x for x in sizes if sizes[x] >= max(sizes.values()) / 3]
    return [x for x in largest if sizes[x] or len(table.columns) == 1]


def _guess_labels(table: Table, free: list[str]) -> list[str]:
    return [
        column
        for column in free
        if normalize_name(column) not in _SERIAL_NAMES
        and (values := list(map(str, table.head(column))))
        and (len(free) == 1 or len(set(values)) < len(values))
    ]
