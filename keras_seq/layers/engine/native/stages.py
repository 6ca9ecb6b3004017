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
    floats,
)
from keras_seq.layers.engine.native.nodes import ROW_OPS, Node, parts, topological
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.target import Target
from keras_seq.layers.engine.native.vector_math import INSTRUCTIONS

_LINE_FLOATS = 16


def padded(width: int) -> int:
    """Whole cache lines, and an odd number of them, so that rows do not share cache sets."""
    return (-(-width // _LINE_FLOATS) | 1) * _LINE_FLOATS


@dataclass(frozen=True)
class Rows:
    """Where the rows of a value are in memory."""

    base: Value
    stride: int  # in bytes; 0 if all rows share one
    index: Callable[[Value], Value] | None = None  # from a row of the step to a row here
    padded: bool = False  # a product may read whole vectors past the width
    ahead: Number | None = None  # the bytes to what the next step will use, to be prefetched

    def at(self, row: Value, column: Number = 0) -> Value:
        found = self.index(row) if self.index else row
        return self.base + found * self.stride + column * FLOAT_BYTES

    def from_row(self, row: Value) -> "Rows":
        return replace(self, base=self.at(row))

    def from_column(self, column: int) -> "Rows":
        return replace(self, base=self.base + column * FLOAT_BYTES, padded=False)


class Store(NamedTuple):
    values: Node
    rows: Rows
    accumulate: bool = False


class Function(Builder):
    """Takes the address of a table of named arguments, which grows as the code asks for them."""

    def __init__(self, name: str) -> None:
        super().__init__(ir.Module(), name, 1)
        self.table: dict[object, Value] = {}
        self.arena_widths: dict[str, int] = defaultdict(int)

    def argument(self, name: object) -> Value:
        if name not in self.table:
            with self.at_entry():
                self.table[name] = self.element(self.arguments[0], len(self.table))
        return self.table[name]

    def multiply(self, *args: Number) -> None:
        self.call_at(self.argument("multiply_shared"), self.argument("mailbox"), *args)

    def allocate(self, arena: str, width: int) -> Rows:
        """An array in `arena`. The caller makes room for `arena_widths` floats in each row."""
        base, rows = self.argument(arena), self.argument((arena, "rows"))
        with self.at_entry():
            base += rows * (self.arena_widths[arena] * FLOAT_BYTES)
        self.arena_widths[arena] += padded(width)
        return Rows(base, padded(width) * FLOAT_BYTES, padded=True)


class StepWriter:
    def __init__(
        self, code: Function, program: Program, target: Target, rows: Value, step: Value
    ) -> None:
        self._code, self._program, self._target = code, program, target
        self._rows, self._step = rows, step
        self.places: dict[Node, Rows] = {}  # the values that are in memory

    def write(self, stores: Sequence[Store]) -> None:
        """No store may overwrite what another one reads."""
        order = topological((x.values for x in stores), self.places)
        stage = dict.fromkeys(self.places, 0)
        whole_rows = [x for x in order if x.op in ROW_OPS and x not in stage]
        for x in order:
            if x not in stage:
                stage[x] = max((stage[arg] for arg in x.args), default=0) + (x.op in ROW_OPS)
        stores = list(stores)
        readable = {x.values for x in stores if x.rows.padded}
        readable |= {x for x in whole_rows if x.op != "lookup"}  # whose rows stay in the table
        readable |= {x for x, rows in self.places.items() if rows.padded}
        for operand in dict.fromkeys(x.args[0] for x in whole_rows):
            if operand not in readable:
                stores.append(Store(operand, self._code.allocate("scratch", operand.width)))
        for now in range(max(stage[x.values] for x in stores) + 1):
            for x in whole_rows:
                if stage[x] == now:
                    self.places[x] = self._row_op(x)
            due = [x for x in stores if stage[x.values] == now]
            with self._code.loop(0, self._rows) as row:
                self.write_row(due, row)
            for values, rows, _ in (x for x in due if x.rows.padded):
                for first, part in parts(values):
                    self.places.setdefault(part, rows.from_column(first))
                self.places[values] = rows

    def write_row(self, stores: Sequence[Store], row: Value) -> None:
        """One loop for all the parts of one width, in which shared terms are computed once."""
        by_width, upcoming = defaultdict(list), defaultdict(list)
        for values, rows, accumulate in stores:
            for first, part in parts(values):
                by_width[part.width].append((part, rows.at(row, first), accumulate))
                if rows.ahead is not None:
                    upcoming[part.width].append(rows.at(row, first) + rows.ahead)
        for width, group in by_width.items():
            roots = [part for part, *_ in group]
            order = topological(roots, self.places)
            starts = {x: self.places[x].at(row) for x in order if x in self.places}
            for x, start in starts.items():
                if x.width == width and (ahead := self.places[x].ahead) is not None:
                    upcoming[width].append(start + ahead)
            for column, count in self._code.vectors(width, self._target.lanes):
                for start in upcoming[width]:
                    self._code.prefetch(start + column * FLOAT_BYTES, level=2)
                results = _Evaluation(self._code, starts, column, count).of(roots)
                for result, (_, start, accumulate) in zip(results, group, strict=True):
                    address = start + column * FLOAT_BYTES
                    if accumulate:
                        result += self._code.read(address, result.type)
                    self._code.write(address, result)

    def _row_op(self, values: Node) -> Rows:
        code, operand = self._code, values.args[0]
        source = self.places[operand]
        if values.op == "lookup":
            return self.looked_up(code.argument(("matrix", values.data[0])), values.data[0], source)
        result = code.allocate("scratch", values.width)
        if values.op == "product":
            self._product(result, source, values)
            return result
        with code.loop(0, self._rows) as row:
            row_ops.WRITERS[values.op](values, result.at(row), source.at(row), self._target.lanes)
        return result

    def looked_up(self, table: Value, matrix: int, indices: Rows, width: int = 0) -> Rows:
        """The rows of a table that is shaped like `matrix`, with `width` floats between them."""
        code, (count, dense) = self._code, self._program.matrices[matrix]

        def index(row: Value) -> Value:
            return row_ops.index_within(code.read(indices.at(row), F32), count)

        return Rows(table, (width or dense) * FLOAT_BYTES, index)

    def _product(self, result: Rows, left: Rows, values: Node) -> None:
        code, depth = self._code, values.args[0].width
        panel_row = self._target.panel * FLOAT_BYTES
        right = code.argument(("packed", values.data[0])), panel_row, depth * panel_row
        if self._program.bfloat16:
            source, left = left, code.allocate("scratch", -(-depth // 2))
            copying = left.base, left.stride, source.base, source.stride, self._rows, depth
            code.call_at(code.argument("pair_columns"), *copying)
            depth = -(-depth // 2)
        sizes = self._rows, -(-values.width // self._target.lanes), depth
        operands = result.base, result.stride, left.base, left.stride, FLOAT_BYTES, *right
        code.multiply(*operands, *sizes, 0, self._step & 1)


class _Evaluation:
    """Elementwise expressions at `count` columns of one row."""

    def __init__(
        self, code: Builder, starts: dict[Node, Value], column: Number, count: int
    ) -> None:
        self._code, self._starts, self._column, self._count = code, starts, column, count
        self._done: dict[Node, Value] = {}

    def of(self, roots: Sequence[Node]) -> list[Value]:
        return [self._value(x) for x in roots]

    def _value(self, x: Node) -> Value:
        if x not in self._done:
            self._done[x] = self._computed(x)
        return self._done[x]

    def _computed(self, x: Node) -> Value:
        kind = floats(self._count)
        if x.op == "constant":
            return self._code.constant(float(x.data), kind)
        if x in self._starts:
            return self._code.read(self._starts[x] + self._column * FLOAT_BYTES, kind)
        if x.op == "slice":
            offset = (self._column + x.data) * FLOAT_BYTES
            return self._code.read(self._starts[x.args[0]] + offset, kind)
        if x.op == "broadcast":
            return _Evaluation(self._code, self._starts, 0, 1).of(x.args)[0].splat(self._count)
        return INSTRUCTIONS[x.op](*self.of(x.args))
