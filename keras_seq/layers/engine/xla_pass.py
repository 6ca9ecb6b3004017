"""The pass as XLA loops, for a GPU, a caller's `jit_compile`, or a step without native code."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.tf_utils import map_structure
from keras_seq.layers.engine.xla.block import Block
from keras_seq.layers.engine.xla.time_blocks import scan_blocks, single_block_size


class XlaPass:
    """Runs a `Block` along the time axis, with one trace for each way of cutting that axis."""

    def __init__(self, recurrence: Recurrence, specs: Operands, trainable: tuple[int, ...]) -> None:
        self._block = Block(recurrence, specs, trainable)
        self._specs = specs
        self._recompute = recurrence.config.recompute
        self._functions: dict[object, Any] = {}

    def forward(self, operands: Operands, save: bool) -> Nest:
        size = self._single_block_size(operands)
        function = self._get_function((size, save), lambda x: self._forward(x, size, save))
        return function(operands)

    def backward(self, operands: Operands, saved: Nest, d_results: list[Tensor]) -> Nest:
        size = self._single_block_size(operands)
        forward = self._functions[size, True].get_concrete_function()
        d_specs, saved_specs = map_structure(tf.type_spec_from_value, forward.structured_outputs)
        function = self._get_function(
            (size, "backward"), lambda *x: self._backward(size, *x), saved_specs, d_specs
        )
        return function(operands, saved, d_results)

    def _single_block_size(self, operands: Operands) -> int | None:
        return None if self._recompute else single_block_size(operands.series["inputs"].shape[1])

    def _get_function(self, key: object, function: Callable[..., Nest], *more_specs: Nest) -> Any:
        if key not in self._functions:
            self._functions[key] = tf_function(function, [self._specs, *more_specs])
        return self._functions[key]

    def _forward(self, operands: Operands, single_size: int | None, save: bool) -> Nest:
        weights, dropout, series, carry = operands
        matrices = self._block.cast_weights(weights)

        def body(carry: Nest, series: Nest, _: None, count: Tensor) -> Nest:
            block = Operands(weights, dropout, series, carry)
            if save and self._recompute:
                return *self._block.forward(block, matrices, count, False)[:2], carry
            return self._block.forward(block, matrices, count, save)

        carry, outputs, saved = scan_blocks(body, single_size, carry, series, ())
        return [*outputs, *carry], saved

    def _backward(
        self, single_size: int | None, operands: Operands, saved: Nest, d_results: list[Tensor]
    ) -> Nest:
        weights, dropout, series, carry = operands
        matrices = self._block.cast_weights(weights)

        def body(state: Nest, block_inputs: Nest, saved: Nest, count: Tensor) -> Nest:
            (d_carry, d_totals), (series, d_outputs) = state, block_inputs
            if self._recompute:  # only the block's initial carry was saved
                block = Operands(weights, dropout, series, saved)
                saved = self._block.forward(block, matrices, count, True)[2]
            d_carry, d_weights, d_series = self._block.backward(
                Operands(weights, dropout, series, d_carry), matrices, count, saved, d_outputs
            )
            return (d_carry, map_structure(tf.add, d_totals, d_weights)), d_series, ()

        d_outputs, d_last = d_results[: -len(carry)], d_results[-len(carry) :]
        zeros = [tf.zeros_like(weights[index]) for index in self._block.trainable]
        (d_carry, d_weights), d_series, _ = scan_blocks(
            body, single_size, (d_last, zeros), (series, d_outputs), saved, reverse=True
        )
        return [d_weights, d_series, d_carry]
