"""The classes of a classifier, and labels as numbers."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from keras_seq.data.labelled import Label, Labelled
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError

MOST_CLASSES = 5000


def _key(label: Label) -> str:
    """So that "Spam" is "spam", a file's "1" is memory's 1, and so is pandas's "1.0"."""
    folded = composed(str(label).casefold())
    return re.sub(r"^(-?\d+)\.0$", r"\1", folded)


@dataclass(frozen=True)
class Classes:
    labels: Sequence[Label]  # each in its commonest spelling
    several: bool  # a text may have several labels
    optional: bool  # and it may have none

    @classmethod
    def of(cls, data: Labelled) -> "Classes":
        counts = Counter(label for labels in data.labels for label in labels)
        spelled: dict[str, Label] = {}
        for label, _ in counts.most_common():
            spelled.setdefault(_key(label), label)
        if merged := [label for label in counts if str(spelled[_key(label)]) != str(label)]:
            warnings.warn(
                f"{data.name}: labels that differ only in letter case, Unicode form or by .0 are "
                f"one class, such as {merged[0]!r} and {spelled[_key(merged[0])]!r}.",
                stacklevel=2,
            )
        sizes = {len({*map(_key, labels)}) for labels in data.labels}
        _check_count(data, list(spelled.values()), sum(x == 1 for x in counts.values()))
        labels = sorted(spelled.values(), key=lambda label: (isinstance(label, str), label))
        return cls(labels, sizes != {1}, 0 in sizes)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {_key(label): column for column, label in enumerate(self.labels)}

    def truth(self, data: Labelled) -> np.ndarray:
        """Booleans [texts, classes + 1]. The last column stands for any label that is not known."""
        truth = np.zeros((len(data), len(self) + 1), bool)
        for row, labels in enumerate(data.labels):
            truth[row, [self._columns.get(_key(label), -1) for label in labels]] = True
        return truth

    def warn_of_unseen(self, data: Labelled) -> None:
        found = [[x for x in labels if _key(x) not in self._columns] for labels in data.labels]
        if unseen := Counter(label for labels in found for label in labels):
            listed = ", ".join(f"{label!r} ({count:,})" for label, count in unseen.most_common(8))
            warnings.warn(
                f"{data.name}: {sum(map(bool, found)):,} of {len(data):,} texts have a label that "
                f"was unseen in training, and count as mistakes: {listed}. Check their spelling, "
                "or add such texts to the training data.",
                stacklevel=2,
            )

    def weights(self, truth: np.ndarray, wanted: str | Mapping[str, float] | None) -> np.ndarray:
        """Each class's weight, from `class_weight` and the training labels."""
        weights = np.ones(len(self))
        if isinstance(wanted, str):
            counts = truth[:, :-1].sum(axis=0)
            return counts.mean() / np.maximum(counts, 1)
        for label, weight in (wanted or {}).items():
            if _key(label) not in self._columns:
                raise InputError(
                    f"class_weight names {label!r}, which is no label of the training data. "
                    f"Those are {', '.join(map(repr, self.labels[:50]))}."
                )
            weights[self._columns[_key(label)]] = weight
        return weights

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """Booleans [texts, classes]: the likeliest label, or those that are likelier than not."""
        chosen = (probabilities > 0.5) & self.several
        if not self.optional:
            chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen


def text_weights(truth: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """The mean weight of each text's labels."""
    known = truth[:, :-1]
    totals = np.einsum("tc,c->t", known, class_weights.astype(np.float32))
    return np.where(known.any(axis=1), totals / np.maximum(known.sum(axis=1), 1), 1).astype("f")


def _check_count(data: Labelled, labels: list[Label], singles: int) -> None:
    check = "Check label_column and format"
    if len(labels) < 2:
        raise InputError(
            f"{data.name} has only one class, {labels}, and a classifier needs two or more. "
            f"{check}, or add texts of another class."
        )
    if len(labels) > MOST_CLASSES or singles > max(10, len(data) / 2):
        raise InputError(
            f"{data.name} has {len(labels):,} classes for {len(data):,} texts, such as "
            f"{labels[-1]!r:.60}. Most texts must share their class with others, and the limit is "
            f"{MOST_CLASSES:,}. {check}, or set label_separator if a cell holds several labels."
        )
