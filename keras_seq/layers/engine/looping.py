"""A scan and gradients for TensorFlow, on any nest of tensors."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._types import Nest, Tensor


def scan(
    body: Callable[[Nest, Nest], tuple[Nest, Nest]],
    carry: Nest,
    steps: Nest,
    like: Nest,
    size: Tensor,
    reverse: bool = False,
) -> tuple[Nest, Nest]:
    """Run `body(carry, step) -> (carry, result)` on `size` steps.

    Returns the last carry and the stacked results. `like` has the
    structure, shapes and types of one result.
    """
    each = tf.nest.map_structure

    def empty(example: Tensor) -> tf.TensorArray:
        return tf.TensorArray(example.dtype, size, element_shape=example.shape)

    def loop(done: Tensor, carry: Nest, stacks: Nest) -> tuple[Tensor, Nest, Nest]:
        time = size - 1 - done if reverse else done
        after, result = body(carry, each(lambda values: tf.gather(values, time), steps))
        after = each(lambda new, old: tf.ensure_shape(new, old.shape), after, carry)
        return done + 1, after, each(lambda stack, new: stack.write(time, new), stacks, result)

    _, carry, stacks = tf.while_loop(
        lambda done, *_: done < size,
        loop,
        (0, carry, each(empty, like)),
        maximum_iterations=size,
        parallel_iterations=1,
    )
    return carry, each(lambda stack: stack.stack(), stacks)


def dense_gradients(tape: tf.GradientTape, targets: Nest, sources: Nest, seeds: Nest) -> Nest:
    """Never sparse, and zeros for a source that is not connected."""
    found = tape.gradient(targets, sources, seeds, unconnected_gradients="zero")
    return tf.nest.map_structure(tf.convert_to_tensor, found)
