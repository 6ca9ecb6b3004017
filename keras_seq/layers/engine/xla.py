"""The pass on XLA's loops: for a GPU, a caller's `jit_compile`, and steps with no native code."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.block import Block
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.timeline import single_block, sweep

each = tf.nest.map_structure


class XlaPass:
    """Sweeps the time axis with a `Block`. Each way to cut it is traced once."""

    def __init__(self, recurrence: Recurrence, specs: Operands, learned: tuple[int, ...]) -> None:
        self._block = Block(recurrence, specs, learned)
        self._specs = specs
        self._recomputes = recurrence.form.recomputes
        self._functions: dict[object, Any] = {}

    def forward(self, operands: Operands, keep: bool) -> Nest:
        single = self._single_block(operands)
        return self._traced((single, keep), lambda x: self._forward(x, single, keep))(operands)

    def backward(self, operands: Operands, kept: Nest, d_results: list[Tensor]) -> Nest:
        single = self._single_block(operands)
        given = self._functions[single, True].get_concrete_function().structured_outputs
        d_specs, kept_specs = each(tf.type_spec_from_value, given)
        function = self._traced(
            (single, "backward"), lambda *x: self._backward(single, *x), kept_specs, d_specs
        )
        return function(operands, kept, d_results)

    def _single_block(self, operands: Operands) -> int | None:
        return None if self._recomputes else single_block(operands.series["inputs"].shape[1])

    def _traced(self, key: object, function: Callable[..., Nest], *more_specs: Nest) -> Any:
        if key not in self._functions:
            self._functions[key] = traced(function, [self._specs, *more_specs])
        return self._functions[key]

    def _forward(self, operands: Operands, single: int | None, keep: bool) -> Nest:
        weights, dropout, series, carry = operands
        matrices = self._block.matrices(weights)

        def body(carry: Nest, series: Nest, _: None, count: Tensor) -> Nest:
            now = Operands(weights, dropout, series, carry)
            if keep and self._recomputes:
                return *self._block.forward(now, matrices, count, False)[:2], carry
            return self._block.forward(now, matrices, count, keep)

        carry, outputs, kept = sweep(body, single, carry, series, ())
        return [*outputs, *carry], kept

    def _backward(
        self, single: int | None, operands: Operands, kept: Nest, d_results: list[Tensor]
    ) -> Nest:
        weights, dropout, series, carry = operands
        matrices = self._block.matrices(weights)

        def body(state: Nest, both: Nest, kept: Nest, count: Tensor) -> Nest:
            if self._recomputes:  # only the block's first carry was kept
                first = Operands(weights, dropout, both[0], kept)
                kept = self._block.forward(first, matrices, count, True)[2]
            d_carry, d_weights, d_series = self._block.backward(
                Operands(weights, dropout, both[0], state[0]), matrices, count, kept, both[1]
            )
            return (d_carry, each(tf.add, state[1], d_weights)), d_series, ()

        d_outputs, d_last = d_results[: -len(carry)], d_results[-len(carry) :]
        zeros = [tf.zeros_like(weights[index]) for index in self._block.learned]
        (d_carry, d_weights), d_series, _ = sweep(
            body, single, (d_last, zeros), (series, d_outputs), kept, reverse=True
        )
        return [d_weights, d_series, d_carry]
