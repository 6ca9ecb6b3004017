"""The loop's truncated gradient against the sum that defines it, worked out in NumPy."""

import keras
import numpy as np
import pytest

from keras_seq import layers
from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
from keras_seq.tasks.custom.objective import Objective
from keras_seq.training.batches import Truncation
from keras_seq.training.settings import Settings
from keras_seq.training.soap import Soap
from keras_seq.training.train_step import TrainStep
from tests import zoo

STEPS = 11


def truncated_sum(weights, x, y, times, earliest):
    """The mean over `times` of dl_t/dh_t sum_{i >= earliest} (prod_j dh_j/dh_{j-1}) d+h_i/dW."""
    u, w, b, v, by = (weight.astype(float) for weight in weights)
    h = [np.zeros(len(w))]  # h[t + 1] is the state after x[t]
    for step in x:
        h.append(np.tanh(step @ u + h[-1] @ w + b))
    total = np.zeros_like(w)
    for t in times:
        d_loss = v @ (2 * (h[t + 1] @ v + by - y[t]))
        for i in range(earliest, t + 1):
            product = np.eye(len(w))
            for j in range(i + 1, t + 1):
                product = product @ (w * (1 - h[j + 1] ** 2))
            total += np.outer(h[i], (product @ d_loss) * (1 - h[i + 1] ** 2))
    return total / len(times)


@pytest.mark.parametrize("pair", [(1, 4), (3, 3), (3, 7), None])
def test_the_gradient_is_the_truncated_sum(pair, monkeypatch):
    # With this update, the weights stay as they are and the momentum is the last gradient.
    monkeypatch.setattr(Soap, "beta_1", 0.0)
    recurrent = layers.Elman(4, return_sequences=True)
    model = zoo.randomised(
        keras.Sequential([keras.Input((None, 3)), recurrent, keras.layers.Dense(1)])
    )
    x, y = zoo.inputs(1, STEPS), zoo.inputs(1, STEPS, seed=2)[..., :1]
    examples = Sequences.from_data((x, y), per_timestep=True)
    data = ShuffledBatches(examples, 1, 0, pair and Truncation(*pair))
    train_step = TrainStep(model, Objective("mse"), data, Settings(0.0, 0.0, 1e9, "adamw"))
    k1, k2 = pair or (STEPS, STEPS)
    assert data.steps_per_epoch == -(-STEPS // k1)
    for step in range(2 * data.steps_per_epoch):  # the second epoch starts from a blank state
        train_step.train(*data.batch(step), learning_rate=0.0)
        first = step % data.steps_per_epoch * k1
        times = range(first, min(first + k1, STEPS))
        expected = truncated_sum(model.get_weights(), x[0], y[0], times, max(0, first + k1 - k2))
        zoo.assert_close(train_step.optimizer._momenta[1], expected)


def test_gradients_are_clipped_by_their_global_norm(monkeypatch):
    monkeypatch.setattr(Soap, "beta_1", 0.0)
    model = zoo.randomised(keras.Sequential([keras.Input((None, 3)), layers.GRU(4)]))
    examples = Sequences.from_data((zoo.inputs(), np.full((5, 4), 9.0)), per_timestep=False)
    data = ShuffledBatches(examples, 5, seed=0)
    train_step = TrainStep(model, Objective("mse"), data, Settings(0.0, 0.0, 0.5, "adamw"))
    _, norm, norms = train_step.train(*data.batch(0), learning_rate=0.0)
    applied = [np.linalg.norm(momentum) for momentum in train_step.optimizer._momenta]
    assert norm > 1
    np.testing.assert_allclose(applied, norms * 0.5 / norm, rtol=1e-5)


@pytest.mark.parametrize("truncation", [None, Truncation(4, 4), Truncation(3, 8)])
def test_an_epoch_scores_every_step_of_every_sequence_once(truncation):
    lengths = np.random.default_rng(0).integers(1, 60, size=23)
    labels = np.split(np.arange(lengths.sum()), np.cumsum(lengths)[:-1])
    examples = Sequences.from_data([(x[:, None] * 1.0, x) for x in labels], per_timestep=True)
    data, orders = ShuffledBatches(examples, 5, 0, truncation), []
    for epoch in range(2):
        steps = range(epoch * data.steps_per_epoch, (epoch + 1) * data.steps_per_epoch)
        batches = [data.batch(step)[0] for step in steps]
        orders.append(np.concatenate([batch.targets[batch.weights > 0] for batch in batches]))
        assert sorted(orders[-1]) == list(range(lengths.sum()))
    assert (orders[0] != orders[1]).any()
