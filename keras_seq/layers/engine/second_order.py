"""Gives a fast backward pass a gradient of its own, which the plain loop computes on demand."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from keras_seq._compat import custom_gradient, push_forwardprop_state
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.tf_utils import dense_gradients


def with_second_order(
    backward: Callable[[Sequence[Tensor]], list[Tensor]],
    recurrence: Recurrence,
    operands: Operands,
    trainable: Sequence[int],
    sources: Sequence[Tensor],
    d_results: Sequence[Tensor],
) -> list[Tensor]:
    """Return `backward(d_results)`, differentiable with respect to `sources` and `d_results`."""
    count = len(sources)

    def plain_backward(arguments: Sequence[Tensor]) -> list[Tensor]:
        inputs = tf.nest.pack_sequence_as(operands.get_sources(trainable), arguments[:count])
        with tf.GradientTape() as tape:
            tape.watch(arguments[:count])
            outputs, last = plain.run(recurrence, operands.with_sources(trainable, inputs))
        results = last if outputs is None else [outputs, *last]
        return dense_gradients(tape, results, list(arguments[:count]), list(arguments[count:]))

    @custom_gradient
    def apply(*arguments: Tensor) -> Nest:
        def gradients(*upstream: Tensor) -> list[Tensor]:
            copies = list(map(tf.identity, arguments))  # one tensor may be given twice
            with push_forwardprop_state():
                with tf.GradientTape() as tape:
                    tape.watch(copies)
                    d_sources = plain_backward(copies)
                return dense_gradients(tape, d_sources, copies, list(upstream))

        return backward(arguments[count:]), gradients

    return apply(*sources, *d_results)
