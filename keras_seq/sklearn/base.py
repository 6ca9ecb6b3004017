"""What the estimators share: parameters from a task's options, fitting, and labels."""

import functools
import gc
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, Concatenate, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from keras_seq.errors import InputError
from keras_seq.sklearn.labels import as_labels, find_classes, name_classes
from keras_seq.sklearn.trained_run import TrainedRun
from keras_seq.tasks.base.options import is_fraction
from keras_seq.tasks.base.signatures import P, list_options, set_options
from keras_seq.tasks.base.task import Task

# An estimator has no run folder, and scikit-learn holds out the test data.
_NOT_PARAMETERS = ("out", "resume", "overwrite", "log_examples", "test")


def init_signature(
    options: Callable[P, Any], without: Collection[str]
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """Give an `__init__` each option as a parameter, and call it with all of them."""
    parameters = [
        x.replace(default=False) if x.name == "verbose" else x
        for x in list_options(options)
        if x.name not in (*_NOT_PARAMETERS, *without)
    ]
    defaults = {x.name: x.default for x in parameters}

    def decorate(init: Callable[..., None]) -> Any:
        @functools.wraps(init)
        def call(self: Any, **given: Any) -> None:
            for name in sorted(given.keys() - defaults.keys()):
                listed = f"It has {', '.join(sorted(defaults))}."
                hint = "Set seed." if name == "random_state" else listed
                raise TypeError(f"{type(self).__name__} has no parameter {name!r}. {hint}")
            init(self, **defaults | given)

        return set_options(call, parameters)

    return decorate


class TaskEstimator(BaseEstimator):
    _task: ClassVar[Task[Any, Any]]
    _fixed_options: ClassVar[Mapping[str, Any]] = {}

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new model, as the task's `run` does, but write nothing."""
        for name in [x for x in vars(self) if x.endswith("_") or x == "_run"]:
            delattr(self, name)  # a fit that fails must not leave parts of two models
        gc.collect()  # the last fold's graphs and weights are in reference cycles
        data, options = self._make_examples(X, y, reset=True), self._make_options()
        with self._task.start(**options) as run:
            plan = run.plan(run.read(data))
            run.train_in_memory(plan)
            filters = run.make_seen_filters(plan)
        device: Any = "cpu" if run.options.device == "cpu" else "auto"
        self._run = TrainedRun(plan.evaluator.predictor, run.record, filters, device)
        return self

    @property
    def model_(self) -> Any:
        """The task's predictor, as `keras_seq.load` gives it."""
        check_is_fitted(self)
        return self._run.predictor

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a run folder to load, serve, export or fine-tune, and return it."""
        check_is_fitted(self)
        return self._run.save(path, overwrite)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run")

    def _make_options(self) -> dict[str, Any]:
        """Only those that were set, since a run in `init` gives the others."""
        defaults = {x.name: x.default for x in list_options(self._task.options)}
        options = {
            name: value
            for name, value in vars(self).items()
            if name in defaults and not _is_default(value, defaults[name])
        }
        if not is_fraction(validation := options.get("validation", 0)):
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise InputError("validation must be a fraction, or (X, y) as for fit.")
            X, y = validation
            options["validation"] = self._make_examples(X, y, reset=False)
        return options | dict(self._fixed_options)

    def _make_examples(self, X: Any, y: Any, reset: bool) -> Any:
        inputs, targets = self._check_inputs(X, reset), self._check_targets(y, reset)
        if len(inputs) != len(targets):
            raise InputError(
                f"X has {len(inputs):,} samples, and y has {len(targets):,}. Give one for each."
            )
        if isinstance(inputs, np.ndarray):  # it stays whole, since only an array has padding
            return inputs, targets
        return list(zip(inputs, targets, strict=True))

    def _check_inputs(self, X: Any, reset: bool) -> Any:
        """As the task reads them. With `reset`, this is the training data."""
        raise NotImplementedError

    def _check_targets(self, y: Any, reset: bool) -> list[Any]:
        raise NotImplementedError

    def _compute_outputs(self, X: Any) -> np.ndarray:
        """For each sample, the probabilities of the model's own labels, or [its number]."""
        raise NotImplementedError


class TaskClassifier(ClassifierMixin, TaskEstimator):
    def predict(self, X: Any) -> np.ndarray:
        """The most probable of `classes_` for each sample."""
        columns = self.predict_proba(X).argmax(axis=1)
        return self.classes_[columns]

    def predict_proba(self, X: Any) -> np.ndarray:
        """[samples, classes], in the order of `classes_`."""
        probabilities = self._select_classes(self._compute_outputs(X))
        if self.model_.classes.multi_label:
            return probabilities
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _select_classes(self, values: np.ndarray) -> np.ndarray:
        """The model may have further labels from `init`, or lack one that had no example."""
        columns = self.model_.classes.encode([(name,) for name in self._names]).indices
        return np.pad(values.astype(float), [(0, 0), (0, 1)])[:, columns]

    def _check_targets(self, y: Any, reset: bool) -> list[Any]:
        labels = as_labels(y)
        if reset:
            self.classes_ = find_classes(labels)
            self._names = name_classes(self.classes_)
        return list(map(self._name_labels(labels).__getitem__, labels))

    def _name_labels(self, labels: Collection[Any]) -> dict[Any, Any]:
        """The task's name for each class. `labels` must be among them."""
        names = dict(zip(self.classes_, self._names, strict=True))
        for label in labels:
            if label not in names:
                raise InputError(
                    f"The label {label!s:.60} is not in y. Use only y's labels in validation and "
                    "class_weight. An ensemble such as VotingClassifier numbers them from 0."
                )
        return names


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
