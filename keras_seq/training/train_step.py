"""The compiled training and evaluation steps, for any `tf.distribute` strategy."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers import engine
from keras_seq.layers.engine import on_gpu
from keras_seq.training.batches import Batch, Batches, Loss
from keras_seq.training.forward_pass import (
    forward,
    loss_weights,
    map_tensors,
    slice_time,
    weighted_loss,
)
from keras_seq.training.job import StepResult
from keras_seq.training.loss_scale import LossScale, uses_float16
from keras_seq.training.memory import check_fits
from keras_seq.training.optimizers import Optimizers
from keras_seq.training.replicas import Replicas, separate_seeds
from keras_seq.training.settings import Settings
from keras_seq.training.workers import Workers

# Takes a batch, its mean loss, the model's outputs and their `loss_weights`.
OnBatch = Callable[[Batch, float, Tensor, Tensor], None]


class BackwardPass(NamedTuple):
    loss: Tensor
    gradients: list[Tensor]  # None for a weight that the loss does not depend on
    outputs: Nest
    before: list[Tensor]  # the states that the batch started from
    after: list[Tensor]


def batch_signature(example: Batch, fixed_length: bool) -> Batch:
    """One signature for all batches. With a trace per shape, results would depend on history."""

    def spec(values: Tensor, has_time_axis: bool) -> tf.TensorSpec:
        shape = list(values.shape)
        if has_time_axis and not fixed_length:
            shape[1] = None
        return tf.TensorSpec(shape, values.dtype)

    per_timestep = example.weights.ndim == 2
    has_time_axis = Batch(
        inputs=True,
        targets=per_timestep,
        weights=per_timestep,
        fresh=False,
        mask=True,
        sample_weight=per_timestep,
    )
    fields = zip(example, has_time_axis, strict=True)
    return Batch(*(map_tensors(partial(spec, has_time_axis=flag), nest) for nest, flag in fields))


class TrainStep:
    def __init__(
        self,
        model: keras.Model,
        loss: Loss,
        data: Batches,
        settings: Settings,
        on_batch: OnBatch | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.steps_per_epoch = data.steps_per_epoch
        self._data = data
        self._on_batch = on_batch
        self._overlapping = data.overlapping
        example = data.batch(0)[0]
        self._replicas = Replicas(len(example.fresh))
        specs = [
            batch_signature(batch, data.fixed_length) for batch in self._replicas.split(example)
        ]
        with engine.override_mode(internal=True):  # only the shapes are needed
            initial_states = tf_function(
                lambda batch: forward(model, batch, None, training=False)[1]
            )
            states = initial_states.get_concrete_function(specs[0]).structured_outputs
        rows = len(example.fresh)
        self._zero_states = [np.zeros((rows, x.shape[-1]), x.dtype.as_numpy_dtype) for x in states]
        length = tf.nest.flatten(example.inputs)[0].shape[1]
        state_bytes = sum(state.nbytes for state in self._zero_states) * length
        check_fits(model, state_bytes // self._replicas.count, settings.recompute)

        self._sources = [variable.value for variable in model.trainable_variables]
        self._optimizers = Optimizers(model.trainable_variables, settings, rows)
        self.optimizer = self._optimizers.soap
        self._loss_scale = LossScale() if uses_float16(model) else None

        # On a CPU, XLA takes seconds to compile and gains little. It cannot update a strategy's
        # variables.
        use_xla = on_gpu() and not tf.distribute.has_strategy()
        update = self._optimizers.clip_and_apply
        self._apply = tf_function(update, jit_compile=True) if use_xla else update
        if self._loss_scale:
            self._apply = partial(self._loss_scale.apply_if_finite, self._apply)
        self.refresh = tf_function(self.optimizer.refresh)
        self._evaluate_graph = tf_function(self._evaluate_batch, reduce_retracing=True)
        self.states = self._zero_states
        scalars = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.float32)
        mode = engine.mode.get()._replace(recompute=settings.recompute, bfloat16=settings.bfloat16)
        self._mode = mode._asdict() | {"internal": True}
        self.graph = tf_function(self._train).get_concrete_function(
            specs, map_tensors(tf.TensorSpec.from_tensor, self._states), *scalars
        )

    @property
    def variables(self) -> list[keras.Variable]:
        """Every variable that a step uses, including the dropout seeds."""
        loss_scale = [self._loss_scale.exponent] if self._loss_scale else []
        return [*self.model.variables, *self._optimizers.variables, *loss_scale]

    @property
    def states(self) -> list[np.ndarray]:
        """The whole batch's carried states. Between checkpoints, each replica keeps its own."""
        return [state.numpy() for state in self._replicas.gather(self._states)]

    @states.setter
    def states(self, states: list[np.ndarray]) -> None:
        self._states = self._replicas.split(states)

    def run_step(self, step: int, learning_rate: float, workers: Workers) -> StepResult:
        batch, advance = self._data.batch(step)
        loss, norm, norms, *observed = self.train(batch, advance, learning_rate)
        if self._on_batch:
            self._on_batch(batch, float(loss), *observed)
        if math.isfinite(float(loss) + float(norm)) and self.optimizer.is_refresh_due(step + 1):
            self.refresh()
            workers.broadcast_variables(self.variables)
        return StepResult(float(loss), float(np.sum(batch.weights)), norms.numpy())

    def sync_model_weights(self) -> None:
        """Nothing to do: the steps update the model itself."""

    def arguments(self, batch: Batch, advance: int, learning_rate: float) -> Nest:
        """The arguments of `graph` for one step."""
        scalars = tf.constant(advance, tf.int32), tf.constant(learning_rate, tf.float32)
        return self._replicas.split(batch), self._states, *scalars

    def train(self, batch: Batch, advance: int, learning_rate: float) -> Nest:
        """Take a step. Returns the loss, the global gradient norm and each weight's."""
        arguments = self.arguments(batch, advance, learning_rate)
        while True:
            self._states, loss, norm, *rest = self.graph(*arguments)
            # Scaled gradients that overflow update nothing, so the step can be taken again.
            scale = self._loss_scale
            if not (scale and math.isfinite(loss) and math.isnan(norm) and scale.halve()):
                return loss, norm, *rest

    def evaluate(self, batches: Iterable[Batch], on_batch: OnBatch | None = None) -> float | None:
        """The mean loss, with the state carried from each batch to the next."""
        total = weight = 0.0
        states = None
        for batch in batches:
            if states is None or batch.fresh.all():  # the batch size may have changed
                states = [
                    tf.zeros((len(batch.fresh), x.shape[1]), x.dtype) for x in self._zero_states
                ]
            losses, weights, states, *observed = self._evaluate_graph(
                map_tensors(tf.constant, batch), states, bool(on_batch)
            )
            if on_batch:
                on_batch(batch, float(losses) / (float(weights) or 1), *observed)
            total, weight = total + float(losses), weight + float(weights)
        return total / weight if weight else None

    def _evaluate_batch(self, batch: Batch, states: list[Tensor] | None, observe: bool) -> Nest:
        with engine.override_mode(internal=True):
            outputs, _, after = forward(self.model, batch, states, training=False)
        observed = [outputs, loss_weights(batch, outputs)] if observe else []
        return *weighted_loss(self.loss, batch, outputs), after, *observed

    def _train(
        self, batches: list[Batch], states: Nest, advance: Tensor, learning_rate: Tensor
    ) -> Nest:
        self.optimizer.learning_rate.assign(learning_rate)
        local = list(zip(batches, states, strict=True))
        results = self._replicas.run(self._replica_step, local, advance)
        return [after for after, *_ in results], *results[0][1:]

    def _replica_step(self, local: tuple[Batch, list[Tensor]], advance: Tensor) -> Nest:
        # Set the mode here, because a strategy traces each replica in its own thread.
        with engine.override_mode(**self._mode), separate_seeds(self.model):
            return self._compute_and_apply_gradients(*local, advance)

    def _compute_and_apply_gradients(
        self, batch: Batch, states: list[Tensor], advance: Tensor
    ) -> Nest:
        context = tf.distribute.get_replica_context()
        loss, gradients, outputs, before, after = self._compute_gradients(batch, states)
        # Make them dense, and restore the static shape that an unknown length loses.
        gradients = [
            tf.zeros(y.shape, y.dtype) if x is None else tf.ensure_shape(x, y.shape)
            for x, y in zip(gradients, self._sources, strict=True)
        ]
        loss, *gradients = context.all_reduce("SUM", [loss, *gradients])
        if self._overlapping:
            with tf.control_dependencies(gradients):
                after = self._advance_states(batch, before, advance)
        # The update must not change a weight before the passes above have read it.
        with tf.control_dependencies(after):
            norms = self._apply(gradients)
        observed = [outputs, loss_weights(batch, outputs)] if self._on_batch else []
        return after, loss, tf.norm(norms), norms, *(context.all_gather(x, 0) for x in observed)

    def _compute_gradients(self, batch: Batch, states: list[Tensor]) -> BackwardPass:
        return self._differentiate(self.model, batch, states, [])

    def _differentiate(
        self, network: Callable[..., Nest], batch: Batch, states: list[Tensor], inputs: list[Tensor]
    ) -> BackwardPass:
        """The gradients are for the trainable weights, and then `inputs`, times any loss scale."""
        context = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs, before, after = forward(network, batch, states, training=True)
            total, weight = weighted_loss(self.loss, batch, outputs)
            penalty = sum(tf.cast(term, "float32") for term in self.model.losses)
            with tape.stop_recording():
                weight = context.all_reduce("SUM", weight)
            loss = tf.math.divide_no_nan(total, weight)
            objective = loss + penalty / context.num_replicas_in_sync
        scale = self._loss_scale.get_factor() if self._loss_scale else None
        gradients = tape.gradient(objective, [*self._sources, *inputs], scale)
        return BackwardPass(loss, gradients, outputs, before, after)

    def _advance_states(self, batch: Batch, states: list[Tensor], advance: Tensor) -> list[Tensor]:
        """The states where the next window starts, which lies inside this one."""
        inputs, mask = slice_time((batch.inputs, batch.mask), 0, tf.maximum(advance, 1))
        after = forward(self.model, batch._replace(inputs=inputs, mask=mask), states, True)[2]
        return [tf.where(advance > 0, new, old) for new, old in zip(after, states, strict=True)]
