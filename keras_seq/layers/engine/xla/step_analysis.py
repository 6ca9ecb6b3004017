"""Traces one step of a recurrence to find out what its backward pass needs saved."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.graph_utils import ROWS
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.tf_utils import map_structure
from keras_seq.layers.engine.xla.saved_activations import intercept_activations, mark_activation

_SHAPE_ONLY_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})


class DotCall(NamedTuple):
    """One call of `Cell.dot` inside the step."""

    weight: int  # its position in `Operands.weights`
    rows: int
    columns: int
    state: int | None  # the left operand's position in the carry, if it is a state


@dataclass
class StepAnalysis:
    dots: list[DotCall] = field(default_factory=list)
    pointwise: list[int] = field(default_factory=list)  # weights that are used outside `dot`
    # What the backward pass reads: positions in the carry, and each activation's spec for one row.
    states: list[int] = field(default_factory=list)
    activations: dict[int, tf.TensorSpec] = field(default_factory=dict)
    # The dot whose result is only added to the projected input. The two share one gradient.
    added_to_input: int | None = None


def analyze_step(recurrence: Recurrence, specs: Operands) -> StepAnalysis:
    analysis = StepAnalysis()

    def trace(operands: Operands) -> None:
        weights, dropout, series, carry = operands
        left_operands: list[Tensor] = []
        products: list[Tensor] = []
        activations: list[Tensor] = []

        def matmul(values: Tensor, weight: int) -> Tensor:
            state = next((index for index, x in enumerate(carry) if x is values), None)
            rows, columns = weights[weight].shape
            analysis.dots.append(DotCall(weight, rows, columns, state))
            products.append(mark_activation(tf.matmul(values, tf.stop_gradient(weights[weight]))))
            left_operands.append(values)
            return products[-1]

        def record(_: int, values: Tensor) -> Tensor:
            activations.append(values)
            return values

        inputs = recurrence.project(weights, dropout, {name: x[:, 0] for name, x in series.items()})
        sources = weights, carry, [x for x in inputs.values() if x.dtype.is_floating]
        with tf.GradientTape() as tape, recurrence.bind(weights, dropout, matmul):
            tape.watch(sources)
            with intercept_activations(record):
                projected = mark_activation(inputs["inputs"])
                results = recurrence.step(inputs | {"inputs": projected}, carry)
                # The identity ops make returning a tensor count as a use of it.
                results = map_structure(tf.identity, results)
        if [use.type for use in projected.consumers()] == ["AddV2"]:
            for index, result in enumerate(products):
                same_width = result.shape[-1] == projected.shape[-1]
                if same_width and result.consumers() == projected.consumers():
                    analysis.added_to_input = index
        seeds = map_structure(lambda x: tf.compat.v1.placeholder(x.dtype, x.shape), results)
        gradients = tape.gradient(results, (*sources, products), seeds)
        analysis.pointwise = [i for i, x in enumerate(gradients[0]) if x is not None]

        # An activation of any other shape than [batch, width] is recomputed.
        saveable = {x.ref() for x in [*carry, *activations] if _is_batch_of_vectors(x)}
        read = _find_dependencies([gradients, left_operands], saveable) & saveable
        analysis.states = [index for index, x in enumerate(carry) if x.ref() in read]
        analysis.activations = {
            index: tf.TensorSpec(x.shape[1:], x.dtype)
            for index, x in enumerate(activations)
            if x.ref() in read
        }

    def with_known_shape(spec: tf.TensorSpec) -> tf.TensorSpec:
        return tf.TensorSpec([ROWS if size is None else size for size in spec.shape], spec.dtype)

    tf_function(trace).get_concrete_function(map_structure(with_known_shape, specs))
    return analysis


def _is_batch_of_vectors(values: Tensor) -> bool:
    return values.shape.rank == 2 and values.shape[0] == ROWS and bool(values.shape[1])


def _find_dependencies(results: Nest, leaves: Collection[object]) -> set[object]:
    """References to the tensors whose values `results` need. The search stops at `leaves`."""
    stack = [x for x in tf.nest.flatten(results, expand_composites=True) if x is not None]
    visited = set()
    while stack:
        values = stack.pop()
        if values.ref() not in visited:
            visited.add(values.ref())
            if values.ref() not in leaves and values.op.type not in _SHAPE_ONLY_OPS:
                stack += values.op.inputs
    return visited
