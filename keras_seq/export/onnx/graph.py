"""An ONNX graph under construction."""

import hashlib
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
import tensorflow as tf
from onnx import helper, numpy_helper

Value: TypeAlias = Any  # the name of a tensor, or a constant as an array
# ONNX Runtime has few kernels for 16-bit floats, and ONNX takes shapes and indices in int64.
_WIDER = {tf.float16: tf.float32, tf.bfloat16: tf.float32, tf.int32: tf.int64}


def to_dtype(dtype: tf.DType) -> np.dtype:
    """The dtype in the file, for one in TensorFlow."""
    return np.dtype(_WIDER.get(dtype, dtype).as_numpy_dtype)


def to_type(dtype: tf.DType) -> int:
    return helper.np_dtype_to_tensor_dtype(to_dtype(dtype))


def to_constant(values: Any, dtype: tf.DType) -> np.ndarray:
    return np.asarray(values, to_dtype(dtype))


def describe(name: str, dtype: tf.DType, shape: Any = None) -> onnx.ValueInfoProto:
    shape = tf.TensorShape(shape)
    sizes = None if shape.rank is None else shape.as_list()
    return helper.make_tensor_value_info(name, to_type(dtype), sizes)


class Graph:
    """The main graph, or with `outer` a loop's body or a branch. Equal nodes are added once."""

    def __init__(self, outer: "Graph | None" = None) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._is_main = outer is None
        self._numbers: Iterator[int] = outer._numbers if outer else count()
        self._constants: dict[Any, onnx.TensorProto] = outer._constants if outer else {}
        self._outputs: ChainMap[Any, list[str]] = (
            outer._outputs.new_child() if outer else ChainMap()
        )

    def make_name(self) -> str:
        return f"_{next(self._numbers)}"

    def add(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add a node that has one output. An input of "" is left out."""
        return self.add_multiple(kind, inputs, 1, **attributes)[0]

    def add_multiple(
        self, kind: str, inputs: Iterable[Value], outputs: int, **attributes: Any
    ) -> list[str]:
        node = helper.make_node(kind, list(map(self._name, inputs)), [], **attributes)
        key = node.SerializeToString(), outputs
        if key not in self._outputs:
            node.output.extend(self.make_name() for _ in range(outputs))
            if node.name:  # they must be unique
                node.name += f" ({next(self._numbers)})"
            self._nodes.append(node)
            self._outputs[key] = list(node.output)
        return self._outputs[key]

    def finish(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        values: Sequence[Value],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.GraphProto:
        """The graph that gives `values` as `outputs`, without the nodes that they do not need."""
        kept = [
            helper.make_node("Identity", [self._name(value)], [output.name])
            for value, output in zip(values, outputs, strict=True)
        ]
        needed = {name for node in kept for name in node.input}
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(name for inner in walk([node]) for name in inner.input)
        constants = [x for x in self._constants.values() if self._is_main and x.name in needed]
        return helper.make_graph(kept[::-1], self.make_name(), inputs, outputs, constants)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        tensor = numpy_helper.from_array(np.asarray(value))
        key = hashlib.sha256(tensor.SerializeToString()).digest()
        if key not in self._constants:
            tensor.name = self.make_name()
            self._constants[key] = tensor
        return self._constants[key].name


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These nodes, and those of their loops and branches."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from walk(attribute.g.node)
