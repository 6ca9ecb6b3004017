"""Rebuilds a traced function from ops that LiteRT has, in float32, with constant weights.

The LiteRT file thus runs the code that training ran, and no task needs a second copy of it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._compat import get_traced_graph
from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.export.op_replacements import OP_REPLACEMENTS
from keras_seq.export.signatures import Signature
from keras_seq.export.traces import find_loop_variables, list_captures
from keras_seq.layers import engine

_OTHER_FLOATS = tf.float64, tf.float16, tf.bfloat16


def lower_signature(endpoint: Signature, variables: Sequence[tf.Variable]) -> Signature:
    """Rebuild a signature for LiteRT. Assertions are dropped, since no output depends on them."""
    function, inputs = endpoint
    with engine.override_mode(litert=True):
        concrete = tf_function(function, inputs).get_concrete_function()
    constants = [_lower_array(x.numpy()) for x in list_captures(concrete, variables)]

    def lowered_function(*arguments: Nest) -> dict[str, Tensor]:
        flat = map(_enforce_shape, tf.nest.flatten(arguments))
        outputs = _replay(concrete.graph, [*flat, *constants])
        return tf.nest.pack_sequence_as(concrete.structured_outputs, _to_tensors(outputs))

    return lowered_function, tf.nest.map_structure(
        lambda x: tf.TensorSpec(x.shape, _lower_dtype(x.dtype), x.name), inputs
    )


def _enforce_shape(tensor: Tensor) -> Tensor:
    """LiteRT resizes an input to whatever it is given, and would broadcast a lone column.

    A concatenation checks every other axis, and the converter does not fold it away.
    """
    free = [axis for axis, size in enumerate(tensor.shape) if size is None] or [0]
    if len(free) > 1 or tensor.shape.rank < 2:
        return tensor
    (axis,) = free
    extra = tf.zeros([1 if x == axis else y for x, y in enumerate(tensor.shape)], tensor.dtype)
    return tf.concat([tensor, extra], axis)[(slice(None),) * axis + (slice(-1),)]


def _replay(graph: Any, inputs: Sequence[Any]) -> list[Any]:
    """Add the ops that `graph`'s outputs need to the current graph, and return the outputs.

    A constant stays a NumPy array until an op reads it, so that it is created inside the loop that
    uses it.
    """
    needed = {x.name for x in graph.outputs}
    for op in reversed(graph.get_operations()):
        if any(x.name in needed for x in op.outputs):
            needed.update(x.name for x in op.inputs)
    values = dict(zip((x.name for x in graph.inputs), inputs, strict=True))
    for op in graph.get_operations():
        if any(x.name in needed and x.name not in values for x in op.outputs):
            arguments = [values[x.name] for x in op.inputs]
            if op.type in OP_REPLACEMENTS:
                outputs = OP_REPLACEMENTS[op.type](*_to_tensors(arguments))
            else:
                outputs = _RULES.get(op.type, _copy_op)(op, *arguments)
            values.update(zip((x.name for x in op.outputs), tf.nest.flatten(outputs), strict=True))
    return [values[x.name] for x in graph.outputs]


def _lower_dtype(dtype: tf.DType) -> tf.DType:
    return tf.float32 if dtype in _OTHER_FLOATS else dtype


def _lower_array(values: Any) -> np.ndarray:
    values = np.asarray(values)
    if tf.as_dtype(values.dtype) not in _OTHER_FLOATS:
        return values
    limit = np.finfo(np.float32).max
    return np.asarray(values.astype(float).clip(-limit, limit), np.float32)


def _to_tensors(values: Sequence[Any]) -> list[Tensor]:
    return list(map(tf.convert_to_tensor, values))


def _copy_op(op: tf.Operation, *inputs: Any) -> list[Tensor]:
    attributes = {x: y for x, y in op.node_def.attr.items() if not x.startswith("_")}
    for value in attributes.values():
        if value.HasField("type"):
            value.type = _lower_dtype(tf.as_dtype(value.type)).as_datatype_enum
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(op.type, _to_tensors(inputs), attrs=attributes).outputs


def _if(op: tf.Operation, condition: Any, *inputs: Any) -> list[Tensor]:
    def branch(name: str) -> Callable[[], list[Tensor]]:
        return lambda: _to_tensors(_replay(get_traced_graph(op, name), inputs))

    return tf.cond(tf.convert_to_tensor(condition), branch("then_branch"), branch("else_branch"))


def _while(op: tf.Operation, *inputs: Any) -> list[Any]:
    condition, body = get_traced_graph(op, "cond"), get_traced_graph(op, "body")
    loop_variables = list(find_loop_variables(body))

    def with_invariants(values: Sequence[Tensor]) -> list[Any]:
        by_index = dict(zip(loop_variables, values, strict=True))
        return [by_index.get(index, value) for index, value in enumerate(inputs)]

    def should_continue(*values: Tensor) -> Tensor:
        return _replay(condition, with_invariants(values))[0]

    def iterate(*values: Tensor) -> list[Tensor]:
        outputs = _replay(body, with_invariants(values))
        after = _to_tensors([outputs[x] for x in loop_variables])
        for new, shape in zip(after, shapes, strict=True):
            new.set_shape(shape)
        return after

    first, declared = _to_tensors([inputs[x] for x in loop_variables]), op.get_attr("output_shapes")
    shapes = [tf.TensorShape(declared[x]) for x in loop_variables]
    for value, shape in zip(first, shapes, strict=True):
        value.set_shape(shape)
    return with_invariants(tf.while_loop(should_continue, iterate, first, shapes))


def _identity(op: tf.Operation, value: Any, *_: Any) -> Any:
    return value


def _cast(op: tf.Operation, value: Any) -> Any:
    dtype = _lower_dtype(op.outputs[0].dtype)
    return value if tf.as_dtype(value.dtype) == dtype else tf.cast(value, dtype)


def _multiply(op: tf.Operation, x: Any, y: Any) -> Any:
    """The converter folds `0 * x` into a constant, even where its shape is not known."""
    for zero, other in (x, y), (y, x):
        if isinstance(zero, np.ndarray) and zero.shape == () and zero == 0:
            return tf.zeros_like(other)
    return _copy_op(op, x, y)


def _concat(op: tf.Operation, *inputs: Any) -> Tensor:
    """Drop empty parts. XNNPACK, which LiteRT uses by default, reads `[:0]` as `[:]`."""
    *parts, axis = _to_tensors(inputs)
    return tf.concat([x for x in parts if 0 not in x.shape] or parts, axis)


def _strided_slice(op: tf.Operation, values: Any, *bounds: Any) -> Tensor:
    """Add new axes in separate ops, since the converter cannot always slice and add at once."""
    names = "begin_mask", "end_mask", "ellipsis_mask", "shrink_axis_mask"
    new_axis_mask, indices = op.get_attr("new_axis_mask"), range(op.inputs[1].shape[0])
    if not new_axis_mask:
        return _copy_op(op, values, *bounds)[0]
    masks = {name: op.get_attr(name) for name in names}
    values, kept = tf.convert_to_tensor(values), [x for x in indices if not new_axis_mask >> x & 1]
    skipped = values.shape.rank - len(kept)  # more axes that an ellipsis stands for
    for index in (x for x in indices if new_axis_mask >> x & 1):
        after_ellipsis = 0 < masks["ellipsis_mask"] < 1 << index
        values = tf.expand_dims(values, index + skipped * after_ellipsis)
    masks["begin_mask"] |= new_axis_mask
    masks["end_mask"] |= new_axis_mask
    return tf.strided_slice(values, *bounds, **masks)


_RULES: dict[str, Callable[..., Any]] = {
    "Cast": _cast,
    "ConcatV2": _concat,
    "Const": lambda op: _lower_array(tf.make_ndarray(op.get_attr("value"))),
    "Mul": _multiply,
    "StridedSlice": _strided_slice,
    "ResourceGather": lambda op, *inputs: tf.gather(*inputs, batch_dims=op.get_attr("batch_dims")),
    **dict.fromkeys(["EnsureShape", "Identity", "ReadVariableOp"], _identity),
    **dict.fromkeys(["If", "StatelessIf"], _if),
    **dict.fromkeys(["While", "StatelessWhile"], _while),
    **dict.fromkeys(
        ["PartitionedCall", "StatefulPartitionedCall"],
        lambda op, *inputs: _replay(get_traced_graph(op, "f"), inputs),
    ),
    "IdentityN": lambda op, *inputs: inputs,
}
