"""A layer's forward and backward pass as cuDNN's two ops, with what leads into and out of them.

cuDNN takes only rows that are padded at the end. A masked step leaves the state alone, so moving
each row's live steps to the front turns any mask into such padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.cells.base import Cell
from keras_seq.cells.elman import ElmanCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.layers.engine.looping import dense_gradients
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating

MODES: dict[str, tuple[Any, Any]] = {
    "lstm": (LSTMCell, keras.activations.tanh),
    "gru": (GRUCell, keras.activations.tanh),
    "rnn_tanh": (ElmanCell, keras.activations.tanh),
    "rnn_relu": (ElmanCell, keras.activations.relu),
}


def rnn_mode(cell: Cell) -> str | None:
    """cuDNN's name for the cell's step."""
    own = type(cell), getattr(cell, "activation", None)
    return next((mode for mode, step in MODES.items() if step == own), None)


class _Inputs(NamedTuple):
    """The op's inputs that have gradients, by its names and in the order of its gradients."""

    input: Tensor
    input_h: Tensor
    input_c: Tensor
    params: Tensor


class CudnnPass:
    def __init__(self, recurrence: Recurrence, specs: Operands, learned: Sequence[int]) -> None:
        self._recurrence = recurrence
        self._learned = learned
        self._mode = rnn_mode(recurrence.cell)
        # The weights' type under mixed precision too: the op has one type, for the states as well.
        self._dtype = recurrence.cell.variable_dtype

    def forward(self, operands: Operands, keep: bool) -> tuple[list[Tensor], list[Tensor]]:
        """Return [outputs, *carry], and what `backward` needs if `keep`."""
        lengths = _lengths(operands.series)
        made = tf.raw_ops.CudnnRNNV3(
            **self._inputs(operands)._asdict(), **self._settings(lengths), is_training=keep
        )
        return self._results(operands, lengths, *made[:3]), list(made) if keep else []

    def backward(self, operands: Operands, kept: list[Tensor], d_results: list[Tensor]) -> Nest:
        """Return the gradients of the learned weights, the floating series and the first carry."""
        *made, reserve_space, host_reserved = kept
        lengths = _lengths(operands.series)
        weights = [operands.weights[index] for index in self._learned]
        sources = [weights, floating(operands.series), operands.carry]
        # A tape tells tensors apart by identity, and one tensor may be given as two states.
        sources = tf.nest.map_structure(tf.identity, sources)
        own = dict(zip(self._learned, sources[0], strict=True))
        operands = operands._replace(
            weights=[own.get(index, weight) for index, weight in enumerate(operands.weights)],
            series=operands.series | sources[1],
            carry=sources[2],
        )

        with tf.GradientTape() as tape:
            tape.watch([made, operands.carry])
            results = self._results(operands, lengths, *made)
        d_made, d_passed = dense_gradients(tape, results, [made, operands.carry], d_results)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            inputs = self._inputs(operands)
        names = "output", "output_h", "output_c"
        d_inputs = tf.raw_ops.CudnnRNNBackpropV3(
            **inputs._asdict(),
            **self._settings(lengths),
            **dict(zip(names, made, strict=True)),
            **{f"{name}_backprop": x for name, x in zip(names, d_made, strict=True)},
            reserve_space=reserve_space,
            host_reserved=host_reserved,
        )
        d_weights, d_series, d_carry = dense_gradients(tape, list(inputs), sources, list(d_inputs))
        return [d_weights, d_series, tf.nest.map_structure(tf.add, d_carry, d_passed)]

    def _settings(self, lengths: Tensor) -> dict[str, Any]:
        return {
            # An empty row runs one step, whose results are dropped.
            "sequence_lengths": tf.maximum(_not_empty(lengths, axes=1), 1),
            "rnn_mode": self._mode,
            # Time-major, TensorFlow would reuse an unpadded batch's descriptor for a padded one.
            "time_major": False,
        }

    def _inputs(self, operands: Operands) -> _Inputs:
        weights, dropout, series, carry = operands
        inputs, mask = series["inputs"], series.get("mask")
        if mask is not None:
            # Padding may hold anything, NaN too, and so may its gradient from cuDNN.
            live = mask if self._recurrence.form.tokens else mask[..., None]
            inputs = tf.where(live, inputs, tf.zeros((), inputs.dtype))
            inputs = tf.gather(inputs, _live_first(mask), batch_dims=1)
        if self._recurrence.form.tokens:
            inputs = keras.ops.take(tf.eye(weights[-1].shape[0], dtype=self._dtype), inputs, axis=0)
        else:
            inputs = tf.cast(inputs, self._dtype)
            inputs = inputs * dropout[0][:, None] if dropout else inputs
        h = _not_empty(carry[0], axes=1)[:, None]
        lstm = self._mode == "lstm"
        c = _not_empty(carry[1], axes=1)[:, None] if lstm else tf.zeros((), self._dtype)
        return _Inputs(_not_empty(inputs, axes=2), h, c, self._params(weights))

    def _params(self, weights: list[Tensor]) -> Tensor:
        """The input matrices, the recurrent ones, and the biases of each, gate by gate."""
        own = {x.name: value for x, value in zip(self._recurrence.variables, weights, strict=False)}
        kernel, recurrent = own["kernel"], own["recurrent_kernel"]
        zeros = tf.zeros(recurrent.shape[1], self._dtype)
        biases = [zeros, own.get("bias", zeros)]
        if self._mode == "gru" and "bias" in own:
            biases = tf.unstack(own["bias"])
        if self._recurrence.form.tokens:  # the table holds the input's bias
            kernel, biases = weights[-1], [zeros, biases[1] if self._mode == "gru" else zeros]
        parts = [tf.transpose(kernel), tf.transpose(recurrent), *biases]
        if self._mode == "gru":  # cuDNN has the reset gate first
            parts = [gate for z, r, h in (tf.split(x, 3) for x in parts) for gate in (r, z, h)]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0)

    def _results(
        self, operands: Operands, lengths: Tensor, outputs: Tensor, *states: Tensor
    ) -> list[Tensor]:
        """What `plain.run` gives, from what the op gave."""
        cell, form = self._recurrence.cell, self._recurrence.form
        carry, mask = operands.carry, operands.series.get("mask")
        rows, steps = tf.unstack(tf.shape(operands.series["inputs"])[:2])
        zero = tf.zeros((), self._dtype)
        last = [state[:rows, 0] for state in states[: cell.state_count]]
        last += last[:1] * form.holds
        started = lengths[:, None] > 0
        last = [tf.where(started, new, old) for new, old in zip(last, carry, strict=True)]
        if form.holds and form.zero_masked and mask is not None:
            last[-1] = tf.where(tf.reduce_all(mask[:, -1:], 1, keepdims=True), last[-1], zero)
        if not form.emits:
            return last
        outputs = tf.slice(outputs, [0, 0, 0], [rows, steps, cell.units])
        if mask is not None:
            seen = tf.cumsum(tf.cast(mask, tf.int64), axis=1)
            outputs = tf.gather(outputs, tf.maximum(seen - 1, 0), batch_dims=1)
            if form.zero_masked:
                outputs = tf.where(mask[..., None], outputs, zero)
            else:
                outputs = tf.where(seen[..., None] > 0, outputs, carry[-1][:, None])
        return [tf.cast(outputs, cell.compute_dtype), *last]


def _lengths(series: dict[str, Tensor]) -> Tensor:
    if "mask" in series:
        return tf.reduce_sum(tf.cast(series["mask"], tf.int32), axis=1)
    shape = tf.shape(series["inputs"])
    return tf.fill(shape[:1], shape[1])


def _live_first(mask: Tensor) -> Tensor:
    """Each row's steps in a stable order, with the live ones first."""
    steps = tf.shape(mask)[1]
    # In int64, since TensorFlow does most int32 arithmetic on the host.
    keys = tf.range(tf.cast(steps, tf.int64), 0, -1) - tf.cast(~mask, tf.int64) * 2**32
    return tf.math.top_k(keys, steps).indices


def _not_empty(values: Tensor, axes: int) -> Tensor:
    """cuDNN needs a row and a step. With nothing to add, the op passes its input on uncopied."""
    shape, rest = tf.shape(values), values.shape[axes:]
    paddings = [[0, tf.maximum(1 - shape[axis], 0)] for axis in range(axes)] + [[0, 0]] * len(rest)
    return tf.ensure_shape(tf.pad(values, paddings), [None] * axes + list(rest))
