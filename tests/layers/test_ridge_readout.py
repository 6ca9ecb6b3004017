import keras
import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.layers import RidgeReadout
from keras_seq.layers.normal_equations import NormalEquations


def problem(rows=60, features=7, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)) + random.normal(size=features)
    return x, x @ random.normal(size=(features, 2)) + 3 + noise * random.normal(size=(rows, 2))


def oracle(x, y, ridge, weights=None):
    """[bias; kernel] by the singular values of the rows themselves, with the penalty as rows."""
    roots = np.sqrt(np.ones(len(x)) if weights is None else weights)[:, None]
    penalty = np.sqrt(ridge) * np.eye(x.shape[1] + 1)[1:]
    rows = np.vstack([roots * np.insert(x, 0, 1, axis=1), penalty])
    return np.linalg.lstsq(rows, np.vstack([roots * y, np.zeros((len(penalty), y.shape[1]))]))[0]


def summed(x, y, weights=None):
    equations = NormalEquations(x.shape[1], y.shape[1])
    equations.add(x, y, weights)
    return equations


def stacked(readout):
    return np.vstack(readout.get_weights()[::-1])


def exact():
    return RidgeReadout(2, dtype="float64")


@pytest.mark.parametrize("seed", range(8))
def test_weighted_rows_in_any_pieces_give_the_least_squares_solution(seed):
    random = np.random.default_rng(seed)
    x, y = problem(random.choice([3, 40, 2500]), random.integers(1, 12), seed)
    weights = np.append(1, random.choice([0, 0.5, 1, 7], len(x) - 1))
    ridge, equations = 10 ** random.uniform(-3, 2), NormalEquations(x.shape[1], 2)
    for rows in np.split(np.arange(len(x)), np.sort(random.integers(len(x), size=3))):
        equations.add(np.where(weights[rows, None] > 0, x[rows], np.nan), y[rows], weights[rows])
    found = equations.solve(ridge)
    wanted = oracle(x, y, ridge, weights)
    np.testing.assert_allclose(np.vstack([found.bias, found.kernel]), wanted, atol=1e-8)
    x, y = problem(30, x.shape[1], seed + 100)
    error = np.mean((x @ found.kernel + found.bias - y) ** 2)
    assert summed(x, y).error(found) == pytest.approx(error)


def test_large_means_and_unlike_scales_cost_no_digits():
    x, y = problem(3000)
    scales = np.logspace(-6, 6, 7)
    found = summed((x + 1e7) * scales, y + 1e7).solve(0).kernel
    np.testing.assert_allclose(found * scales[:, None], oracle(x, y, 0)[1:], atol=1e-6)


@pytest.mark.parametrize("ridge", [0, 1e-300])
@pytest.mark.parametrize("rows", [1, 2, 5, 9, 200])
def test_a_singular_system_gives_the_smallest_kernel_that_fits(rows, ridge):
    x, y = problem(rows)
    x = np.column_stack([x, 2 * x[:, 0], np.full(rows, 0.1)])
    found = summed(x, y).solve(ridge)
    wanted = np.linalg.pinv(x - x[0] - (x - x[0]).mean(0), 1e-9) @ (y - y.mean(0))
    np.testing.assert_allclose(found.kernel, wanted, atol=1e-7)
    np.testing.assert_allclose(x.mean(0) @ found.kernel + found.bias, y.mean(0))
    assert np.isfinite(stacked(exact().fit(x, y))).all()


def test_constants_give_the_constant():
    x, y = problem()
    for features in (x, np.ones_like(x)):
        readout = exact().fit(features, np.full_like(y, 0.7))
        np.testing.assert_array_equal(readout(x), 0.7)
        np.testing.assert_array_equal(readout.update(x, np.full_like(y, 0.7)), 0.7)


def test_lambda_is_the_best_on_validation_or_by_cross_validation():
    x, y = problem(340, 30, noise=6)
    x, y, held_x, held_y = x[:40], y[:40], x[40:], y[40:]

    def error(ridge):
        return np.mean((np.insert(held_x, 0, 1, axis=1) @ oracle(x, y, ridge) - held_y) ** 2)

    def cross_validated(ridge):
        hat = np.insert(x, 0, 1, axis=1) @ oracle(x, np.eye(40), ridge)
        return np.sum((y - hat @ y) ** 2) / (40 - hat.trace()) ** 2

    for validation, measure in (((held_x, held_y), error), (None, cross_validated)):
        readout = exact().fit(x, y, validation=validation)
        best = min(np.logspace(-4, 5, 91), key=measure)
        assert 1 < best < 1000 and best / 3 < readout.ridge < best * 3
        np.testing.assert_allclose(stacked(readout), oracle(x, y, readout.ridge), atol=1e-9)


def test_each_series_has_a_washout():
    x, y = problem()
    readout = exact().fit(
        [x[:20], x[20:22], x[22:]], [y[:20], y[20:22], y[22:]], washout=5, ridge=1
    )
    kept = np.r_[5:20, 27:60]
    np.testing.assert_allclose(stacked(readout), oracle(x[kept], y[kept], 1))


@pytest.mark.parametrize("forgetting", [1, 0.95])
@pytest.mark.parametrize("fitted", [0, 25])
def test_learning_online_gives_the_batch_solution_also_after_saving(forgetting, fitted):
    x, y = problem()
    model = keras.Sequential([keras.Input((7,), dtype="float64"), exact()])
    if fitted:
        model.layers[0].fit(x[:fitted], y[:fitted], ridge=2)
    model.layers[0].update(x[fitted:40], y[fitted:40], forgetting=forgetting, ridge=2)
    model.save("readout.keras")
    (readout,) = keras.saving.load_model("readout.keras").layers
    predictions = readout.update(x[40:], y[40:], forgetting=forgetting)

    def batch(rows):
        weights = forgetting ** (rows - np.maximum(np.arange(rows) + 1.0, fitted))
        return oracle(x[:rows], y[:rows], 2 * forgetting ** (rows - fitted), weights)

    np.testing.assert_allclose(stacked(readout), batch(60), atol=1e-9)
    np.testing.assert_allclose(predictions[-1], np.append(1, x[-1]) @ batch(59))
    assert readout.ridge == 2


def test_forgetting_follows_a_change_and_survives_features_that_stand_still():
    x, y = problem(4000, noise=1e-3)
    x = np.column_stack([x, x[:, 0], np.zeros(len(x))])
    y[3000:] *= -1
    readout = RidgeReadout(2)
    assert abs(readout.update(x, y, forgetting=0.8) - y)[3200:].max() < 0.02
    assert abs(stacked(readout)).max() < 10


X, Y = problem()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.fit(np.where(np.eye(60, 7, -3), np.nan, X), Y), "Row 3, column 0 of inputs"),
        (lambda r: r.fit([X, X], [Y, Y * np.inf]), "series 1 of targets is"),
        (lambda r: r.fit(X * 1e200, Y), "too large to square"),
        (lambda r: r.fit(X * 1e-45, Y, ridge=0), "do not fit in float32"),
        (lambda r: r.fit(X, Y[1:]), "60 rows of inputs and 59"),
        (lambda r: r.fit([X, X], [Y]), "2 series of inputs and 1"),
        (lambda r: r.fit(X, Y[:, 0]), "1 values a row in targets, and 2"),
        (lambda r: r.fit(X.astype(str), Y), "must hold numbers"),
        (lambda r: r.fit([[1, 2], [3]], Y), "differ in length"),
        (lambda r: r.fit(X, Y, washout=60), "no row to fit"),
        (lambda r: r.fit(X, Y, washout=9, validation=(X[:9], Y[:9])), "no row of validation"),
        (lambda r: r.fit(X, Y, validation=0.1), "must be a pair"),
        (lambda r: r.fit(X, Y, ridge=-1), "ridge=-1"),
        (lambda r: r.update(X, Y, ridge=0), "ridge=0"),
        (lambda r: r.update(X, Y, forgetting=1.1), "forgetting=1.1"),
        (lambda r: r.update([X, X], [Y, Y]), "one series"),
        (lambda r: r.fit(X, Y, ridge=1).update(X, Y, ridge=2), "has learned with ridge=1"),
        (lambda r: summed(X, Y, -np.ones(60)), "0 or more"),
        (lambda r: summed(X, Y * np.nan), "targets hold NaN"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(RidgeReadout(2))
