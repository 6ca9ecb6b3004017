"""Reads labelled texts from a file, a folder, an archive, memory or TensorFlow Datasets."""

import hashlib
import json
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from keras_seq.data import tfds
from keras_seq.data.files import (
    TABLE_ENDINGS,
    existing,
    holds_files,
    is_about,
    names_splits,
    open_files,
    uncompressed_name,
)
from keras_seq.data.lines import MOST_LINE, read_lines
from keras_seq.data.table import data_name, is_frame, of_frame, of_records
from keras_seq.data.text import decode
from keras_seq.data.text_rows import Reading, TextRow, file_rows, table_rows
from keras_seq.errors import InputError

Label: TypeAlias = str | int | float | bool

MOST_TEXTS, MOST_CHARACTERS = 10_000_000, 2_000_000_000
_QUOTED_LIST = re.compile(r"""\[\s*+((['"]).*\2)?\s*+\]""")


@dataclass
class Labelled:
    name: str
    texts: list[str] = field(default_factory=list)
    labels: list[tuple[Label, ...]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def part(self, rows: Iterable[int]) -> "Labelled":
        kept = list(rows)
        return Labelled(self.name, [self.texts[x] for x in kept], [self.labels[x] for x in kept])

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for pair in zip(self.texts, self.labels, strict=True):
            digest.update(json.dumps(pair).encode())
        return digest.hexdigest()


def read_labelled(data: Any, reading: Reading) -> Labelled:
    """Rows without a text or a label are left out, with a warning that counts them."""
    found = Labelled(data_name(data))
    skipped: dict[str, list[Any]] = {}
    size = 0
    for row in _rows(data, reading):
        text, labels = as_text(row), _labels(row, reading)
        if not text.strip() or not (labels or isinstance(row.label, tuple)):
            lacks = "label" if text.strip() else "text"
            skipped.setdefault(lacks, [0, row.place])[0] += 1
            continue
        found.texts.append(text)
        found.labels.append(labels)
        if (size := size + len(text)) > MOST_CHARACTERS or len(found) > MOST_TEXTS:
            raise InputError(
                f"{row.place}: the data is past the limit of {MOST_TEXTS:,} texts or "
                f"{MOST_CHARACTERS:,} characters. Use a part of it."
            )
    counted = [
        f"{count:,} {'row has' if count == 1 else 'rows have'} no {lacks}, first at {place}"
        for lacks, (count, place) in skipped.items()
    ]
    if not found:
        raise InputError(
            "; ".join([f"{found.name} has no labelled texts", *counted])
            + ". Give each text a label, and check text_column, label_column and format."
        )
    for line in counted:
        warnings.warn(f"Left out: {line}.", stacklevel=2)
    return found


def as_text(row: TextRow) -> str:
    text = "" if is_missing(row.text) else row.text
    if not isinstance(text, str | Real) or len(str(text)) > MOST_LINE:
        raise InputError(
            f"{row.place}: the text is a {type(row.text).__name__}. Give a string, of up to "
            f"{MOST_LINE:,} characters."
        )
    return _encodable(str(text))


def _encodable(text: str) -> str:
    """JSON can spell half a character, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def _labels(row: TextRow, reading: Reading) -> tuple[Label, ...]:
    given = row.label
    if isinstance(given, str):
        if reading.label_separator:
            given = given.split(reading.label_separator)
        elif _QUOTED_LIST.fullmatch(given.strip()):  # a list, as pandas writes one in a CSV
            given = [x[1] for x in re.findall(r"""(['"])(.*?)\1""", given)]
    several = isinstance(given, list | tuple | set | frozenset | np.ndarray)
    items = sorted(given, key=str) if isinstance(given, set | frozenset) else given
    labels = (_label(row.place, x, reading.label_pattern) for x in (items if several else [items]))
    return tuple(dict.fromkeys(label for label in labels if label != ""))


def _label(place: str, value: Any, pattern: str | None) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value):
        return ""
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise InputError(f"{place}: {value!r:.60} is no label. Give a string or a number.")
    if isinstance(value, float) and value.is_integer():  # pandas's whole numbers beside a gap
        value = int(value)
    if isinstance(value, str):
        value = _encodable(value).strip().removeprefix("__label__")
    if pattern is None or value == "":
        return value
    if not (match := re.search(pattern, str(value))):
        raise InputError(f"{place}: the label {value!r} does not match label_pattern={pattern!r}.")
    return match[match.lastindex or 0]


def _rows(data: Any, reading: Reading) -> Iterator[TextRow]:
    if tfds.is_tfds(data):
        for index, (text, label) in enumerate(tfds.read_labelled(data)):
            place = f"{data}, record {index}"
            yield TextRow(place, index, text.decode(errors="replace"), label)
    elif isinstance(data, str | os.PathLike):
        yield from _path_rows(existing(data), reading)
    elif is_frame(data):
        yield from table_rows(of_frame(data), reading, labelled=True)
    elif isinstance(data, Iterable) and not isinstance(data, bytes | Mapping):
        yield from _memory_rows(iter(data), reading)
    else:
        raise InputError(
            f"Cannot read labelled texts from {'nothing' if data is None else type(data).__name__}."
            " Give a path, a list of (text, label) pairs, a DataFrame or 'tfds:NAME'."
        )


def _memory_rows(items: Iterator[Any], reading: Reading) -> Iterator[TextRow]:
    for index, item in enumerate(items):
        if index == 0 and isinstance(item, Mapping):
            table = of_records("the list", enumerate(chain([item], items)), "item")
            yield from table_rows(table, reading, labelled=True)
        elif isinstance(item, list | tuple | np.ndarray) and len(item) == 2:
            yield TextRow(f"the list, item {index}", index, item[0], item[1])
        else:
            raise InputError(f"Item {index} of the list is {item!r:.60}. Give (text, label) pairs.")


def _path_rows(path: Path, reading: Reading) -> Iterator[TextRow]:
    names = [name for name, _ in open_files(path)] if holds_files(path) else [str(path)]
    names = [x for x in names if len(names) == 1 or not is_about(x)]
    classes, by_folder = _classes(path, names) if len(names) > 1 else ({}, False)
    wanted = set(names)
    for name, stream in open_files(path):
        if name not in wanted:
            continue
        if not classes:
            yield from file_rows(name, stream, reading, labelled=True)
        elif by_folder:
            text = ""
            for piece in decode(name, stream, reading.encoding):
                if len(text := text + piece) > MOST_LINE:
                    break
            yield TextRow(name, 1, text, classes[name])
        else:
            for number, line in read_lines(name, stream, reading.encoding):
                if line.strip():
                    yield TextRow(f"{name}, line {number}", number, line, classes[name])


def _classes(path: Path, names: list[str]) -> tuple[dict[str, str | None], bool]:
    """Each file's class, and whether that is its folder's name."""
    root = os.path.commonpath(names)
    files = {name: uncompressed_name(name).relative_to(root) for name in names}
    by_folder = any(len(file.parts) > 1 for file in files.values())
    classes: dict[str, str | None]
    if by_folder:
        classes = {x: file.parts[0] if len(file.parts) > 1 else None for x, file in files.items()}
    else:
        same_stem = len({file.stem for file in files.values()}) == 1  # as reviews.pos, reviews.neg
        classes = {x: file.suffix[1:] if same_stem else file.stem for x, file in files.items()}
    tables = any(file.suffix.lower() in TABLE_ENDINGS for file in files.values())
    if tables or names_splits(map(str, classes.values())):
        listed = ", ".join(sorted({file.parts[0] for file in files.values()})[:8])
        raise InputError(
            f"{path} holds {listed}, which look like tables or splits, and not like a file or a "
            "folder for each class. Give the training data itself, and the rest as validation "
            "and test."
        )
    return classes, by_folder
