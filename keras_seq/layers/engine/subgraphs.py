"""Reads the graph of a traced step, and runs parts of it again on other tensors."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import tensorflow as tf

from keras_seq._types import Tensor

ROWS = 1_000_003  # a prime that no width equals, which tells the batch axis from the others


def ancestors(tensors: Iterable[Tensor]) -> list[tf.Operation]:
    """The ops that `tensors` are computed by, each after its inputs."""
    found: set[tf.Operation] = set()
    waiting = [x.op for x in tensors]
    while waiting:
        if (op := waiting.pop()) not in found:
            found.add(op)
            waiting += [x.op for x in op.inputs]
    return [op for op in next(iter(found)).graph.get_operations() if op in found] if found else []


def rerun(op: tf.Operation, inputs: Sequence[Any]) -> list[Tensor]:
    """The same op on other inputs, eagerly or in the graph that is being traced."""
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


def recomputed(tensors: Sequence[Tensor], given: Mapping[str, Tensor]) -> list[Tensor]:
    """`tensors`, computed from the values that are `given` for their graph's inputs by name."""
    values = dict(given)
    for op in ancestors(tensors):
        if op.outputs[0].name not in values:
            results = rerun(op, [values[x.name] for x in op.inputs])
            values |= {x.name: result for x, result in zip(op.outputs, results, strict=True)}
    return [values[x.name] for x in tensors]
