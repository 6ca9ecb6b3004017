import numpy as np
import pytest
import tensorflow as tf

from keras_seq.decoding.sampling import BLOCK, Sampler, SamplingOptions, draw_token
from keras_seq.layers import engine
from tests.gpu import host_waits

P = np.array([0.1, 0.4, 0.0, 0.2, 0.3])


def choice(temperature=1.0, top_k=0, top_p=1.0):
    return SamplingOptions(tf.constant(temperature), tf.constant(top_k), tf.constant(top_p))


@pytest.mark.parametrize(
    ("arguments", "weights"),
    [
        ({}, P),
        ({"temperature": 0.5}, P**2),
        ({"temperature": 0.0}, [0, 1, 0, 0, 0]),
        ({"temperature": 1e30}, [1, 1, 0, 1, 1]),
        ({"top_k": 3}, [0, 4, 0, 2, 3]),
        ({"top_k": 99}, P),
        ({"top_p": 0.6}, [0, 4, 0, 0, 3]),
        ({"top_p": 1e-9}, [0, 1, 0, 0, 0]),
        ({"top_k": 2, "top_p": 0.5}, [0, 1, 0, 0, 0]),
    ],
)
def test_an_even_grid_of_draws_has_the_wanted_distribution(arguments, weights):
    uniform = np.append(np.arange(5000) / 5000, 1 - 2**-24).astype("f")
    logits = tf.math.log(np.tile(P, (len(uniform), 1)).astype("f"))
    shares = np.bincount(draw_token(logits, uniform, choice(**arguments)), minlength=5) / len(
        uniform
    )
    np.testing.assert_allclose(shares, np.divide(weights, np.sum(weights)), atol=1e-3)
    assert not shares[np.equal(weights, 0)].any()


@pytest.mark.parametrize("compiled", [False, True])
def test_the_prime_and_the_state_pass_through_all_blocks(compiled):
    def step(tokens, states):  # says the sum of all that it has read, plus one, modulo 7
        total = states[0] + tf.cast(tokens, "float32")[:, None]
        return 50 * tf.one_hot(tf.cast(total[:, 0] + 1, "int32") % 7, 7), [total]

    sampler, random = Sampler(step, compiled), np.random.default_rng(0)
    for primed, length in [(1, 0), (1, BLOCK), (BLOCK + 1, 1), (BLOCK + 40, 2 * BLOCK)]:
        text = list(prime := random.integers(7, size=primed, dtype="int32"))
        for _ in range(length):
            text.append((sum(text) + 1) % 7)
        found = sampler(
            [tf.zeros((2, 1))], tf.constant(prime), tf.constant(length), choice(), tf.constant(0)
        )
        assert found.numpy().tolist() == [text[primed:]] * 2
    assert sampler._block.experimental_get_tracing_count() == 1


def test_on_a_gpu_the_same_tokens_come_without_waiting_for_the_host():
    def step(tokens, states):
        state = (states[0] + tf.cast(tokens, "float32")[:, None]) % 3
        return state * tf.range(5.0) / 4, [state]

    states, found = [tf.zeros((2, 1))], []
    block = tf.zeros(2, "int32"), states, tf.fill([BLOCK], -1), tf.zeros((BLOCK, 2))
    for gpu in (False, True):
        with engine.override_mode(gpu=gpu):
            sampler = Sampler(step, compiled=True)
            given = states, tf.constant([1, 2]), tf.constant(BLOCK + 9)
            found.append([sampler(*given, choice(top_k=k), tf.constant(0)) for k in (0, 2)])
            assert bool(host_waits(sampler._block, *block, tf.constant(9), choice())) != gpu
    np.testing.assert_array_equal(*found)
    assert np.any(found[0][0] != found[0][1])
