"""Runs any step function as a native loop inside a TensorFlow graph."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.graph_utils import ROWS, ancestor_ops, recompute_tensors
from keras_seq.layers.engine.native import target
from keras_seq.layers.engine.native.conversion import Converter, UnsupportedError
from keras_seq.layers.engine.native.kernel import Arrays, Settings, get_kernel
from keras_seq.layers.engine.native.nodes import input_node
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.tf_utils import dense_gradients, map_structure


class Inputs(NamedTuple):
    """The inputs of a scan. The step function gets them with one timestep of each series."""

    weights: list[Tensor]
    fixed: list[Tensor]  # [batch, ...], the same at every step
    series: list[Tensor]  # [batch, time, ...]
    states: list[Tensor]  # [batch, ...]


# One step's inputs -> its output or None, and the next states
Step = Callable[[Inputs], tuple[Tensor | None, Sequence[Tensor]]]


class Scan:
    """A compiled step. Its results are float32, flattened after the batch and time axes.

    Raises:
        UnsupportedError: The step cannot be compiled.
    """

    def __init__(
        self,
        step: Step,
        specs: Inputs,
        settings: Settings,
        trainable: Collection[int] | None = None,
        bfloat16: bool = False,
    ) -> None:
        """`trainable` lists the positions of the weights that `backward` differentiates."""
        self._trainable = sorted(trainable or ())
        placeholders, output, states = self._trace(step, specs)
        rows = {
            "fixed": placeholders.fixed,
            "series": placeholders.series,
            "state": placeholders.states,
        }
        converter = Converter(
            (x, input_node(kind, index, _row_width(x)))
            for kind, group in rows.items()
            for index, x in enumerate(group)
        )
        try:
            results = converter.convert([*states, *([] if output is None else [output])])
        except RecursionError as error:
            raise UnsupportedError("too long a chain of ops") from error
        self._vectors, self._matrices = converter.vectors, converter.matrices
        sources = {placeholders.weights[index].op for index in self._trainable}
        invariants = {"vector": self._vectors, "matrix": self._matrices}
        differentiated = {
            (kind, index)
            for kind, group in invariants.items()
            for index, x in enumerate(group)
            if x.dtype.is_floating and not sources.isdisjoint(ancestor_ops([x]))
        }
        if trainable is not None:
            differentiated |= {
                ("series", i) for i, x in enumerate(placeholders.series) if x.dtype.is_floating
            }
        self.program = Program(
            series=tuple(map(_row_width, placeholders.series)),
            fixed=tuple(map(_row_width, placeholders.fixed)),
            vectors=tuple(math.prod(x.shape) for x in self._vectors),
            matrices=tuple(tuple(x.shape) for x in self._matrices),
            states=tuple(results[: len(states)]),
            output=None if output is None else results[-1],
            differentiated=frozenset(differentiated),
            bfloat16=bfloat16 and target.detect_host().bfloat16,
        )
        self._kernel, self._settings = get_kernel(self.program, target.detect_host()), settings

    def _trace(self, step: Step, specs: Inputs) -> tuple[Inputs, Tensor | None, Sequence[Tensor]]:
        def step_specs(group: list[Any], axes: int) -> list[tf.TensorSpec]:
            return [tf.TensorSpec((ROWS, *x.shape[axes:]), x.dtype) for x in group]

        traces = []
        weights = [tf.TensorSpec(x.shape, x.dtype) for x in specs.weights]
        rows = step_specs(specs.fixed, 1), step_specs(specs.series, 2), step_specs(specs.states, 1)
        function = tf_function(lambda inputs: traces.append((inputs, *step(inputs))))
        self._graph = function.get_concrete_function(Inputs(weights, *rows)).graph
        self._weights = [x.name for x in traces[-1][0].weights]
        return traces[-1]

    def forward(
        self, inputs: Inputs, mask: Tensor = None, save: bool = False
    ) -> tuple[list[Tensor], Tensor]:
        """Return [outputs, *last states], and with `save` the tape that `backward` needs."""
        program = self.program
        arrays = self._gather_arrays(inputs, self._compute_invariants(inputs.weights), mask)
        shapes: list[Any] = [(None, None, program.output.width)] if program.output else []
        shapes += [(None, x.width) for x in program.states]

        def callback(arguments: Nest) -> list[np.ndarray]:
            return self._kernel.forward(Arrays(*arguments), self._settings, save)

        *results, tape = _call_on_host(callback, arrays, [*shapes, (None,)])
        return results, tape

    def backward(
        self, inputs: Inputs, mask: Tensor, tape: Tensor, d_results: list[Tensor]
    ) -> tuple[list[Tensor], dict[int, Tensor], list[Tensor]]:
        """Return the gradients of the trainable weights, float series and initial states."""
        trainable = [inputs.weights[index] for index in self._trainable]
        with tf.GradientTape(watch_accessed_variables=False) as gradient_tape:
            gradient_tape.watch(trainable)
            vectors, matrices = invariants = self._compute_invariants(inputs.weights)
        arrays = self._gather_arrays(inputs, invariants, mask)
        groups = {"series": arrays.series, "vector": vectors, "matrix": matrices}
        names = sorted(self.program.differentiated)
        shapes = [x.shape for x in (*(groups[kind][i] for kind, i in names), *arrays.states)]

        def callback(arguments: Nest) -> list[np.ndarray]:
            *inputs, (tape,), d_results = arguments
            return self._kernel.backward(Arrays(*inputs), self._settings, tape, d_results)

        arguments = *arrays, [tape], [tf.cast(x, tf.float32) for x in d_results]
        gradients = _call_on_host(callback, arguments, shapes)
        by_name = dict(zip(names, gradients, strict=False))
        d_series = {index: by_name.pop((kind, index)) for kind, index in names if kind == "series"}
        targets = [groups[kind][index] for kind, index in by_name]
        d_weights = dense_gradients(gradient_tape, targets, trainable, list(by_name.values()))
        return d_weights, d_series, gradients[len(names) :]

    def _compute_invariants(self, weights: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Compute the vectors and matrices that depend on the weights alone, before the loop."""
        feeds = {inner.name: outer for outer, inner in self._graph.captures}
        feeds |= dict(zip(self._weights, weights, strict=True))
        values = recompute_tensors([*self._vectors, *self._matrices], feeds)
        values = [tf.cast(x, tf.float32) for x in values]
        vectors, matrices = values[: len(self._vectors)], values[len(self._vectors) :]
        # Copy them: a tape takes one gradient per tensor, and a tensor may be listed twice.
        return [tf.reshape(x, [-1]) for x in vectors], map_structure(tf.identity, matrices)

    def _gather_arrays(self, inputs: Inputs, invariants: Nest, mask: Tensor) -> Arrays:
        def to_float_rows(group: list[Tensor], axes: int) -> list[Tensor]:
            return [tf.cast(x[..., None] if x.shape.rank == axes else x, tf.float32) for x in group]

        return Arrays(
            series=to_float_rows(inputs.series, 2),
            fixed=to_float_rows(inputs.fixed, 1),
            vectors=invariants[0],
            matrices=invariants[1],
            states=to_float_rows(inputs.states, 1),
            masks=[] if mask is None else [mask],
        )


def _call_on_host(
    callback: Callable[..., list[np.ndarray]], groups: Sequence[Nest], shapes: Sequence[Any]
) -> list[Tensor]:
    """Call `callback` on these lists of tensors as NumPy arrays, without copying any."""
    bounds = list(pairwise(accumulate(map(len, groups), initial=0)))

    def on_arrays(*arrays: np.ndarray) -> list[np.ndarray]:
        return callback([arrays[start:stop] for start, stop in bounds])

    types = [tf.float32] * len(shapes)
    results = tf.numpy_function(on_arrays, list(chain(*groups)), types, stateful=False)
    for result, shape in zip(results, shapes, strict=True):
        result.set_shape(shape)
    return list(results)


def _row_width(row: Tensor) -> int:
    return math.prod(row.shape[1:])
