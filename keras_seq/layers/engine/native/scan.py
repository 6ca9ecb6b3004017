"""Any step function as a native loop inside a TensorFlow graph."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.looping import dense_gradients
from keras_seq.layers.engine.native import target
from keras_seq.layers.engine.native.conversion import Converter, UnsupportedError
from keras_seq.layers.engine.native.kernel import Arrays, Settings, kernel
from keras_seq.layers.engine.native.nodes import input_node
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.subgraphs import ROWS, ancestors, recomputed

each = tf.nest.map_structure


class Inputs(NamedTuple):
    """Of a whole scan. The step function gets the same, with one step of each series."""

    weights: list[Tensor]
    fixed: list[Tensor]  # [batch, ...], the same at every step
    series: list[Tensor]  # [batch, time, ...]
    states: list[Tensor]  # [batch, ...]


# One step's inputs -> its output or None, and the next states
Step = Callable[[Inputs], tuple[Tensor | None, Sequence[Tensor]]]


class Scan:
    """Results are float32, with one flat axis after batch and time.

    Raises:
        UnsupportedError: The step cannot be compiled.
    """

    def __init__(
        self,
        step: Step,
        specs: Inputs,
        settings: Settings,
        learned: Collection[int] | None = None,
        bfloat16: bool = False,
    ) -> None:
        """`learned` are the positions of the weights that `backward` is to differentiate."""
        self._learned = sorted(learned or ())
        given, output, states = self._trace(step, specs)
        rows = {"fixed": given.fixed, "series": given.series, "state": given.states}
        converter = Converter(
            (x, input_node(kind, index, _width(x)))
            for kind, group in rows.items()
            for index, x in enumerate(group)
        )
        try:
            results = converter.convert([*states, *([] if output is None else [output])])
        except RecursionError as error:
            raise UnsupportedError("too long a chain of ops") from error
        self._vectors, self._matrices = converter.vectors, converter.matrices
        sources = {given.weights[index].op for index in self._learned}
        outside = {"vector": self._vectors, "matrix": self._matrices}
        differentiated = {
            (kind, index)
            for kind, group in outside.items()
            for index, x in enumerate(group)
            if x.dtype.is_floating and not sources.isdisjoint(ancestors([x]))
        }
        if learned is not None:
            differentiated |= {
                ("series", i) for i, x in enumerate(given.series) if x.dtype.is_floating
            }
        self.program = Program(
            series=tuple(map(_width, given.series)),
            fixed=tuple(map(_width, given.fixed)),
            vectors=tuple(math.prod(x.shape) for x in self._vectors),
            matrices=tuple(tuple(x.shape) for x in self._matrices),
            states=tuple(results[: len(states)]),
            output=None if output is None else results[-1],
            differentiated=frozenset(differentiated),
            bfloat16=bfloat16 and target.host().bfloat16,
        )
        self._kernel, self._settings = kernel(self.program, target.host()), settings

    def _trace(self, step: Step, specs: Inputs) -> tuple[Inputs, Tensor | None, Sequence[Tensor]]:
        def one_step(group: list[Any], axes: int) -> list[tf.TensorSpec]:
            return [tf.TensorSpec((ROWS, *x.shape[axes:]), x.dtype) for x in group]

        found = []
        weights = [tf.TensorSpec(x.shape, x.dtype) for x in specs.weights]
        rows = one_step(specs.fixed, 1), one_step(specs.series, 2), one_step(specs.states, 1)
        function = traced(lambda given: found.append((given, *step(given))))
        self._graph = function.get_concrete_function(Inputs(weights, *rows)).graph
        self._weights = [x.name for x in found[-1][0].weights]
        return found[-1]

    def forward(
        self, inputs: Inputs, mask: Tensor = None, keep: bool = False
    ) -> tuple[list[Tensor], Tensor]:
        """Return [outputs, *last states], and with `keep` the tape that `backward` needs."""
        program = self.program
        arrays = self._arrays(inputs, self._outside_the_loop(inputs.weights), mask)
        shapes: list[Any] = [(None, None, program.output.width)] if program.output else []
        shapes += [(None, x.width) for x in program.states]

        def callback(given: Nest) -> list[np.ndarray]:
            return self._kernel.forward(Arrays(*given), self._settings, keep)

        *results, tape = _called(callback, arrays, [*shapes, (None,)])
        return results, tape

    def backward(
        self, inputs: Inputs, mask: Tensor, tape: Tensor, d_results: list[Tensor]
    ) -> tuple[list[Tensor], dict[int, Tensor], list[Tensor]]:
        """Return the gradients of the learned weights, the real series and the first states."""
        learned = [inputs.weights[index] for index in self._learned]
        with tf.GradientTape(watch_accessed_variables=False) as recorder:
            recorder.watch(learned)
            vectors, matrices = outside = self._outside_the_loop(inputs.weights)
        arrays = self._arrays(inputs, outside, mask)
        groups = {"series": arrays.series, "vector": vectors, "matrix": matrices}
        names = sorted(self.program.differentiated)
        shapes = [x.shape for x in (*(groups[kind][i] for kind, i in names), *arrays.states)]

        def callback(given: Nest) -> list[np.ndarray]:
            *inputs, (tape,), d_results = given
            return self._kernel.backward(Arrays(*inputs), self._settings, tape, d_results)

        given = *arrays, [tape], [tf.cast(x, tf.float32) for x in d_results]
        found = _called(callback, given, shapes)
        by_name = dict(zip(names, found, strict=False))
        d_series = {index: by_name.pop((kind, index)) for kind, index in names if kind == "series"}
        targets = [groups[kind][index] for kind, index in by_name]
        d_weights = dense_gradients(recorder, targets, learned, list(by_name.values()))
        return d_weights, d_series, found[len(names) :]

    def _outside_the_loop(self, weights: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        given = {inner.name: outer for outer, inner in self._graph.captures}
        given |= dict(zip(self._weights, weights, strict=True))
        found = recomputed([*self._vectors, *self._matrices], given)
        found = [tf.cast(x, tf.float32) for x in found]
        vectors, matrices = found[: len(self._vectors)], found[len(self._vectors) :]
        # Copies, since a tape takes one gradient for each tensor and one may stand here twice.
        return [tf.reshape(x, [-1]) for x in vectors], each(tf.identity, matrices)

    def _arrays(self, inputs: Inputs, outside: Nest, mask: Tensor) -> Arrays:
        def flat(group: list[Tensor], axes: int) -> list[Tensor]:
            return [tf.cast(x[..., None] if x.shape.rank == axes else x, tf.float32) for x in group]

        series, fixed, states = (
            flat(inputs.series, 2),
            flat(inputs.fixed, 1),
            flat(inputs.states, 1),
        )
        return Arrays(series, fixed, outside[0], outside[1], states, [] if mask is None else [mask])


def _called(
    callback: Callable[..., list[np.ndarray]], groups: Sequence[Nest], shapes: Sequence[Any]
) -> list[Tensor]:
    """`callback` on these lists of tensors, as arrays. Neither they nor its results are copied."""
    cuts = list(pairwise(accumulate(map(len, groups), initial=0)))

    def on_arrays(*arrays: np.ndarray) -> list[np.ndarray]:
        return callback([arrays[start:stop] for start, stop in cuts])

    types = [tf.float32] * len(shapes)
    results = tf.numpy_function(on_arrays, list(chain(*groups)), types, stateful=False)
    for result, shape in zip(results, shapes, strict=True):
        result.set_shape(shape)
    return list(results)


def _width(row: Tensor) -> int:
    return math.prod(row.shape[1:])
