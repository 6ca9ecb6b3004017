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
from keras_seq.layers.engine.native import (
    buffers,
    matmul,
    packing,
    split_matmul,
    threads,
    time_loops,
)
from keras_seq.layers.engine.native.buffers import ArgumentTable
from keras_seq.layers.engine.native.builder import FLOAT_BYTES
from keras_seq.layers.engine.native.packing import Shard
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.step_writer import LoopFunction, padded_width
from keras_seq.layers.engine.native.target import CompiledModule, Target

_CHUNK_ROWS = 128  # rows that are collected before one product adds them to a weight gradient
_MIN_SHARD_ROWS = 4  # with fewer, a product is limited by memory bandwidth
_MIN_SHARD_WORK = 4_000_000  # multiply-adds. Less work is not worth waking a thread for


class Arrays(NamedTuple):
    """A program's inputs. All are float32 except the mask."""

    series: Sequence[np.ndarray]  # [batch, time, width]
    fixed: Sequence[np.ndarray]  # [batch, width]
    vectors: Sequence[np.ndarray]
    matrices: Sequence[np.ndarray]
    states: Sequence[np.ndarray]  # [batch, width]
    masks: Sequence[np.ndarray]  # none, or one of [batch, time]


class Settings(NamedTuple):
    threads: int = 0  # the maximum, or 0 for one per core
    repeats_output: bool = False  # a masked timestep repeats the previous output, instead of zeros
    block: int | None = None  # save only the states between blocks of this many timesteps
    tokens: int | None = None  # the vocabulary size, if the first series holds token ids

    @property
    def cores(self) -> int:
        return min(self.threads or threads.CORES, threads.CORES)


@functools.lru_cache(maxsize=256)
def get_kernel(program: Program, target: Target) -> "Kernel":
    return Kernel(program, target)


class _CompiledLoop:
    def __init__(self, code: LoopFunction, target: Target, matrices: list[int]) -> None:
        self.matrices = matrices  # the positions of the matrices that must be packed for it
        self._argument_names, self._widths = list(code.named_arguments), code.arena_widths
        self._compiled = CompiledModule(code.module, target)
        self._run = self._compiled.function("run", 1)

    def allocate(self, table: ArgumentTable, **rows: int) -> None:
        """Allocate the named arenas in `table`, each with the given number of rows."""
        table.allocate({name: count * self._widths[name] for name, count in rows.items()})
        table.update({(name, "rows"): count for name, count in rows.items()})

    def __call__(self, table: ArgumentTable) -> None:
        self._run(table.pack(self._argument_names))


class Kernel:
    """A compiled program. It keeps no state between calls, so they can run concurrently."""

    def __init__(self, program: Program, target: Target) -> None:
        self.program, self._target = program, target
        write_routines = matmul.compile_routines(target, program.bfloat16)
        names = ["multiply_shared", *(["pair_rows", "pair_columns"] if program.bfloat16 else [])]
        self._routines = {name: write_routines.address(name) for name in names}
        self._pack = write_routines.function("pack", 6)
        self._helper_loop = write_routines.function("assist", 1)
        self._tape_width = sum(padded_width(x.width) for x in program.saved)
        self._state_width = sum(x.width for x in program.states)
        shapes = {"vector": [(x,) for x in program.vectors], "matrix": program.matrices}
        self._gradient_names = sorted(program.differentiated)
        self._weight_shapes = {
            x: shapes[x[0]][x[1]] for x in self._gradient_names if x[0] != "series"
        }

    @functools.cached_property
    def _forward(self) -> _CompiledLoop:
        code = time_loops.write_forward(self.program, self._target)
        return _CompiledLoop(code, self._target, self.program.packed_matrices(backward=False))

    @functools.cached_property
    def _backward(self) -> _CompiledLoop:
        code = time_loops.write_backward(self.program, self._target)
        return _CompiledLoop(code, self._target, self.program.packed_matrices(backward=True))

    def forward(self, arrays: Arrays, settings: Settings, save: bool) -> list[np.ndarray]:
        """Return the outputs (if any), the last states, and the tape of saved activations."""
        program, loop = self.program, self._forward
        shared, shards, (batch, length) = self._prepare_call(arrays, settings)
        self._pack_matrices(shared, loop, transposed=False)
        outputs = [buffers.empty(batch, length, program.output.width)] if program.output else []
        last = [buffers.empty(batch, x.width) for x in program.states]
        tape = buffers.empty(self._tape_size(shards, batch, settings) if save else 0)
        shared.add_each("outputs", outputs)
        shared.add_each("last", last)
        shared.add("tape", tape)

        def run(shard: Shard) -> None:
            table = _make_shard_table(shared, shard)
            loop.allocate(table, scratch=len(shard.rows))
            if save and not settings.block:
                self._point_at_tape(table, shard)
                return loop(table)
            start = table["tape"]
            loop.allocate(table, tape=len(shard.rows))
            table["save"] = 0
            blocks = _split_into_blocks(shard, settings.block if save else None)
            for index, steps in enumerate(blocks):
                table.update(steps)
                if index:
                    self._point_at_states(table, "first", start, index - 1, batch)
                if table["stop"] < shard.steps:
                    self._point_at_states(table, "last", start, index, batch)
                else:
                    table.add_each("last", last)
                loop(table)
                table["masked_count"] = 0

        self._run_shards(run, shared, shards, settings)
        return [*outputs, *last, tape]

    def backward(
        self, arrays: Arrays, settings: Settings, tape: np.ndarray, d_results: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """Return the gradients of the sorted `differentiated` inputs, and of the first states."""
        program, loop = self.program, self._backward
        shared, shards, (batch, length) = self._prepare_call(arrays, settings)
        outputs = [(batch, length, program.output.width)] if program.output else []
        states = [(batch, x.width) for x in program.states]
        d_results = _check_shapes("gradients", d_results, [*outputs, *states])
        size = self._tape_size(shards, batch, settings)
        if size and not tape.size:  # the forward pass ran as stock ops, and saved nothing
            tape = self.forward(arrays, settings, save=True)[-1]
        shared.add("tape", *_check_shapes("saved activations", [tape], [(size,)]))
        if settings.block:
            recompute = shared.copy()
            self._pack_matrices(recompute, self._forward, transposed=False)
        self._pack_matrices(shared, loop, transposed=True)
        d_first = [buffers.empty(*shape) for shape in states]
        shared.add_each("outputs", d_results[: len(outputs)])
        shared.add_each("first", d_results[len(outputs) :])
        shared.add_each("last", d_first)
        shared["chunk_capacity"] = capacity = _CHUNK_ROWS * (2 if program.bfloat16 else 1)
        gradients = {}
        for name in self._gradient_names:
            shape = self._weight_shapes.get(name) or (batch, length, program.series[name[1]])
            gradients[name] = buffers.empty(*shape)
            shared.add(("d", name), gradients[name])
        sizes = {
            ("d", x): math.prod(y[:-1]) * padded_width(y[-1])
            for x, y in self._weight_shapes.items()
        }

        def run(shard: Shard) -> list[np.ndarray]:
            table = _make_shard_table(shared, shard)
            loop.allocate(table, scratch=len(shard.rows), chunk=capacity + len(shard.rows))
            sums = table.allocate(sizes)
            table["clears_sums"] = 1
            if settings.block:
                self._backward_in_blocks(
                    table, _make_shard_table(recompute, shard), shard, settings, batch
                )
            else:
                self._point_at_tape(table, shard)
                loop(table)
            return sums

        sums = self._run_shards(run, shared, shards, settings)
        with np.errstate(all="ignore"):  # a diverging run is reported by the training loop
            for name, *parts in zip(self._weight_shapes, *sums, strict=True):
                _sum_shards(parts, gradients[name])
        return [*gradients.values(), *d_first]

    def _run_shards(
        self,
        run: Callable[[Shard], Any],
        shared: ArgumentTable,
        shards: Sequence[Shard],
        settings: Settings,
    ) -> list[Any]:
        """Run the shards in parallel. A single large shard splits its products with a helper."""
        large = any(math.prod(shape) >= split_matmul.MIN_WEIGHTS for shape in self.program.matrices)
        long = len(shards[0].positions) * self.program.multiply_adds >= 2 * _MIN_SHARD_WORK
        use_helper = large and long and len(shards) == 1 < settings.cores
        with threads.helper_thread(self._helper_loop if use_helper else None) as shared["mailbox"]:
            return threads.map_in_parallel(run, shards)

    def _backward_in_blocks(
        self,
        table: ArgumentTable,
        recompute: ArgumentTable,
        shard: Shard,
        settings: Settings,
        batch: int,
    ) -> None:
        """For each block from the last: recompute its activations, then run it backward."""
        assert settings.block
        start, first, rows = recompute["tape"], recompute.copy(), len(shard.rows)
        self._forward.allocate(recompute, scratch=rows, tape=rows * settings.block)
        recompute.allocate(
            {("last", i): batch * x.width for i, x in enumerate(self.program.states)}
        )
        # With no repeats, the forward loop writes no outputs.
        recompute.add("repeats", np.zeros(len(shard.positions), np.int64))
        recompute.update({("outputs", 0): 0, "masked_count": 0, "mailbox": table["mailbox"]})
        table.update({name: recompute[name] for name in ("tape", ("tape", "rows"))})
        states = range(len(self.program.states))
        for index, steps in reversed(list(enumerate(_split_into_blocks(shard, settings.block)))):
            recompute.update({("first", i): first["first", i] for i in states} | steps)
            if index:
                self._point_at_states(recompute, "first", start, index - 1, batch)
            self._forward(recompute)
            table.update(steps)
            self._backward(table)
            table.update({("first", i): table["last", i] for i in states})
            table.update({"clears_sums": 0, "masked_count": 0})

    def _prepare_call(
        self, arrays: Arrays, settings: Settings
    ) -> tuple[ArgumentTable, Sequence[Shard], tuple[int, int]]:
        """Check the arrays and shard the batch. The machine code does no bounds checks."""
        program, table = self.program, ArgumentTable(self._routines)
        batch, length, *_ = *arrays.series[0].shape, 0, 0
        shape = batch, length
        for kind, name, group, shapes in (
            ("series", "sequences", arrays.series, [(*shape, x) for x in program.series]),
            ("fixed", "dropout masks", arrays.fixed, [(batch, x) for x in program.fixed]),
            ("vector", "weights", arrays.vectors, [(x,) for x in program.vectors]),
            ("matrix", "weights", arrays.matrices, program.matrices),
            ("first", "states", arrays.states, [(batch, x.width) for x in program.states]),
        ):
            table.add_each(kind, _check_shapes(name, group, shapes))
        masks = _check_shapes("masks", arrays.masks, [shape] * len(arrays.masks), bool)
        if settings.tokens is not None:
            _check_tokens(arrays.series[0][tuple(masks)], settings.tokens)
        work = batch * length * program.multiply_adds
        count = max(1, min(settings.cores, batch // _MIN_SHARD_ROWS, work // _MIN_SHARD_WORK))
        if masks:
            return table, packing.pack(masks[0], count, settings.repeats_output), shape
        return table, packing.pack_unmasked(batch, length, count), shape

    def _pack_matrices(self, table: ArgumentTable, loop: _CompiledLoop, transposed: bool) -> None:
        order, panel = -1 if transposed else 1, self._target.panel
        shapes = {index: self.program.matrices[index][::order] for index in loop.matrices}
        table.allocate({("packed", i): x * padded_width(y + panel) for i, (x, y) in shapes.items()})
        for index, shape in shapes.items():
            steps = (self.program.matrices[index][1] * FLOAT_BYTES, FLOAT_BYTES)[::order]
            self._pack(table["packed", index], table["matrix", index], *steps, *shape)

    def _tape_size(self, shards: Sequence[Shard], batch: int, settings: Settings) -> int:
        """The tape holds each shard's activations in turn, or only the states between blocks."""
        if settings.block:
            return max(x.steps for x in shards) // settings.block * batch * self._state_width
        return sum(len(x.positions) for x in shards) * self._tape_width

    def _point_at_tape(self, table: ArgumentTable, shard: Shard) -> None:
        table["tape"] += shard.start * self._tape_width * FLOAT_BYTES
        table["tape", "rows"] = len(shard.positions)

    def _point_at_states(
        self, table: ArgumentTable, kind: str, tape: int, block: int, batch: int
    ) -> None:
        """Point the arguments of this kind at the states that are saved after `block`."""
        address = tape + block * batch * self._state_width * FLOAT_BYTES
        for index, state in enumerate(self.program.states):
            table[kind, index] = address
            address += batch * state.width * FLOAT_BYTES


def _check_shapes(
    name: str, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int, ...]], dtype: Any = "f"
) -> list[np.ndarray]:
    actual = [x.shape for x in arrays]
    if actual != list(shapes):
        raise InputError(f"The recurrent layer's {name} must have shapes {shapes}, not {actual}.")
    return [np.ascontiguousarray(x, dtype) for x in arrays]


def _check_tokens(tokens: np.ndarray, count: int) -> None:
    if (invalid := tokens[(tokens < -count) | (tokens >= count)]).size:
        raise InputError(
            f"Token {invalid[0]:.0f} is outside the embeddings, which have {count} rows."
        )


def _make_shard_table(shared: ArgumentTable, shard: Shard) -> ArgumentTable:
    table = shared.copy()
    table.update(shard.table)
    table.update({"start": 0, "stop": shard.steps, "save": 1})
    return table


def _split_into_blocks(shard: Shard, size: int | None) -> list[dict[Any, int]]:
    """There is always one block, so that an empty sequence still copies its states."""
    starts = range(0, max(1, shard.steps), size) if size else [0]
    return [{"start": x, "stop": min(x + (size or shard.steps), shard.steps)} for x in starts]


def _sum_shards(parts: list[np.ndarray], total: np.ndarray) -> None:
    """Sum the shards' weight gradients into `total`, without their rows' padding."""
    *rows, width = total.shape
    first, *others = (x.reshape(*rows, padded_width(width))[..., :width] for x in parts)
    np.add(first, others.pop(0) if others else 0, out=total)
    for other in others:
        total += other
