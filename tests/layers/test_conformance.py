"""What every cell must do. A new cell joins by an entry in `tests/zoo.py`.

Each cell's mathematics is always checked. The costly tests of the engine take the cells in turns.
"""

import shutil

import keras
import numpy as np
import pytest
from keras import ops

from keras_seq import layers
from tests import zoo
from tests.backends import ON_TENSORFLOW, differentiated, results_and_gradients
from tests.bare import without_us
from tests.support import python, usually
from tests.zoo import EVERY, FEATURES, ZOO, assert_close, awkward_mask, built, inputs, states_for

WHOLE = {"return_sequences": True, "return_state": True}


def make(name, cell_arguments=(), **flags):
    return built(layers.Recurrent(EVERY[name][0](**dict(cell_arguments)), **flags))


def unrolled(layer, mask):
    """The same layer as a Python loop, which the backend differentiates by itself."""

    def run(x, states):
        outputs = [ops.zeros((len(x), layer.cell.output_size))]
        for time in range(x.shape[1]):
            output, after = layer.cell(x[:, time], states)
            kept = mask[:, time, None]
            states = [ops.where(kept, new, old) for new, old in zip(after, states, strict=True)]
            outputs.append(ops.where(kept, output, outputs[-1]))
        return ops.stack(outputs[1:], axis=1), states

    return run


@pytest.mark.parametrize("name", EVERY)
def test_outputs_match_numpy_and_gradients_match_autodiff(name):
    layer, mask = make(name, **WHOLE), awkward_mask()
    x, states = inputs(), states_for(layer.cell)
    padded = np.where(mask[..., None], x, np.nan)  # padding must not matter, whatever it holds
    found, gradients = results_and_gradients(
        lambda x, states: layer(x, initial_state=states, mask=mask), layer, padded, states
    )
    assert_close(found, zoo.oracle(name, layer.get_weights(), x, states, mask))
    assert_close(gradients, results_and_gradients(unrolled(layer, mask), layer, x, states)[1])


@pytest.mark.parametrize("name", ZOO)
def test_any_batch_and_length_inside_one_function(name, tf):
    layer, x = make(name, **WHOLE), inputs(batch=33, steps=37)
    states = states_for(layer.cell, 33)
    run = tf.function(
        lambda x, states: layer(x, initial_state=states),
        [
            tf.TensorSpec((None, None, FEATURES)),
            [tf.TensorSpec((None, s.shape[1])) for s in states],
        ],
    )
    found, gradients = results_and_gradients(run, layer, x, states)
    assert_close(found, zoo.oracle(name, layer.get_weights(), x, states))
    plain = unrolled(layer, np.ones((33, 37), bool))
    assert_close(gradients, results_and_gradients(plain, layer, x, states)[1], 1e-4)


@pytest.mark.parametrize("name", ZOO)
def test_chunks_single_steps_and_single_rows_equal_the_whole(name):
    layer, x = make(name, **WHOLE), inputs()
    whole, *last = layer(x)
    head, *states = layer(x[:, :4])
    tail, *states = layer(x[:, 4:], initial_state=states)
    assert_close([np.hstack([head, tail]), states], [whole, last])
    states = None
    for time in range(x.shape[1]):
        output, states = layer.step(x[:, time], states)
        assert_close(output, whole[:, time])
    for row in (3, 0):
        assert_close(layer(x[row : row + 1])[0], whole[row : row + 1])


@pytest.mark.parametrize("name", ZOO)
def test_mixed_precision_keeps_a_float32_state(name):
    layer, exact = make(name, {"dtype": "mixed_bfloat16"}, **WHOLE), make(name, **WHOLE)
    x, zeros = inputs(), [np.zeros_like(state) for state in states_for(layer.cell)]
    (whole, *last), back = differentiated(layer, layer, x)
    head, *states = layer(x[:, :4])
    tail, *states = layer(x[:, 4:], initial_state=states)
    assert [ops.dtype(y) for y in (whole, *last)] == ["bfloat16"] + ["float32"] * len(zeros)
    assert_close([ops.concatenate([head, tail], 1), states], [whole, last], 1e-6)
    assert_close([whole, last], zoo.oracle(name, layer.get_weights(), x, zeros), 4e-2)
    plain = unrolled(exact, np.ones(x.shape[:2], bool))
    (wanted, *_), exact_back = differentiated(lambda x: plain(x, zeros), exact, x)
    unused = [ops.zeros_like(state) for state in last]
    assert_close(back([2 * whole, *unused]), exact_back([2 * wanted, *unused]), 8e-2)


@pytest.mark.parametrize("name", ZOO)
def test_the_cell_runs_in_keras_rnn(name):
    zeros = not ON_TENSORFLOW  # on JAX, Keras repeats the first state in place of the output
    layer = built(keras.layers.RNN(ZOO[name][0](), zero_output_for_mask=zeros, **WHOLE))
    x, mask, states = inputs(), awkward_mask(), states_for(layer.cell)
    found = layer(x, initial_state=states, mask=mask)
    assert_close(found, zoo.oracle(name, layer.get_weights(), x, states, mask, zero_masked=zeros))


@pytest.mark.parametrize("name", ZOO)
def test_both_directions_in_either_bidirectional(name):
    x, mask = inputs(), awkward_mask()
    for wrapper in (layers.Bidirectional, keras.layers.Bidirectional)[: 1 + (name == "lstm")]:
        both = built(wrapper(layers.Recurrent(ZOO[name][0](), return_sequences=True)))
        ahead, back = both.forward_layer, both.backward_layer
        zeros = [np.zeros_like(state) for state in states_for(ahead.cell)]
        forward, _ = zoo.oracle(name, ahead.get_weights(), x, zeros, mask, zero_masked=True)
        backward, _ = zoo.oracle(name, back.get_weights(), x, zeros, mask, True, zero_masked=True)
        assert_close(both(x, mask=mask), np.concatenate([forward, backward[:, ::-1]], axis=2))


@pytest.mark.parametrize("name", ZOO)
def test_dropout_has_the_gradients_of_the_plain_loop(name):
    arguments = {"dropout": 0.3, "recurrent_dropout": 0.3, "seed": 5}
    fast, plain, x = make(name, arguments, **WHOLE), make(name, arguments, **WHOLE), inputs()
    states = states_for(fast.cell)

    def run(layer):
        return results_and_gradients(
            lambda x, states: layer(x, initial_state=states, training=True), layer, x, states
        )

    found = run(fast)
    with layers.plain_loop():
        assert_close(found, run(plain))
        inference = plain(x, initial_state=states)
    assert_close(inference, zoo.oracle(name, fast.get_weights(), x, states))
    assert not np.allclose(found[0][0], inference[0], atol=1e-3)
    assert not np.allclose(found[0][0], run(fast)[0][0], atol=1e-3)


@pytest.mark.parametrize("name", ZOO)
def test_fit_learns(name):
    keras.utils.set_random_seed(0)
    x = inputs(batch=32)
    y = x[:, -2, :1]  # needs a memory of one step
    recurrent = layers.Recurrent(ZOO[name][0]())
    model = keras.Sequential([keras.Input((None, FEATURES)), recurrent, keras.layers.Dense(1)])
    before = recurrent.get_weights()
    model.compile(keras.optimizers.Adam(0.03), "mse")
    losses = model.fit(np.tile(x, (40, 1, 1)), np.tile(y, (40, 1)), epochs=5, verbose=0).history
    assert losses["loss"][-1] < (0.95 if name == "reservoir" else 0.3) * y.var()
    moved = [
        not np.array_equal(*pair) for pair in zip(before, recurrent.get_weights(), strict=True)
    ]
    assert moved == [name != "reservoir"] * len(moved)


def every_cell(copied):
    """One model with every cell, and its results in "data.npz". With `copied`, also in either
    `Bidirectional`, which copies its layer through the configuration."""
    x = keras.Input((None, FEATURES))
    parts = [layers.Recurrent(make(recurrent_dropout=0.1)) for make, _ in EVERY.values()]
    parts += [keras.layers.RNN(ZOO["jordan"][0]()), layers.Bidirectional(layers.GRU(3))]
    if copied:
        parts += [layers.Bidirectional(layers.Recurrent(make())) for make, _ in ZOO.values()]
        shorthands = layers.Elman, layers.Jordan, layers.Reservoir, layers.LSTM, layers.GRU
        parts += [keras.layers.Bidirectional(shorthand(3)) for shorthand in shorthands]
    network = layers.EchoStateNetwork([ZOO["reservoir"][0]() for _ in range(2)], feedback_scale=1)
    outputs = [*(part(x) for part in parts), network(x)[:, -1]]
    model = zoo.randomised(keras.Model(x, keras.layers.Concatenate()(outputs)))
    with layers.plain_loop():
        np.savez("data.npz", x=inputs(), y=model(inputs()))
    return model


def reloaded(order, then="", **variables):
    """In a new process: a bare import registers the classes, and every cell gives its results."""
    model = keras.Sequential([keras.Input((None, 2)), layers.Bidirectional(layers.Jordan(3))])
    model.save("small.keras")
    code = f"""
        import sys
        if "{variables.get("KERAS_BACKEND")}" == "jax":
            sys.modules["tensorflow"] = None  # as on a machine without it
        import {order}
        assert keras.saving.load_model("small.keras").count_params() == {model.count_params()}
        {then}
        print(keras.backend.backend())
    """
    return python(code, **variables).strip()


SAME_RESULTS = """
        import numpy as np, tests.zoo
        model, data = keras.saving.load_model("model.keras"), np.load("data.npz")
        with keras_seq.layers.plain_loop():
            np.testing.assert_allclose(model(data["x"]), data["y"], atol=1e-4)
"""


def test_a_bare_import_after_keras_registers_the_classes(tf):
    assert reloaded("keras, keras_seq") == "tensorflow"


@pytest.mark.parametrize("package", usually(["cells"], ["cells", "layers"]))
def test_either_package_may_be_the_one_that_imports_keras(package, tf):
    assert reloaded(f"keras_seq.{package}, keras") == "tensorflow"


def test_every_cell_reloads_in_a_new_process_and_is_right_on_jax(tf):
    pytest.importorskip("jax")
    every_cell(copied=True).save("model.keras")
    assert reloaded("tensorflow, keras_seq, keras", SAME_RESULTS) == "tensorflow"
    oracles = """
        import jax
        from keras_seq import layers
        from tests import zoo

        x, mask = zoo.inputs(), zoo.awkward_mask()
        for name, (make, _) in zoo.EVERY.items():
            layer = zoo.built(layers.Recurrent(make(), return_sequences=True, go_backwards=True))
            states, weights = zoo.states_for(layer.cell), layer.get_weights()
            exact = lambda x: zoo.oracle(name, weights, x, states, mask, backwards=True)[0]

            @jax.jit
            def both(x):
                y, back = jax.vjp(lambda x: layer(x, initial_state=states, mask=mask), x)
                return y, back(2 * y)[0]

            found, gradient = both(x)
            zoo.assert_close(found, exact(x))
            nudge = 1e-6 * zoo.inputs(seed=7).astype(float)
            slope = (exact(x + nudge) ** 2 - exact(x - nudge) ** 2).sum() / 2
            np.testing.assert_allclose((np.asarray(gradient) * nudge).sum(), slope, rtol=1e-3)
        recurrent = layers.LSTM(8, recurrent_dropout=0.1)
        model = keras.Sequential([keras.Input((None, 3)), recurrent, keras.layers.Dense(1)])
        model.compile(keras.optimizers.Adam(0.03), "mse")
        losses = model.fit(x, x[:, -2, :1], epochs=40, verbose=0).history["loss"]
        assert losses[-1] < losses[0] / 2
    """
    assert reloaded("keras_seq, keras", SAME_RESULTS + oracles, KERAS_BACKEND="jax") == "jax"


def test_every_cell_exports_with_stock_ops(tf):
    model = every_cell(copied=False)
    model.export("first", verbose=False)
    shutil.move("first", "moved")
    graph = (tf.io.read_file("moved/saved_model.pb")).numpy()
    assert not any(word in graph for word in (b"PyFunc", b"Cudnn", b"_XlaMustCompile\x12\x02(\x01"))
    without_us("""
        import numpy as np, tensorflow as tf
        data = np.load("data.npz")
        loaded = tf.saved_model.load("moved")
        np.testing.assert_allclose(loaded.serve(data["x"]), data["y"], atol=1e-5)
    """)
