"""Reads a co-occurrence matrix that was counted elsewhere, with its vocabulary."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_seq.data.io.arrays import check_npz
from keras_seq.data.io.files import (
    open_single_file,
    report_read_errors,
    require_path,
    uncompressed_name,
)
from keras_seq.data.io.lines import file_lines
from keras_seq.embeddings.counts import RECORDS_FILE, SIZE_FILE, VOCABULARY_FILE, Counts
from keras_seq.embeddings.tiles import RECORD, Budget, Tiles
from keras_seq.embeddings.vocabulary import MAX_WORDS
from keras_seq.errors import InputError

_WORD_AND_COUNT = re.compile(r"(.*[^ \t])[ \t]+([0-9]+(?:\.[0-9]*)?(?:[eE]\+?[0-9]+)?)")
_TABLE_ROW = re.compile(r'(\D[,;|] ?"?|"\t")[0-9]+[",;|]*$')
_BINARY = re.compile(r"\.(bin|npy|npz)(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_NUMPY = (".npy", ".npz")
_MAX_TOTAL = 1e18  # of a word, in int64
_MIN_COUNT, _MAX_COUNT = 1e-37, 1e37  # training is in float32


def is_counts(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        path = os.path.expanduser(data)  # noqa: PTH111 - Path raises on text that is no path
        return bool(_BINARY.search(path)) or os.path.isfile(f"{path}/{RECORDS_FILE}")  # noqa: PTH113
    numbers = isinstance(data, np.ndarray) and data.dtype.kind not in "OU"
    return numbers or isinstance(data, Counts) or hasattr(data, "tocoo")


def read_counts(data: Any, vocabulary: Any, memory: float, encoding: str) -> Counts:
    if isinstance(data, Counts):
        return data
    budget, name = Budget.from_gigabytes(memory), "the matrix"
    if isinstance(data, str | os.PathLike):
        data = require_path(data)
        data = data / RECORDS_FILE if data.is_dir() else data
        if vocabulary is None and data.with_name(VOCABULARY_FILE).is_file():
            vocabulary = data.with_name(VOCABULARY_FILE)
        name = str(data)
    if vocabulary is None:
        raise InputError(
            f"The words of {name} are not known. Set vocabulary to a list of them, or to a file "
            "with one per line, in the order of the rows."
        )
    words, frequencies = _read_vocabulary(vocabulary, encoding)
    if isinstance(data, Path) and uncompressed_name(data.name).suffix.lower() not in _NUMPY:
        blocks = _read_stanford_records(data, len(words), budget.block)
    else:
        blocks = _matrix_to_records(name, _load_matrix(data), len(words), budget.block)
    digest = hashlib.sha256("\n".join(words).encode())

    def hash_blocks() -> Iterator[np.ndarray]:
        for records in blocks:
            digest.update(records.data)
            yield records[records["count"] > 0]

    tiles = Tiles((partial(np.asarray, records) for records in hash_blocks()), len(words), budget)
    if not len(tiles):
        raise InputError(f"Every count in {name} is zero, so there is nothing to learn from.")
    return Counts(words, frequencies, tiles, digest.hexdigest())


def _read_vocabulary(source: Any, encoding: str) -> tuple[list[str], np.ndarray]:
    """The words, and their counts or else ones."""
    totals = None
    if isinstance(source, str | os.PathLike):
        places, words, totals = _read_vocabulary_file(source, encoding)
    elif isinstance(source, Iterable) and not isinstance(source, set):
        words = list(source)
        if isinstance(source, Mapping):  # as scikit-learn's vocabulary_
            if set(source.values()) != set(range(len(words))):
                raise InputError("As a dict, vocabulary must give each word's row, from 0.")
            words.sort(key=source.__getitem__)
        places = [f"vocabulary, item {index}" for index in range(len(words))]
    else:
        raise InputError("vocabulary must be a list of words in the order of the rows, or a file.")
    if len(words) > MAX_WORDS:
        raise InputError(f"The vocabulary is past the limit of {MAX_WORDS:,} words. Use fewer.")
    seen: set[str] = set()
    for place, word in zip(places, words, strict=True):
        if not isinstance(word, str) or not word or "\0" in word or word in seen:
            raise InputError(f"{place}: {word!r} is repeated or no word. Give each row its own.")
        seen.add(word)
    return list(map(str, words)), np.array(totals or [1] * len(words), np.int64)


def _read_vocabulary_file(
    path: Any, encoding: str
) -> tuple[list[str], list[str], list[int] | None]:
    """The places and the words in a file, and their counts if it has them."""
    lines = ((x, text) for x, line in file_lines(path, encoding) if (text := line.strip(" \t")))
    rows = list(islice(lines, MAX_WORDS + 1))
    places, words = [f"{path}, line {number}" for number, _ in rows], [line for _, line in rows]
    table_rows = [
        place for place, line in zip(places, words, strict=True) if _TABLE_ROW.search(line)
    ]
    if 2 * len(table_rows) > max(len(words), 2):
        raise InputError(
            f"{table_rows[0]}: this looks like a row of a table. Separate word and count with a "
            "space, and use no quotes."
        )
    matches = list(map(_WORD_AND_COUNT.fullmatch, words))
    if 2 * sum(map(bool, matches)) > len(words):
        for place in (x for x, match in zip(places, matches, strict=True) if not match):
            raise InputError(f"{place}: the other lines have a word and its count. Give both.")
        totals = [round(min(float(x[2]), _MAX_TOTAL)) for x in matches if x]
        return places, [x[1] for x in matches if x], totals
    return places, words, None


def _read_stanford_records(path: Path, words: int, size: int) -> Iterator[np.ndarray]:
    done, remedy = 0, "Copy or count it again."
    with open_single_file(path) as (name, stream):
        while raw := stream.read(size * RECORD.itemsize):
            if len(raw) % RECORD.itemsize:
                number = done + len(raw) // RECORD.itemsize + 1
                raise InputError(
                    f"{name} is truncated: it ends inside record {number:,}, and each of "
                    f"Stanford's records has {RECORD.itemsize} bytes. {remedy}"
                )
            records = np.frombuffer(raw, RECORD)
            numbers = np.stack([records["word"], records["context"]], axis=1)
            if len(wrong := np.argwhere((numbers < 1) | (numbers > words))):
                raise InputError(
                    f"{name}, record {done + wrong[0, 0] + 1:,}: word number "
                    f"{numbers[tuple(wrong[0])]:,} is not in the vocabulary, which has {words:,} "
                    "words. Give Stanford's binary file, with the vocab.txt that it was made from."
                )
            if (index := _find_bad_count(records["count"])) is not None:
                raise _bad_count_error(
                    f"{name}, record {done + index + 1:,}", records["count"][index]
                )
            done += len(records)
            yield records
    size_file = path.with_name(SIZE_FILE)
    if (
        path.name == RECORDS_FILE
        and size_file.is_file()
        and size_file.read_bytes().strip() != b"%d" % done
    ):
        raise InputError(
            f"{path} is truncated or changed: it has {done:,} records, and {size_file} says "
            f"otherwise. {remedy} If the change is meant, delete {SIZE_FILE}."
        )


def _load_matrix(data: Any) -> Any:
    if not isinstance(data, Path):
        return data if hasattr(data, "tocoo") else np.asarray(data)
    if uncompressed_name(data.name).name != data.name:
        raise InputError(f"{data} is a compressed NumPy file. Decompress it, and give the result.")
    import scipy.sparse

    try:
        with report_read_errors(str(data)):
            if data.suffix.lower() == ".npy":
                return np.lib.format.open_memmap(data, "r")
            with np.load(data, allow_pickle=False) as stored:
                check_npz(str(data), stored.zip, data.stat().st_size)
                if len(stored.files) == 1:
                    return np.asarray(stored[stored.files[0]])
            matrix = scipy.sparse.load_npz(data)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)  # SciPy trusts the indices otherwise
            return matrix
    except InputError:
        raise
    except Exception as error:  # NumPy parses the header as Python, and passes on what that raises
        raise InputError(
            f"{data} is truncated, or holds no matrix of numbers. Write it again with "
            "scipy.sparse.save_npz or numpy.save."
        ) from error


def _matrix_to_records(name: str, matrix: Any, words: int, size: int) -> Iterator[np.ndarray]:
    if matrix.shape != (words, words) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"The vocabulary has {words:,} words, so {name} must be {words:,} x {words:,} numbers, "
            f"and it is {' x '.join(f'{x:,}' for x in matrix.shape)} of {matrix.dtype}. Give the "
            "vocabulary that the matrix was counted with."
        )
    for rows, columns, values in _iterate_entries(matrix, size):
        if (index := _find_bad_count(values)) is not None:
            raise _bad_count_error(
                f"{name}, row {rows[index]}, column {columns[index]}", values[index]
            )
        records = np.empty(len(values), RECORD)
        records["word"], records["context"], records["count"] = rows + 1, columns + 1, values
        yield records


def _iterate_entries(matrix: Any, size: int) -> Iterator[tuple[np.ndarray, ...]]:
    if hasattr(matrix, "tocoo"):
        matrix = matrix.tocoo(copy=False)
        for start in range(0, len(matrix.data), size):
            yield tuple(x[start : start + size] for x in (matrix.row, matrix.col, matrix.data))
        return
    stride = max(1, size // max(1, len(matrix)))
    for start in range(0, len(matrix), stride):
        part = np.asarray(matrix[start : start + stride])
        rows, columns = np.nonzero(part)
        yield rows + start, columns, part[rows, columns]


def _find_bad_count(counts: np.ndarray) -> int | None:
    counts = counts.astype(np.float64, copy=False)
    good = (counts == 0) | ((counts >= _MIN_COUNT) & (counts <= _MAX_COUNT))
    return None if good.all() else int(np.argmin(good))


def _bad_count_error(place: str, value: float) -> InputError:
    return InputError(
        f"{place}: the count is {value}. A count must be finite and not negative: 0, or from "
        f"{_MIN_COUNT} to {_MAX_COUNT}. Give raw counts, and not logarithms or PMI."
    )
