"""Reads a tuple `(inputs, labels)` as examples, for every task that has labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from keras_seq._formatting import format_count
from keras_seq.data.checks import warn
from keras_seq.errors import InputError

_LISTS = (list, tuple, np.ndarray)


@dataclass(frozen=True)
class ExampleForm:
    """What one example of a task looks like, to tell two examples from `(inputs, labels)`."""

    fits: Callable[[Any, Any], bool]  # whether these could be an input and its label
    sizes: tuple[int, ...] = (2,)  # 3 with a writer or a speaker
    types: tuple[type, ...] = _LISTS  # if `fits` cannot tell, two of these are examples

    def is_two_columns(self, data: Any) -> bool:
        """Whether `data` is `(inputs, labels)`, and not two paths or two examples."""
        if not isinstance(data, tuple) or len(data) != 2 or not all(map(_is_column, data)):
            return False
        if not all(isinstance(x, _LISTS) and len(x) in self.sizes for x in data):
            return True
        fits_examples = all(self.fits(x[0], x[1]) for x in data)
        fits_columns = all(map(self.fits, *data))
        if fits_examples != fits_columns:
            return fits_columns
        are_examples = all(isinstance(x, self.types) for x in data)
        if fits_examples:
            warn(
                "This tuple could be two examples, or (inputs, labels) with two of each. It is "
                f"read as {'two examples' if are_examples else '(inputs, labels)'}. To be clear, "
                "give a list of pairs, such as list(zip(inputs, labels))."
            )
        return not are_examples

    def zip_columns(self, data: Any) -> Any:
        """`(inputs, labels)` as a list of pairs, by position. Other data stays as it is."""
        if not self.is_two_columns(data):
            return data
        inputs, labels = map(list_items, data)
        if len(inputs) != len(labels):
            raise InputError(
                f"(inputs, labels) has {format_count(len(inputs), 'input')} and "
                f"{format_count(len(labels), 'label')}. Give one label for each input."
            )
        return list(zip(inputs, labels, strict=True))


def list_items(column: Iterable[Any]) -> list[Any]:
    """The rows of a list, an array, a Series or a DataFrame. [n, 1] counts as [n]."""
    if isinstance(column, pd.Series | pd.DataFrame):
        column = column.to_numpy(object, na_value=None)
    if not hasattr(column, "__array__"):
        return list(column)
    array = np.asanyarray(column)
    return list(array[:, 0] if array.shape[1:] == (1,) else array)


def is_indicator_matrix(labels: Any) -> bool:
    """Whether it has a column of 0 and 1 for each of several labels."""
    try:
        matrix = np.asarray(labels)
        return matrix.ndim == 2 and matrix.shape[1] > 1 and bool(np.isin(matrix, (0, 1)).all())
    except (ValueError, TypeError):  # rows of unequal lengths, or a missing value
        return False


def name_indicators(matrix: Any, names: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Each row's labels, where `names` has one for each column."""
    return [tuple(compress(names, row)) for row in np.asarray(matrix)]


def _is_column(value: Any) -> bool:
    if isinstance(value, str | bytes | bytearray) or hasattr(value, "_fields"):  # a NamedTuple
        return False
    return isinstance(value, Sequence) or (hasattr(value, "__array__") and np.ndim(value) > 0)
