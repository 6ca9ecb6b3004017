"""How a classifier did on labelled texts: its scores, its confusions and its worst mistakes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rich.cells import cell_len, set_cell_size

from keras_seq.data.labelled import Labelled
from keras_seq.tasks.classify.labels import Classes

_BINS = 10
_MOST_IN_A_MATRIX, _MOST_CONFUSIONS, _MISTAKES = 12, 15, 10
_NAME, _EXCERPT = 24, 100  # columns


@dataclass
class Report:
    classes: Classes
    data: Labelled
    probabilities: np.ndarray

    @cached_property
    def _truth(self) -> np.ndarray:
        return self.classes.truth(self.data)

    @cached_property
    def _chosen(self) -> np.ndarray:
        return np.pad(self.classes.chosen(self.probabilities), [(0, 0), (0, 1)])

    @cached_property
    def _right(self) -> np.ndarray:
        return (self._truth == self._chosen).all(axis=1)

    @property
    def accuracy(self) -> float:
        return float(self._right.mean())

    def metrics(self) -> dict[str, float]:
        hits, chosen, true = self._counts()
        present = chosen + true > 0
        f1 = 2 * hits[present] / (chosen + true)[present]
        truth, chances = self._truth[:, :-1], self.probabilities.astype(float)
        if self.classes.several:
            likelihoods, sure, right = np.where(truth, chances, 1 - chances), chances, truth
        else:
            likelihoods, sure, right = chances[truth], chances.max(axis=1), self._right
        bins = np.minimum(sure * _BINS, _BINS - 1).astype(int).ravel()
        loss = float(abs(np.log(np.maximum(likelihoods, 1e-12)).sum()))
        return {
            "accuracy": self.accuracy,
            "macro_f1": float(f1.mean()) if present.any() else np.nan,
            "loss": loss / len(likelihoods) if len(likelihoods) else np.nan,
            "calibration_error": float(abs(np.bincount(bins, (sure - right).ravel())).sum())
            / sure.size,
        }

    def confusion(self, most: int) -> tuple[np.ndarray, list[str], list[str]]:
        """Counts, with the names of their rows and columns, for the `most` commonest classes.

        With several labels a text, each class has a row: found, missed, and given wrongly.
        """
        hits, chosen, true = self._counts()
        kept = np.sort(np.argsort(-(true + chosen / 1e9), kind="stable")[:most])
        kept = kept[(true + chosen)[kept] > 0] if (true + chosen).any() else kept
        names = [self._names[index] for index in kept]
        if self.classes.several:
            counts = np.stack([hits, true - hits, chosen - hits], axis=1)[kept]
            return counts, names, ["found", "missed", "wrongly given"]
        truth, guess = (x[:, kept].astype(np.float32) for x in (self._truth, self._chosen))
        return (truth.T @ guess).astype(int), names, names

    def text(self, examples: bool = True) -> str:
        mistakes = self._mistakes() if examples else ""
        return "\n\n".join(filter(None, [self._by_class(), self._confusions(), mistakes]))

    @cached_property
    def _names(self) -> list[str]:
        return [_shown(str(label), _NAME) for label in self.classes.labels] + ["(unseen)"]

    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (self._truth & self._chosen).sum(0), self._chosen.sum(0), self._truth.sum(0)

    def _by_class(self) -> str:
        rows = [["class", "precision", "recall", "F1", "texts"]]
        for name, hits, chosen, true in zip(self._names, *self._counts(), strict=True):
            shares = (hits, chosen), (hits, true), (2 * hits, chosen + true)
            if chosen + true:
                rows.append([name, *(f"{x / y:.3f}" if y else "-" for x, y in shares), f"{true:,}"])
        return _table(rows)

    def _confusions(self) -> str:
        if self.classes.several:
            return ""  # the table by class has it all
        if len(self.classes) <= _MOST_IN_A_MATRIX:
            counts, names, _ = self.confusion(len(self._names))
            rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
            return _table([["true \\ predicted", *(_shown(name, 10) for name in names)], *rows])
        wrong = np.stack([self._truth.argmax(1), self._chosen.argmax(1)], axis=1)[~self._right]
        pairs, counts = np.unique(wrong, axis=0, return_counts=True)
        rows = [
            [" taken for ".join(self._names[x] for x in pairs[index]), str(counts[index])]
            for index in np.argsort(-counts, kind="stable")[:_MOST_CONFUSIONS]
        ]
        return _table([["commonest confusions", "texts"], *rows]) if rows else ""

    def _mistakes(self) -> str:
        # How sure the model was of what it got wrong: a label that it gave, or one that it missed.
        chosen, truth = self._chosen[:, :-1], self._truth[:, :-1]
        sure = np.where(chosen & ~truth, self.probabilities, 0).max(axis=1)
        if self.classes.several:
            sure = np.where(chosen != truth, abs(self.probabilities - truth), 0).max(axis=1)
        wrong, lines = np.flatnonzero(~self._right), []
        for row in wrong[np.argsort(-sure[wrong], kind="stable")[:_MISTAKES]]:
            said = ", ".join(self._names[x] for x in np.flatnonzero(chosen[row])) or "nothing"
            true = ", ".join(_shown(str(x), _NAME) for x in self.data.labels[row]) or "nothing"
            excerpt = _shown(self.data.texts[row], _EXCERPT)
            lines.append(f"{sure[row]:.3f}  {said}, but labelled {true}: {excerpt}")
        return "\n".join(["most confident mistakes", *lines]) if lines else ""


def _shown(text: str, width: int) -> str:
    """On one line, and with nothing that a terminal would obey."""
    plain = "".join(x if x.isprintable() else " " for x in text[: 2 * width])
    return plain if cell_len(plain) <= width else set_cell_size(plain, width - 1) + "…"


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def line(name: str, *cells: str) -> str:
        right = (" " * (y - cell_len(x)) + x for x, y in zip(cells, widths[1:], strict=True))
        return "  ".join([set_cell_size(name, widths[0]), *right])

    return "\n".join(line(*row) for row in rows)
