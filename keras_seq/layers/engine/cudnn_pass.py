"""A layer's forward and backward pass as cuDNN's two ops.

cuDNN accepts only right-padded rows. A masked timestep leaves the state unchanged, so moving each
row's unmasked timesteps to the front turns any mask into right padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.elman import ElmanCell, SimpleRNNCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.tf_utils import dense_gradients, map_structure

MODES: dict[str, tuple[Any, Any]] = {
    "lstm": (LSTMCell, keras.activations.tanh),
    "gru": (GRUCell, keras.activations.tanh),
    "rnn_tanh": (ElmanCell, keras.activations.tanh),
    "rnn_relu": (ElmanCell, keras.activations.relu),
}


def rnn_mode(cell: Cell) -> str | None:
    """cuDNN's name for the cell, or None if it has no such cell."""
    gate = getattr(cell, "recurrent_activation", keras.activations.sigmoid)
    if gate is not keras.activations.sigmoid or not getattr(cell, "reset_after", True):
        return None
    if getattr(cell, "feedback", None) == "direct":
        return None
    cell_class = ElmanCell if type(cell) is SimpleRNNCell else type(cell)
    key = cell_class, getattr(cell, "activation", None)
    return next((mode for mode, step in MODES.items() if step == key), None)


class _OpInputs(NamedTuple):
    """The op's differentiable inputs, under its names and in the order of its gradients."""

    input: Tensor
    input_h: Tensor
    input_c: Tensor
    params: Tensor


class CudnnPass:
    def __init__(self, recurrence: Recurrence, specs: Operands, trainable: Sequence[int]) -> None:
        self._recurrence = recurrence
        self._trainable = trainable
        self._mode = rnn_mode(recurrence.cell)
        # Even under mixed precision: the op has one dtype, and the states need full precision.
        self._dtype = recurrence.cell.variable_dtype

    def forward(self, operands: Operands, save: bool) -> tuple[list[Tensor], list[Tensor]]:
        """Return [outputs, *carry], and what `backward` needs if `save`."""
        lengths = _sequence_lengths(operands.series)
        op_outputs = tf.raw_ops.CudnnRNNV3(
            **self._prepare_inputs(operands)._asdict(),
            **self._op_attributes(lengths),
            is_training=save,
        )
        results = self._convert_outputs(operands, lengths, *op_outputs[:3])
        return results, list(op_outputs) if save else []

    def backward(self, operands: Operands, saved: list[Tensor], d_results: list[Tensor]) -> Nest:
        """Return the gradients of `operands.get_sources(trainable)`."""
        *op_outputs, reserve_space, host_reserved = saved
        lengths = _sequence_lengths(operands.series)
        # A tape tells tensors apart by identity, and one tensor may be given as two states.
        sources = map_structure(tf.identity, operands.get_sources(self._trainable))
        operands = operands.with_sources(self._trainable, sources)

        with tf.GradientTape() as tape:
            tape.watch(watched := [op_outputs, operands.carry])
            results = self._convert_outputs(operands, lengths, *op_outputs)
        # An empty row's carry bypasses the op.
        d_op_outputs, d_bypass = dense_gradients(tape, results, watched, d_results)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            inputs = self._prepare_inputs(operands)
        names = "output", "output_h", "output_c"
        d_inputs = tf.raw_ops.CudnnRNNBackpropV3(
            **inputs._asdict(),
            **self._op_attributes(lengths),
            **dict(zip(names, op_outputs, strict=True)),
            **{f"{name}_backprop": x for name, x in zip(names, d_op_outputs, strict=True)},
            reserve_space=reserve_space,
            host_reserved=host_reserved,
        )
        d_weights, d_series, d_carry = dense_gradients(tape, list(inputs), sources, list(d_inputs))
        return [d_weights, d_series, map_structure(tf.add, d_carry, d_bypass)]

    def _op_attributes(self, lengths: Tensor) -> dict[str, Any]:
        return {
            # An empty row runs one step, whose results are dropped.
            "sequence_lengths": tf.maximum(_pad_if_empty(lengths, axes=1), 1),
            "rnn_mode": self._mode,
            # If time-major, TensorFlow would reuse an unpadded batch's descriptor for a padded one.
            "time_major": False,
        }

    def _prepare_inputs(self, operands: Operands) -> _OpInputs:
        weights, dropout, series, carry = operands
        inputs, mask = series["inputs"], series.get("mask")
        if mask is not None:
            # Padding may hold anything, NaN too, and so may its gradient from cuDNN.
            unmasked = mask if self._recurrence.config.token_inputs else mask[..., None]
            inputs = tf.where(unmasked, inputs, tf.zeros((), inputs.dtype))
            inputs = tf.gather(inputs, _unmasked_first(mask), batch_dims=1)
        if self._recurrence.config.token_inputs:
            inputs = keras.ops.take(tf.eye(weights[-1].shape[0], dtype=self._dtype), inputs, axis=0)
        else:
            inputs = tf.cast(inputs, self._dtype)
            inputs = inputs * dropout[0][:, None] if dropout else inputs
        h = _pad_if_empty(carry[0], axes=1)[:, None]
        lstm = self._mode == "lstm"
        c = _pad_if_empty(carry[1], axes=1)[:, None] if lstm else tf.zeros((), self._dtype)
        return _OpInputs(_pad_if_empty(inputs, axes=2), h, c, self._flatten_weights(weights))

    def _flatten_weights(self, weights: list[Tensor]) -> Tensor:
        """cuDNN's layout: the input kernels, the recurrent kernels, then both sets of biases."""
        by_name = {
            x.name: value for x, value in zip(self._recurrence.variables, weights, strict=False)
        }
        kernel, recurrent = by_name["kernel"], by_name["recurrent_kernel"]
        zeros = tf.zeros(recurrent.shape[1], self._dtype)
        biases = [zeros, by_name.get("bias", zeros)]
        if self._mode == "gru" and "bias" in by_name:
            biases = tf.unstack(by_name["bias"])
        if self._recurrence.config.token_inputs:  # the table holds the input's bias
            kernel, biases = weights[-1], [zeros, biases[1] if self._mode == "gru" else zeros]
        parts = [tf.transpose(kernel), tf.transpose(recurrent), *biases]
        if self._mode == "gru":  # cuDNN has the reset gate first
            parts = [gate for z, r, h in (tf.split(x, 3) for x in parts) for gate in (r, z, h)]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0)

    def _convert_outputs(
        self, operands: Operands, lengths: Tensor, outputs: Tensor, *states: Tensor
    ) -> list[Tensor]:
        """Convert the op's outputs to the results of `plain.run`."""
        cell, config = self._recurrence.cell, self._recurrence.config
        carry, mask = operands.carry, operands.series.get("mask")
        rows, steps = tf.unstack(tf.shape(operands.series["inputs"])[:2])
        zero = tf.zeros((), self._dtype)
        last = [state[:rows, 0] for state in states[: cell.state_count]]
        if config.carries_output:
            last.append(last[0])
        started = lengths[:, None] > 0
        last = [tf.where(started, new, old) for new, old in zip(last, carry, strict=True)]
        if config.carries_output and config.zero_output_for_mask and mask is not None:
            last[-1] = tf.where(tf.reduce_all(mask[:, -1:], 1, keepdims=True), last[-1], zero)
        if not config.return_sequences:
            return last
        outputs = tf.slice(outputs, [0, 0, 0], [rows, steps, cell.units])
        if mask is not None:
            unmasked_count = tf.cumsum(tf.cast(mask, tf.int64), axis=1)
            outputs = tf.gather(outputs, tf.maximum(unmasked_count - 1, 0), batch_dims=1)
            if config.zero_output_for_mask:
                outputs = tf.where(mask[..., None], outputs, zero)
            else:
                outputs = tf.where(unmasked_count[..., None] > 0, outputs, carry[-1][:, None])
        return [tf.cast(outputs, cell.compute_dtype), *last]


def _sequence_lengths(series: dict[str, Tensor]) -> Tensor:
    if "mask" in series:
        return tf.reduce_sum(tf.cast(series["mask"], tf.int32), axis=1)
    shape = tf.shape(series["inputs"])
    return tf.fill(shape[:1], shape[1])


def _unmasked_first(mask: Tensor) -> Tensor:
    """The indices that move each row's unmasked timesteps to the front, in order."""
    steps = tf.shape(mask)[1]
    # In int64, since TensorFlow does most int32 arithmetic on the host.
    keys = tf.range(tf.cast(steps, tf.int64), 0, -1) - tf.cast(~mask, tf.int64) * 2**32
    return tf.math.top_k(keys, steps).indices


def _pad_if_empty(values: Tensor, axes: int) -> Tensor:
    """cuDNN needs at least one row and one timestep. Other inputs pass without a copy."""
    shape, rest = tf.shape(values), values.shape[axes:]
    paddings = [[0, tf.maximum(1 - shape[axis], 0)] for axis in range(axes)] + [[0, 0]] * len(rest)
    return tf.ensure_shape(tf.pad(values, paddings), [None] * axes + list(rest))
