"""Helpers for the `_padded` signatures, which take each row's length and ignore the padding.

TensorFlow Serving pads the requests of a batch with each tensor's first element, which looks like
data. Its REST API has no optional inputs, so the lengths need a signature of their own.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.export.checking import SignatureCaller
from keras_seq.export.signatures import with_assertions

Arrays: TypeAlias = dict[str, np.ndarray]

LENGTHS_SPEC = tf.TensorSpec([None], tf.int32, "lengths")


def assert_valid_lengths(
    lengths: Tensor, sequences: Nest, state: Nest = (), min_length: int = 1
) -> Tensor:
    """Return `lengths`, after asserting that they fit the [rows, time, ...] `sequences`."""
    rows = tf.size(lengths)
    conditions = [rows > 0, lengths >= min_length]
    conditions += [lengths <= tf.shape(x)[1] for x in tf.nest.flatten(sequences)]
    conditions += [tf.shape(x)[0] == rows for x in tf.nest.flatten([sequences, state])]
    message = f"Give each row of the inputs a length, from {min_length} to the row's size."
    return with_assertions(lengths, message, *conditions)


def fill_padding(values: Tensor, lengths: Tensor, fill_value: Any) -> Tensor:
    """Replace the padding of [rows, time, ...] `values` with `fill_value`."""
    mask = tf.sequence_mask(lengths, tf.shape(values)[1])
    mask = mask[(..., *[None] * (values.shape.rank - 2))]
    return tf.where(mask, values, tf.constant(fill_value, values.dtype))


def call_grouped_by_length(
    function: Callable[..., dict[str, Tensor]],
    sequences: Nest,
    lengths: Tensor,
    *state: Tensor,
    min_length: int = 1,
) -> dict[str, Tensor]:
    """Calls `function(sequences, *state)` on the rows of each length, without their padding.

    This is correct for any model, whether or not its layers support masking. An output with a
    time axis is padded with zeros. Give a `traced` function, or the export holds its graph twice.
    """
    distinct, groups = tf.unique(assert_valid_lengths(lengths, sequences, state, min_length))

    def run(group: Tensor) -> dict[str, Tensor]:
        rows = tf.where(groups == group)[:, 0]
        unpadded = tf.nest.map_structure(
            lambda x: tf.gather(x, rows)[:, : distinct[group]], sequences
        )
        return function(unpadded, *(tf.gather(x, rows) for x in state))

    def add(group: Tensor, before: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        return group + 1, {name: _pad_and_concat(before[name], x) for name, x in run(group).items()}

    first = run(0)
    shapes = tf.TensorShape([]), dict.fromkeys(first, tf.TensorShape(None))
    _, grouped = tf.while_loop(lambda group, _: group < tf.size(distinct), add, (1, first), shapes)
    positions = tf.math.invert_permutation(tf.argsort(groups, stable=True))
    return {x: tf.ensure_shape(tf.gather(y, positions), first[x].shape) for x, y in grouped.items()}


def _pad_and_concat(first: Tensor, second: Tensor) -> Tensor:
    """The rows of both, each padded to the larger size along every other axis."""
    sizes = tf.maximum(tf.shape(first), tf.shape(second))[1:]

    def pad(values: Tensor) -> Tensor:
        after = tf.concat([[0], sizes - tf.shape(values)[1:]], axis=0)
        paddings = tf.stack([tf.zeros_like(after), after], axis=1)
        return tf.pad(values, paddings, constant_values=tf.zeros((), values.dtype))

    return tf.concat([pad(first), pad(second)], axis=0)


def has_server_padding(*sequences: Tensor) -> Tensor:
    """Detect TensorFlow Serving's padding. Returns one boolean per row.

    It is true if the batch has several rows and this row's last timestep only repeats its first
    element, as does the first row of every request that the server has padded.
    """
    rows, time = tf.unstack(tf.shape(sequences[0])[:2])
    repeats = tf.fill([rows], (rows > 1) & (time > 1))
    for values in sequences:
        values = values if values.shape.rank == 3 else values[..., None]
        first, last = values[:, :1, :1], values[:, -1:]
        same = first == last
        if values.dtype.is_floating:
            same |= tf.math.is_nan(first) & tf.math.is_nan(last)
        repeats &= tf.reduce_all(same, axis=[1, 2])
    return repeats


def pad_like_server(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Pad every row as TensorFlow Serving would, to check an export."""
    size = max(map(len, rows)) + 2
    batch = np.empty((len(rows), size, *rows[0].shape[1:]), np.result_type(*rows))
    for target, row in zip(batch, rows, strict=True):
        target[: len(row)] = row
        target[len(row) :] = row.flat[:1]
    return batch


def make_padded_request(rows: Sequence[Arrays]) -> Arrays:
    """The inputs of a `_padded` signature, from each row's sequences by name."""
    lengths = np.array([len(next(iter(row.values()))) for row in rows])
    return {name: pad_like_server([x[name] for x in rows]) for name in rows[0]} | {
        "lengths": lengths
    }


def run_batched_streams(
    call: SignatureCaller, streams: Sequence[Sequence[Arrays]]
) -> list[list[Arrays]]:
    """Run all streams through `step_padded` together. Return each one's outputs, by chunk."""
    state = call("initial_state", batch_size=len(streams))["state"].copy()
    results: list[list[Arrays]] = [[] for _ in streams]
    for turn in range(max(map(len, streams)) + 1):
        # Every other stream starts a turn late, so that the lengths in a call differ.
        due = {
            row: stream[turn - row % 2]
            for row, stream in enumerate(streams)
            if 0 <= turn - row % 2 < len(stream)
        }
        if due:
            outputs = call(
                "step_padded", state=state[list(due)], **make_padded_request([*due.values()])
            )
            state[list(due)] = outputs["state"]
            for position, row in enumerate(due):
                results[row].append({name: values[[position]] for name, values in outputs.items()})
    return results
