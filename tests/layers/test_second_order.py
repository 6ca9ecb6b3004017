"""Second derivatives and forward mode, against Keras's own layers."""

import keras
import numpy as np
import pytest

from keras_seq import layers

X = np.random.default_rng(0).normal(size=(3, 5, 2)).astype("float32")
MASK = np.arange(5) < np.array([[5], [2], [4]])


def twins(name, **arguments):
    ours, stock = (getattr(x, name)(4, **arguments) for x in (layers, keras.layers))
    for layer in (ours, stock):
        layer.build(X.shape)
    draw = np.random.default_rng(1)
    weights = [draw.normal(0, 0.5, x.shape) for x in ours.get_weights()]
    for layer in (ours, stock):
        layer.set_weights(weights)
    return ours, stock


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(("name", "sequences"), [("LSTM", False), ("GRU", True)])
def test_a_gradient_penalty_has_its_gradient(name, sequences, in_graph, tf):
    def penalty_gradients(layer, inputs):
        weights = [x.value for x in layer.trainable_weights]
        with tf.GradientTape() as outer:
            outer.watch(inputs)
            with tf.GradientTape() as inner:
                inner.watch(inputs)
                score = tf.reduce_sum(layer(inputs, mask=tf.constant(MASK)) ** 2)
            penalty = tf.reduce_sum(inner.gradient(score, inputs) ** 2)
        return outer.gradient(penalty, [inputs, *weights])

    ours, stock = twins(name, return_sequences=sequences)
    function = tf.function(penalty_gradients, autograph=False) if in_graph else penalty_gradients
    found, expected = function(ours, tf.constant(X)), penalty_gradients(stock, tf.constant(X))
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-4)


def test_forward_mode_gives_the_directional_derivative_or_an_error(tf):
    ours, _ = twins("GRU", return_sequences=True)
    inputs, direction = tf.constant(X), tf.constant(X[::-1])

    def tangent(inputs):
        with tf.autodiff.ForwardAccumulator(inputs, direction) as accumulator:
            outputs = ours(inputs)
        return accumulator.jvp(outputs)

    with pytest.raises(ValueError, match="Run the ForwardAccumulator eagerly"):
        tf.function(tangent, autograph=False)(inputs)
    expected = (ours(inputs + 0.01 * direction) - ours(inputs - 0.01 * direction)) / 0.02
    np.testing.assert_allclose(tangent(inputs), expected, atol=1e-3)
