import tracemalloc

import keras
import numpy as np
import pytest

from keras_seq import InputError, layers
from keras_seq.cells import GRUCell, ReservoirCell
from keras_seq.layers import EchoStateNetwork
from keras_seq.layers.echo_state import numpy_reservoirs, state_collection
from tests.layers.test_ridge_readout import oracle, stacked
from tests.support import python


def reservoir(units=12, **arguments):
    return ReservoirCell(units, **{"seed": units, "sparsity": 0.6, "dtype": "float64"} | arguments)


def stack(**arguments):
    cells = [reservoir(leak_rate=0.7, **arguments), reservoir(9, use_bias=False, **arguments)]
    return EchoStateNetwork(cells, 2, feedback_scale=0.3)


def series(*lengths):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(length, 3)) for length in lengths]
    return inputs, [np.sin(np.roll(x, 1, axis=0)[:, :2] + x[:, 2:]) for x in inputs]


def by_hand(network, inputs, teacher=()):
    """[x, h] and y at each step, by the equations. Past the teacher's end, it runs freely."""
    cell, (kernel, bias) = network.recurrent.cell, network.readout.get_weights()
    weights = [([*x.get_weights(), 0][:3], x.leak_rate) for x in cell.reservoirs]
    *states, y = map(np.zeros, cell.state_size)
    feedback, features, outputs = cell.feedback_kernel.numpy(), [], []
    for time, x in enumerate(inputs):
        below, fed = x, y @ feedback
        for level, ((u, w, b), leak) in enumerate(weights):
            h = states[level]
            states[level] = below = (1 - leak) * h + leak * np.tanh(below @ u + h @ w + b + fed)
            fed = 0
        features.append(np.concatenate([x, *states]))
        outputs.append(features[-1] @ kernel + bias)
        y = teacher[time] if time < len(teacher) else outputs[-1]
    return np.array(features), np.array(outputs)


def assert_fits_as_by_hand(network, inputs, targets, washout):
    network.fit(inputs, targets, washout=washout, ridge=0.1)
    x = np.vstack([by_hand(network, *x)[0][washout:] for x in zip(inputs, targets, strict=True)])
    wanted = oracle(x, np.vstack([y[washout:] for y in targets]), 0.1)
    np.testing.assert_allclose(stacked(network.readout), wanted, atol=1e-8)


@pytest.fixture
def passes(monkeypatch):
    """The number of segments in each pass over the data."""
    counts, accumulate = [], state_collection._accumulate
    monkeypatch.setattr(
        state_collection, "_accumulate", lambda *x: counts.append(len(x[2])) or accumulate(*x)
    )
    return counts


def test_series_of_unlike_lengths_fit_as_one_by_one():
    lengths = np.random.default_rng(0).integers(1, 50, 140)
    assert_fits_as_by_hand(stack(), *series(*lengths), washout=4)


@pytest.mark.parametrize("washout", [0, 700])
def test_a_long_series_runs_in_segments_with_the_same_result(washout, passes):
    assert_fits_as_by_hand(stack(), *series(40, 3001, 900), washout)
    assert len(passes) == 1 and passes[0] > 8


def test_a_reservoir_that_stops_forgetting_runs_uncut(passes):
    (x,), targets = series(3000)
    x[1000:] = 0  # without a drive, this one keeps to one of several orbits
    network = EchoStateNetwork(reservoir(spectral_radius=1.5, input_scale=3, use_bias=False), 2)
    assert_fits_as_by_hand(network, [x], targets, washout=0)
    assert passes[0] > 1 and passes[1:] == [1]


@pytest.mark.parametrize("lengths", [(200,), (200, 150, 90)])
def test_sparse_products_give_the_same(lengths, monkeypatch):
    monkeypatch.setattr(numpy_reservoirs, "_DENSE_BYTES", 0)
    network = EchoStateNetwork(reservoir(100, sparsity=0.98), 2)
    assert_fits_as_by_hand(network, *series(*lengths), washout=0)


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        (x,), (y,) = series(steps)
        tracemalloc.start()
        EchoStateNetwork(reservoir(30), 2).fit(x, y)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(100_000) < 1.1 * peak(10_000)


def test_forced_and_free_runs_follow_the_equations():
    inputs, targets = series(30, 41, 8)
    network = stack().fit(inputs, targets, ridge=1)
    x, y = inputs[0], targets[0]
    with layers.plain_loop():
        np.testing.assert_allclose(network(x[None])[0], by_hand(network, x)[1])
        np.testing.assert_allclose(network(x[None], teacher=y[None])[0], by_hand(network, x, y)[1])
    wanted = [by_hand(network, x, y[:-7])[1][-7:] for x, y in zip(inputs, targets, strict=True)]
    np.testing.assert_allclose(network.generate([y[:-7] for y in targets], 7, inputs), wanted)


@pytest.mark.parametrize("activation", ["relu", "relu6", "sigmoid", None, "softsign"])
def test_the_fit_has_the_activation_of_the_cell(activation):
    (x,), (y,) = series(6)
    network = EchoStateNetwork(reservoir(activation=activation, input_scale=4), 2)
    network.fit(x, y, ridge=0)  # so few rows are met exactly, if the features are the same
    state = None
    for step, target in zip(x, y, strict=True):
        output, state = network.recurrent.step(step[None], state)
        np.testing.assert_allclose(output[0], target, atol=1e-8)


@pytest.mark.parametrize("feedback", [True, False])
def test_it_learns_to_continue_a_wave(feedback):
    wave = np.sin(np.arange(700) / 4) * np.cos(np.arange(700) / 9)
    cell = reservoir(60, input_scale=0.1, dtype="float32")
    network = EchoStateNetwork(cell, feedback_scale=0.1 * feedback)
    inputs = None if feedback else wave[:599]
    quiet = stacked(network.fit(inputs, wave[1:600], washout=100, ridge=0).readout)
    network.fit(inputs, wave[1:600], washout=100, ridge=0, noise=1e-6)
    assert np.linalg.norm(stacked(network.readout)) < np.linalg.norm(quiet)
    np.testing.assert_allclose(network.generate(wave[:600], 100), wave[600:], atol=0.05)


def test_learning_online_in_pieces_gives_the_fit():
    (x,), (y,) = series(1100)
    network, state = stack(), None
    for some in (slice(1), slice(1, 1099)):
        state = network.update(x[some], y[some], state, ridge=0.1)[1]
    wanted = by_hand(network, x, y)[1][-1:]
    np.testing.assert_allclose(network.update(x[-1:], y[-1:], state)[0], wanted)
    wanted = stacked(stack().fit(x, y, ridge=0.1).readout)
    np.testing.assert_allclose(stacked(network.readout), wanted, atol=1e-8)


def test_it_saves_and_exports(tf):
    (x,), (y,) = series(50)
    network = stack().fit(x[:40], y[:40], validation=(x[40:], y[40:]))
    network.save("network.keras")
    network.export("exported", verbose=False)
    exported = tf.saved_model.load("exported")
    np.testing.assert_allclose(exported.serve(x[None])[0], by_hand(network, x)[1])
    loaded = keras.saving.load_model("network.keras")
    np.testing.assert_array_equal(loaded.update(x, y)[0], network.update(x, y)[0])


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_it_reloads_in_a_new_process(backend):
    pytest.importorskip(backend)
    (x,), (y,) = series(50)
    network = stack(dtype="float32").fit(x, y, ridge=1)
    network.save("network.keras")
    np.savez("data", x=x, y=y, wanted=by_hand(network, x)[1])
    code = """
        import keras_seq, keras, numpy as np
        network = keras.saving.load_model("network.keras")
        x, y, wanted = np.load("data.npz").values()
        assert np.allclose(network(x[None])[0], wanted, atol=1e-4)
        assert np.allclose(network.fit(x, y, ridge=1)(x[None])[0], wanted, atol=1e-4)
    """
    python(code, KERAS_BACKEND=backend)


(X,), (Y,) = series(400)


def linear(**arguments):
    return EchoStateNetwork(reservoir(activation=None, dtype="float32", **arguments), 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EchoStateNetwork(GRUCell(4)), "takes a keras_seq.cells.ReservoirCell"),
        (lambda: EchoStateNetwork([reservoir(), reservoir(dtype="float32")]), "Set dtype"),
        (lambda: linear().fit(None, Y), "needs feedback"),
        (lambda: linear(spectral_radius=3).fit(X, Y), "lower its spectral_radius"),
        (lambda: linear(spectral_radius=3).update(X, Y), "lower its spectral_radius"),
        (lambda: linear().fit(Y, 9 * Y).generate(Y, 99), "blew up at value"),
        (lambda: linear().fit(X, Y).generate(Y, 5), "set feedback_scale"),
        (lambda: linear().generate(Y, 5), "needs a fitted network"),
        (lambda: stack().fit(X, Y).generate(Y, 5, X), "history and of 5 more rows"),
        (lambda: stack().fit(X, Y).fit(X[:, :2], Y), "2 values a row in inputs, and 3"),
        (lambda: stack().fit(X, Y, washout=400), "shorter washout"),
        (lambda: stack().update(X, Y, [np.zeros((1, 3))]), "needs states of shapes"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_predict_takes_what_fit_takes():
    inputs, targets = series(20, 7, 31, 1)
    network = stack().fit(inputs, targets, ridge=1.0)
    outputs = network.predict(inputs, verbose=0)
    assert isinstance(outputs, list)
    for x, y in zip(inputs, outputs, strict=True):
        np.testing.assert_allclose(y, by_hand(network, x)[1], atol=1e-6)
    for one in (inputs[0], inputs[0].tolist()):
        np.testing.assert_allclose(network.predict(one, verbose=0), outputs[0], atol=1e-9)
    np.testing.assert_allclose(network.predict(inputs[0][None], verbose=0), outputs[:1], atol=1e-9)
    with pytest.raises(InputError, match="2 values a row in series 1 of inputs"):
        network.predict([inputs[0], targets[1]])
    with pytest.raises(InputError, match="use generate"):
        network.predict(None)
    wave = np.sin(np.arange(30.0))
    narrow = EchoStateNetwork(reservoir()).fit(wave, 2 * wave, ridge=1e-9)
    np.testing.assert_allclose(narrow.predict(wave, verbose=0), 2 * wave[:, None], atol=1e-3)
