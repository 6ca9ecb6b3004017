"""TensorFlow's ops that ONNX lacks, in terms of those that it has. Each takes the op first."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.export.op_replacements import OP_REPLACEMENTS


def _any(op: tf.Operation, flags: Tensor, axes: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int64), axes, op.get_attr("keep_dims")) > 0


def _divide_no_nan(op: tf.Operation, x: Tensor, y: Tensor) -> Tensor:
    return tf.where(y == 0, tf.zeros((), x.dtype), x / y)


def _one_hot(op: tf.Operation, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    axis = op.get_attr("axis") % (indices.shape.rank + 1)
    classes = tf.range(tf.cast(depth, indices.dtype))
    classes = classes[(slice(None), *[None] * (indices.shape.rank - axis))]
    return tf.where(tf.expand_dims(indices, axis) == classes, on, off)


def _gather_by_batch(op: tf.Operation, values: Tensor, indices: Tensor, axis: Any = None) -> Tensor:
    """One gather from all rows at once. ONNX Runtime's GatherND copies each element separately."""
    batch_axes = len(indices.shape[: op.get_attr("batch_dims")])
    axis = batch_axes if axis is None else int(tf.get_static_value(axis)) % values.shape.rank
    between = range(batch_axes, axis)  # these axes go behind, and come back afterwards
    order = [*range(batch_axes), axis, *between, *range(axis + 1, values.shape.rank)]
    values = tf.transpose(values, order) if between else values
    shape = tf.shape(values, indices.dtype)
    rows, size = tf.reduce_prod(shape[:batch_axes]), shape[batch_axes]
    starts = tf.reshape(tf.range(rows) * size, shape[:batch_axes])
    starts = starts[(..., *[None] * (indices.shape.rank - batch_axes))]
    flat = tf.reshape(values, tf.concat([[rows * size], shape[batch_axes + 1 :]], 0))
    taken = tf.gather(
        tf.ensure_shape(flat, [None, *values.shape[batch_axes + 1 :]]), indices + starts
    )
    first, stop = indices.shape.rank, indices.shape.rank + len(between)
    order = [*range(batch_axes), *range(first, stop), *range(batch_axes, first)]
    return tf.transpose(taken, [*order, *range(stop, taken.shape.rank)]) if between else taken


def _search_sorted(op: tf.Operation, ordered: Tensor, values: Tensor) -> Tensor:
    return OP_REPLACEMENTS[op.type](ordered, values)


def _select(op: tf.Operation, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The older `where`, in which a vector of conditions chooses rows."""
    return tf.where(condition[(..., *[None] * (x.shape.rank - condition.shape.rank))], x, y)


def _sum_segments(op: tf.Operation, values: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    shape = tf.concat([[tf.cast(count, tf.int32)], tf.shape(values)[segments.shape.rank :]], 0)
    return tf.tensor_scatter_nd_add(tf.zeros(shape, values.dtype), segments[..., None], values)


def _multiply_sparse(
    op: tf.Operation, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor
) -> Tensor:
    if op.get_attr("adjoint_a") or op.get_attr("adjoint_b"):
        raise NotImplementedError
    terms = values[:, None] * tf.gather(dense, indices[:, 1])
    return _sum_segments(op, terms, indices[:, 0], shape[0])


def _roll(op: tf.Operation, values: Tensor, shift: Tensor, axis: Tensor) -> Tensor:
    axis = tf.get_static_value(axis).item()
    size = tf.shape(values, shift.dtype)[axis]
    return tf.gather(values, (tf.range(size) - shift) % tf.maximum(size, 1), axis=axis)


def _join_strings(op: tf.Operation, strings: Tensor, axis: Tensor) -> Tensor:
    """Along the last axis, without a separator. Joining by pairs needs few rounds."""
    rank = strings.shape.rank
    if op.get_attr("separator") or tf.get_static_value(axis).item() % rank != rank - 1:
        raise NotImplementedError

    def join_pairs(parts: Tensor) -> list[Tensor]:
        parts = tf.concat([parts, empty], axis=-1)
        return [parts[..., :-1:2] + parts[..., 1::2]]

    empty = tf.fill([*tf.unstack(tf.shape(strings))[:-1], 1], "")
    first, shapes = [tf.concat([strings, empty], axis=-1)], [tf.TensorShape([None] * rank)]
    (joined,) = tf.while_loop(lambda x: tf.shape(x)[-1] > 1, join_pairs, first, shapes)
    return joined if op.get_attr("keep_dims") else joined[..., 0]


def _without_op(function: Callable[..., Tensor], op: tf.Operation, *inputs: Tensor) -> Tensor:
    return function(*inputs)


_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "AddN": lambda first, *rest: sum(rest, first),
    "Erfc": lambda x: 1 - tf.math.erf(x),
    "Expm1": lambda x: tf.exp(x) - 1,
    "IsFinite": lambda x: tf.abs(x) < np.inf,
    "Log1p": lambda x: tf.math.log(1 + x),
    "Relu6": lambda x: tf.clip_by_value(x, 0, 6),
    "SquaredDifference": lambda x, y: tf.square(x - y),
}
DECOMPOSITIONS: dict[str, Callable[..., Tensor]] = {
    **{name: partial(_without_op, function) for name, function in _ELEMENTWISE.items()},
    **dict.fromkeys(["LowerBound", "UpperBound"], _search_sorted),
    "All": lambda op, flags, axes: ~_any(op, ~flags, axes),
    "Any": _any,
    "DivNoNan": _divide_no_nan,
    "OneHot": _one_hot,
    "ReduceJoin": _join_strings,
    "Roll": _roll,
    "Select": _select,
    "SparseTensorDenseMatMul": _multiply_sparse,
    "UnsortedSegmentSum": _sum_segments,
}


def find_decomposition(op: tf.Operation) -> Callable[..., Tensor] | None:
    if op.type in ("GatherV2", "ResourceGather") and op.get_attr("batch_dims"):
        return _gather_by_batch
    return DECOMPOSITIONS.get(op.type)
