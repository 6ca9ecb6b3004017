"""Runs a program's machine code on NumPy arrays, with a shard of the batch on each core."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from keras_seq.errors import InputError
from keras_seq.layers.engine.native import buffers, loops, packing, products
from keras_seq.layers.engine.native.buffers import address
from keras_seq.layers.engine.native.builder import FLOAT_BYTES
from keras_seq.layers.engine.native.nodes import Name
from keras_seq.layers.engine.native.packing import Shard
from keras_seq.layers.engine.native.program import Program
from keras_seq.layers.engine.native.stages import Function, padded
from keras_seq.layers.engine.native.target import Compiled, Target

_CHUNK_ROWS = 192  # summed into a matrix's gradient at once
_MIN_SHARD_ROWS = 4  # with fewer, a product waits for memory
_MIN_SHARD_WORK = 4_000_000  # multiply-adds; less does not repay waking a thread

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Arrays(NamedTuple):
    """A program's inputs, float32 but for the mask."""

    series: Sequence[np.ndarray]  # [batch, time, width]
    fixed: Sequence[np.ndarray]  # [batch, width]
    vectors: Sequence[np.ndarray]
    matrices: Sequence[np.ndarray]
    states: Sequence[np.ndarray]  # [batch, width]
    mask: np.ndarray | None = None  # [batch, time]


class Settings(NamedTuple):
    threads: int = 0  # at most; 0 for one a core
    repeats_output: bool = False  # a masked step outputs what the step before did, and not zeros
    block: int | None = None  # keep only the states before each block of this many steps
    tokens: int | None = None  # the first series holds rows of a table of this many


@functools.lru_cache(maxsize=256)
def kernel(program: Program, target: Target) -> "Kernel":
    return Kernel(program, target)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, "keras_seq")


class _Loop:
    def __init__(self, code: Function, target: Target) -> None:
        self._names, self.arena_widths = list(code.table), dict(code.arena_widths)
        self._compiled = Compiled(code.module, target)
        self._run = self._compiled.function("run", 1)

    def arena(self, name: str, rows: int) -> dict[object, Any]:
        return {name: buffers.empty(rows * self.arena_widths.get(name, 0)), (name, "rows"): rows}

    def __call__(self, arguments: Mapping[object, Any]) -> None:
        given = (arguments[name] for name in self._names)
        table = np.array([address(x) if isinstance(x, np.ndarray) else x for x in given], np.int64)
        self._run(address(table))


class Kernel:
    """It holds no memory of a call, so any number of calls may be in flight."""

    def __init__(self, program: Program, target: Target) -> None:
        self.program, self._target = program, target
        routines = products.compiled(target, program.bfloat16)
        names = ["multiply", "pair_rows", "pair_columns"] if program.bfloat16 else ["multiply"]
        self._routines: dict[object, Any] = {name: routines.address(name) for name in names}
        self._pack = routines.function("pack", 6)
        self._packed_matrices = [program.packed_matrices(backward) for backward in (False, True)]
        self._tape_width = sum(padded(x.width) for x in program.saved)

    @functools.cached_property
    def _forward(self) -> _Loop:
        return _Loop(loops.forward(self.program, self._target), self._target)

    @functools.cached_property
    def _backward(self) -> _Loop:
        return _Loop(loops.backward(self.program, self._target), self._target)

    def forward(
        self, arrays: Arrays, settings: Settings, keep: bool
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return [outputs, *last states], without outputs if the program has none, and the tape."""
        program, loop = self.program, self._forward
        arrays, shards = self._prepared(arrays, settings)
        shape = arrays.series[0].shape[:2]
        outputs = [buffers.empty(*shape, program.output.width)] if program.output else []
        last = [buffers.empty(*x.shape) for x in arrays.states]
        sizes = [self._kept_size(shard, settings) * keep for shard in shards]
        tape = buffers.empty(sum(sizes))
        shared = self._shared(arrays) | self._packed(arrays, backward=False)
        shared["outputs"] = outputs[0] if outputs else 0

        def run(shard: Shard, kept: np.ndarray) -> None:
            states = _rows("state", arrays.states, shard)
            arguments = shared | _own(arrays, shard) | states
            arguments |= loop.arena("scratch", len(shard.rows))
            for x in outputs:
                _clear(x, shard)
            if keep and not settings.block:
                loop(arguments | _taped(kept, shard.offsets[-1], 0, shard.steps))
            else:
                arguments |= loop.arena("tape", len(shard.rows)) | {"keep": 0}
                for index, (first, stop) in enumerate(_blocks(shard, settings.block)):
                    if keep:
                        flat = np.concatenate([x.ravel() for x in states.values()])
                        kept[index * len(flat) :][: len(flat)] = flat
                    loop(arguments | {"first": first, "stop": stop})
            _scatter(states, last, shard)

        _in_parallel(run, shards, _split(tape, sizes))
        return [*outputs, *last], tape

    def backward(
        self, arrays: Arrays, settings: Settings, tape: np.ndarray, d_results: Sequence[np.ndarray]
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the gradients of the sorted `differentiated` inputs, and of the first states."""
        program, loop = self.program, self._backward
        arrays, shards = self._prepared(arrays, settings)
        sizes = [self._kept_size(shard, settings) for shard in shards]
        shape = arrays.series[0].shape[:2]
        shapes = [(*shape, program.output.width)] if program.output else []
        d_results = _checked("gradients", d_results, shapes + [x.shape for x in arrays.states])
        (tape,) = _checked("saved activations", [tape], [(sum(sizes),)])
        d_first = [buffers.empty(*x.shape) for x in arrays.states]
        names = sorted(program.differentiated)
        d_series = {x: buffers.empty(*arrays.series[x[1]].shape) for x in names if x[0] == "series"}
        shared = self._shared(arrays) | {("d", name): x for name, x in d_series.items()}
        again = self._packed(arrays, backward=False) if settings.block else {}
        transposed = self._packed(arrays, backward=True) | {"outputs": d_results[0]}

        def run(shard: Shard, kept: np.ndarray) -> dict[Name, np.ndarray]:
            own = shared | _own(arrays, shard)
            d_states = _rows("state", d_results[len(shapes) :], shard)
            sums = {name: self._zero_gradient(name) for name in names if name not in d_series}
            arguments = own | transposed | d_states | {("d", name): x for name, x in sums.items()}
            capacity = _CHUNK_ROWS * (2 if program.bfloat16 else 1)
            arguments |= loop.arena("chunk", capacity + len(shard.rows))
            arguments |= loop.arena("scratch", len(shard.rows)) | {"chunk_capacity": capacity}
            for x in d_series.values():
                _clear(x, shard)
            blocks = _blocks(shard, settings.block)
            for index, (first, stop) in reversed(list(enumerate(blocks))):
                if settings.block:
                    states = kept.reshape(len(blocks), -1)[index]
                    loop(arguments | self._recomputed(own | again, shard, states, first, stop))
                else:
                    loop(arguments | _taped(kept, shard.offsets[-1], first, stop))
            _scatter(d_states, d_first, shard)
            return sums

        sums = _in_parallel(run, shards, _split(tape, sizes))
        found = [
            d_series[name] if name in d_series else self._total(name, [x[name] for x in sums])
            for name in names
        ]
        return found, d_first

    def _recomputed(
        self, arguments: dict[object, Any], shard: Shard, kept: np.ndarray, first: int, stop: int
    ) -> dict[object, Any]:
        """Run a block forward again from the states that were `kept`, and return its tape."""
        rows, positions = len(shard.rows), shard.offsets[stop] - shard.offsets[first]
        states = _split(kept.copy(), [rows * padded(x.width) for x in self.program.states])
        taped = _taped(buffers.empty(positions * self._tape_width), positions, first, stop)
        no_outputs = {"outputs": 0, "repeats": np.zeros(shard.offsets[-1], np.int64)}
        arguments = arguments | {("state", index): x for index, x in enumerate(states)}
        self._forward(arguments | self._forward.arena("scratch", rows) | taped | no_outputs)
        return taped

    def _prepared(self, arrays: Arrays, settings: Settings) -> tuple[Arrays, list[Shard]]:
        """The machine code trusts every shape, so all are checked here."""
        program, mask = self.program, arrays.mask
        batch, length = (*np.shape(arrays.series[0]), 0, 0)[:2]
        arrays = Arrays(
            _checked("sequences", arrays.series, [(batch, length, x) for x in program.series]),
            _checked("dropout masks", arrays.fixed, [(batch, x) for x in program.fixed]),
            _checked("weights", arrays.vectors, [(x,) for x in program.vectors]),
            _checked("weights", arrays.matrices, program.matrices),
            _checked("states", arrays.states, [(batch, x.width) for x in program.states]),
        )
        work = batch * length * program.multiply_adds
        threads = max(
            1,
            min(
                settings.threads or CORES, CORES, batch // _MIN_SHARD_ROWS, work // _MIN_SHARD_WORK
            ),
        )
        if mask is not None:
            (mask,) = _checked("mask", [mask], [(batch, length)], bool)
        if settings.tokens is not None:
            _check_tokens(
                arrays.series[0] if mask is None else arrays.series[0][mask], settings.tokens
            )
        if mask is None:
            return arrays, packing.pack_unmasked(batch, length, threads)
        return arrays, packing.pack(mask, threads, settings.repeats_output)

    def _kept_size(self, shard: Shard, settings: Settings) -> int:
        if not settings.block:
            return int(shard.offsets[-1]) * self._tape_width
        states = sum(padded(x.width) for x in self.program.states)
        return len(_blocks(shard, settings.block)) * len(shard.rows) * states

    def _shared(self, arrays: Arrays) -> dict[object, Any]:
        groups = {"series": arrays.series, "vector": arrays.vectors, "matrix": arrays.matrices}
        named = {(kind, i): x for kind, group in groups.items() for i, x in enumerate(group)}
        return self._routines | named

    def _packed(self, arrays: Arrays, backward: bool) -> dict[object, Any]:
        found: dict[object, Any] = {}
        for index in self._packed_matrices[backward]:
            matrix = arrays.matrices[index].T if backward else arrays.matrices[index]
            depth, width = matrix.shape
            steps = (
                (FLOAT_BYTES, depth * FLOAT_BYTES)
                if backward
                else (width * FLOAT_BYTES, FLOAT_BYTES)
            )
            found["packed", index] = packed = buffers.empty(depth, width + self._target.panel)
            self._pack(address(packed), address(matrix), *steps, depth, width)
        return found

    def _shape(self, name: Name) -> tuple[int, ...]:
        kind, index = name
        return self.program.matrices[index] if kind == "matrix" else (self.program.vectors[index],)

    def _zero_gradient(self, name: Name) -> np.ndarray:
        *rows, width = self._shape(name)
        return buffers.zeros(*rows, padded(width))[..., :width]

    def _total(self, name: Name, sums: list[np.ndarray]) -> np.ndarray:
        total = buffers.empty(*self._shape(name))
        with np.errstate(all="ignore"):  # a diverging run is reported by the training loop
            np.add(sums[0], sums[1] if len(sums) > 1 else 0, out=total)
            for other in sums[2:]:
                total += other
        return total


def _checked(
    name: str, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int, ...]], dtype: Any = "f"
) -> list[np.ndarray]:
    found = [np.shape(x) for x in arrays]
    if found != list(shapes):
        raise InputError(f"The recurrent layer's {name} must have shapes {shapes}, not {found}.")
    return [np.require(x, dtype, ["C", "A"]) for x in arrays]


def _check_tokens(tokens: np.ndarray, count: int) -> None:
    if (outside := tokens[(tokens < -count) | (tokens >= count)]).size:
        raise InputError(
            f"Token {outside[0]:.0f} is outside the embeddings, which have {count} rows."
        )


def _own(arrays: Arrays, shard: Shard) -> dict[object, Any]:
    return _rows("fixed", arrays.fixed, shard) | shard._asdict()


def _rows(kind: str, arrays: Sequence[np.ndarray], shard: Shard) -> dict[object, Any]:
    """Padded copies of the shard's rows."""
    copies: dict[object, Any] = {}
    for index, array in enumerate(arrays):
        copies[kind, index] = copy = buffers.empty(len(shard.rows), padded(array.shape[1]))
        copy[:, : array.shape[1]] = array[shard.rows]
    return copies


def _scatter(copies: dict[object, Any], arrays: Sequence[np.ndarray], shard: Shard) -> None:
    for copy, array in zip(copies.values(), arrays, strict=True):
        array[shard.rows] = copy[:, : array.shape[1]]


def _clear(series: np.ndarray, shard: Shard) -> None:
    series.reshape(-1, series.shape[2])[shard.idle] = 0


def _blocks(shard: Shard, size: int | None) -> list[tuple[int, int]]:
    size = size or max(1, shard.steps)
    return [(first, min(first + size, shard.steps)) for first in range(0, shard.steps, size)]


def _taped(tape: np.ndarray, rows: int, first: int, stop: int) -> dict[object, Any]:
    return {"tape": tape, ("tape", "rows"): rows, "keep": 1, "first": first, "stop": stop}


def _split(flat: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    return [flat[stop - size : stop] for size, stop in zip(sizes, accumulate(sizes), strict=True)]


def _in_parallel(run: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    first, *rest = zip(*arguments, strict=True)
    others = [_pool(os.getpid()).submit(run, *x) for x in rest]
    return [run(*first), *(other.result() for other in others)]
