"""Runs a program's machine code on NumPy arrays, with a shard of the batch on each core.

A small layer's pass takes about a millisecond, so Python does as little as it can here: it checks
the shapes, allocates, and makes one native call for each shard.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_seq.errors import InputError
from keras_seq.layers.engine.native import buffers, loops, packing, products, sharing, threads
from keras_seq.layers.engine.native.buffers import Table
from keras_seq.layers.engine.native.builder import FLOAT_BYTES
from keras_seq.layers.engine.native.packing import Shard
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.stages import Function, padded
from keras_seq.layers.engine.native.target import Compiled, Target

_CHUNK_ROWS = 128  # summed into a matrix's gradient at once
_MIN_SHARD_ROWS = 4  # with fewer, a product waits for memory
_MIN_SHARD_WORK = 4_000_000  # multiply-adds; less does not repay waking a thread


class Arrays(NamedTuple):
    """A program's inputs, float32 but for the mask."""

    series: Sequence[np.ndarray]  # [batch, time, width]
    fixed: Sequence[np.ndarray]  # [batch, width]
    vectors: Sequence[np.ndarray]
    matrices: Sequence[np.ndarray]
    states: Sequence[np.ndarray]  # [batch, width]
    masks: Sequence[np.ndarray]  # none, or one of [batch, time]


class Settings(NamedTuple):
    threads: int = 0  # at most; 0 for one a core
    repeats_output: bool = False  # a masked step outputs what the step before did, and not zeros
    block: int | None = None  # keep only the states before each block of this many steps
    tokens: int | None = None  # the first series holds rows of a table of this many

    @property
    def cores(self) -> int:
        return min(self.threads or threads.CORES, threads.CORES)


@functools.lru_cache(maxsize=256)
def kernel(program: Program, target: Target) -> "Kernel":
    return Kernel(program, target)


class _Loop:
    def __init__(self, code: Function, target: Target, matrices: list[int]) -> None:
        self.matrices = matrices  # the positions of those that it needs packed
        self._names, self._widths = list(code.table), code.arena_widths
        self._compiled = Compiled(code.module, target)
        self._run = self._compiled.function("run", 1)

    def allocate(self, table: Table, **rows: int) -> None:
        """Give `table` these arenas, with so many rows each."""
        table.allocate({name: count * self._widths[name] for name, count in rows.items()})
        table.update({(name, "rows"): count for name, count in rows.items()})

    def __call__(self, table: Table) -> None:
        self._run(table.arguments(self._names))


class Kernel:
    """It holds no memory of a call, so any number of calls may be in flight."""

    def __init__(self, program: Program, target: Target) -> None:
        self.program, self._target = program, target
        routines = products.compiled(target, program.bfloat16)
        names = ["multiply_shared", *(["pair_rows", "pair_columns"] if program.bfloat16 else [])]
        self._routines = {name: routines.address(name) for name in names}
        self._pack = routines.function("pack", 6)
        self._assist = routines.function("assist", 1)
        self._tape_width = sum(padded(x.width) for x in program.saved)
        self._state_width = sum(x.width for x in program.states)
        shapes = {"vector": [(x,) for x in program.vectors], "matrix": program.matrices}
        self._names = sorted(program.differentiated)
        self._summed = {x: shapes[x[0]][x[1]] for x in self._names if x[0] != "series"}

    @functools.cached_property
    def _forward(self) -> _Loop:
        code = loops.forward(self.program, self._target)
        return _Loop(code, self._target, self.program.packed_matrices(backward=False))

    @functools.cached_property
    def _backward(self) -> _Loop:
        code = loops.backward(self.program, self._target)
        return _Loop(code, self._target, self.program.packed_matrices(backward=True))

    def forward(self, arrays: Arrays, settings: Settings, keep: bool) -> list[np.ndarray]:
        """Return the outputs if the program has any, the last states, and the tape."""
        program, loop = self.program, self._forward
        shared, shards, (batch, length) = self._prepared(arrays, settings)
        self._pack_matrices(shared, loop, transposed=False)
        outputs = [buffers.empty(batch, length, program.output.width)] if program.output else []
        last = [buffers.empty(batch, x.width) for x in program.states]
        tape = buffers.empty(self._tape_size(shards, batch, settings) if keep else 0)
        shared.add_each("outputs", outputs)
        shared.add_each("last", last)
        shared.add("tape", tape)

        def run(shard: Shard) -> None:
            table = _own_table(shared, shard)
            loop.allocate(table, scratch=len(shard.rows))
            if keep and not settings.block:
                self._place_tape(table, shard)
                return loop(table)
            start = table["tape"]
            loop.allocate(table, tape=len(shard.rows))
            table["keep"] = 0
            for index, steps in enumerate(_blocks(shard, settings.block if keep else None)):
                table.update(steps)
                if index:
                    self._place_states(table, "first", start, index - 1, batch)
                if table["stop"] < shard.steps:
                    self._place_states(table, "last", start, index, batch)
                else:
                    table.add_each("last", last)
                loop(table)
                table["idle_count"] = 0

        self._run(run, shared, shards, settings)
        return [*outputs, *last, tape]

    def backward(
        self, arrays: Arrays, settings: Settings, tape: np.ndarray, d_results: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the gradients of the sorted `differentiated` inputs, and of the first states."""
        program, loop = self.program, self._backward
        shared, shards, (batch, length) = self._prepared(arrays, settings)
        outputs = [(batch, length, program.output.width)] if program.output else []
        states = [(batch, x.width) for x in program.states]
        d_results = _checked("gradients", d_results, [*outputs, *states])
        size = self._tape_size(shards, batch, settings)
        if size and not tape.size:  # the forward pass ran as stock ops, and kept nothing
            tape = self.forward(arrays, settings, keep=True)[-1]
        shared.add("tape", *_checked("saved activations", [tape], [(size,)]))
        if settings.block:
            again = shared.copy()
            self._pack_matrices(again, self._forward, transposed=False)
        self._pack_matrices(shared, loop, transposed=True)
        d_first = [buffers.empty(*shape) for shape in states]
        shared.add_each("outputs", d_results[: len(outputs)])
        shared.add_each("first", d_results[len(outputs) :])
        shared.add_each("last", d_first)
        shared["chunk_capacity"] = capacity = _CHUNK_ROWS * (2 if program.bfloat16 else 1)
        found = {}
        for name in self._names:
            shape = self._summed.get(name) or (batch, length, program.series[name[1]])
            found[name] = buffers.empty(*shape)
            shared.add(("d", name), found[name])
        sizes = {("d", x): math.prod(y[:-1]) * padded(y[-1]) for x, y in self._summed.items()}

        def run(shard: Shard) -> list[np.ndarray]:
            table = _own_table(shared, shard)
            loop.allocate(table, scratch=len(shard.rows), chunk=capacity + len(shard.rows))
            sums = table.allocate(sizes)
            table["clears_sums"] = 1
            if settings.block:
                self._backward_in_blocks(table, _own_table(again, shard), shard, settings, batch)
            else:
                self._place_tape(table, shard)
                loop(table)
            return sums

        sums = self._run(run, shared, shards, settings)
        with np.errstate(all="ignore"):  # a diverging run is reported by the training loop
            for name, *parts in zip(self._summed, *sums, strict=True):
                _add_up(parts, found[name])
        return [*found.values(), *d_first]

    def _run(
        self,
        run: Callable[[Shard], Any],
        shared: Table,
        shards: Sequence[Shard],
        settings: Settings,
    ) -> list[Any]:
        """With one shard and large matrices, a second core shares the products."""
        large = any(math.prod(shape) >= sharing.MIN_WEIGHTS for shape in self.program.matrices)
        long = len(shards[0].positions) * self.program.multiply_adds >= 2 * _MIN_SHARD_WORK
        shares = large and long and len(shards) == 1 < settings.cores
        with threads.assisted(self._assist if shares else None) as shared["mailbox"]:
            return threads.in_parallel(run, shards)

    def _backward_in_blocks(
        self, table: Table, again: Table, shard: Shard, settings: Settings, batch: int
    ) -> None:
        """Run each block forward `again` from its kept states, and then backward."""
        assert settings.block
        start, first, rows = again["tape"], again.copy(), len(shard.rows)
        self._forward.allocate(again, scratch=rows, tape=rows * settings.block)
        again.allocate({("last", i): batch * x.width for i, x in enumerate(self.program.states)})
        again.add("repeats", np.zeros(len(shard.positions), np.int64))  # so it writes no outputs
        again.update({("outputs", 0): 0, "idle_count": 0, "mailbox": table["mailbox"]})
        table.update({name: again[name] for name in ("tape", ("tape", "rows"))})
        states = range(len(self.program.states))
        for index, steps in reversed(list(enumerate(_blocks(shard, settings.block)))):
            again.update({("first", i): first["first", i] for i in states} | steps)
            if index:
                self._place_states(again, "first", start, index - 1, batch)
            self._forward(again)
            table.update(steps)
            self._backward(table)
            table.update({("first", i): table["last", i] for i in states})
            table.update({"clears_sums": 0, "idle_count": 0})

    def _prepared(
        self, arrays: Arrays, settings: Settings
    ) -> tuple[Table, Sequence[Shard], tuple[int, int]]:
        """The machine code trusts every shape, so all are checked here."""
        program, table = self.program, Table(self._routines)
        batch, length, *_ = *arrays.series[0].shape, 0, 0
        shape = batch, length
        for kind, name, given, shapes in (
            ("series", "sequences", arrays.series, [(*shape, x) for x in program.series]),
            ("fixed", "dropout masks", arrays.fixed, [(batch, x) for x in program.fixed]),
            ("vector", "weights", arrays.vectors, [(x,) for x in program.vectors]),
            ("matrix", "weights", arrays.matrices, program.matrices),
            ("first", "states", arrays.states, [(batch, x.width) for x in program.states]),
        ):
            table.add_each(kind, _checked(name, given, shapes))
        masks = _checked("masks", arrays.masks, [shape] * len(arrays.masks), bool)
        if settings.tokens is not None:
            _check_tokens(arrays.series[0][tuple(masks)], settings.tokens)
        work = batch * length * program.multiply_adds
        count = max(1, min(settings.cores, batch // _MIN_SHARD_ROWS, work // _MIN_SHARD_WORK))
        if masks:
            return table, packing.pack(masks[0], count, settings.repeats_output), shape
        return table, packing.pack_unmasked(batch, length, count), shape

    def _pack_matrices(self, table: Table, loop: _Loop, transposed: bool) -> None:
        order, panel = -1 if transposed else 1, self._target.panel
        shapes = {index: self.program.matrices[index][::order] for index in loop.matrices}
        table.allocate({("packed", i): x * padded(y + panel) for i, (x, y) in shapes.items()})
        for index, shape in shapes.items():
            steps = (self.program.matrices[index][1] * FLOAT_BYTES, FLOAT_BYTES)[::order]
            self._pack(table["packed", index], table["matrix", index], *steps, *shape)

    def _tape_size(self, shards: Sequence[Shard], batch: int, settings: Settings) -> int:
        """It holds each shard's activations in turn, or else the states between blocks."""
        if settings.block:
            return max(x.steps for x in shards) // settings.block * batch * self._state_width
        return sum(len(x.positions) for x in shards) * self._tape_width

    def _place_tape(self, table: Table, shard: Shard) -> None:
        table["tape"] += shard.start * self._tape_width * FLOAT_BYTES
        table["tape", "rows"] = len(shard.positions)

    def _place_states(self, table: Table, kind: str, tape: int, block: int, batch: int) -> None:
        """Where the states after that block are kept."""
        address = tape + block * batch * self._state_width * FLOAT_BYTES
        for index, state in enumerate(self.program.states):
            table[kind, index] = address
            address += batch * state.width * FLOAT_BYTES


def _checked(
    name: str, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int, ...]], dtype: Any = "f"
) -> list[np.ndarray]:
    found = [x.shape for x in arrays]
    if found != list(shapes):
        raise InputError(f"The recurrent layer's {name} must have shapes {shapes}, not {found}.")
    return [np.ascontiguousarray(x, dtype) for x in arrays]


def _check_tokens(tokens: np.ndarray, count: int) -> None:
    if (outside := tokens[(tokens < -count) | (tokens >= count)]).size:
        raise InputError(
            f"Token {outside[0]:.0f} is outside the embeddings, which have {count} rows."
        )


def _own_table(shared: Table, shard: Shard) -> Table:
    table = shared.copy()
    table.update(shard.table)
    table.update({"start": 0, "stop": shard.steps, "keep": 1})
    return table


def _blocks(shard: Shard, size: int | None) -> list[dict[Any, int]]:
    """At least one, which passes the states on even if there is no step."""
    starts = range(0, max(1, shard.steps), size) if size else [0]
    return [{"start": x, "stop": min(x + (size or shard.steps), shard.steps)} for x in starts]


def _add_up(parts: list[np.ndarray], total: np.ndarray) -> None:
    """The parts' rows are padded."""
    *rows, width = total.shape
    first, *others = (x.reshape(*rows, padded(width))[..., :width] for x in parts)
    np.add(first, others.pop(0) if others else 0, out=total)
    for other in others:
        total += other
