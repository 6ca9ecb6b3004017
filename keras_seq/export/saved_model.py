"""Writes a run's SavedModel, and checks it against the model."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._formatting import format_count, format_number
from keras_seq._process import preserve_root_logger
from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.data.io.storage import atomic_write
from keras_seq.export.checking import MismatchError, SignatureCaller, check_outputs
from keras_seq.export.exporter import CHECK_FILE, Exporter
from keras_seq.export.signatures import Signature
from keras_seq.layers import plain_loop

_NEGLIGIBLE = 1e-4  # a difference that is not worth a figure in the summary
_REMEDY = "If the model has a layer of your own, see that it does the same in a graph."


def export(path: Path, exporter: Exporter) -> dict[str, Any]:
    """Write the SavedModel if it matches the model. Return the record of that check."""
    with only_errors_logged():
        with plain_loop():
            endpoints = exporter.signatures()
        module = tf.Module()
        module.weights = [variable.value for variable in exporter.model.variables]
        with atomic_write(path) as temporary:
            write(temporary, module, endpoints, for_serving=True)
            with _load_in_session(temporary) as call:
                difference = check_outputs(
                    exporter.model, exporter.compare, call, "The SavedModel", _REMEDY
                )
            record = make_check_record(exporter, difference)
            (temporary / CHECK_FILE).parent.mkdir()
            (temporary / CHECK_FILE).write_text(
                json.dumps(record, indent=2) + "\n", encoding="utf-8"
            )
    return record


def make_check_record(exporter: Exporter, difference: float) -> dict[str, Any]:
    counts = {"examples": len(exporter.examples), "real": exporter.has_real_examples}
    return counts | {"largest_difference": float(f"{difference:.2g}")}


def describe_check(check: Mapping[str, Any]) -> str:
    examples = format_count(check["examples"], "example" if check["real"] else "made-up example")
    difference = check["largest_difference"]
    if difference < _NEGLIGIBLE:
        return f"which matches the model on {examples}"
    return f"which is within {format_number(difference, 2)} of the model on {examples}"


def write(
    path: Path, module: tf.Module, endpoints: Mapping[str, Signature], for_serving: bool = False
) -> None:
    """Each endpoint becomes a method of `module` and a signature."""
    signatures = {}
    for name, (function, inputs) in endpoints.items():
        # Not traced yet, since saving would trace it again.
        method = signatures[name] = tf_function(_with_float32_outputs(function), inputs)
        setattr(module, name, method)
        if not inputs:
            signatures[f"{name}_rows"] = _with_rows_input(method)
    if for_serving:
        signatures["serving_default"] = next(iter(signatures.values()))
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with plain_loop():  # stock ops without XLA, so that any TensorFlow runtime runs it
        tf.saved_model.save(module, str(path), signatures, options)


def _with_float32_outputs(
    function: Callable[..., dict[str, Tensor]],
) -> Callable[..., dict[str, Tensor]]:
    """TensorFlow Serving's REST API cannot write a 16-bit float."""

    @wraps(function, updated=())  # for the names and defaults of its arguments
    def wrapper(*args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return {
            name: tf.cast(x, tf.float32) if x.dtype in (tf.bfloat16, tf.float16) else x
            for name, x in function(*args, **kwargs).items()
        }

    return wrapper


def _with_rows_input(method: Any) -> Any:
    """TensorFlow Serving's REST API refuses a signature that has no input."""

    def repeat_rows(rows: Tensor) -> dict[str, Tensor]:
        return {name: tf.tile(x[None], [tf.size(rows), 1]) for name, x in method().items()}

    return tf_function(repeat_rows, [tf.TensorSpec([None], tf.int32, "rows")])


@contextmanager
def _load_in_session(path: Path) -> Iterator[SignatureCaller]:
    """Opens it as TensorFlow Serving does: as a graph in a session, apart from any strategy."""
    v1 = tf.compat.v1
    config = v1.ConfigProto(device_count={"GPU": 0})
    # A few calls are not worth optimising the graph for.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.optimizer_options.do_function_inlining = True
    session = v1.Session(graph=tf.Graph(), config=config)

    def call(name: str, /, **inputs: Any) -> dict[str, np.ndarray]:
        fetches = {x: y.name for x, y in signatures[name].outputs.items()}
        feeds = {y.name: inputs[x] for x, y in signatures[name].inputs.items()}
        try:
            outputs = session.run(fetches, feeds)
        except (tf.errors.InvalidArgumentError, tf.errors.UnknownError) as error:
            raise MismatchError(
                f"The SavedModel's {name} fails on an example, so it has not been written. The "
                f"trained model and any earlier export are unchanged. TensorFlow says: "
                f"{error.message:.400}"
            ) from error
        return {x: _decode(y) if y.dtype == object else y for x, y in outputs.items()}

    try:
        with session.graph.as_default():
            signatures = v1.saved_model.load(session, ["serve"], str(path)).signature_def
        yield call
    finally:
        session.close()


def _decode(values: np.ndarray) -> np.ndarray:
    return np.vectorize(lambda x: x.decode(errors="replace"), [object])(values)


@contextmanager
def only_errors_logged() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("absl", "tensorflow")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with preserve_root_logger():
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
