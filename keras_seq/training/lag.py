"""Measures the norm of dL(t) / dh(t - k) against the lag k, for a causal model."""

from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.training.batches import Batch, Loss
from keras_seq.training.forward_pass import forward, map_tensors, slice_time, weighted_loss

_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


def measure_gradient_by_lag(model: keras.Model, loss: Loss, batch: Batch) -> dict[int, float]:
    """The gradient's norm by lag, for the loss at the last timestep, averaged over rows.

    h is the states of all layers together. The batch must have no padding, and the model must be
    able to process a sequence in chunks.
    """
    end = tf.nest.flatten(batch.inputs)[0].shape[1]
    lags = [lag for lag in reversed(_LAGS) if lag < end]
    batch = map_tensors(tf.constant, batch._replace(fresh=None, mask=None, sample_weight=None))
    states: list[Tensor] | None = None
    watched = []
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        for start, stop in pairwise([0, *(end - lag for lag in lags), end]):
            if states is not None:
                tape.watch(states)
                watched.append(states)
            inputs = slice_time(batch.inputs, start, stop)
            outputs, _, states = forward(model, batch._replace(inputs=inputs), states, False)
        last = batch._replace(weights=tf.ones_like(batch.weights))
        if last.weights.ndim == 2:
            targets, weights = slice_time((last.targets, last.weights), end - 1, end)
            last = last._replace(targets=targets, weights=weights)
        total, _ = weighted_loss(loss, last, outputs)
    gradients = tape.gradient(total, watched, unconnected_gradients="zero")
    norms = [np.linalg.norm(np.concatenate(x, axis=1, dtype=float), axis=1) for x in gradients]
    return {lag: float(norm.mean()) for lag, norm in sorted(zip(lags, norms, strict=True))}
