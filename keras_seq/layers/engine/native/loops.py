"""Writes a program's forward and backward loops over the steps "start" to "stop" of a shard.

Both read the states, or their gradients, from the arrays ("first", i), and leave them in
("last", i). `packing.Shard` explains the arguments that it gives. The others are the program's
inputs by their names, their gradients as ("d", name), and these arenas:

    scratch  the states, and a step's intermediate values
    tape     the saved activations of all steps, or of one step if "keep" is 0
    chunk    the operands of the matrices' gradients, which are multiplied every few steps
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from keras_seq.layers.engine.native.builder import FLOAT_BYTES, Value, Variable
from keras_seq.layers.engine.native.nodes import Node, constant, input_node
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.stages import Function, Rows, StepWriter, Store, padded
from keras_seq.layers.engine.native.target import Target


class _Shard:
    """What lies around a loop: copying the shard's rows in and out, and clearing arrays."""

    def __init__(self, code: Function, program: Program, target: Target) -> None:
        self.code, self.program, self.target = code, program, target
        self.states = [code.allocate("scratch", x.width) for x in program.states]
        self.fixed = [code.allocate("scratch", width) for width in program.fixed]
        self._writer = StepWriter(code, program, target, code.argument("row_count"), code.whole(0))
        for index, (x, rows) in enumerate(zip(program.states, self.states, strict=True)):
            self._copy(self._indexed(("first", index), x.width, "rows"), rows, x.width)
        for index, (width, rows) in enumerate(zip(program.fixed, self.fixed, strict=True)):
            self._copy(self._indexed(("fixed", index), width, "rows"), rows, width)

    def store_states(self) -> None:
        for index, (x, rows) in enumerate(zip(self.program.states, self.states, strict=True)):
            self._copy(rows, self._indexed(("last", index), x.width, "rows"), x.width)

    def clear(self, rows: Rows, width: int, count: Value | int) -> None:
        with self.code.loop(0, count) as row:
            self._writer.write_row([Store(constant(0, width), rows)], row)

    def clear_masked(self, name: object, width: int) -> None:
        self.clear(self._indexed(name, width, "idle"), width, self.code.argument("idle_count"))

    def _indexed(self, name: object, width: int, indices: str) -> Rows:
        code = self.code
        index = partial(code.element, code.argument(indices))
        return Rows(code.argument(name), width * FLOAT_BYTES, index)

    def _copy(self, source: Rows, copy: Rows, width: int) -> None:
        self._writer.places = {(values := input_node("copied", 0, width)): source}
        self._writer.write([Store(values, copy)])


class _Step:
    """One step inside the loop: its rows, and where their inputs are."""

    def __init__(self, shard: _Shard, step: Value, direction: int) -> None:
        self._direction = direction
        self._code, self._program = code, program = shard.code, shard.program
        offsets = code.argument("offsets")
        self.start = code.element(offsets, step)
        self.rows = code.element(offsets, step + 1) - self.start
        self.writer = StepWriter(code, program, shard.target, self.rows, step)
        done = self.start - code.element(offsets, code.argument("start"))
        tape_row = done * code.argument("keep")
        self.tape: dict[Node, Rows] = {}
        for x in program.saved:
            rows = code.allocate("tape", x.width).from_row(tape_row)
            self.tape[x] = replace(rows, ahead=self.rows * (direction * rows.stride))
        self.states, places = shard.states, self.writer.places
        for index, width in enumerate(program.series):
            places[input_node("series", index, width)] = self.by_position(("series", index), width)
        for index, width in enumerate(program.fixed):
            places[input_node("fixed", index, width)] = shard.fixed[index]
        for index, width in enumerate(program.vectors):
            places[input_node("vector", index, width)] = Rows(code.argument(("vector", index)), 0)

    def by_position(self, name: object, width: int, later: Value | int = 0) -> Rows:
        """In an array of [batch, time, width]."""
        positions = self._code.argument("positions")
        return Rows(
            self._code.argument(name),
            width * FLOAT_BYTES,
            lambda row: self._code.element(positions, self.start + row) + later,
            ahead=self._direction * width * FLOAT_BYTES,
        )

    def place_states(self, kind: str) -> None:
        for index, (x, rows) in enumerate(zip(self._program.states, self.states, strict=True)):
            self.writer.places[input_node(kind, index, x.width)] = rows

    def scratch(self, values: list[Node]) -> list[Store]:
        return [Store(x, self._code.allocate("scratch", x.width)) for x in dict.fromkeys(values)]

    def replace_states(self, values: list[Node], computed: list[Store]) -> None:
        """From copies, and last of all, because the rest of the step reads the old states."""
        self.writer.places = {x.values: x.rows for x in computed}
        stores = []
        for index, (x, rows) in enumerate(zip(values, self.states, strict=True)):
            copy = input_node("next_state", index, x.width)
            self.writer.places[copy] = self.writer.places[x]
            stores.append(Store(copy, rows))
        self.writer.write(stores)

    @contextmanager
    def each_output(self, row: Value, width: int) -> Iterator[Rows]:
        """Loop over a step's output, and over its repeats at the masked steps after it."""
        code = self._code
        with code.loop(0, code.element(code.argument("repeats"), self.start + row)) as later:
            yield self.by_position(("outputs", 0), width, later)


@contextmanager
def _function(program: Program, target: Target) -> Iterator[tuple[Function, _Shard]]:
    code = Function("run")
    with code.flushing_denormals(target.x86):
        yield code, (shard := _Shard(code, program, target))
        shard.store_states()
    code.ret_void()


def forward(program: Program, target: Target) -> Function:
    with _function(program, target) as (code, shard):
        if program.output:
            shard.clear_masked(("outputs", 0), program.output.width)
        with code.loop(code.argument("start"), code.argument("stop")) as time:
            _step_forward(code, program, _Step(shard, time, 1))
    return code


def _step_forward(code: Function, program: Program, step: _Step) -> None:
    step.place_states("state")
    results = step.scratch(program.results)
    step.writer.write([*(Store(*x) for x in step.tape.items()), *results])
    if program.output:
        width = program.output.width
        output = input_node("output", 0, width)
        step.writer.places[output] = step.writer.places[program.output]
        with code.loop(0, step.rows) as row, step.each_output(row, width) as outputs:
            step.writer.write_row([Store(output, outputs)], row)
    step.replace_states(list(program.states), results)


def backward(program: Program, target: Target) -> Function:
    """Here the outputs and the states are gradients, and the weights' sums have padded rows."""
    operands = dict.fromkeys(x for _, *pair in program.gradients.products for x in pair)
    with _function(program, target) as (code, shard):
        _clear_gradients(code, program, shard)
        chunks = {x: code.allocate("chunk", x.width) for x in operands}
        start, stop = code.argument("start"), code.argument("stop")
        capacity = code.argument("chunk_capacity")
        filled = Variable(code.whole(0))
        with code.loop(0, stop - start) as done:
            step = _Step(shard, stop - 1 - done, -1)
            stacked = {x: rows.from_row(filled.get()) for x, rows in chunks.items()}
            _step_back(code, program, step, stacked)
            filled.set(filled.get() + step.rows)
            with code.if_then(((filled.get() >= capacity) | (done + 1).equals(stop - start)).ir):
                _add_matrix_gradients(code, program, target, chunks, filled.get())
                filled.set(code.whole(0))
    return code


def _clear_gradients(code: Function, program: Program, shard: _Shard) -> None:
    for name in sorted(program.differentiated):
        kind, index = name
        if kind == "series":
            shard.clear_masked(("d", name), program.series[index])
            continue
        count, width = program.matrices[index] if kind == "matrix" else (1, program.vectors[index])
        sums = Rows(code.argument(("d", name)), padded(width) * FLOAT_BYTES)
        shard.clear(sums, padded(width), code.argument("clears_sums") * count)


def _step_back(code: Function, program: Program, step: _Step, stacked: dict[Node, Rows]) -> None:
    gradients, writer = program.gradients, step.writer
    writer.places |= step.tape
    step.place_states("d_state")
    if program.output:
        width = program.output.width
        total, one = code.allocate("scratch", width), input_node("one_d_output", 0, width)
        with code.loop(0, step.rows) as row:
            writer.write_row([Store(constant(0, width), total)], row)
            with step.each_output(row, width) as writer.places[one]:
                writer.write_row([Store(one, total, accumulate=True)], row)
        writer.places[input_node("d_output", 0, width)] = total

    def gradient(kind: str, index: int, width: int) -> Node:
        return gradients.inputs.get(input_node(kind, index, width)) or constant(0, width)

    d_states = [gradient("state", i, x.width) for i, x in enumerate(program.states)]
    results = step.scratch([*d_states, *(x for _, *pair in gradients.lookups for x in pair)])
    stores = [*(Store(*x) for x in stacked.items()), *results]
    for name in sorted(program.differentiated):
        kind, index = name
        if kind == "series":
            width = program.series[index]
            stores.append(Store(gradient(*name, width), step.by_position(("d", name), width)))
        elif kind == "vector":
            sums = Rows(code.argument(("d", name)), 0)
            stores.append(Store(gradient(*name, program.vectors[index]), sums, accumulate=True))
    writer.write(stores)
    for matrix, indices, d_rows in gradients.lookups:
        table = code.argument(("d", ("matrix", matrix)))
        sums = writer.looked_up(table, matrix, writer.places[indices], padded(d_rows.width))
        writer.write([Store(d_rows, sums, accumulate=True)])
    step.replace_states(d_states, results)


def _add_matrix_gradients(
    code: Function, program: Program, target: Target, chunks: dict[Node, Rows], depth: Value
) -> None:
    if program.bfloat16:
        for values, rows in chunks.items():
            code.call_at(code.argument("pair_rows"), rows.base, rows.stride, depth, values.width)
        depth = (depth + 1) >> 1
    for matrix, left, d_result in program.gradients.products:
        sums = code.argument(("d", ("matrix", matrix))), padded(d_result.width) * FLOAT_BYTES
        transposed = chunks[left].base, FLOAT_BYTES, chunks[left].stride
        right = chunks[d_result].base, chunks[d_result].stride, target.panel * FLOAT_BYTES
        sizes = left.width, -(-d_result.width // target.lanes), depth
        code.multiply(*sums, *transposed, *right, *sizes, 1, 0)
