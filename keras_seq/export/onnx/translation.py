"""Walks a traced function, with its loops and branches, and adds its ops to an ONNX graph."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper

from keras_seq import __version__
from keras_seq._compat import get_traced_graph
from keras_seq._tracing import tf_function
from keras_seq.errors import InputError
from keras_seq.export.onnx import arithmetic, indexing
from keras_seq.export.onnx.decompositions import find_decomposition
from keras_seq.export.onnx.graph import Graph, Value, describe, to_constant, walk
from keras_seq.export.onnx.recurrent import add_recurrent_node
from keras_seq.export.signatures import Signature
from keras_seq.export.traces import find_loop_variables, list_captures
from keras_seq.layers import engine

OPSET = 20  # the first that can join strings
_MAX_GIVEN_SIZE = 8  # enough for a list of axes
_UNSUPPORTED = "unsupported"  # the domain of such a node, which is an error only if it is needed
# An input may not share its name with an output.
OUTPUT_NAMES = {"state": "next_state"}


def translate(signature: Signature, variables: Sequence[tf.Variable] = ()) -> onnx.ModelProto:
    """The model for a function of named tensors. `variables` become constants."""
    function, specs = signature
    with engine.override_mode(plain=True, onnx=True, gpu=False):
        concrete = tf_function(function, specs).get_concrete_function()
    captured = list_captures(concrete, variables)
    arguments = [*(x.name for x in specs), *(to_constant(x.numpy(), x.dtype) for x in captured)]
    graph = Graph()
    values = _add_function(graph, concrete.graph, arguments)
    inputs = [describe(x.name, x.dtype, x.shape) for x in specs]
    named = sorted(concrete.structured_outputs.items())  # the order of `values`
    outputs = [describe(OUTPUT_NAMES.get(name, name), x.dtype, x.shape) for name, x in named]
    main = graph.finish(inputs, values, outputs)
    if names := sorted({x.op_type for x in walk(main.node) if x.domain == _UNSUPPORTED}):
        raise InputError(
            f"This model needs ops that cannot be written in ONNX: {', '.join(names)}. Write your "
            "own cell or layer, or choose an activation, without them; or use the SavedModel."
        )
    return helper.make_model_gen_version(
        main,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="keras_seq",
        producer_version=__version__,
    )


def _add_function(graph: Graph, function: Any, arguments: Sequence[Value]) -> list[Value]:
    values = dict(zip((x.name for x in function.inputs), arguments, strict=True))
    for op in function.get_operations():
        if op.outputs and op.outputs[0].name not in values:
            inputs = [values[x.name] for x in op.inputs]
            if op.type == "Identity":
                inputs = [_add_assertions(graph, op, values)]
            outputs = _add_op(graph, op, inputs)
            outputs = outputs if isinstance(outputs, list) else [outputs]
            values.update(zip((x.name for x in op.outputs), outputs, strict=True))
    return [values[x.name] for x in function.outputs]


def _add_op(graph: Graph, op: tf.Operation, inputs: list[Value]) -> Value | list[Value]:
    with suppress(NotImplementedError):
        if op.type in _STRUCTURAL_RULES:
            return _STRUCTURAL_RULES[op.type](graph, op, *inputs)
        if not op.op_def.is_stateful and all(
            isinstance(x, np.ndarray | np.generic) for x in inputs
        ):
            return _compute(op, inputs)
        if decomposition := find_decomposition(op):
            return _add_decomposition(graph, op, decomposition, inputs)
        if op.type in _RULES:
            return _RULES[op.type](graph, op, *inputs)
    return graph.add_multiple(op.type, [], len(op.outputs), domain=_UNSUPPORTED)


def _compute(op: tf.Operation, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Run an op of constants now, so that weights are stored as the graph uses them."""
    function = getattr(tf.raw_ops, op.type)
    names = list(inspect.signature(function).parameters)
    arguments = {name: op.get_attr(name) for name in names if name in op.node_def.attr}
    tensors = [
        tf.constant(x.astype(y.dtype.as_numpy_dtype), y.dtype)
        for x, y in zip(inputs, op.inputs, strict=True)
    ]
    for name, definition in zip(names, op.op_def.input_arg, strict=False):
        if definition.number_attr:  # it takes a list
            arguments[name] = [tensors.pop(0) for _ in range(op.get_attr(definition.number_attr))]
        else:
            arguments[name] = tensors.pop(0)
    with tf.device("CPU"):
        return [to_constant(x.numpy(), x.dtype) for x in tf.nest.flatten(function(**arguments))]


def _add_decomposition(
    graph: Graph, op: tf.Operation, decomposition: Callable[..., Any], inputs: list[Value]
) -> list[Value]:
    """Small constants are given as such, since an axis must be known while tracing."""
    is_given = [not isinstance(x, str) and x.size <= _MAX_GIVEN_SIZE for x in inputs]
    specs = [
        tf.TensorSpec(y.shape if isinstance(x, str) else x.shape, y.dtype)
        if y.dtype != tf.resource
        else tf.TensorSpec(x.shape, op.get_attr("dtype"))
        for x, y in zip(inputs, op.inputs, strict=True)
    ]

    def run(*tensors: tf.Tensor) -> Any:
        parts = zip(tensors, inputs, is_given, strict=True)
        return decomposition(op, *(tf.constant(y, x.dtype) if z else x for x, y, z in parts))

    return _add_function(graph, tf_function(run, specs).get_concrete_function().graph, inputs)


def _add_assertions(graph: Graph, op: tf.Operation, values: Mapping[str, Value]) -> Value:
    """The input of an identity, once it has passed the assertions that the identity waits for.

    ONNX has no assertion. But an index out of bounds fails, and the error quotes the node's name.
    """
    value = values[op.inputs[0].name]
    for assertion in (x for x in op.control_inputs if x.type == "Assert"):
        holds, message = (values[x.name] for x in assertion.inputs[:2])
        if isinstance(value, str) and isinstance(holds, str) and not isinstance(message, str):
            index = graph.add("Cast", graph.add("Not", holds), to=onnx.TensorProto.INT64)
            shapes = graph.add("Unsqueeze", graph.add("Shape", value), [0])
            shape = graph.add("Gather", shapes, index, name=message.item().decode())
            value = graph.add("Reshape", value, shape, allowzero=True)
    return value


def _if(graph: Graph, op: tf.Operation, condition: Value, *inputs: Value) -> list[Value]:
    def make_branch(name: str) -> onnx.GraphProto:
        branch = Graph(graph)
        values = _add_function(branch, get_traced_graph(op, name), inputs)
        return branch.finish([], values, [describe(graph.make_name(), x.dtype) for x in op.outputs])

    if not isinstance(condition, str):
        chosen = get_traced_graph(op, "then_branch" if condition else "else_branch")
        return _add_function(graph, chosen, inputs)
    branches = {name: make_branch(name) for name in ("then_branch", "else_branch")}
    return graph.add_multiple("If", [condition], len(op.outputs), **branches)


def _while(graph: Graph, op: tf.Operation, *inputs: Value) -> list[Value]:
    """A list is a tensor here. One that the loop fills, an item each time, is a scan output."""
    condition, body = get_traced_graph(op, "cond"), get_traced_graph(op, "body")
    changed = find_loop_variables(body)
    filled = [i for i, source in changed.items() if source.type == "TensorListSetItem"]
    carried = [i for i in changed if i not in filled]
    if any(op.inputs[i].op.type != "TensorListReserve" for i in filled):
        raise NotImplementedError

    inner, arguments = Graph(graph), list(inputs)
    for index in carried:
        arguments[index] = graph.make_name()
    after = _add_function(inner, body, arguments)
    values = [*_add_function(inner, condition, after), *(after[i] for i in carried)]
    outputs = [describe(graph.make_name(), x.dtype) for x in condition.outputs]
    outputs += [describe(graph.make_name(), body.outputs[i].dtype) for i in carried]
    for index in filled:
        values += after[index]
        outputs += [
            describe(graph.make_name(), x.dtype, x.shape) for x in changed[index].inputs[1:]
        ]
    declared = [describe(graph.make_name(), dtype, []) for dtype in (tf.int64, tf.bool)]
    declared += [
        describe(arguments[i], body.inputs[i].dtype, body.inputs[i].shape) for i in carried
    ]
    loop = inner.finish(declared, values, outputs)

    first = ["", *_add_function(graph, condition, inputs), *(inputs[i] for i in carried)]
    last = iter(graph.add_multiple("Loop", first, len(values) - 1, body=loop))
    results = list(inputs)
    for index in carried:
        results[index] = next(last)
    for index in filled:
        positions, items = next(last), next(last)
        size = graph.add("Shape", positions)
        _, order = graph.add_multiple("TopK", [positions, size], 2, largest=False)
        results[index] = graph.add("Gather", items, order)
    return results


def _stack_list(graph: Graph, op: tf.Operation, items: Value, item_shape: Value) -> Value:
    """A loop of no iterations cannot know its items' shape, and would lose the batch size."""
    if op.inputs[1].shape.rank != 1:
        return items
    given, found = graph.add("Concat", [-1], item_shape, axis=0), graph.add("Shape", items)
    shape = graph.add("Where", graph.add("Less", given, 0), found, given)
    return graph.add("Reshape", items, shape, allowzero=True)


def _identity(graph: Graph, op: tf.Operation, value: Value, *_: Value) -> list[Value]:
    return [value]


def _call(graph: Graph, op: tf.Operation, *inputs: Value) -> list[Value]:
    return _add_function(graph, get_traced_graph(op, "f"), inputs)


_IDENTITIES = "EnsureShape Identity ReadVariableOp StopGradient TensorListFromTensor"
_STRUCTURAL_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_IDENTITIES.split(), _identity),
    **dict.fromkeys(["If", "StatelessIf"], _if),
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], _call),
    **dict.fromkeys(["While", "StatelessWhile"], _while),
    "Const": lambda _, op: to_constant(tf.make_ndarray(op.get_attr("value")), op.outputs[0].dtype),
    "IdentityN": lambda graph, op, *inputs: list(inputs),
    "TensorListGetItem": lambda graph, op, items, index, _: graph.add("Gather", items, index),
    "TensorListReserve": lambda graph, op, *_: graph.add(op.type, domain=_UNSUPPORTED),
    "TensorListSetItem": lambda graph, op, _, index, item: (index, item),  # for `_while`
    "TensorListStack": _stack_list,
}
_RULES = arithmetic.RULES | indexing.RULES | {"CudnnRNNV3": add_recurrent_node}
