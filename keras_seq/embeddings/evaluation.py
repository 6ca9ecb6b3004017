"""Reads files of analogies and of rated word pairs, and scores vectors on them."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from keras_seq.data.checks import mostly
from keras_seq.data.io.lines import collect_lines, file_lines
from keras_seq.data.tables.delimited import read_delimited
from keras_seq.data.tables.numbers import is_number, parse_number
from keras_seq.data.tables.table import Table, TableKind, join_chunks
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError

QuestionFiles: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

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
        held = collect_lines(str(path), file_lines(path, encoding))
        lines = [to_nfc(line.strip(" ")).lower() for _, line in held]
        lines = ["" if line[:1] in "#:" else line for line in lines]
        if not (filled := [line for line in lines if line.strip('\t,;|" ')]):
            raise _format_error(f"{path}, line 1")
        if not mostly(re.compile(r"[\t;|]|,.*,").search, filled):
            lines = [re.sub(" +", "\t", line) for line in lines]
        is_rated = mostly(lambda x: any(map(is_number, re.split('[\t;|," ]', x))), filled[-100:])
        blocks = [(1, "".join(f"{line}\n" for line in lines))]
        table = join_chunks(
            read_delimited(
                str(path), blocks, None if is_rated else False, TableKind(ragged=not is_rated)
            )
        )
        if is_rated:
            self.ratings.append(_read_ratings(table))
            return
        for number, cells in table.rows():
            if len(words := list(filter(None, map(str.strip, cells.values())))) not in (0, 4):
                raise _format_error(table.place_of_line(number))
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
    columns = [x for x in table.columns if table.head(x)]
    numeric = [x for x in columns if table.is_numeric(x)]
    words = [x for x in columns if x not in numeric]
    if len(words) < 2 or not numeric:
        raise _format_error(table.place(0) if len(table) else table.name)
    rating = min(numeric, key=lambda x: (columns.index(x) - columns.index(words[1])) % len(columns))
    pairs = []
    for number, cells in table.rows():
        a, b, text = (cells[x].strip() for x in (*words[:2], rating))
        value = parse_number(text, "," if "," in text else ".")
        if not a or not b or value is None or not math.isfinite(value):
            raise InputError(f"{table.place_of_line(number)}: give two words and a rating.")
        pairs.append((a, b, value))
    return pairs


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
