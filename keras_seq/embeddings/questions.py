"""Reads files of analogies and of rated word pairs, and scores vectors on them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from keras_seq.data import delimited
from keras_seq.data.lines import file_lines, held_lines
from keras_seq.data.table import Table, read_delimited
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError

QuestionFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_RATING = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d\d?)?")
_HAS_RATING = re.compile(rf'(^|[\t;|," ]){_RATING.pattern}($|[\t;|," ])')
_SCORES_AT_ONCE = 1 << 24


@dataclass
class Questions:
    """Case is ignored. What has a word without a vector is left out, and lowers the coverage."""

    analogies: list[list[str]] = field(default_factory=list)
    ratings: list[list[tuple[str, str, float]]] = field(default_factory=list)  # by file

    @classmethod
    def read(cls, files: QuestionFiles, encoding: str) -> "Questions":
        questions = cls()
        for path in files if isinstance(files, list | tuple) else [files]:
            if not isinstance(path, str | os.PathLike):
                raise InputError(f"{path!r} is no path. Give a file of analogies or rated pairs.")
            questions._add(path, encoding)
        return questions

    def _add(self, path: str | os.PathLike[str], encoding: str) -> None:
        _, body = delimited.declared(file_lines(path, encoding))
        held = held_lines(str(path), body)
        lines = [(number, composed(line.strip(" ")).lower()) for number, line in held]
        lines = [(number, line) for number, line in lines if line and line[0] not in "#:"]
        if not lines:
            raise _neither(f"{path}, line 1")
        if 2 * sum(bool(re.search(r"[\t;|]|,.*,", line)) for _, line in lines) < len(lines):
            lines = [(number, re.sub(" +", "\t", line)) for number, line in lines]
        if 2 * sum(bool(_HAS_RATING.search(line)) for _, line in lines) >= len(lines):
            self.ratings.append(_ratings(read_delimited(str(path), lines, "\t", None, ())))
            return
        for number, cells in delimited.records(str(path), lines, delimited.layout(lines, "\t")[0]):
            if len(words := list(filter(None, map(str.strip, cells)))) not in (0, 4):
                raise _neither(f"{path}, line {number}")
            self.analogies += [words] * bool(words)

    def scores(self, rows: Mapping[str, int], units: np.ndarray) -> dict[str, float]:
        """`rows` gives each word in lower case its row of `units`, which have length 1."""
        scores = {}
        if self.analogies:
            covered = [[rows[x] for x in four] for four in self.analogies if rows.keys() >= {*four}]
            scores["analogy_accuracy"] = _accuracy(np.array(covered), units)
            scores["analogy_coverage"] = len(covered) / len(self.analogies)
        if self.ratings:
            known = [[x for x in pairs if x[0] in rows and x[1] in rows] for pairs in self.ratings]
            scores["spearman"] = float(np.mean([_spearman(x, rows, units) for x in known]))
            scores["similarity_coverage"] = sum(map(len, known)) / sum(map(len, self.ratings))
        return scores


def _ratings(table: Table) -> list[tuple[str, str, float]]:
    """The first two columns of words, and the column of numbers that follows them most closely."""
    columns = list(zip(*table.sample, strict=True))
    numeric = [2 * sum(_number(x) is not None for x in column) > len(column) for column in columns]
    words = [index for index, column in enumerate(columns) if any(column) and not numeric[index]]
    if len(words) < 2 or not any(numeric):
        raise _neither(f"{table.name}, line {next(table.rows, [1])[0]}")
    rating = min(np.flatnonzero(numeric), key=lambda index: (index - words[1]) % len(columns))
    pairs = []
    for number, cells in table.rows:
        a, b, value = cells[words[0]].strip(), cells[words[1]].strip(), _number(cells[rating])
        if not a or not b or value is None:
            raise InputError(f"{table.name}, line {number}: give two words and a rating.")
        pairs.append((a, b, value))
    return pairs


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _RATING.fullmatch(cell.strip()) else None


def _neither(place: str) -> InputError:
    return InputError(
        f"{place}: this is neither an analogy nor a rated pair. Give four words a line, or two "
        "words and a number, and start comments with #."
    )


def _accuracy(questions: np.ndarray, units: np.ndarray) -> float:
    """3CosAdd: for a : b :: c : d, the word nearest to b - a + c, other than those three."""
    right, step = 0, max(1, _SCORES_AT_ONCE // len(units))
    for start in range(0, len(questions), step):
        a, b, c, d = questions[start : start + step].T
        nearness = (units[b] - units[a] + units[c]) @ units.T
        nearness[np.arange(len(a)), [a, b, c]] = -np.inf
        right += int((nearness.argmax(axis=1) == d).sum())
    return right / len(questions) if len(questions) else math.nan


def _spearman(
    pairs: list[tuple[str, str, float]], rows: Mapping[str, int], units: np.ndarray
) -> float:
    import scipy.stats

    cosines = [float(units[rows[a]] @ units[rows[b]]) for a, b, _ in pairs]
    ratings = [rating for *_, rating in pairs]
    if min(len(set(cosines)), len(set(ratings))) < 2:
        return math.nan
    return float(scipy.stats.spearmanr(cosines, ratings).statistic)
