"""Builds a traced function again from ops that LiteRT has, in float32, with constant weights.

The LiteRT file thus runs the code that training ran, and no task has a second copy of it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice
from tensorflow.python.ops.control_flow_util_v2 import get_func_graph

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.runs.exporter import Endpoint
from keras_seq.runs.stand_ins import STAND_INS

_OTHER_FLOATS = tf.float64, tf.float16, tf.bfloat16


def lowered(endpoint: Endpoint, variables: Sequence[tf.Variable]) -> Endpoint:
    """Assertions are left out, since no output depends on them."""
    function, inputs = endpoint
    concrete = traced(function, inputs).get_concrete_function()
    by_handle = {id(variable.handle): variable for variable in variables}
    constants = [_narrowed(by_handle.get(id(x), x).numpy()) for x in concrete.captured_inputs]

    def again(*given: Nest) -> dict[str, Tensor]:
        found = _replayed(concrete.graph, [*map(_of_its_shape, tf.nest.flatten(given)), *constants])
        return tf.nest.pack_sequence_as(concrete.structured_outputs, _tensors(found))

    return again, tf.nest.map_structure(
        lambda x: tf.TensorSpec(x.shape, _narrow(x.dtype), x.name), inputs
    )


def _of_its_shape(given: Tensor) -> Tensor:
    """LiteRT resizes an input to whatever it is given, and would broadcast a lone column.

    A concatenation checks every other axis, and the converter does not fold it away.
    """
    free = [axis for axis, size in enumerate(given.shape) if size is None] or [0]
    if len(free) > 1 or given.shape.rank < 2:
        return given
    (axis,) = free
    extra = tf.zeros([1 if x == axis else y for x, y in enumerate(given.shape)], given.dtype)
    return tf.concat([given, extra], axis)[(slice(None),) * axis + (slice(-1),)]


def _replayed(graph: Any, inputs: Sequence[Any]) -> list[Any]:
    """A constant stays an array until an op reads it, so that it lies inside the loop that does."""
    needed = {x.name for x in graph.outputs}
    for op in reversed(graph.get_operations()):
        if any(x.name in needed for x in op.outputs):
            needed.update(x.name for x in op.inputs)
    values = dict(zip((x.name for x in graph.inputs), inputs, strict=True))
    for op in graph.get_operations():
        if any(x.name in needed and x.name not in values for x in op.outputs):
            given = [values[x.name] for x in op.inputs]
            if op.type in STAND_INS:
                found = STAND_INS[op.type](*_tensors(given))
            else:
                found = _RULES.get(op.type, _copied)(op, *given)
            values.update(zip((x.name for x in op.outputs), tf.nest.flatten(found), strict=True))
    return [values[x.name] for x in graph.outputs]


def _narrow(dtype: tf.DType) -> tf.DType:
    return tf.float32 if dtype in _OTHER_FLOATS else dtype


def _narrowed(values: Any) -> np.ndarray:
    values = np.asarray(values)
    if tf.as_dtype(values.dtype) not in _OTHER_FLOATS:
        return values
    most = np.finfo(np.float32).max
    return np.asarray(values.astype(float).clip(-most, most), np.float32)


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    return list(map(tf.convert_to_tensor, values))


def _copied(op: tf.Operation, *inputs: Any) -> list[Tensor]:
    attributes = {x: y for x, y in op.node_def.attr.items() if not x.startswith("_")}
    for value in attributes.values():
        if value.HasField("type"):
            value.type = _narrow(tf.as_dtype(value.type)).as_datatype_enum
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(op.type, _tensors(inputs), attrs=attributes).outputs


def _function(op: tf.Operation, attribute: str) -> Any:
    return get_func_graph(op, None, op.get_attr(attribute).name)


def _if(op: tf.Operation, condition: Any, *inputs: Any) -> list[Tensor]:
    def branch(name: str) -> Callable[[], list[Tensor]]:
        return lambda: _tensors(_replayed(_function(op, name), inputs))

    return tf.cond(tf.convert_to_tensor(condition), branch("then_branch"), branch("else_branch"))


def _while(op: tf.Operation, *inputs: Any) -> list[Any]:
    test, body = _function(op, "cond"), _function(op, "body")
    changing = [x for x, last in enumerate(body.outputs) if _source(last) is not body.inputs[x]]

    def among_all(values: Sequence[Tensor]) -> list[Any]:
        own = dict(zip(changing, values, strict=True))
        return [own.get(place, value) for place, value in enumerate(inputs)]

    def step(*values: Tensor) -> list[Tensor]:
        found = _replayed(body, among_all(values))
        after = _tensors([found[x] for x in changing])
        for new, shape in zip(after, shapes, strict=True):
            new.set_shape(shape)
        return after

    first, declared = _tensors([inputs[x] for x in changing]), op.get_attr("output_shapes")
    shapes = [
        value.shape if op.inputs[x].dtype == tf.variant else tf.TensorShape(declared[x])
        for x, value in zip(changing, first, strict=True)
    ]
    for value, shape in zip(first, shapes, strict=True):
        value.set_shape(shape)
    goes_on = lambda *values: _replayed(test, among_all(values))[0]  # noqa: E731
    return among_all(tf.while_loop(goes_on, step, first, shapes))


def _source(value: Tensor) -> Tensor:
    return _source(value.op.inputs[0]) if value.op.type == "Identity" else value


def _new_list(op: tf.Operation, shape: np.ndarray, size: Any) -> Tensor:
    """The steps' outputs, as one tensor. Only the batch can be unknown here, and it is 1."""
    return tf.zeros([size, *np.abs(shape).tolist()], _narrow(op.get_attr("element_dtype")))


def _with_item(op: tf.Operation, items: Tensor, index: Tensor, item: Tensor) -> Tensor:
    corner = tf.stack([index] + [0] * (items.shape.rank - 1))
    return xla_dynamic_update_slice(items, tf.reshape(item, [1, *items.shape[1:]]), corner)


def _same(op: tf.Operation, value: Any, *_: Any) -> Any:
    return value


def _cast(op: tf.Operation, value: Any) -> Any:
    wanted = _narrow(op.outputs[0].dtype)
    return value if tf.as_dtype(value.dtype) == wanted else tf.cast(value, wanted)


def _multiplied(op: tf.Operation, x: Any, y: Any) -> Any:
    """The converter folds `0 * x` into a constant, even where its shape is not known."""
    for zero, other in (x, y), (y, x):
        if isinstance(zero, np.ndarray) and zero.shape == () and zero == 0:
            return tf.zeros_like(other)
    return _copied(op, x, y)


def _joined(op: tf.Operation, *inputs: Any) -> Tensor:
    """Without empty parts. XNNPACK, which LiteRT uses by default, reads `[:0]` as `[:]`."""
    *parts, axis = _tensors(inputs)
    return tf.concat([x for x in parts if 0 not in x.shape] or parts, axis)


def _sliced(op: tf.Operation, values: Any, *bounds: Any) -> Tensor:
    """With any new axes added apart, since the converter cannot do both at every shape."""
    names = "begin_mask", "end_mask", "ellipsis_mask", "shrink_axis_mask"
    new, places = op.get_attr("new_axis_mask"), range(op.inputs[1].shape[0])
    if not new:
        return _copied(op, values, *bounds)[0]
    masks = {name: op.get_attr(name) for name in names}
    values, kept = tf.convert_to_tensor(values), [x for x in places if not new >> x & 1]
    skipped = values.shape.rank - len(kept)  # more axes that an ellipsis stands for
    for place in (x for x in places if new >> x & 1):
        after_ellipsis = 0 < masks["ellipsis_mask"] < 1 << place
        values = tf.expand_dims(values, place + skipped * after_ellipsis)
    masks["begin_mask"] |= new
    masks["end_mask"] |= new
    return tf.strided_slice(values, *bounds, **masks)


_RULES: dict[str, Callable[..., Any]] = {
    "Cast": _cast,
    "ConcatV2": _joined,
    "Const": lambda op: _narrowed(tf.make_ndarray(op.get_attr("value"))),
    "Mul": _multiplied,
    "StridedSlice": _sliced,
    "ResourceGather": lambda op, *given: tf.gather(*given, batch_dims=op.get_attr("batch_dims")),
    "TensorListReserve": _new_list,
    "TensorListSetItem": _with_item,
    **dict.fromkeys(["EnsureShape", "Identity", "ReadVariableOp", "TensorListStack"], _same),
    **dict.fromkeys(["If", "StatelessIf"], _if),
    **dict.fromkeys(["While", "StatelessWhile"], _while),
    **dict.fromkeys(
        ["PartitionedCall", "StatefulPartitionedCall"],
        lambda op, *inputs: _replayed(_function(op, "f"), inputs),
    ),
    "IdentityN": lambda op, *inputs: inputs,
}
