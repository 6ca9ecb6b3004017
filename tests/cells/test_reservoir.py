import numpy as np
import pytest

from keras_seq.cells import ReservoirCell
from keras_seq.layers import EchoStateNetwork, Recurrent


def weights(units=50, **arguments):
    cell = ReservoirCell(units, **arguments)
    cell.build((None, 3))
    assert not cell.trainable_weights
    return cell.get_weights()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("units", "sparsity"), [(1, 0.9), (20, 0.99), (100, 0.0), (300, 0.998), (300, 0.99), (600, 0.9)]
)
def test_the_radius_and_the_sparsity_are_as_asked(units, sparsity, seed):
    _, matrix, _ = weights(units, spectral_radius=1.1, sparsity=sparsity, seed=seed)
    assert np.abs(np.linalg.eigvals(matrix.astype(float))).max() == pytest.approx(1.1, abs=1e-3)
    assert (matrix == 0).mean() == pytest.approx(sparsity, abs=1 / units)


def test_the_seed_fixes_the_weights():
    first, again, other = (weights(300, seed=seed) for seed in (4, 4, 5))
    for one, same, different in zip(first, again, other, strict=True):
        np.testing.assert_allclose(one, same, rtol=1e-6)
        assert not np.allclose(one, different)


def test_the_scales_bound_the_input_weights_and_the_bias():
    kernel, _, bias = weights(200, input_scale=0.3, bias_scale=2.0, seed=0)
    assert 0.29 < np.abs(kernel).max() <= 0.3 and 1.9 < np.abs(bias).max() <= 2.0


def test_each_unit_may_leak_at_its_own_rate_also_in_an_echo_state_network():
    cell = ReservoirCell(3, leak_rate=0.8, min_leak_rate=0.2, seed=0)
    x = np.random.default_rng(0).normal(size=(9, 1)).astype("f")
    found = Recurrent(cell, return_sequences=True)(x[None])[0]
    (kernel, matrix, bias), states = cell.get_weights(), [np.zeros(3)]
    for value in x:
        h = states[-1]
        states.append(h + [0.8, 0.4, 0.2] * (np.tanh(value @ kernel + h @ matrix + bias) - h))
    np.testing.assert_allclose(found, states[1:], atol=1e-5)
    target = np.array(states)[1:, 2:]
    network = EchoStateNetwork(cell).fit(x, target, ridge=1e-9)
    np.testing.assert_allclose(network.predict(x), target, atol=1e-3)
