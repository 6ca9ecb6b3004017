"""Gives a fast backward pass a gradient of its own, which the plain loop computes on demand."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from keras_seq._compat import custom_gradient, push_forwardprop_state
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.looping import dense_gradients
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating


def differentiable(
    backward: Callable[[Sequence[Tensor]], list[Tensor]],
    recurrence: Recurrence,
    operands: Operands,
    learned: Sequence[int],
    sources: Sequence[Tensor],
    d_results: Sequence[Tensor],
) -> list[Tensor]:
    """`backward(d_results)`, as a function of `sources` and `d_results` for an outer tape."""
    count = len(sources)

    def plain_backward(given: Sequence[Tensor]) -> list[Tensor]:
        like = [[*learned], floating(operands.series), operands.carry]
        weights, series, carry = tf.nest.pack_sequence_as(like, given[:count])
        replaced = dict(zip(learned, weights, strict=True))
        weights = [replaced.get(index, weight) for index, weight in enumerate(operands.weights)]
        with tf.GradientTape() as tape:
            tape.watch(given[:count])
            watched = Operands(weights, operands.dropout, operands.series | series, carry)
            outputs, last = plain.run(recurrence, watched)
        results = last if outputs is None else [outputs, *last]
        return dense_gradients(tape, results, list(given[:count]), list(given[count:]))

    @custom_gradient
    def apply(*given: Tensor) -> Nest:
        def gradients(*upstream: Tensor) -> list[Tensor]:
            copies = list(map(tf.identity, given))  # one tensor may be given twice
            with push_forwardprop_state():
                with tf.GradientTape() as tape:
                    tape.watch(copies)
                    found = plain_backward(copies)
                return dense_gradients(tape, found, copies, list(upstream))

        return backward(given[count:]), gradients

    return apply(*sources, *d_results)
