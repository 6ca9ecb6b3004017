"""A scan and dense gradients for TensorFlow, over any structure of tensors."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._types import Nest, Tensor

map_structure = tf.nest.map_structure


def scan(
    body: Callable[[Nest, Nest], tuple[Nest, Nest]],
    carry: Nest,
    steps: Nest,
    result_spec: Nest,
    size: Tensor,
    reverse: bool = False,
) -> tuple[Nest, Nest]:
    """Run `body(carry, step) -> (carry, result)` for `size` steps.

    Returns the last carry and the stacked results. `result_spec` has the structure, shapes and
    dtypes of one result.
    """

    def make_stack(example: Tensor) -> tf.TensorArray:
        return tf.TensorArray(example.dtype, size, element_shape=example.shape)

    def loop(iteration: Tensor, carry: Nest, stacks: Nest) -> tuple[Tensor, Nest, Nest]:
        time = size - 1 - iteration if reverse else iteration
        next_carry, result = body(
            carry, map_structure(lambda values: tf.gather(values, time), steps)
        )
        next_carry = map_structure(
            lambda new, old: tf.ensure_shape(new, old.shape), next_carry, carry
        )
        return (
            iteration + 1,
            next_carry,
            map_structure(lambda stack, new: stack.write(time, new), stacks, result),
        )

    _, carry, stacks = tf.while_loop(
        lambda iteration, *_: iteration < size,
        loop,
        (0, carry, map_structure(make_stack, result_spec)),
        maximum_iterations=size,
        parallel_iterations=1,
    )
    return carry, map_structure(lambda stack: stack.stack(), stacks)


def dense_gradients(tape: tf.GradientTape, targets: Nest, sources: Nest, seeds: Nest) -> Nest:
    """`tape.gradient`, but never sparse, and with zeros for an unconnected source."""
    gradients = tape.gradient(targets, sources, seeds, unconnected_gradients="zero")
    return map_structure(tf.convert_to_tensor, gradients)
