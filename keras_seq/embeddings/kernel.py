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

from keras_seq.embeddings.native import FAST, compiled

LANES = 16  # floats in a cache line
# LLVM turns u / sqrt(G) into a quick estimate and one Newton step only if G is taken to be finite.
_FLAGS = sorted({*FAST, "ninf"})
_AHEAD = 8  # pairs
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


@functools.cache
def kernel(width: int) -> Callable[..., float]:
    """For rows of `width` floats, a multiple of `LANES`, each followed by its accumulators."""

    @compiled
    def visit(
        records: np.ndarray,
        logs: np.ndarray,
        weights: np.ndarray,
        table: np.ndarray,
        rates: np.ndarray,
        bits: int,
        depth: int,
    ) -> float:
        low, total = (1 << bits) - 1, 0.0

        def start(number: int, table_number: int) -> int:
            return (
                (((table_number << bits) + (number & low)) * depth + (number >> bits)) * 2 * width
            )

        for pair in range(len(records)):
            soon = records[min(pair + _AHEAD, len(records) - 1)]
            _prefetch(table, start(soon["word"], 0), start(soon["context"], 1), width)
            a, b = start(records[pair]["word"], 0), start(records[pair]["context"], 1)
            error = _dot(table, a, b, width) - logs[pair]
            pull = weights[pair] * error
            total += pull * error
            _adagrad(table, a, b, rates, pull, width)
        return total / 2

    return visit


class _Vectors:
    """Emits operations on `LANES` floats at once."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder
        self.add, self.sub, self.mul, self.div = (
            functools.partial(getattr(builder, name), flags=_FLAGS)
            for name in ("fadd", "fsub", "fmul", "fdiv")
        )

    def row(self, kind: Any, array: Any, start: Any, width: int) -> list[Any]:
        """Pointers to the vectors of `array.flat[start : start + width]`."""
        data = self._context.make_array(kind)(self._context, self._builder, array).data
        first = self._builder.bitcast(self._builder.gep(data, [start]), _VECTOR.as_pointer())
        return [self._builder.gep(first, [cgutils.intp_t(x)]) for x in range(width // LANES)]

    def load(self, pointer: Any) -> Any:
        return self._builder.load(pointer, align=4)

    def store(self, pointer: Any, value: Any) -> None:
        self._builder.store(value, pointer, align=4)

    def spread(self, value: Any) -> Any:
        one = self._builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
        return self._builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, LANES)(None))

    def call(self, name: str, returns: Any, *values: Any) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        name = f"llvm.{name}.v{LANES}f32"
        function = cgutils.get_or_insert_function(self._builder.module, kind, name)
        return self._builder.call(function, values, fastmath=_FLAGS)


@intrinsic(prefer_literal=True)
def _prefetch(_: Any, table: Any, a: Any, b: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        on, whole = _Vectors(context, builder), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [_VECTOR.as_pointer(), whole, whole, whole])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for start in values[1:3]:
            for line in on.row(table, values[0], start, 2 * width.literal_value):
                builder.call(fetch, [line, whole(0), whole(3), whole(1)])  # data, to every cache

    return types.void(table, a, b, width), emit


@intrinsic(prefer_literal=True)
def _dot(_: Any, table: Any, a: Any, b: Any, width: Any) -> Any:
    """The product of the rows that start at `a` and `b`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        on = _Vectors(context, builder)
        rows = (on.row(table, values[0], start, width.literal_value) for start in values[1:3])
        products = [on.mul(on.load(x), on.load(y)) for x, y in zip(*rows, strict=True)]
        return on.call("vector.reduce.fadd", _FLOAT, _FLOAT(0), functools.reduce(on.add, products))

    return types.float32(table, a, b, width), emit


@intrinsic(prefer_literal=True)
def _adagrad(_: Any, table: Any, a: Any, b: Any, rates: Any, pull: Any, width: Any) -> Any:
    """For each of the two rows: u = its rates * pull * the other; it -= u / sqrt(G); G += u * u."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        on, size = _Vectors(context, builder), width.literal_value
        rows = [on.row(table, values[0], start, 2 * size) for start in values[1:3]]
        speeds, count = on.row(rates, values[3], cgutils.intp_t(0), 2 * size), size // LANES
        pulls = on.spread(values[4])
        for index in range(count):
            old = [on.load(row[index]) for row in rows]
            for side, row in enumerate(rows):
                step = on.mul(on.mul(on.load(speeds[side * count + index]), old[1 - side]), pulls)
                squares = on.load(row[count + index])
                move = on.div(step, on.call("sqrt", _VECTOR, squares))
                on.store(row[index], on.sub(old[side], move))
                on.store(row[count + index], on.add(squares, on.mul(step, step)))

    return types.void(table, a, b, rates, pull, width), emit
