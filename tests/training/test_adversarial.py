"""Adversarial training and row-wise AdaGrad, against their equations in NumPy."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from keras_seq.training import optimizers
from keras_seq.training.adversarial import AdversarialTrainStep, normalize_rows
from keras_seq.training.batches import Batch
from keras_seq.training.settings import Settings

TOKENS = np.array([[1, 2, 2], [3, 1, 0], [4, 0, 0], [2, 4, 1]], np.int32)  # 0 is padding
TRUTH = np.eye(3, dtype="f")[[0, 2, 1, 1]]
SETTINGS = Settings(0.01, weight_decay=0.0, clip_norm=1e9, optimizer="adamw")


class TanhBag(keras.Model):
    def __init__(self):
        super().__init__()
        self.table = self.add_weight((6, 5), keras.initializers.RandomNormal(0, 1, seed=0))
        self.kernel = self.add_weight((5, 3), keras.initializers.RandomNormal(0, 1, seed=1))
        self.table.is_lookup_table = self.built = True

    def embed(self, tokens, training):
        return tf.gather(self.table, tokens), tokens > 0

    def call_on_vectors(self, vectors, mask, training):
        return (
            tf.reduce_sum(tf.tanh(vectors) * tf.cast(mask, "float32")[..., None], 1) @ self.kernel
        )

    def call(self, tokens, training=False):
        return self.call_on_vectors(*self.embed(tokens, training), training)


class OneBatch:
    steps_per_epoch, fixed_length, overlapping = 1, False, False

    def batch(self, step):
        return Batch(TOKENS, TRUTH, np.ones(4, "f"), np.ones(4, bool)), 0


def differentiate(vectors, kernel):
    """The mean loss's gradients for the vectors and the kernel."""
    mask = (TOKENS > 0)[..., None]
    pooled = (np.tanh(vectors) * mask).sum(1)
    errors = (scipy.special.softmax(pooled @ kernel, 1) - TRUTH) / len(TRUTH)
    return (errors @ kernel.T)[:, None] * mask / np.cosh(vectors) ** 2, pooled.T @ errors


def compute_gradients(table, kernel, norm):
    clean = differentiate(table[TOKENS], kernel)
    direction = clean[0] / np.linalg.norm(clean[0], axis=(1, 2), keepdims=True)
    moved = differentiate(table[TOKENS] + norm * direction, kernel)
    of_table = np.zeros_like(table)
    np.add.at(of_table, TOKENS, (clean[0] + moved[0]) / 2)
    return of_table, (clean[1] + moved[1]) / 2


@pytest.mark.parametrize("adagrad", [True, False])
def test_the_steps_follow_the_equations(adagrad):
    model, loss = TanhBag(), tf.nn.softmax_cross_entropy_with_logits
    settings = replace(SETTINGS, adagrad_epsilon=0.1 if adagrad else 0)
    step = AdversarialTrainStep(model, loss, OneBatch(), settings, norm=0.7, first_step=1)
    squares = 0
    for norm in (0, 0.7, 0.7):
        table, kernel = (x.astype(float) for x in model.get_weights())
        gradients = compute_gradients(table, kernel, norm)
        norms = step.train(OneBatch().batch(0)[0], 0, 0.01)[2]
        np.testing.assert_allclose(norms, list(map(np.linalg.norm, gradients)), rtol=1e-4)
        squares += (gradients[0] ** 2).mean(axis=1, keepdims=True)
        rate = 0.01 * optimizers._ADAGRAD_RATE / (squares**0.5 + 0.1 / 4)
        follows = np.allclose(model.table.numpy(), table - rate * gradients[0], atol=1e-4)
        assert follows == adagrad
        np.testing.assert_array_equal(model.table.numpy()[[0, 5]], table[[0, 5]])


def test_a_gradient_of_any_size_gives_a_direction():
    values = np.array([3, 4], "f") * np.array([0, 1e-30, 1, 1e30], "f")[:, None, None]
    np.testing.assert_allclose(normalize_rows(values)[:, 0], [[0, 0], *[[0.6, 0.8]] * 3], 1e-6)
