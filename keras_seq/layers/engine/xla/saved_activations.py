"""Finds the activations of a step that can be saved for the backward pass.

A cell's author marks nothing. The step's ops are intercepted as they are traced, and every trace of
a step meets the same activations in the same order.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import tensorflow as tf

from keras_seq._compat import op_callbacks
from keras_seq._types import Tensor

# These activation functions have gradients that need only their results. The parts of a split are
# candidates too, because saving one part takes less memory than saving the whole.
_SAVEABLE_OPS = {"Tanh", "Sigmoid", "Exp", "Elu", "Selu", "Relu", "Relu6", "Split", "SplitV"}
_MARK = "keras_seq_activation"

# (the activation's index, its value) -> the value that the step continues with
ActivationHook = Callable[[int, Tensor], Tensor]


def mark_activation(values: Tensor) -> Tensor:
    """Make `values` a candidate for saving, whatever op produced it."""
    return tf.identity(values, name=_MARK)


@contextmanager
def intercept_activations(hook: ActivationHook) -> Iterator[None]:
    """Pass each activation that is traced inside through `hook`. A tape sees only the result."""
    graph, indices = tf.compat.v1.get_default_graph(), count()

    def callback(op_type: str, _: Any, __: Any, outputs: Sequence[Tensor], **details: Any) -> Any:
        marked = op_type in _SAVEABLE_OPS or (
            op_type == "Identity" and _MARK in str(details["op_name"])
        )
        if not marked or details["graph"] is not graph:
            return None
        return [hook(next(indices), values) for values in outputs]

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        op_callbacks.remove_op_callback(callback)
