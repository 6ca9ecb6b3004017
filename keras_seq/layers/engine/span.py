"""The loop over the steps of one block."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._compat import xla_dynamic_update_slice
from keras_seq._types import Nest, Tensor

each = tf.nest.map_structure


class Span:
    """The first `count` steps of a block.

    The loop runs the whole block and discards the steps past `count`, because a GPU copies a trip
    count that varies to the host at every step.
    """

    def __init__(self, series: dict[str, Tensor], count: Tensor) -> None:
        self._rows, self._size = tf.shape(series["inputs"])[0], series["inputs"].shape[1]
        self._count = count

    def zeros(self, width: int, dtype: tf.DType, axis: int = 0) -> Tensor:
        """An empty stack, with time along `axis`."""
        lead = (self._rows, self._size) if axis else (self._size, self._rows)
        return tf.zeros((*lead, width), dtype)

    def loop(self, body: Callable[..., Nest], state: Nest, reverse: bool = False) -> Nest:
        """Run `state = body(time, *state)` for each step."""

        def step(done: Tensor, state: Nest) -> Nest:
            after = body(self._size - 1 - done if reverse else done, *state)
            return done + 1, each(lambda new, old: tf.ensure_shape(new, old.shape), after, state)

        return tf.while_loop(lambda done, _: done < self._size, step, (0, state))[1]

    def chosen(self, time: Tensor, inside: Nest, outside: Nest) -> Nest:
        """`inside` at a step of the span, and `outside` at one past it."""
        return each(lambda x, y: tf.where(time < self._count, x, y), inside, outside)


def at(stacks: Nest, time: Tensor, axis: int) -> Nest:
    return each(lambda stack: tf.gather(stack, time, axis=axis), stacks)


def written(stacks: Nest, values: Nest, time: Tensor, axis: int) -> Nest:
    """`stacks` with `values` at `time`, which XLA writes in place."""
    corner = tf.stack([0, time, 0] if axis else [time, 0, 0])
    return each(
        lambda stack, new: xla_dynamic_update_slice(stack, tf.expand_dims(new, axis), corner),
        stacks,
        values,
    )
