"""Stores the network's matrices in fewer bits, inside a converted model.

The converter's own option would also round the constants of the preprocessing, such as the mel
filters and the ridge window, whose inputs span too many magnitudes for that.
"""

import copy
from typing import Any

import keras
import numpy as np

from keras_seq._compat import all_layers
from keras_seq._compat import litert_schema as schema
from keras_seq.layers import RidgeReadout

_MIN_WEIGHTS = 1024  # a smaller matrix saves too little
_DEQUANTIZE_VERSIONS = {"float16": 3, "int8": 5}  # the first to support it, with a scale per row


def quantise(flatbuffer: Any, model: keras.Model, dtype: str) -> None:
    """Replace each weight matrix with a quantised copy and a DEQUANTIZE op, in place."""
    quantizable, code = _get_quantizable_values(model), schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.DEQUANTIZE
    code.version = _DEQUANTIZE_VERSIONS[dtype]
    flatbuffer.operatorCodes.append(code)
    new_buffers: dict[tuple[int, ...], int] = {}  # signatures share their weights' buffers
    for graph in flatbuffer.subgraphs:
        for index, original in enumerate(list(graph.tensors)):
            if (values := _read_matrix(flatbuffer, original)) is None or not np.isin(
                values, quantizable
            ).all():
                continue
            quantized = copy.copy(original)
            convert = _as_int8 if dtype == "int8" else _as_float16
            data = convert(quantized, values)
            if (key := (original.buffer, *original.shape)) not in new_buffers:
                new_buffers[key] = len(flatbuffer.buffers)
                flatbuffer.buffers.append(schema.BufferT())
                flatbuffer.buffers[-1].data = data.ravel().view(np.uint8)
            quantized.buffer, original.buffer = new_buffers[key], 0
            op = schema.OperatorT()
            op.opcodeIndex = len(flatbuffer.operatorCodes) - 1
            op.inputs, op.outputs = [len(graph.tensors)], [index]
            graph.tensors.append(quantized)
            graph.operators.insert(0, op)
    used = {tensor.buffer for graph in flatbuffer.subgraphs for tensor in graph.tensors}
    for buffer in {key[0] for key in new_buffers} - used:
        flatbuffer.buffers[buffer].data = None


def _get_quantizable_values(model: keras.Model) -> np.ndarray:
    """All weights but a ridge readout's, whose large values cancel and must stay exact."""
    ridge_kernels = {id(x.kernel) for x in all_layers(model) if isinstance(x, RidgeReadout)}
    weights = [
        x.numpy().ravel()
        for x in model.weights
        if x.dtype == "float32" and id(x) not in ridge_kernels
    ]
    return np.unique(np.concatenate([np.zeros(1, "f"), *weights]))


def _read_matrix(flatbuffer: Any, tensor: Any) -> np.ndarray | None:
    data = flatbuffer.buffers[tensor.buffer].data
    if data is None or tensor.type != schema.TensorType.FLOAT32 or len(data) < 4 * _MIN_WEIGHTS:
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
