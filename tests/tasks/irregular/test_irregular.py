"""One run on dated series, through the predictor, the SavedModel and the server."""

import csv
import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.stats import norm

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.tasks.base.recipes import read_recipe
from tests.bare import without_us
from tests.serving.support import MARKUP, serving
from tests.support import ROOT, logged

PROCESS = runpy.run_path(str(ROOT / "benchmarks/irregular_process.py"))
START, TARGETS = pd.Timestamp("2024-03-01"), ["y1", MARKUP]
SMALL = {"units": 16, "batch_size": 32, "verbose": False}


def visits(count, seed):
    """The Ornstein-Uhlenbeck process by the day, with a covariate of each kind."""
    table = PROCESS["paths"](count, seed).rename(columns={"y2": MARKUP})
    dates = START + pd.to_timedelta(table["time"] * 24, "h").dt.round("s")
    return table.assign(time=dates, age=table["id"] % 7, ward=np.where(table["id"] % 2, "é", "b"))


def days(*numbers):
    return START + pd.to_timedelta(numbers, "D")


HELD = visits(40, 1)
ONE = HELD[HELD["id"] == 3]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    out = tmp_path_factory.mktemp("irregular") / "run"
    options = SMALL | {"covariates": ["age", "ward"], "steps": 200, "test": HELD}
    return keras_seq.tasks.irregular.run(visits(1000, 0), out=out, log_examples=True, **options)


def test_it_learns_and_its_scores_are_those_of_its_predictions(result):
    model, metrics = result.model, result.metrics
    found = model.predict(HELD, {name: rows["time"] for name, rows in HELD.groupby("id")})
    mean, deviation = np.concatenate(list(found.values()), axis=1)
    values = HELD[TARGETS].to_numpy()
    assert metrics["test_nll"] == pytest.approx(-np.nanmean(norm.logpdf(values, mean, deviation)))
    assert metrics["test_mse"] == pytest.approx(np.nanmean((values - mean) ** 2), 1e-4)
    best = -np.nanmean(norm.logpdf(values, *PROCESS["kalman"](PROCESS["paths"](40, 1))))
    assert best < metrics["test_nll"] < best + 0.4 and 0.85 < metrics["test_coverage"] < 0.96
    assert metrics["test_relative_mse"] < 0.6 and "The model beats" in model.report(HELD)
    assert logged(result.path / "logs", "predictions/test")
    # The band narrows at an observation, and widens from there.
    first = HELD.dropna(subset="y1").groupby("id")["time"].nth(4)
    later = pd.to_timedelta([0, 1, 80_000], "s")
    asked = {HELD["id"][row]: time + later for row, time in first.items()}
    past = HELD[HELD["time"] <= HELD["id"].map({x: y[0] for x, y in asked.items()})]
    before, after, next_day = np.mean([x[1][:, 0] for x in model.predict(past, asked).values()], 0)
    assert before > 1.2 * after < next_day


def test_an_answer_depends_on_earlier_rows_alone(result):
    model, time = result.model, ONE["time"].iloc[6]
    times = [time, *days(40_000, -5, 3.3), time]
    found = np.array(model.predict(ONE.sample(frac=1, random_state=0), times))
    assert found.shape == (2, 5, 2) and np.isfinite(found).all()
    for place, asked in enumerate(times):
        earlier = ONE[ONE["time"] < asked].drop(columns="id")
        np.testing.assert_allclose(model.predict(earlier, [asked]), found[:, [place]], atol=1e-5)
    np.testing.assert_allclose(model.predict(HELD, times)["3"], found, atol=1e-5)
    np.testing.assert_allclose(
        model.interval(ONE, times).high, [1, 1.644854] @ found.swapaxes(0, 1), atol=1e-5
    )
    assert not np.allclose(model.predict(ONE.assign(ward="b"), times), found)
    assert model.predict(None, []).mean.shape == (0, 2)
    with pytest.raises(InputError, match="has no series '99'"):
        model.predict(HELD, {99: times})
    with pytest.raises(InputError, match=r"1\.5"):
        model.predict(ONE, [1.5])


def test_the_export_predicts_and_streams_as_the_predictor_does(result):
    saved = tf.saved_model.load(str(result.path / "export/1"))
    times = (ONE["time"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    values, labels = ONE[[*TARGETS, "age"]].to_numpy(), ONE[["ward"]].to_numpy(object)
    expected = result.model.predict(ONE, ONE["time"])
    padded = (
        np.r_[x[::-1], [y]][None]
        for x, y in ((times, np.nan), (values, [np.nan] * 3), (labels, [""]))
    )
    found = saved.predict(times[None], *padded)
    np.testing.assert_allclose([found["mean"][0], found["deviation"][0]], expected, atol=1e-5)
    state = saved.initial_state(1)["state"]
    for row in range(len(ONE)):
        state = saved.step(state, times[[row]] - 60, [[np.nan] * 3], [[""]])["state"]  # only asks
        found = saved.step(state, times[[row]], values[[row]], labels[[row]])
        np.testing.assert_allclose(found["mean"][0], expected.mean[row], atol=1e-5)
        state = found["state"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="never go back"):
        saved.step(state, times[:1], values[:1], labels[:1])


def test_the_command_writes_inert_rows_from_the_stored_run(result, capsys):
    ONE.assign(id="=1+1").to_csv("one.csv", index=False)
    command = ["predict", str(result.path), "one.csv", "--times", "2024-03-09", "2024-03-04"]
    assert main(command) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert list(rows[3].values())[:3] == ["'=1+1", "2024-03-04", MARKUP]
    assert main([*command, "--json"]) == 0
    means = [json.loads(line)["mean"] for line in capsys.readouterr().out.splitlines()]
    np.testing.assert_allclose(means, result.model.predict(ONE, days(8, 3)).mean.ravel(), atol=1e-5)


@pytest.fixture(scope="module")
def client(result):
    with serving("irregular", result.model) as client:
        yield client


def test_the_server_predicts_and_refuses(client):
    text = ONE.to_csv(index=False)
    rows = client.post("predict", table=text, times=["2024-03-05"]).json()["rows"]
    expected = client.predictor.predict(ONE, days(4)).deviation[0]
    np.testing.assert_allclose([row["deviation"] for row in rows], expected, atol=1e-5)
    assert len(client.post("draw", table="").json()["curves"]) == 2
    drawn = client.post(
        "draw", table="\n".join(text.split("\n")[:2]), until="05/03/2024", day_first=True
    )
    assert drawn.json()["figures"]["times"][-2:] == ["2024-03-04 21:00:00", "2024-03-05 00:00:00"]
    refused = client.post("predict", table=text, times=["soon"])
    assert refused.status // 100 == 4 and "soon" in refused.json()["detail"]


def test_the_page_draws_a_chosen_file_on_a_phone(client):
    from tests.serving.test_page import CHROMIUM, PHONE, expect, opened, playwright

    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    HELD.to_csv("held.csv", index=False)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        with opened(browser, client, **PHONE) as page:
            expect(page.locator("path.band")).to_have_count(2)
            page.locator("[type=file]").set_input_files("held.csv")
            series = page.get_by_role("combobox", name="Series")
            expect(series.locator("option")).to_have_count(40)
            with page.expect_response("**/draw"):
                series.select_option("3")
            page.wait_for_function(
                "count => document.querySelector('path.points')?.getAttribute('d')"
                ".split('M').length === count + 1",
                arg=int(ONE["y1"].count()),
            )
            expect(page.locator("svg").first).to_contain_text("2024-03-")
            expect(page.locator("figcaption bdi")).to_have_text([f"id 3: {x}" for x in TARGETS])


def test_the_export_runs_where_tensorflow_alone_is_installed(result):
    shutil.copytree(result.path / "export/1", "moved")
    code = """
        import tensorflow as tf
        none = {"times": tf.zeros([1, 0], "float64"), "values": tf.zeros([1, 0, 3], "float64")}
        predict = tf.saved_model.load("moved").signatures["serving_default"]
        found = predict(at=tf.zeros([1, 1], "float64"), labels=tf.fill([1, 0, 1], ""), **none)
        print(found["mean"][0].numpy().tolist())
    """
    expected = result.model.predict(None, ["1970-01-01"]).mean
    np.testing.assert_allclose(json.loads(without_us(code)), expected, atol=1e-5)


@pytest.mark.slow
def test_one_long_series_resumes_exactly_and_test_data_moves_no_weight(training_only, monkeypatch):
    from keras_seq.training.train_step import TrainStep

    random = np.random.default_rng(0)
    table = pd.DataFrame({"time": random.exponential(size=600), "y": random.normal(size=600)})
    table.loc[300, "time"] = 1e12
    table = table.cumsum()
    options = SMALL | {"steps": 30, "test": 0.2, "jump_loss": "likelihood", "target": "y"}
    changed = table.assign(y=table["y"] * np.where(table.index < 480, 1, 100))
    whole = keras_seq.tasks.irregular.run(changed, out="whole", **options)
    take = TrainStep.run_step

    def failing(train_step, step, *rest):
        return take(train_step, step, *rest) if step < 25 else 1 / 0

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(TrainStep, "run_step", failing)
        patch.setattr("keras_seq.tasks.irregular.plan._SAVE_SECONDS", 0)
        keras_seq.tasks.irregular.run(table, out="broken", **options)
    resumed = keras_seq.tasks.irregular.run(table, out="broken", resume=True, verbose=False)
    np.testing.assert_equal(*(x.model.keras_model.get_weights() for x in (whole, resumed)))


@pytest.mark.slow
def test_the_lab_values_of_pbc2_beat_the_last_value(shared_data, training_only):
    options = read_recipe(ROOT / "tasks/irregular_pbc2.toml")[1]
    options |= {"data": shared_data / "series/pbc2.csv", "verbose": False}
    assert keras_seq.tasks.irregular.run(**options).metrics["val_relative_mse"] < 0.95
