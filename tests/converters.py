"""Each route from a Keras model to a file, and that file as a function of a list of arrays."""

import sys
from pathlib import Path
from unittest import mock

import keras
import pytest
import tensorflow as tf


def pack(inputs):
    return inputs[0] if len(inputs) == 1 else list(inputs)


def make_specs(model):
    """Unlike Keras's default, these keep a fixed batch size."""
    return [tf.TensorSpec(x.shape, x.dtype, f"input_{i}") for i, x in enumerate(model.inputs)]


def export(model, path, format="tf_saved_model"):
    specs = [keras.InputSpec(x.dtype.name, tuple(x.shape), name=x.name) for x in make_specs(model)]
    model.export(path, format, verbose=False, input_signature=[pack(specs)])
    return path


def load_saved_model(path):
    assert b"PyFunc" not in (graph := Path(path, "saved_model.pb").read_bytes())
    assert b"XlaDynamicUpdateSlice" not in graph
    loaded = tf.saved_model.load(path)

    def call(inputs):
        signature = loaded.signatures["serving_default"]
        names = sorted(signature.structured_input_signature[1])
        return tf.nest.flatten(signature(**dict(zip(names, inputs, strict=True))))

    return call


def load_onnx(path):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    names = [x.name for x in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def load_litert(content):
    """This interpreter has built-in ops only."""
    runtime = pytest.importorskip("ai_edge_litert.interpreter")
    runner = runtime.Interpreter(model_content=content).get_signature_runner("serving_default")
    names = sorted(runner.get_input_details())
    return lambda inputs: tf.nest.flatten(runner(**dict(zip(names, inputs, strict=True))))


def by_saved_model(model):
    return load_saved_model(export(model, "saved"))


def by_tensorflow_save(model):
    tf.saved_model.save(model, "saved")
    return load_saved_model("saved")


def by_onnx(model):
    pytest.importorskip("tf2onnx")
    return load_onnx(export(model, "model.onnx", "onnx"))


def by_tf2onnx_function(model):
    function = tf.function(lambda *inputs: model(pack(inputs)), autograph=False)
    convert = pytest.importorskip("tf2onnx.convert")
    convert.from_function(function, make_specs(model), output_path="model.onnx")
    return load_onnx("model.onnx")


def by_tf2onnx_saved_model(model):
    command = ["tf2onnx", "--saved-model", export(model, "saved"), "--output", "model.onnx"]
    with mock.patch.object(sys, "argv", command), mock.patch("tf2onnx.logging.basicConfig"):
        pytest.importorskip("tf2onnx.convert").main()
    return load_onnx("model.onnx")


def by_litert(model):
    return load_litert(Path(export(model, "model.tflite", "litert")).read_bytes())


def by_converter(model):
    return load_litert(tf.lite.TFLiteConverter.from_keras_model(model).convert())


def by_converter_saved_model(model):
    return load_litert(tf.lite.TFLiteConverter.from_saved_model(export(model, "saved")).convert())


def by_openvino(model):
    sys.modules.setdefault("openvino_telemetry", None)  # or importing it would report that
    core = pytest.importorskip("openvino").Core()
    path = export(model, "model.xml", "openvino")
    compiled = core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda inputs: list(compiled(inputs).values())[: len(model.outputs)]


def count_nested_loops(content):
    """How many loops of a LiteRT file hold three more levels of loops, as in `litert_scan`."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    graphs = schema.ModelT.InitFromPackedBuf(content).subgraphs

    def get_bodies(graph):
        options = (x.builtinOptions for x in graph.operators or ())
        return [graphs[x.bodySubgraphIndex] for x in options if type(x) is schema.WhileOptionsT]

    def get_depth(graph):
        return max((1 + get_depth(body) for body in get_bodies(graph)), default=0)

    return sum(get_depth(body) == 3 for graph in graphs for body in get_bodies(graph))
