"""Whether targets are classes or numbers, and the rows that have one: sequences, or steps."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.signals import Signals
from keras_seq.tasks.base import classes

_FEW_CLASSES = 12  # more distinct whole numbers than this may be a quantity


class Classes(classes.Classes):
    UNIT = "sequences"
    CHECK = "Check target"
    TOO_MANY = "set mode to regress if the targets are quantities"


class StepClasses(Classes):
    UNIT = "steps"


def choose_kind(per_step: bool) -> type[Classes]:
    return StepClasses if per_step else Classes


class _Places:
    """Those of the rows that are `known`. Only the few that a report shows are written out."""

    def __init__(self, data: Signals, known: np.ndarray) -> None:
        self._data, self._rows = data, np.flatnonzero(known)

    def __getitem__(self, index: int) -> str:
        data, row, counts = self._data, self._rows[index], count_rows(self._data)
        sequence = int(np.searchsorted(counts.cumsum(), row, side="right"))
        place, step = data.places[sequence], row - counts[:sequence].sum()
        if data.per_step and data.lines:
            return f"{place.rpartition(' ')[0]} {data.lines[sequence][step]}"
        return f"{place}, step {step}" if data.per_step else place


class Labels(NamedTuple):
    """The rows that have a label, as `Classes` and its report take them."""

    name: str
    labels: list[tuple[Any, ...]]
    texts: Any  # the place of each row

    @classmethod
    def of(cls, data: Signals) -> "Labels":
        targets = flatten_targets(data)
        known = ~pd.isna(targets)
        return cls(data.name, [(x,) for x in targets[known].tolist()], _Places(data, known))


def count_rows(data: Signals) -> np.ndarray:
    """How many answers each sequence gets."""
    return np.array([len(x) if data.per_step else 1 for x in data.values])


def flatten_targets(data: Signals) -> np.ndarray:
    assert data.targets
    return np.concatenate(data.targets) if data.per_step else np.array(data.targets, object)


def encode_targets(data: Signals, known: Classes | None) -> np.ndarray:
    """Each row's number or class index, or NaN. An unknown label is one past the last class."""
    if not known:
        return flatten_targets(data).astype(float)
    codes, labels = pd.factorize(flatten_targets(data))
    return np.append(known.encode([(x,) for x in labels]).indices, np.nan)[codes]


def infer_mode(data: Signals) -> Signals:
    """Whole numbers are a quantity if there are many, and rows seldom share or keep one."""
    if data.mode:
        return data
    targets = flatten_targets(data)
    try:
        numbers = targets[~pd.isna(targets)].astype(float)
    except ValueError:
        return replace(data, mode="classify")
    distinct = len(np.unique(numbers))
    changes = np.count_nonzero(np.diff(numbers)) if data.per_step else distinct
    if (numbers % 1).any() or (distinct > _FEW_CLASSES and changes > len(numbers) / 4):
        # As numbers, which is how a resumed run reads them, since it knows the mode.
        each = [np.array(x, object).astype(float) for x in data.targets or ()]
        return replace(data, mode="regress", targets=each if data.per_step else numbers.tolist())
    if distinct > _FEW_CLASSES:
        warn(
            f"{data.name}: the targets are {distinct:,} whole numbers, and are taken as classes. "
            "If they are quantities, set mode to regress; if not, set it to classify."
        )
    return replace(data, mode="classify")
