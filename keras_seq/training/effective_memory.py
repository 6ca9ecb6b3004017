"""Measures how far back gradients flow, in any model: also a bidirectional or pooling one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq._types import Tensor
from keras_seq.layers import Recurrent, plain_loop
from keras_seq.training.batches import Batch, Batches, Loss
from keras_seq.training.forward_pass import forward, map_tensors, weighted_loss

MAX_LAG = 64
_MAX_LENGTH = 96  # longer than MAX_LAG, so that the state has warmed up at the longest lag
_CANDIDATE_BATCHES = 8  # the longest of these is measured


class _LayerCall(NamedTuple):
    layer: Recurrent
    inputs: Tensor  # [rows, time, features]
    outputs: Tensor


def measure_gradient_decay(model: keras.Model, loss: Loss, data: Batches) -> dict[int, float]:
    """For each lag k, the norm of dL/dh(t - k) divided by that of dL/dy(t), averaged over rows.

    y and h are the output and the states of the first forward recurrent layer, and t is a row's
    last timestep. Only the gradient at y(t) is followed, because pooling and attention give every
    earlier output a gradient too. For a causal model of one layer, this is the gradient of the loss
    at t. A model without such a layer gives nothing.
    """
    if not _list_forward_layers(model):
        return {}
    batches = (data.batch(step)[0] for step in range(min(_CANDIDATE_BATCHES, data.steps_per_epoch)))
    batch = max(batches, key=lambda x: tf.nest.flatten(x.inputs)[0].shape[1])
    call, output_gradient = _compute_output_gradient(
        model, loss, map_tensors(tf.constant, batch._replace(fresh=None))
    )
    output_gradient = output_gradient.reshape(len(output_gradient), -1, output_gradient.shape[-1])
    offset = call.inputs.shape[1] - output_gradient.shape[1]  # it may return only its last output
    output_norms = np.linalg.norm(output_gradient[:, :_MAX_LENGTH], axis=2)
    rows = np.flatnonzero((output_norms > 0).any(axis=1))
    if not len(rows):
        return {}
    ends = output_norms.shape[1] - 1 - (output_norms[rows, ::-1] > 0).argmax(axis=1)
    directions = output_gradient[rows, ends] / output_norms[rows, ends, None]
    ends += offset
    norms = _compute_state_gradient_norms(
        call.layer, tf.gather(call.inputs, rows), ends, directions
    )
    by_lag = {
        lag: float(norms[ends[ends + 1 >= lag] + 1 - lag, np.flatnonzero(ends + 1 >= lag)].mean())
        for lag in range(1, min(MAX_LAG, ends.max() + 1) + 1)
    }
    return {lag: norm for lag, norm in by_lag.items() if np.isfinite(norm)}


def _list_forward_layers(model: keras.Model) -> list[Recurrent]:
    return [x for x in all_layers(model) if isinstance(x, Recurrent) and not x.go_backwards]


def _compute_output_gradient(
    model: keras.Model, loss: Loss, batch: Batch
) -> tuple[_LayerCall, np.ndarray]:
    """The first forward layer's call, and the gradient of the loss at its outputs."""
    tape = tf.GradientTape(watch_accessed_variables=False)
    with tape, plain_loop(), _record_first_call(model, tape) as calls:
        total, _ = weighted_loss(loss, batch, forward(model, batch, None, training=False)[0])
    gradient = tape.gradient(total, calls[0].outputs, unconnected_gradients="zero")
    return calls[0], np.asarray(tf.convert_to_tensor(gradient), float)


@contextmanager
def _record_first_call(model: keras.Model, tape: tf.GradientTape) -> Iterator[list[_LayerCall]]:
    calls: list[_LayerCall] = []

    def recording_call(layer: Recurrent, sequences: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        outputs = type(layer).call(layer, sequences, *args, **kwargs)
        if not calls:
            tape.watch(outputs)
            table = kwargs.get("embeddings")
            inputs = sequences if table is None else tf.gather(table, tf.cast(sequences, tf.int32))
            calls.append(_LayerCall(layer, inputs, outputs))
        return outputs

    layers = _list_forward_layers(model)
    for layer in layers:
        layer.__dict__["call"] = partial(
            recording_call, layer
        )  # bypasses Keras's attribute tracking
    try:
        yield calls
    finally:
        for layer in layers:
            del layer.__dict__["call"]


def _compute_state_gradient_norms(
    layer: Recurrent, inputs: Tensor, ends: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """Back-propagate `directions` from each row's end. Return the norms as [time, rows]."""
    states, input_states, total = layer.get_initial_state(len(ends)), [], 0.0
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(states)
        for time in range(ends.max() + 1):
            # Copies, or else the gradient of an LSTM's c would include that of its h.
            input_states.append([tf.identity(x) for x in states])
            output, states = layer.step(inputs[:, time], input_states[-1])
            if time in ends:
                upstream = tf.cast(directions * (ends == time)[:, None], output.dtype)
                total += tf.reduce_sum(upstream * output)
    gradients = tape.gradient(total, input_states, unconnected_gradients="zero")
    concatenated = (np.concatenate(x, axis=1, dtype=float) for x in gradients)
    return np.array([np.linalg.norm(x, axis=1) for x in concatenated])
