"""Opens a run's Keras model, and writes its SavedModel."""

import json
import logging
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import fresh_keras_names
from keras_seq._process import root_logger_kept
from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.data.storage import check_whole, replacing
from keras_seq.errors import InputError
from keras_seq.layers import plain_loop
from keras_seq.runs.checking import Call, MismatchError, check
from keras_seq.runs.exporter import Endpoint, Exporter
from keras_seq.training.generators import forked_generators

CHECK = "assets.extra/check.json"  # the format sets that folder aside for such files
_REMEDY = "If the model has a layer of your own, see that it does the same in a graph."


def load_model(path: Path, aliases: Mapping[str, Any] | None = None) -> keras.Model:
    try:
        check_whole(path)
        with forked_generators(), fresh_keras_names():  # each new layer takes a seed and a name
            return keras.saving.load_model(path, aliases, compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        if missing := re.findall(r"Could not locate \w+ '(.*?)'", str(error)):
            # What was registered only after it was saved is stored under its bare name.
            registered = keras.saving.get_custom_objects().values()
            by_name = {getattr(x, "__name__", None): x for x in registered}
            if missing[-1] in by_name and missing[-1] not in (aliases or {}):
                return load_model(path, {**(aliases or {}), missing[-1]: by_name[missing[-1]]})
            raise InputError(
                f"{path} needs {missing[-1]}, which is your own code. In Python, decorate that "
                "with keras.saving.register_keras_serializable and import it before "
                "keras_seq.load. The run's SavedModel, in export/1, works without it."
            ) from error
        if "safe_mode=False" in str(error):
            raise InputError(
                f"{path} holds a lambda, and keras_seq.load runs no stored code. Use the run's "
                "SavedModel or, if you trust the file, keras.saving.load_model(safe_mode=False)."
            ) from error
        raise InputError(
            f"Cannot open {path}: {str(error).partition(chr(10))[0][:300]} "
            "If the file is missing or damaged, resume the run to write it again."
        ) from error


def export(path: Path, exporter: Exporter) -> dict[str, Any] | None:
    """Write the SavedModel once it has answered as its model does, and return how closely."""
    with only_errors_logged():
        with plain_loop():
            endpoints = exporter.endpoints()
        if not endpoints:
            return None
        module = exporter.resources
        module.weights = [variable.value for variable in exporter.model.variables]
        with replacing(path) as partial:
            write(partial, module, endpoints, for_serving=True)
            with _served(partial) as call:
                found = check(exporter.model, exporter.compared, call, "The SavedModel", _REMEDY)
            record = check_record(exporter, found)
            (partial / CHECK).parent.mkdir()
            (partial / CHECK).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return record


def check_record(exporter: Exporter, difference: float) -> dict[str, Any]:
    counts = {"examples": len(exporter.examples), "real": exporter.real}
    return counts | {"largest_difference": float(f"{difference:.2g}")}


def write(
    path: Path, module: tf.Module, endpoints: Mapping[str, Endpoint], for_serving: bool = False
) -> None:
    """Each endpoint becomes a method of `module` and a signature."""
    signatures = {}
    for name, (function, inputs) in endpoints.items():
        # Not traced yet, since saving would trace it again.
        method = signatures[name] = traced(_in_float32(function), inputs)
        setattr(module, name, method)
        if not inputs:
            signatures[f"{name}_rows"] = _with_rows(method)
    if for_serving:
        signatures["serving_default"] = next(iter(signatures.values()))
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with plain_loop():  # stock ops without XLA, so that any TensorFlow runtime runs it
        tf.saved_model.save(module, str(path), signatures, options)


def _in_float32(function: Callable[..., dict[str, Tensor]]) -> Callable[..., dict[str, Tensor]]:
    """TensorFlow Serving's REST API cannot write a 16-bit float."""

    @wraps(function, updated=())  # for the names and defaults of its arguments
    def widened(*given: Any, **named: Any) -> dict[str, Tensor]:
        return {
            name: tf.cast(x, tf.float32) if x.dtype in (tf.bfloat16, tf.float16) else x
            for name, x in function(*given, **named).items()
        }

    return widened


def _with_rows(method: Any) -> Any:
    """TensorFlow Serving's REST API refuses a signature that has no input."""

    def repeated(rows: Tensor) -> dict[str, Tensor]:
        return {name: tf.tile(x[None], [tf.size(rows), 1]) for name, x in method().items()}

    return traced(repeated, [tf.TensorSpec([None], tf.int32, "rows")])


@contextmanager
def _served(path: Path) -> Iterator[Call]:
    """Opens it as TensorFlow Serving does: as a graph in a session, apart from any strategy."""
    v1 = tf.compat.v1
    config = v1.ConfigProto(device_count={"GPU": 0})
    # A few calls do not repay optimising the graph.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.optimizer_options.do_function_inlining = True
    session = v1.Session(graph=tf.Graph(), config=config)

    def call(name: str, /, **inputs: Any) -> dict[str, np.ndarray]:
        wanted = {x: y.name for x, y in signatures[name].outputs.items()}
        given = {y.name: inputs[x] for x, y in signatures[name].inputs.items()}
        try:
            found = session.run(wanted, given)
        except (tf.errors.InvalidArgumentError, tf.errors.UnknownError) as error:
            raise MismatchError(
                f"The SavedModel's {name} fails on an example, so it has not been written. The "
                f"trained model and any earlier export are whole. TensorFlow says: "
                f"{error.message:.400}"
            ) from error
        return {x: _text(y) if y.dtype == object else y for x, y in found.items()}

    try:
        with session.graph.as_default():
            signatures = v1.saved_model.load(session, ["serve"], str(path)).signature_def
        yield call
    finally:
        session.close()


def _text(values: np.ndarray) -> np.ndarray:
    return np.vectorize(lambda x: x.decode(errors="replace"), [object])(values)


@contextmanager
def only_errors_logged() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("absl", "tensorflow")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with root_logger_kept():
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
