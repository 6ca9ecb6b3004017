"""A plain Keras model on our layers, through Keras's own exports and the usual converters."""

import gc
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq import cells, layers
from keras_seq.layers.engine import litert_scan, xla_pass
from keras_seq.layers.engine.native import kernel
from tests import converters, zoo
from tests.backends import results_and_gradients
from tests.support import ROOT, python, usually

ROUTES = {name[3:]: x for name, x in vars(converters).items() if name.startswith("by_")}
SEQUENCES = {"return_sequences": True}


def sequential(*stack, shape=(None, zoo.FEATURES), **input_arguments):
    return zoo.randomised(keras.Sequential([keras.Input(shape, **input_arguments), *stack]))


def draw_values(batch, steps):
    return [zoo.inputs(batch, steps)]


def draw_padded(batch, steps):
    mask = np.random.default_rng(0).random((batch, steps)) < 0.6
    return [zoo.inputs(batch, steps) * mask[..., None]]


def fixed(batch, steps):
    """`Flatten` needs the length to stay known."""
    tail = [keras.layers.Flatten(), keras.layers.Dense(2)] if steps else []
    shape = steps, zoo.FEATURES
    return sequential(layers.GRU(4, **SEQUENCES), *tail, shape=shape, batch_size=batch), draw_values


def with_states():
    """A mask and states as inputs, with NaN in the padding."""
    x, mask = keras.Input((None, zoo.FEATURES)), keras.Input((None,), dtype="bool")
    h, c = keras.Input((4,)), keras.Input((4,))
    layer = layers.LSTM(4, return_state=True, **SEQUENCES)
    outputs = layer(x, initial_state=[h, c], mask=mask)

    def draw(batch, steps):
        (x,) = draw_padded(batch, steps)
        return [np.where(x, x, np.nan), x.any(axis=2), *zoo.states_for(layer.cell, batch)]

    return zoo.randomised(keras.Model([x, mask, h, c], list(outputs))), draw


def with_tokens():
    embedding = keras.layers.Embedding(5, 3, mask_zero=True)
    stack = layers.Bidirectional(layers.Elman(4, **SEQUENCES)), layers.GRU(3)
    model = sequential(embedding, *stack, shape=(None,), dtype="int32")
    return model, lambda *shape: [np.random.default_rng(0).integers(5, size=shape, dtype="int32")]


def with_gaps():
    def draw(batch, steps):
        x = np.abs(zoo.inputs(batch, steps))
        x[..., 1:][x[..., 1:] < 0.4] = np.nan
        return [x]

    return sequential(layers.Recurrent(cells.GRUODECell(4, 1), **SEQUENCES)), draw


def with_cell(name):
    layer = layers.Recurrent(zoo.EVERY[name][0](), **SEQUENCES)
    return sequential(keras.layers.Masking(), layer), draw_padded


MODELS = {
    "fixed": lambda: fixed(2, 6),
    "fixed_length": lambda: fixed(None, 6),
    "fixed_batch": lambda: fixed(2, None),
    "states": with_states,
    "tokens": with_tokens,
    "gaps": with_gaps,
}


def assert_exports(model, draw, route, sizes=((1, 1), (3, 7), (2, 150))):
    exported, (fixed_batch, fixed_steps) = ROUTES[route](model), model.inputs[0].shape[:2]
    for batch, steps in sizes:
        inputs = draw(fixed_batch or batch, fixed_steps or steps)
        zoo.assert_close(exported(inputs), model(converters.pack(inputs)), 1e-4)


@pytest.mark.parametrize(
    "case",
    usually(
        ["fixed-onnx", "states-onnx", "states-litert", "fixed_length-converter_saved_model"],
        [f"{model}-{route}" for model in MODELS for route in ROUTES],
    ),
)
def test_every_route_answers_as_the_model(case):
    name, route = case.split("-")
    assert_exports(*MODELS[name](), route)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["onnx", "litert", "openvino"])
@pytest.mark.parametrize("name", zoo.EVERY)
def test_every_cell_converts(name, route):
    assert_exports(*with_cell(name), route)


@pytest.mark.parametrize("route", usually(["onnx"], ROUTES))
def test_training_is_native_before_and_after_an_export(route, monkeypatch):
    model, x = sequential(layers.Elman(zoo.FEATURES, **SEQUENCES)), zoo.inputs()
    calls, backward = [], kernel.Kernel.backward
    monkeypatch.setattr(
        kernel.Kernel, "backward", lambda *x, **y: calls.append(1) or backward(*x, **y)
    )
    model.compile("sgd", "mse")
    model.fit(x, x, verbose=0)
    model.predict(x, verbose=0)
    assert_exports(model, draw_values, route)
    gc.collect()  # a converter's copy of a function must not take the original with it
    model.compile("sgd", "mse")  # so that it is traced again
    model.fit(x, x, verbose=0)
    assert len(calls) == 2
    zoo.assert_close(model.predict(x, verbose=0), model(x))


@pytest.mark.slow
def test_one_model_takes_every_route_in_turn():
    """They share the layer's traces."""
    model = sequential(layers.Elman(4, **SEQUENCES))
    for route in [*ROUTES][::-1] * 2:
        if route != "openvino":  # which is seldom installed
            assert_exports(model, draw_values, route)
            gc.collect()


class Arctangent(cells.ElmanCell):
    def step(self, projected, states):
        h = keras.ops.arctan(projected + self.recur(states[0]))
        return h, [h]


@pytest.mark.filterwarnings("ignore:.* runs on the XLA loops")
@pytest.mark.parametrize("route", usually(["onnx"], ["onnx", "saved_model", "openvino"]))
def test_a_cell_without_native_code_exports_without_xla(route):
    assert_exports(sequential(layers.Recurrent(Arctangent(4), **SEQUENCES)), draw_values, route)


@pytest.mark.filterwarnings("ignore:.* runs on the XLA loops")
@pytest.mark.parametrize("steps", usually([None], [None, zoo.STEPS]))
def test_a_cell_without_native_code_still_trains_on_the_xla_loops(steps, monkeypatch):
    layer, x = zoo.built(layers.Recurrent(Arctangent(4), **SEQUENCES)), zoo.inputs()
    with layers.plain_loop():
        results, gradients = results_and_gradients(layer, layer, x)
    backward = xla_pass.XlaPass.backward

    def doubled(*arguments):
        return tf.nest.map_structure(lambda x: 2 * x, backward(*arguments))

    monkeypatch.setattr(xla_pass.XlaPass, "backward", doubled)
    spec = tf.TensorSpec((None, steps, zoo.FEATURES))

    @tf.function(input_signature=[spec], autograph=False)
    def traced(x):
        with tf.GradientTape() as tape:
            outputs = layer(x)
        seeds = np.random.default_rng(4).normal(size=results[0].shape).astype("f")
        return tape.gradient(outputs, layer.trainable_weights, tf.constant(seeds))

    zoo.assert_close(traced(x), [2 * x for x in gradients[1:]], 1e-4)


def stateful():
    return sequential(layers.Elman(4, stateful=True, **SEQUENCES), batch_size=2)


@pytest.mark.parametrize(
    "route", usually(["tensorflow_save"], ["tensorflow_save", "saved_model", "litert", "converter"])
)
def test_a_stateful_layer_carries_its_state(route):
    assert_exports(stateful(), draw_values, route)


@pytest.mark.parametrize("route", usually(["onnx"], ["onnx", "tf2onnx_function", "openvino"]))
def test_a_format_without_state_is_warned_of(route):
    with pytest.warns(UserWarning, match="is stateful.*initial_state"):
        assert_exports(stateful(), draw_values, route, sizes=[(2, 5)])


@pytest.mark.slow
@pytest.mark.parametrize(("path", "format"), [("model.onnx", "onnx"), ("model.tflite", "litert")])
def test_a_dtype_that_the_runtime_lacks_is_warned_of(path, format):
    with pytest.warns(UserWarning, match="computes in bfloat16.*float32"):
        converters.export(sequential(layers.Elman(4, dtype="mixed_bfloat16")), path, format)


@pytest.mark.parametrize("route", usually(["litert"], ["litert", "converter"]))
def test_keras_litert_files_have_nested_loops(route, monkeypatch):
    files, load = [], converters.load_litert
    monkeypatch.setattr(converters, "load_litert", lambda x: files.append(x) or load(x))
    model = sequential(layers.Bidirectional(layers.Elman(2, **SEQUENCES)))
    # On each side of where a short call ends, and where the blocks of each size do.
    lengths = 64, 65, 96, 97, 1023, 1024, 1025, 32768, 32769, 34000
    assert_exports(model, draw_values, route, [(2, length) for length in lengths])
    assert list(map(converters.count_nested_loops, files)) == [2]


def test_the_nested_loops_carry_no_more_for_each_step_of_a_longer_sequence(monkeypatch):
    """LiteRT copies what a loop carries, in every iteration."""
    sizes, while_loop = [], tf.while_loop

    def counting_loop(condition, body, *arguments):
        def counted(*variables):
            sizes.append(len(variables[-1]))
            return body(*variables)

        return while_loop(condition, counted, *arguments)

    monkeypatch.setattr(tf, "while_loop", counting_loop)
    for length in 65, 500:
        sizes.clear()
        steps, spec = tf.range(length, dtype=tf.float32)[:, None, None], tf.TensorSpec((1, 1))
        _, results = litert_scan.litert_scan(lambda x, y: (x, y), [steps[0]], steps, spec, length)
        zoo.assert_close(results, steps, tolerance=0)
        assert length < sum(sizes) <= 50 * length


@pytest.mark.slow
def test_an_archive_can_have_several_endpoints():
    layer = zoo.built(layers.GRU(4, return_state=True, **SEQUENCES))
    specs = [tf.TensorSpec((None, None, zoo.FEATURES)), tf.TensorSpec((None, 4))]
    archive, x = keras.export.ExportArchive(), zoo.inputs()
    archive.track(layer)
    archive.add_endpoint("start", lambda x: layer(x), specs[:1])
    archive.add_endpoint("resume", lambda x, state: layer(x, initial_state=state), specs)
    archive.write_out("saved", verbose=False)
    assert b"PyFunc" not in Path("saved/saved_model.pb").read_bytes()
    loaded = tf.saved_model.load("saved")
    zoo.assert_close(loaded.resume(x[:, 4:], loaded.start(x[:, :4])[1])[0], layer(x)[0][:, 4:])


@pytest.mark.slow
def test_tf2onnx_takes_a_functional_model():
    model, draw = with_states()
    pytest.importorskip("tf2onnx.convert").from_keras(model, output_path="model.onnx")
    zoo.assert_close(converters.load_onnx("model.onnx")(draw(3, 7)), model(draw(3, 7)))


@pytest.mark.slow
def test_the_example_in_the_docs():
    section = (ROOT / "docs/export.md").read_text("utf-8").partition("## A Keras model of")[2]
    exec(section.partition("```python\n")[2].partition("```")[0], names := {})
    exported = converters.load_litert(Path("model.tflite").read_bytes())
    zoo.assert_close(exported([zoo.inputs()]), names["model"](zoo.inputs()))


@pytest.mark.slow
@pytest.mark.parametrize(("route", "library"), [("saved_model", "jax"), ("onnx", "jax2onnx")])
def test_a_model_on_jax_exports(route, library):
    pytest.importorskip(library)
    code = f"""
        import keras
        from tests.export.test_keras_routes import assert_exports, with_tokens
        assert_exports(*with_tokens(), "{route}")
        print(keras.backend.backend())
    """
    assert python(code, KERAS_BACKEND="jax").split()[-1] == "jax"
