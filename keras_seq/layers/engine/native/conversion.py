"""Converts the TensorFlow graph of one step into `nodes`.

The step is traced with a batch size of `ROWS`, by which the batch axis can be recognized. A tensor
without that axis is the same at every timestep, so it stays a TensorFlow op outside the loop. A
cell can therefore apply any op to its weights alone.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._compat import has_custom_gradient
from keras_seq._types import Tensor
from keras_seq.layers.engine.graph_utils import ROWS, ancestor_ops, recompute_tensors, rerun_op
from keras_seq.layers.engine.native import elementwise, nodes
from keras_seq.layers.engine.native.elementwise import ELEMENTWISE, exp, log, stop_gradient
from keras_seq.layers.engine.native.nodes import Node

_MAX_PARTS = 256  # of one concatenation. Each part is a loop to compile
_MAX_EXACT_INTEGER = 2**24
_MAX_MULTIPLIED_TABLE = 512  # rows of an embedding table that is projected before the loop

_TYPES = {tf.float32, tf.bool, tf.int32, tf.int64}  # all are held as float32
_RESHAPING = {"Identity", "Reshape", "ExpandDims", "Squeeze", "EnsureShape", "Snapshot"}
# Ops that only rearrange values. The slice picks the inputs that hold data, not axes or indices.
_DATA_MOVEMENT = dict.fromkeys(
    ("GatherV2", "ReverseV2", "Roll", "Slice", "SplitV", "StridedSlice", "Tile", "Transpose"),
    slice(1),
) | {"ConcatV2": slice(-1), "Pack": slice(None), "Split": slice(1, 2), "Unpack": slice(1)}
_REDUCTIONS: dict[str, Callable[[Node], Node]] = {
    "Sum": lambda x: nodes.reduce("sum", x),
    "Mean": lambda x: nodes.reduce("sum", x) / x.width,
    "Max": lambda x: nodes.reduce("max", x),
    "Min": lambda x: -nodes.reduce("max", -x),
    "Any": lambda x: nodes.reduce("max", x),
    "All": lambda x: -nodes.reduce("max", -x),
}


class UnsupportedError(Exception):
    """The step cannot be compiled. The message completes the sentence "Its step uses ..."."""


class Converter:
    def __init__(self, inputs: Iterable[tuple[Tensor, Node]]) -> None:
        self._nodes = {tensor.name: values for tensor, values in inputs}
        # The tensors that are computed outside the loop, in the order of their input nodes.
        self.vectors: list[Tensor] = []
        self.matrices: list[Tensor] = []

    def convert(self, results: Sequence[Tensor]) -> list[Node]:
        for op in ancestor_ops(results):
            _check_supported(op)
            if op.outputs[0].name in self._nodes:
                continue
            has_rows = [_has_rows(x) for x in op.outputs[: 1 if op.type == "IdentityN" else None]]
            if all(has_rows):
                for tensor, values in zip(op.outputs, self._convert_op(op), strict=False):
                    if len(nodes.concat_parts(values)) > _MAX_PARTS:
                        raise UnsupportedError(f"{op.type} to scatter values into too many parts")
                    self._nodes[tensor.name] = values
            elif any(has_rows) or any(map(_has_rows, op.inputs)):
                raise UnsupportedError(f"{op.type} across the rows of the batch")
        return [self._get_node(x) for x in results]

    def _convert_op(self, op: tf.Operation) -> list[Node]:
        op_type, inputs, shape = op.type, list(op.inputs), tuple(op.outputs[0].shape[1:])
        if op_type == "GatherV2" and not _has_rows(inputs[0]):
            return [self._convert_lookup(*inputs)]
        if op_type == "GatherV2" and _has_rows(inputs[1]):
            if op.get_attr("batch_dims") != 1 or len(inputs[0].shape) != 2:
                raise UnsupportedError("GatherV2 with computed indices, other than along a row")
            return [nodes.take(self._get_node(inputs[0]), self._get_node(inputs[1]))]
        if op_type == "TopKV2" and len(shape) == 1:
            x = self._get_node(inputs[0])
            indices = nodes.slice_columns(nodes.make_node("argsort", [x], x.width), 0, shape[0])
            return [nodes.take(x, indices), indices]
        if op_type in _DATA_MOVEMENT:
            return self._convert_data_movement(op)
        if op_type in ELEMENTWISE:
            result = ELEMENTWISE[op_type](*(self._broadcast(x, shape) for x in inputs))
        elif op_type in _RESHAPING or op_type == "IdentityN":
            result = self._get_node(inputs[0])
        elif op_type in ("Fill", "BroadcastTo"):
            result = self._broadcast(inputs[op_type == "Fill"], shape)
        elif op_type == "Cast":
            result = _cast(self._get_node(inputs[0]), inputs[0].dtype, op.outputs[0].dtype)
        elif op_type == "LeakyRelu":
            x = self._get_node(inputs[0])
            result = nodes.select(x > 0, x, x * op.get_attr("alpha"))
        elif op_type in ("MatMul", "BatchMatMulV2"):
            result = self._convert_product(op)
        elif op_type in _REDUCTIONS:
            axes = _evaluate_static(inputs[1], op_type)
            result = self._map_groups(inputs[0], axes, _REDUCTIONS[op_type])
        elif op_type in ("Softmax", "LogSoftmax"):
            softmax = _softmax if op_type == "Softmax" else _log_softmax
            result = self._map_groups(inputs[0], -1, softmax)
        elif op_type == "Cumsum" and len(shape) == 1:
            axis = _evaluate_static(inputs[1], op_type)
            result = self._map_groups(inputs[0], axis, lambda x: _cumsum(x, op))
        else:
            raise UnsupportedError(f"the op {op_type}")
        return [result]

    def _get_node(self, tensor: Tensor) -> Node:
        """The node for one row of `tensor`, or for all of it if it has no batch axis."""
        if tensor.name not in self._nodes:
            if not tensor.shape.is_fully_defined() or ROWS in tensor.shape:
                raise UnsupportedError(f"{tensor.op.type} in a way that hides a shape")
            static_value, width = tf.get_static_value(tensor), math.prod(tensor.shape)
            if static_value is not None and np.any(static_value == ROWS):
                raise UnsupportedError("the batch size as a number")
            if (
                static_value is not None
                and tensor.dtype.is_integer
                and np.any(abs(static_value) > _MAX_EXACT_INTEGER)
            ):
                raise UnsupportedError(f"whole numbers above {_MAX_EXACT_INTEGER:,}")
            if static_value is not None and np.unique(static_value).size == 1:
                self._nodes[tensor.name] = nodes.constant(np.ravel(static_value)[0], width)
            else:
                self._nodes[tensor.name] = nodes.input_node("vector", len(self.vectors), width)
                self.vectors.append(tensor)
        return self._nodes[tensor.name]

    def _broadcast(self, tensor: Tensor, shape: tuple[int, ...]) -> Node:
        values = self._get_node(tensor)
        own_shape = (1, *tensor.shape[1:]) if _has_rows(tensor) else tensor.shape
        index = np.arange(values.width).reshape(own_shape)
        return _gather_columns(values, np.broadcast_to(index, (1, *shape)))

    def _convert_data_movement(self, op: tf.Operation) -> list[Node]:
        """Run the op on two rows of column indices, to learn where it moves each column."""
        inputs = list(op.inputs)
        positions = range(len(inputs))[_DATA_MOVEMENT[op.type]]
        joined = nodes.concat(self._get_node(inputs[x]) for x in positions)
        probes, first = [], 0
        for position, tensor in enumerate(inputs):
            if position not in positions:
                setting = _evaluate_static(tensor, op.type)
                probes.append(np.where(setting == ROWS, 2, setting))
                continue
            if not _has_rows(tensor):
                raise UnsupportedError(f"{op.type} across the rows of the batch")
            index = first + np.arange(math.prod(tensor.shape[1:])).reshape(tensor.shape[1:])
            probes.append(np.stack([index, index + joined.width]))
            first += index.size
        with tf.init_scope(), tf.device("CPU:0"):
            results = [x.numpy() for x in rerun_op(op, probes)]
        if any(len(x) != 2 or np.any(x[1] - x[0] != joined.width) for x in results):
            raise UnsupportedError(f"{op.type} across the rows of the batch")
        return [_gather_columns(joined, x[0]) for x in results]

    def _map_groups(self, tensor: Tensor, axes: Any, function: Callable[[Node], Node]) -> Node:
        """Apply `function` to each group of values along `axes`."""
        values, rank = self._get_node(tensor), len(tensor.shape)
        axes = sorted(np.ravel(axes) % rank)
        if 0 in axes:
            raise UnsupportedError("a reduction across the rows of the batch")
        index = np.arange(values.width).reshape(1, *tensor.shape[1:])
        index = np.moveaxis(index, axes, range(rank - len(axes), rank))
        groups = index.reshape(-1, math.prod(tensor.shape[x] for x in axes))
        if len(groups) > _MAX_PARTS:
            raise UnsupportedError("too many small reductions")
        return nodes.concat(function(_gather_columns(values, group)) for group in groups)

    def _register_matrix(self, tensor: Tensor) -> int:
        """Return the position of `tensor` in `matrices`, after adding it if it is new."""
        if len(tensor.shape) != 2 or not tensor.shape.is_fully_defined() or ROWS in tensor.shape:
            raise UnsupportedError("a product whose right operand is not one matrix for all rows")
        names = [x.name for x in self.matrices]
        if tensor.name in names:
            return names.index(tensor.name)
        self.matrices.append(tensor)
        return len(names)

    def _convert_product(self, op: tf.Operation) -> Node:
        left, right = op.inputs
        flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
        if op.get_attr(flags[0]):
            raise UnsupportedError("a product whose left operand is transposed")
        values, width = self._get_node(left), op.outputs[0].shape[-1]
        with op.graph.as_default():
            right = tf.transpose(right) if op.get_attr(flags[1]) else right
            table = self.matrices[values.data[0]] if values.op == "lookup" else None
            small = table is not None and table.shape[0] <= _MAX_MULTIPLIED_TABLE
            if small and len(left.shape) == 2 and left.dtype == tf.float32:
                # Multiply the table once, and not a row of it at every step.
                projected = self._register_matrix(table @ right)
                return nodes.make_node("lookup", values.args, width, (projected,))
        matrix = self._register_matrix(right)
        return self._map_groups(
            left, -1, lambda x: nodes.make_node("product", [x], width, (matrix, False))
        )

    def _convert_lookup(self, table: Tensor, indices: Tensor, axis: Tensor) -> Node:
        index, matrix = self._get_node(indices), self._register_matrix(table)
        if _evaluate_static(axis, "GatherV2") != 0 or index.width != 1:
            raise UnsupportedError("a lookup of anything but one row of a table")
        if table.shape[0] > _MAX_EXACT_INTEGER:
            raise UnsupportedError(f"a table of over {_MAX_EXACT_INTEGER:,} rows")
        return nodes.make_node("lookup", [index], table.shape[1], (matrix,))


def _has_rows(tensor: Tensor) -> bool:
    shape = tensor.shape
    return shape.is_fully_defined() and len(shape) > 0 and shape[0] == ROWS


def _check_supported(op: tf.Operation) -> None:
    if has_custom_gradient(op) and not _is_silu(op):
        raise UnsupportedError("a custom gradient")
    calls = any(x.type == "func" for x in op.op_def.attr)
    if calls or (op.op_def.is_stateful and op.type != "ReadVariableOp"):
        raise UnsupportedError(f"the op {op.type}")
    for x in filter(_has_rows, op.outputs):
        if ROWS in x.shape[1:]:
            raise UnsupportedError(f"{op.type} across the rows of the batch")
        if op.type != "Placeholder" and x.dtype not in _TYPES:
            raise UnsupportedError(f"values of type {x.dtype.name}")
        if x.dtype.is_integer and op.type in ("Mul", "Pow", "Square", "SquaredDifference"):
            raise UnsupportedError("a product of whole numbers")
        if 0 in x.shape[1:] and op.type not in _DATA_MOVEMENT:
            raise UnsupportedError("values of width 0")


def _is_silu(op: tf.Operation) -> bool:
    """Whether this is SiLU, whose custom gradient equals the derived one and can be ignored."""
    product = op.inputs[0].op
    wraps_product = op.type == "IdentityN" and product.type == "Mul" and _has_rows(op.inputs[0])
    if not wraps_product or product.inputs[1].op.type != "Sigmoid":
        return False
    scaling = product.inputs[1].op.inputs[0].op
    return scaling.type == "Mul" and scaling.inputs[1] is product.inputs[0]


def _evaluate_static(tensor: Tensor, op_type: str) -> np.ndarray:
    """Compute an axis or index, which must not depend on the step's inputs."""
    if any(op.type == "Placeholder" for op in ancestor_ops([tensor])):
        raise UnsupportedError(f"{op_type} with a computed index or axis")
    with tf.init_scope(), tf.device("CPU:0"):
        return np.asarray(recompute_tensors([tensor], {})[0])


def _gather_columns(values: Node, index: np.ndarray) -> Node:
    """`values[:, index]`, as runs of neighbouring columns and of one repeated column."""
    index, runs, start = index.ravel(), [], 0
    strides = np.diff(index)
    while start < len(index):
        stride = int(start == len(strides) or strides[start] != 0)
        breaks = np.flatnonzero(strides[start:] != stride)
        length = int(breaks[0]) + 1 if len(breaks) else len(index) - start
        first = int(index[start])
        run = nodes.slice_columns(values, first, first + (length if stride else 1))
        runs.append(nodes.broadcast(run, length))
        start += length
        if len(runs) > _MAX_PARTS:
            raise UnsupportedError("a rearrangement into too many parts")
    return nodes.concat(runs)


def _cast(values: Node, source: tf.DType, dtype: tf.DType) -> Node:
    if dtype == tf.bool:
        return ELEMENTWISE["NotEqual"](values, 0)
    return elementwise.truncate(values) if source.is_floating and dtype.is_integer else values


def _softmax(x: Node) -> Node:
    powers = exp(x - stop_gradient(nodes.reduce("max", x)))
    return powers / nodes.reduce("sum", powers)


def _log_softmax(x: Node) -> Node:
    shifted = x - stop_gradient(nodes.reduce("max", x))
    return shifted - log(nodes.reduce("sum", exp(shifted)))


def _cumsum(x: Node, op: tf.Operation) -> Node:
    reverse = op.get_attr("reverse")
    sums = nodes.make_node("cumsum", [x], x.width, reverse)
    if not op.get_attr("exclusive"):
        return sums
    shifted = nodes.slice_columns(sums, int(reverse), x.width - 1 + reverse)
    return nodes.concat([nodes.constant(0, 1), shifted][:: -1 if reverse else 1])
