import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

import keras_seq
from keras_seq import DivergedError, InputError
from keras_seq.cli import main
from keras_seq.model_selection.comparison import compare
from keras_seq.runs.folder import FORMAT, RunFolder
from tests.cases import CASES
from tests.support import contents, logged, prose, topics

BOOK = [prose(30)]
QUIET = {"out": "c", "verbose": False}
BPC = {"elman": 3.0, "gru": 2.05, "lstm": 2.0, "window": 4.0}


def by_cell(options):
    return BPC[options["cell"]] + options["seed"] / 10


def test_cells_are_ranked_on_validation_with_their_spread(pretend, capsys):
    pretend.score, pretend.test = by_cell, lambda options: 9 - by_cell(options)
    Path("book.txt").write_text(*BOOK, encoding="utf-8")
    line = "compare charlm book.txt --cells elman GRU lstm --steps 7 --test 0.1 --out c"
    assert main(line.split()) == 0
    assert [(x["cell"], x["seed"], x["steps"]) for x in pretend.runs] == [
        (cell, seed, 7) for seed in range(3) for cell in ("elman", "gru", "lstm", "window")
    ]
    table = pandas.read_csv("c/table.csv", index_col="model")
    assert list(table.index) == ["lstm", "gru", "elman", "window"]
    assert list(table["baseline"]) == [False, False, False, True]
    columns = ["val_bpc", "val_bpc_sd", "test_bpc", "parameters", "training_seconds", "latency_ms"]
    np.testing.assert_allclose(
        table.loc["lstm", columns].astype(float), [2.1, 0.1, 6.9, 1000, 2, 3]
    )
    printed = capsys.readouterr().out
    assert printed == Path("c/table.md").read_text(encoding="utf-8")
    assert "2.100 ± 0.100" in printed
    assert "that of lstm, but its lead over gru is within the noise" in printed
    assert "The best run is lstm-seed0." in printed
    assert Path("c/plot.png").read_bytes().startswith(b"\x89PNG")
    for cell in BPC:  # one tag in a TensorBoard run for each, and so one chart
        (path,) = Path("c/cells", cell).iterdir()
        assert [x.step for x in EventFileLoader(str(path)).Load() if x.summary.value] == [1, 2]
        found = logged(path.parent, "comparison/log10_gradient_by_lag")
        np.testing.assert_allclose(found, [np.log10(0.5), -12], rtol=1e-6)


def test_a_cell_that_fails_does_not_lose_the_rest(pretend, no_charts):
    def score(options):
        if options["cell"] == "elman" or (options["cell"], options["seed"]) == ("gru", 1):
            raise DivergedError
        return by_cell(options)  # a KeyError for jordan

    pretend.score = score
    found = compare("charlm", BOOK, cells=["elman", "jordan", "gru"], **QUIET)
    assert found.table["runs"].to_dict() == {"gru": 2, "window": 3, "elman": 0, "jordan": 0}
    assert found.best == Path("c/gru-seed0")
    assert "2 of 3" in str(found) and "jordan-seed2. KeyError: 'jordan'" in str(found)
    pretend.runs.clear()
    compare("charlm", BOOK, resume=True, **QUIET)  # a divergence would only come again
    assert {x["cell"] for x in pretend.runs} == {"jordan"}
    pretend.score = lambda options: np.nan
    with pytest.raises(InputError, match="No run finished"):
        compare("charlm", BOOK, overwrite=True, **QUIET)


def test_an_interrupted_comparison_goes_on_and_can_grow(pretend, no_charts):
    def score(options):
        if len(pretend.runs) == 3:
            raise KeyboardInterrupt
        return by_cell(options)

    pretend.score = score
    with pytest.raises(KeyboardInterrupt):
        compare("charlm", BOOK, cells=["gru", "lstm"], seeds=1, units=8, **QUIET)
    assert "lstm" in Path("c/table.md").read_text(encoding="utf-8")
    assert len(compare("charlm", BOOK, resume=True, **QUIET).table) == 3
    assert [(x["cell"], x["units"]) for x in pretend.runs[3:]] == [("window", 8)]
    grown = compare("charlm", BOOK, cells=["elman", "gru"], seeds=2, resume=True, **QUIET)
    assert len(pretend.runs) == 8 and grown.table["runs"].tolist() == [2, 2, 2]

    before = contents("c")
    for data, options, words in [
        ([prose(31)], {"resume": True}, "other data"),
        (BOOK, {"resume": True, "units": 9}, "has units=8, not 9"),
        (BOOK, {"resume": True, "steps": 9}, "left steps unset, not at 9"),
        (BOOK, {}, "already holds a comparison"),
    ]:
        with pytest.raises(InputError, match=words):
            compare("charlm", data, **options, **QUIET)
    with RunFolder("c").locked(), pytest.raises(InputError, match="Another run"):
        compare("charlm", BOOK, resume=True, **QUIET)
    assert contents("c") == before

    Path("c/notes.txt").write_text("mine")
    compare("charlm", BOOK, cells="gru", seeds=1, overwrite=True, **QUIET)
    assert {x.name for x in Path("c").glob("*seed*")} == {"gru-seed0", "window-seed0"}
    assert Path("c/notes.txt").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": FORMAT + 1}, "Upgrade"),
        ({"outcomes": 3}, "Cannot read"),
        ({"outcomes": {"../kept": {"status": "failed"}}}, "not the name of a run"),
    ],
)
def test_a_damaged_record_is_refused(pretend, no_charts, change, words):
    compare("charlm", BOOK, cells="gru", seeds=1, **QUIET)
    Path("kept").mkdir()
    record = Path("c/comparison.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(InputError, match=words):
        compare("charlm", BOOK, overwrite=True, **QUIET)
    assert Path("kept").exists()


@pytest.mark.parametrize(
    ("task", "options", "words"),
    [
        ("glove", {}, "no recurrent cell"),
        ("charml", {}, "task='charml' is not known"),
        ("irregular", {"cells": ["gru"]}, "has one cell"),
        ("charlm", {"cells": ["gru", "lsmt"]}, "'lsmt' is not known"),
        ("charlm", {"cells": ["gru", "GRU"]}, "two that are named gru"),
        ("charlm", {"cells": []}, "empty"),
        ("charlm", {"cell": "gru"}, "list them in cells"),
        ("charlm", {"seeds": 0}, "seeds=0"),
        ("charlm", {"seed": 2**31 - 1}, "seed="),
        ("charlm", {"unit": 3}, "Did you mean 'units'"),
        ("charlm", {"metric": "bleu"}, "Choose one of 'bpc'"),
        ("charlm", {"validation": 0}, "no validation data"),
        ("charlm", {"cells": ["elman", "gru"], "cell_options": {"feedback": "direct"}}, "cell gru"),
        ("classify", {"cells": ["reservoir", "gru"], "ridge": 1.0}, "cell gru: ridge"),
        ("classify", {"cells": ["gru", "window"]}, "predict at each timestep"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(pretend, task, options, words):
    with pytest.raises(InputError, match=words):
        compare(task, topics(40) if task == "classify" else BOOK, **options, **QUIET)
    assert not pretend.runs and not Path("c").exists()


def test_a_mix_up_of_cell_and_cells_gets_one_line(capsys):
    assert main(["compare", "charlm", "--cell", "gru"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--cell should be --cells" in line


def test_scores_have_no_exponents(pretend, no_charts):
    pretend.score = lambda options: {"gru": 2e-5, "window": 42_440}[options["cell"]]
    text = str(compare("charlm", BOOK, cells="gru", seeds=2, **QUIET))
    assert "0.00002000 ± 0.00000000" in text and "42,440 ± 0" in text


def test_the_help_has_the_tasks_own_flags(capsys):
    for command, flag in (("compare", "--cells"), ("tune", "--trial-minutes")):
        with pytest.raises(SystemExit):
            main([command, "forecast", "--help"])
        shown = capsys.readouterr().out
        assert flag in shown and "--horizon" in shown and f"keras-seq {command} forecast" in shown


@pytest.mark.parametrize("task", ["classify", "handwriting", "irregular", "speech", "translate"])
def test_split_seed_alone_chooses_the_split(task):
    data = CASES[task].write(".")

    def split(**seeds):
        with keras_seq.tasks.get(task).start(test=0.2, **seeds) as run:
            return run.read(data).fingerprints

    assert split(seed=1) == split(seed=2, split_seed=1) != split(seed=2)


def test_real_runs_share_their_split_and_stand_beside_the_ngrams():
    case = CASES["classify"]
    data, options = case.write("."), case.options | QUIET | {"test": 0.2}
    found = compare("classify", data, cells=["elman"], seeds=2, seed=4, **options)
    first, second = (RunFolder(f"c/elman-seed{seed}").read() for seed in (4, 5))
    assert first.data == second.data and first.metrics != second.metrics
    row, scores = (
        found.table.loc["elman"],
        [x.metrics["val_network_accuracy"] for x in (first, second)],
    )
    assert row["val_network_accuracy"] == pytest.approx(np.mean(scores))
    assert found.table.loc["n-grams", "test_accuracy"] > 0.9
    assert keras_seq.load(found.best).predict(["a goal"]) == ["=sport"]
    with pytest.raises(InputError, match=r"holds runs.*c/elman-seed4, or the best"):
        keras_seq.export("c")
    with pytest.raises(InputError, match="SavedModel, which is the default format"):
        keras_seq.export(found.best, "litert")
    assert len(logged("c/cells/elman", "comparison/log10_gradient_by_lag")) > 4


BASELINES = {
    "charlm": ["window"],
    "classify": ["n-grams"],
    "forecast": ["last value", "ridge window", "seasonal naive"],
    "handwriting": ["window"],
    "irregular": ["last value"],
    "speech": ["window"],
    "tag": ["commonest tag"],
    "translate": ["window"],
}


@pytest.mark.slow
@pytest.mark.parametrize("task", BASELINES)
def test_every_task_is_compared_with_its_baseline(task):
    case, cells = CASES[task], None if task == "irregular" else ["reservoir"]
    table = compare(task, case.write("."), cells=cells, seeds=1, **case.options | QUIET).table
    assert sorted(table.index[table["baseline"]]) == BASELINES[task]
    assert table.iloc[:, 2].notna().all(), Path("c/table.md").read_text(encoding="utf-8")
    for cell in cells or ["gru-ode-bayes"]:
        assert (table.loc[cell, ["parameters", "training_seconds", "latency_ms"]] > 0).all()
        assert len(logged(f"c/cells/{cell}", "comparison/log10_gradient_by_lag")) > 2
