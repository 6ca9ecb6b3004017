"""Reads files of analogies and of rated word pairs, and scores vectors on them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from keras_seq.data.io.lines import collect_lines, file_lines
from keras_seq.data.tables import delimited
from keras_seq.data.tables.table import Table, read_delimited
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError

QuestionFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_RATING = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d\d?)?")
_HAS_RATING = re.compile(rf'(^|[\t;|," ]){_RATING.pattern}($|[\t;|," ])')
_SCORES_AT_ONCE = 1 << 24


@dataclass
class Questions:
    """Case is ignored. A question with an unknown word is left out, and lowers the coverage."""

    analogies: list[list[str]] = field(default_factory=list)
    ratings: list[list[tuple[str, str, float]]] = field(default_factory=list)  # by file

    @classmethod
    def read(cls, files: QuestionFiles, encoding: str) -> "Questions":
        questions = cls()
        for path in files if isinstance(files, list | tuple) else [files]:
            if not isinstance(path, str | os.PathLike):
                raise InputError(f"{path!r} is no path. Give a file of analogies or rated pairs.")
            questions._add_file(path, encoding)
        return questions

    def _add_file(self, path: str | os.PathLike[str], encoding: str) -> None:
        _, body = delimited.pop_declared_separator(file_lines(path, encoding))
        held = collect_lines(str(path), body)
        lines = [(number, to_nfc(line.strip(" ")).lower()) for number, line in held]
        lines = [(number, line) for number, line in lines if line and line[0] not in "#:"]
        if not lines:
            raise _format_error(f"{path}, line 1")
        if 2 * sum(bool(re.search(r"[\t;|]|,.*,", line)) for _, line in lines) < len(lines):
            lines = [(number, re.sub(" +", "\t", line)) for number, line in lines]
        if 2 * sum(bool(_HAS_RATING.search(line)) for _, line in lines) >= len(lines):
            self.ratings.append(_read_ratings(read_delimited(str(path), lines, "\t", None, ())))
            return
        for number, cells in delimited.split_records(
            str(path), lines, delimited.detect_separator(lines, "\t")[0]
        ):
            if len(words := list(filter(None, map(str.strip, cells)))) not in (0, 4):
                raise _format_error(f"{path}, line {number}")
            if words:
                self.analogies.append(words)

    def score(self, rows: Mapping[str, int], unit_vectors: np.ndarray) -> dict[str, float]:
        """`rows` gives each word in lower case its row of `unit_vectors`."""
        scores = {}
        if self.analogies:
            covered = [[rows[x] for x in four] for four in self.analogies if rows.keys() >= {*four}]
            scores["analogy_accuracy"] = _score_analogies(np.array(covered), unit_vectors)
            scores["analogy_coverage"] = len(covered) / len(self.analogies)
        if self.ratings:
            known = [[x for x in pairs if x[0] in rows and x[1] in rows] for pairs in self.ratings]
            by_file = [_score_ratings(pairs, rows, unit_vectors) for pairs in known]
            scores["spearman"] = float(np.mean(by_file))
            scores["similarity_coverage"] = sum(map(len, known)) / sum(map(len, self.ratings))
        return scores


def _read_ratings(table: Table) -> list[tuple[str, str, float]]:
    """The first two columns of words, and the column of numbers that follows them most closely."""
    columns = list(zip(*table.sample, strict=True))
    numeric = [
        2 * sum(_parse_number(x) is not None for x in column) > len(column) for column in columns
    ]
    words = [index for index, column in enumerate(columns) if any(column) and not numeric[index]]
    if len(words) < 2 or not any(numeric):
        raise _format_error(f"{table.name}, line {next(table.rows, [1])[0]}")
    rating = min(np.flatnonzero(numeric), key=lambda index: (index - words[1]) % len(columns))
    pairs = []
    for number, cells in table.rows:
        a, b, value = cells[words[0]].strip(), cells[words[1]].strip(), _parse_number(cells[rating])
        if not a or not b or value is None:
            raise InputError(f"{table.name}, line {number}: give two words and a rating.")
        pairs.append((a, b, value))
    return pairs


def _parse_number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _RATING.fullmatch(cell.strip()) else None


def _format_error(place: str) -> InputError:
    return InputError(
        f"{place}: this is neither an analogy nor a rated pair. Give four words per line, or two "
        "words and a number, and start comments with #."
    )


def _score_analogies(questions: np.ndarray, unit_vectors: np.ndarray) -> float:
    """3CosAdd: for a : b :: c : d, the word nearest to b - a + c, other than those three."""
    correct, batch_size = 0, max(1, _SCORES_AT_ONCE // len(unit_vectors))
    for start in range(0, len(questions), batch_size):
        a, b, c, d = questions[start : start + batch_size].T
        similarities = (unit_vectors[b] - unit_vectors[a] + unit_vectors[c]) @ unit_vectors.T
        similarities[np.arange(len(a)), [a, b, c]] = -np.inf
        correct += int((similarities.argmax(axis=1) == d).sum())
    return correct / len(questions) if len(questions) else math.nan


def _score_ratings(
    pairs: list[tuple[str, str, float]], rows: Mapping[str, int], unit_vectors: np.ndarray
) -> float:
    import scipy.stats

    cosines = [float(unit_vectors[rows[a]] @ unit_vectors[rows[b]]) for a, b, _ in pairs]
    ratings = [rating for *_, rating in pairs]
    if min(len(set(cosines)), len(set(ratings))) < 2:
        return math.nan
    return float(scipy.stats.spearmanr(cosines, ratings).statistic)
