"""Writes the code of one step: fused elementwise loops, between the ops that read whole rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from llvmlite import ir

from keras_seq.layers.engine.native import row_ops
from keras_seq.layers.engine.native.builder import (
    F32,
    FLOAT_BYTES,
    Builder,
    Number,
    Value,
    float_vector,
)
from keras_seq.layers.engine.native.nodes import ROW_OPS, Node, concat_parts, topological_sort
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.target import Target
from keras_seq.layers.engine.native.vector_math import INSTRUCTIONS

_LINE_FLOATS = 16


def padded_width(width: int) -> int:
    """Round up to an odd number of cache lines, so that rows fall into different cache sets."""
    return (-(-width // _LINE_FLOATS) | 1) * _LINE_FLOATS


@dataclass(frozen=True)
class RowAddresses:
    """Where the rows of a value are in memory."""

    base: Value
    stride: int  # in bytes; 0 if all rows share one
    index: Callable[[Value], Value] | None = None  # maps a row of the step to a row in memory
    is_padded: bool = False  # a product may read whole vectors past the width
    prefetch_offset: Number | None = None  # bytes to the next timestep's row, to prefetch it

    def at(self, row: Value, column: Number = 0) -> Value:
        index = self.index(row) if self.index else row
        return self.base + index * self.stride + column * FLOAT_BYTES

    def from_row(self, row: Value) -> "RowAddresses":
        return replace(self, base=self.at(row))

    def from_column(self, column: int) -> "RowAddresses":
        return replace(self, base=self.base + column * FLOAT_BYTES, is_padded=False)


class Store(NamedTuple):
    values: Node
    rows: RowAddresses
    accumulate: bool = False


class LoopFunction(Builder):
    """A function whose one parameter points to a table of named arguments.

    An argument joins the table when the code first asks for it.
    """

    def __init__(self, name: str) -> None:
        super().__init__(ir.Module(), name, 1)
        self.named_arguments: dict[object, Value] = {}
        self.arena_widths: dict[str, int] = defaultdict(int)

    def argument(self, name: object) -> Value:
        if name not in self.named_arguments:
            position = len(self.named_arguments)
            with self.at_entry():
                self.named_arguments[name] = self.read_int64(self.arguments[0], position)
        return self.named_arguments[name]

    def multiply(self, *args: Number) -> None:
        self.call_at(self.argument("multiply_shared"), self.argument("mailbox"), *args)

    def allocate(self, arena: str, width: int) -> RowAddresses:
        """Reserve an array in `arena`. The caller provides `arena_widths` floats per row."""
        base, rows = self.argument(arena), self.argument((arena, "rows"))
        with self.at_entry():
            base += rows * (self.arena_widths[arena] * FLOAT_BYTES)
        self.arena_widths[arena] += padded_width(width)
        return RowAddresses(base, padded_width(width) * FLOAT_BYTES, is_padded=True)


class StepWriter:
    """Writes a step in stages. Each has its whole-row ops, and then one fused loop over rows."""

    def __init__(
        self, code: LoopFunction, program: Program, target: Target, rows: Value, step: Value
    ) -> None:
        self._code, self._program, self._target = code, program, target
        self._rows, self._step = rows, step
        self.locations: dict[Node, RowAddresses] = {}  # the values that are in memory

    def write(self, stores: Sequence[Store]) -> None:
        """Compute and store these values. No store may overwrite what another one reads."""
        order = topological_sort((x.values for x in stores), self.locations)
        stage = dict.fromkeys(self.locations, 0)
        row_op_nodes = [x for x in order if x.op in ROW_OPS and x not in stage]
        for x in order:
            if x not in stage:
                stage[x] = max((stage[arg] for arg in x.args), default=0) + (x.op in ROW_OPS)
        stores = list(stores)
        readable = {x.values for x in stores if x.rows.is_padded}
        readable |= {x for x in row_op_nodes if x.op != "lookup"}  # a lookup's rows are not padded
        readable |= {x for x, rows in self.locations.items() if rows.is_padded}
        for operand in dict.fromkeys(x.args[0] for x in row_op_nodes):
            if operand not in readable:
                stores.append(Store(operand, self._code.allocate("scratch", operand.width)))
        for current in range(max(stage[x.values] for x in stores) + 1):
            for x in row_op_nodes:
                if stage[x] == current:
                    self.locations[x] = self._write_row_op(x)
            due = [x for x in stores if stage[x.values] == current]
            with self._code.loop(0, self._rows) as row:
                self.write_row(due, row)
            for values, rows, _ in (x for x in due if x.rows.is_padded):
                for first, part in concat_parts(values):
                    self.locations.setdefault(part, rows.from_column(first))
                self.locations[values] = rows

    def write_row(self, stores: Sequence[Store], row: Value) -> None:
        """Write one loop for all parts of equal width, so that shared terms are computed once."""
        by_width, prefetches = defaultdict(list), defaultdict(list)
        for values, rows, accumulate in stores:
            for first, part in concat_parts(values):
                by_width[part.width].append((part, rows.at(row, first), accumulate))
                if rows.prefetch_offset is not None:
                    prefetches[part.width].append(rows.at(row, first) + rows.prefetch_offset)
        for width, group in by_width.items():
            roots = [part for part, *_ in group]
            order = topological_sort(roots, self.locations)
            starts = {x: self.locations[x].at(row) for x in order if x in self.locations}
            for x, start in starts.items():
                offset = self.locations[x].prefetch_offset
                if x.width == width and offset is not None:
                    prefetches[width].append(start + offset)
            for column, count in self._code.vector_loop(width, self._target.lanes):
                for start in prefetches[width]:
                    self._code.prefetch(start + column * FLOAT_BYTES, level=2)
                results = _ExpressionWriter(self._code, starts, column, count).evaluate(roots)
                for result, (_, start, accumulate) in zip(results, group, strict=True):
                    address = start + column * FLOAT_BYTES
                    if accumulate:
                        result += self._code.read(address, result.type)
                    self._code.write(address, result)

    def _write_row_op(self, values: Node) -> RowAddresses:
        code, operand = self._code, values.args[0]
        source = self.locations[operand]
        if values.op == "lookup":
            matrix = values.data[0]
            return self.lookup_rows(code.argument(("matrix", matrix)), matrix, source)
        result = code.allocate("scratch", values.width)
        if values.op == "product":
            self._write_product(result, source, values)
            return result
        with code.loop(0, self._rows) as row:
            row_ops.WRITERS[values.op](values, result.at(row), source.at(row), self._target.lanes)
        return result

    def lookup_rows(
        self, table: Value, matrix: int, indices: RowAddresses, width: int = 0
    ) -> RowAddresses:
        """Address the indexed rows of a table like `matrix`, whose stride is `width` floats."""
        code, (count, dense) = self._code, self._program.matrices[matrix]

        def index(row: Value) -> Value:
            return row_ops.clamp_index(code.read(indices.at(row), F32), count)

        return RowAddresses(table, (width or dense) * FLOAT_BYTES, index)

    def _write_product(self, result: RowAddresses, left: RowAddresses, values: Node) -> None:
        code, depth = self._code, values.args[0].width
        panel_row = self._target.panel * FLOAT_BYTES
        right = code.argument(("packed", values.data[0])), panel_row, depth * panel_row
        if self._program.bfloat16:
            source, left = left, code.allocate("scratch", -(-depth // 2))
            arguments = left.base, left.stride, source.base, source.stride, self._rows, depth
            code.call_at(code.argument("pair_columns"), *arguments)
            depth = -(-depth // 2)
        sizes = self._rows, -(-values.width // self._target.lanes), depth
        operands = result.base, result.stride, left.base, left.stride, FLOAT_BYTES, *right
        code.multiply(*operands, *sizes, 0, self._step & 1)


class _ExpressionWriter:
    """Emits elementwise expressions for `count` columns of one row."""

    def __init__(
        self, code: Builder, starts: dict[Node, Value], column: Number, count: int
    ) -> None:
        self._code, self._starts, self._column, self._count = code, starts, column, count
        self._cache: dict[Node, Value] = {}

    def evaluate(self, roots: Sequence[Node]) -> list[Value]:
        return [self._evaluate_once(x) for x in roots]

    def _evaluate_once(self, x: Node) -> Value:
        if x not in self._cache:
            self._cache[x] = self._emit(x)
        return self._cache[x]

    def _emit(self, x: Node) -> Value:
        ir_type = float_vector(self._count)
        if x.op == "constant":
            return self._code.constant(float(x.data), ir_type)
        if x in self._starts:
            return self._code.read(self._starts[x] + self._column * FLOAT_BYTES, ir_type)
        if x.op == "slice":
            offset = (self._column + x.data) * FLOAT_BYTES
            return self._code.read(self._starts[x.args[0]] + offset, ir_type)
        if x.op == "broadcast":
            (scalar,) = _ExpressionWriter(self._code, self._starts, 0, 1).evaluate(x.args)
            return scalar.splat(self._count)
        return INSTRUCTIONS[x.op](*self.evaluate(x.args))
