"""A classifier's classes: how labels are matched, encoded, weighted and chosen."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from keras_seq.data.text.labelled import Label, LabelledTexts
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError, check_number

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CLASSES = 5000
_SCORES_AT_ONCE = 1 << 20  # texts by classes


def chunk_rows(texts: int, classes: int) -> list[slice]:
    """Slices of the texts, each small enough for a dense [texts, classes] array."""
    size = max(1, _SCORES_AT_ONCE // classes)
    return [slice(start, start + size) for start in range(0, texts, size)]


def normalize_label(label: Label) -> str:
    """Equal for the spellings of one label: "Spam" and "spam"; 1, "1" and "1.0"."""
    folded = to_nfc(str(label).casefold())
    return re.sub(r"^(-?\d+)\.0$", r"\1", folded)


@dataclass(frozen=True)
class Classes:
    labels: Sequence[Label]  # each in its most frequent spelling
    multi_label: bool  # a text may have several labels
    optional: bool  # and it may have none
    threshold: float = 0.5  # the probability that each of several labels must exceed

    @classmethod
    def from_data(cls, data: LabelledTexts, earlier: "Classes | None" = None) -> "Classes":
        """With `earlier`, its labels come first, and the data's new ones follow."""
        counts = Counter(label for labels in data.labels for label in labels)
        known = list(earlier.labels) if earlier else []
        spellings: dict[str, Label] = {}
        for label in (*known, *(label for label, _ in counts.most_common())):
            spellings.setdefault(normalize_label(label), label)
        if merged := [
            label for label in counts if str(spellings[normalize_label(label)]) != str(label)
        ]:
            warnings.warn(
                f"{data.name}: labels that differ only in letter case, Unicode form or by .0 are "
                f"one class, such as {merged[0]!r} and {spellings[normalize_label(merged[0])]!r}.",
                stacklevel=2,
            )
        sizes = {len({*map(normalize_label, labels)}) for labels in data.labels}
        new = list(spellings.values())[len(known) :]
        _check_count(data, known + new, sum(counts[x] == 1 for x in new))
        new = [_match_type(label, known) for label in new]
        labels = known + sorted(new, key=lambda label: (isinstance(label, str), label))
        if not earlier:
            return cls(labels, sizes != {1}, 0 in sizes)
        if sizes != {1} and not earlier.multi_label:
            raise InputError(
                f"{data.name} has texts with several labels or none, but the run to fine-tune "
                "gives each text one. Train a new model without init."
            )
        return cls(labels, earlier.multi_label, earlier.optional or 0 in sizes)

    def with_threshold(self, threshold: float | None) -> "Classes":
        if threshold is None:
            return self
        check_number("threshold", threshold, above=0, below=1)
        if not self.multi_label:
            raise InputError(
                "threshold is for texts with several labels, and here each has one. Leave it out."
            )
        return replace(self, threshold=float(threshold))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {normalize_label(label): column for column, label in enumerate(self.labels)}

    def encode(self, labels: Sequence[Sequence[Label]]) -> "csr_array":
        """Booleans [texts, classes + 1]. The last column stands for any label that is not known."""
        from scipy.sparse import csr_array

        rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        columns = [self._columns.get(normalize_label(x), len(self)) for own in labels for x in own]
        return csr_array((np.ones(len(rows), bool), (rows, columns)), (len(labels), len(self) + 1))

    def warn_of_unseen(self, data: LabelledTexts) -> None:
        by_text = [
            [x for x in labels if normalize_label(x) not in self._columns] for labels in data.labels
        ]
        if unseen := Counter(label for labels in by_text for label in labels):
            listed = ", ".join(f"{label!r} ({count:,})" for label, count in unseen.most_common(8))
            warnings.warn(
                f"{data.name}: {sum(map(bool, by_text)):,} of {len(data):,} texts have a label "
                f"that was unseen in training, and count as mistakes: {listed}. Check their "
                "spelling, or add such texts to the training data.",
                stacklevel=2,
            )

    def compute_weights(
        self, truth: "csr_array", class_weight: str | Mapping[str, float] | None
    ) -> np.ndarray:
        """Each class's weight, from `class_weight` and the training labels."""
        weights = np.ones(len(self))
        if isinstance(class_weight, str):
            counts = truth[:, :-1].sum(axis=0)
            return counts.mean() / np.maximum(counts, 1)
        for label, weight in (class_weight or {}).items():
            if normalize_label(label) not in self._columns:
                raise InputError(
                    f"class_weight names {label!r}, which is no label of the training data. "
                    f"Those are {', '.join(map(repr, self.labels[:50]))}."
                )
            weights[self._columns[normalize_label(label)]] = weight
        return weights

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Booleans [texts, classes]: the most probable label, or all above the threshold."""
        chosen = (probabilities > self.threshold) & self.multi_label
        if not self.optional:
            chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen


def compute_sample_weights(truth: "csr_array", class_weights: np.ndarray) -> np.ndarray:
    """The mean weight of each text's labels."""
    # A sparse product would round differently, and a stored run would not resume exactly.
    chunks = (truth[rows].toarray()[:, :-1] for rows in chunk_rows(*truth.shape))
    totals = np.concatenate([np.einsum("tc,c->t", x, class_weights.astype("f")) for x in chunks])
    counts = truth[:, :-1].sum(axis=1)
    return np.where(counts, totals / np.maximum(counts, 1), 1).astype("f")


def _match_type(label: Label, known: list[Label]) -> Label:
    """A file gives "4" where memory gives 4, and a model's labels should be of one type."""
    types, text = set(map(type, known)), normalize_label(label)
    if types == {int} and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return str(label) if types == {str} else label


def _check_count(data: LabelledTexts, labels: list[Label], singletons: int) -> None:
    check = "Check label_column and format"
    if len(labels) < 2:
        raise InputError(
            f"{data.name} has only one class, {labels}, and a classifier needs two or more. "
            f"{check}, or add texts of another class."
        )
    if len(labels) > MAX_CLASSES or singletons > max(10, len(data) / 2):
        raise InputError(
            f"{data.name} has {len(labels):,} classes for {len(data):,} texts, such as "
            f"{labels[-1]!r:.60}. Most texts must share their class with others, and the limit is "
            f"{MAX_CLASSES:,}. {check}, or set label_separator if a cell holds several labels."
        )
