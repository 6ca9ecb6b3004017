"""The parts of a `_padded` signature, which takes each row's length and ignores what follows it.

TensorFlow Serving pads the requests of a batch with each tensor's first element, which looks like
data. Its REST API has no optional inputs, so the lengths need a signature of their own.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.runs.checking import Call
from keras_seq.runs.exporter import guarded

Arrays: TypeAlias = dict[str, np.ndarray]

LENGTHS = tf.TensorSpec([None], tf.int32, "lengths")


def checked_lengths(lengths: Tensor, sequences: Nest, state: Nest = (), least: int = 1) -> Tensor:
    """`lengths`, once they fit `sequences`, which are [rows, time, ...], and `state`."""
    rows = tf.size(lengths)
    rules = [rows > 0, lengths >= least]
    rules += [lengths <= tf.shape(x)[1] for x in tf.nest.flatten(sequences)]
    rules += [tf.shape(x)[0] == rows for x in tf.nest.flatten([sequences, state])]
    rule = f"Give each row of the inputs a length, from {least} to the row's size."
    return guarded(lengths, rule, *rules)


def filled(values: Tensor, lengths: Tensor, filler: Any) -> Tensor:
    """[rows, time, ...], with `filler` past each row's length."""
    real = tf.sequence_mask(lengths, tf.shape(values)[1])
    real = real[(..., *[None] * (values.shape.rank - 2))]
    return tf.where(real, values, tf.constant(filler, values.dtype))


def by_length(
    function: Callable[..., dict[str, Tensor]],
    sequences: Nest,
    lengths: Tensor,
    *state: Tensor,
    least: int = 1,
) -> dict[str, Tensor]:
    """Calls `function(sequences, *state)` on the rows of each length, without their padding.

    That is right for any model, whether or not its layers heed a mask. An output with a time axis
    is padded with zeros. Give a `traced` function, or the export holds its graph twice.
    """
    distinct, groups = tf.unique(checked_lengths(lengths, sequences, state, least))

    def run(group: Tensor) -> dict[str, Tensor]:
        rows = tf.where(groups == group)[:, 0]
        cut = tf.nest.map_structure(lambda x: tf.gather(x, rows)[:, : distinct[group]], sequences)
        return function(cut, *(tf.gather(x, rows) for x in state))

    def add(group: Tensor, before: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        return group + 1, {name: _appended(before[name], x) for name, x in run(group).items()}

    first = run(0)
    shapes = tf.TensorShape([]), dict.fromkeys(first, tf.TensorShape(None))
    _, grouped = tf.while_loop(lambda group, _: group < tf.size(distinct), add, (1, first), shapes)
    places = tf.math.invert_permutation(tf.argsort(groups, stable=True))
    return {x: tf.ensure_shape(tf.gather(y, places), first[x].shape) for x, y in grouped.items()}


def _appended(first: Tensor, second: Tensor) -> Tensor:
    """The rows of both, each padded to the larger size along every other axis."""
    sizes = tf.maximum(tf.shape(first), tf.shape(second))[1:]

    def widened(values: Tensor) -> Tensor:
        after = tf.concat([[0], sizes - tf.shape(values)[1:]], axis=0)
        paddings = tf.stack([tf.zeros_like(after), after], axis=1)
        return tf.pad(values, paddings, constant_values=tf.zeros((), values.dtype))

    return tf.concat([widened(first), widened(second)], axis=0)


def ends_as_padded(*sequences: Tensor) -> Tensor:
    """[rows]: whether, in a batch of several, a row's last step only repeats its first element.

    That is so of the first row of every request that the server has padded.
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


def padded_rows(rows: Sequence[np.ndarray]) -> np.ndarray:
    """For an export's check: one batch, padded as by the server, with no row left unpadded."""
    size = max(map(len, rows)) + 2
    batch = np.empty((len(rows), size, *rows[0].shape[1:]), np.result_type(*rows))
    for target, row in zip(batch, rows, strict=True):
        target[: len(row)] = row
        target[len(row) :] = row.flat[:1]
    return batch


def padded_request(rows: Sequence[Arrays]) -> Arrays:
    """The inputs of a `_padded` signature, from each row's sequences by name."""
    lengths = np.array([len(next(iter(row.values()))) for row in rows])
    return {name: padded_rows([x[name] for x in rows]) for name in rows[0]} | {"lengths": lengths}


def stepped_together(call: Call, streams: Sequence[Sequence[Arrays]]) -> list[list[Arrays]]:
    """What `step_padded` gives for each piece of each stream, as a batch of one."""
    state = call("initial_state", batch_size=len(streams))["state"].copy()
    answers: list[list[Arrays]] = [[] for _ in streams]
    for turn in range(max(map(len, streams)) + 1):
        # Every other stream starts a turn late, so that the lengths in a call differ.
        due = {
            row: stream[turn - row % 2]
            for row, stream in enumerate(streams)
            if 0 <= turn - row % 2 < len(stream)
        }
        if due:
            found = call("step_padded", state=state[list(due)], **padded_request([*due.values()]))
            state[list(due)] = found["state"]
            for place, row in enumerate(due):
                answers[row].append({name: values[[place]] for name, values in found.items()})
    return answers
