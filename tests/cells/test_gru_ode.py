"""The cell and the task's grid of solver steps, against SciPy and the equations in NumPy."""

import numpy as np
import pytest
import scipy.integrate
from keras import ops
from scipy.special import expit

from keras_seq import cells, layers
from tests.backends import differentiated
from tests.zoo import assert_close, randomised

UNITS, TARGETS, STRIDES = 5, 2, np.array([0, 0.5])


def built(**arguments):
    layer = layers.Recurrent(cells.GRUODECell(UNITS, TARGETS, **arguments), return_sequences=True)
    layer.build((None, None, 1 + TARGETS + 1))
    return randomised(layer), {x.name: x.numpy().astype(float) for x in layer.weights}


def gates(given, fed_back):
    (xz, xr, xg), (hz, hr, hg) = np.split(given, 3), np.split(fed_back, 3)
    return expit(xz + hz), np.tanh(xg + expit(xr + hr) * hg)


def oracle(w, rows, anchored):
    """One series, one solver step a row."""
    h, last, outputs = np.zeros(UNITS), np.zeros(TARGETS), []
    for dt, *values in rows:
        middle = h
        for span in (dt / 2, dt):
            z, g = gates(w["flow_bias"], middle @ w["flow_kernel"])
            middle = g + (h - g) * np.exp(-(1 - z) * span)
        h = middle
        hidden = np.maximum(h @ w["hidden_kernel"] + w["hidden_bias"], 0)
        mean, spread, *fading = (hidden @ w["readout_kernel"] + w["readout_bias"]).reshape(-1, 2)
        drifts = anchored & (STRIDES > 0)
        base, unit = last * drifts, np.where(drifts, STRIDES, 1)
        if anchored:
            mean = mean * unit + np.where(drifts, 1, 1 - fading[0]) * last
        log_variance = 24 * expit(spread + np.log(5)) - 20
        mask, (*y, covariate) = ~np.isnan(values), np.nan_to_num(values)
        if mask.any():
            error = (y - mean) / np.exp(log_variance / 2)
            parts = [(y - base) / unit, (mean - base) / unit, log_variance / 4, error, [1, 1]]
            own = w["feature_weights"].reshape(5, -1, TARGETS)
            features = np.einsum("pt,pft->ft", np.clip(parts, -10, 10), own).clip(0) * mask[:2]
            given = features.ravel() @ w["jump_kernel"] + [covariate, *mask] @ w["kernel"]
            z, g = gates(given + w["bias"], h @ w["recurrent_kernel"])
            h, last = z * h + (1 - z) * g, np.where(mask[:2], y, last)
        outputs.append(np.r_[mean, log_variance, h, last])
    return np.array(outputs)


def series():
    random = np.random.default_rng(1)
    rows = np.where(random.random((3, 7, 4)) < 0.4, np.nan, random.normal(size=(3, 7, 4)))
    rows[:, 3], rows[..., 0] = np.nan, random.exponential(size=(3, 7))
    return rows.astype("float32")


def test_the_plain_readout_follows_the_equations():
    layer, weights = built()
    with layers.plain_loop():
        assert_close(layer(series()), np.stack([oracle(weights, x, False) for x in series()]))


@pytest.mark.parametrize("plain", [True, False])
def test_outputs_and_gradients_follow_the_equations(plain):
    layer, weights = built(from_last_value=True, strides=STRIDES.tolist())
    rows, random = series(), np.random.default_rng(2)
    with layers.engine.override_mode(plain=plain):
        (found,), back = differentiated(lambda: layer(rows), layer)
    seeds = random.normal(size=found.shape).astype("float32")
    gradients = back([ops.convert_to_tensor(seeds)])

    def expected(**changed):
        return np.stack([oracle(weights | changed, x, True) for x in rows])

    assert_close(found, expected())
    for (name, weight), gradient in zip(weights.items(), gradients, strict=True):
        way = random.normal(size=weight.shape)
        up, down = (expected(**{name: weight + step * way}) for step in (1e-6, -1e-6))
        slope = np.sum((up - down) * seeds) / 2e-6
        assert np.sum(gradient * way) == pytest.approx(slope, rel=2e-3, abs=1e-3), name


def flowed(layer, start, gaps, step):
    from keras_seq.tasks.irregular.grid import solve

    rows = np.full((len(gaps), 1, 4), np.nan, "float32")
    rows[:, 0, 0] = gaps
    states = [np.tile(start, (len(gaps), 1)), np.zeros((len(gaps), TARGETS))]
    with layers.plain_loop():
        found = solve(lambda x: layer(x, initial_state=states), ops.convert_to_tensor(rows), step)
    return found.numpy()[:, 0, 2 * TARGETS : -TARGETS]


def test_the_flow_converges_at_second_order_and_no_gap_throws_it_off(tf):
    from keras_seq.tasks.irregular.grid import CELL_TIME_PER_GAP

    layer, w = built()
    start, gaps = np.linspace(-0.9, 0.9, UNITS), np.array([0, 0.3, 1, 2.5])

    def slope(_, h):
        z, g = gates(w["flow_bias"], h @ w["flow_kernel"])
        return (1 - z) * (g - h)

    exact = scipy.integrate.solve_ivp(
        slope, (0, 9), start, t_eval=CELL_TIME_PER_GAP * gaps, rtol=1e-10
    ).y.T
    errors = [abs(flowed(layer, start, gaps, x) - exact).max() for x in (0.4, 0.2, 0.1)]
    assert errors[0] > 3 * errors[1] > 9 * errors[2] and errors[2] < 1e-3
    layer.cell.flow_kernel.assign(20 * w["flow_kernel"])
    assert abs(flowed(layer, start, [1e3, 1e30, np.inf], 5.0)).max() <= 1
