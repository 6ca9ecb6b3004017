"""The matrix routines that all cells share, compiled once per process. Strides are in bytes.

A product's right operand is read in panels of `Target.panel` columns. In bfloat16, each 32-bit
element holds two neighbors along the contracted axis, so the same loops serve both types.
"""

import functools
from collections.abc import Callable

from llvmlite import ir

from keras_seq.layers.engine.native import split_matmul
from keras_seq.layers.engine.native.builder import (
    FLOAT_BYTES,
    I32,
    LINE_BYTES,
    Builder,
    Value,
    Variable,
    float_vector,
)
from keras_seq.layers.engine.native.target import CompiledModule, Target

_TILE_ROWS = 6


class _BFloat16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT16 = _BFloat16()


@functools.cache
def compile_routines(target: Target, bfloat16: bool) -> CompiledModule:
    return CompiledModule(write_routines(target, bfloat16), target)


def write_routines(target: Target, bfloat16: bool) -> ir.Module:
    module = ir.Module()
    if bfloat16:
        _write_pair_rows(module, target)
        _write_pair_columns(module, target)
    _write_pack(module, target, bfloat16)
    _write_multiply(module, target, _dot_pairs if bfloat16 else lambda a, b, c: a * b + c)
    split_matmul.write_routines(module, target)
    return module


def _write_multiply(module: ir.Module, target: Target, multiply_add: Callable[..., Value]) -> None:
    """c[rows, vectors] = a[rows, depth] @ b[depth, vectors], or += with `accumulate`.

    With `reverse`, it starts from the last panel, which the previous product left in the cache.
    """
    code = Builder(module, "multiply", 13)
    c, c_row, a, a_row, a_step, b, b_step, b_panel = code.arguments[:8]
    rows, vectors, depth, accumulate, reverse = code.arguments[8:]
    vector, max_vectors = float_vector(target.lanes), target.panel_vectors
    vector_bytes = target.lanes * FLOAT_BYTES

    def write_tile(c: Value, a: Value, b: Value, prefetch: Value, height: int, width: int) -> None:
        addresses = [c + c_row * r + vector_bytes * v for r in range(height) for v in range(width)]
        sums = [Variable(code.constant(0, vector)) for _ in addresses]
        for address in addresses[:: max(1, LINE_BYTES // vector_bytes)]:
            code.prefetch(address, level=1)
        with code.loop(0, depth) as k:
            code.prefetch(prefetch + k * b_step, level=2)
            right = [code.read(b + k * b_step + vector_bytes * v, vector) for v in range(width)]
            for r in range(height):
                left = code.read(a + a_row * r + k * a_step, float_vector(1)).splat(target.lanes)
                for total, column in zip(sums[r * width :], right, strict=False):
                    total.set(multiply_add(left, column, total.get()))
        with code.if_then((accumulate > 0).ir):
            for total, address in zip(sums, addresses, strict=True):
                total.set(total.get() + code.read(address, vector))
        for total, address in zip(sums, addresses, strict=True):
            code.write(address, total.get())

    panels = (vectors + (max_vectors - 1)) // max_vectors
    tiles = (rows + (_TILE_ROWS - 1)) // _TILE_ROWS
    row_bytes = max_vectors * vector_bytes  # of a panel
    with code.loop(0, panels) as count:
        panel = (reverse > 0).select(panels - 1 - count, count)
        right, width = b + panel * b_panel, (vectors - panel * max_vectors).clamp(1, max_vectors)
        next_panel = (reverse > 0).select(right - b_panel, right + b_panel)
        rows_done = Variable(code.integer(0))
        with code.loop(0, tiles) as index:
            # Tiles of nearly equal height, because a short tile is limited by memory.
            first = rows_done.get()
            height = (rows - first) // (tiles - index)
            rows_done.set(first + height)
            # Each tile fetches one line of each of the next panel's rows.
            prefetch = next_panel + (index * LINE_BYTES).clamp(0, row_bytes - LINE_BYTES)
            corner = c + first * c_row + panel * row_bytes
            # There is one unrolled tile for each height and width.
            shape = (height - 1) * max_vectors + width - 1
            for case in code.switch_cases(shape, range(_TILE_ROWS * max_vectors)):
                tile_shape = case // max_vectors + 1, case % max_vectors + 1
                write_tile(corner, a + first * a_row, right, prefetch, *tile_shape)
    code.ret_void()


def _write_pack(module: ir.Module, target: Target, bfloat16: bool) -> None:
    """Copy matrix[depth, width] into zero-padded panels. One of its axes must be contiguous."""
    code = Builder(module, "pack", 6)
    packed, matrix, row_step, column_step, depth, width = code.arguments
    lanes, panel_row = target.lanes, target.panel * FLOAT_BYTES
    vector = float_vector(lanes)
    with code.loop(0, width, target.panel) as start:
        panel = packed + start * depth * FLOAT_BYTES
        stop = width.clamp(0, start + target.panel)
        with code.loop(0, depth, lanes) as row, code.loop(start, stop, lanes) as column:
            source = matrix + row * row_step + column * column_step
            corner = panel + row * panel_row + (column - start) * FLOAT_BYTES
            is_full = (row + lanes <= depth) & (column + lanes <= width)
            with code.if_else(is_full.ir) as (inside, at_edge):
                with inside:
                    dense = column_step.equals(FLOAT_BYTES)
                    step = dense.select(row_step, column_step)
                    block = [code.read(source + step * i, vector) for i in range(lanes)]
                    for transposed in code.switch_cases(dense.select(code.integer(0), 1), (0, 1)):
                        for i, values in enumerate(_transpose(block) if transposed else block):
                            code.write(corner + i * panel_row, values)
                with at_edge, code.loop(0, (depth - row).clamp(0, lanes)) as k:
                    code.write(corner + k * panel_row, code.constant(0, vector))
                    with code.loop(0, (width - column).clamp(0, lanes)) as j:
                        value = code.read(source + k * row_step + j * column_step, I32)
                        code.write(corner + k * panel_row + j * FLOAT_BYTES, value)
        if bfloat16:
            arguments = panel, code.integer(panel_row), depth, stop - start
            code.call(module.globals["pair_rows"], [x.ir for x in arguments])
    code.ret_void()


def _interleave(one: Value, other: Value, lanes: range) -> Value:
    return one.shuffle(other, [x for lane in lanes for x in (lane, one.type.count + lane)])


def _transpose(rows: list[Value]) -> list[Value]:
    """Transpose a square block of vectors, in registers."""
    half = len(rows) // 2
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [_interleave(*x, range(first, first + half)) for x in pairs for first in (0, half)]
    return rows


def _write_pair_rows(module: ir.Module, target: Target) -> None:
    """In place: row i becomes rows 2i and 2i + 1, interleaved in bfloat16."""
    code = Builder(module, "pair_rows", 4)
    matrix, stride, rows, width = code.arguments
    with code.loop(0, rows, 2) as row, code.loop(0, width, target.lanes) as column:
        top, has_odd = matrix + column * FLOAT_BYTES, row + 1 < rows
        even = code.read(top + row * stride, float_vector(target.lanes))
        odd = code.read(top + has_odd.select(row + 1, row) * stride, even.type)
        even, odd = (x.cast("fptrunc", _BFLOAT16) for x in (even, has_odd.select(odd, 0)))
        code.write(top + (row >> 1) * stride, _interleave(even, odd, range(target.lanes)))
    code.ret_void()


def _write_pair_columns(module: ir.Module, target: Target) -> None:
    """Copy rows as bfloat16, padded with zeros."""
    code = Builder(module, "pair_columns", 6)
    copy, copy_stride, matrix, stride, rows, width = code.arguments
    lane = code.constant(list(range(target.lanes)), ir.VectorType(I32, target.lanes))
    with code.loop(0, rows) as row, code.loop(0, width, target.lanes) as column:
        values = code.read(matrix + row * stride + column * FLOAT_BYTES, float_vector(target.lanes))
        remaining = (width - column).cast("trunc", I32).cast("bitcast", ir.VectorType(I32, 1))
        values = (lane < remaining.splat(target.lanes)).select(values, 0)
        code.write(copy + row * copy_stride + column * 2, values.cast("fptrunc", _BFLOAT16))
    code.ret_void()


def _dot_pairs(left: Value, right: Value, total: Value) -> Value:
    code, pairs = total.builder, ir.VectorType(_BFLOAT16, 2 * total.type.count)
    operands = (Value(code, code.bitcast(x.ir, pairs)) for x in (right, left))
    return code.intrinsic("llvm.x86.avx512bf16.dpbf16ps.512", total.type, total, *operands)
