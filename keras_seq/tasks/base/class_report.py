"""How a classifier did on labelled data: its scores, its confusions and its worst mistakes."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import scipy.sparse

from keras_seq._formatting import format_table, shorten
from keras_seq.tasks.base.classes import Classes, Labelled
from keras_seq.tasks.base.evaluator import Report

_BINS = 10
_MAX_PLOTTED_CLASSES = 60
_MAX_MATRIX_CLASSES, _MAX_CONFUSIONS, _MAX_MISTAKES = 12, 15, 10
_NAME_WIDTH, _EXCERPT_WIDTH = 24, 100


def format_class_scores(
    names: Iterable[str],
    hits: Iterable[int],
    predicted: Iterable[int],
    true: Iterable[int],
    unit: str,
    heading: str = "class",
) -> str:
    """A table of precision, recall and F1, from each class's counts of `unit`."""
    rows = [[heading, "precision", "recall", "F1", unit]]
    for name, right, given, wanted in zip(names, hits, predicted, true, strict=True):
        shares = (right, given), (right, wanted), (2 * right, given + wanted)
        if given + wanted:
            cells = (f"{x / y:.3f}" if y else "-" for x, y in shares)
            rows.append([shorten(name, _NAME_WIDTH), *cells, f"{wanted:,}"])
    return format_table(rows)


class ClassReport(Report):
    def __init__(
        self, classes: Classes, data: Labelled, chunks: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        """`chunks` has the probabilities in order: the model's, and its network's alone."""
        self.classes, self.data, self._truth = classes, data, classes.encode(data.labels)
        self._correct, self._network_correct = np.zeros((2, len(data.labels)), bool)
        self._confidence = np.zeros(len(data.labels))  # in each example's worst mistake
        self._loss, self._gaps = 0.0, np.zeros(_BINS)
        predictions, rows = [], slice(0, 0)
        for probabilities, network_probabilities in chunks:
            rows = slice(rows.stop, rows.stop + len(probabilities))
            truth, predicted = self._truth[rows].toarray(), self._choose(probabilities)
            predictions.append(scipy.sparse.csr_array(predicted))
            self._correct[rows] = (truth == predicted).all(axis=1)
            self._network_correct[rows] = (truth == self._choose(network_probabilities)).all(axis=1)
            self._add_errors(rows, probabilities.astype(float), truth[:, :-1], predicted[:, :-1])
        self._predicted = scipy.sparse.vstack(predictions, "csr")

    def _choose(self, probabilities: np.ndarray) -> np.ndarray:
        return np.pad(self.classes.choose(probabilities), [(0, 0), (0, 1)])

    def _add_errors(
        self, rows: slice, probabilities: np.ndarray, truth: np.ndarray, predicted: np.ndarray
    ) -> None:
        if self.classes.multi_label:
            likelihoods = np.where(truth, probabilities, 1 - probabilities)
            confidence, correct, mistaken = probabilities, truth, predicted != truth
        else:
            likelihoods, mistaken = probabilities[truth], predicted & ~truth
            confidence, correct = probabilities.max(axis=1), self._correct[rows]
        self._confidence[rows] = np.where(mistaken, abs(probabilities - truth), 0).max(axis=1)
        self._loss += float(abs(np.log(np.maximum(likelihoods, 1e-12)).sum()))
        bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int).ravel()
        self._gaps += np.bincount(bins, (confidence - correct).ravel(), _BINS)

    def metrics(self) -> dict[str, float]:
        hits, predicted, true = self._count_by_class()
        present = predicted + true > 0
        f1 = 2 * hits[present] / (predicted + true)[present]
        multi_label = self.classes.multi_label
        decisions = len(self._correct) * (len(self.classes) if multi_label else 1)
        scored = len(self._correct) if multi_label else int(true[:-1].sum())
        return {
            "accuracy": float(self._correct.mean()),
            "macro_f1": float(f1.mean()) if present.any() else np.nan,
            "loss": self._loss / scored if scored else np.nan,
            "calibration_error": float(abs(self._gaps).sum()) / decisions,
            "network_accuracy": float(self._network_correct.mean()),
        }

    def count_confusions(self, max_classes: int) -> tuple[np.ndarray, list[str], list[str]]:
        """The confusion matrix of the most frequent classes, and its row and column names.

        With several labels per example, each class has a row: found, missed, and given wrongly.
        """
        hits, predicted, true = self._count_by_class()
        kept = np.sort(np.argsort(-(true + predicted / 1e9), kind="stable")[:max_classes])
        kept = kept[(true + predicted)[kept] > 0] if (true + predicted).any() else kept
        names = [self._names[index] for index in kept]
        if self.classes.multi_label:
            counts = np.stack([hits, true - hits, predicted - hits], axis=1)[kept]
            return counts, names, ["found", "missed", "wrongly given"]
        truth, predictions = (x[:, kept].astype(int) for x in (self._truth, self._predicted))
        return (truth.T @ predictions).toarray(), names, names

    def pictures(self) -> dict[str, np.ndarray]:
        from keras_seq.training.plots import plot_confusion_matrix

        return {"confusion": plot_confusion_matrix(*self.count_confusions(_MAX_PLOTTED_CLASSES))}

    def text(self, examples: bool = True) -> str:
        mistakes = self._format_mistakes() if examples else ""
        unit = self.classes.UNIT
        accuracy = f"accuracy {self._correct.mean():.1%} of {len(self._correct):,} {unit}"
        classes = format_class_scores(self._names, *self._count_by_class(), unit)
        sections = accuracy, classes, self._format_confusions(), mistakes
        return "\n\n".join(filter(None, sections))

    @cached_property
    def _names(self) -> list[str]:
        return [shorten(str(label), _NAME_WIDTH) for label in self.classes.labels] + ["(unseen)"]

    def _count_by_class(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The examples that were predicted correctly, that were predicted, and that are true."""
        return (self._truth * self._predicted).sum(0), self._predicted.sum(0), self._truth.sum(0)

    def _format_confusions(self) -> str:
        if self.classes.multi_label:
            return ""  # the table by class has it all
        if len(self.classes) <= _MAX_MATRIX_CLASSES:
            counts, names, _ = self.count_confusions(len(self._names))
            rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
            return format_table(
                [["true \\ predicted", *(shorten(name, 10) for name in names)], *rows]
            )
        wrong = np.stack([self._truth.argmax(1), self._predicted.argmax(1)], axis=1)[~self._correct]
        pairs, counts = np.unique(wrong, axis=0, return_counts=True)
        rows = [
            [" taken for ".join(self._names[x] for x in pairs[index]), str(counts[index])]
            for index in np.argsort(-counts, kind="stable")[:_MAX_CONFUSIONS]
        ]
        return format_table([["commonest confusions", self.classes.UNIT], *rows]) if rows else ""

    def _format_mistakes(self) -> str:
        predicted, confidence = self._predicted, self._confidence
        wrong, lines = np.flatnonzero(~self._correct), []
        for row in wrong[np.argsort(-confidence[wrong], kind="stable")[:_MAX_MISTAKES]]:
            given = ", ".join(self._names[x] for x in predicted[[row]].indices) or "nothing"
            true = ", ".join(shorten(str(x), _NAME_WIDTH) for x in self.data.labels[row])
            excerpt = shorten(self.data.texts[row], _EXCERPT_WIDTH)
            verdict = f"{given}, but labelled {true or 'nothing'}"
            lines.append(f"{confidence[row]:.3f}  {verdict}: {excerpt}")
        return "\n".join(["most confident mistakes", *lines]) if lines else ""
