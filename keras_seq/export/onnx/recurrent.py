"""ONNX's LSTM, GRU and RNN nodes.

They can do what cuDNN can. So for ONNX a layer is traced as for cuDNN, and that op is translated.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from onnx import TensorProto

from keras_seq.export.onnx.graph import Graph, Value

# For each of cuDNN's modes: ONNX's node, its order of cuDNN's gates, and its attributes.
_NODES: dict[bytes, tuple[str, list[int], dict[str, Any]]] = {
    b"lstm": ("LSTM", [0, 3, 1, 2], {}),
    b"gru": ("GRU", [1, 0, 2], {"linear_before_reset": True}),
    b"rnn_tanh": ("RNN", [0], {"activations": ["Tanh"]}),
    b"rnn_relu": ("RNN", [0], {"activations": ["Relu"]}),
}


def add_recurrent_node(
    graph: Graph,
    op: tf.Operation,
    inputs: Value,
    h: Value,
    c: Value,
    weights: np.ndarray,
    lengths: Value,
) -> list[Value]:
    kind, order, attributes = _NODES[op.get_attr("rnn_mode")]
    features, units = op.inputs[0].shape[2], op.inputs[1].shape[2]
    ends = len(order) * units * np.cumsum([features, units, 1])
    kernel, recurrent_kernel, *biases = (
        part.reshape(len(order), -1)[order].reshape(1, len(order) * units, -1)
        for part in np.split(weights, ends)
    )

    def swap_batch_and_time(x: Value) -> Value:  # ONNX Runtime takes only time-major tensors
        return graph.add("Transpose", x, perm=[1, 0, 2])

    states = [h, c] if kind == "LSTM" else [h]
    arguments = [
        swap_batch_and_time(inputs),
        kernel,
        recurrent_kernel,
        np.concatenate(biases, axis=1)[..., 0],
        graph.add("Cast", lengths, to=TensorProto.INT32),
        *map(swap_batch_and_time, states),
    ]
    outputs, *last = graph.add_multiple(
        kind, arguments, 1 + len(states), hidden_size=units, **attributes
    )
    results = list(map(swap_batch_and_time, [graph.add("Squeeze", outputs, [1]), *last]))
    return results + [c] * (len(op.outputs) - len(results))  # the others are never read
