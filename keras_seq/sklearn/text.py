"""The task `classify` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.sparse import issparse

from keras_seq.data.examples import is_indicator_matrix, list_items, name_indicators
from keras_seq.data.text.text_rows import TextReading
from keras_seq.errors import InputError
from keras_seq.sklearn.base import TaskClassifier, init_signature
from keras_seq.sklearn.labels import name_classes
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.task import Classify

_FOR_FILES = {x.name for x in fields(TextReading)} - {"encoding"}  # `unlabelled` may be a file
_FORMS = "Give a list, an array or one column of raw strings."


class TextClassifier(TaskClassifier):
    """Classifies raw texts. `TextClassifier(cell="lstm").fit(texts, labels)`.

    The parameters are the options of `keras_seq.tasks.classify`, without those for run folders
    and tables. `X` is a list, an array or one column of strings. `y` has a label for each text, or
    is a matrix of 0 and 1 with a column for each label.

    Attributes:
        classes_: The sorted labels, or the numbers of a matrix's columns.
        model_: The task's predictor.
    """

    _task = Classify()

    @init_signature(Options, without=_FOR_FILES)
    def __init__(self, **options: Any) -> None:
        self.__dict__.update(options)

    def predict(self, X: Any) -> np.ndarray:
        """A label for each text, or a matrix of 0 and 1 if `y` was one."""
        if not getattr(self, "multi_label_", False):
            return super().predict(X)
        chosen = self.model_.classes.choose(self._compute_outputs(X))
        return self._select_classes(chosen).astype(int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    def _compute_outputs(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self._check_inputs(X, reset=False))

    def _make_options(self) -> dict[str, Any]:
        options = super()._make_options()
        if isinstance(weights := options.get("class_weight"), Mapping):
            names = self._name_labels(weights)
            options["class_weight"] = {names[x]: weight for x, weight in weights.items()}
        return options

    def _check_inputs(self, X: Any, reset: bool) -> list[str]:
        if issparse(X):
            raise InputError(f"X is a sparse matrix. {_FORMS} No vectorizer is needed.")
        if isinstance(X, str | bytes | Mapping | set) or not isinstance(X, Iterable):
            raise InputError(f"X is a {type(X).__name__}. {_FORMS} One text is [text].")
        if not (texts := list_items(X)):
            raise InputError(f"X has no texts. {_FORMS}")
        if isinstance(texts[0], np.ndarray):
            raise InputError(f"X has {len(texts[0]):,} columns. {_FORMS} Choose one, or join them.")
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"Item {index} of X is {text!r:.60}, which is no text. {_FORMS}")
        return texts

    def _check_targets(self, y: Any, reset: bool) -> list[Any]:
        y = y.toarray() if issparse(y) else y
        if reset:
            self.multi_label_ = is_indicator_matrix(y)
        if not self.multi_label_:
            return super()._check_targets(y, reset)
        if reset:
            self.classes_ = np.arange(np.shape(y)[1])
            self._names = name_classes(getattr(y, "columns", self.classes_))
        elif not is_indicator_matrix(y) or np.shape(y)[1] != len(self.classes_):
            raise InputError("validation needs a matrix of 0 and 1 with the columns of y.")
        return name_indicators(y, self._names)
