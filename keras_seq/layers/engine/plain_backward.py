"""The backward pass of the plain loop on TensorFlow."""

from collections.abc import Sequence

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.looping import dense_gradients, scan
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating, time_major

each = tf.nest.map_structure


def backward(
    recurrence: Recurrence, operands: Operands, learned: Sequence[int], d_results: list[Tensor]
) -> Nest:
    """The gradients that a pass returns, in stock ops. It runs the loop forward again first.

    The reverse loop is written out, since XLA cannot compile TensorFlow's own gradient of a
    loop whose batch size was open when it was traced.
    """
    weights, dropout, series, first = operands
    sources = [weights[index] for index in learned], floating(series)
    with tf.GradientTape() as projecting:
        projecting.watch(sources)
        steps = recurrence.project(weights, dropout, time_major(series))

    def step(weights: Nest, now: Nest, carry: Nest) -> list[Tensor]:
        with recurrence.bound(weights, dropout):
            output, after = recurrence.step(now, carry)
        return each(tf.identity, [output] * recurrence.form.emits + after)

    def step_back(d_after: Nest, given: Nest) -> Nest:
        # A tape follows a tensor from outside the loop only through a copy made inside it.
        (now, carry, d_output), own = given, each(tf.identity, weights)
        with tf.GradientTape() as tape:
            tape.watch(inner := (carry, [own[index] for index in learned], floating(now)))
            results = step(own, now, carry)
        d_carry, d_weights, d_now = dense_gradients(tape, results, inner, [*d_output, *d_after[0]])
        return (d_carry, each(tf.add, d_after[1], d_weights)), d_now

    length, states = tf.shape(steps["inputs"])[0], slice(-len(first), None)
    _, carries = scan(
        lambda carry, now: (step(weights, now, carry)[states], carry), first, steps, first, length
    )
    d_outputs = [tf.transpose(x, (1, 0, 2)) for x in d_results[: -len(first)]]
    start = d_results[states], each(tf.zeros_like, sources[0])
    like = each(lambda x: tf.TensorSpec(x.shape[1:], x.dtype), floating(steps))
    (d_first, d_weights), d_steps = scan(
        step_back, start, (steps, carries, d_outputs), like, length, reverse=True
    )
    d_projecting, d_series = dense_gradients(projecting, floating(steps), sources, d_steps)
    return [each(tf.add, d_weights, d_projecting), d_series, d_first]
