"""ONNX nodes for TensorFlow's elementwise ops, reductions and products."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from onnx import TensorProto

from keras_seq.export.onnx.graph import Graph, Value, to_constant, to_dtype, to_type

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cosh Elu Equal Erf "
    "Exp Floor Greater IsInf Less Log Mul Neg Pow Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh "
    "Softplus Softsign Sqrt Sub Tan Tanh"
)
_NAMES = {x: x for x in _SAME_NAME.split()} | {
    "GreaterEqual": "GreaterOrEqual",
    "Invert": "BitwiseNot",
    "IsNan": "IsNaN",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "LogSoftmax": "LogSoftmax",
    "Maximum": "Max",
    "Minimum": "Min",
    "RealDiv": "Div",
    "Softmax": "Softmax",
    "TruncateDiv": "Div",
}
# ONNX Runtime has no float64 kernel for these.
_FLOAT32_ONLY = "Acos Acosh Asin Asinh Atan Atanh Cosh Elu Erf Selu Sinh Softplus Softsign Tan"


def _rename(graph: Graph, op: tf.Operation, *inputs: Value) -> Value:
    kind = _NAMES[op.type]
    if op.inputs[0].dtype == tf.float64 and kind in _FLOAT32_ONLY.split():
        narrow = graph.add("Cast", *inputs, to=TensorProto.FLOAT)
        return graph.add("Cast", graph.add(kind, narrow), to=TensorProto.DOUBLE)
    return graph.add(kind, *inputs)


def _add(graph: Graph, op: tf.Operation, x: Value, y: Value) -> Value:
    return graph.add("StringConcat" if op.outputs[0].dtype == tf.string else "Add", x, y)


def _cast(graph: Graph, op: tf.Operation, x: Value) -> Value:
    before, after = op.inputs[0].dtype, op.outputs[0].dtype
    return x if to_dtype(before) == to_dtype(after) else graph.add("Cast", x, to=to_type(after))


def _floor_mod(graph: Graph, op: tf.Operation, x: Value, y: Value) -> Value:
    if op.outputs[0].dtype.is_integer:
        return graph.add("Mod", x, y)
    return graph.add("Sub", x, graph.add("Mul", _floor_divide(graph, op, x, y), y))


def _floor_divide(graph: Graph, op: tf.Operation, x: Value, y: Value) -> Value:
    if op.outputs[0].dtype.is_integer:  # ONNX's division rounds towards zero
        return graph.add("Div", graph.add("Sub", x, graph.add("Mod", x, y)), y)
    return graph.add("Floor", graph.add("Div", x, y))


def _select(graph: Graph, op: tf.Operation, condition: Value, x: Value, y: Value) -> Value:
    if op.outputs[0].dtype != tf.bool:
        return graph.add("Where", condition, x, y)
    otherwise = graph.add("And", graph.add("Not", condition), y)
    return graph.add("Or", graph.add("And", condition, x), otherwise)


def _reduce(kind: str, graph: Graph, op: tf.Operation, x: Value, axes: np.ndarray) -> Value:
    # ONNX Runtime does not reduce an empty tensor along a negative axis.
    axes = np.ravel(axes) % max(1, op.inputs[0].shape.rank)
    keep = op.get_attr("keep_dims")
    return graph.add(kind, x, axes, keepdims=keep) if len(axes) else x


def _find_index(graph: Graph, op: tf.Operation, x: Value, axis: np.ndarray) -> Value:
    return graph.add(op.type, x, axis=int(axis) % op.inputs[0].shape.rank, keepdims=False)


def _cumulative_sum(graph: Graph, op: tf.Operation, x: Value, axis: Value) -> Value:
    flags = {name: op.get_attr(name) for name in ("exclusive", "reverse")}
    return graph.add("CumSum", x, axis, **flags)


def _multiply_matrices(flags: list[str], graph: Graph, op: tf.Operation, *inputs: Value) -> Value:
    def transpose(x: Value, rank: int) -> Value:
        return graph.add("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2])

    factors = zip(inputs, op.inputs, flags, strict=True)
    return graph.add(
        "MatMul", *(transpose(x, y.shape.rank) if op.get_attr(z) else x for x, y, z in factors)
    )


def _cosine(graph: Graph, op: tf.Operation, x: Value) -> Value:
    if op.outputs[0].dtype != tf.float64:
        return graph.add("Cos", x)
    return graph.add("Sin", graph.add("Add", x, np.float64(np.pi / 2)))  # which has a kernel


def _fill_like(number: int, graph: Graph, op: tf.Operation, x: Value) -> Value:
    dtype = op.outputs[0].dtype
    value = to_constant("" if dtype == tf.string else number, dtype)
    return graph.add("Expand", value, graph.add("Shape", x))


RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_NAMES, _rename),
    **dict.fromkeys(["Add", "AddV2", "BiasAdd"], _add),
    **dict.fromkeys(["ArgMax", "ArgMin"], _find_index),
    **{x: partial(_reduce, f"Reduce{x}") for x in ("Max", "Mean", "Min", "Prod", "Sum")},
    "BatchMatMulV2": partial(_multiply_matrices, ["adj_x", "adj_y"]),
    "Cast": _cast,
    "Cos": _cosine,
    "Cumsum": _cumulative_sum,
    "FloorDiv": _floor_divide,
    "FloorMod": _floor_mod,
    "LeakyRelu": lambda graph, op, x: graph.add("LeakyRelu", x, alpha=op.get_attr("alpha")),
    "MatMul": partial(_multiply_matrices, ["transpose_a", "transpose_b"]),
    "NotEqual": lambda graph, op, x, y: graph.add("Not", graph.add("Equal", x, y)),
    "OnesLike": partial(_fill_like, 1),
    "Rsqrt": lambda graph, op, x: graph.add("Reciprocal", graph.add("Sqrt", x)),
    "SelectV2": _select,
    "Square": lambda graph, op, x: graph.add("Mul", x, x),
    "StaticRegexFullMatch": lambda graph, op, x: graph.add(
        "RegexFullMatch", x, pattern=op.get_attr("pattern")
    ),
    "ZerosLike": partial(_fill_like, 0),
}
