"""Reading, splitting and the defaults, none of which needs a model."""

import io

import numpy as np
import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.data.series import SeriesReading
from keras_seq.tasks.forecast import Options, seasons
from keras_seq.tasks.forecast.data import read_splits
from keras_seq.tasks.forecast.series import NaiveForecaster


def table(rows=100, start="2020-01-01"):
    days = pd.date_range(start, periods=rows)
    sky = np.resize(["sun", "rain"], rows)
    return pd.DataFrame({"day": days, "sky": sky, "sales": np.arange(rows) ** 2.0 % 17})


def read(data, **options):
    return read_splits(data, Options(**options))


def sizes(splits):
    return [[len(steps) for steps in one.parts.values()] for one in splits.series]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [85, 15, 0]),
        ({"validation": 0.1, "test": 0.2}, [70, 10, 20]),
        ({"validation": 30, "test": 1.0}, [69, 30, 1]),
        ({"horizon": 20}, [80, 20, 0]),
        ({"end": "19 Feb 2020", "validation": 10}, [40, 10, 0]),
    ],
)
def test_parts_follow_each_other_in_time(options, expected):
    splits = read(table().sample(frac=1, random_state=0), **options)
    assert sizes(splits) == [expected]
    np.testing.assert_array_equal(splits.series[0].values[:, 1], table().sales[: sum(expected)])
    assert splits.series[0].last_time == table().day[sum(expected) - 1]


def test_the_columns_find_their_roles():
    data = table().assign(No=range(100), price=np.arange(100) % 3, shop="north")
    splits = read(data)
    assert splits.schema.targets == ["sales", "price"] and splits.horizon == 7
    assert splits.schema.categories == {"sky": ["rain", "sun"]}
    assert splits.schema.unused == ["No", "shop"]
    assert read(data, target="SALES").schema.columns == ["sky", "sales", "price"]
    assert read(data, target="sales", covariates=[]).schema.columns == ["sales"]


def test_parts_of_the_date_are_no_targets_and_an_outlier_is_named():
    data = table().assign(Month=table().day.dt.month)
    data.loc[30, "sales"] = -999
    with pytest.warns(UserWarning, match="row 30: 'sales' is -999"):
        assert read(data).schema.targets == ["sales"]


def test_a_run_on_one_series_tells_later_ones_apart():
    later = table(4).assign(id=list("aabb"))[["id", "day", "sales"]]
    series = read(table()[["day", "sales"]]).schema.read(later, SeriesReading())[1]
    assert [one.id for one in series] == ["a", "b"]


def test_given_parts_continue_the_series_across_a_gap():
    whole = table()
    splits = read(whole[:60], validation=whole[60:80], test=whole[83:])
    assert list(splits.series[0].parts.values()) == [range(60), range(60, 80), range(83, 100)]
    expected = whole.sales.mask(whole.index.isin([80, 81, 82]))
    np.testing.assert_array_equal(splits.series[0].values[:, 1], expected)


def test_a_category_of_the_test_rows_alone_is_not_learned():
    data = table()
    data.loc[95, "sky"] = "snow"
    with pytest.warns(UserWarning, match="row 95.*'snow'"):
        assert read(data, test=0.1).schema.categories == {"sky": ["rain", "sun"]}


def test_a_short_series_among_long_ones_is_named_and_kept():
    with pytest.warns(UserWarning, match="1 of the series.*'1'"):
        assert sizes(read([np.arange(40.0), np.arange(5.0)], horizon=4)) == [[34, 6, 0], [5, 0, 0]]


def test_a_later_file_is_read_as_the_first_was():
    rows = "".join(f"{shop};{day:02}/01/20;{day},5\n" for shop in "ab" for day in range(1, 29))
    schema = read(io.StringIO("branch;when;step\n" + rows), id_column="branch").schema
    later = io.StringIO("Branch;WHEN;Step\na;01/02/20;1,250\na;03/02/20;2,250\n")
    (series,) = schema.read(later, SeriesReading())[1]
    np.testing.assert_array_equal(series.values[:, 0], [1.25, np.nan, 2.25])
    assert (series.id, series.last_time) == ("a", np.datetime64("2020-02-03"))
    assert len(schema.read([1, 2, 3], SeriesReading())[1][0]) == 3


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (table(20), {"horizon": 10}, "too short for horizon=10.*20 rows.*Lower horizon"),
        (table(), {"target": "profit"}, "no column 'profit'.*'sales'"),
        (table(), {"target": "sky"}, "row 0.*'sun'"),
        (table().assign(sales=np.nan), {"target": "sales"}, "'sales' has no reading"),
        (table()[["day", "sky"]], {}, "no column of numbers"),
        (table(), {"target": "sales", "covariates": ["sales"]}, "both target and covariates"),
        (table(), {"test": table(20, "2020-04-01")}, "starts at 2020-04-01.*end at 2020-04-09"),
        (table(), {"test": table(20, "2021-01-01")[["day", "sales"]]}, "no column 'sky'"),
        (table(), {"validation": table(3, "2020-04-10")}, "3 rows, fewer than horizon=7"),
        (table(), {"validation": table(9, "2020-04-10"), "test": 0.1}, "must follow"),
        (table(), {"end": "2019-01-01"}, "before the first row"),
        (table(), {"target": []}, "target is empty"),
        (table(), {"covariates": [None]}, "Give a column's name or a list"),
        (table(), {"validation": 0}, "needs validation rows"),
        (table(), {"test": 2.5}, "whole number"),
        (np.r_[np.ones(80), np.full(20, np.nan)], {}, "validation rows.*no reading"),
        (np.r_[np.ones(80), 1e300], {}, "past the limit"),
        (np.ones(50), {"test": np.ones((9, 2))}, "has 2 columns"),
        (np.ones(50), {"end": "2020-01-01"}, "number of rows"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        read(data, **options)


@pytest.mark.parametrize("season", [1, 4, 50])
def test_the_naive_forecasts_skip_what_is_missing(season):
    random = np.random.default_rng(season)
    values = np.where(random.random((30, 2)) < 0.3, np.nan, random.normal(size=(30, 2)))
    values[0] = 1, 2
    last, seasonal = NaiveForecaster(values, season).forecast(np.arange(30), 9)
    for origin, target, ahead in np.ndindex(last.shape):
        known = [x for x in range(origin + 1) if np.isfinite(values[x, target])]
        in_phase = [x for x in known if (origin + ahead + 1 - x) % season == 0]
        assert last[origin, target, ahead] == values[known[-1], target]
        assert seasonal[origin, target, ahead] == values[(in_phase or known)[-1], target]


@pytest.mark.parametrize("seed", range(4))
def test_a_season_is_found_under_a_trend_and_not_in_noise(seed):
    noise, steps = np.random.default_rng(seed).normal(size=(600, 1)), np.arange(600)[:, None]
    wave = 3 * np.sin(2 * np.pi * steps / 17) + noise

    def season(values, natural=()):
        lines = seasons.sample_targets([values])
        return seasons.choose_season(lines, seasons.find_periods(lines, natural), 5)

    assert season(wave + steps / 5) == season(wave, (7, 365)) == 17
    assert season(noise) == season(noise.cumsum(axis=0)) == season(0.0 * steps) == 1
    assert seasons.is_stationary([wave])
    long = np.sin(2 * np.pi * np.arange(2000) / 200)[:, None] + np.resize(noise, (2000, 1)) / 2
    assert seasons.find_periods(seasons.sample_targets([long]), ()) == [pytest.approx(200, abs=6)]
    assert not seasons.is_stationary([wave + steps / 50]) and not seasons.is_stationary(
        [wave * steps]
    )


@pytest.mark.parametrize(("period", "length"), [(4, 24), (5, 30), (12, 50)])
def test_short_series_show_their_season_together(period, length):
    def find(panel):
        return seasons.find_periods(seasons.sample_targets(list(panel)), ())

    random = np.random.default_rng(period)
    noise = random.normal(size=(150, length, 1))
    walks, shapes = noise.cumsum(axis=1), random.normal(0, 0.7, (150, period, 1))
    assert find(walks + shapes[:, np.arange(length) % period]) == [period]
    assert find(noise) == find(walks) == find(walks.cumsum(axis=1)) == []
    assert find(walks / 5 + walks[0]) == []  # they move together


def test_a_long_random_walk_has_no_season():
    for walk in np.random.default_rng(0).normal(size=(30, 600, 1)).cumsum(axis=1):
        assert seasons.find_periods(seasons.sample_targets([walk]), ()) == []


def test_what_training_did_not_have_is_named():
    schema = read(table().assign(shop=7), target="sales").schema
    with pytest.warns(UserWarning, match=r"does not know \['price'\]"):
        schema.read(table().assign(shop=7, price=2.5), SeriesReading())
    with pytest.warns(UserWarning, match=r"'Sun' was not in .* same goes for \['fog'\]"):
        schema.read(table(3).assign(sky=["Sun", "fog", "rain"]), SeriesReading())
    with pytest.warns(UserWarning, match="'Sun' and 'sun' are read as two categories"):
        read(table().assign(sky=["sun", "Sun"] * 50))
    with pytest.warns(UserWarning, match="'b' is read as the continuation of 'a'"):
        read(table().assign(id="a"), validation=table(20, "2020-04-10").assign(id="b"))
