"""Reads the graph of a traced step, and runs parts of it again on other tensors."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import tensorflow as tf

from keras_seq._types import Tensor

ROWS = 1_000_003  # the batch size for tracing: no width equals it, so the batch axis stands out


def ancestor_ops(tensors: Iterable[Tensor]) -> list[tf.Operation]:
    """The ops that `tensors` depend on, in topological order."""
    ops: set[tf.Operation] = set()
    stack = [x.op for x in tensors]
    while stack:
        if (op := stack.pop()) not in ops:
            ops.add(op)
            stack += [x.op for x in op.inputs]
    return [op for op in next(iter(ops)).graph.get_operations() if op in ops] if ops else []


def rerun_op(op: tf.Operation, inputs: Sequence[Any]) -> list[Tensor]:
    """Apply the same op to other inputs, eagerly or in the graph that is being traced."""
    if op.type == "Const":
        return [tf.constant(tf.get_static_value(op.outputs[0]), op.outputs[0].dtype)]
    function, remaining = getattr(tf.raw_ops, op.type), iter(inputs)
    parameters = inspect.signature(function).parameters  # some inputs have other names in Python
    arguments = {x.name: op.get_attr(x.name) for x in op.op_def.attr if x.name in parameters}
    for name, argument in zip(parameters, op.op_def.input_arg, strict=False):
        if argument.number_attr:
            arguments[name] = list(islice(remaining, op.get_attr(argument.number_attr)))
        else:
            arguments[name] = list(remaining) if argument.type_list_attr else next(remaining)
    return tf.nest.flatten(function(**arguments))


def recompute_tensors(tensors: Sequence[Tensor], feeds: Mapping[str, Tensor]) -> list[Tensor]:
    """Compute `tensors` again, with `feeds` giving their graph's inputs by name."""
    values = dict(feeds)
    for op in ancestor_ops(tensors):
        if op.outputs[0].name not in values:
            results = rerun_op(op, [values[x.name] for x in op.inputs])
            values |= {x.name: result for x, result in zip(op.outputs, results, strict=True)}
    return [values[x.name] for x in tensors]
