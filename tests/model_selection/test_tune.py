import json
import math
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_seq
from keras_seq import DivergedError, InputError
from keras_seq.cli import main
from keras_seq.export import saved_model
from keras_seq.model_selection.experiment import Experiment
from keras_seq.model_selection.tuning import tune
from keras_seq.model_selection.tuning.recipe import format_recipe
from keras_seq.model_selection.tuning.search_space import make_search_space
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.recipes import read_recipe, run_recipe
from tests.cases import CASES, word_pairs
from tests.support import prose, train_only

BOOK = [prose(30)]
QUIET = {"out": "t", "verbose": False}
ONLY_THE_RATE = {"units": 8, "layers": 1, "dropout": 0, "weight_decay": 0, "batch_size": 4}
ONLY_THE_RATE |= {"truncation": 8}


def bowl(options):
    return 1 + abs(math.log(options["learning_rate"] / 0.03))


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    fake = SimpleNamespace(monotonic=lambda: now.seconds)
    monkeypatch.setattr("keras_seq.model_selection.tuning.search.time", fake)
    return now


def test_the_search_starts_from_the_defaults_and_keeps_what_is_given(pretend, capsys):
    pretend.score = bowl
    Path("b$$k.txt").write_text(*BOOK, encoding="utf-8")
    Path("unread.txt").write_bytes(b"\xff")
    line = "tune charlm b$$k.txt --trials 25 --steps 9 --units 8 --test unread.txt --out t"
    assert main([*line.split(), "--patience", "None"]) == 0
    first, *rest = pretend.runs
    assert first.keys() == {"steps", "units", "patience", "out"} and len(rest) == 24
    assert all(x["units"] == 8 and x["steps"] == 9 and "test" not in x for x in rest)
    _, recipe = read_recipe(Path("t/best.toml"))
    assert (recipe["data"], recipe["test"], recipe["units"]) == ("b$$k.txt", "unread.txt", 8)
    assert recipe["patience"] > 1000
    assert bowl(recipe) == min(map(bowl, rest)) < 1.2
    assert "0 (defaults)" in capsys.readouterr().out


def test_a_resume_says_what_it_found_and_what_is_spent(pretend, capsys):
    for found in ("no finished run to resume from", "Finished until now: 2"):
        tune("charlm", [prose(30)], trials=2, steps=1, out="t", resume=True)
        said = capsys.readouterr().err
        assert found in said and "minutes and 2 trials" in said
    for command in ("export", "recipe"):
        assert main([command, "t"]) == 2 and "t/best.toml" in capsys.readouterr().err


def test_a_flag_typed_at_its_default_is_not_searched(pretend, capsys):
    runs = pretend.runs
    data, pairs = CASES["glove"].write("data"), word_pairs(".")
    line = ["tune", "glove", data, "--validation", pairs, "--steps", "1", "--out", "t"]
    assert main([*line, "--trials", "3", "--dim", "50"]) == 0
    assert [x["dim"] for x in runs] == [50, 50, 50] and runs[1]["alpha"] != runs[2]["alpha"]
    resume = [*line, "--resume", "--trials", "4"]
    assert main([*resume, "--window", "15"]) == 2 and "varies window" in capsys.readouterr().err
    assert main([*resume, "--dim", "50", "--seed", "0"]) == 0 and len(runs) == 4


def test_failed_trials_do_not_end_it(pretend):
    def score(options):
        if options["learning_rate"] >= 0.01:  # as the default is
            raise DivergedError if len(pretend.runs) % 2 else RuntimeError("=odd")
        return bowl(options)

    pretend.score = score
    found = tune("charlm", BOOK, trials=12, **QUIET)
    assert set(found.table["status"]) == {"finished", "diverged", "failed"}
    assert len(found.table) == 12 and found.options["learning_rate"] < 0.01
    with pytest.raises(InputError, match="given from memory"):  # and not the built-in text
        run_recipe(found.recipe)
    pretend.score = lambda options: math.nan
    with pytest.raises(InputError, match="None of 2 trials finished"):
        tune("charlm", BOOK, trials=2, overwrite=True, **QUIET)
    assert not found.recipe.exists()


def test_the_budget_is_for_the_whole_search(pretend, clock):
    lengths = iter([100, 100, 100, 100, 100, 100, 900])

    def score(options):
        clock.seconds += next(lengths)
        return bowl(options)

    pretend.score = score
    found = tune("charlm", BOOK, minutes=7.5, **QUIET)
    assert clock.seconds == 400 and {x["minutes"] for x in pretend.runs} == {0.75}
    assert found.options["minutes"] == 0.75
    clock.seconds = 5000  # the time between does not count, and the time before does
    assert len(tune("charlm", BOOK, resume=True, **QUIET).table) == 4
    table = tune("charlm", BOOK, minutes=15, resume=True, **QUIET).table.sort_index()
    assert list(table["status"]) == ["finished"] * 6 + ["out of time"]
    assert {x["minutes"] for x in pretend.runs} == {0.75}
    lengths = iter([100])
    with pytest.raises(InputError, match="before the first trial ended"):
        tune("charlm", BOOK, minutes=1, epochs=1000, overwrite=True, **QUIET)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_stopped_search_resumes(pretend, stop):
    pretend.score = bowl
    whole = tune("charlm", BOOK, trials=9, units=8, out="whole", verbose=False)
    pretend.runs.clear()

    def score(options):
        if len(pretend.runs) == 7:
            raise stop
        return bowl(options)

    pretend.score = score
    with pytest.raises(stop):
        tune("charlm", BOOK, trials=9, units=8, **QUIET)
    assert Path("t/best.toml").exists()
    for data, options, words in [
        ([prose(31)], {}, "other data"),
        (BOOK, {"units": 9}, "has units=8, not 9"),
        (BOOK, {"metric": "loss"}, "has metric='bpc'"),
        (BOOK, {"trial_minutes": 2}, "has budget="),
    ]:
        with pytest.raises(InputError, match=words):
            tune("charlm", data, resume=True, **options, **QUIET)
    table = tune("charlm", BOOK, resume=True, **QUIET).table
    if stop is KeyboardInterrupt:
        assert table.equals(whole.table)
    else:  # the trial may be what ended the process
        assert table.loc[6, "status"] == "killed" and len(table) == len(pretend.runs) == 9


def test_a_small_space_is_not_searched_twice(pretend):
    fixed = ONLY_THE_RATE | {"learning_rate": 0.1, "truncation": None}
    found = tune("charlm", BOOK, trials=9, **fixed, **QUIET)
    assert sorted(found.table["truncation"]) == [32, 64, 128]
    assert found.options["truncation"] == 64  # a tie goes to the defaults


def test_each_cell_is_tried_with_its_defaults_and_then_searched_around_them(pretend, capsys):
    def score(options):
        return {"gru": 3, "reservoir": 2, "jordan": 4}[options["cell"]] - options["units"] / 1e4

    pretend.score = score
    Path("book.txt").write_text(*BOOK, encoding="utf-8")
    line = "tune charlm book.txt --cells GRU reservoir jordan --trials 30 --out t"
    assert main(line.split()) == 0
    assert [{x: run[x] for x in run.keys() - {"out"}} for run in pretend.runs[:3]] == [
        {"cell": "gru", "minutes": 10},
        {"cell": "reservoir", "minutes": 10, "epochs": 1},  # each has its own usual budget
        {"cell": "jordan", "minutes": 10},
    ]
    arguments = {"gru": set(), "jordan": {"decay"}}
    arguments["reservoir"] = {"spectral_radius", "leak_rate", "input_scale"}
    for run in pretend.runs[3:]:
        ridge = run["cell"] == "reservoir"
        assert run.get("cell_options", {}).keys() == arguments[run["cell"]]
        assert 500 <= run["units"] <= 2000 if ridge else 32 <= run["units"] <= 128
        assert ("learning_rate" in run) != ridge
    later = [run["cell"] for run in pretend.runs[3:]]
    assert len(set(later)) > 1 and later.count("reservoir") > len(later) / 2

    _, recipe = read_recipe(Path("t/best.toml"))
    assert (recipe["cell"], recipe["epochs"]) == ("reservoir", 1) and recipe["units"] > 1000
    assert "# by default 1000" in Path("t/best.toml").read_text()
    assert Path("t/trials.csv").read_text().startswith("trial,status,val_bpc,cell,")
    printed = capsys.readouterr()
    assert "Trial 1, the defaults: val_bpc 1.900, the best yet (cell=reservoir " in printed.err
    assert "| 2 (defaults) | 3.994   | jordan " in printed.out
    assert "with reservoir, and the defaults of reservoir: 1.900" in printed.out


def test_a_search_over_cells_resumes_with_them(pretend):
    pretend.score, cells = bowl, ["gru", "elman", "lstm"]
    whole = tune("charlm", BOOK, cells=cells, trials=9, out="whole", verbose=False)
    begun = tune("charlm", BOOK, cells=cells, trials=2, **QUIET)
    assert "ended before it tried lstm" in begun.recipe.read_text()
    assert tune("charlm", BOOK, trials=9, resume=True, **QUIET).table.equals(whole.table)
    for options, words in [({"cells": ["gru"]}, "has cells="), ({"cell": "gru"}, "left cell ")]:
        with pytest.raises(InputError, match=words):
            tune("charlm", BOOK, resume=True, **options, **QUIET)
    tune("charlm", BOOK, trials=1, overwrite=True, **QUIET)
    with pytest.raises(InputError, match="left cells unset"):
        tune("charlm", BOOK, cells=cells, resume=True, **QUIET)


def test_small_spaces_of_cells_are_each_searched_once(pretend):
    def mine(units):
        return keras_seq.cells.GRUCell(units)

    pretend.score = lambda options: 2.0 if options["cell"] == "gru" else 1.0
    fixed = ONLY_THE_RATE | {"learning_rate": 0.1, "truncation": None}
    found = tune("charlm", BOOK, cells=["gru", mine], trials=9, **fixed, **QUIET)
    tried = sorted(zip(found.table["cell"], found.table["truncation"], strict=True))
    assert tried == [(cell, size) for cell in ("gru", "mine") for size in (32, 64, 128)]
    assert found.options["cell"] is mine and "<cell was given" in found.recipe.read_text()
    with pytest.raises(InputError, match=r"cell mine\. Pass cells again"):
        tune("charlm", BOOK, resume=True, **QUIET)


@pytest.mark.parametrize(("given", "used"), [(None, 0), ("tfds:other", 0), (0.1, 0.1)])
def test_the_test_split_of_a_tfds_set_is_left_to_the_recipe(pretend, monkeypatch, given, used):
    task, tests = keras_seq.tasks.get("charlm"), []
    data = task.read(BOOK, task.options())
    monkeypatch.setattr(type(task), "read", lambda *x: tests.append(x[-1].test) or data)
    found = tune("charlm", "tfds:made_up", trials=2, test=given, **QUIET)
    assert [*tests, *(run["test"] for run in pretend.runs)] == [used] * 3
    assert read_recipe(found.recipe)[1].get("test") == given


@pytest.mark.parametrize("format", [1, 2])
def test_a_search_of_an_earlier_format_resumes(pretend, format):
    options = {"group_duplicates": False, "normalize_unicode": False} if format == 1 else {}
    tune("charlm", BOOK, trials=2, **options, **QUIET)
    record = Path("t/search.json")
    stored = json.loads(record.read_text())
    assert list(stored["outcomes"]["trial-0"]) == [
        *("status", "message", "metrics", "parameters"),
        *("seconds", "latency", "lags", "settings"),
    ]
    record.write_text(json.dumps(stored | {"format": format, "options": {}}))
    found = tune("charlm", BOOK, trials=3, resume=True, **QUIET)
    assert len(found.table) == len(pretend.runs) == 3
    assert options.items() <= found.options.items() and "test" not in read_recipe(found.recipe)[1]


def test_the_space_suits_the_cell():
    used = {"cell": "reservoir", "readout": "ridge", "units": 500, "layers": 1, "dropout": 0.0}
    used |= {"learning_rate": 0.005, "cell_options": {"input_scale": 0.5}}
    space = make_search_space({"cell_options": {"leak_rate": 0.5}}, used, {})
    assert {name: default for name, (_, default) in space.items()} == {
        "units": 500,
        "cell_options.spectral_radius": 0.9,
        "cell_options.input_scale": 0.5,
    }
    given = {"init": "run", "units": 500, "layers": 1}  # with what it inherits
    tuned = make_search_space(given, used | {"cell": "jordan", "readout": "gradient"}, {})
    assert tuned.keys() == {"learning_rate", "dropout"}


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        ("charlm", {}, "Set minutes, trials or both"),
        ("charlm", {"minutes": 0}, "minutes=0"),
        ("charlm", {"trials": 1.5}, "whole number"),
        ("charlm", {"minutes": 1, "trial_minutes": 2}, "for the whole search"),
        ("charlm", {"minutes": 1, "test": "absent.txt"}, "no file or folder 'absent.txt'"),
        ("charlm", {"minutes": 1, "validation": 0, "test": 0.1}, "no validation data"),
        ("glove", {"minutes": 1}, "analogies or rated pairs"),
        ("glove", {"minutes": 1, "cells": ["gru"]}, "no recurrent cell"),
        ("charlm", {"minutes": 1, "cells": ["gru"], "cell": "gru"}, "list them in cells"),
        ("charlm", {"minutes": 1, "cells": ["gru", "lsmt"]}, "'lsmt' is not known"),
        ("charlm", {"minutes": 1, "cells": ["gru"], "cell_options": {"decay": 0}}, "cell gru"),
    ],
)
def test_what_cannot_work_is_refused_before_any_trial(pretend, task, options, words):
    with pytest.raises(InputError, match=words):
        tune(task, BOOK, **options, **QUIET)
    assert not pretend.runs and not Path("t").exists()


def test_a_missing_optuna_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r'install .*"optuna>='):
        tune("charlm", BOOK, minutes=1)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.text(min_size=1), st.floats(1e-30, 1e30))
def test_any_text_stays_text_in_a_recipe(text, number):
    options = {"label_column": [text, "b"], "class_weight": {text: number}, "header": True}
    experiment = Experiment("classify", "a.csv", options)
    written = tomllib.loads(format_recipe(experiment, options, "A heading", {}))
    assert written == {"task": "classify", "data": "a.csv", **options}


SLOW = [pytest.param(x, marks=pytest.mark.slow) for x in CASES if x != "glove"]


@pytest.mark.parametrize("task", ["glove", *SLOW])
def test_the_recipe_repeats_the_best_trial_and_only_it_scores_the_test_data(task, monkeypatch):
    case = CASES[task]
    Path("later.txt").write_bytes(b"\xff")
    held = (
        {"validation": word_pairs("."), "test": "later.txt"} if task == "glove" else {"test": 0.2}
    )
    monkeypatch.setattr(saved_model, "export", lambda *_, **__: pytest.fail("an export"))
    found = tune(task, case.write("."), trials=2, **case.options | held | QUIET)
    assert list(found.table["status"]) == ["finished"] * 2
    assert "test_" not in Path("t/search.json").read_text().partition('"outcomes"')[2]
    assert [x.name for x in Path("t/trial-1").glob("[!.]*")] == ["logs"]
    Path("later.txt").write_bytes(Path(word_pairs(".")).read_bytes())
    train_only(monkeypatch)
    metrics, key = (
        run_recipe(found.recipe, out="best", verbose=False).metrics,
        found.table.columns[1],
    )
    assert metrics[key] == pytest.approx(found.table[key].iloc[0], rel=1e-6)
    assert key.replace("val_", "test_") in metrics
    used = RunFolder("best").read().options
    assert used["learning_rate"] == found.table["learning_rate"].iloc[0]


def test_without_a_budget_a_trial_has_the_tasks_own_within_a_tenth_of_the_time():
    options = {"validation": word_pairs("."), "dim": 4, "minutes": 50, "trials": 1}
    found = tune("glove", CASES["glove"].write("."), **options, **QUIET).options
    assert (found["epochs"], found["minutes"]) == (100, 5)
