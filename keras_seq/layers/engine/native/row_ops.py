"""Writes the code of the ops that read a whole row, other than products and lookups.

Each takes the addresses of one row's result and argument. In "take" and "put", the argument is the
values and then the indices, and the node's data is the number of values.
"""

import math
import operator
from collections.abc import Callable

from llvmlite import ir

from keras_seq.layers.engine.native.builder import (
    F32,
    FLOAT_BYTES,
    I64,
    Value,
    Variable,
    float_vector,
)
from keras_seq.layers.engine.native.nodes import Node
from keras_seq.layers.engine.native.vector_math import maximum

Combine = Callable[[Value, Value], Value]


def clamp_index(number: Value, count: int) -> Value:
    """Convert a float to an index within [0, count), whatever value the step has computed."""
    return number.builder.intrinsic("llvm.fptosi.sat.i64.f32", I64, number).clamp(0, count - 1)


def _reduce_row(
    source: Value,
    width: int,
    lanes: int,
    combine: Combine,
    identity: float,
    term: Combine = lambda values, column: values,
) -> Value:
    """Reduce `term` over a row: first lane by lane, and then across the lanes."""
    code = source.builder
    running = Variable(code.constant(identity, float_vector(lanes)))
    for column, count in code.vector_loop(width, lanes):
        values = code.read(source + column * FLOAT_BYTES, float_vector(count))
        terms = term(values, code.integer(column))
        terms = terms.shuffle(terms.coerce(identity), [min(x, count) for x in range(lanes)])
        running.set(combine(running.get(), terms))
    total = running.get()
    while (count := total.type.count) > 1:
        halves = range(count // 2), range(count // 2, count)
        total = combine(*(total.shuffle(total, half) for half in halves))
    return total


def _write_sum(values: Node, result: Value, source: Value, lanes: int) -> None:
    result.builder.write(result, _reduce_row(source, values.args[0].width, lanes, operator.add, 0))


def _write_max(values: Node, result: Value, source: Value, lanes: int) -> None:
    largest = _reduce_row(source, values.args[0].width, lanes, maximum, -math.inf)
    result.builder.write(result, largest)


def _write_cumsum(values: Node, result: Value, source: Value, lanes: int) -> None:
    code, reverse = result.builder, values.data
    total = Variable(code.constant(0, F32))
    with code.loop(0, values.width) as count:
        offset = (values.width - 1 - count if reverse else count) * FLOAT_BYTES
        total.set(total.get() + code.read(source + offset, F32))
        code.write(result + offset, total.get())


def _write_argsort(values: Node, result: Value, source: Value, lanes: int) -> None:
    """Sort descending and stably. A value's rank is the number of values that precede it."""
    code, width = result.builder, values.width
    _clear(result, width, lanes)  # NaN leaves some ranks unset
    with code.loop(0, width) as index:
        value = code.read(source + index * FLOAT_BYTES, float_vector(1))

        def precedes(others: Value, column: Value) -> Value:
            count = others.type.count
            distance = Value(code, code.bitcast((index - column).ir, ir.VectorType(I64, 1)))
            earlier = distance.splat(count) > list(range(count))
            tied = others.equals(value.splat(count)) & earlier
            return ((others > value.splat(count)) | tied).select(others.coerce(1), 0)

        rank = _reduce_row(source, width, lanes, operator.add, 0, precedes)
        rank = clamp_index(Value(code, code.bitcast(rank.ir, F32)), width)
        code.write(result + rank * FLOAT_BYTES, index.cast("sitofp", F32))


def _write_take(values: Node, result: Value, source: Value, lanes: int) -> None:
    code, count = result.builder, values.data
    with code.loop(0, values.width) as column:
        index = clamp_index(code.read(source + (column + count) * FLOAT_BYTES, F32), count)
        code.write(result + column * FLOAT_BYTES, code.read(source + index * FLOAT_BYTES, F32))


def _write_put(values: Node, result: Value, source: Value, lanes: int) -> None:
    """The gradient of "take": adds each value at its index."""
    code, count = result.builder, values.data
    _clear(result, values.width, lanes)
    with code.loop(0, count) as column:
        index = clamp_index(code.read(source + (column + count) * FLOAT_BYTES, F32), values.width)
        address = result + index * FLOAT_BYTES
        code.write(address, code.read(address, F32) + code.read(source + column * FLOAT_BYTES, F32))


def _clear(row: Value, width: int, lanes: int) -> None:
    code = row.builder
    for column, count in code.vector_loop(width, lanes):
        code.write(row + column * FLOAT_BYTES, code.constant(0, float_vector(count)))


WRITERS = {
    "sum": _write_sum,
    "max": _write_max,
    "cumsum": _write_cumsum,
    "argsort": _write_argsort,
    "take": _write_take,
    "put": _write_put,
}
