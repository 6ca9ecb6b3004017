"""A trained model of signals, as `keras_seq.load` gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.series import format_times
from keras_seq.data.signals import SignalReading, Signals, read_signals
from keras_seq.errors import InputError
from keras_seq.export.inference import InferenceFunction
from keras_seq.export.signatures import pack_states
from keras_seq.layers.carry import carry_states
from keras_seq.tasks.base.predictions import Predictions
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.signals.data import read_like
from keras_seq.tasks.signals.model import SignalModel
from keras_seq.tasks.signals.options import REMEMBERED
from keras_seq.tasks.signals.report import SignalReport
from keras_seq.tasks.signals.targets import choose_kind, count_rows, encode_targets
from keras_seq.training.bucketing import map_by_length
from keras_seq.training.model_device import model_device_scope

_STEPS_AT_ONCE = 1 << 13


class SignalPredictor(Predictor[Signals]):
    """`keras_seq.load(run).predict([array])`, where an array is [time, channels].

    Attributes:
        channels: Their names, in the order of an array's columns.
        labels: The classes, in the order of the columns of `predict_proba`; empty for numbers.
        per_step: Whether each step gets an answer. Such a model has `stream`.
        keras_model: The model itself. Its method `answer` takes raw values.

    `evaluate` gives `accuracy`, `macro_f1`, `loss` and `calibration_error`, or `rmse` and `mae`.
    """

    READING = SignalReading
    REMEMBERED = REMEMBERED

    def __init__(self, keras_model: SignalModel, options: Mapping[str, Any]) -> None:
        super().__init__(keras_model, options)
        design = keras_model.design
        self.channels, self.labels = list(design.channels), list(design.labels)
        self.mode, self.per_step = "classify" if self.labels else "regress", design.per_step
        self.classes = (
            choose_kind(self.per_step)(self.labels, False, False) if self.labels else None
        )
        self.values_spec = tf.TensorSpec([None, None, len(self.channels)], tf.float64, "values")

    def predict(self, data: Any, **reading: Any) -> Any:
        """A list of labels or an array of numbers. With `per_step`, one for each sequence.

        `data` is a list of arrays, with NaN for a missing value, or anything that `run` reads.
        """
        signals = self.read_inputs(data, **reading)
        answers = self.answer(signals.values)
        if self.per_step:
            return list(map(self.choose, np.split(answers, count_rows(signals).cumsum()[:-1])))
        return self.choose(answers)

    def predict_proba(self, data: Any, **reading: Any) -> Any:
        """[sequences, labels]. With `per_step`, a list of [time, labels]."""
        if not self.labels:
            raise InputError("This model gives numbers, which have no probabilities. Use predict.")
        signals = self.read_inputs(data, **reading)
        answers = self.answer(signals.values)
        return np.split(answers, count_rows(signals).cumsum()[:-1]) if self.per_step else answers

    def stream(self) -> "Stream":
        """Answer one recording chunk by chunk."""
        if not self.per_step:
            raise InputError(
                "This model answers once, for a whole sequence. To stream, train on a table with a "
                "target on every row, and set per_step to True."
            )
        return Stream(self)

    def read(self, data: Any, **reading: Any) -> Signals:
        options = self.reading_options(**reading)
        return read_like(data, options, self.channels, self.classes, self.per_step)

    def read_inputs(self, data: Any, **reading: Any) -> Signals:
        options = replace(self.reading_options(**reading), per_step=self.per_step)
        return read_signals(data, options, labelled=False, channels=self.channels)

    def make_report(self, data: Signals) -> SignalReport:
        return SignalReport(data, self.classes, self.answer_by_part(self.score(data.values)))

    def encode(self, parts: list[Signals]) -> np.ndarray:
        """[rows, outputs]: one-hot classes or the scaled number, and NaN without a target."""
        design = self.keras_model.design
        targets = np.concatenate([encode_targets(x, self.classes) for x in parts])[:, None]
        if design.labels:
            return np.where(np.isnan(targets), np.nan, targets == range(design.outputs)).astype("f")
        return ((targets - design.target_mean) / design.target_scale).astype("f")

    def choose(self, answers: np.ndarray) -> Any:
        """The labels or the numbers, from what `answer` gives."""
        return [self.labels[x] for x in answers.argmax(axis=1)] if self.labels else answers[:, 0]

    def answer(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Probabilities or a number, in a row for each sequence, or for each step of all."""
        return self.keras_model.finish(self.score(sequences)).numpy()

    def answer_by_part(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        model = self.keras_model
        answers = {"model": model.finish(scores).numpy()}
        if model.cells and model.fixed_cells:
            for part, name in enumerate(("network", "reservoir")):
                answers[name] = model.finish(scores, np.eye(2, dtype="f")[part]).numpy()
        return answers

    def score(self, sequences: Sequence[np.ndarray], network_only: bool = False) -> np.ndarray:
        """As `answer`, but what the model's `score` gives, or its `call`."""
        score = self._score_steps if self.per_step else self.score_graph
        scores = _map_batches(self._network_graph if network_only else score, sequences)
        if self.per_step:
            return np.concatenate([x[: len(y)] for x, y in zip(scores, sequences, strict=True)])
        return np.stack(scores)

    def pool(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(_map_batches(self._pool_graph, sequences))

    def tabulate(self, data: Signals) -> Predictions:
        answers = self.answer(data.values)
        columns: dict[str, Any] = {"id": np.repeat(data.ids, count_rows(data)).tolist()}
        if self.per_step and data.times:
            columns["time"] = format_times(np.concatenate(data.times), data.zone)
        elif self.per_step:
            columns["step"] = [step for x in data.values for step in range(len(x))]
        if self.labels:
            columns["label"] = self.choose(answers)
            columns["probability"] = answers.max(axis=1).astype(float).round(4).tolist()
        else:
            columns["value"] = answers[:, 0].tolist()
        return Predictions(list(columns), zip(*columns.values(), strict=True))

    def initial_state(self, rows: Tensor) -> Tensor:
        return pack_states(self.keras_model.get_initial_state(rows))

    @cached_property
    def step_graph(self) -> InferenceFunction:
        """Takes values and a state, and gives their scores and the next state."""
        model = self.keras_model
        sizes = [state.shape[1] for state in model.get_initial_state(1)]

        def step(values: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            with carry_states(tf.split(state, sizes, axis=1)) as carry:
                return model.score(values), pack_states(carry.after)

        return InferenceFunction(step, [self.values_spec, tf.TensorSpec([None, sum(sizes)])])

    def _score_steps(self, values: np.ndarray) -> np.ndarray:
        state, scores = self.initial_state(len(values)), []
        for start in range(0, values.shape[1], _STEPS_AT_ONCE):
            chunk, state = self.step_graph(values[:, start : start + _STEPS_AT_ONCE], state)
            scores.append(chunk)
        return np.concatenate(scores, axis=1)

    @cached_property
    def score_graph(self) -> InferenceFunction:
        return InferenceFunction(self.keras_model.score, [self.values_spec])

    @cached_property
    def _network_graph(self) -> InferenceFunction:
        return InferenceFunction(self.keras_model.call, [self.values_spec])

    @cached_property
    def _pool_graph(self) -> InferenceFunction:
        model = self.keras_model
        return InferenceFunction(
            lambda x: model.reservoir.pool(*model.prepare(x)), [self.values_spec]
        )


class Stream:
    """Carries the state, so that the chunks of a recording get the answers of the whole."""

    def __init__(self, predictor: SignalPredictor) -> None:
        self._predictor, self._state = predictor, predictor.initial_state(1)
        self.probabilities: np.ndarray | None = None  # of the latest chunk, if there are classes

    def feed(self, values: Any) -> Any:
        """Take [time, channels], with NaN for a missing value, and answer each of those steps."""
        predictor, width = self._predictor, len(self._predictor.channels)
        try:
            if hasattr(values, "keys"):  # a DataFrame, one of its rows or a dict
                values = _select_channels(values, predictor.channels)
            chunk = np.array(values, float)
            if chunk.ndim < 2:  # one step, or the steps of one channel
                chunk = chunk.reshape(-1, chunk.size if width > 1 and chunk.size else width)
            if chunk.shape[1:] != (width,) or np.isinf(chunk).any():
                raise ValueError(f"its shape is {chunk.shape}, or a value is infinite")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot read the chunk: {error!s:.200}. Give numbers [time, {width}] for the "
                f"channels {predictor.channels!r:.200}."
            ) from error
        answers = np.zeros((0, predictor.keras_model.design.outputs))
        if len(chunk):
            with model_device_scope(predictor.keras_model):
                scores, self._state = predictor.step_graph(chunk[None], self._state)
                answers = predictor.keras_model.finish(scores[0]).numpy()
        self.probabilities = answers if predictor.labels else None
        return predictor.choose(answers)


def _select_channels(values: Any, channels: list[str]) -> Any:
    """By name, unless the channels or the keys have only numbers for names."""
    keys = list(map(str, values.keys()))
    if all(map(str.isdecimal, channels)) or all(map(str.isdecimal, keys)):
        return values
    return np.column_stack([values[name] for name in channels])


def pad(sequences: Sequence[np.ndarray]) -> np.ndarray:
    batch = np.full((len(sequences), max(map(len, sequences)), sequences[0].shape[1]), np.nan)
    for row, values in zip(batch, sequences, strict=True):
        row[: len(values)] = values
    return batch


def _map_batches(function: Any, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
    return map_by_length(lambda x: np.asarray(function(pad(x))), sequences, _STEPS_AT_ONCE)
