"""The backward pass of the plain loop on TensorFlow."""

from collections.abc import Sequence

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence, filter_floating, to_time_major
from keras_seq.layers.engine.tf_utils import dense_gradients, map_structure, scan


def backward(
    recurrence: Recurrence, operands: Operands, trainable: Sequence[int], d_results: list[Tensor]
) -> Nest:
    """Compute a pass's gradients in standard ops, after running the forward loop again.

    The reverse loop is written by hand, because XLA cannot compile TensorFlow's own gradient of a
    loop that was traced with an unknown batch size.
    """
    weights, dropout, series, initial_carry = operands
    sources = [weights[index] for index in trainable], filter_floating(series)
    with tf.GradientTape() as projection_tape:
        projection_tape.watch(sources)
        steps = recurrence.project(weights, dropout, to_time_major(series))

    def step(weights: Nest, inputs: Nest, carry: Nest) -> list[Tensor]:
        with recurrence.bind(weights, dropout):
            output, next_carry = recurrence.step(inputs, carry)
        results = [output, *next_carry] if recurrence.config.return_sequences else next_carry
        return map_structure(tf.identity, results)

    def forward_step(carry: Nest, inputs: Nest) -> Nest:
        return step(weights, inputs, carry)[-len(carry) :], carry

    def backward_step(state: Nest, timestep: Nest) -> Nest:
        (d_next_carry, d_totals), (inputs, carry, d_output) = state, timestep
        # A tape follows a tensor from outside the loop only through a copy made inside it.
        copies = map_structure(tf.identity, weights)
        step_sources = carry, [copies[index] for index in trainable], filter_floating(inputs)
        with tf.GradientTape() as tape:
            tape.watch(step_sources)
            results = step(copies, inputs, carry)
        seeds = [*d_output, *d_next_carry]
        d_carry, d_weights, d_inputs = dense_gradients(tape, results, step_sources, seeds)
        return (d_carry, map_structure(tf.add, d_totals, d_weights)), d_inputs

    length, state_count = tf.shape(steps["inputs"])[0], len(initial_carry)
    _, carries = scan(forward_step, initial_carry, steps, initial_carry, length)
    d_outputs = [tf.transpose(x, (1, 0, 2)) for x in d_results[:-state_count]]
    start = d_results[-state_count:], map_structure(tf.zeros_like, sources[0])
    float_steps = filter_floating(steps)
    step_spec = map_structure(lambda x: tf.TensorSpec(x.shape[1:], x.dtype), float_steps)
    (d_initial, d_weights), d_steps = scan(
        backward_step, start, (steps, carries, d_outputs), step_spec, length, reverse=True
    )
    d_projection, d_series = dense_gradients(projection_tape, float_steps, sources, d_steps)
    return [map_structure(tf.add, d_weights, d_projection), d_series, d_initial]
