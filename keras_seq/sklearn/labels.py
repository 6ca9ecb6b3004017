"""Takes labels as scikit-learn does, and gives them names that a task reads unchanged."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from keras_seq.data.records import to_python
from keras_seq.data.signals.targets import MAYBE_LABEL, spell_label
from keras_seq.data.text.labelled import Label
from keras_seq.errors import InputError
from keras_seq.tasks.base.classes import normalize_label


def as_labels(y: Any) -> np.ndarray:
    """One label for each sample, of any type."""
    if isinstance(y, list | tuple | pd.Series):
        if any(isinstance(x, set | frozenset | list | tuple) and len(x) != 1 for x in y):
            raise InputError(
                "y has several labels for a sample. Give one. For texts, y may also be an array of "
                "0 and 1, as MultiLabelBinarizer makes."
            )
        if len({isinstance(x, str) for x in y}) > 1:  # NumPy would make "nan" of a missing label
            y = np.array(y, object)
    labels = column_or_1d(np.asarray(y), warn=True)
    for index in np.flatnonzero(pd.isna(labels))[:1]:
        raise InputError(f"y has no label for sample {index}. Fill it in, or leave the sample out.")
    if labels.dtype.kind == "f":
        check_classification_targets(labels)  # refuses quantities
    return labels


def find_classes(labels: np.ndarray) -> np.ndarray:
    try:
        classes = np.unique(labels)
    except TypeError as error:
        raise InputError(f"The labels cannot be sorted: {error}. Give them one type.") from error
    if len(classes) == 1:
        raise InputError(f"y has only one class, {classes[0]}. Add samples of another.")
    return classes


def name_classes(classes: Any) -> list[Label]:
    """The labels themselves, or numbered strings if a task would merge, change or drop one."""
    values = map(to_python, classes)
    names = [x if type(x) is int and abs(x) < 2**53 else str(x) for x in values]
    if len(set(map(normalize_label, names))) == len(names) and all(map(_is_plain, names)):
        return list(names)
    return [f"{index}: {name!a}" for index, name in enumerate(names)]


def _is_plain(name: Label) -> bool:
    if not isinstance(name, str):
        return True
    is_special = name in ("", *MAYBE_LABEL) or name.startswith(("[", "__label__"))
    return not is_special and name.isprintable() and name == spell_label(name.strip())
