"""The ridge window, the streaming model and the backtest, each against a plain version."""

import keras
import numpy as np
import pytest

from keras_seq.cells import GRUCell
from keras_seq.tasks.forecast import Options, batches, intervals, plan, ridge_window
from keras_seq.tasks.forecast.data import read_splits
from keras_seq.tasks.forecast.feature_table import FeatureTable
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.series import Series

WINDOW, HORIZON, SEASON = 6, 3, 4


def walks(steps, seed=0, missing=0.0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(steps, 3)).cumsum(axis=0) * [1, 10, 100] + [0, 1e6, 5]
    values[1:][random.random((steps - 1, 3)) < missing] = np.nan
    return values


def fit_ridge(series, windows, horizon, columns, share=True):
    choice = ridge_window.choose_penalties(series, windows, horizon, columns, share)
    return ridge_window.fit_ridge_window(series, choice, horizon, columns)


def made_up(**options):
    """A forecaster of two targets beside a covariate, with a random readout, and its series."""
    fixed = {"horizon": HORIZON, "window": WINDOW, "season": SEASON, "dropout": 0, "target": [0, 2]}
    options = Options(**fixed | options)
    data = read_splits([walks(90), walks(70, 1, 0.1)], options)
    keras.utils.set_random_seed(0)  # or the cell would depend on which tests ran before
    ridge = fit_ridge(data.series, [WINDOW], HORIZON, [0, 2])
    model = plan.build_model(plan.make_design(data, options), [GRUCell(5)], ridge)
    model.trust.assign(1.0)
    model.readout.kernel.assign(np.random.default_rng(0).normal(0, 0.3, model.readout.kernel.shape))
    return Forecaster(model, options.stored()), data.series


@pytest.fixture(scope="module")
def direct():
    return made_up(scaling="local", joint=False)


@pytest.fixture(scope="module")
def recursive():
    return made_up(scaling="global", joint=True, strategy="recursive")


def test_each_shorter_history_gets_its_own_ridge_fit():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 7)) @ random.normal(size=(7, 7))
    lags, changes = rows[:, :5], rows[:, 5:]
    moments = np.vstack([lags.T @ rows, (rows**2).sum(axis=0)]) / 40
    penalties = random.random(6)
    fit = ridge_window._solve_for_all_lengths(
        moments, *ridge_window._factor_normal_equations(moments, penalties)
    )
    roots, errors = np.sqrt(penalties * (lags**2).sum() / 5), [(changes**2).mean(axis=0)]
    for count in range(1, 6):
        # The last reading's own weight is one less the sum of the others.
        left = np.vstack([lags[:, :count], np.diag(roots[1 : count + 1]), [roots[0]] * count])
        right = np.vstack([changes, np.zeros((count, 2)), [roots[0]] * 2])
        kernel = np.linalg.lstsq(left, right)[0]
        np.testing.assert_allclose(fit.whitening[:count, :count] @ fit.white_kernel[:count], kernel)
        errors.append(((changes - lags[:, :count] @ kernel) ** 2).mean(axis=0))
    np.testing.assert_allclose(fit.window_kernel, kernel)
    np.testing.assert_allclose(fit.widening**2, np.maximum(errors / errors[-1], 1))


def test_the_ridge_window_continues_a_trend_and_a_growing_season():
    steps = np.arange(140.0)
    values = 50 + 2 * steps + 1.02**steps * np.sin(steps)
    series = Series("", values[:120, None], parts={"train": range(100), "val": range(100, 120)})
    kernel = fit_ridge([series], [2, 16], 5, [0]).window_kernel
    forecast = values[134] + (values[133::-1][:15] - values[134]) @ kernel
    np.testing.assert_allclose(forecast, values[135:], atol=1e-3)


def test_the_window_in_the_graph_fills_gaps_with_its_own_forecasts(direct):
    model, values = direct[0].keras_model, walks(30, 5, 0.3)
    graphs = direct[0].graphs
    found = graphs.advance(values[None], graphs.initial_state(1))[0].ridge[0]
    for target, place in enumerate([0, 2]):
        line = []
        for time, value in enumerate(values[:, place]):
            line.append(found[target, time - 1, 0].numpy() if np.isnan(value) else value)
            lags = np.array(line[-2::-1][: WINDOW - 1]) - line[-1]
            kernel = (model.whitening[:, : len(lags)] @ model.white_kernel[: len(lags)]).numpy()
            np.testing.assert_allclose(found[target, time], line[-1] + lags @ kernel[: len(lags)])


@pytest.mark.parametrize("kind", ["direct", "recursive"])
def test_pieces_batches_and_padding_change_no_forecast(kind, request):
    predictor = request.getfixturevalue(kind)[0]
    histories = [walks(steps, steps, 0.2) for steps in (1, 4, 300)]
    together, graphs = predictor.predict(histories), predictor.graphs
    for history, expected in zip(histories, together, strict=True):
        np.testing.assert_allclose(predictor.predict(history), expected, rtol=1e-5)
        state = graphs.initial_state(1)
        for piece in filter(len, np.split(history, [1, 3, 50, 51])):
            outputs, state = graphs.read(piece[None], state)
        np.testing.assert_allclose(
            graphs.roll_out(outputs.mean, state, np.zeros((1, 0, 3)), HORIZON)[0],
            expected.T,
            rtol=1e-5,
        )


def test_local_scaling_follows_any_shift_and_scale_of_a_target(direct):
    history, factors, shifts = walks(60, 3, 0.1), np.array([1e-6, 1, 1e4]), np.array([0, 0, 1e12])
    plain = direct[0].predict(history), *direct[0].interval(history)
    moved = (
        direct[0].predict(history * factors + shifts),
        *direct[0].interval(history * factors + shifts),
    )
    np.testing.assert_allclose((moved - shifts[::2]) / factors[::2], plain, rtol=1e-4)
    np.testing.assert_array_equal(
        direct[0].predict(np.full((9, 3), 0.1)), np.full((HORIZON, 2), 0.1)
    )


def test_an_interval_follows_the_real_errors_and_not_the_filled_ones(direct):
    graphs, values = direct[0].graphs, walks(120, 2)
    values[70:110] = np.nan
    outputs = graphs.advance(values[None], graphs.initial_state(1))[0]
    real = np.abs(values[1:, 0] - outputs.ridge.numpy()[0, 0, :-1, 0])[np.isfinite(values[1:, 0])]
    np.testing.assert_allclose(
        outputs.volatility.numpy()[0, 0, [69, 100, 119]],
        [real[21:69].mean()] * 2 + [real[-48:].mean()],
    )


def test_a_recursive_forecast_reads_itself(recursive):
    history = walks(20)
    forecast = recursive[0].predict(history, horizon=5)
    for row in forecast:
        np.testing.assert_allclose(recursive[0].predict(history, horizon=1)[0], row, rtol=1e-6)
        history = np.vstack([history, [row[0], np.nan, row[1]]])


@pytest.mark.parametrize("kind", ["direct", "recursive"])
def test_the_backtest_scores_what_predict_gives_at_each_origin(kind, request):
    predictor, series = request.getfixturevalue(kind)[0], [walks(25, 7, 0.1), walks(18, 8)]
    cases = [(x, stop) for x in series for stop in range(len(x) - 9, len(x) - HORIZON + 1, 2)]
    histories = [x[:stop] for x, stop in cases]
    truth = np.array([x[stop : stop + HORIZON, ::2] for x, stop in cases])
    errors = truth - predictor.predict(histories)
    low, high = predictor.interval(histories)
    units = [np.nanmean(abs(x[SEASON:-9, ::2] - x[: -9 - SEASON, ::2]), axis=0) for x, _ in cases]
    spreads = [np.nanstd(x[-9:, ::2], axis=0) for x in series]
    by_series = errors.reshape(2, -1, 2)
    expected = {
        "mse": np.nanmean(errors**2),
        "mae": np.nanmean(abs(errors)),
        "nrmse": np.mean(np.sqrt(np.nanmean(by_series**2, axis=1)) / spreads),
        "mase": np.mean(np.nanmean(abs(by_series), axis=1) / [units[0], units[-1]]),
        "coverage": ((low <= truth) & (truth <= high)).sum() / np.isfinite(truth).sum(),
    }
    found = predictor.evaluate(series, last=9, stride=2)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    words = "times that of the ridge window (6). These forecasts are too few"
    assert words in predictor.report(series) and "beats" not in predictor.report(series)
    longer = [walks(25, seed) for seed in range(40)]
    assert "The ridge window (6) beats the model" in predictor.report(longer)


def test_training_sees_no_validation_row(direct):
    predictor, series = direct
    changed = [
        Series(x.id, x.values + (np.arange(len(x)) >= x.parts["val"].start)[:, None], parts=x.parts)
        for x in series
    ]
    one, other = (
        {part: batches.SequentialChunks(table, part, 8).batch(0)[0] for part in ("train", "val")}
        for table in (
            FeatureTable(predictor.graphs, x, np.ones((2, HORIZON)), False)
            for x in (series, changed)
        )
    )
    np.testing.assert_array_equal(one["train"].inputs, other["train"].inputs)
    for pair in zip(one["train"].targets, other["train"].targets, strict=True):
        np.testing.assert_array_equal(*pair)
    assert one["train"].weights.sum() > 250
    assert not np.allclose(one["val"].targets[0], other["val"].targets[0], equal_nan=True)


def test_intervals_are_sized_to_hold_their_share_of_new_errors():
    model, random = made_up(scaling="local", joint=False)[0].keras_model, np.random.default_rng(0)
    errors = np.abs(random.standard_t(3, (2, 4000, 2, HORIZON))) * [[1, 2, 9], [5, 5, 5]]
    crossed = intervals.calibrate(model, errors[0], np.arange(4000) > 2000, np.ones((2, HORIZON)))
    assert crossed == pytest.approx(0.9, abs=0.01)
    for coverage in (0.5, 0.9, 0.975):
        half = intervals.compute_half_widths(model, np.ones((1, 2, 2, HORIZON)), coverage).numpy()[
            :, :, 0
        ]
        np.testing.assert_allclose((errors[1] <= half).mean(axis=0), coverage, atol=0.025)
