"""Every task with every cell that applies: train, load, predict, evaluate, resume and export."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.tasks.running import Run
from tests.bare import asked
from tests.cases import CASES, assert_agree, word_pairs
from tests.contract import surface
from tests.support import no_closer_looks, tags, train_only

USUAL = dict.fromkeys(("charlm", "classify", "handwriting"), ("elman", "jordan", "reservoir"))
USUAL |= {"forecast": ("lstm",), "translate": ("elman",), "speech": ("elman",)}
OPTIONS = {
    "charlm": {"units": 48, "steps": 100},
    "classify": {"units": 32, "dim": 20, "batch_size": 16, "steps": 120},
    "handwriting": {"units": 32, "steps": 60},
    # With these, a step depends on more than the weights and the batch, which a resume could lose.
    "forecast": {"truncation": (4, 6)},
    "translate": {"scheduled_sampling": 0.5, "steps": 4},
}
LEARNED = {
    "charlm": lambda x: x["test_loss"] < 1.0,  # the characters' frequencies alone give 2.9
    "classify": lambda x: x["test_network_accuracy"] > 0.7,  # of three classes
    "handwriting": lambda x: x["test_accuracy"] > 0.9,
}
RECORD = {"format", "task", "status", "options", "data", "metrics", "training", "versions"}
RECORD |= {"overlap"}
# What TensorBoard may hold by default. None of these shows an example of the data.
SUMMARIES = {"loss", "train", "metrics", "weights", "weight_gradient_norm", "options", "_hparams_"}
SUMMARIES |= {"report", "confusion", "error_by_step", "exposure", "greedy_bleu", "neighbours"}
PIECES = {"run.json", "model.keras", "checkpoints", "logs", "export"}
BREAK = 2  # steps


def matrix():
    for task, case in CASES.items():
        for cell in case.cells:
            marks = [pytest.mark.slow] * (cell not in USUAL.get(task, [None]))
            yield pytest.param(case, cell, id=f"{task}-{cell}" if cell else task, marks=marks)


def keep_what_a_kill_would_leave(patch, run, copy):
    from keras_seq.training.loop import Loop

    step = Loop._step

    def copying(loop, *rest):
        if loop.step == BREAK:
            loop._save_checkpoint()
        if loop.step <= BREAK:  # a readout that is solved for may need fewer steps
            shutil.copytree(run, copy, dirs_exist_ok=True)
        return step(loop, *rest)

    patch.setattr(Loop, "_step", copying)


def held_out(case, data):
    """The option `test`, and the arguments of `keras-seq evaluate` that score the same."""
    if case.task == "forecast":  # its test steps follow the others
        return 0.2, [data, "--last", "0.2"]
    more = word_pairs("held") if case.task == "glove" else case.write("held", 0.5, seed=1)
    return more, [more]


def check_folder(case, cell, result):
    assert result.path == Path("run")
    assert {path.name for path in result.path.iterdir()} - {".lock"} == PIECES
    record = json.loads(Path("run/run.json").read_text(encoding="utf-8"))
    assert set(record) == RECORD and record["metrics"] == result.metrics
    assert (record["format"], record["task"], record["status"]) == (2, case.task, "finished")
    assert (record["options"].get("cell"), record["options"]["seed"]) == (cell, 5)
    assert not {"out", "verbose", "device"} & set(record["options"]) and "train" in record["data"]
    assert {"options"} < {tag.partition("/")[0] for tag in tags("run")} <= SUMMARIES
    parts = ["test"] if case.task == "glove" else ["val", "test"]
    assert set(result.metrics) >= {f"{part}_{name}" for part in parts for name in case.metrics}
    assert all(isinstance(x, float) and math.isfinite(x) for x in result.metrics.values())


@pytest.mark.parametrize(("case", "cell"), list(matrix()))
def test_a_task_trains_loads_scores_exports_and_resumes(case, cell, monkeypatch, capsys):
    data = case.write("data")
    test, scoring = held_out(case, data)
    options = OPTIONS.get(case.task, {}) | ({"cell": cell} if cell else {})
    with monkeypatch.context() as patch:
        no_closer_looks(patch)
        keep_what_a_kill_would_leave(patch, "run", "broken")
        result = case.run(data, test=test, seed=5, out="run", verbose=True, **options)
    printed = capsys.readouterr()
    assert not printed.out and "Run: run\n" in printed.err
    check_folder(case, cell, result)
    assert LEARNED.get(case.task, bool)(result.metrics), str(result.metrics)

    shutil.move("run", "moved")
    model, expected = keras_seq.load("moved"), case.predict(result.model)
    assert type(model) is type(result.model)
    assert_agree(case.predict(model), expected, 1e-6)
    assert_agree(asked("moved/export/1", case.requests), expected)
    surface.check(surface.of_export(case.task, "moved/export/1"), f"SavedModel {case.task} ")

    with monkeypatch.context() as patch:
        patch.setattr(keras_seq, "load", lambda _, device: model)  # which has been traced
        assert main(["evaluate", "moved", *scoring]) == 0
    scores = json.loads(capsys.readouterr().out)
    for name in case.metrics - {"mase"}:  # whose unit is from the steps that are not scored
        assert scores[name] == pytest.approx(result.metrics[f"test_{name}"], rel=1e-5)

    train_only(monkeypatch)
    monkeypatch.setattr(Run, "execute", without_scores())
    task = getattr(keras_seq.tasks, case.task)
    resumed = task.run(data, out="broken", resume=True, verbose=False)
    assert capsys.readouterr() == ("", "")
    np.testing.assert_equal(*(x.keras_model.get_weights() for x in (resumed.model, model)))


def without_scores():
    """The same weights give the same scores and pictures, which take as long as the training."""
    execute = Run.execute
    return lambda run, plan: execute(run, replace(plan, held_out={}, report=lambda *_: ""))
