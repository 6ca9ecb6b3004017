"""A classifier's classes: how labels are matched, encoded, weighted, chosen and held out."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np

from keras_seq.data.text.labelled import Label
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError, check_number

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CLASSES = 5000
_SCORES_AT_ONCE = 1 << 20  # examples by classes


class Labelled(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def labels(self) -> Sequence[Sequence[Label]]:
        """Those of each example."""

    @property
    def texts(self) -> Sequence[str]:
        """What stands for each example in a list of mistakes."""


def chunk_rows(examples: int, classes: int) -> list[slice]:
    """Slices of the examples, each small enough for a dense [examples, classes] array."""
    size = max(1, _SCORES_AT_ONCE // classes)
    return [slice(start, start + size) for start in range(0, examples, size)]


@lru_cache(2 * MAX_CLASSES, typed=True)
def normalize_label(label: Label) -> str:
    """Equal for the spellings of one label: "Spam" and "spam"; 1, "1" and "1.0"."""
    folded = to_nfc(str(label).casefold())
    return re.sub(r"^(-?\d+)\.0$", r"\1", folded)


@dataclass(frozen=True)
class Classes:
    # A task's words for its messages.
    UNIT: ClassVar[str] = "examples"
    CHECK: ClassVar[str] = "Check the labels"
    TOO_MANY: ClassVar[str] = "merge the rare ones"

    labels: Sequence[Label]  # each in its most frequent spelling
    multi_label: bool  # an example may have several labels
    optional: bool  # and it may have none
    threshold: float = 0.5  # the probability that each of several labels must exceed

    @classmethod
    def from_data(cls, data: Labelled, earlier: "Classes | None" = None) -> Self:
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
        cls._check_count(data, known + new, sum(counts[x] == 1 for x in new))
        new = [_match_type(label, known) for label in new]
        labels = known + sorted(new, key=lambda label: (isinstance(label, str), label))
        if not earlier:
            return cls(labels, sizes != {1}, 0 in sizes)
        if sizes != {1} and not earlier.multi_label:
            raise InputError(
                f"{data.name} has {cls.UNIT} with several labels or none, but the run to fine-tune "
                "gives each one label. Train a new model without init."
            )
        return cls(labels, earlier.multi_label, earlier.optional or 0 in sizes)

    @classmethod
    def _check_count(cls, data: Labelled, labels: list[Label], singletons: int) -> None:
        if len(labels) < 2:
            raise InputError(
                f"{data.name} has only one class, {labels}, and a classifier needs two or more. "
                f"{cls.CHECK}, or add {cls.UNIT} of another class."
            )
        if len(labels) > MAX_CLASSES or singletons > max(10, len(data.labels) / 2):
            raise InputError(
                f"{data.name} has {len(labels):,} classes for {len(data.labels):,} {cls.UNIT}, "
                f"such as {labels[-1]!r:.60}. Most {cls.UNIT} must share their class with others, "
                f"and the limit is {MAX_CLASSES:,}. {cls.CHECK}, or {cls.TOO_MANY}."
            )

    def with_threshold(self, threshold: float | None) -> Self:
        if threshold is None:
            return self
        check_number("threshold", threshold, above=0, below=1)
        if not self.multi_label:
            raise InputError(
                f"threshold is for {self.UNIT} with several labels, and here each has one. Leave "
                "it out."
            )
        return replace(self, threshold=float(threshold))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {normalize_label(label): column for column, label in enumerate(self.labels)}

    def encode(self, labels: Sequence[Sequence[Label]]) -> "csr_array":
        """Booleans [examples, classes + 1]. The last column stands for any unknown label."""
        from scipy.sparse import csr_array

        rows = np.repeat(np.arange(len(labels)), list(map(len, labels)))
        columns = [self._columns.get(normalize_label(x), len(self)) for own in labels for x in own]
        return csr_array((np.ones(len(rows), bool), (rows, columns)), (len(labels), len(self) + 1))

    def warn_of_unseen(self, data: Labelled) -> None:
        by_row = [
            [x for x in labels if normalize_label(x) not in self._columns] for labels in data.labels
        ]
        if unseen := Counter(label for labels in by_row for label in labels):
            listed = ", ".join(f"{label!r} ({count:,})" for label, count in unseen.most_common(8))
            warnings.warn(
                f"{data.name}: {sum(map(bool, by_row)):,} of {len(by_row):,} {self.UNIT} have a "
                f"label that was unseen in training, and count as mistakes: {listed}. Check their "
                f"spelling, or add such {self.UNIT} to the training data.",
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
        """Booleans [examples, classes]: the most probable label, or all above the threshold."""
        chosen = (probabilities > self.threshold) & self.multi_label
        if not self.optional:
            chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen


def draw_stratified(
    data: Labelled, classes: Classes, size: float, seed: int, firsts: np.ndarray
) -> np.ndarray:
    """A mask of about `size` examples, stratified by class. Each class keeps one outside it.

    `firsts` has the row of each example's first copy. All copies fall on the same side.
    """
    truth, copies = classes.encode(data.labels).tocoo(), np.bincount(firsts, minlength=len(firsts))
    truth.row = firsts[truth.row]  # the first copy gets the labels of all
    truth.has_canonical_format = False
    truth = truth.tocsr()
    counts = truth.sum(axis=0)
    strata = defaultdict(list)
    order = np.random.default_rng(seed).permutation(len(firsts))
    for row in order[copies[order] > 0]:
        labels = truth.indices[truth.indptr[row] : truth.indptr[row + 1]]
        rarest = labels[counts[labels].argmin()] if len(labels) else -1
        strata[rarest].append(row)
    held: list[int] = []
    owed = 0.0  # examples still to hold out; what rounding leaves over goes to the next class
    for _, rows in sorted(strata.items()):
        owed += copies[rows].sum() * size / len(firsts)
        room = round(owed)
        for row in rows[:-1]:
            if copies[row] / 2 < room:
                held.append(row)
                room, owed = room - copies[row], owed - copies[row]
    if size and not held:
        held = sorted(max(strata.values(), key=len)[1:], key=copies.__getitem__)[:1]
    return np.isin(firsts, held)


def _match_type(label: Label, known: list[Label]) -> Label:
    """A file gives "4" where memory gives 4, and a model's labels should be of one type."""
    types, text = set(map(type, known)), normalize_label(label)
    if types == {int} and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return str(label) if types == {str} else label
