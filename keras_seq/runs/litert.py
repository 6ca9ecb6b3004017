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
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.python.convert_phase import ConverterError
from tensorflow.lite.tools import flatbuffer_utils

from keras_seq._extras import optional
from keras_seq._tensorflow_log import stderr_into
from keras_seq.data.storage import replacing
from keras_seq.errors import InputError
from keras_seq.layers import plain_loop
from keras_seq.runs import quantising, saved
from keras_seq.runs.checking import Call, MismatchError, check, largest
from keras_seq.runs.exporter import Exporter, Lite
from keras_seq.runs.lowering import lowered

_MOST_ROUNDING = 0.1  # that quantising may cost an output, as a mean over the examples
_REMEDY = (
    "LiteRT computes in float32, which is too coarse for a value that varies only in its last "
    "digits: take a constant off such a column and train again. Otherwise use the SavedModel."
)


def export(path: Path, exporter: Exporter, task: str, quantise: str | None) -> dict[str, Any]:
    """Write `model.tflite` and `model.json` into the folder `path`, and return the check."""
    with plain_loop(), saved.only_errors_logged():
        lite = exporter.lite()
        flat = _converted(lite, exporter.model)
        content = flatbuffer_utils.convert_object_to_bytearray(flat)
        what, call = "The LiteRT file", _caller(content)
        found = check(exporter.model, lite.compared, call, what, _REMEDY, lite.tolerance)
        if quantise:
            quantising.quantise(flat, exporter.model, quantise)
            content = flatbuffer_utils.convert_object_to_bytearray(flat)
            found = _cost_of_rounding(lite, _caller(content), quantise)
        about = {"task": task, "quantise": quantise, "signatures": _signatures(content)}
    record = saved.check_record(exporter, found)
    with replacing(path) as partial:
        partial.mkdir()
        (partial / "model.tflite").write_bytes(content)
        text = json.dumps({**about, **lite.facts, "check": record}, indent=2)
        (partial / "model.json").write_text(text + "\n", encoding="utf-8")
    return record


def _converted(lite: Lite, model: keras.Model) -> Any:
    variables = [variable.value for variable in model.variables]
    endpoints = {name: lowered(endpoint, variables) for name, endpoint in lite.endpoints.items()}
    with TemporaryDirectory() as folder:
        saved.write(Path(folder), tf.Module(), endpoints)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        converter._experimental_disable_fuse_mul_and_fc = True  # `quantising` knows them by value
        try:
            with _silenced():
                flat = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
        except ConverterError as error:
            names = sorted(set(re.findall(r"'tf\.(\w+)' op", str(error))))
            raise _lacking(names or [str(error).strip()[:300]]) from error
    custom = (x for x in flat.operatorCodes if x.builtinCode == schema.BuiltinOperator.CUSTOM)
    if names := [code.customCode.decode() for code in custom]:
        raise _lacking(names)
    for graph in flat.subgraphs:
        for place in set(range(len(graph.tensors))) - {*graph.inputs, *graph.outputs}:
            graph.tensors[place].name = None  # they can take more room than the weights
    return flat


def _lacking(names: list[str]) -> InputError:
    return InputError(
        f"This model needs what LiteRT's built-in ops cannot do: {', '.join(names)}. Write your "
        "own cell or layer, or choose an activation, without that; or use the SavedModel."
    )


def _interpreter(content: bytes) -> Any:
    runtime = optional("ai_edge_litert.interpreter", "litert", "An export to LiteRT")
    with _silenced():
        return runtime.Interpreter(model_content=content)


def _caller(content: bytes) -> Call:
    interpreter = _interpreter(content)
    runners = {x: interpreter.get_signature_runner(x) for x in interpreter.get_signature_list()}

    def call(name: str, /, **inputs: Any) -> dict[str, np.ndarray]:
        """A `state` of None is the first."""
        given = {
            x: np.zeros(y["shape"], "f") if inputs[x] is None else np.array(inputs[x], y["dtype"])
            for x, y in runners[name].get_input_details().items()
        }
        try:
            with _silenced():
                return runners[name](**given)
        except RuntimeError as error:
            raise MismatchError(
                f"The LiteRT file's {name} fails on an example, so it has not been written. Use "
                f"the SavedModel. LiteRT says: {error!s:.400}"
            ) from error

    return call


def _cost_of_rounding(lite: Lite, call: Call, quantise: str) -> float:
    """The largest difference. One close call may well tip over, so the mean is what is judged."""
    pairs, by_name = list(lite.compared(call)), defaultdict(list)
    for pair in pairs:
        by_name[pair.name].extend(pair.differences.max(axis=-1, initial=0).ravel())
    for name, differences in by_name.items():
        if (mean := sum(differences) / max(1, len(differences))) > _MOST_ROUNDING:
            raise MismatchError(
                f"In {quantise}, this model's {name} changes by {mean:.2g} on average, and "
                f"{_MOST_ROUNDING} is allowed, so the file has not been written. "
                f"{'Quantise to float16, or leave' if quantise == 'int8' else 'Leave'} "
                "quantise out."
            )
    return max(largest(pairs).values())


def _signatures(content: bytes) -> dict[str, Any]:
    """The type and shape of each input, with None for any length, and the outputs' names."""
    interpreter, found = _interpreter(content), {}
    for name, listed in interpreter.get_signature_list().items():
        inputs = {
            x: {
                "type": np.dtype(y["dtype"]).name,
                "shape": [None if size < 0 else size for size in y["shape_signature"].tolist()],
            }
            for x, y in sorted(interpreter.get_signature_runner(name).get_input_details().items())
        }
        found[name] = {"inputs": inputs, "outputs": sorted(listed["outputs"])}
    return found


@contextmanager
def _silenced() -> Iterator[None]:
    """LiteRT's C++ code prints notes and whole graphs. Its errors come as exceptions too."""
    with Path(os.devnull).open("wb") as nowhere, stderr_into(nowhere):
        yield
