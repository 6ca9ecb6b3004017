"""The task `signals` as scikit-learn estimators, with one target for each sequence."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from keras_seq.data.signals import SignalReading
from keras_seq.data.signals.memory import is_sized
from keras_seq.data.splits import array_key
from keras_seq.errors import InputError
from keras_seq.sklearn.base import TaskClassifier, TaskEstimator, init_signature
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.task import SignalsTask

_FOR_ARRAYS = {"channels", "channels_first", "missing_values"}
_WITHOUT = {"truncation", *(x.name for x in fields(SignalReading))} - _FOR_ARRAYS
_NUMBERS: dict[str, Any] = {"dtype": float, "ensure_all_finite": "allow-nan"}


class _SignalEstimator(TaskEstimator):
    _task = SignalsTask()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _compute_outputs(self, X: Any) -> np.ndarray:
        model = self.model_
        values = model.read_inputs(self._check_inputs(X, reset=False)).values
        # A row's rounding depends on its place in the batch, so the order is made a fixed one.
        order = np.argsort(list(map(array_key, values)))
        return model.answer([values[at] for at in order])[np.argsort(order)]

    def _check_inputs(self, X: Any, reset: bool) -> Any:
        """Each sequence gets both its axes, or the task might take them all for one recording."""
        if reset:
            self._channel_axis = -2 if self.channels_first else -1
        if _holds_sequences(X):
            sequences = list(map(_check_sequence, X))
            if reset and all(map(_is_flat, sequences)) and len(set(map(len, sequences))) == 1:
                self.n_features_in_ = len(sequences[0])  # it is a table too
            return [np.expand_dims(x, self._channel_axis) if _is_flat(x) else x for x in sequences]
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(float), np.nan)
        if len(getattr(X, "shape", ())) > 2:
            return check_array(X, input_name="X", allow_nd=True, **_NUMBERS)
        return np.expand_dims(self._check_table(X, reset), self._channel_axis)

    def _check_table(self, X: Any, reset: bool) -> np.ndarray:
        """To scikit-learn the steps of [samples, time] are features, of a fixed number."""
        try:
            return validate_data(self, X, reset=reset, **_NUMBERS)
        except ValueError as error:
            if "feature" not in str(error):  # it is not about the shape
                raise
            raise InputError(
                f"{error} A table is [samples, time]. For other lengths or for several channels, "
                "give a list of sequences."
            ) from error


class SignalClassifier(_SignalEstimator, TaskClassifier):
    """Gives each sequence of readings a class. `SignalClassifier().fit(signals, labels)`.

    The parameters are the options of `keras_seq.tasks.signals`, without those for run folders
    and tables. `X` is [samples, time], [samples, time, channels], or a list of sequences of any
    lengths. With `channels_first`, it is [samples, channels, time]. NaN is a missing value.

    Attributes:
        classes_: The sorted labels.
        model_: The task's predictor.
    """

    _fixed_options: ClassVar = {"mode": "classify", "per_step": False}

    @init_signature(Options, without=_WITHOUT)
    def __init__(self, **options: Any) -> None:
        self.__dict__.update(options)


class SignalRegressor(RegressorMixin, _SignalEstimator):
    """Gives each sequence of readings a number. `SignalRegressor().fit(signals, numbers)`.

    The parameters and `X` are those of `SignalClassifier`.

    Attributes:
        model_: The task's predictor.
    """

    _fixed_options: ClassVar = {"mode": "regress", "per_step": False}

    @init_signature(Options, without=_WITHOUT)
    def __init__(self, **options: Any) -> None:
        self.__dict__.update(options)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each sequence."""
        return self._compute_outputs(X)[:, 0]

    def _check_targets(self, y: Any, reset: bool) -> list[float]:
        y = column_or_1d(y, warn=True)
        return check_array(y, dtype=float, ensure_2d=False, input_name="y").tolist()


def _check_sequence(sequence: Any) -> Any:
    if not is_sized(sequence):
        raise InputError(f"X has {sequence!r:.60} among its sequences. Give only sequences.")
    return sequence.to_numpy(object, na_value=None) if isinstance(sequence, pd.Series) else sequence


def _is_flat(sequence: Any) -> bool:
    return not isinstance(sequence, pd.DataFrame) and not any(map(is_sized, sequence[:1]))


def _holds_sequences(X: Any) -> bool:
    """Whether it is a list, a Series or an array of objects that are sequences."""
    is_list = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_list and any(map(is_sized, X))
