"""Reads files of analogies and of rated word pairs, and scores vectors on them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from keras_seq.data.lines import file_lines
from keras_seq.errors import InputError

QuestionFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_RATING = re.compile(r"[-+]?\d+([.,]\d+)?")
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
        rows = [(number, _cells(line.lower())) for number, line in file_lines(path, encoding)]
        rows = [(number, cells) for number, cells in rows if cells and cells[0][0] not in "#:"]
        rated = [index for index, (_, cells) in enumerate(rows) if _rating(cells) is not None]
        if len(rated) >= max(1, len(rows) / 2):
            pairs = []
            for number, cells in rows[rated[0] :]:  # after any title and header
                if (rating := _rating(cells)) is None:
                    raise InputError(f"{path}, line {number}: give two words and a rating.")
                pairs.append((cells[0], cells[1], rating))
            self.ratings.append(pairs)
            return
        for number, cells in rows or [(1, [])]:
            if len(cells) != 4:
                raise InputError(
                    f"{path}, line {number}: this is neither an analogy nor a rated pair. Give "
                    "four words a line, or two words and a number, and start comments with #."
                )
            self.analogies.append(cells)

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


def _cells(line: str) -> list[str]:
    separator = next((x for x in "\t;" if x in line), "," if line.count(",") > 1 else None)
    return list(filter(None, (cell.strip(' "') for cell in line.split(separator))))


def _rating(cells: list[str]) -> float | None:
    found = next(filter(_RATING.fullmatch, cells[2:]), None)
    return None if found is None else float(found.replace(",", "."))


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
