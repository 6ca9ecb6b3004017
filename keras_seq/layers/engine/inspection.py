"""Traces one step of a recurrence to learn what its backward pass has to keep."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.landmarks import landmark, visiting
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.subgraphs import ROWS

_READ_ONLY_A_SHAPE = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})

each = tf.nest.map_structure


class Tap(NamedTuple):
    """One call of `Cell.dot` inside the step."""

    weight: int  # its position in `Operands.weights`
    rows: int
    columns: int
    state: int | None  # where its left operand is in the carry, if it is there


@dataclass
class Anatomy:
    taps: list[Tap] = field(default_factory=list)
    pointwise: list[int] = field(default_factory=list)  # weights that are used outside `dot`
    # What the backward pass reads: positions in the carry, and one row of each numbered landmark.
    states: list[int] = field(default_factory=list)
    landmarks: dict[int, tf.TensorSpec] = field(default_factory=dict)
    # The tap whose result is only added to the projected input, so that both have one gradient.
    twin: int | None = None


def inspect(recurrence: Recurrence, specs: Operands) -> Anatomy:
    anatomy = Anatomy()

    def trace(operands: Operands) -> None:
        weights, dropout, series, carry = operands
        lefts: list[Tensor] = []
        products: list[Tensor] = []
        landmarks: list[Tensor] = []

        def product(values: Tensor, weight: int) -> Tensor:
            state = next((index for index, x in enumerate(carry) if x is values), None)
            rows, columns = weights[weight].shape
            anatomy.taps.append(Tap(weight, rows, columns, state))
            products.append(landmark(tf.matmul(values, tf.stop_gradient(weights[weight]))))
            lefts.append(values)
            return products[-1]

        def visit(_: int, values: Tensor) -> Tensor:
            landmarks.append(values)
            return values

        now = recurrence.project(weights, dropout, {name: x[:, 0] for name, x in series.items()})
        sources = weights, carry, [x for x in now.values() if x.dtype.is_floating]
        with tf.GradientTape() as tape, recurrence.bound(weights, dropout, product):
            tape.watch(sources)
            with visiting(visit):
                projected = landmark(now["inputs"])
                # Through an op, so that being returned counts as a use.
                results = each(tf.identity, recurrence.step(now | {"inputs": projected}, carry))
        if [use.type for use in projected.consumers()] == ["AddV2"]:
            for index, result in enumerate(products):
                same_width = result.shape[-1] == projected.shape[-1]
                if same_width and result.consumers() == projected.consumers():
                    anatomy.twin = index
        seeds = each(lambda x: tf.compat.v1.placeholder(x.dtype, x.shape), results)
        gradients = tape.gradient(results, (*sources, products), seeds)
        anatomy.pointwise = [index for index, found in enumerate(gradients[0]) if found is not None]

        # A landmark of another shape than [rows, width] is computed again.
        keepable = {x.ref() for x in [*carry, *landmarks] if _is_row(x)}
        read = _read([gradients, lefts], keepable) & keepable
        anatomy.states = [index for index, x in enumerate(carry) if x.ref() in read]
        anatomy.landmarks = {
            number: tf.TensorSpec(x.shape[1:], x.dtype)
            for number, x in enumerate(landmarks)
            if x.ref() in read
        }

    traced(trace).get_concrete_function(
        each(lambda x: tf.TensorSpec([ROWS if n is None else n for n in x.shape], x.dtype), specs)
    )
    return anatomy


def _is_row(values: Tensor) -> bool:
    return values.shape.rank == 2 and values.shape[0] == ROWS and bool(values.shape[1])


def _read(results: Nest, kept: Collection[object]) -> set[object]:
    """References to the tensors whose values `results` are computed from, as far as `kept`."""
    waiting = [x for x in tf.nest.flatten(results, expand_composites=True) if x is not None]
    found = set()
    while waiting:
        values = waiting.pop()
        if values.ref() not in found:
            found.add(values.ref())
            if values.ref() not in kept and values.op.type not in _READ_ONLY_A_SHAPE:
                waiting += values.op.inputs
    return found
