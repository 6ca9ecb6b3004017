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
    dtypes of one result. Results have the carry's batch size.
    """
    batch = tf.shape(tf.nest.flatten(carry)[0])[0]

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
        lambda *_: True,  # tf2onnx writes an invalid file if this also reads a constant `size`
        loop,
        (0, carry, map_structure(lambda spec: _make_stack(spec, size, batch), result_spec)),
        maximum_iterations=size,
        parallel_iterations=1,
    )
    return carry, map_structure(lambda stack, spec: _join(stack, spec, batch), stacks, result_spec)


def _make_stack(spec: tf.TensorSpec, size: Tensor, batch: Tensor) -> tf.TensorArray:
    """A `TensorArray` that LiteRT's converter can write in built-in ops, for any batch size.

    The converter refuses a batch size that is left open, but not one that is computed. With that,
    it must not know `size` unless it also knows `batch`.
    """
    if tf.executing_eagerly():
        return tf.TensorArray(spec.dtype, size, element_shape=spec.shape)
    items = tf.raw_ops.TensorListReserve(
        element_shape=[batch, *spec.shape[1:]],
        num_elements=size + tf.minimum(batch, 0),
        element_dtype=spec.dtype,
    )
    return tf.TensorArray(spec.dtype, flow=items)


def _join(stack: tf.TensorArray, spec: tf.TensorSpec, batch: Tensor) -> Tensor:
    """`stack.stack()`, with a computed batch size as in `_make_stack`."""
    if tf.executing_eagerly():
        return stack.stack()
    return tf.raw_ops.TensorListStack(
        input_handle=stack.flow, element_shape=[batch, *spec.shape[1:]], element_dtype=spec.dtype
    )


def zero_masked(values: Tensor, mask: Tensor) -> Tensor:
    """Put zeros in `values` wherever `mask`, which has its first two axes, is false.

    tf2onnx would turn `tf.where` into a product, and so keep a NaN.
    """
    sizes, item_shape = tf.shape(values)[:2], values.shape[2:]
    items = tf.pad(tf.reshape(values, [-1, *item_shape]), [[1, 0]] + [[0, 0]] * len(item_shape))
    positions = tf.reshape(tf.range(1, tf.shape(items)[0]), sizes)
    return tf.gather(items, positions * tf.cast(mask, tf.int32))


def dense_gradients(tape: tf.GradientTape, targets: Nest, sources: Nest, seeds: Nest) -> Nest:
    """`tape.gradient`, but never sparse, and with zeros for an unconnected source."""
    gradients = tape.gradient(targets, sources, seeds, unconnected_gradients="zero")
    return map_structure(tf.convert_to_tensor, gradients)
