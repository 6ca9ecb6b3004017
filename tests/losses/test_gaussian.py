import numpy as np
import pytest
import scipy.integrate
import tensorflow as tf
from scipy.stats import norm

from keras_seq import InputError, losses

EVERY = [losses.prediction_loss, losses.jump_likelihood_loss, losses.jump_kl_loss]


def drawn(shape=(3, 4, 2)):
    random = np.random.default_rng(0)
    return *random.normal(size=(3, *shape)), random.random(shape) < 0.6


def test_the_likelihoods_are_scipys():
    values, mean, log_variance, mask = drawn()
    deviation = np.exp(log_variance / 2)
    assert (deviation < 0.8).any() and (deviation > 0.8).any()
    for found, scale in (
        (losses.prediction_loss(values, mean, log_variance, mask), deviation),
        (
            losses.jump_likelihood_loss(values, mean, log_variance, mask, floor=0.8),
            np.maximum(deviation, 0.8),
        ),
    ):
        np.testing.assert_allclose(found, -(norm.logpdf(values, mean, scale) * mask).sum((1, 2)))


def test_the_divergence_is_the_integral_from_the_model_to_the_measurement():
    values, mean, log_variance, _ = drawn((4,))
    x = np.linspace(-25, 25, 20_001)[:, None]
    model = norm.logpdf(x, mean, np.exp(log_variance / 2))
    integrand = np.exp(model) * (model - norm.logpdf(x, values, 0.3))
    expected = scipy.integrate.simpson(integrand, x=x[:, 0], axis=0)
    np.testing.assert_allclose(losses.jump_kl_loss(values, mean, log_variance, noise=0.3), expected)


@pytest.mark.parametrize("loss", EVERY)
def test_gradients_are_right_and_nothing_under_the_mask_reaches_them(loss):
    *arrays, mask = drawn()
    spoilt = [tf.constant(np.where(mask, x, np.nan)) for x in arrays]
    with tf.GradientTape() as tape:
        tape.watch(spoilt)
        found = loss(*spoilt)
    np.testing.assert_allclose(found, loss(*arrays, mask))
    np.testing.assert_allclose(found, loss(*(x.astype("float32") for x in arrays), mask), 1e-5)
    gradients, ways = np.array(tape.gradient(found, spoilt)), np.array(arrays)[::-1]
    assert not gradients[:, ~mask].any()
    up, down = (np.sum(loss(*(arrays + step * ways), mask)) for step in (1e-6, -1e-6))
    assert np.sum(gradients * ways) == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_a_noise_of_zero_is_refused():
    with pytest.raises(InputError, match="noise=0"):
        losses.jump_kl_loss([0.0], [0.0], [0.0], noise=0)
