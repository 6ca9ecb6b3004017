"""Keras metrics over the timesteps or sequences that count, and their form in `run.json`."""

import inspect
import json
import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import get_metric_direction
from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.tasks.base.options import NOT_STORED
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.batches import Batch
from keras_seq.training.forward_pass import forward, map_tensors
from keras_seq.training.train_step import TrainStep


class Metrics:
    """A run's metrics, under the names that `model.fit` gives them."""

    def __init__(self, objective: Objective, metrics: Any, weighted_metrics: Any) -> None:
        self.objective, self.given = objective, (metrics, weighted_metrics)
        named: dict[str, _KerasMetric | _Function] = {}
        for weighted, identifiers in ((False, metrics), (True, weighted_metrics)):
            for name, metric in map(self._resolve, _as_list(identifiers)):
                key = f"weighted_{name}" if weighted and name in named else name
                if key in named or key == "loss":
                    raise InputError(f"Two metrics are named {name!r}. Give one another name.")
                kind = _KerasMetric if isinstance(metric, keras.Metric) else _Function
                named[key] = kind(metric, weighted)
        accuracy = _Function(objective.accuracy, weighted=False)
        self.named = {"accuracy": accuracy, **named} if objective.has_accuracy else named

    def _resolve(self, identifier: Any) -> tuple[str, Any]:
        if isinstance(identifier, str) and identifier.lower() in ("accuracy", "acc"):
            return identifier, self.objective.accuracy
        try:
            metric = keras.metrics.get(_deserialize(identifier))
        except (TypeError, ValueError):
            metric = None
        if metric is None:
            raise InputError(
                f"{identifier!r} is not a Keras metric. Give a list of metric objects, functions "
                "of (y_true, y_pred), or names such as 'mae' and 'AUC'."
            )
        name = getattr(metric, "name", None) or getattr(metric, "__name__", type(metric).__name__)
        return identifier if isinstance(identifier, str) else name, metric

    def get_mode(self, name: str) -> str | None:
        """Whether "max" or "min" is best, if that is known."""
        metric = self.named[name].source if name in self.named else None
        if metric == self.objective.accuracy:
            return "max"
        if metric and not isinstance(metric, keras.Metric):
            metric = keras.metrics.MeanMetricWrapper(metric)  # it knows Keras's losses
        direction = "down" if name == "loss" else get_metric_direction(metric)
        return direction and ("max" if direction == "up" else "min")

    def check(self, model: keras.Model, sample: Batch) -> list[str]:
        """Try the metrics on a little data, and return the names of their results."""
        tally = Tally(self)
        outputs = forward(model, map_tensors(tf.constant, sample), None, training=False)[0]
        tally.update(sample, 0.0, outputs, np.ones_like(sample.weights))
        return list(tally.result())


class Tally:
    """The running loss and metrics of one pass over some data."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._loss = self.count = 0.0
        self._states: dict[str, Nest] = dict.fromkeys(metrics.named)
        self._results: dict[str, Nest] = {}

    def update(self, batch: Batch, loss: float, outputs: Tensor, weights: Tensor) -> None:
        """Pass on only the rows that count, since many of Keras's metrics ignore a mask."""
        counted = np.asarray(weights) > 0
        if not (count := int(counted.sum())):
            return
        self._loss, self.count = self._loss + loss * count, self.count + count
        if not self._states:
            return
        outputs = np.asarray(outputs)[counted].astype(np.float32)
        targets = self._metrics.objective.align(batch.targets[counted].astype(np.float32), outputs)
        factors = counted if batch.sample_weight is None else batch.sample_weight
        rows = targets, outputs, factors[counted].astype(np.float32)
        for name, metric in self._metrics.named.items():
            try:
                self._states[name], self._results[name] = metric.update(self._states[name], *rows)
            except Exception as error:  # the user's code may raise anything
                raise InputError(
                    f"The metric {name!r} fails on targets of shape {targets.shape} and outputs of "
                    f"shape {outputs.shape}, with a row for each target. Set metrics to ones "
                    f"that suit them, or to []. It says: {error!s:.400}"
                ) from error

    def result(self) -> dict[str, float]:
        if not self.count:
            return dict.fromkeys(["loss", *self._states], math.nan)
        results = {"loss": self._loss / self.count}
        for name, result in self._results.items():
            for key, value in (result if isinstance(result, dict) else {name: result}).items():
                for index, number in enumerate(numbers := np.ravel(value)):
                    results[f"{key}_{index}" if len(numbers) > 1 else key] = float(number)
        return results


class _KerasMetric:
    """A metric whose state is kept outside it, so that training and validation can share it."""

    def __init__(self, metric: keras.Metric, weighted: bool) -> None:
        self.source, self._weighted = metric, weighted
        self._graph: Any = None

    def update(self, state: Nest, *rows: np.ndarray) -> tuple[Nest, Nest]:
        """Add targets, outputs and weights to a state or to None. Return it and the result."""
        if self._graph is None:
            with keras.StatelessScope():  # some metrics make their variables on the first call
                self.source.update_state(*map(tf.constant, rows[:2]))
            self._initial = list(map(tf.convert_to_tensor, self.source.stateless_reset_state()))
            specs = [tf.TensorSpec((None, *x.shape[1:]), x.dtype) for x in rows]
            self._graph = tf_function(self._update).get_concrete_function(self._initial, *specs)
        return self._graph(state or self._initial, *map(tf.constant, rows))

    def _update(self, state: Nest, targets: Tensor, outputs: Tensor, weights: Tensor) -> Nest:
        metric, sample_weight = self.source, weights if self._weighted else None
        with keras.StatelessScope(list(zip(metric.variables, state, strict=True))):
            metric.update_state(targets, outputs, sample_weight=sample_weight)
            # A result may be a variable, which has this value only inside the scope.
            return map_tensors(tf.convert_to_tensor, (metric.variables, metric.result()))


class _Function:
    """The mean of a function, which gives one value for each row or one for all."""

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor], weighted: bool) -> None:
        self.source, self._weighted = function, weighted

    def update(
        self, state: Nest, targets: np.ndarray, outputs: np.ndarray, weights: np.ndarray
    ) -> tuple[Nest, Nest]:
        function = self.source.call if isinstance(self.source, keras.Loss) else self.source
        values = np.asarray(function(tf.constant(targets), tf.constant(outputs)), np.float64)
        if values.ndim:
            values = values.reshape(len(outputs), -1).mean(1)
        elif self._weighted:
            raise ValueError("a weighted metric must give one value for each row.")
        weights = weights if self._weighted else np.ones(len(outputs))
        total, weight = state or (0.0, 0.0)
        total, weight = total + float((values * weights).sum()), weight + float(weights.sum())
        return (total, weight), total / (weight or 1)


class Validation:
    """Gives the loop the validation loss, and keeps the metrics of the same pass."""

    def __init__(self, metrics: Metrics, batches: Callable[[], Iterable[Batch]]) -> None:
        self._metrics, self._batches = metrics, batches
        self.scores: dict[str, float] = {}

    def compute_loss(self, learner: TrainStep) -> float | None:
        tally = Tally(self._metrics)
        loss = learner.evaluate(self._batches(), tally.update)
        self.scores = {name: x for name, x in tally.result().items() if name != "loss"}
        return loss


def serialize_metrics(metrics: Any) -> list[Any]:
    """As JSON: a name, the config of what Keras or its registry knows, or else `NOT_STORED`."""

    def serialize(metric: Any) -> Any:
        if isinstance(metric, str | dict):
            return metric
        metric = metric() if inspect.isclass(metric) else metric
        code = metric if inspect.isfunction(metric) else type(metric)
        registered = code in keras.saving.get_custom_objects().values()
        if not registered and not code.__module__.startswith("keras."):
            return NOT_STORED
        try:
            with warnings.catch_warnings(action="ignore"):  # about a lambda inside it
                text = json.dumps(keras.saving.serialize_keras_object(metric))
        except (TypeError, NotImplementedError):
            return NOT_STORED
        return NOT_STORED if "__lambda__" in text else json.loads(text)

    return list(map(serialize, _as_list(metrics)))


def drop_unavailable(metrics: Any, option: str) -> list[Any]:
    """Those of a run's metrics that can be rebuilt without running stored code."""
    available, stored = [], _as_list(metrics)
    for metric in stored:
        with suppress(TypeError, ValueError):
            available += [] if metric == NOT_STORED else [_deserialize(metric)]
    if missing := len(stored) - len(available):
        warnings.warn(
            f"Left out: {missing} of the run's {option}, which are your own code. Pass {option} "
            "again, or decorate that code with keras.saving.register_keras_serializable before "
            "training, and import it.",
            stacklevel=2,
        )
    return available


def _deserialize(metric: Any) -> Any:
    if not isinstance(metric, dict):
        return metric
    return keras.saving.deserialize_keras_object(metric, safe_mode=True)


def _as_list(metrics: Any) -> list[Any]:
    """`compile` also takes the metrics nested, or by the name of the output."""
    if isinstance(metrics, dict) and "class_name" not in metrics:
        metrics = list(metrics.values())
    if isinstance(metrics, list | tuple):
        return [metric for item in metrics for metric in _as_list(item)]
    return [] if metrics is None else [metrics]
