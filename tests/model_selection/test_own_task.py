"""`compare` and `tune` know a task only through its `Task` object."""

from pathlib import Path

import pytest

import keras_seq
from keras_seq import InputError, compare, tune
from tests.model_selection.toy_task import LastSign

QUIET = {"optimizer": "adamw", "verbose": False}


def count_reads():
    return len(Path("reads.txt").read_text().split())


def test_the_task_says_that_a_higher_f1_is_better(toy_data, pretend, no_charts):
    pretend.score = lambda options: {"elman": 0.2, "gru": 0.9, "lstm": 0.5}[options["cell"]]
    comparison = compare("last_sign", toy_data, cells=["elman", "gru", "lstm"], seeds=1, **QUIET)
    assert list(comparison.table.index) == ["gru", "lstm", "elman"]
    assert comparison.best.name == "gru-seed0" and "Higher f1 is better" in str(comparison)

    pretend.score = lambda options: options["learning_rate"]
    tuning = tune("last_sign", toy_data, trials=6, **QUIET)
    assert tuning.table["val_f1"].is_monotonic_decreasing
    assert tuning.options["learning_rate"] == tuning.table["val_f1"].max() > 0.01


def test_a_comparison_reads_its_data_once(toy_data):
    comparison = compare("last_sign", toy_data, cells=["elman"], seeds=2, **QUIET)
    row = comparison.table.loc["elman"]
    assert row["runs"] == 2 and 0 < row["val_f1"] <= 1 and count_reads() == 1
    assert "Latency is for" not in str(comparison) and (comparison.path / "plot.png").exists()
    assert keras_seq.load(comparison.best).keras_model.count_params() == row["parameters"]


def test_each_trial_reads_anew_and_the_best_options_repeat_their_score(toy_data):
    tuning = tune("last_sign", toy_data, cells=["elman", "gru"], trials=3, **QUIET)
    assert list(tuning.table["status"]) == ["finished"] * 3 and count_reads() == 1 + 3
    with LastSign().start(**tuning.options, verbose=False) as run:
        plan = run.plan(run.read(toy_data))
        run.train(plan, previews=False)
        assert run.evaluate(plan)["val_f1"] == tuning.table["val_f1"].iloc[0]


def test_a_task_without_built_in_data_needs_some(toy_data):
    with pytest.raises(InputError, match="no built-in data"):
        compare("last_sign")
