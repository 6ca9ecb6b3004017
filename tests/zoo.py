"""Every cell of the conformance suite, with its equations written again in NumPy."""

import keras
import numpy as np
from keras import ops

from keras_seq import cells

BATCH, STEPS, FEATURES = 5, 9, 3


@keras.saving.register_keras_serializable("tests")
class OddCell(cells.Cell):
    """A user's cell with all that could trip the engine: states of two widths, a vector weight,
    a matrix used twice, one used outside `dot`, and an output that is no state."""

    @property
    def state_size(self):
        return [self.units, 2]

    def build(self, input_shape):
        super().build(input_shape)
        self.gain = self.add_weight(shape=(self.units,), initializer="ones", name="gain")
        self.down = self.add_weight(shape=(self.units, 2), name="down")
        self.up = self.add_weight(shape=(2, self.units), name="up")

    def step(self, projected, states):
        h, m = states
        inner = ops.tanh(projected + self.recur(h) + ops.matmul(m, self.up))
        h = ops.tanh(self.dot(inner, self.recurrent_kernel) * self.gain + projected)
        return h * inner, [h, 0.5 * m + ops.tanh(self.dot(h, self.down))]


@keras.saving.register_keras_serializable("tests")
class MinGRUCell(cells.Cell):
    """A user's cell without a recurrent matrix."""

    gates = 2
    use_recurrent_kernel = False

    def step(self, projected, states):
        z, candidate = ops.split(projected, 2, axis=-1)
        h = states[0] + ops.sigmoid(z) * (candidate - states[0])
        return h, [h]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elman(activation, matrix=lambda w: w):
    def step(weights, x, h):
        u, w, b = weights
        h = activation(x @ u + h @ matrix(w) + b)
        return h, [h]

    return step


def jordan(output_activation, decay):
    def step(weights, x, c):
        u, w, b, v, by = weights
        y = output_activation(np.tanh(x @ u + c @ w + b) @ v + by)
        return y, [decay * c + y]

    return step


def reservoir(weights, x, h):
    u, w, b = weights
    h = 0.7 * h + 0.3 * np.tanh(x @ u + h @ w + b)
    return h, [h]


def lstm(weights, x, h, c):
    u, w, b = weights
    i, f, g, o = np.split(x @ u + h @ w + b, 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    h = sigmoid(o) * np.tanh(c)
    return h, [h, c]


def gru(weights, x, h):
    u, w, b = weights
    (xz, xr, xg), (hz, hr, hg) = np.split(x @ u + b[0], 3, 1), np.split(h @ w + b[1], 3, 1)
    z = sigmoid(xz + hz)
    h = z * h + (1 - z) * np.tanh(xg + sigmoid(xr + hr) * hg)
    return h, [h]


def gru_reset_before(weights, x, h):
    u, w, b = weights
    (xz, xr, xg), (wz, wr, wg) = np.split(x @ u + b, 3, 1), np.split(w, 3, 1)
    z = sigmoid(xz + h @ wz)
    h = z * h + (1 - z) * np.tanh(xg + (sigmoid(xr + h @ wr) * h) @ wg)
    return h, [h]


def min_gru(weights, x, h):
    u, b = weights
    z, candidate = np.split(x @ u + b, 2, 1)
    h = (1 - sigmoid(z)) * h + sigmoid(z) * candidate
    return h, [h]


def window(weights, x, seen):
    u, w, b = weights
    seen = np.hstack([seen[:, 2:], x @ u])
    return np.maximum(seen @ w + b, 0), [seen]


def stack(weights, x, h1, h2, c2):
    low, _ = gru(weights[:3], x, h1)
    top, states = lstm(weights[3:], low, h2, c2)
    return top, [low, *states]


def feedback_stack(weights, x, h1, h2, h3, from_above):
    f1, f2, u1, w1, b1, u2, w2, b2, u3, w3, b3 = weights
    h1 = np.tanh(x @ u1 + h1 @ w1 + b1 + from_above @ f1)
    h2 = np.tanh(h1 @ u2 + h2 @ w2 + b2 + from_above[:, 4:] @ f2)
    h3 = np.tanh(h2 @ u3 + h3 @ w3 + b3)
    return h3, [h1, h2, h3, np.hstack([h2, h3])]


def odd(weights, x, h, m):
    u, w, b, gain, down, up = weights
    inner = np.tanh(x @ u + b + h @ w + m @ up)
    h = np.tanh(inner @ w * gain + x @ u + b)
    return h * inner, [h, 0.5 * m + np.tanh(h @ down)]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


# name -> (a function of the arguments of `Cell`, the oracle's step)
ZOO = {
    "elman": (lambda **kw: cells.ElmanCell(4, **kw), elman(np.tanh)),
    "jordan": (lambda **kw: cells.JordanCell(4, **kw), jordan(np.tanh, 0.4)),
    "reservoir": (lambda **kw: cells.ReservoirCell(6, leak_rate=0.3, **kw), reservoir),
    "lstm": (lambda **kw: cells.LSTMCell(4, **kw), lstm),
    "gru": (lambda **kw: cells.GRUCell(4, **kw), gru),
    "window": (lambda **kw: cells.WindowCell(4, window=3, features=2, **kw), window),
    "odd": (lambda **kw: OddCell(4, **kw), odd),
    "feedback_stack": (
        lambda **kw: cells.StackedCell(
            [cells.ElmanCell(n, **kw) for n in (5, 4, 2)], feedback=True
        ),
        feedback_stack,
    ),
}
# The same cells with other arguments. They take the tests of mathematics and of saving.
VARIANTS = {
    "elman_direct": (
        lambda **kw: cells.ElmanCell(4, "sigmoid", feedback="direct", **kw),
        elman(sigmoid, np.diag),
    ),
    "elman_lateral": (
        lambda **kw: cells.ElmanCell(4, keras.activations.relu, feedback="lateral", **kw),
        elman(lambda x: np.maximum(x, 0), lambda w: w - np.diag(np.diag(w))),
    ),
    "jordan_classic": (
        lambda **kw: cells.JordanCell(
            4, output_units=2, output_activation="softmax", decay=0.7, **kw
        ),
        jordan(softmax, 0.7),
    ),
    "gru_reset_before": (lambda **kw: cells.GRUCell(4, reset_after=False, **kw), gru_reset_before),
    # `recurrent_dropout` would be an error.
    "min_gru": (lambda **kw: MinGRUCell(4, **kw | {"recurrent_dropout": 0}), min_gru),
    "stack": (
        lambda **kw: cells.StackedCell([cells.GRUCell(5, **kw), cells.LSTMCell(4, **kw)]),
        stack,
    ),
}
EVERY = ZOO | VARIANTS


def randomised(layer, seed=0):
    """Random weights all over: zero biases and symmetric matrices hide swapped gates."""
    random = np.random.default_rng(seed)
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
    return layer


def built(layer):
    layer.build((None, None, FEATURES))
    return randomised(layer)


def inputs(batch=BATCH, steps=STEPS, seed=1):
    return np.random.default_rng(seed).normal(size=(batch, steps, FEATURES)).astype("float32")


def states_for(cell, batch=BATCH):
    random = np.random.default_rng(2)
    return [random.normal(0, 0.5, (batch, size)).astype("float32") for size in cell.state_size]


def awkward_mask(batch=BATCH, steps=STEPS):
    """Full, empty, left-padded, right-padded and gapped rows."""
    mask = np.random.default_rng(3).random((batch, steps)) < 0.6
    mask[0], mask[1], mask[2], mask[3] = True, False, np.arange(steps) > 3, np.arange(steps) < 4
    return mask


def oracle(name, weights, x, states, mask=None, backwards=False, zero_masked=False):
    """The outputs of all steps, and the last states, in float64."""
    step, weights = EVERY[name][1], [np.asarray(weight, "float64") for weight in weights]
    mask = np.ones(x.shape[:2], bool) if mask is None else mask
    outputs = []
    for time in reversed(range(x.shape[1])) if backwards else range(x.shape[1]):
        output, after = step(weights, x[:, time].astype("float64"), *states)
        kept = mask[:, time, None]
        states = [np.where(kept, new, old) for new, old in zip(after, states, strict=True)]
        outputs.append(np.where(kept, output, outputs[-1] if outputs and not zero_masked else 0))
    return np.stack(outputs, axis=1), states


def assert_close(found, expected, tolerance=2e-5):
    found, expected = keras.tree.flatten(found), keras.tree.flatten(expected)
    assert len(found) == len(expected) > 0
    for one, other in zip(found, expected, strict=True):
        one, other = (np.asarray(ops.convert_to_numpy(x), "float64") for x in (one, other))
        assert one.shape == other.shape and np.isfinite(other).all()
        scale = max(1.0, np.abs(other).max(initial=0))
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * scale)
