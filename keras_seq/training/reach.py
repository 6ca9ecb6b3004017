"""How far back a gradient reaches in any model, even one that reads in both directions or pools."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers import Recurrent, plain_loop
from keras_seq.training.batches import Batch, Batches, Loss
from keras_seq.training.passes import each, forward, weighted_loss

MOST_LAG = 64
_MOST_STEPS = 96  # of a row, so that the state has settled where the longest lag ends
_BATCHES = 8  # among which the longest is measured


class _Call(NamedTuple):
    layer: Recurrent
    inputs: Tensor  # [rows, time, features]
    outputs: Tensor


def gradient_left(model: keras.Model, loss: Loss, data: Batches) -> dict[int, float]:
    """The norm of dL/dh(t - k) over that of dL/dy(t), by the lag k, as a mean over rows.

    y and h are the output and the states of the first layer that reads forwards. Only the gradient
    that enters at a row's last step t is followed, since pooling and attention would otherwise
    hand every step one of its own. For a causal model of one layer, it is that of the loss at t.
    """
    batches = (data.batch(step)[0] for step in range(min(_BATCHES, data.steps_per_epoch)))
    batch = max(batches, key=lambda x: tf.nest.flatten(x.inputs)[0].shape[1])
    call, entering = _entering(model, loss, each(tf.constant, batch._replace(fresh=None)))
    entering = entering.reshape(len(entering), -1, entering.shape[-1])
    first = call.inputs.shape[1] - entering.shape[1]  # a layer may give its last output alone
    sizes = np.linalg.norm(entering[:, :_MOST_STEPS], axis=2)
    rows = np.flatnonzero((sizes > 0).any(axis=1))
    if not len(rows):
        return {}
    ends = sizes.shape[1] - 1 - (sizes[rows, ::-1] > 0).argmax(axis=1)
    directions = entering[rows, ends] / sizes[rows, ends, None]
    ends += first
    norms = _state_gradients(call.layer, tf.gather(call.inputs, rows), ends, directions)
    left = {
        lag: float(norms[ends[ends + 1 >= lag] + 1 - lag, np.flatnonzero(ends + 1 >= lag)].mean())
        for lag in range(1, min(MOST_LAG, ends.max() + 1) + 1)
    }
    return {lag: norm for lag, norm in left.items() if np.isfinite(norm)}


def _entering(model: keras.Model, loss: Loss, batch: Batch) -> tuple[_Call, np.ndarray]:
    """The layer's call, and the loss's gradient at its outputs."""
    tape = tf.GradientTape(watch_accessed_variables=False)
    with tape, plain_loop(), _first_call(model, tape) as calls:
        total, _ = weighted_loss(loss, batch, forward(model, batch, None, training=False)[0])
    found = tape.gradient(total, calls[0].outputs, unconnected_gradients="zero")
    return calls[0], np.asarray(tf.convert_to_tensor(found), float)


@contextmanager
def _first_call(model: keras.Model, tape: tf.GradientTape) -> Iterator[list[_Call]]:
    calls: list[_Call] = []

    def watched(layer: Recurrent, sequences: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        outputs = type(layer).call(layer, sequences, *args, **kwargs)
        if not calls:
            tape.watch(outputs)
            table = kwargs.get("embeddings")
            inputs = sequences if table is None else tf.gather(table, tf.cast(sequences, tf.int32))
            calls.append(_Call(layer, inputs, outputs))
        return outputs

    layers = [x for x in model._flatten_layers() if isinstance(x, Recurrent) and not x.go_backwards]
    for layer in layers:
        layer.__dict__["call"] = partial(watched, layer)  # past Keras's tracking of attributes
    try:
        yield calls
    finally:
        for layer in layers:
            del layer.__dict__["call"]


def _state_gradients(
    layer: Recurrent, inputs: Tensor, ends: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """[steps, rows]: the norm at the states that enter a step, of `directions` sent from `ends`."""
    states, entered, total = layer.get_initial_state(len(ends)), [], 0.0
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(states)
        for step in range(ends.max() + 1):
            entered.append([tf.identity(x) for x in states])  # or c's would take in h's gradient
            output, states = layer.step(inputs[:, step], entered[-1])
            if step in ends:
                sent = tf.cast(directions * (ends == step)[:, None], output.dtype)
                total += tf.reduce_sum(sent * output)
    gradients = tape.gradient(total, entered, unconnected_gradients="zero")
    joined = (np.concatenate(x, axis=1, dtype=float) for x in gradients)
    return np.array([np.linalg.norm(x, axis=1) for x in joined])
