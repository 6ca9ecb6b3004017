"""Converts a model to one LiteRT file of built-in ops, checks it, and describes it in JSON."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import (
    ConverterError,
    disable_multiply_fusion,
    flatbuffer_utils,
    litert_schema,
)
from keras_seq._extras import import_optional
from keras_seq._tensorflow_log import redirect_stderr_fd
from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError
from keras_seq.export import quantization, saved_model
from keras_seq.export.checking import (
    MismatchError,
    SignatureCaller,
    check_outputs,
    compute_max_differences,
)
from keras_seq.export.exporter import Exporter
from keras_seq.export.lowering import lower_signature
from keras_seq.export.signatures import LiteRTSpec
from keras_seq.layers import plain_loop

_MAX_QUANTIZATION_ERROR = 0.1  # the mean change in an output that quantising may cause
_REMEDY = (
    "LiteRT computes in float32, which is too coarse for a value that varies only in its last "
    "digits: subtract a constant from such a column and train again. Otherwise use the SavedModel."
)


def export(path: Path, exporter: Exporter, task: str, quantise: str | None) -> dict[str, Any]:
    """Write `model.tflite` and `model.json` into the folder `path`, and return the check."""
    with plain_loop(), saved_model.only_errors_logged():
        spec = exporter.litert_spec()
        flatbuffer = _convert(spec, exporter.model)
        content = flatbuffer_utils.convert_object_to_bytearray(flatbuffer)
        difference = check_outputs(
            exporter.model,
            spec.compare,
            _make_caller(content),
            "The LiteRT file",
            _REMEDY,
            spec.tolerance,
        )
        if quantise:
            quantization.quantise(flatbuffer, exporter.model, quantise)
            content = flatbuffer_utils.convert_object_to_bytearray(flatbuffer)
            difference = _check_quantization(spec, _make_caller(content), quantise)
        signatures = _describe_signatures(content)
    record = saved_model.make_check_record(exporter, difference)
    with atomic_write(path) as temporary:
        temporary.mkdir()
        (temporary / "model.tflite").write_bytes(content)
        description = {"task": task, "quantise": quantise, "signatures": signatures}
        text = json.dumps({**description, **spec.metadata, "check": record}, indent=2)
        (temporary / "model.json").write_text(text + "\n", encoding="utf-8")
    return record


def _convert(spec: LiteRTSpec, model: keras.Model) -> Any:
    variables = [variable.value for variable in model.variables]
    endpoints = {
        name: lower_signature(endpoint, variables) for name, endpoint in spec.endpoints.items()
    }
    with TemporaryDirectory() as folder:
        saved_model.write(Path(folder), tf.Module(), endpoints)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        disable_multiply_fusion(converter)  # `quantization` finds the weights by their values
        try:
            with _silenced():
                flatbuffer = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
        except ConverterError as error:
            names = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
            raise _unsupported_ops_error(names or [str(error).strip()[:300]]) from error
    custom_code = litert_schema.BuiltinOperator.CUSTOM
    custom = (x for x in flatbuffer.operatorCodes if x.builtinCode == custom_code)
    if names := [code.customCode.decode() for code in custom]:
        raise _unsupported_ops_error(names)
    _strip(flatbuffer)
    return flatbuffer


def _strip(flatbuffer: Any) -> None:
    """Drop the inner tensors' names and empty tables, which can take more room than the weights."""
    signatures = {signature.subgraphIndex for signature in flatbuffer.signatureDefs}
    for number, graph in enumerate(flatbuffer.subgraphs):
        public = {*graph.inputs, *graph.outputs} if number in signatures else set()
        for index, tensor in enumerate(graph.tensors):
            if index not in public:
                tensor.name = tensor.quantization = None


def _unsupported_ops_error(names: list[str]) -> InputError:
    return InputError(
        f"This model needs what LiteRT's built-in ops cannot do: {', '.join(names)}. Write your "
        "own cell or layer, or choose an activation, without that; or use the SavedModel."
    )


def _load_interpreter(content: bytes) -> Any:
    runtime = import_optional("ai_edge_litert.interpreter", "litert", "An export to LiteRT")
    with _silenced():
        return runtime.Interpreter(model_content=content)


def _make_caller(content: bytes) -> SignatureCaller:
    interpreter = _load_interpreter(content)
    runners = {x: interpreter.get_signature_runner(x) for x in interpreter.get_signature_list()}

    def call(name: str, /, **inputs: Any) -> dict[str, np.ndarray]:
        """A `state` of None means the initial state."""
        arrays = {
            x: np.zeros(y["shape"], "f") if inputs[x] is None else np.array(inputs[x], y["dtype"])
            for x, y in runners[name].get_input_details().items()
        }
        try:
            with _silenced():
                return runners[name](**arrays)
        except RuntimeError as error:
            raise MismatchError(
                f"The LiteRT file's {name} fails on an example, so it has not been written. Use "
                f"the SavedModel. LiteRT says: {error!s:.400}"
            ) from error

    return call


def _check_quantization(spec: LiteRTSpec, call: SignatureCaller, quantise: str) -> float:
    """Return the largest difference. The limit is on the mean, since a near tie may flip."""
    pairs, by_name = list(spec.compare(call)), defaultdict(list)
    for pair in pairs:
        by_name[pair.name].extend(pair.differences.max(axis=-1, initial=0).ravel())
    for name, differences in by_name.items():
        if (mean := sum(differences) / max(1, len(differences))) > _MAX_QUANTIZATION_ERROR:
            raise MismatchError(
                f"In {quantise}, this model's {name} changes by {mean:.2g} on average, and "
                f"{_MAX_QUANTIZATION_ERROR} is allowed, so the file has not been written. "
                f"{'Quantise to float16, or leave' if quantise == 'int8' else 'Leave'} "
                "quantise out."
            )
    return max(compute_max_differences(pairs).values())


def _describe_signatures(content: bytes) -> dict[str, Any]:
    """The type and shape of each input, with None for any length, and the outputs' names."""
    interpreter, signatures = _load_interpreter(content), {}
    for name, names in interpreter.get_signature_list().items():
        inputs = {
            x: {
                "type": np.dtype(y["dtype"]).name,
                "shape": [None if size < 0 else size for size in y["shape_signature"].tolist()],
            }
            for x, y in sorted(interpreter.get_signature_runner(name).get_input_details().items())
        }
        signatures[name] = {"inputs": inputs, "outputs": sorted(names["outputs"])}
    return signatures


@contextmanager
def _silenced() -> Iterator[None]:
    """LiteRT's C++ code prints notes and whole graphs. Its errors come as exceptions too."""
    with Path(os.devnull).open("wb") as devnull, redirect_stderr_fd(devnull):
        yield
