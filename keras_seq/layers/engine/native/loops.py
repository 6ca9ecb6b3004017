"""Writes a program's forward and backward loops over a range of steps of a packed batch.

Both keep the rows' states, or their gradients, in the arrays ("state", i). `packing.Shard` explains
"offsets", "positions" and "repeats". The other arguments are the program's inputs by their names,
their gradients as ("d", name), and these arenas:

    scratch  a step's intermediate values
    tape     the saved activations of all steps, or of one step if "keep" is 0
    chunk    the operands of the matrices' gradients, which are multiplied every few steps
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from keras_seq.layers.engine.native.builder import FLOAT_BYTES, Value, Variable
from keras_seq.layers.engine.native.nodes import Node, constant, input_node
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.stages import Function, Rows, StepWriter, Store, padded
from keras_seq.layers.engine.native.target import Target


class _Step:
    """One step inside the loop: its rows, and where their inputs are."""

    def __init__(self, code: Function, program: Program, target: Target, step: Value) -> None:
        self._code, self._program = code, program
        offsets = code.argument("offsets")
        self.start = code.element(offsets, step)
        self.rows = code.element(offsets, step + 1) - self.start
        self.writer = StepWriter(code, program, target, self.rows, step)
        tape_row = (self.start - code.element(offsets, code.argument("first"))) * code.argument(
            "keep"
        )
        self.tape = {x: code.allocate("tape", x.width).from_row(tape_row) for x in program.saved}
        self.states = [self.by_row(("state", i), x.width) for i, x in enumerate(program.states)]
        for kind, widths, place in (
            ("series", program.series, self.by_position),
            ("fixed", program.fixed, self.by_row),
            ("vector", program.vectors, lambda name, _: Rows(code.argument(name), 0)),
        ):
            for index, width in enumerate(widths):
                self.writer.places[input_node(kind, index, width)] = place((kind, index), width)

    def by_row(self, name: object, width: int) -> Rows:
        return Rows(self._code.argument(name), padded(width) * FLOAT_BYTES, padded=True)

    def by_position(self, name: object, width: int, later: Value | int = 0) -> Rows:
        """In an array of [batch, time, width]."""
        positions = self._code.argument("positions")
        return Rows(
            self._code.argument(name),
            width * FLOAT_BYTES,
            lambda row: self._code.element(positions, self.start + row) + later,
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
            yield self.by_position("outputs", width, later)


@contextmanager
def _function(target: Target) -> Iterator[Function]:
    code = Function("run")
    with code.flushing_denormals() if target.x86 else nullcontext():
        yield code
    code.ret_void()


def forward(program: Program, target: Target) -> Function:
    with (
        _function(target) as code,
        code.loop(code.argument("first"), code.argument("stop")) as time,
    ):
        step = _Step(code, program, target, time)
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
    return code


def backward(program: Program, target: Target) -> Function:
    """Here "outputs" and the states are gradients."""
    operands = dict.fromkeys(x for _, *pair in program.gradients.products for x in pair)
    with _function(target) as code:
        chunks = {x: code.allocate("chunk", x.width) for x in operands}
        first, stop = code.argument("first"), code.argument("stop")
        capacity = code.argument("chunk_capacity")
        filled = Variable(code.whole(0))
        with code.loop(0, stop - first) as done:
            step = _Step(code, program, target, stop - 1 - done)
            stacked = {x: rows.from_row(filled.get()) for x, rows in chunks.items()}
            _step_back(code, program, step, stacked)
            filled.set(filled.get() + step.rows)
            with code.if_then(((filled.get() >= capacity) | (done + 1).equals(stop - first)).ir):
                _add_matrix_gradients(code, program, target, chunks, filled.get())
                filled.set(code.whole(0))
    return code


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
        code.call_at(code.argument("multiply"), *sums, *transposed, *right, *sizes, 1, 0)
