"""The model on raw times and values, as the predictor and the SavedModel run it."""

import math

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.export import padding
from keras_seq.export.inference import InferenceFunction
from keras_seq.export.signatures import Signature, make_zero_state_signature, with_assertions
from keras_seq.tasks.irregular.model import IrregularModel
from keras_seq.tasks.irregular.scaling import Scaling

COVERAGE = 0.9
_LOOKS_PADDED = (
    "A series ends as if TensorFlow Serving had padded it. Call predict_padded, with the number "
    "of rows in each series as lengths."
)


class Graphs:
    """A state is float64: whether there has been a row, its time, and the cell's states."""

    def __init__(self, model: IrregularModel) -> None:
        self._model = model
        self.scaling = Scaling(**model.design.scaling)
        self.state_size = 2 + sum(model.recurrent.cell.state_size)
        series = self._make_specs(None, None)
        self.encode = tf_function(self._encode, series)
        self.compiled_filter = tf_function(self._filter, series)
        self.filter = InferenceFunction(self._filter, series)
        self.propagate = InferenceFunction(
            self._propagate, [self._state_spec, self._make_specs(None)[0]]
        )

    @property
    def _state_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, self.state_size], tf.float64, "state")

    def _make_specs(self, *shape: None) -> list[tf.TensorSpec]:
        return [
            tf.TensorSpec(shape, tf.float64, "times"),
            tf.TensorSpec([*shape, len(self.scaling.knees)], tf.float64, "values"),
            tf.TensorSpec([*shape, len(self.scaling.categories)], tf.string, "labels"),
        ]

    def _encode(self, times: Tensor, values: Tensor, labels: Tensor) -> Tensor:
        previous = tf.pad(times[:, :-1], [[0, 0], [1, 0]], constant_values=math.nan)
        return self.scaling.encode(previous, times, values, labels)

    def _filter(self, times: Tensor, values: Tensor, labels: Tensor) -> list[Tensor]:
        """At each row of sorted series, the scaled mean and log-variance, and the state after."""
        return self._split_outputs(self._model(self._encode(times, values, labels)), times)

    def _split_outputs(self, outputs: Tensor, times: Tensor) -> list[Tensor]:
        mean, log_variance, *states = self._model.split(outputs)
        header = tf.stack([tf.ones_like(times), times], axis=-1)
        state = tf.concat([header, *(tf.cast(x, "float64") for x in states)], -1)
        return [mean, log_variance, state]

    def advance(self, state: Tensor, times: Tensor, values: Tensor, labels: Tensor) -> list[Tensor]:
        """As `filter`, for one more row of each series."""
        previous = tf.where(state[:, 0] > 0, state[:, 1], math.nan)
        inputs = self.scaling.encode(previous, times, values, labels)[:, None]
        sizes = self._model.recurrent.cell.state_size
        states = tf.split(tf.cast(state[:, 2:], "float32"), sizes, 1)
        return self._split_outputs(self._model(inputs, states=states)[:, 0], times)

    def _propagate(self, state: Tensor, times: Tensor) -> list[Tensor]:
        """The scaled mean and log-variance of each state, once it has evolved to its time."""
        count = tf.size(times)
        nothing = tf.fill([count, len(self.scaling.knees)], tf.constant(math.nan, tf.float64))
        unlabelled = tf.fill([count, len(self.scaling.categories)], "")
        return self.advance(state, times, nothing, unlabelled)[:2]

    # The SavedModel. A model without categorical covariates takes no labels.

    def signatures(self) -> dict[str, Signature]:
        num_inputs = 3 if self.scaling.categories else 2
        at = tf.TensorSpec([None, None], tf.float64, "at")
        times, values, *labels = self._make_specs(None, None)[:num_inputs]
        with_lengths = [at, times, values, padding.LENGTHS_SPEC, *labels]
        return {
            "predict": (self.predict, [at, times, values, *labels]),
            "predict_padded": (self.predict_padded, with_lengths),
            "initial_state": make_zero_state_signature(self.state_size),
            "step": (self.step, [self._state_spec, *self._make_specs(None)[:num_inputs]]),
            "columns": (self.columns, []),
        }

    def predict(
        self, at: Tensor, times: Tensor, values: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """At each time in `at`, from the strictly earlier rows, which may come in any order."""
        labels, observed = _find_observed(values, labels)
        padded = padding.has_server_padding(times, values, labels)[:, None] & observed[:, -1:]
        at = with_assertions(at, _LOOKS_PADDED, ~padded)
        return self._predict_unpadded(at, times, values, labels)

    def predict_padded(
        self, at: Tensor, times: Tensor, values: Tensor, lengths: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """As `predict`, from the first `lengths` rows of each series."""
        labels, _ = _find_observed(values, labels)
        lengths = padding.assert_valid_lengths(lengths, [times, values, labels], min_length=0)
        values = padding.fill_padding(values, lengths, math.nan)
        return self._predict_unpadded(at, times, values, padding.fill_padding(labels, lengths, ""))

    def _predict_unpadded(
        self, at: Tensor, times: Tensor, values: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        _, observed = _find_observed(values, labels)
        finite = tf.math.is_finite(at), tf.math.is_finite(times) | ~observed
        rule = "Times must be finite, and values finite or NaN."
        at = with_assertions(at, rule, *finite, ~tf.math.is_inf(values))
        # Empty rows go last. One is added, so that there is a row even with no observations.
        one_row = [[0, 0], [0, 1], [0, 0]]
        times = tf.pad(tf.where(observed, times, math.inf), one_row[:2], constant_values=math.inf)
        order = tf.argsort(times, stable=True)
        values, labels = tf.pad(values, one_row), tf.pad(labels, one_row, constant_values="")
        times, values, labels = (tf.gather(x, order, batch_dims=1) for x in (times, values, labels))
        states = self.filter(tf.where(times < math.inf, times, math.nan), values, labels)[2]
        states = tf.pad(states, [[0, 0], [1, 0], [0, 0]])
        states = tf.gather(states, tf.searchsorted(times, at), batch_dims=1)
        outputs = self.propagate(tf.reshape(states, [-1, self.state_size]), tf.reshape(at, [-1]))
        shape = [*tf.unstack(tf.shape(at)), outputs[0].shape[-1]]
        mean, log_variance = (tf.reshape(x, shape) for x in outputs)
        return self.scaling.restore(mean, log_variance, COVERAGE)

    def step(
        self, state: Tensor, times: Tensor, values: Tensor, labels: Tensor = None
    ) -> dict[str, Tensor]:
        """Predict each row's time, and then take its values. With none, the state stays."""
        labels, observed = _find_observed(values, labels)
        rules = tf.math.is_finite(times), (state[:, 0] == 0) | (times >= state[:, 1])
        rule = "Times must be finite and never go back, and values finite or NaN."
        times = with_assertions(times, rule, *rules, ~tf.math.is_inf(values))
        mean, log_variance, after = self.advance(state, times, values, labels)
        state = tf.where(observed[:, None], after, state)
        return self.scaling.restore(mean, log_variance, COVERAGE) | {"state": state}

    def columns(self) -> dict[str, Tensor]:
        """The names along the last axis of the outputs, of `values` and of `labels`."""
        schema = self._model.design.schema
        names = {"targets": schema["targets"], "values": schema["targets"] + schema["covariates"]}
        names["labels"] = schema["categorical"]
        return {name: tf.constant(listed, tf.string) for name, listed in names.items()}


def _find_observed(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The labels, with no columns if None, and whether each row has any value or label."""
    labels = tf.as_string(values[..., :0]) if labels is None else labels
    return labels, tf.reduce_any(tf.concat([~tf.math.is_nan(values), labels != ""], -1), -1)
