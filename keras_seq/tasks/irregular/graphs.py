"""The model on raw times and values, as the predictor and the SavedModel run it."""

import math

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.runs import padding
from keras_seq.runs.exporter import Endpoint, guarded, zero_state
from keras_seq.runs.inference import Inference
from keras_seq.tasks.irregular.model import IrregularModel
from keras_seq.tasks.irregular.scaling import Scaling

COVERAGE = 0.9
_PADDED = (
    "A series ends as if TensorFlow Serving had padded it. Call predict_padded, with the number "
    "of rows in each series as lengths."
)


class Graphs:
    """A state is float64: whether there has been a row, its time, and the cell's states."""

    def __init__(self, model: IrregularModel) -> None:
        self._model = model
        self.scaling = Scaling(**model.design.scaling)
        self.state_size = 2 + sum(model.recurrent.cell.state_size)
        series = self._specs(None, None)
        self.rows = traced(self._rows, series)
        self.compiled_track = traced(self._track, series)
        self.track = Inference(self._track, series)
        self.ahead = Inference(self._ahead, [self._state_spec, self._specs(None)[0]])

    @property
    def _state_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.state_size], tf.float64, "state")

    def _specs(self, *shape: None) -> list[tf.TensorSpec]:
        return [
            tf.TensorSpec(shape, tf.float64, "times"),
            tf.TensorSpec([*shape, len(self.scaling.knees)], tf.float64, "values"),
            tf.TensorSpec([*shape, len(self.scaling.categories)], tf.string, "labels"),
        ]

    def _rows(self, times: Tensor, values: Tensor, labels: Tensor) -> Tensor:
        previous = tf.pad(times[:, :-1], [[0, 0], [1, 0]], constant_values=math.nan)
        return self.scaling.rows(previous, times, values, labels)

    def _track(self, times: Tensor, values: Tensor, labels: Tensor) -> list[Tensor]:
        """At each row of sorted series, the scaled mean and log-variance, and the state after."""
        return self._outputs(self._model(self._rows(times, values, labels)), times)

    def _outputs(self, outputs: Tensor, times: Tensor) -> list[Tensor]:
        mean, log_variance, *states = self._model.split(outputs)
        clock = tf.stack([tf.ones_like(times), times], axis=-1)
        return [
            mean,
            log_variance,
            tf.concat([clock, *(tf.cast(x, "float64") for x in states)], -1),
        ]

    def advance(self, state: Tensor, times: Tensor, values: Tensor, labels: Tensor) -> list[Tensor]:
        previous = tf.where(state[:, 0] > 0, state[:, 1], math.nan)
        rows = self.scaling.rows(previous, times, values, labels)[:, None]
        states = tf.split(
            tf.cast(state[:, 2:], "float32"), self._model.recurrent.cell.state_size, 1
        )
        return self._outputs(self._model(rows, states=states)[:, 0], times)

    def _ahead(self, state: Tensor, times: Tensor) -> list[Tensor]:
        """The scaled mean and log-variance of each state, once it has flowed to its time."""
        rows = tf.size(times)
        nothing = tf.fill([rows, len(self.scaling.knees)], tf.constant(math.nan, tf.float64))
        unlabelled = tf.fill([rows, len(self.scaling.categories)], "")
        return self.advance(state, times, nothing, unlabelled)[:2]

    # The SavedModel. A model without categorical covariates takes no labels.

    def endpoints(self) -> dict[str, Endpoint]:
        given = 3 if self.scaling.categories else 2
        asked = tf.TensorSpec([None, None], tf.float64, "at")
        times, values, *labels = self._specs(None, None)[:given]
        with_lengths = [asked, times, values, padding.LENGTHS, *labels]
        return {
            "predict": (self.predict, [asked, times, values, *labels]),
            "predict_padded": (self.predict_padded, with_lengths),
            "initial_state": zero_state(self.state_size),
            "step": (self.step, [self._state_spec, *self._specs(None)[:given]]),
            "columns": (self.columns, []),
        }

    def predict(
        self, at: Tensor, times: Tensor, values: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """At each time in `at`, from the strictly earlier rows, which may come in any order."""
        labels, measured = _measured(values, labels)
        padded = padding.ends_as_padded(times, values, labels)[:, None] & measured[:, -1:]
        return self._predicted(guarded(at, _PADDED, ~padded), times, values, labels)

    def predict_padded(
        self, at: Tensor, times: Tensor, values: Tensor, lengths: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """As `predict`, from the first `lengths` rows of each series."""
        labels, _ = _measured(values, labels)
        lengths = padding.checked_lengths(lengths, [times, values, labels], least=0)
        values = padding.filled(values, lengths, math.nan)
        return self._predicted(at, times, values, padding.filled(labels, lengths, ""))

    def _predicted(
        self, at: Tensor, times: Tensor, values: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        _, measured = _measured(values, labels)
        finite = tf.math.is_finite(at), tf.math.is_finite(times) | ~measured
        at = _checked(at, finite, values, "Times must be finite, and values finite or NaN.")
        # Empty rows go last. One is added, so that there is a row even with no observations.
        more = [[0, 0], [0, 1], [0, 0]]
        times = tf.pad(tf.where(measured, times, math.inf), more[:2], constant_values=math.inf)
        order = tf.argsort(times, stable=True)
        values, labels = tf.pad(values, more), tf.pad(labels, more, constant_values="")
        times, values, labels = (tf.gather(x, order, batch_dims=1) for x in (times, values, labels))
        states = self.track(tf.where(times < math.inf, times, math.nan), values, labels)[2]
        states = tf.pad(states, [[0, 0], [1, 0], [0, 0]])
        states = tf.gather(states, tf.searchsorted(times, at), batch_dims=1)
        found = self.ahead(tf.reshape(states, [-1, self.state_size]), tf.reshape(at, [-1]))
        shape = [*tf.unstack(tf.shape(at)), found[0].shape[-1]]
        mean, log_variance = (tf.reshape(x, shape) for x in found)
        return self.scaling.restored(mean, log_variance, COVERAGE)

    def step(
        self, state: Tensor, times: Tensor, values: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """Predict each row's time, and then take its values. With none, the state stays."""
        labels, measured = _measured(values, labels)
        rules = tf.math.is_finite(times), (state[:, 0] == 0) | (times >= state[:, 1])
        rule = "Times must be finite and never go back, and values finite or NaN."
        times = _checked(times, rules, values, rule)
        mean, log_variance, after = self.advance(state, times, values, labels)
        state = tf.where(measured[:, None], after, state)
        return self.scaling.restored(mean, log_variance, COVERAGE) | {"state": state}

    def columns(self) -> dict[str, Tensor]:
        """The names along the last axis of the outputs, of `values` and of `labels`."""
        schema = self._model.design.schema
        names = {"targets": schema["targets"], "values": schema["targets"] + schema["covariates"]}
        names["labels"] = schema["categorical"]
        return {name: tf.constant(listed, tf.string) for name, listed in names.items()}


def _measured(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The labels, made up if there are none, and whether each row has anything."""
    labels = tf.as_string(values[..., :0]) if labels is None else labels
    return labels, tf.reduce_any(tf.concat([~tf.math.is_nan(values), labels != ""], -1), -1)


def _checked(result: Tensor, rules: tuple[Tensor, ...], values: Tensor, message: str) -> Tensor:
    return guarded(result, message, *rules, ~tf.math.is_inf(values))
