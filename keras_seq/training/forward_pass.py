"""One pass of a model over a batch, with its carried state, and the batch's loss."""

import warnings
from collections.abc import Callable

import keras
import tensorflow as tf

from keras_seq._compat import get_mask, set_mask
from keras_seq._types import Nest, Tensor
from keras_seq.layers.carry import carry_states
from keras_seq.training.batches import Batch, Loss


def map_tensors(function: Callable[[Tensor], Tensor], nest: Nest) -> Nest:
    """`tf.nest.map_structure`, skipping None."""
    return tf.nest.map_structure(lambda x: None if x is None else function(x), nest)


def slice_time(nest: Nest, start: Tensor, stop: Tensor) -> Nest:
    """Slice each [rows, time, ...] tensor along time."""
    return map_tensors(lambda values: values[:, start:stop], nest)


def forward(
    model: keras.Model, batch: Batch, states: list[Tensor] | None, training: bool
) -> tuple[Nest, list[Tensor], list[Tensor]]:
    """Return the model's outputs, and the states that it started from and ended with."""

    def with_mask(values: Tensor) -> Tensor:
        values = tf.identity(values)
        set_mask(values, batch.mask)
        return values

    with carry_states(states, batch.fresh, batch.mask) as carry, warnings.catch_warnings():
        if batch.mask is not None:  # the carry restores a mask that a layer drops
            warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask attached")
        inputs = batch.inputs if batch.mask is None else map_tensors(with_mask, batch.inputs)
        outputs = model(inputs, training=training)
    return outputs, carry.before, carry.after


def loss_weights(batch: Batch, outputs: Nest) -> Tensor:
    """The batch's weights, set to zero where the model masks its outputs."""
    mask = get_mask(outputs)
    weights = tf.cast(batch.weights, "float32")
    return weights if mask is None else weights * tf.cast(mask, "float32")


def weighted_loss(loss: Loss, batch: Batch, outputs: Nest) -> tuple[Tensor, Tensor]:
    """The weighted sum of the losses, and the sum of the weights."""
    weights = loss_weights(batch, outputs)
    losses = tf.cast(loss(batch.targets, outputs), "float32")
    factors = weights if batch.sample_weight is None else weights * batch.sample_weight
    return tf.reduce_sum(tf.math.multiply_no_nan(losses, factors)), tf.reduce_sum(weights)
