"""GloVe's inner loop, in vector instructions.

Numba's own vectoriser leaves loops this short to scalar code. So the two operations on a row are
written in LLVM's portable vectors, which it lowers to whatever the processor has.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from keras_seq.embeddings.native import FASTMATH_FLAGS, jit

LANES = 16  # floats in a cache line
# LLVM turns u / sqrt(G) into a quick estimate and one Newton step only if G is taken to be finite.
_FLAGS = sorted({*FASTMATH_FLAGS, "ninf"})
_PREFETCH_PAIRS = 8
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


@functools.cache
def make_kernel(width: int) -> Callable[..., float]:
    """For rows of `width` floats, a multiple of `LANES`, each followed by its accumulators."""

    @jit
    def train_pairs(
        records: np.ndarray,
        logs: np.ndarray,
        weights: np.ndarray,
        table: np.ndarray,
        rates: np.ndarray,
        bits: int,
        rows_per_tile: int,
    ) -> float:
        mask, total = (1 << bits) - 1, 0.0

        def locate(word: int, table_index: int) -> int:
            tile = (table_index << bits) + (word & mask)
            return (tile * rows_per_tile + (word >> bits)) * 2 * width

        for pair in range(len(records)):
            upcoming = records[min(pair + _PREFETCH_PAIRS, len(records) - 1)]
            _prefetch(table, locate(upcoming["word"], 0), locate(upcoming["context"], 1), width)
            a, b = locate(records[pair]["word"], 0), locate(records[pair]["context"], 1)
            error = _dot(table, a, b, width) - logs[pair]
            weighted_error = weights[pair] * error
            total += weighted_error * error
            _adagrad(table, a, b, rates, weighted_error, width)
        return total / 2

    return train_pairs


class _VectorBuilder:
    """Emits operations on `LANES` floats at once."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder
        self.add, self.sub, self.mul, self.div = (
            functools.partial(getattr(builder, name), flags=_FLAGS)
            for name in ("fadd", "fsub", "fmul", "fdiv")
        )

    def row(self, type_: Any, array: Any, offset: Any, width: int) -> list[Any]:
        """Pointers to the vectors of `array.flat[offset : offset + width]`."""
        data = self._context.make_array(type_)(self._context, self._builder, array).data
        first = self._builder.bitcast(self._builder.gep(data, [offset]), _VECTOR.as_pointer())
        return [self._builder.gep(first, [cgutils.intp_t(x)]) for x in range(width // LANES)]

    def load(self, pointer: Any) -> Any:
        return self._builder.load(pointer, align=4)

    def store(self, pointer: Any, value: Any) -> None:
        self._builder.store(value, pointer, align=4)

    def broadcast(self, value: Any) -> Any:
        one = self._builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
        return self._builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, LANES)(None))

    def call(self, name: str, returns: Any, *values: Any) -> Any:
        type_ = ir.FunctionType(returns, [value.type for value in values])
        name = f"llvm.{name}.v{LANES}f32"
        function = cgutils.get_or_insert_function(self._builder.module, type_, name)
        return self._builder.call(function, values, fastmath=_FLAGS)


@intrinsic(prefer_literal=True)
def _prefetch(_: Any, table: Any, a: Any, b: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        ops, int32 = _VectorBuilder(context, builder), cgutils.int32_t
        type_ = ir.FunctionType(ir.VoidType(), [_VECTOR.as_pointer(), int32, int32, int32])
        fetch = cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0")
        for offset in values[1:3]:
            for line in ops.row(table, values[0], offset, 2 * width.literal_value):
                builder.call(fetch, [line, int32(0), int32(3), int32(1)])  # data, to every cache

    return types.void(table, a, b, width), emit


@intrinsic(prefer_literal=True)
def _dot(_: Any, table: Any, a: Any, b: Any, width: Any) -> Any:
    """The product of the rows that start at `a` and `b`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        ops = _VectorBuilder(context, builder)
        rows = (ops.row(table, values[0], offset, width.literal_value) for offset in values[1:3])
        products = [ops.mul(ops.load(x), ops.load(y)) for x, y in zip(*rows, strict=True)]
        return ops.call(
            "vector.reduce.fadd", _FLOAT, _FLOAT(0), functools.reduce(ops.add, products)
        )

    return types.float32(table, a, b, width), emit


@intrinsic(prefer_literal=True)
def _adagrad(
    _: Any, table: Any, a: Any, b: Any, rates: Any, weighted_error: Any, width: Any
) -> Any:
    """For both rows: u = rates * weighted_error * other row; row -= u / sqrt(G); G += u * u."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        ops, size = _VectorBuilder(context, builder), width.literal_value
        rows = [ops.row(table, values[0], offset, 2 * size) for offset in values[1:3]]
        rate_row = ops.row(rates, values[3], cgutils.intp_t(0), 2 * size)
        count = size // LANES
        errors = ops.broadcast(values[4])
        for index in range(count):
            old = [ops.load(row[index]) for row in rows]
            for side, row in enumerate(rows):
                rate = ops.load(rate_row[side * count + index])
                step = ops.mul(ops.mul(rate, old[1 - side]), errors)
                squares = ops.load(row[count + index])
                move = ops.div(step, ops.call("sqrt", _VECTOR, squares))
                ops.store(row[index], ops.sub(old[side], move))
                ops.store(row[count + index], ops.add(squares, ops.mul(step, step)))

    return types.void(table, a, b, rates, weighted_error, width), emit
