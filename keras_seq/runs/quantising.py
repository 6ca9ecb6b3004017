"""Stores the network's matrices in fewer bits, inside a converted model.

The converter's own option would also round the constants of the preprocessing, such as the mel
filters and the ridge window, whose inputs span too many magnitudes for that.
"""

import copy
from typing import Any

import keras
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

from keras_seq.layers import RidgeReadout

_LEAST = 1024  # weights. A smaller matrix saves too little
_DEQUANTIZE_VERSIONS = {"float16": 3, "int8": 5}  # the first with that type, and a scale a row


def quantise(flat: Any, model: keras.Model, kind: str) -> None:
    """Each matrix in `flat` gets a narrow copy, and an op before all others that widens it."""
    learned, code = _learned(model), schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.DEQUANTIZE
    code.version = _DEQUANTIZE_VERSIONS[kind]
    flat.operatorCodes.append(code)
    stored: dict[tuple[int, ...], int] = {}  # signatures share their weights' buffers
    for graph in flat.subgraphs:
        for place, wide in enumerate(list(graph.tensors)):
            if (values := _matrix(flat, wide)) is None or not np.isin(values, learned).all():
                continue
            narrow = copy.copy(wide)
            data = _as_int8(narrow, values) if kind == "int8" else _as_float16(narrow, values)
            if (key := (wide.buffer, *wide.shape)) not in stored:
                stored[key] = len(flat.buffers)
                flat.buffers.append(schema.BufferT())
                flat.buffers[-1].data = data.ravel().view(np.uint8)
            narrow.buffer, wide.buffer = stored[key], 0
            op = schema.OperatorT()
            op.opcodeIndex = len(flat.operatorCodes) - 1
            op.inputs, op.outputs = [len(graph.tensors)], [place]
            graph.tensors.append(narrow)
            graph.operators.insert(0, op)
    used = {tensor.buffer for graph in flat.subgraphs for tensor in graph.tensors}
    for buffer in {key[0] for key in stored} - used:
        flat.buffers[buffer].data = None


def _learned(model: keras.Model) -> np.ndarray:
    """The values that may be rounded. A solved readout has large ones that cancel."""
    solved = {id(x.kernel) for x in model._flatten_layers() if isinstance(x, RidgeReadout)}
    own = [x.numpy().ravel() for x in model.weights if x.dtype == "float32" and id(x) not in solved]
    return np.unique(np.concatenate([np.zeros(1, "f"), *own]))


def _matrix(flat: Any, tensor: Any) -> np.ndarray | None:
    data = flat.buffers[tensor.buffer].data
    if data is None or tensor.type != schema.TensorType.FLOAT32 or len(data) < 4 * _LEAST:
        return None
    values = np.frombuffer(data, "<f4").reshape(tensor.shape)
    return values if values.ndim > 1 and len(values) < values.size / 4 else None


def _as_int8(tensor: Any, values: np.ndarray) -> np.ndarray:
    rows = values.reshape(len(values), -1)
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-20) / 127
    tensor.type, tensor.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
    tensor.quantization.scale = scales
    tensor.quantization.zeroPoint = np.zeros(len(rows), np.int64)
    return np.round(rows / scales[:, None]).astype(np.int8)


def _as_float16(tensor: Any, values: np.ndarray) -> np.ndarray:
    tensor.type = schema.TensorType.FLOAT16
    return values.astype("<f2")
