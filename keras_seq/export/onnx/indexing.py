"""ONNX nodes for TensorFlow's ops that reshape, slice, join and gather."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.export.onnx.graph import Graph, Value, to_constant

_END = 2**62  # past the end of any axis


def _slice_with_strides(
    graph: Graph, op: tf.Operation, x: Value, begin: Value, end: Value, strides: np.ndarray
) -> Value:
    """`x[...]`, as a slice, then a gather for each integer, and then the new axes."""
    begin_open, end_open, ellipsis, new, shrunk = (
        np.array([op.get_attr(f"{name}_mask") >> i & 1 for i in range(len(strides))], bool)
        for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    spanned = op.inputs[0].shape.rank - np.sum(~ellipsis & ~new)  # by the ellipsis
    axes_in = np.cumsum(np.where(ellipsis, spanned, ~new)) - 1
    axes_out = np.cumsum(np.where(ellipsis, spanned, ~shrunk)) - 1
    is_whole = begin_open & end_open & (strides == 1)
    sliced = np.flatnonzero(~(is_whole | ellipsis | new | shrunk))

    def take(vector: Value, indices: Any) -> Value:
        return graph.add("Gather", vector, indices) if isinstance(vector, str) else vector[indices]

    def get_bounds(given: Value, is_open: np.ndarray, direction: int) -> Value:
        is_open, limits = is_open[sliced], direction * np.sign(strides[sliced]) * _END
        if is_open.all() or not isinstance(given, str):
            return limits if is_open.all() else np.where(is_open, limits, given[sliced])
        given = take(given, sliced)
        return graph.add("Where", is_open, limits, given) if is_open.any() else given

    if len(sliced):
        bounds = get_bounds(begin, begin_open, -1), get_bounds(end, end_open, 1)
        x = graph.add("Slice", x, *bounds, axes_in[sliced], strides[sliced])
    for index in np.flatnonzero(shrunk)[::-1]:
        x = graph.add("Gather", x, take(begin, index), axis=int(axes_in[index]))
    return graph.add("Unsqueeze", x, axes_out[new]) if new.any() else x


def _slice(graph: Graph, op: tf.Operation, x: Value, begin: Value, size: Value) -> Value:
    end = graph.add("Where", graph.add("Less", size, 0), _END, graph.add("Add", begin, size))
    return graph.add("Slice", x, begin, end)


def _reverse(graph: Graph, op: tf.Operation, x: Value, axes: np.ndarray) -> Value:
    back = np.full_like(axes, -1)
    return graph.add("Slice", x, back, back * _END, axes, back)


def _stack(graph: Graph, op: tf.Operation, *parts: Value) -> Value:
    axis = op.get_attr("axis")
    wider = [
        graph.add("Unsqueeze", x, [axis]) if isinstance(x, str) else np.expand_dims(x, axis)
        for x in parts
    ]
    return graph.add("Concat", *wider, axis=axis) if len(wider) > 1 else wider[0]


def _unstack(graph: Graph, op: tf.Operation, x: Value) -> list[Value]:
    return [graph.add("Gather", x, i, axis=op.get_attr("axis")) for i in range(len(op.outputs))]


def _concatenate(graph: Graph, op: tf.Operation, *inputs: Value) -> Value:
    return graph.add("Concat", *inputs[:-1], axis=int(inputs[-1]))


def _split(graph: Graph, op: tf.Operation, axis: np.ndarray, x: Value) -> list[Value]:
    parts = len(op.outputs)
    return graph.add_multiple("Split", [x], parts, axis=int(axis), num_outputs=parts)


def _split_by_sizes(
    graph: Graph, op: tf.Operation, x: Value, sizes: Value, axis: np.ndarray
) -> list[Value]:
    known = [part.shape[int(axis)] for part in op.outputs]  # one of `sizes` may be -1
    sizes = sizes if None in known else known
    return graph.add_multiple("Split", [x, sizes], len(known), axis=int(axis))


def _reshape(graph: Graph, op: tf.Operation, x: Value, shape: Value) -> Value:
    shape = shape if op.inputs[1].shape.rank else graph.add("Unsqueeze", shape, [0])
    return graph.add("Reshape", x, shape, allowzero=True)


def _squeeze(graph: Graph, op: tf.Operation, x: Value) -> Value:
    return graph.add("Squeeze", x, op.get_attr("squeeze_dims") or "")


def _pad(graph: Graph, op: tf.Operation, x: Value, widths: Value, *value: Value) -> Value:
    flat = graph.add("Reshape", graph.add("Transpose", widths), [-1])
    return graph.add("Pad", x, flat if isinstance(widths, str) else widths.T.ravel(), *value)


def _get_shape(graph: Graph, op: tf.Operation, x: Value) -> Value:
    shape = op.inputs[0].shape
    return to_constant(shape, tf.int64) if shape.is_fully_defined() else graph.add("Shape", x)


def _gather(graph: Graph, op: tf.Operation, x: Value, indices: Value, axis: Any = 0) -> Value:
    """Without batch axes. `decompositions` has the rest."""
    return graph.add("Gather", x, indices, axis=int(axis))


def _scatter_add(graph: Graph, op: tf.Operation, x: Value, indices: Value, terms: Value) -> Value:
    """Not by ScatterND, whose threads in ONNX Runtime lose terms when an index repeats."""
    shape = graph.add("Shape", x)
    places = graph.add("Range", 0, graph.add("Size", x), 1)
    places = graph.add("GatherND", graph.add("Reshape", places, shape, allowzero=True), indices)
    flat = [graph.add("Reshape", y, [-1]) for y in (x, places, terms)]
    total = graph.add("ScatterElements", *flat, reduction="add")
    return graph.add("Reshape", total, shape, allowzero=True)


def _find_top(graph: Graph, op: tf.Operation, x: Value, k: Value) -> Sequence[Value]:
    return graph.add_multiple("TopK", [x, graph.add("Unsqueeze", k, [0])], 2)


def _find_unique(graph: Graph, op: tf.Operation, x: Value) -> list[Value]:
    values, _, positions = graph.add_multiple("Unique", [x], 3, sorted=False)
    return [values, positions]


def _one_to_one(kind: str) -> Callable[..., Value]:
    return lambda graph, op, *inputs: graph.add(kind, *inputs)


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["GatherV2", "ResourceGather"], _gather),
    **dict.fromkeys(["Pad", "PadV2"], _pad),
    "BroadcastTo": _one_to_one("Expand"),
    "ConcatV2": _concatenate,
    "ExpandDims": lambda graph, op, x, axis: graph.add("Unsqueeze", x, np.ravel(axis)),
    "Fill": lambda graph, op, shape, value: graph.add("Expand", value, shape),
    "GatherNd": _one_to_one("GatherND"),
    "Pack": _stack,
    "Range": _one_to_one("Range"),
    "Rank": lambda graph, op, x: np.array(op.inputs[0].shape.rank),
    "Reshape": _reshape,
    "ReverseV2": _reverse,
    "Shape": _get_shape,
    "Size": _one_to_one("Size"),
    "Slice": _slice,
    "Split": _split,
    "SplitV": _split_by_sizes,
    "Squeeze": _squeeze,
    "StridedSlice": _slice_with_strides,
    "TensorScatterAdd": _scatter_add,
    "Tile": _one_to_one("Tile"),
    "TopKV2": _find_top,
    "Transpose": lambda graph, op, x, order: graph.add("Transpose", x, perm=order.tolist()),
    "Unique": _find_unique,
    "Unpack": _unstack,
    "Where": lambda graph, op, x: graph.add("Transpose", graph.add("NonZero", x)),
}
