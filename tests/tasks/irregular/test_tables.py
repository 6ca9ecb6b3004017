"""What `irregular` makes of a table before any network is built."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import keras_seq
from keras_seq import InputError
from keras_seq.tasks.irregular import Options
from keras_seq.tasks.irregular.data import read_splits
from keras_seq.tasks.irregular.reading import read_like, read_training_table
from keras_seq.tasks.irregular.report import Report
from keras_seq.tasks.irregular.scaling import Scaling, compute_strides

WIDE = "no,id,time,a,b,age\n1,p,2,5,,60\n2,p,0.5,1,2,60\n3,q,1,,4,70\n4,p,2,5,6,60\n5,q,3,,,\n"
LONG = "id,time,test,result\np,2,a,5\np,0.5,a,1\np,0.5,b,2\nq,1,b,4\np,2,b,6\n"


def first(text, **options):
    return read_training_table(io.StringIO(text), Options(**options))


def table(values, series=1):
    count = len(values) // series
    ids, times = np.divmod(np.arange(len(values)), count)
    return pd.DataFrame({"id": ids, "time": times**1.1, "y": values})


@pytest.mark.parametrize("text", [WIDE, LONG])
def test_rows_of_one_time_merge_and_the_targets_are_what_varies(text):
    found = first(text)
    assert found.schema.targets == ["a", "b"] and found.ids.tolist() == ["p", "q"]
    assert found.bounds.tolist() == [0, 2, 3] and found.times.tolist() == [0.5, 2, 1]
    np.testing.assert_equal(found.values, [[1, 2], [5, 6], [np.nan, 4]])


def test_sodium_is_not_a_missing_name():
    assert first(LONG.replace(",a,", ",Na,")).schema.targets == ["Na", "b"]


def test_a_later_table_may_lack_its_ids_but_may_not_rename_them():
    schema = first(WIDE).schema
    assert read_like(io.StringIO("b,time,a\n1,7,2\n"), schema, Options()).values.tolist() == [
        [2, 1]
    ]
    for text, message in {
        "who,time,a,b\nx,1,1,1\ny,2,1,1\n": "no column 'id'",
        "id,time,a\np,1,1\n": "no column 'b', which the run reads",
        "id,time,a,b\np,2020-01-02,1,1\n": "line 2: the time 2020-01-02 is not of the kind",
    }.items():
        with pytest.raises(InputError, match=message):
            read_like(io.StringIO(text), schema, Options())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (WIDE + "6,p,2,7,,60\n", {}, r"line 7: 'a' is 7.0, but 5.0 .* line 5\. Remove"),
        (WIDE + "6,p,soon,7,,60\n", {}, "line 7.*'soon'"),
        (WIDE + "6,p,4,high,,60\n", {}, "line 7.*'high'"),
        (WIDE + "6,p,4,1e200,,60\n", {}, "line 7: 'a' is beyond"),
        (WIDE, {"target": "c"}, "no column 'c'. Set target"),
        (WIDE, {"target": "a", "covariates": "a"}, "Leave it out of covariates"),
        (WIDE, {"value_column": "a"}, "Set variable_column too"),
        (WIDE, {"test": 0.01}, "test part .* has no value|nothing to learn"),
        (WIDE, {"jump_loss": "mse"}, "Choose one of 'kl', 'likelihood'"),
        (WIDE, {"truncation": (4, 8)}, "truncation"),
        (LONG, {"target": "c"}, r"no variable 'c'.*\['a', 'b'\]"),
        (LONG + "q,5,,1\n", {}, "line 7: 'test' does not say"),
        ("id,time,a\np,1,1\nq,2,2\n", {"id_column": "id"}, "values at two times"),
        ("id,a,b\np,1,1\np,2,2\n", {}, "Set time_column"),
        ("time,a\n1,x\n2,y\n", {}, "no column of numbers"),
        ("time,a,b\n1,1,\n2,2,\n3,1,\n", {"target": ["a", "b"]}, "'b' has no value"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        keras_seq.tasks.irregular.run(io.StringIO(text), **options)
    assert not list(tmp_path.iterdir())


def test_many_series_are_held_out_whole_and_a_few_by_time():
    values, options = np.arange(200.0), Options(validation=0.1, test=0.25)
    parts = read_splits(table(values, 20), options).parts
    assert [len(x.ids) for x in parts.values()] == [13, 2, 5]
    assert len({name for part in parts.values() for name in part.ids}) == 20
    parts = read_splits(table(values, 2), options).parts
    for part, span in zip(parts.values(), (range(65), range(65, 75), range(75, 100)), strict=True):
        assert part.values[part.is_scored].tolist() == [*span, *(100 + x for x in span)]
        assert part.lengths.tolist() == [span.stop] * 2  # with all its history


def test_a_skewed_targets_moments_interval_and_density_agree():
    part = read_training_table(table(np.random.default_rng(0).lognormal(3, 1, 300), 30), Options())
    scaling, x = Scaling.fit(part), np.linspace(-50, 3000, 300_001)[:, None]
    assert abs(scipy.stats.skew(scaling.transform(part.values))) < 1
    mean, log_variance = np.full((2, 300, 1), [[[1.2]], [[-1.0]]])
    below = scipy.stats.norm.cdf(scaling.transform(x)[:, 0], 1.2, np.exp(-0.5))
    law = scipy.stats.rv_histogram((np.diff(below), x[:, 0]), density=False)
    found = [y[0, 0] for y in scaling.restore_arrays(mean, log_variance, 0.9).values()]
    np.testing.assert_allclose(found, [law.mean(), law.std(), *law.interval(0.9)], 2e-3)
    metrics = Report.from_predictions(part, scaling, mean, log_variance).metrics()
    assert metrics["nll"] == pytest.approx(-law.logpdf(part.values).mean(), 1e-3)
    assert metrics["coverage"] == np.mean(abs(law.cdf(part.values) - 0.5) < 0.45)


def test_the_report_names_no_winner_on_a_few_values():
    part = first("time,a,b\n0,1,0\n1,2,9\n2,,0\n3,4,9\n")
    scaling = Scaling.fit(part)
    report = Report.from_predictions(part, scaling, np.full((4, 2), [5, 0.0]), np.zeros((4, 2)))
    assert report.score_targets()["last value"].tolist() == [2.5, 81]
    assert report.text().endswith("from the last value carried forward is within the noise.")


def test_a_constant_is_predicted_as_itself():
    scaling = Scaling.fit(read_training_table(table(np.full(9, 0.1)), Options()))
    assert float(scaling.restore(np.ones(1), np.ones(1), 0.9)["mean"][0]) == pytest.approx(0.1)


def test_only_a_level_that_wanders_is_read_as_changes():
    noise = np.random.default_rng(0).normal(size=2000)
    for values, drifts in (
        (noise, False),
        (noise.cumsum(), True),
        (noise + np.arange(2000) / 300, True),
    ):
        part = read_training_table(table(values), Options())
        assert (compute_strides(part, part.values / values.std())[0] > 0) == drifts


def later(text, schema):
    return read_like(io.StringIO(text), schema, Options()).values


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_later_long_table_is_matched_in_any_letter_case():
    text = "id,time,variable,value,age\np,1,hr,5,60\np,2,hr,6,60\np,2,temp,7,60\n"
    schema = first(text, target="HR", covariates="Age").schema
    assert schema.numeric == ["hr", "age"]
    np.testing.assert_equal(later(text.upper(), schema), [[5, 60], [6, 60]])
    with pytest.warns(UserWarning, match="no column 'age'"):
        np.testing.assert_equal(later("id,time,variable,value\np,1,hr,5\n", schema), [[5, np.nan]])


def test_a_variable_that_the_run_does_not_know_is_named():
    schema = first(LONG).schema
    with pytest.warns(UserWarning, match=r"does not know \['c'\].* reads \['a', 'b'\]"):
        np.testing.assert_equal(
            later("id,time,test,result\np,1,c,5\np,1,b,6\n", schema), [[np.nan, 6]]
        )
    with pytest.warns(UserWarning, match=r"does not know \['c'\]"):
        np.testing.assert_equal(later("id,time,a,b,c\np,1,5,6,7\n", schema), [[5, 6]])


def test_categories_that_training_lacks_or_spells_twice_are_named():
    data = table(np.arange(20.0) ** 2).assign(ward=["east", "East"] * 10)
    options = Options(covariates="ward", validation=data.assign(ward="west"))
    with pytest.warns(UserWarning) as caught:
        read_splits(data, options)
    messages = " ".join(str(x.message) for x in caught)
    assert "read as two categories" in messages and "never had ['west'] in 'ward'" in messages
