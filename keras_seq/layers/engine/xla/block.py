"""The forward and backward pass over one block of time, each compiled by XLA.

The forward loop saves the states and activations that the gradient reads. The backward loop traces
the step again with those values substituted, so that no product or activation is computed twice,
and differentiates it. It also stacks the left operand and the gradient of each product, so that a
matrix's gradient is one large product after the loop.

Series, outputs and their gradients are [batch, time, ...]. Saved values are [time, batch, ...].
"""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence, filter_floating, to_time_major
from keras_seq.layers.engine.tf_utils import dense_gradients, map_structure
from keras_seq.layers.engine.xla.block_loop import BlockLoop, read_timestep, write_timestep
from keras_seq.layers.engine.xla.saved_activations import (
    ActivationHook,
    intercept_activations,
    mark_activation,
)
from keras_seq.layers.engine.xla.step_analysis import analyze_step


class SavedValues(NamedTuple):
    states: dict[int, Tensor]  # by position in the carry
    activations: dict[int, Tensor]  # by index in the step


class _StepGradients(NamedTuple):
    """What the backward loop stacks over time, for the products after it."""

    d_inputs: dict[str, Tensor]  # by the name of a projected series
    left_operands: dict[int, Tensor]  # by index in `StepAnalysis.dots`
    d_products: dict[int, Tensor]


class Block:
    def __init__(self, recurrence: Recurrence, specs: Operands, trainable: tuple[int, ...]) -> None:
        """`trainable` lists the positions of the weights to differentiate."""
        self.recurrence = recurrence
        self.trainable = trainable
        cell = recurrence.cell
        self._output_dtype = cell.compute_dtype
        self._dot_dtype = "bfloat16" if recurrence.config.bfloat16 else cell.product_dtype
        self._state_dtype = cell.variable_dtype
        self._analysis = analyze_step(recurrence, specs)
        self._pointwise = [index for index in trainable if index in self._analysis.pointwise]
        self.forward = tf_function(self._forward, jit_compile=True)
        self._backward = tf_function(self._backward_loop, jit_compile=True)

    def cast_weights(self, weights: list[Tensor]) -> list[Tensor]:
        """Cast the cell's weights to the dtype of the products, once for all blocks."""
        return self._to_dot_dtype(weights[: len(self.recurrence.variables)])

    def _to_dot_dtype(self, tensors: Nest) -> Nest:
        return map_structure(lambda x: tf.cast(x, self._dot_dtype), tensors)

    def _multiply(self, matrices: list[Tensor], values: Tensor, weight: int) -> Tensor:
        product = tf.matmul(self._to_dot_dtype(values), self._to_dot_dtype(matrices[weight]))
        return tf.cast(product, self._state_dtype)

    def _step(self, inputs: dict[str, Tensor], carry: list[Tensor], hook: ActivationHook) -> Nest:
        with intercept_activations(hook):
            projected = mark_activation(inputs["inputs"])
            return self.recurrence.step(inputs | {"inputs": projected}, carry)

    def _forward(
        self, operands: Operands, matrices: list[Tensor], count: Tensor, save: bool
    ) -> tuple[list[Tensor], list[Tensor], SavedValues]:
        """Return the last carry, a list of the outputs if they are wanted, and the saved values."""
        weights, dropout, series, initial_carry = operands
        recurrence, loop = self.recurrence, BlockLoop(series, count)
        multiply = partial(self._multiply, matrices)
        steps = recurrence.project(weights, dropout, to_time_major(series), multiply)

        def body(time: Tensor, carry: Nest, outputs: Nest, saved: SavedValues) -> Nest:
            inputs = read_timestep(steps, time, 0)
            activations: dict[int, Tensor] = {}
            with recurrence.bind(weights, dropout, lambda *x: mark_activation(multiply(*x))):
                output, next_carry = self._step(inputs, carry, activations.setdefault)
            to_save = SavedValues(
                states={index: carry[index] for index in saved.states},
                activations={index: activations[index] for index in saved.activations},
            )
            outputs = write_timestep(outputs, [output] * len(outputs), time, 1)
            next_carry = loop.select(time, next_carry, carry)
            return next_carry, outputs, write_timestep(saved, to_save, time, 0)

        outputs, saved = [], SavedValues({}, {})
        if recurrence.config.return_sequences:
            outputs.append(loop.make_stack(recurrence.cell.output_size, self._output_dtype, 1))
        if save:
            for index in self._analysis.states:
                width = initial_carry[index].shape[1]
                saved.states[index] = loop.make_stack(width, self._state_dtype)
            for index, spec in self._analysis.activations.items():
                saved.activations[index] = loop.make_stack(spec.shape[0], spec.dtype)
        return loop.run(body, (initial_carry, outputs, saved))

    def backward(
        self,
        operands: Operands,
        matrices: list[Tensor],
        count: Tensor,
        saved: SavedValues,
        d_outputs: list[Tensor],
    ) -> tuple[list[Tensor], list[Tensor], dict[str, Tensor]]:
        """Return the gradients of the initial carry, trainable weights and float series.

        `operands.carry` is the gradient of the last carry.
        """
        d_carry, d_weights, d_series, left_operands, d_products = self._backward(
            operands, matrices, count, saved, d_outputs
        )
        # Outside XLA, whose transposed products on a CPU are up to twice as slow as TensorFlow's.
        for index, d_product in d_products.items():
            dot = self._analysis.dots[index]
            left = left_operands[index] if dot.state is None else saved.states[dot.state]
            gradient = tf.matmul(
                tf.reshape(self._to_dot_dtype(left), (-1, dot.rows)),
                tf.reshape(d_product, (-1, dot.columns)),
                transpose_a=True,
            )
            d_weights[dot.weight] += tf.cast(gradient, self._state_dtype)
        return d_carry, [d_weights[index] for index in self.trainable], d_series

    def _backward_loop(
        self,
        operands: Operands,
        matrices: list[Tensor],
        count: Tensor,
        saved: SavedValues,
        d_outputs: list[Tensor],
    ) -> Nest:
        weights, dropout, series, d_carry = operands
        loop = BlockLoop(series, count)
        sources = [weights[index] for index in self.trainable], filter_floating(series)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            multiply = partial(self._multiply, weights)
            steps = self.recurrence.project(weights, dropout, to_time_major(series), multiply)
        other_series = {name: values for name, values in steps.items() if name != "inputs"}

        def body(time: Tensor, d_next_carry: Nest, d_totals: Nest, stacks: Nest) -> Nest:
            # The gradients read the projected input only if it was saved, so XLA can drop it.
            unused = tf.zeros_like(steps["inputs"][0])
            upstream = d_next_carry, read_timestep(d_outputs, time, 1)
            upstream = loop.select(time, upstream, map_structure(tf.zeros_like, upstream))
            inputs = read_timestep(other_series, time, 0) | {"inputs": unused}
            d_carry, d_pointwise, gradients = self._backward_step(
                operands, matrices, inputs, read_timestep(saved, time, 0), *upstream
            )
            pairs: Nest = zip(gradients, stacks, strict=True)
            to_stack = _StepGradients(*({key: x[key] for key in stack} for x, stack in pairs))
            d_carry = loop.select(time, d_carry, d_next_carry)
            d_totals = map_structure(tf.add, d_totals, d_pointwise)
            return d_carry, d_totals, write_timestep(stacks, to_stack, time, 0)

        stacks = self._make_gradient_stacks(loop, steps)
        zeros = [tf.zeros_like(weights[index]) for index in self._pointwise]
        d_carry, d_pointwise, stacks = loop.run(body, (d_carry, zeros, stacks), reverse=True)

        d_steps, left_operands, d_products = stacks
        if "inputs" not in d_steps:
            shared_gradient = d_products[self._analysis.added_to_input]
            d_steps["inputs"] = tf.cast(shared_gradient, self._state_dtype)
        d_trainable, d_series = dense_gradients(tape, filter_floating(steps), sources, d_steps)
        d_weights = dict(zip(self.trainable, d_trainable, strict=True))
        for index, gradient in zip(self._pointwise, d_pointwise, strict=True):
            d_weights[index] += gradient
        return d_carry, d_weights, d_series, left_operands, d_products

    def _make_gradient_stacks(self, loop: BlockLoop, steps: dict[str, Tensor]) -> Nest:
        """Stack only what is needed and not available elsewhere."""
        dots = {i: dot for i, dot in enumerate(self._analysis.dots) if dot.weight in self.trainable}
        stacks = _StepGradients({}, {}, {})
        for name, values in filter_floating(steps).items():
            if name != "inputs" or self._analysis.added_to_input not in dots:
                stacks.d_inputs[name] = loop.make_stack(values.shape[-1], values.dtype)
        for index, dot in dots.items():
            if dot.state is None:
                stacks.left_operands[index] = loop.make_stack(dot.rows, self._dot_dtype)
            stacks.d_products[index] = loop.make_stack(dot.columns, self._dot_dtype)
        return stacks

    def _backward_step(
        self,
        operands: Operands,
        matrices: list[Tensor],
        inputs: dict[str, Tensor],
        saved: SavedValues,
        d_next_carry: list[Tensor],
        d_output: list[Tensor],
    ) -> tuple[list[Tensor], list[Tensor], _StepGradients]:
        """Differentiate one step, with its saved activations in place of computed ones."""
        carry = [saved.states.get(index, tf.zeros_like(x)) for index, x in enumerate(d_next_carry)]
        # A tape follows a tensor from outside the loop only through a copy made inside it.
        weights = map_structure(tf.identity, operands.weights)
        left_operands: dict[int, Tensor] = {}
        products: dict[int, Tensor] = {}

        def matmul(values: Tensor, weight: int) -> Tensor:
            index = len(left_operands)
            left_operands[index] = self._to_dot_dtype(values)
            products[index] = self._multiply(matrices, left_operands[index], weight)
            tape.watch(products[index])
            return mark_activation(products[index])

        pointwise = [weights[index] for index in self._pointwise]
        sources = carry, pointwise, filter_floating(inputs), products
        with tf.GradientTape() as tape, self.recurrence.bind(weights, operands.dropout, matmul):
            tape.watch(sources)
            output, next_carry = self._step(inputs, carry, saved.activations.get)
            # The output is often a state too, and a tape takes one gradient for each tensor.
            targets = map_structure(tf.identity, [output] * len(d_output) + next_carry)
        seeds = [*d_output, *d_next_carry]
        d_carry, d_pointwise, d_inputs, d_products = dense_gradients(tape, targets, sources, seeds)
        gradients = _StepGradients(d_inputs, left_operands, self._to_dot_dtype(d_products))
        return d_carry, d_pointwise, gradients
