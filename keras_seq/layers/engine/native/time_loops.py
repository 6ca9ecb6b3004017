"""Generates the forward and backward time loops, over steps "start" to "stop" of a shard.

Both loops read the states (or their gradients) from the arrays ("first", i), and write them to
("last", i). Their other arguments are those of `packing.Shard`, the program's inputs by name, the
inputs' gradients as ("d", name), and three arenas of working memory:

    scratch  the states, and a step's intermediate values
    tape     the saved activations of all steps, or of one step if "save" is 0
    chunk    the operands of the weight gradients, which are multiplied every few steps
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from keras_seq.layers.engine.native.builder import FLOAT_BYTES, Value, Variable
from keras_seq.layers.engine.native.nodes import Node, constant, input_node
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.step_writer import (
    LoopFunction,
    RowAddresses,
    StepWriter,
    Store,
    padded_width,
)
from keras_seq.layers.engine.native.target import Target


class _ShardWriter:
    """Writes the code around a loop, which copies the shard's rows in and out."""

    def __init__(self, code: LoopFunction, program: Program, target: Target) -> None:
        self.code, self.program, self.target = code, program, target
        self.states = [code.allocate("scratch", x.width) for x in program.states]
        self.fixed = [code.allocate("scratch", width) for width in program.fixed]
        row_count = code.argument("row_count")
        self._writer = StepWriter(code, program, target, row_count, code.integer(0))
        for index, (x, rows) in enumerate(zip(program.states, self.states, strict=True)):
            self._copy(self._indexed_rows(("first", index), x.width, "rows"), rows, x.width)
        for index, (width, rows) in enumerate(zip(program.fixed, self.fixed, strict=True)):
            self._copy(self._indexed_rows(("fixed", index), width, "rows"), rows, width)

    def store_states(self) -> None:
        for index, (x, rows) in enumerate(zip(self.program.states, self.states, strict=True)):
            self._copy(rows, self._indexed_rows(("last", index), x.width, "rows"), x.width)

    def clear(self, rows: RowAddresses, width: int, count: Value | int) -> None:
        with self.code.loop(0, count) as row:
            self._writer.write_row([Store(constant(0, width), rows)], row)

    def clear_masked(self, name: object, width: int) -> None:
        rows = self._indexed_rows(name, width, "masked")
        self.clear(rows, width, self.code.argument("masked_count"))

    def _indexed_rows(self, name: object, width: int, indices: str) -> RowAddresses:
        code = self.code
        index = partial(code.read_int64, code.argument(indices))
        return RowAddresses(code.argument(name), width * FLOAT_BYTES, index)

    def _copy(self, source: RowAddresses, destination: RowAddresses, width: int) -> None:
        self._writer.locations = {(values := input_node("copied", 0, width)): source}
        self._writer.write([Store(values, destination)])


class _Timestep:
    """One iteration of the loop: its active rows, and the addresses of their inputs."""

    def __init__(self, shard: _ShardWriter, step: Value, direction: int) -> None:
        self._direction = direction
        self._code, self._program = code, program = shard.code, shard.program
        offsets = code.argument("offsets")
        self.start = code.read_int64(offsets, step)
        self.rows = code.read_int64(offsets, step + 1) - self.start
        self.writer = StepWriter(code, program, shard.target, self.rows, step)
        rows_before = self.start - code.read_int64(offsets, code.argument("start"))
        tape_row = rows_before * code.argument("save")
        self.tape: dict[Node, RowAddresses] = {}
        for x in program.saved:
            rows = code.allocate("tape", x.width).from_row(tape_row)
            self.tape[x] = replace(rows, prefetch_offset=self.rows * (direction * rows.stride))
        self.states, locations = shard.states, self.writer.locations
        for index, width in enumerate(program.series):
            rows = self.sequence_rows(("series", index), width)
            locations[input_node("series", index, width)] = rows
        for index, width in enumerate(program.fixed):
            locations[input_node("fixed", index, width)] = shard.fixed[index]
        for index, width in enumerate(program.vectors):
            rows = RowAddresses(code.argument(("vector", index)), stride=0)
            locations[input_node("vector", index, width)] = rows

    def sequence_rows(self, name: object, width: int, time_offset: Value | int = 0) -> RowAddresses:
        """This timestep's rows in an array of [batch, time, width]."""
        positions = self._code.argument("positions")
        return RowAddresses(
            self._code.argument(name),
            width * FLOAT_BYTES,
            lambda row: self._code.read_int64(positions, self.start + row) + time_offset,
            prefetch_offset=self._direction * width * FLOAT_BYTES,
        )

    def locate_states(self, kind: str) -> None:
        for index, (x, rows) in enumerate(zip(self._program.states, self.states, strict=True)):
            self.writer.locations[input_node(kind, index, x.width)] = rows

    def store_in_scratch(self, values: list[Node]) -> list[Store]:
        return [Store(x, self._code.allocate("scratch", x.width)) for x in dict.fromkeys(values)]

    def replace_states(self, values: list[Node], copies: list[Store]) -> None:
        """Copy the new states over the old. This comes last, as the step reads the old ones."""
        self.writer.locations = {x.values: x.rows for x in copies}
        stores = []
        for index, (x, rows) in enumerate(zip(values, self.states, strict=True)):
            copy = input_node("next_state", index, x.width)
            self.writer.locations[copy] = self.writer.locations[x]
            stores.append(Store(copy, rows))
        self.writer.write(stores)

    @contextmanager
    def output_loop(self, row: Value, width: int) -> Iterator[RowAddresses]:
        """Loop over a row's output, and over its repeats at the masked timesteps after it."""
        code = self._code
        repeats = code.read_int64(code.argument("repeats"), self.start + row)
        with code.loop(0, repeats) as time_offset:
            yield self.sequence_rows(("outputs", 0), width, time_offset)


@contextmanager
def _loop_function(program: Program, target: Target) -> Iterator[tuple[LoopFunction, _ShardWriter]]:
    code = LoopFunction("run")
    with code.flush_denormals(target.x86):
        yield code, (shard := _ShardWriter(code, program, target))
        shard.store_states()
    code.ret_void()


def write_forward(program: Program, target: Target) -> LoopFunction:
    with _loop_function(program, target) as (code, shard):
        if program.output:
            shard.clear_masked(("outputs", 0), program.output.width)
        with code.loop(code.argument("start"), code.argument("stop")) as time:
            _write_forward_step(code, program, _Timestep(shard, time, 1))
    return code


def _write_forward_step(code: LoopFunction, program: Program, step: _Timestep) -> None:
    step.locate_states("state")
    results = step.store_in_scratch(program.results)
    step.writer.write([*(Store(*x) for x in step.tape.items()), *results])
    if program.output:
        width = program.output.width
        output = input_node("output", 0, width)
        step.writer.locations[output] = step.writer.locations[program.output]
        with code.loop(0, step.rows) as row, step.output_loop(row, width) as outputs:
            step.writer.write_row([Store(output, outputs)], row)
    step.replace_states(list(program.states), results)


def write_backward(program: Program, target: Target) -> LoopFunction:
    """The outputs and states hold gradients here. Weight gradients have padded rows."""
    operands = dict.fromkeys(x for _, *pair in program.gradients.products for x in pair)
    with _loop_function(program, target) as (code, shard):
        _clear_gradients(code, program, shard)
        chunks = {x: code.allocate("chunk", x.width) for x in operands}
        start, stop = code.argument("start"), code.argument("stop")
        capacity = code.argument("chunk_capacity")
        chunk_rows = Variable(code.integer(0))
        with code.loop(0, stop - start) as iteration:
            step = _Timestep(shard, stop - 1 - iteration, -1)
            chunk_slots = {x: rows.from_row(chunk_rows.get()) for x, rows in chunks.items()}
            _write_backward_step(code, program, step, chunk_slots)
            chunk_rows.set(chunk_rows.get() + step.rows)
            is_full = chunk_rows.get() >= capacity
            is_last = (iteration + 1).equals(stop - start)
            with code.if_then((is_full | is_last).ir):
                _add_matrix_gradients(code, program, target, chunks, chunk_rows.get())
                chunk_rows.set(code.integer(0))
    return code


def _clear_gradients(code: LoopFunction, program: Program, shard: _ShardWriter) -> None:
    for name in sorted(program.differentiated):
        kind, index = name
        if kind == "series":
            shard.clear_masked(("d", name), program.series[index])
            continue
        count, width = program.matrices[index] if kind == "matrix" else (1, program.vectors[index])
        sums = RowAddresses(code.argument(("d", name)), padded_width(width) * FLOAT_BYTES)
        shard.clear(sums, padded_width(width), code.argument("clears_sums") * count)


def _write_backward_step(
    code: LoopFunction, program: Program, step: _Timestep, chunk_slots: dict[Node, RowAddresses]
) -> None:
    gradients, writer = program.gradients, step.writer
    writer.locations |= step.tape
    step.locate_states("d_state")
    if program.output:
        width = program.output.width
        total, d_repeat = code.allocate("scratch", width), input_node("one_d_output", 0, width)
        with code.loop(0, step.rows) as row:
            writer.write_row([Store(constant(0, width), total)], row)
            with step.output_loop(row, width) as writer.locations[d_repeat]:
                writer.write_row([Store(d_repeat, total, accumulate=True)], row)
        writer.locations[input_node("d_output", 0, width)] = total

    def gradient(kind: str, index: int, width: int) -> Node:
        return gradients.inputs.get(input_node(kind, index, width)) or constant(0, width)

    d_states = [gradient("state", i, x.width) for i, x in enumerate(program.states)]
    lookup_values = [x for _, *pair in gradients.lookups for x in pair]
    results = step.store_in_scratch([*d_states, *lookup_values])
    stores = [*(Store(*x) for x in chunk_slots.items()), *results]
    for name in sorted(program.differentiated):
        kind, index = name
        if kind == "series":
            width = program.series[index]
            stores.append(Store(gradient(*name, width), step.sequence_rows(("d", name), width)))
        elif kind == "vector":
            sums = RowAddresses(code.argument(("d", name)), 0)
            stores.append(Store(gradient(*name, program.vectors[index]), sums, accumulate=True))
    writer.write(stores)
    for matrix, indices, d_rows in gradients.lookups:
        table = code.argument(("d", ("matrix", matrix)))
        stride = padded_width(d_rows.width)
        sums = writer.lookup_rows(table, matrix, writer.locations[indices], stride)
        writer.write([Store(d_rows, sums, accumulate=True)])
    step.replace_states(d_states, results)


def _add_matrix_gradients(
    code: LoopFunction,
    program: Program,
    target: Target,
    chunks: dict[Node, RowAddresses],
    depth: Value,
) -> None:
    if program.bfloat16:
        for values, rows in chunks.items():
            code.call_at(code.argument("pair_rows"), rows.base, rows.stride, depth, values.width)
        depth = (depth + 1) >> 1
    for matrix, left, d_result in program.gradients.products:
        sums = code.argument(("d", ("matrix", matrix))), padded_width(d_result.width) * FLOAT_BYTES
        transposed = chunks[left].base, FLOAT_BYTES, chunks[left].stride
        right = chunks[d_result].base, chunks[d_result].stride, target.panel * FLOAT_BYTES
        sizes = left.width, -(-d_result.width // target.lanes), depth
        code.multiply(*sums, *transposed, *right, *sizes, 1, 0)
