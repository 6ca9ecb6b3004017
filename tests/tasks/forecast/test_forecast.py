"""Whole runs of `forecast`."""

import csv
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks import forecast
from keras_seq.tasks.base.result import Result
from tests.serving.support import serving
from tests.support import logged, python

QUICK = {"units": 8, "steps": 4, "truncation": 16, "batch_size": 8, "verbose": False}


def shops(days=260):
    """Sales have a week and a trend, and jump on the day after an offer."""
    random, steps, tables = np.random.default_rng(0), np.arange(days), []
    for shop, size in (("=north", 1), ("south", 30)):
        offer = random.random(days) < 0.3
        sales = 20 + steps / 20 + 3 * np.sin(2 * np.pi * steps / 7) + 6 * np.roll(offer, 1)
        table = {"shop": shop, "date": pd.date_range("2021-01-01", periods=days)}
        table |= {"offer": np.where(offer, "coupon", "nothing")}
        table["sales"] = size * (sales + random.normal(0, 0.5, days))
        tables.append(pd.DataFrame(table).drop(index=[40, 41, 200]))
    return pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    shops().to_csv(folder / "sales.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    options = QUICK | {"units": 16, "steps": 150, "learning_rate": 0.02, "horizon": 2, "test": 0.2}
    options["log_examples"] = True
    return forecast.run(folder / "sales.csv", id_column="shop", out=folder / "run", **options)


def test_the_cell_learns_from_the_covariate_and_the_report_shows_the_baselines(result):
    found = result.metrics
    assert found["test_mse"] < 0.75 * found["test_ridge_window_mse"]
    assert found["test_ridge_window_mse"] < found["test_seasonal_naive_mse"]
    assert 0.8 < found["test_coverage"] < 0.98
    text = logged(result.path, "report/test")[0].item().decode()
    assert "seasonal naive (7)" in text and "The model beats every baseline" in text
    for tag in ("forecast/test", "forecast/future", "error_by_step/val", "memory/gradient_by_lag"):
        assert logged(result.path, tag)
    again = result.model.evaluate(shops(), last=0.2)
    assert again["mse"] == pytest.approx(found["test_mse"])


def test_forecasts_are_dated_and_a_short_history_has_a_wider_interval(result):
    model, north = result.model, shops().query("shop == '=north'")
    rows = model.forecast(shops(), horizon=3)
    assert list(rows.id) == ["=north"] * 3 + ["south"] * 3
    assert list(rows.time[:3]) == list(pd.date_range("2021-09-18", periods=3))
    np.testing.assert_allclose(rows.forecast[:2], model.predict(north)[:, 0], rtol=1e-6)
    whole, short = (np.ptp(model.interval(x.drop(columns="shop")), 0) for x in (north, north[-1:]))
    assert short[0] > whole[0] > 0
    with pytest.raises(InputError, match="no reading of 'sales'"):
        model.predict(north.assign(sales=np.nan))


def test_the_commands_on_the_stored_run(result, capsys):
    data = str(result.path.parent / "sales.csv")
    assert main(["predict", str(result.path), data, "--coverage", "0.5"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(row["id"], row["time"]) for row in rows[:1]] == [("'=north", "2021-09-18")]
    expected = result.model.forecast(data, coverage=0.5)[["forecast", "low", "high"]]
    np.testing.assert_allclose(pd.DataFrame(rows)[expected.columns].astype(float), expected)
    assert main(["predict", str(result.path), data, "--text-column", "x"]) == 2


def test_the_export_takes_raw_readings_and_streams(result):
    served = tf.saved_model.load(shutil.copytree(result.path / "export/1", "moved"))
    history = shops().query("shop == 'south'")[-40:].drop(columns=["shop", "date"])
    history.iloc[7] = None
    readings = served.encode(history.astype(object).fillna("").to_numpy(str)[None])["readings"]
    expected = result.model.predict(history), *result.model.interval(history)
    now = served.initial_state(1)
    for time in range(40):
        now = served.step(readings[:, time : time + 1], now["state"])
    for found in (now, served.signatures["serving_default"](readings=readings)):
        np.testing.assert_allclose(
            [found[x][0] for x in ("forecast", "low", "high")], expected, 1e-5
        )
    with pytest.raises(tf.errors.InvalidArgumentError, match="no infinity"):
        served.forecast(readings + np.inf)


@pytest.mark.slow
def test_two_logical_devices_give_the_forecast_of_one():
    python(f"""
        import keras_seq.layers, numpy as np, tensorflow as tf

        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        data = np.sin(np.arange(300) / 3) ** 3 + np.random.default_rng(0).normal(0, 0.1, 300)
        options = {QUICK} | dict(horizon=3, window=3, optimizer="adamw", steps=10)
        run = keras_seq.tasks.forecast.run
        both, one = (run(data, device=x, **options) for x in ("all", "cpu"))
        assert one.metrics["val_mse"] < one.metrics["val_ridge_window_mse"]
        np.testing.assert_allclose(both.model.predict(data), one.model.predict(data), atol=1e-4)
    """)


def test_the_server_gives_what_the_model_does(result):
    with serving("forecast", result.model) as client:
        answer = client.post("forecast", table=shops().to_csv(index=False), history=61).json()
        refusal = client.post("forecast", table="date,sales\n2021-01-01,3")
    south = answer["series"][1]
    assert (
        south["times"] == ["2021-09-18", "2021-09-19"] and south["targets"][0]["history"][1] is None
    )
    np.testing.assert_allclose(
        south["targets"][0]["forecast"], result.model.predict(shops())[1, :, 0]
    )
    assert refusal.status == 422 and "no column 'offer'" in refusal.json()["detail"]


def train_and_score(data, **options):
    """The stages of a run, without its export and its pictures."""
    with keras_seq.tasks.get("forecast").start(verbose=False, **options) as run:
        plan = run.plan(run.read(data))
        run.train(plan, previews=False)
        return Result(run.evaluate(plan), run.folder.path, plan.evaluator.predictor)


@pytest.mark.slow
def test_a_reservoir_runs_free_and_test_rows_change_no_weight():
    values = [0.3]
    for _ in range(700):
        values.append(3.7 * values[-1] * (1 - values[-1]))
    options = {"cell": "reservoir", "units": 60, "strategy": "recursive", "horizon": 3}
    one, other = (
        train_and_score(values[:600], test=np.multiply(values[600:], x), **options) for x in (1, 50)
    )
    assert one.metrics["test_nrmse"] < 0.1 and one.metrics["test_ridge_window_mse"] > 1e-3
    models = one.model.keras_model, keras_seq.load(other.path).keras_model
    assert models[0].design == models[1].design
    for weights in zip(*(x.get_weights() for x in models), strict=True):
        np.testing.assert_array_equal(*weights)


def test_a_constant_series_forecasts_its_constant():
    result = train_and_score(np.full(30, 0.1), horizon=2, cell="reservoir", units=8)
    assert result.metrics["val_mse"] == 0 and np.isfinite(list(result.metrics.values())).all()
    assert result.model.predict([0.1] * 40).tolist() == [[0.1], [0.1]]


def test_a_reservoir_run_resumes_and_stores_no_option_of_gradient_descent():
    data = np.sin(np.arange(80) / 3) + np.random.default_rng(0).normal(0, 0.1, 80)
    first = train_and_score(data, cell="reservoir", units=8, out="run")
    stored = RunFolder("run").read().options
    assert stored["learning_rate"] is None and stored["weight_decay"] is None
    assert train_and_score(data, out="run", resume=True).metrics == pytest.approx(first.metrics)


def test_the_export_is_checked_without_the_test_rows():
    task, values = keras_seq.tasks.get("forecast"), np.arange(100.0)
    (history,) = task.read(values, task.options(test=20)).export_examples.values_with_history
    np.testing.assert_array_equal(history[:, 0], values[:80])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"cell": "lstm", "layers": 2, "feedback": True},
        {"cell": "jordan", "strategy": "recursive", "loss": "mae"},
        {"cell": "window", "loss": "mse", "learn_spread": False, "blend": False},
        {"cell": "window", "cell_options": {"activation": None}},
        {"cell": "reservoir", "layers": 2, "joint": False},
        {"cell": "reservoir", "readout": "gradient"},
        {"cell": keras_seq.cells.GRUCell, "scaling": "global"},
    ],
    ids=str,
)
def test_every_cell_trains_loads_and_exports(options):
    data = np.random.default_rng(0).normal(size=(3, 80, 2)).cumsum(axis=1)
    result = forecast.run(data, horizon=3, **QUICK | options)
    expected = keras_seq.load(result.path).predict(data)
    assert expected.shape == (3, 3, 2)
    served = tf.saved_model.load(result.path / "export/1")
    np.testing.assert_allclose(served.forecast(data)["forecast"], expected, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["airline-passengers", "monthly-sunspots", "daily-min-temperatures"]
)
def test_the_defaults_beat_both_naive_forecasts(name, shared_data):
    found = train_and_score(shared_data / f"series/{name}.csv", test=0.2).metrics
    assert found["test_mse"] < min(found["test_last_value_mse"], found["test_seasonal_naive_mse"])
