"""Checks an ONNX model in ONNX Runtime, and writes its folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from keras_seq._types import Tensor
from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError
from keras_seq.export import saved_model
from keras_seq.export.checking import MismatchError, SignatureCaller, check_outputs
from keras_seq.export.exporter import Exporter
from keras_seq.export.onnx.translation import OUTPUT_NAMES, translate
from keras_seq.export.signatures import Signature, with_assertions

_REMEDY = "Use the SavedModel."
_RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def export(path: Path, exporter: Exporter, task: str) -> dict[str, Any]:
    """Write `model.onnx`, `model.json` and the task's files into `path`, and return the check."""
    with saved_model.only_errors_logged(), atomic_write(path) as folder:
        spec, variables = exporter.onnx_spec(), [x.value for x in exporter.model.variables]
        if (
            sum(x.shape.num_elements() * x.dtype.size for x in variables)
            > onnx.checker.MAXIMUM_PROTOBUF
        ):
            raise InputError(f"An ONNX file cannot hold more than 2 GB of weights. {_REMEDY}")
        model = translate(_with_state_check(spec.signature), variables)
        folder.mkdir()
        onnx.save(model, folder / "model.onnx")
        for name, content in spec.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        try:
            difference = check_outputs(
                exporter.model,
                lambda call: spec.compare(call, folder),
                make_caller(model),
                "The ONNX file",
                _REMEDY,
            )
        except _RUNTIME_ERRORS as error:
            raise MismatchError(
                f"The ONNX file fails in ONNX Runtime, so it has not been written. {_REMEDY} "
                f"ONNX Runtime says: {error!s:.400}"
            ) from error
        record = saved_model.make_check_record(exporter, difference)
        description = {
            "task": task,
            "inputs": dict(map(_describe, model.graph.input)),
            "outputs": dict(map(_describe, model.graph.output)),
            **spec.metadata,
            "files": sorted(spec.files),
            "check": record,
        }
        (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n", "utf-8")
    return record


def _with_state_check(signature: Signature) -> Signature:
    """A state of another batch size would be broadcast, or fail without a reason."""
    function, specs = signature

    def checked(*inputs: Tensor) -> Any:
        rule = "Give state one row for each sequence."
        fits = tf.shape(inputs[0])[0] == tf.shape(inputs[-1])[0]
        return function(*with_assertions(inputs, rule, fits))

    return (checked, specs) if specs[-1].name == "state" else signature


def make_caller(model: onnx.ModelProto) -> SignatureCaller:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors come as exceptions too
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    inputs = dict(map(_describe, model.graph.input))
    names = {new: old for old, new in OUTPUT_NAMES.items()}

    def call(signature: str, /, **given: Any) -> dict[str, np.ndarray]:
        """The file has one function, whatever its name. A `state` of None means the first."""
        if "state" in inputs and given.get("state") is None:
            rows = len(given[next(iter(inputs))])
            given["state"] = np.zeros((rows, inputs["state"]["shape"][1]))
        feeds = {name: np.asarray(given[name], x["type"]) for name, x in inputs.items()}
        outputs = zip(model.graph.output, session.run(None, feeds), strict=True)
        return {names.get(output.name, output.name): values for output, values in outputs}

    return call


def _describe(value: onnx.ValueInfoProto) -> tuple[str, dict[str, Any]]:
    """Its name, with NumPy's name for its type, and None for an axis of any length."""
    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    shape = [x.dim_value if x.HasField("dim_value") else None for x in tensor.shape.dim]
    return value.name, {"type": dtype.name, "shape": shape}
