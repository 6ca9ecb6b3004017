"""Fits a ridge readout in closed form. Each step adds a batch to the normal equations."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.errors import DivergedError
from keras_seq.layers import engine
from keras_seq.layers.normal_equations import NormalEquations, Solution
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.training.batches import Batch, Batches
from keras_seq.training.bucketing import BucketSampler
from keras_seq.training.forward_pass import forward, map_tensors
from keras_seq.training.job import StepResult
from keras_seq.training.train_step import batch_signature
from keras_seq.training.workers import Workers


class RidgeLearner:
    """Fits `readout` to the outputs of `model.features`, which stays fixed.

    Under a strategy, every worker adds whole batches on its first device, so all solve the same
    equations.
    """

    def __init__(
        self,
        model: keras.Model,
        readout: RidgeReadout,
        data: Batches,
        validation: Callable[[], Iterable[Batch]] | None,
        ridge: float | None,
    ) -> None:
        assert not data.overlapping, "only gradients need overlapping windows"
        self.model, self.variables = model, model.variables
        self.steps_per_epoch = data.steps_per_epoch
        self._readout, self._data, self._validation, self._ridge = readout, data, validation, ridge
        self._equations = NormalEquations(*readout.kernel.shape)
        self._solution: Solution | None = None  # None until solved for the current equations

        example = data.batch(0)[0]
        spec = batch_signature(example, data.fixed_length)
        with engine.override_mode(plain=True):  # only the shapes are needed, and it traces faster
            initial_states = tf_function(lambda batch: self._compute_features(batch, None)[1])
            states = initial_states.get_concrete_function(spec).structured_outputs
        self._states = [tf.zeros((len(example.fresh), x.shape[-1]), x.dtype) for x in states]
        state_specs = map_tensors(tf.TensorSpec.from_tensor, self._states)
        self._features_graph = tf_function(self._compute_features).get_concrete_function(
            spec, state_specs
        )

    @property
    def states(self) -> list[np.ndarray]:
        ridge = np.array(self._readout.ridge or 0.0)  # so that a finished run need not solve again
        return [*(state.numpy() for state in self._states), ridge, *self._equations.state]

    @states.setter
    def states(self, states: list[np.ndarray]) -> None:
        count = len(self._states)
        self._states = map_tensors(tf.constant, states[:count])
        self._readout.ridge, self._equations.state = float(states[count]), states[count + 1 :]

    def run_step(self, step: int, learning_rate: float, workers: Workers) -> StepResult:
        batch = self._data.batch(step)[0]
        features, self._states = self._features_graph(map_tensors(tf.constant, batch), self._states)
        _add_batch(self._equations, features, batch)
        self._solution = None
        return StepResult(None, float(np.sum(batch.weights)), np.zeros(0))

    def sync_model_weights(self) -> None:
        if self._solution is None and self._equations.rows:
            validation = self._validation_equations if self._ridge is None else None
            self._solution = self._equations.solve(self._ridge, validation)
            self._readout.assign(self._solution)

    def validate(self) -> float | None:
        """The solved readout's mean squared error on the validation data."""
        validation = self._validation_equations
        if validation and validation.rows and self._solution:
            return validation.error(self._solution)
        return None

    @cached_property
    def _validation_equations(self) -> NormalEquations | None:
        """Computed once, since the features never change."""
        if not self._validation:
            return None
        equations, states = NormalEquations(*self._readout.kernel.shape), None
        graph = tf_function(self._compute_features, reduce_retracing=True)
        for batch in self._validation():
            if batch.fresh.all():  # it may have a different number of rows
                states = None
            features, states = graph(map_tensors(tf.constant, batch), states)
            _add_batch(equations, features, batch)
        return equations

    def _compute_features(self, batch: Batch, states: list[Tensor] | None) -> Nest:
        features, _, after = forward(self.model.features, batch, states, training=False)
        return features, after


class SinglePassSampler(BucketSampler):
    """Marks the rows that are repeated to fill the last batch, so that each can count once.

    A repeated row gets the negative index of the same row.
    """

    def _draw_epoch(self, epoch: int) -> np.ndarray:
        order = super()._draw_epoch(epoch)
        rows, first_positions = np.unique(order, return_index=True)
        marked = order - len(rows)
        marked.flat[first_positions] = rows
        return marked


def iterate_epoch(data: Batches) -> Iterator[Batch]:
    return (data.batch(step)[0] for step in range(data.steps_per_epoch))


def to_logit_targets(truth: np.ndarray, several: bool = False) -> np.ndarray:
    """Scale [rows, classes] targets of 0 and 1, so that the fitted scores act as logits.

    The scale changes neither λ nor any predicted label. It is the starting point of calibration,
    and stays as it is if there is no validation data.
    """
    scale = 8.0 if several else 4.5 * np.log(max(2, truth.shape[1]))
    return (scale * (truth - 0.5)).astype(np.float32)


def _add_batch(equations: NormalEquations, features: Tensor, batch: Batch) -> None:
    weights = np.ravel(batch.weights)
    rows = np.reshape(features, (len(weights), -1))
    if not np.isfinite(rows).all(axis=1)[weights > 0].all():
        raise DivergedError(
            "The recurrent state is not finite, so no readout can be fitted to it. In "
            "cell_options, lower spectral_radius, or set a bounded activation such as tanh."
        )
    equations.add(rows, np.reshape(batch.targets, (len(weights), -1)), weights)
