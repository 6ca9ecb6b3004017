"""A scan whose time in LiteRT is proportional to the length.

LiteRT copies every variable of a loop in each iteration, so one loop that collects all results
takes quadratic time. Here loops are nested, and each collects only the few blocks below it.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.tf_utils import map_structure

_BLOCK_SIZES = 32768, 1024, 32  # the timesteps in one iteration of each outer loop
_SHORT = 64  # up to this length, one loop is faster


def litert_scan(
    body: Callable[[Nest, Nest], tuple[Nest, Tensor]],
    carry: Nest,
    steps: Nest,
    result_spec: tf.TensorSpec,
    size: Tensor,
) -> tuple[Nest, Tensor]:
    """Like `scan`, forwards and with one result of [batch, width]."""
    carry_shapes = map_structure(lambda x: x.shape, carry)
    shapes = tf.TensorShape([]), carry_shapes, tf.TensorShape([None, *result_spec.shape])
    batch, width = tf.shape(carry[0])[0], result_spec.shape[1]

    def make_results(count: Tensor) -> Tensor:
        return tf.zeros((count, batch, width), result_spec.dtype)

    def run_step(time: Tensor, carry: Nest, results: Tensor) -> tuple[Tensor, Nest, Tensor]:
        carry, result = body(carry, map_structure(lambda values: tf.gather(values, time), steps))
        carry = map_structure(tf.ensure_shape, carry, carry_shapes)
        # The oldest result makes room, because a shape that changes slows the whole step down.
        return time + 1, carry, tf.concat([results[1:], tf.expand_dims(result, 0)], 0)

    def run_range(start: Tensor, stop: Tensor, carry: Nest, block_sizes: Sequence[int]) -> Nest:
        def is_unfinished(time: Tensor, *_: Nest) -> Tensor:
            return time < stop

        def run_block(time: Tensor, carry: Nest, results: Tensor) -> tuple[Tensor, Nest, Tensor]:
            end = tf.minimum(time + block_sizes[0], stop)
            carry, block = run_range(time, end, carry, block_sizes[1:])
            return end, carry, tf.concat([results, block], 0)

        iterate, count = (run_block, 0) if block_sizes else (run_step, stop - start)
        first = start, carry, make_results(count)
        return tf.while_loop(is_unfinished, iterate, first, shapes)[1:]

    # Starting a loop costs as much as several timesteps, so a short call starts only one.
    return tf.cond(
        size <= _SHORT,
        lambda: run_range(0, size, carry, ()),
        lambda: run_range(0, size, carry, _BLOCK_SIZES),
    )
