import math
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_seq import DivergedError, InputError
from keras_seq.cli import main
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.choosing.attempt import Attempt
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.recipes import read_recipe, run_recipe
from keras_seq.tasks.tuning import tune
from keras_seq.tasks.tuning.space import space_of
from keras_seq.tasks.tuning.writing import recipe_text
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
    monkeypatch.setattr("keras_seq.tasks.tuning.search.time", fake)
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


def test_a_flag_typed_at_its_default_is_not_searched(monkeypatch, capsys):
    runs = []

    def outcome(attempt, metric):
        runs.append(attempt.options)
        attempt.used = {"dim": 50, "window": 15, "alpha": 0.75}
        return Outcome("finished", "", {f"val_{metric}": 0.5})

    monkeypatch.setattr(Attempt, "outcome", outcome)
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


def test_the_space_suits_the_cell():
    used = {"cell": "reservoir", "readout": "ridge", "units": 500, "layers": 1, "dropout": 0.0}
    used |= {"learning_rate": 0.005, "cell_options": {"input_scale": 0.5}}
    space = space_of({"cell_options": {"leak_rate": 0.5}}, used, {})
    assert {name: default for name, (_, default) in space.items()} == {
        "units": 500,
        "cell_options.spectral_radius": 0.9,
        "cell_options.input_scale": 0.5,
    }
    tuned = space_of({"init": "run"}, used | {"cell": "jordan", "readout": "gradient"}, {})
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
    request = Request("classify", "a.csv", options)
    written = tomllib.loads(recipe_text(request, options, "A heading", {}))
    assert written == {"task": "classify", "data": "a.csv", **options}


SLOW = [pytest.param(x, marks=pytest.mark.slow) for x in CASES if x != "glove"]


@pytest.mark.parametrize("task", ["glove", *SLOW])
def test_the_recipe_repeats_the_best_trial_and_only_it_scores_the_test_data(task, monkeypatch):
    case = CASES[task]
    Path("later.txt").write_bytes(b"\xff")
    held = (
        {"validation": word_pairs("."), "test": "later.txt"} if task == "glove" else {"test": 0.2}
    )
    monkeypatch.setattr("keras_seq.runs.saved.export", lambda *_, **__: pytest.fail("an export"))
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
