"""Learns a readout in closed form: a step adds a batch to the normal equations."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.errors import DivergedError
from keras_seq.layers import engine
from keras_seq.layers.normal_equations import NormalEquations, Solution
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.training.batches import Batch, Batches
from keras_seq.training.grouping import Shuffled
from keras_seq.training.job import Taken
from keras_seq.training.passes import each, forward
from keras_seq.training.stepper import signature
from keras_seq.training.team import Team


class RidgeLearner:
    """`model.features(inputs, training)` gives the input of `readout`, which alone learns.

    Under a strategy, every worker adds whole batches on its first device, and so solves the same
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
        assert not data.overlapping, "without gradients there is nothing to look back for"
        self.model, self.variables = model, model.variables
        self.steps_per_epoch = data.steps_per_epoch
        self._readout, self._data, self._validation, self._ridge = readout, data, validation, ridge
        self._equations = NormalEquations(*readout.kernel.shape)
        self._solution: Solution | None = None  # of the equations as they are

        example = data.batch(0)[0]
        spec = signature(example, data.fixed_length)
        with engine.switched(plain=True):  # for the shapes alone, and quicker to trace
            start = traced(lambda batch: self._pass(batch, None)[1])
            found = start.get_concrete_function(spec).structured_outputs
        self._carried = [tf.zeros((len(example.fresh), x.shape[-1]), x.dtype) for x in found]
        carried = each(tf.TensorSpec.from_tensor, self._carried)
        self._features = traced(self._pass).get_concrete_function(spec, carried)

    @property
    def states(self) -> list[np.ndarray]:
        ridge = np.array(self._readout.ridge or 0.0)  # a finished run that resumes solves nothing
        return [*(state.numpy() for state in self._carried), ridge, *self._equations.state]

    @states.setter
    def states(self, states: list[np.ndarray]) -> None:
        count = len(self._carried)
        self._carried = each(tf.constant, states[:count])
        self._readout.ridge, self._equations.state = float(states[count]), states[count + 1 :]

    def take(self, step: int, rate: float, team: Team) -> Taken:
        batch = self._data.batch(step)[0]
        features, self._carried = self._features(each(tf.constant, batch), self._carried)
        _add(self._equations, features, batch)
        self._solution = None
        return Taken(None, float(np.sum(batch.weights)), np.zeros(0))

    def publish(self) -> None:
        if self._solution is None and self._equations.rows:
            held = self._held_out if self._ridge is None else None
            self._solution = self._equations.solve(self._ridge, held)
            self._readout.assign(self._solution)

    def validate(self) -> float | None:
        """The published readout's mean squared error."""
        held = self._held_out
        return held.error(self._solution) if held and held.rows and self._solution else None

    @cached_property
    def _held_out(self) -> NormalEquations | None:
        """Summed once, since the features never change."""
        if not self._validation:
            return None
        equations, states = NormalEquations(*self._readout.kernel.shape), None
        graph = traced(self._pass, reduce_retracing=True)
        for batch in self._validation():
            if batch.fresh.all():  # so that its number of rows is free
                states = None
            features, states = graph(each(tf.constant, batch), states)
            _add(equations, features, batch)
        return equations

    def _pass(self, batch: Batch, states: list[Tensor] | None) -> Nest:
        features, _, after = forward(self.model.features, batch, states, training=False)
        return features, after


class EachOnce(Shuffled):
    """A row that only fills the last batch has a negative number, which indexes the same row."""

    def _drawn(self, epoch: int) -> np.ndarray:
        order = super()._drawn(epoch)
        rows, firsts = np.unique(order, return_index=True)
        marked = order - len(rows)
        marked.flat[firsts] = rows
        return marked


def one_pass(data: Batches) -> Iterator[Batch]:
    return (data.batch(step)[0] for step in range(data.steps_per_epoch))


def as_logits(truth: np.ndarray, several: bool = False) -> np.ndarray:
    """Targets for [rows, classes] of 0 and 1, at a scale where the fitted scores act as logits.

    The scale changes neither λ nor any label. Calibration starts from it, and without validation
    data it stands.
    """
    scale = 8.0 if several else 4.5 * np.log(max(2, truth.shape[1]))
    return (scale * (truth - 0.5)).astype(np.float32)


def _add(equations: NormalEquations, features: Tensor, batch: Batch) -> None:
    weights = np.ravel(batch.weights)
    rows = np.reshape(features, (len(weights), -1))
    if not np.isfinite(rows).all(axis=1)[weights > 0].all():
        raise DivergedError(
            "The recurrent state is not finite, so no readout can be fitted to it. In "
            "cell_options, lower spectral_radius, or set a bounded activation such as tanh."
        )
    equations.add(rows, np.reshape(batch.targets, (len(weights), -1)), weights)
