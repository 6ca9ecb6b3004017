import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq import layers
from keras_seq.layers import engine
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.batches import Batch
from keras_seq.training.lag import measure_gradient_by_lag
from keras_seq.training.settings import Schedule
from keras_seq.training.soap import Soap
from keras_seq.training.weight_averaging import TailAverage


def test_soap_is_adamw_in_a_basis_that_turns_to_the_eigenvectors():
    random = np.random.default_rng(0)
    weights, mixing = random.normal(size=(4, 30)), random.normal(size=(4, 4))
    variable = keras.Variable(weights, dtype="float32")
    optimizer = Soap(0.01, weight_decay=0.1)
    optimizer.build([variable])
    basis, covariance, momentum, velocity = np.eye(4), 0, 0, 0
    for step in range(1, 25):
        gradient = mixing @ random.normal(size=(4, 30))
        optimizer.apply([tf.constant(gradient, "float32")], [variable])
        covariance = 0.99 * covariance + 0.01 * gradient @ gradient.T
        momentum = 0.9 * momentum + 0.1 * gradient  # kept unrotated here
        velocity = 0.99 * velocity + 0.01 * (basis.T @ gradient) ** 2
        adam = basis.T @ momentum / (1 - 0.9**step) / np.sqrt(velocity / (1 - 0.99**step))
        weights = weights * (1 - 0.01 * 0.1) - 0.01 * basis @ adam
        np.testing.assert_allclose(variable, weights, atol=1e-4)
        if step % 2 == 0:
            optimizer.refresh()
            new = optimizer._rotations[0].basis.numpy().astype(float)
            basis, velocity = new, (new.T @ basis) ** 2 @ velocity
    for _ in range(100):
        optimizer.refresh()
    basis = optimizer._rotations[0].basis.numpy()
    eigenvalues = np.linalg.eigvalsh(covariance)[::-1]
    np.testing.assert_allclose(basis.T @ covariance @ basis, np.diag(eigenvalues), atol=1e-2)


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-14])
def test_a_basis_is_orthonormal_at_any_rank_and_on_a_gpu_stays_off_the_host(gpu, scale):
    gradient = np.random.default_rng(0).normal(size=(60, 3)) * (np.arange(60) > 9)[:, None]
    optimizer = Soap(0.01)
    optimizer.build([keras.Variable(gradient, dtype="float32")])
    covariance, basis = optimizer._rotations[0]
    covariance.assign(scale * gradient @ gradient.T)
    with engine.override_mode(gpu=gpu):
        refresh = tf.function(optimizer.refresh).get_concrete_function()
    refresh()
    np.testing.assert_allclose(basis.numpy().T @ basis.numpy(), np.eye(60), atol=1e-5)
    np.testing.assert_allclose(basis.numpy()[:, 3:].T @ gradient, 0, atol=1e-3)
    assert ("Qr" in {op.type for op in refresh.graph.get_operations()}) != gpu  # outside XLA


def test_the_gradient_of_a_linear_unit_falls_by_its_weight_at_each_lag():
    model = keras.Sequential([keras.Input((None, 1)), layers.Elman(1, None, return_sequences=True)])
    model.set_weights([np.zeros((1, 1)), np.full((1, 1), 0.8), np.zeros(1)])
    ones = np.ones((3, 20, 1), "f")
    norms = measure_gradient_by_lag(model, Objective("mse"), Batch(ones, ones, ones[..., 0], None))
    assert norms == pytest.approx({k: 2 * 0.8**k for k in (1, 2, 3, 4, 6, 8, 12, 16)}, rel=1e-5)


def test_the_schedule_fits_the_budget():
    settings = Schedule(None, 60.0, 0.01)
    assert [settings.compute_progress(9, now) for now in (0, 30, 60, 70)] == [0, 0.5, 1, 1]
    assert settings.compute_learning_rate(0, 0.0) == pytest.approx(0.01 / 30)
    assert settings.compute_learning_rate(500, 0.75) == pytest.approx(0.0025)


def test_the_average_is_of_the_end_of_the_budget_and_of_learned_weights_alone():
    model = keras.Sequential([keras.Input((1,)), keras.layers.BatchNormalization()])
    average = TailAverage(model.trainable_weights)
    for budget, steps in (40, range(1, 41)), (100, range(41, 101)):
        for step in steps:
            model.set_weights([np.full(1, step)] * 4)
            average.update(step, step / budget)
    mean = np.mean([56, 64, 72, 80, 88, 96])
    assert np.ravel(average.weights(model)) == pytest.approx([mean, mean, 100, 100])
