"""The compiled training and evaluation steps, for any `tf.distribute` strategy."""

import math
from collections.abc import Iterable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.cells.dropout import as_replica
from keras_seq.layers import engine
from keras_seq.layers.placement import on_gpu
from keras_seq.training.batches import Batch, Batches, Loss
from keras_seq.training.job import Taken
from keras_seq.training.memory import check_fits
from keras_seq.training.passes import between, each, forward, weighted_loss
from keras_seq.training.replicas import Replicas
from keras_seq.training.settings import Settings
from keras_seq.training.soap import Soap
from keras_seq.training.team import Team


def signature(example: Batch, fixed_length: bool) -> Batch:
    """One trace for all batches. A trace for each shape would make results depend on history."""

    def spec(values: Tensor, timed: bool) -> tf.TensorSpec:
        shape = list(values.shape)
        if timed and not fixed_length:
            shape[1] = None
        return tf.TensorSpec(shape, values.dtype)

    per_step = example.weights.ndim == 2
    timed = Batch(inputs=True, targets=per_step, weights=per_step, fresh=False, mask=True)
    fields = zip(example, timed, strict=True)
    return Batch(*(each(partial(spec, timed=flag), nest) for nest, flag in fields))


class Stepper:
    def __init__(self, model: keras.Model, loss: Loss, data: Batches, settings: Settings) -> None:
        self.model = model
        self.loss = loss
        self.steps_per_epoch = data.steps_per_epoch
        self._data = data
        self._settings = settings
        self._overlapping = data.overlapping
        example = data.batch(0)[0]
        self._replicas = Replicas(len(example.fresh))
        specs = [signature(batch, data.fixed_length) for batch in self._replicas.split(example)]
        with engine.switched(internal=True):  # for the shapes alone
            start = traced(lambda batch: forward(model, batch, None, training=False)[1])
            found = start.get_concrete_function(specs[0]).structured_outputs
        rows = len(example.fresh)
        self._blank = [np.zeros((rows, x.shape[-1]), x.dtype.as_numpy_dtype) for x in found]
        steps = tf.nest.flatten(example.inputs)[0].shape[1]
        state_bytes = sum(state.nbytes for state in self._blank) * steps // self._replicas.count
        check_fits(model, state_bytes, settings.recompute)

        self.optimizer = Soap(
            settings.learning_rate,
            rotate=settings.optimizer == "soap",
            bfloat16=settings.bfloat16,
            weight_decay=settings.weight_decay,
        )
        self._learned = model.trainable_variables
        vectors = [x for x in self._learned if len(x.shape) < 2 or x.name == "bias"]
        self.optimizer.exclude_from_weight_decay(var_list=vectors)
        self.optimizer.build(self._learned)

        # On a CPU, XLA takes seconds to compile and gains little. It cannot update a strategy's
        # variables.
        compiles = on_gpu() and not tf.distribute.has_strategy()
        self._apply = traced(self._update, jit_compile=True) if compiles else self._update
        self.refresh = traced(self.optimizer.refresh)
        self._forward = traced(self._measure, reduce_retracing=True)
        self.states = self._blank
        scalars = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.float32)
        mode = engine.mode.get()._replace(recompute=settings.recompute, bfloat16=settings.bfloat16)
        self._mode = mode._asdict() | {"internal": True}
        self.graph = traced(self._train).get_concrete_function(
            specs, each(tf.TensorSpec.from_tensor, self._states), *scalars
        )

    @property
    def variables(self) -> list[keras.Variable]:
        """All that a step reads and writes, the generators of dropout masks included."""
        return [*self.model.variables, *self.optimizer.variables]

    @property
    def states(self) -> list[np.ndarray]:
        """The whole batch's carried states. Between checkpoints, each replica keeps its own."""
        return [state.numpy() for state in self._replicas.joined(self._states)]

    @states.setter
    def states(self, states: list[np.ndarray]) -> None:
        self._states = self._replicas.split(states)

    def take(self, step: int, rate: float, team: Team) -> Taken:
        batch, advance = self._data.batch(step)
        loss, norm, norms = self.train(batch, advance, rate)
        if math.isfinite(float(loss) + float(norm)) and self.optimizer.refresh_due(step + 1):
            self.refresh()
            team.align(self.variables)
        return Taken(float(loss), float(np.sum(batch.weights)), norms.numpy())

    def publish(self) -> None:
        """The steps change the model itself."""

    def arguments(self, batch: Batch, advance: int, rate: float) -> Nest:
        """What `graph` takes."""
        scalars = tf.constant(advance, tf.int32), tf.constant(rate, tf.float32)
        return self._replicas.split(batch), self._states, *scalars

    def train(self, batch: Batch, advance: int, rate: float) -> Nest:
        """Take a step. Returns the loss, the global gradient norm and each weight's."""
        self._states, *found = self.graph(*self.arguments(batch, advance, rate))
        return found

    def evaluate(self, batches: Iterable[Batch]) -> float | None:
        """The mean loss, with the state carried from each batch to the next."""
        total = weight = 0.0
        states = each(tf.constant, self._blank)  # the first batch's rows are all fresh
        for batch in batches:
            losses, weights, states = self._forward(each(tf.constant, batch), states)
            total, weight = total + float(losses), weight + float(weights)
        return total / weight if weight else None

    def _measure(self, batch: Batch, states: list[Tensor] | None) -> Nest:
        with engine.switched(internal=True):
            outputs, _, after = forward(self.model, batch, states, training=False)
        return *weighted_loss(self.loss, batch, outputs), after

    def _train(self, batches: list[Batch], states: Nest, advance: Tensor, rate: Tensor) -> Nest:
        self.optimizer.learning_rate.assign(rate)
        local = list(zip(batches, states, strict=True))
        results = self._replicas.run(self._replica_step, local, advance)
        return [after for after, *_ in results], *results[0][1:]

    def _replica_step(self, rows: tuple[Batch, list[Tensor]], advance: Tensor) -> Nest:
        # Here, because a strategy traces each replica in a thread of its own.
        number = tf.distribute.get_replica_context().replica_id_in_sync_group
        with engine.switched(**self._mode), as_replica(number, self._replicas.count):
            return self._learn(*rows, advance)

    def _learn(self, batch: Batch, states: list[Tensor], advance: Tensor) -> Nest:
        context = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            outputs, before, after = forward(self.model, batch, states, training=True)
            total, weight = weighted_loss(self.loss, batch, outputs)
            penalty = sum(tf.cast(term, "float32") for term in self.model.losses)
            with tape.stop_recording():
                weight = context.all_reduce("SUM", weight)
            loss = tf.math.divide_no_nan(total, weight)
            objective = loss + penalty / context.num_replicas_in_sync
        sources = [variable.value for variable in self._learned]
        gradients = tape.gradient(objective, sources, unconnected_gradients="zero")
        # Dense, and of a known shape: a product over an unknown length loses that.
        gradients = [tf.ensure_shape(x, y.shape) for x, y in zip(gradients, sources, strict=True)]
        loss, *gradients = context.all_reduce("SUM", [loss, *gradients])
        if self._overlapping:
            with tf.control_dependencies(gradients):
                after = self._advanced(batch, before, advance)
        # The update must not change a weight that the passes above are still to read.
        with tf.control_dependencies(after):
            norms = self._apply(gradients)
        return after, loss, tf.norm(norms), norms

    def _advanced(self, batch: Batch, states: list[Tensor], advance: Tensor) -> list[Tensor]:
        """The states where the next window starts, which lies inside this one."""
        inputs, mask = between((batch.inputs, batch.mask), 0, tf.maximum(advance, 1))
        after = forward(self.model, batch._replace(inputs=inputs, mask=mask), states, True)[2]
        return [tf.where(advance > 0, new, old) for new, old in zip(after, states, strict=True)]

    def _update(self, gradients: list[Tensor]) -> Tensor:
        norms = tf.stack([tf.cast(tf.nn.l2_loss(x), "float32") for x in gradients])
        norms = tf.sqrt(2 * norms)
        scale = tf.minimum(1.0, self._settings.clip_norm / tf.norm(norms))
        self.optimizer.apply([x * tf.cast(scale, x.dtype) for x in gradients], self._learned)
        return norms
