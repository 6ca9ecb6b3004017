"""The loop over the timesteps of one block."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._compat import xla_dynamic_update_slice
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.tf_utils import map_structure


class BlockLoop:
    """A loop over a block of fixed size, of which the first `count` timesteps are real.

    It runs the whole block and discards the rest, because with a variable trip count a GPU would
    synchronize with the host at every timestep.
    """

    def __init__(self, series: dict[str, Tensor], count: Tensor) -> None:
        self._rows, self._size = tf.shape(series["inputs"])[0], series["inputs"].shape[1]
        self._count = count

    def make_stack(self, width: int, dtype: tf.DType | str, axis: int = 0) -> Tensor:
        """Zeros to collect a value per timestep in, with time along `axis`."""
        leading = (self._rows, self._size) if axis else (self._size, self._rows)
        return tf.zeros((*leading, width), dtype)

    def run(self, body: Callable[..., Nest], state: Nest, reverse: bool = False) -> Nest:
        """Run `state = body(time, *state)` for each step."""

        def step(iteration: Tensor, state: Nest) -> Nest:
            next_state = body(self._size - 1 - iteration if reverse else iteration, *state)
            return iteration + 1, map_structure(
                lambda new, old: tf.ensure_shape(new, old.shape), next_state, state
            )

        return tf.while_loop(lambda iteration, _: iteration < self._size, step, (0, state))[1]

    def select(self, time: Tensor, inside: Nest, outside: Nest) -> Nest:
        """`inside` at one of the first `count` timesteps, and `outside` after them."""
        return map_structure(lambda x, y: tf.where(time < self._count, x, y), inside, outside)


def read_timestep(stacks: Nest, time: Tensor, axis: int) -> Nest:
    return map_structure(lambda stack: tf.gather(stack, time, axis=axis), stacks)


def write_timestep(stacks: Nest, values: Nest, time: Tensor, axis: int) -> Nest:
    """Return `stacks` with `values` at `time`. XLA writes them in place."""
    corner = tf.stack([0, time, 0] if axis else [time, 0, 0])
    return map_structure(
        lambda stack, new: xla_dynamic_update_slice(stack, tf.expand_dims(new, axis), corner),
        stacks,
        values,
    )
