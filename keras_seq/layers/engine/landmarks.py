"""The values in a step that are worth keeping, so that the backward pass need not recompute them.

A cell's author marks nothing: its ops are watched as they are traced, and each trace of a step
meets the same landmarks in the same order.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import tensorflow as tf

from keras_seq._compat import op_callbacks
from keras_seq._types import Tensor

# Each activation here has a gradient that needs only its result. One part of a split is less to
# keep than the whole.
_LANDMARKS = {"Tanh", "Sigmoid", "Exp", "Elu", "Selu", "Relu", "Relu6", "Split", "SplitV"}
_NAME = "keras_seq_landmark"

# (the landmark's number, its value) -> what the step goes on with
Visit = Callable[[int, Tensor], Tensor]


def landmark(values: Tensor) -> Tensor:
    """Make `values` a landmark, whatever op gave it."""
    return tf.identity(values, name=_NAME)


@contextmanager
def visiting(visit: Visit) -> Iterator[None]:
    """Pass each landmark that is traced inside through `visit`. A tape sees only the result."""
    graph, numbers = tf.compat.v1.get_default_graph(), count()

    def callback(kind: str, _: Any, __: Any, outputs: Sequence[Tensor], **about: Any) -> Any:
        marked = kind in _LANDMARKS or (kind == "Identity" and _NAME in str(about["op_name"]))
        if not marked or about["graph"] is not graph:
            return None
        return [visit(next(numbers), values) for values in outputs]

    op_callbacks.add_op_callback(callback)
    try:
        yield
    finally:
        op_callbacks.remove_op_callback(callback)
