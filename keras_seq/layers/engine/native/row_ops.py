"""Writes the code of the ops that read a whole row, other than products and lookups.

Each takes the addresses of one row's result and argument. In "take" and "put", the argument is the
values and then the indices, and the node's data is the number of values.
"""

import math
import operator
from collections.abc import Callable

from llvmlite import ir

from keras_seq.layers.engine.native.builder import F32, FLOAT_BYTES, I64, Value, Variable, floats
from keras_seq.layers.engine.native.nodes import Node
from keras_seq.layers.engine.native.vector_math import maximum

Combine = Callable[[Value, Value], Value]


def index_within(number: Value, count: int) -> Value:
    """Never outside the array, whatever the step has computed."""
    return number.builder.intrinsic("llvm.fptosi.sat.i64.f32", I64, number).clamp(0, count - 1)


def _reduced(
    source: Value,
    width: int,
    lanes: int,
    combine: Combine,
    neutral: float,
    term: Combine = lambda values, column: values,
) -> Value:
    code = source.builder
    running = Variable(code.constant(neutral, floats(lanes)))
    for column, count in code.vectors(width, lanes):
        found = term(code.read(source + column * FLOAT_BYTES, floats(count)), code.whole(column))
        found = found.shuffle(found.like(neutral), [min(x, count) for x in range(lanes)])
        running.set(combine(running.get(), found))
    total = running.get()
    while (count := total.type.count) > 1:
        halves = range(count // 2), range(count // 2, count)
        total = combine(*(total.shuffle(total, half) for half in halves))
    return total


def _sum(values: Node, result: Value, source: Value, lanes: int) -> None:
    result.builder.write(result, _reduced(source, values.args[0].width, lanes, operator.add, 0))


def _max(values: Node, result: Value, source: Value, lanes: int) -> None:
    result.builder.write(result, _reduced(source, values.args[0].width, lanes, maximum, -math.inf))


def _cumsum(values: Node, result: Value, source: Value, lanes: int) -> None:
    code, reverse = result.builder, values.data
    total = Variable(code.constant(0, F32))
    with code.loop(0, values.width) as count:
        offset = (values.width - 1 - count if reverse else count) * FLOAT_BYTES
        total.set(total.get() + code.read(source + offset, F32))
        code.write(result + offset, total.get())


def _argsort(values: Node, result: Value, source: Value, lanes: int) -> None:
    """Descending and stable. A value's place is the number of those that come before it."""
    code, width = result.builder, values.width
    _clear(result, width, lanes)  # NaN leaves some places unset
    with code.loop(0, width) as index:
        own = code.read(source + index * FLOAT_BYTES, floats(1))

        def before(others: Value, column: Value) -> Value:
            count = others.type.count
            ahead = Value(code, code.bitcast((index - column).ir, ir.VectorType(I64, 1)))
            earlier = ahead.splat(count) > list(range(count))
            tied = others.equals(own.splat(count)) & earlier
            return ((others > own.splat(count)) | tied).select(others.like(1), 0)

        place = _reduced(source, width, lanes, operator.add, 0, before)
        place = index_within(Value(code, code.bitcast(place.ir, F32)), width)
        code.write(result + place * FLOAT_BYTES, index.cast("sitofp", F32))


def _take(values: Node, result: Value, source: Value, lanes: int) -> None:
    code, count = result.builder, values.data
    with code.loop(0, values.width) as column:
        index = index_within(code.read(source + (column + count) * FLOAT_BYTES, F32), count)
        code.write(result + column * FLOAT_BYTES, code.read(source + index * FLOAT_BYTES, F32))


def _put(values: Node, result: Value, source: Value, lanes: int) -> None:
    """The gradient of "take": adds each value at its index."""
    code, count = result.builder, values.data
    _clear(result, values.width, lanes)
    with code.loop(0, count) as column:
        index = index_within(code.read(source + (column + count) * FLOAT_BYTES, F32), values.width)
        address = result + index * FLOAT_BYTES
        code.write(address, code.read(address, F32) + code.read(source + column * FLOAT_BYTES, F32))


def _clear(row: Value, width: int, lanes: int) -> None:
    code = row.builder
    for column, count in code.vectors(width, lanes):
        code.write(row + column * FLOAT_BYTES, code.constant(0, floats(count)))


WRITERS = {
    "sum": _sum,
    "max": _max,
    "cumsum": _cumsum,
    "argsort": _argsort,
    "take": _take,
    "put": _put,
}
