"""What a planner needs: columns known in advance, bounds, honest intervals and robust fits."""

import numpy as np
import pandas as pd
import pytest
import scipy.special
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.tasks import forecast
from keras_seq.tasks.forecast import blending, theta
from keras_seq.tasks.forecast.data import read_splits
from keras_seq.tasks.forecast.model import Design
from tests.serving.support import serving
from tests.tasks.forecast.test_forecast import train_and_score

HORIZON = 3
QUICK = {"units": 8, "steps": 4, "truncation": 16, "batch_size": 8}


def demand(days=700):
    """A promotion adds 30 on its own day. Saturdays have six times the noise, and upward."""
    random, dates = np.random.default_rng(0), pd.date_range("2022-01-03", periods=days)
    promotion = random.random(days) < 0.25
    noise = np.where(dates.weekday == 5, random.exponential(6, days), random.normal(0, 1, days))
    table = {"date": dates, "promotion": np.where(promotion, "yes", "no")}
    return pd.DataFrame(table | {"sold": 50 + 30 * promotion + noise})


def with_future(*promotions):
    table = demand()[-60:].reset_index(drop=True)
    table.loc[60 - len(promotions) :, ["promotion", "sold"]] = [[x, np.nan] for x in promotions]
    return table


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    options = {"units": 16, "steps": 300, "learning_rate": 0.01, "truncation": 16, "test": 0.3}
    table = demand()
    table.loc[len(table) - 2 :, "sold"] = np.nan  # the future may be in the training table too
    out = tmp_path_factory.mktemp("planning") / "run"
    return forecast.run(table, horizon=HORIZON, future_covariates="promotion", out=out, **options)


def test_a_promotion_is_forecast_on_its_own_day(result):
    assert result.metrics["test_mae"] < 0.25 * result.metrics["test_ridge_window_mae"]
    for plan in ("no", "yes", "no"), ("yes", "no", "no", "yes", "yes"):
        rows = result.model.forecast(history := with_future(*plan), horizon=len(plan))
        assert rows["time"].tolist() == history["date"][-len(plan) :].tolist()
        np.testing.assert_allclose(
            rows["forecast"], [80 if x == "yes" else 50 for x in plan], atol=10
        )


def test_too_short_a_future_is_named_and_the_remedy_works(result):
    with pytest.raises(InputError, match=r"2 periods after its last reading.*set horizon to 2"):
        result.model.predict(with_future("no", "yes"))
    expected = result.model.predict(
        pd.concat([with_future("no", "yes"), demand(701)[-1:].assign(sold=np.nan)])
    )
    np.testing.assert_allclose(
        result.model.predict(with_future("no", "yes"), horizon=2), expected[:2]
    )
    with pytest.raises(InputError, match=r"\['promotion'\] for 0 periods"):
        result.model.predict(demand())
    with pytest.raises(InputError, match="for 1 period after"):
        result.model.predict(with_future("no", "yes", "no").drop(index=58))
    with pytest.warns(UserWarning, match="4 rows after.*set horizon to 4"):
        result.model.predict(with_future("no", "yes", "no", "no"))
    history = with_future("no", "no", "no")
    history.loc[55, "sold"] *= 10
    with pytest.warns(UserWarning, match="row 55.*distort"):
        result.model.predict(history)


def test_the_interval_is_wide_on_the_noisy_day_and_on_its_noisy_side(result):
    rows = result.model.backtest(demand(2000), last=1300)
    held = ((rows.low <= rows.actual) & (rows.actual <= rows.high)).groupby(rows.time.dt.weekday)
    assert held.mean().min() > 0.75 and 0.84 < held.mean().mean() < 0.96
    saturday = rows.time.dt.weekday == 5
    above, below = rows.high - rows.forecast, rows.forecast - rows.low
    assert above[saturday].mean() > 2 * above[~saturday].mean()
    assert above[saturday].mean() > 1.3 * below[saturday].mean()


def test_the_backtest_gives_what_was_forecast_at_the_time(result):
    table = demand()[:-5]
    rows = result.model.backtest(table, last=HORIZON)
    table.loc[len(table) - HORIZON :, "sold"] = np.nan
    numbers = ["forecast", "low", "high"]
    np.testing.assert_allclose(rows[numbers], result.model.forecast(table)[numbers], rtol=1e-5)


def test_the_export_the_command_and_the_server_take_the_future(result, capsys):
    history, served = with_future("yes", "no", "yes"), tf.saved_model.load(result.path / "export/1")
    expected = result.model.predict(history)
    cells = history[["promotion", "sold"]].astype(object).fillna("").to_numpy(str)
    readings = served.encode(cells[None])["readings"]
    times = history["date"].to_numpy("M8[s]").astype(float)[None]
    np.testing.assert_allclose(
        served.forecast_dated(readings, times)["forecast"][0], expected, 1e-5
    )
    start, state = readings[:, :23].numpy(), served.initial_state(1)["state"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="with NaN for the targets"):
        served.step_dated(start, times[:, :23], state)
    start[:, 20:, 1] = np.nan
    first = served.step_dated(start, times[:, :23], state)
    second = served.step_dated(readings[:, 20:], times[:, 20:], first["state"])
    np.testing.assert_allclose(second["forecast"][0], expected, 1e-5)
    undated = result.model.predict(history.drop(columns="date"))
    np.testing.assert_allclose(served.forecast(readings)["forecast"][0], undated, 1e-5)
    np.testing.assert_allclose(undated, expected, atol=8)

    history.to_csv("plan.csv", index=False)
    assert main(["predict", str(result.path), "plan.csv"]) == 0
    printed = [float(x.split(",")[2]) for x in capsys.readouterr().out.split()[1:]]
    np.testing.assert_allclose(printed, expected[:, 0], 1e-6)
    with serving("forecast", result.model) as client:
        answer = client.post("forecast", table=history.to_csv(index=False)).json()
    np.testing.assert_allclose(answer["series"][0]["targets"][0]["forecast"], expected[:, 0], 1e-6)


def test_forecasts_stay_possible_unless_the_history_says_otherwise():
    counts = np.maximum(30 - np.arange(120) / 4 + np.random.default_rng(0).normal(0, 1, 120), 0.1)
    model = train_and_score(counts, horizon=8, **QUICK).model
    assert model.interval(counts)[0].min() == 0 and model.predict(counts).min() >= 0
    assert model.predict(counts - 20).max() < -15


def test_bounds_overrule_and_are_stored():
    shares = np.clip(np.arange(120) - 18 + np.random.default_rng(0).normal(0, 1, 120), -5, 100)
    first = train_and_score(shares, horizon=8, bounds=(-5, 100), out="run", **QUICK).model
    for model in first, keras_seq.load("run"):
        assert model.interval(shares)[1].max() == 100 and model.predict(shares - 200).min() == -5
    assert train_and_score(shares, out="run", resume=True).model.predict(shares).max() <= 100
    for bad in (3, 3), (0,), ("low", None):
        with pytest.raises(InputError, match="bounds"):
            forecast.Options(bounds=bad)


def test_intermittent_demand_adds_up_and_an_item_that_never_sold_stays_at_zero():
    random = np.random.default_rng(0)
    sold = (random.random((4, 300, 1)) < 0.25) * random.integers(1, 9, (4, 300, 1))
    model = train_and_score(sold[:, :200], horizon=7, **QUICK | {"steps": 60}).model
    rows = model.backtest(sold, last=100)
    assert rows.forecast.mean() == pytest.approx(rows.actual.mean(), rel=0.25)
    assert not model.predict(np.zeros(200)).any() and model.interval(np.zeros(200))[1].max() < 12


def test_the_shortest_series_has_intervals_of_its_own_scale():
    sales = [10, 12, 11, 14, 13, 15, 17, 16]
    low, high = train_and_score(sales, horizon=3, **QUICK).model.interval(sales)
    assert (high - low).min() > 1 and (high - low).max() < 30


def test_one_column_does_not_spoil_another():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"stock": 1000 - np.arange(600) + random.normal(0, 1, 600)})
    table["calls"] = random.poisson(5, 600)
    rows = train_and_score(table[:500], horizon=5, **QUICK).model.backtest(table, last=100)
    errors = ((rows.forecast - rows.actual) ** 2).groupby(rows.target).mean()
    assert errors["stock"] < 1.6 and errors["calls"] < 7  # the noise has 1 and 5


def test_a_lone_outlier_is_missing_unless_it_is_kept():
    values = 10 + np.sin(np.arange(200.0))
    values[[50, 120, 121, 199]] = 1e6
    with pytest.warns(UserWarning) as caught:
        (series,) = read_splits(values, forecast.Options(horizon=2)).series
    assert np.flatnonzero(np.isnan(series.values)).tolist() == [50]
    assert "row 50" in str(caught[0].message) and "row 120" in str(caught[1].message)
    with pytest.warns(UserWarning, match="row 50.*distort"):
        (series,) = read_splits(values, forecast.Options(horizon=2, outliers="keep")).series
    np.testing.assert_array_equal(series.values[:, 0], values)


def test_the_latest_rows_are_trained_on_but_not_scored_as_such():
    def make(count):
        return np.sin(np.arange(count) * 1.3) + np.random.default_rng(0).normal(0, 0.3, count)

    options = QUICK | {"horizon": 4, "window": 16, "validation": 370, "blend": False}
    refitted, plain = (train_and_score(make(400), refit=x, **options) for x in (True, False))
    assert refitted.metrics == plain.metrics
    errors = [x.model.evaluate(make(900), last=500)["mse"] for x in (refitted, plain)]
    assert errors[0] < 0.9 * errors[1]


def test_the_blend_goes_to_whatever_is_clearly_best():
    random = np.random.default_rng(0)
    for best in range(4):
        errors = random.normal(size=(3000, 4)) * np.where(np.arange(4) == best, 1, 8)
        weights = blending.choose_weights(errors, np.arange(3000) // 100, 1)
        assert weights.sum() == pytest.approx(1) and weights[best] > 0.95


def plain_theta(values, season, horizon, multiplicative):
    """From the textbook, a reading at a time."""
    count, index = len(values), np.zeros(season)
    if season > 1:
        weights = np.convolve(np.ones(season), np.ones(2 - season % 2) / (2 - season % 2)) / season
        trend, half = np.convolve(values, weights, "valid"), season // 2
        inner = values[half:-half]
        deviations = pd.Series(inner / trend - 1 if multiplicative else inner - trend)
        groups = deviations.groupby(np.arange(half, count - half) % season)
        index = (groups.mean() - groups.mean().mean()).to_numpy()
        within = ((deviations - groups.transform("mean")) ** 2).sum() / (len(inner) - season)
        index = index * max(0, 1 - within * (season - 1) / (groups.size() @ index**2))
    seasonal = index[np.arange(count + horizon) % season]
    adjusted = values / (1 + seasonal[:count]) if multiplicative else values - seasonal[:count]
    drift, likelihoods, forecasts = np.polyfit(np.arange(count), adjusted, 1)[0] / 2, [], []
    for alpha in theta._ALPHAS:
        level, squares = adjusted[0], 0
        for value in adjusted[1:]:
            squares, level = squares + (value - level) ** 2, level + alpha * (value - level)
        likelihoods.append(-(count - 1) / 2 * np.log(squares))
        forecasts.append(level + drift * (np.arange(horizon) + (1 - (1 - alpha) ** count) / alpha))
    mean = scipy.special.softmax(likelihoods) @ forecasts
    return mean * (1 + seasonal[count:]) if multiplicative else mean + seasonal[count:]


@pytest.mark.parametrize(
    ("season", "count", "positive"), [(1, 9, True), (4, 30, True), (7, 61, False)]
)
def test_theta_against_the_textbook(season, count, positive):
    random, steps = np.random.default_rng(season), np.arange(count)
    values = 50 + steps / 3 + random.normal(size=count).cumsum() + 4 * (steps % season)
    fields = {"season": season, "positive": [positive], "local": True}
    fields["schema"] = {"columns": ["y"], "targets": ["y"]}
    design = Design(**dict.fromkeys(Design._fields) | fields)
    recent = np.pad(values, (design.recent_length - count, 0))[None, None]
    last, naive, found = theta.forecast_classically(design, recent, (recent > 0) * 1.0, 10)[0, 0]
    np.testing.assert_allclose(found, plain_theta(values, season, 10, positive), rtol=1e-9)
    assert (
        last[9] == values[-1] and naive.numpy().tolist() == np.resize(values[-season:], 10).tolist()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"joint": False, "strategy": "recursive"}, {"cell": "reservoir"}]
)
def test_several_targets_with_a_future_export_to_both_formats(options):
    table = demand(300).assign(
        stock=1000 - np.arange(300) + np.random.default_rng(1).normal(size=300)
    )
    run = forecast.run(table, horizon=HORIZON, future_covariates=["promotion"], **QUICK | options)
    assert run.model.keras_model.design.separate
    rows = run.model.backtest(table, last=HORIZON)
    table.loc[300 - HORIZON :, ["sold", "stock"]] = np.nan
    np.testing.assert_allclose(keras_seq.load(run.path).forecast(table).high, rows.high, rtol=1e-5)
    assert main(["export", str(run.path), "--format", "litert"]) == 0  # it checks the file itself
