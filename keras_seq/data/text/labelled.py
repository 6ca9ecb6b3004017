"""Reads labelled texts from a file, a folder, an archive, memory or TensorFlow Datasets."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.examples import ExampleForm, is_indicator_matrix, name_indicators
from keras_seq.data.io import files, tfds
from keras_seq.data.io.lines import MAX_LINE, decode, read_lines
from keras_seq.data.records import is_missing, to_python
from keras_seq.data.tables.memory import read_in_memory
from keras_seq.data.tables.table import Table
from keras_seq.data.text.aligned import describe_pairs, is_aligned, read_aligned
from keras_seq.data.text.text_rows import TextReading, TextRow, read_table_rows, read_text_rows
from keras_seq.errors import InputError

Label: TypeAlias = str | int | float | bool

MAX_TEXTS, MAX_CHARACTERS = 10_000_000, 2_000_000_000
_FIRST_ROWS = 5
_FORMS = (
    "Give a path, two aligned files as (texts_path, labels_path), a list of (text, label) pairs, "
    "a tuple (texts, labels), a DataFrame or 'tfds:NAME'."
)
_EXAMPLE = ExampleForm(lambda text, label: isinstance(text, str))
_GIVE_TWO_FILES = (
    "If one file has the texts and another their labels, line by line, give the two paths: "
    "(texts_path, labels_path) in Python, or TEXTS LABELS on the command line."
)
_LABELS_NAME = re.compile(r"(?<![a-z])labels?(?![a-z])", re.IGNORECASE)
_LIKE_LABELS = re.compile(r"[!-~]{0,40}|[\d\s,;]+")  # one short word, or numbers
_QUOTED_LIST = re.compile(r"""\[\s*+((['"]).*\2)?\s*+\]""")


@dataclass
class LabelledTexts:
    name: str
    texts: list[str] = field(default_factory=list)
    labels: list[tuple[Label, ...]] = field(default_factory=list)
    first_rows: list[TextRow] = field(default_factory=list, compare=False)  # for `inspect`

    def __len__(self) -> int:
        return len(self.texts)

    def part(self, rows: Iterable[int]) -> "LabelledTexts":
        kept = list(rows)
        texts, labels = [self.texts[x] for x in kept], [self.labels[x] for x in kept]
        return LabelledTexts(self.name, texts, labels)

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for pair in zip(self.texts, self.labels, strict=True):
            digest.update(json.dumps(pair).encode())
        return digest.hexdigest()


def read_labelled(data: Any, reading: TextReading) -> LabelledTexts:
    """Rows without a text or a label are left out, with a warning that counts them."""
    dataset = LabelledTexts(describe_pairs(data))
    skipped: dict[str, list[Any]] = {}
    size = 0
    for row in _read_rows(data, reading):
        text, labels = as_text(row), _parse_labels(row, reading)
        if not text.strip() or not (labels or isinstance(row.label, tuple)):
            missing = "label" if text.strip() else "text"
            skipped.setdefault(missing, [0, row.place])[0] += 1
            continue
        if len(dataset) < _FIRST_ROWS:
            dataset.first_rows.append(row)
        dataset.texts.append(text)
        dataset.labels.append(labels)
        size += len(text)
        check_limit(row.place, len(dataset), MAX_TEXTS, "texts")
        check_limit(row.place, size, MAX_CHARACTERS, "characters")
    summaries = [
        f"{count:,} {'row has' if count == 1 else 'rows have'} no {missing}, first at {place}"
        for missing, (count, place) in skipped.items()
    ]
    if not dataset:
        raise InputError(
            "; ".join([f"{dataset.name} has no labelled texts", *summaries])
            + ". Give each text a label, and check text_column, label_column and format."
        )
    for line in summaries:
        warn(f"Left out: {line}.")
    return dataset


def as_text(row: TextRow) -> str:
    text = "" if is_missing(row.text) else row.text
    if not isinstance(text, str | Real) or len(str(text)) > MAX_LINE:
        raise InputError(
            f"{row.place}: the text is a {type(row.text).__name__}. Give a string, of up to "
            f"{MAX_LINE:,} characters."
        )
    return _replace_surrogates(str(text))


def _replace_surrogates(text: str) -> str:
    """JSON can hold a lone surrogate, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _parse_labels(row: TextRow, reading: TextReading) -> tuple[Label, ...]:
    given = row.label
    if isinstance(given, str):
        if reading.label_separator:
            given = given.split(reading.label_separator)
        elif _QUOTED_LIST.fullmatch(given.strip()):  # a list, as pandas writes one in a CSV
            given = [x[1] for x in re.findall(r"""(['"])(.*?)\1""", given)]
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    items = given if isinstance(given, list | tuple | np.ndarray) else [given]
    labels = (_parse_label(row.place, item, reading.label_pattern) for item in items)
    return tuple(dict.fromkeys(label for label in labels if label != ""))


def _parse_label(place: str, value: Any, pattern: str | None) -> Label:
    if (value := to_python(value)) is None:
        return ""
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise InputError(f"{place}: {value!r:.60} is no label. Give a string or a number.")
    if isinstance(value, str):
        value = _replace_surrogates(value).strip().removeprefix("__label__")
    if pattern is None or value == "":
        return value
    if not (match := re.search(pattern, str(value))):
        raise InputError(f"{place}: the label {value!r} does not match label_pattern={pattern!r}.")
    return match[match.lastindex or 0]


def _read_rows(data: Any, reading: TextReading) -> Iterator[TextRow]:
    if tfds.is_tfds(data):
        for index, (text, label) in enumerate(tfds.read_labelled(data)):
            yield TextRow(f"{data}, record {index}", index, text, label)
    elif is_aligned(data):
        yield from _read_two_files(data, reading)
    elif isinstance(data, str | os.PathLike):
        yield from _read_path(files.require_path(data), reading)
    elif isinstance(items := read_in_memory(_zip_columns(data), "labelled texts", _FORMS), Table):
        yield from read_table_rows([items], reading, labelled=True)
    else:
        for index, item in items:
            if not isinstance(item, list | tuple | np.ndarray) or len(item) != 2:
                raise InputError(
                    f"Item {index} of the list is {item!r:.60}. Give (text, label) pairs, or a "
                    "tuple (texts, labels)."
                )
            yield TextRow(f"the list, item {index}", index, item[0], item[1])


def _zip_columns(data: Any) -> Any:
    """The labels may be an array or a DataFrame with a column of 0 and 1 for each."""
    match data:
        case tuple([texts, matrix]) if hasattr(matrix, "shape") and is_indicator_matrix(matrix):
            names = getattr(matrix, "columns", range(matrix.shape[1]))
            data = texts, pd.Series(name_indicators(matrix, names))
    return _EXAMPLE.zip_columns(data)


def _read_two_files(paths: Any, reading: TextReading) -> Iterator[TextRow]:
    for path in map(os.fspath, paths):
        if files.file_ending(path) in files.TABLE_ENDINGS:  # its quotes and ids would be misread
            raise InputError(
                f"{path} is a table, and two aligned files are read as plain lines. Give one table "
                "with both columns or, if each line is just a text or a label, rename it to .txt."
            )
    name, lines = describe_pairs(paths), list(read_aligned(paths, reading.encoding))
    if _look_like_labels([x[0] for x in lines]) and not _look_like_labels([x[1] for x in lines]):
        warn(f"{name}: the first file looks like labels. If it is, give the texts first.")
    for number, (text, label, _) in enumerate(lines, 1):
        is_name = reading.header is None and _LABELS_NAME.fullmatch(label.strip())
        if number > 1 or not (reading.header or is_name):
            yield TextRow(f"{name}, line {number}", number, text, label)


def _read_path(path: Path, reading: TextReading) -> Iterator[TextRow]:
    names = files.list_data_files(path)
    classes, by_folder = _find_classes(path, names) if len(names) > 1 else ({}, False)
    wanted, texts = set(names), defaultdict(list)
    for name, stream in files.open_files(path):
        if name not in wanted:
            continue
        if not classes:
            yield from read_text_rows(name, stream, reading, labelled=True)
        elif by_folder:
            text = ""
            for piece in decode(name, stream, reading.encoding):
                if len(text := text + piece) > MAX_LINE:
                    break
            texts[classes[name]].append(text)
            yield TextRow(name, 1, text, classes[name])
        else:
            for number, line in read_lines(name, stream, reading.encoding):
                if line.strip():
                    texts[classes[name]].append(line)
                    yield TextRow(f"{name}, line {number}", number, line, classes[name])
    if classes and (suspect := _find_labels_file(classes, texts)):
        warn(f"{suspect} looks like labels, but is read as texts of a class. {_GIVE_TWO_FILES}")


def _find_labels_file(
    classes: dict[str, str | None], texts: dict[str | None, list[str]]
) -> str | None:
    """A file that is named so, or of a class like labels with about as many lines as another."""
    root = os.path.commonpath(list(classes))
    named = [x for x in classes if _LABELS_NAME.search(x.removeprefix(root))]
    if 0 < len(named) < len(classes):
        return named[0]
    suspects = {x: len(lines) for x, lines in texts.items() if _look_like_labels(lines)}
    sizes = {len(lines) for x, lines in texts.items() if x not in suspects}
    for label, size in suspects.items():
        if any(abs(size - other) <= 1 + other // 10 for other in sizes):
            return next(name for name in classes if classes[name] == label)
    return None


def _look_like_labels(texts: list[str]) -> bool:
    """Whether the first lines mostly repeat, or all are short words or numbers."""
    all_lines = (line.strip() for text in texts for line in text.splitlines())
    lines = list(islice(filter(None, all_lines), 20_000))
    return 2 * len(set(lines)) <= len(lines) or all(map(_LIKE_LABELS.fullmatch, lines))


def _find_classes(path: Path, names: list[str]) -> tuple[dict[str, str | None], bool]:
    """Each file's class, and whether that is its folder's name."""
    root = os.path.commonpath(names)
    paths = {name: files.uncompressed_name(name).relative_to(root) for name in names}
    by_folder = any(len(file.parts) > 1 for file in paths.values())
    classes: dict[str, str | None]
    if by_folder:
        classes = {x: file.parts[0] if len(file.parts) > 1 else None for x, file in paths.items()}
    else:
        same_stem = len({file.stem for file in paths.values()}) == 1  # as reviews.pos, reviews.neg
        classes = {x: file.suffix[1:] if same_stem else file.stem for x, file in paths.items()}
    tables = any(file.suffix.lower() in files.TABLE_ENDINGS for file in paths.values())
    if tables or files.are_split_names(map(str, classes.values())):
        listed = ", ".join(sorted({file.parts[0] for file in paths.values()})[:8])
        raise InputError(
            f"{path} holds {listed}, which look like tables or splits, and not like a file or a "
            "folder for each class. Give the training data itself, and the rest as validation "
            f"and test. {_GIVE_TWO_FILES}"
        )
    return classes, by_folder
