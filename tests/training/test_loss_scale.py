"""`mixed_float16` learns from gradients that float16 alone would round to zero."""

import keras
import numpy as np
import pytest

import keras_seq
from keras_seq import layers
from keras_seq.errors import DivergedError
from tests import zoo

pytestmark = pytest.mark.usefixtures("training_only")
X = zoo.inputs(8, 6)
Y = X.cumsum(axis=1)[..., :1]
CHECKPOINT = "run/checkpoints/latest.npz"


def make_model(policy):
    middle = layers.GRU(4, return_sequences=True, dtype=policy), keras.layers.Dense(1, dtype=policy)
    last = keras.layers.Identity(dtype="float32")
    return zoo.randomised(keras.Sequential([keras.Input((None, zoo.FEATURES)), *middle, last]))


def scaled_mse(factor):
    return lambda true, predicted: factor * keras.losses.mean_squared_error(true, predicted)


def train(policy, loss, **options):
    """How far the weights moved."""
    model = make_model(policy)
    before = model.get_weights()
    same = {"steps": 3, "optimizer": "adamw", "learning_rate": 0.05, "validation": 0, "out": "run"}
    keras_seq.train(model, (X, Y), loss=loss, verbose=False, **same | options)
    return np.concatenate(
        [(x - y).ravel() for x, y in zip(model.get_weights(), before, strict=True)]
    )


def read_checkpoint():
    with np.load(CHECKPOINT) as stored:
        arrays = dict(stored)
    return arrays, f"variable_{sum(name.startswith('variable_') for name in arrays) - 1}"


@pytest.mark.parametrize("factor", [1e-7, pytest.param(1e3, marks=pytest.mark.slow)])
def test_the_steps_are_those_of_float32_though_gradients_underflow_or_overflow(factor):
    found = train("mixed_float16", scaled_mse(factor))
    expected = train("float32", scaled_mse(factor), overwrite=True)
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_a_checkpoint_holds_the_scale():
    train("mixed_float16", scaled_mse(1e3))
    arrays, scale = read_checkpoint()
    assert 0 < arrays[scale] < 10  # it was halved until nothing overflowed
    np.savez(CHECKPOINT, **arrays | {scale: np.float32(-3)})
    train("mixed_float16", scaled_mse(1e3), steps=5, resume=True)
    assert read_checkpoint()[0][scale] == -3 + 2 / 2048


@pytest.mark.slow
def test_a_checkpoint_without_a_scale_resumes():
    train("mixed_float16", "mse")
    arrays, scale = read_checkpoint()
    del arrays[scale]
    np.savez(CHECKPOINT, **arrays)
    train("mixed_float16", "mse", steps=5, resume=True)
    assert 10 < read_checkpoint()[0][scale] < 16


@pytest.mark.slow
def test_a_gradient_that_no_scale_mends_stops_the_run():
    with pytest.raises(DivergedError):
        train("mixed_float16", lambda true, predicted: keras.ops.sqrt(0 * predicted[..., 0]))


def test_keras_fit_scales_the_loss_and_skips_a_step_that_overflows():
    def step(policy, factor):
        model = make_model(policy)
        model.dtype_policy = policy  # as a global policy sets it, and `compile` reads it
        before = model.get_weights()
        model.compile(keras.optimizers.SGD(0.1 / factor), scaled_mse(factor), run_eagerly=True)
        model.fit(X, Y, verbose=0)
        return [x - y for x, y in zip(model.get_weights(), before, strict=True)]

    zoo.assert_close(step("mixed_float16", 1e-7), step("float32", 1e-7), 2e-3)
    assert not any(x.any() for x in step("mixed_float16", 1e3))
