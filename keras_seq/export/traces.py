"""What the conversions to LiteRT and to ONNX both read from a traced function."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_seq._types import Tensor


def list_captures(concrete: Any, variables: Sequence[tf.Variable]) -> list[Tensor]:
    """The tensors that the function has captured, with each variable in place of its handle."""
    by_handle = {id(variable.handle): variable for variable in variables}
    return [by_handle.get(id(x), x) for x in concrete.captured_inputs]


def find_loop_variables(body: Any) -> dict[int, tf.Operation]:
    """For each input that a loop's body changes, its position and the op that gives the next."""
    sources = enumerate(map(_skip_identities, body.outputs))
    return {index: source.op for index, source in sources if source is not body.inputs[index]}


def _skip_identities(value: Tensor) -> Tensor:
    return _skip_identities(value.op.inputs[0]) if value.op.type == "Identity" else value
