"""The backtest's rows, the report and the chart, for shops that close at night."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.tasks import forecast

HORIZON, ZONE = 4, "Europe/Paris"
QUICK = {"cell": "reservoir", "units": 8, "verbose": False}


def shops():
    """Twelve, open from 10:00 to 15:00 on weekdays. The clocks change before the last week."""
    hours = pd.date_range("2023-02-20", "2023-04-01", freq="h", tz=ZONE)
    hours = hours[(hours.hour >= 10) & (hours.hour < 16) & (hours.day_of_week < 5)]
    random, tables = np.random.default_rng(0), []
    for shop in range(12):
        times = hours[6 * (shop % 3) :]
        noise = random.normal(0, np.where(np.arange(len(times))[::-1] < 36, 1 + shop, 1))
        visits = 100 + 5 * times.hour + noise
        tables.append(pd.DataFrame({"id": f"=shop {shop}", "time": times, "visits": visits}))
    table = pd.concat(tables, ignore_index=True)
    table.loc[len(hours) - 3, "visits"] = np.nan
    return table


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtest")
    shops().to_csv(folder / "shops.csv", index=False)
    options = QUICK | {"horizon": HORIZON, "season": 6, "test": 36, "timezone": ZONE}
    return forecast.run(folder / "shops.csv", out=folder / "run", **options)


def test_the_forecast_skips_the_night_and_the_weekend(result):
    rows = keras_seq.load(result.path).forecast(shops().query("id == '=shop 1'"), horizon=7)
    assert [f"{x:%a %H}" for x in rows.time] == [*(f"Mon {x}" for x in range(10, 16)), "Tue 10"]
    np.testing.assert_allclose(rows.forecast, 100 + 5 * rows.time.dt.hour, atol=4)


def test_each_forecast_of_a_backtest_is_that_of_its_history(result):
    table = shops()
    rows = result.model.backtest(table, last=36, stride=6)
    assert list(rows) == ["id", "origin", "time", "target", "actual", "forecast", "low", "high"]
    assert list(rows.id) == list(np.repeat(table.id.unique(), 6 * HORIZON))
    assert list(rows.time.dt.hour) == [10, 11, 12, 13] * 72 and set(rows.origin.dt.hour) == {15}
    np.testing.assert_array_equal(rows.actual, rows.merge(table, on=["id", "time"]).visits)
    for origin, own in rows.groupby("origin"):
        expected = result.model.forecast(table[table.time <= origin])
        found = own[expected.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, rtol=1e-5, check_dtype=False)
    with pytest.raises(InputError, match="two rows"):
        result.model.backtest(table[:1])


def test_the_run_and_evaluate_give_the_standard_mase_and_list_the_worst_series(result):
    table, rows = shops(), result.model.backtest(shops(), last=36)
    scales = table.groupby("id").visits.agg(lambda x: x.iloc[:-36].diff(6).abs().mean())
    mase = (rows.actual - rows.forecast).abs().groupby(rows.id).mean() / scales
    assert result.metrics["test_mase"] == pytest.approx(mase.mean())
    assert result.model.evaluate(table, last=36)["mase"] == pytest.approx(mase.mean())
    report = result.model.make_report(result.model.read(table, last=36))
    listed = [x.split("'")[1:] for x in report.text().splitlines() if x.startswith("'=shop")]
    assert [name for name, _ in listed] == list(mase.nlargest(10).index)
    assert [float(x.split()[0]) for _, x in listed] == pytest.approx(list(mase.nlargest(10)), 1e-3)
    assert "worst 10 of 12 series" in report.text() and "shop" not in report.text(examples=False)


def test_the_command_prints_the_same_rows(result, capsys):
    command = ["evaluate", str(result.path), str(result.path.parent / "shops.csv"), "--backtest"]
    assert main([*command, "--last", "12", "--stride", "2"]) == 0
    text = capsys.readouterr().out
    found, expected = pd.read_csv(io.StringIO(text)), result.model.backtest(shops(), 12, 2)
    assert expected.actual.isna().any() and "nan" not in text
    expected = expected.assign(id="'" + expected.id).astype({"origin": str, "time": str})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert main([*command, "--report"]) == 2


def test_a_chart_is_written_beside_the_rows(result, capsys, monkeypatch, tmp_path):
    text = shops().query("id == '=shop 1'").to_csv(index=False)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert (
        main(["predict", str(result.path), "--horizon", "9", "--chart", f"{tmp_path}/a.png"]) == 0
    )
    assert len(capsys.readouterr().out.splitlines()) == 10
    result.model.chart(io.StringIO(text), tmp_path / "b.png", horizon=9)
    np.testing.assert_array_equal(imread(tmp_path / "a.png"), imread(tmp_path / "b.png"))
    with pytest.raises(InputError, match=r"with \.png"):
        result.model.chart(shops(), tmp_path / "c.csv")
    with pytest.warns(UserWarning, match="6 of the 12"):
        result.model.chart(shops(), tmp_path / "c.png")


def test_without_a_season_there_is_no_seasonal_baseline_and_rows_count_from_0():
    walk = np.random.default_rng(0).normal(size=(120, 2)).cumsum(axis=0)
    model = forecast.run(walk, horizon=2, **QUICK).model
    text = model.report(walk)
    assert text.count("seasonal") == 1 and "there is no seasonal naive baseline" in text
    rows = model.backtest(walk, last=2)
    assert (list(rows.origin), list(rows.time)) == ([117] * 4, [118, 118, 119, 119])
    assert (list(rows.target), list(rows.actual)) == (["0", "1"] * 2, list(walk[-2:].ravel()))
