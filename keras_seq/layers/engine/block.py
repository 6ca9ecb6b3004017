"""The forward and backward pass over one block of time, each compiled by XLA.

Forward, the loop keeps those states and landmarks that the gradient reads. Backward, it replays
the step with these in place, so that no product and no activation is computed twice, and
differentiates that. It stacks each product's operand and gradient, and the gradients of the
matrices come from one large product each after the loop.

Series, outputs and their gradients are [batch, steps, ...]; what is kept is [steps, batch, ...].
"""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.inspection import inspect
from keras_seq.layers.engine.landmarks import landmark, visiting
from keras_seq.layers.engine.looping import dense_gradients
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating, time_major
from keras_seq.layers.engine.span import Span, at, written

each = tf.nest.map_structure


class Kept(NamedTuple):
    states: dict[int, Tensor]  # by position in the carry
    landmarks: dict[int, Tensor]  # by number


class Block:
    def __init__(self, recurrence: Recurrence, specs: Operands, learned: tuple[int, ...]) -> None:
        """`learned` are the positions of the weights whose gradients are wanted."""
        self.recurrence = recurrence
        self.learned = learned
        self._output = tf.as_dtype(recurrence.cell.compute_dtype)
        low = "bfloat16" if recurrence.form.bfloat16 else recurrence.cell._product_dtype
        self._low = tf.as_dtype(low)
        self._high = tf.as_dtype(recurrence.cell.variable_dtype)
        self._anatomy = inspect(recurrence, specs)
        self._taps = self._anatomy.taps
        self._pointwise = [index for index in learned if index in self._anatomy.pointwise]
        self.forward = traced(self._forward, jit_compile=True)
        self._backward = traced(self._backward_loop, jit_compile=True)

    def matrices(self, weights: list[Tensor]) -> list[Tensor]:
        """The weights as the right operands of products, prepared once for all blocks."""
        return [tf.cast(weight, self._low) for weight in weights[: len(self.recurrence.variables)]]

    def _multiply(self, matrices: list[Tensor], values: Tensor, weight: int) -> Tensor:
        product = tf.matmul(tf.cast(values, self._low), tf.cast(matrices[weight], self._low))
        return tf.cast(product, self._high)

    def _forward(
        self, operands: Operands, matrices: list[Tensor], count: Tensor, keep: bool
    ) -> tuple[list[Tensor], list[Tensor], Kept]:
        """Return the carry, [outputs] if the form emits them, and what `backward` needs."""
        weights, dropout, series, first = operands
        recurrence, anatomy = self.recurrence, self._anatomy
        span = Span(series, count)
        multiply = partial(self._multiply, matrices)
        steps = recurrence.project(weights, dropout, time_major(series), multiply)

        def body(time: Tensor, carry: Nest, outputs: Nest, kept: Kept) -> Nest:
            now = at(steps, time, 0)
            seen = {}

            def visit(number: int, values: Tensor) -> Tensor:
                seen[number] = values
                return values

            bound = recurrence.bound(weights, dropout, lambda *x: landmark(multiply(*x)))
            with bound, visiting(visit):
                output, after = recurrence.step(now | {"inputs": landmark(now["inputs"])}, carry)
            new = Kept({x: carry[x] for x in kept.states}, {x: seen[x] for x in kept.landmarks})
            outputs = written(outputs, [output] * len(outputs), time, 1)
            return span.chosen(time, after, carry), outputs, written(kept, new, time, 0)

        outputs = [span.zeros(recurrence.cell.output_size, self._output, 1)] * recurrence.form.emits
        kept = Kept(
            {x: span.zeros(first[x].shape[1], self._high) for x in anatomy.states if keep},
            {x: span.zeros(y.shape[0], y.dtype) for x, y in anatomy.landmarks.items() if keep},
        )
        return span.loop(body, (first, outputs, kept))

    def backward(
        self,
        operands: Operands,
        matrices: list[Tensor],
        count: Tensor,
        kept: Kept,
        d_outputs: list[Tensor],
    ) -> tuple[list[Tensor], list[Tensor], dict[str, Tensor]]:
        """Return the gradients of the first carry, the learned weights and the floating series.

        `operands.carry` is the gradient of the last carry.
        """
        d_carry, totals, d_series, lefts, d_products = self._backward(
            operands, matrices, count, kept, d_outputs
        )
        # Outside XLA, whose transposed products on a CPU are up to twice as slow as TensorFlow's.
        for index, d_product in d_products.items():
            tap = self._taps[index]
            left = lefts[index] if tap.state is None else kept.states[tap.state]
            gradient = tf.matmul(
                tf.reshape(tf.cast(left, self._low), (-1, tap.rows)),
                tf.reshape(d_product, (-1, tap.columns)),
                transpose_a=True,
            )
            totals[tap.weight] += tf.cast(gradient, self._high)
        return d_carry, [totals[index] for index in self.learned], d_series

    def _backward_loop(
        self,
        operands: Operands,
        matrices: list[Tensor],
        count: Tensor,
        kept: Kept,
        d_outputs: list[Tensor],
    ) -> Nest:
        weights, dropout, series, d_carry = operands
        span, twin = Span(series, count), self._anatomy.twin
        sources = [weights[index] for index in self.learned], floating(series)
        with tf.GradientTape() as projecting:
            projecting.watch(sources)
            multiply = partial(self._multiply, weights)
            steps = self.recurrence.project(weights, dropout, time_major(series), multiply)
        looped = {name: values for name, values in steps.items() if name != "inputs"}

        def body(time: Tensor, d_after: Nest, d_pointwise: Nest, stacks: Nest) -> Nest:
            # Only a shape is needed of what was not kept, so XLA drops the projection.
            unread = tf.zeros_like(steps["inputs"][0])
            given = d_after, at(d_outputs, time, 1)
            given = span.chosen(time, given, each(tf.zeros_like, given))
            now = at(looped, time, 0) | {"inputs": unread}
            d_carry, d_used, *found = self._step_back(
                operands, matrices, now, at(kept, time, 0), *given
            )
            new = [{key: x[key] for key in stack} for x, stack in zip(found, stacks, strict=True)]
            d_carry = span.chosen(time, d_carry, d_after)
            return d_carry, each(tf.add, d_pointwise, d_used), written(stacks, new, time, 0)

        taps = {index: tap for index, tap in enumerate(self._taps) if tap.weight in self.learned}
        own = {x: y for x, y in floating(steps).items() if x != "inputs" or twin not in taps}
        stacks = [
            {name: span.zeros(values.shape[-1], values.dtype) for name, values in own.items()},
            {i: span.zeros(tap.rows, self._low) for i, tap in taps.items() if tap.state is None},
            {i: span.zeros(tap.columns, self._low) for i, tap in taps.items()},
        ]
        start = d_carry, [tf.zeros_like(weights[x]) for x in self._pointwise]
        d_carry, d_pointwise, (d_steps, lefts, d_products) = span.loop(
            body, (*start, stacks), reverse=True
        )

        if "inputs" not in d_steps:
            d_steps["inputs"] = tf.cast(d_products[twin], self._high)
        d_learned, d_series = dense_gradients(projecting, floating(steps), sources, d_steps)
        totals = dict(zip(self.learned, d_learned, strict=True))
        for index, gradient in zip(self._pointwise, d_pointwise, strict=True):
            totals[index] += gradient
        return d_carry, totals, d_series, lefts, d_products

    def _step_back(
        self,
        operands: Operands,
        matrices: list[Tensor],
        now: dict[str, Tensor],
        kept: Kept,
        d_after: list[Tensor],
        d_output: list[Tensor],
    ) -> Nest:
        carry = [kept.states.get(index, tf.zeros_like(x)) for index, x in enumerate(d_after)]
        # A tape follows a tensor from outside the loop only through a copy made inside it.
        weights = each(tf.identity, operands.weights)
        lefts: dict[int, Tensor] = {}
        products: dict[int, Tensor] = {}

        def product(values: Tensor, weight: int) -> Tensor:
            index = len(lefts)
            lefts[index] = tf.cast(values, self._low)
            products[index] = self._multiply(matrices, lefts[index], weight)
            tape.watch(products[index])
            return landmark(products[index])

        sources = carry, [weights[index] for index in self._pointwise], floating(now), products
        with tf.GradientTape() as tape, self.recurrence.bound(weights, operands.dropout, product):
            tape.watch(sources)
            with visiting(lambda number, values: kept.landmarks.get(number, values)):
                projected = landmark(now["inputs"])
                output, after = self.recurrence.step(now | {"inputs": projected}, carry)
            # The output is often a state too, and a tape takes one gradient for each tensor.
            targets = each(tf.identity, [output] * len(d_output) + after)
        seeds = [*d_output, *d_after]
        d_carry, d_used, d_now, d_products = dense_gradients(tape, targets, sources, seeds)
        return d_carry, d_used, d_now, lefts, each(lambda x: tf.cast(x, self._low), d_products)
