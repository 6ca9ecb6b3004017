"""Reads labelled texts from a file, a folder, an archive, memory or TensorFlow Datasets."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from keras_seq.data.checks import check_limit, warn
from keras_seq.data.io import files, tfds
from keras_seq.data.io.lines import MAX_LINE, decode, read_lines
from keras_seq.data.records import is_missing, to_python
from keras_seq.data.tables.memory import describe_data, read_in_memory
from keras_seq.data.tables.table import Table
from keras_seq.data.text.text_rows import TextReading, TextRow, read_table_rows, read_text_rows
from keras_seq.errors import InputError

Label: TypeAlias = str | int | float | bool

MAX_TEXTS, MAX_CHARACTERS = 10_000_000, 2_000_000_000
_FORMS = "Give a path, a list of (text, label) pairs, a DataFrame or 'tfds:NAME'."
_QUOTED_LIST = re.compile(r"""\[\s*+((['"]).*\2)?\s*+\]""")


@dataclass
class LabelledTexts:
    name: str
    texts: list[str] = field(default_factory=list)
    labels: list[tuple[Label, ...]] = field(default_factory=list)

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
    dataset = LabelledTexts(describe_data(data))
    skipped: dict[str, list[Any]] = {}
    size = 0
    for row in _read_rows(data, reading):
        text, labels = as_text(row), _parse_labels(row, reading)
        if not text.strip() or not (labels or isinstance(row.label, tuple)):
            missing = "label" if text.strip() else "text"
            skipped.setdefault(missing, [0, row.place])[0] += 1
            continue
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
    elif isinstance(data, str | os.PathLike):
        yield from _read_path(files.require_path(data), reading)
    elif isinstance(items := read_in_memory(data, "labelled texts", _FORMS), Table):
        yield from read_table_rows([items], reading, labelled=True)
    else:
        for index, item in items:
            if not isinstance(item, list | tuple | np.ndarray) or len(item) != 2:
                raise InputError(
                    f"Item {index} of the list is {item!r:.60}. Give (text, label) pairs."
                )
            yield TextRow(f"the list, item {index}", index, item[0], item[1])


def _read_path(path: Path, reading: TextReading) -> Iterator[TextRow]:
    names = files.list_data_files(path)
    classes, by_folder = _find_classes(path, names) if len(names) > 1 else ({}, False)
    wanted = set(names)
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
            yield TextRow(name, 1, text, classes[name])
        else:
            for number, line in read_lines(name, stream, reading.encoding):
                if line.strip():
                    yield TextRow(f"{name}, line {number}", number, line, classes[name])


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
            "and test."
        )
    return classes, by_folder
