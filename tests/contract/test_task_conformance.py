"""What every registered task must do, the example of docs/own-task.md included.

Each task is trained once with each cell that is listed here, and all the checks share that run.
"""

import io
import json
import math
import pickle
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.cli.flags import option_flags
from keras_seq.runs.folder import FORMAT, RunFolder
from keras_seq.tasks.base.splits import PART_NAMES
from tests.bare import asked
from tests.cases import CHANGES, EVERY_CASE, Case, assert_agree, word_pairs
from tests.contract import surface
from tests.serving.support import serving
from tests.support import keep_ngram_weights, logged, no_previews, tags

# Each task and each recurrent cell is here at least once. The other pairs are marked slow.
USUAL_CELLS = {
    "charlm": ["elman"],
    "classify": ["jordan", "reservoir"],
    "forecast": ["lstm"],
    "handwriting": ["jordan"],
    "signals": ["gru"],
    "speech": ["elman"],
    "tag": ["jordan"],
    "text_score": ["gru"],
    "translate": ["elman"],
}
OPTIONS = {
    "charlm": {"units": 48, "steps": 100},
    "classify": {"units": 32, "dim": 20, "batch_size": 16, "steps": 120},
    "glove": {"steps": 200},
    "handwriting": {"units": 32, "steps": 60},
    "irregular": {"steps": 40},
    "signals": {"units": 16, "steps": 60},
    "speech": {"units": 32, "steps": 60},
    "tag": {"units": 48, "dim": 24, "steps": 160, "dropout": 0.1},
    "text_score": {"units": 32, "steps": 150},
    # With these, a step depends on more than the weights and the batch, which a resume could lose.
    "forecast": {"truncation": (4, 6)},
    "translate": {"scheduled_sampling": 0.5, "units": 32, "steps": 80},
}
# A model that has learned nothing from its inputs fails each of these.
HAS_LEARNED = {
    "charlm": lambda x: x["test_loss"] < 1.0,  # the characters' frequencies alone give 2.9
    "classify": lambda x: x["test_network_accuracy"] > 0.7,  # of three classes
    "forecast": lambda x: x["test_mse"] < x["test_last_value_mse"] * 0.7,
    "glove": lambda x: x["test_spearman"] > 0.5,
    "handwriting": lambda x: x["test_accuracy"] > 0.9,
    "irregular": lambda x: x["test_mse"] < 15,  # the mean of all series gives about 30
    "signals": lambda x: x.get("test_network_accuracy", x["test_accuracy"]) > 0.8,  # of three
    "speech": lambda x: x["test_accuracy"] > 0.7,  # of three classes
    "tag": lambda x: x["test_span_f1"] > 0.9 > x["test_baseline_span_f1"] + 0.2,
    "text_score": lambda x: x["test_r2"] > 0.5,
    "translate": lambda x: x["test_teacher_forced_loss"] < 1.7,  # the words' frequencies give 1.9
}
RECORD = {"format", "task", "status", "options", "data", "metrics", "training", "versions"}
RECORD |= {"overlap"}
# What TensorBoard may hold by default. None of these shows an example of the data.
SUMMARIES = {"loss", "train", "metrics", "weights", "weight_gradient_norm", "options", "_hparams_"}
SUMMARIES |= {"report", "confusion", "error_by_step", "exposure", "neighbours"}
FILES = {"run.json", "model.keras", "checkpoints", "logs", "export"}
STEPS_LEFT = 3  # when a run is killed

each_case = pytest.mark.parametrize("case", EVERY_CASE.values(), ids=EVERY_CASE)


def test_every_registered_task_is_checked():
    assert set(keras_seq.tasks.names()) == set(EVERY_CASE) == set(HAS_LEARNED)


@each_case
def test_each_option_has_a_flag_with_help(case):
    flags = option_flags(case.instance.options)
    assert not [name for name, (flag, _) in flags.items() if len(flag.help) < 10]


@each_case
def test_no_option_is_offered_only_to_be_refused(case):
    valid = {"truncation": 4, "ridge": 0.1, "split_seed": 1, "dropout": 0.1, "patience": 2}
    offered = {field.name for field in fields(case.instance.options)}
    for name in offered & valid.keys():
        assert getattr(case.instance.options.from_dict({name: valid[name]}), name) == valid[name]


@each_case
def test_reading_and_planning_write_nothing_and_the_seed_fixes_the_first_weights(case):
    source = case.write("data")

    def first_weights(seed):
        with case.start(seed=seed, out="run") as run:
            plan = run.plan(run.read(source))
            if case.task == "glove":  # its optimiser draws them
                plan.job.learner().sync_model_weights()
            with pytest.raises(keras_seq.InputError, match="Call train first"):
                run.evaluate(plan)
            return np.concatenate([x.ravel() for x in plan.job.model.get_weights()])

    first, other, again = map(first_weights, (0, 1, 0))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not Path("run").exists()


@dataclass
class Finished:
    case: Case
    cell: str | None
    source: str
    scoring: list[str]  # the arguments of `keras-seq evaluate` that score the test data
    options: dict
    result: keras_seq.Result
    printed: tuple[str, str]
    folder: Path  # holds "run", which was written as "first", and "killed"
    loaded: Any


def each_run():
    for task, case in EVERY_CASE.items():
        for cell in case.cells:
            marks = [] if cell in USUAL_CELLS.get(task, [None]) else [pytest.mark.slow]
            yield pytest.param((case, cell), id=f"{task}-{cell}" if cell else task, marks=marks)


def keep_what_a_kill_would_leave(patch, run, copy):
    from keras_seq.training.loop import Loop

    step = Loop._step

    def copying(loop, *rest):
        is_due = loop.step == max(0, loop._job.schedule.steps - STEPS_LEFT)
        if is_due and not Path(copy).exists():  # a refit counts its steps anew
            if loop.step:  # a readout that is solved for may take only one
                loop._save_checkpoint()
            shutil.copytree(run, copy)
        return step(loop, *rest)

    patch.setattr(Loop, "_step", copying)


def held_out(case, source, folder):
    """The option `test`, and the arguments of `keras-seq evaluate` that score the same."""
    if case.task == "forecast":  # its test rows follow the others
        return 0.2, [source, "--last", "0.2"]
    more = word_pairs(folder) if case.task == "glove" else case.write(folder, 0.5, seed=1)
    return more, [more]


@pytest.fixture(scope="module", params=list(each_run()))
def finished(request, tmp_path_factory):
    (case, cell), folder = request.param, tmp_path_factory.mktemp("finished")
    source = case.write(folder / "data")
    test, scoring = held_out(case, source, folder / "held")
    options = OPTIONS[case.task] | ({"cell": cell} if cell else {}) | {"test": test, "seed": 5}
    if case.task == "glove":  # it has no validation data by default
        options["validation"] = test
    out, err = io.StringIO(), io.StringIO()
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        no_previews(patch)
        keep_what_a_kill_would_leave(patch, "first", "killed")
        with redirect_stdout(out), redirect_stderr(err):
            result = case.run(source, out="first", verbose=True, **options)
    loaded = keras_seq.load((folder / "first").rename(folder / "run"))
    printed = out.getvalue(), err.getvalue()
    return Finished(case, cell, source, scoring, options, result, printed, folder, loaded)


def test_it_learns(finished):
    metrics = finished.result.metrics
    assert all(isinstance(x, float) and math.isfinite(x) for x in metrics.values())
    assert HAS_LEARNED[finished.case.task](metrics), metrics


def test_the_folder_holds_the_run(finished):
    case, result, run = finished.case, finished.result, finished.folder / "run"
    assert result.path == Path("first")
    assert {path.name for path in run.iterdir()} - {".lock"} == FILES
    record = json.loads((run / "run.json").read_text(encoding="utf-8"))
    assert set(record) == RECORD and record["metrics"] == result.metrics
    assert (record["format"], record["task"], record["status"]) == (FORMAT, case.task, "finished")
    assert (record["options"].get("cell"), record["options"]["seed"]) == (finished.cell, 5)
    assert not {"out", "verbose", "device"} & set(record["options"]) and "train" in record["data"]
    curves = {name.removeprefix("test_").removeprefix("val_") for name in result.metrics}
    assert {"options"} < {tag.partition("/")[0] for tag in tags(run)} <= SUMMARIES | curves
    parts = "val", "test"
    assert set(result.metrics) >= {f"{part}_{name}" for part in parts for name in case.metrics}


def test_tensorboard_has_a_curve_of_the_task_s_own_metric(finished):
    logs = finished.folder / "run/logs/validation"
    own = {metric.name for metric in finished.case.instance.metrics} - {"loss"}
    assert own & tags(logs)
    for name in own & tags(logs):
        curve = logged(logs, name)
        assert np.isfinite(curve).all() and len(curve) >= max(1, len(logged(logs, "loss")))


def start_from(finished):
    """A run with `init`, and with no option that it should take from the earlier run."""
    task, earlier = finished.case.instance, finished.folder / "run"
    if not hasattr(task.options, "init"):
        pytest.skip("it has no init")
    if RunFolder(earlier).read().options.get("readout") == "ridge":
        pytest.skip("a ridge readout cannot be fine-tuned")
    return task.start(init=earlier, seed=5, verbose=False)


def test_init_starts_with_the_earlier_model_s_answers(finished, monkeypatch):
    keep_ngram_weights(monkeypatch)
    with start_from(finished) as run:
        plan = run.plan(run.read(finished.source))
        found = finished.case.predict(plan.evaluator.predictor)
    assert_agree(found, finished.case.predict(finished.result.model))


def test_init_adds_what_is_new_and_keeps_the_old(finished):
    if (change := CHANGES.get(finished.case.task)) is None:
        pytest.skip("it has no vocabulary")
    with start_from(finished) as run:
        plan = run.plan(run.read(change.write(finished.case, "more")))
    before, after = (set(change.known(x)) for x in (finished.loaded, plan.evaluator.predictor))
    assert before < after and change.added in after - before


def test_the_terminal_gets_a_plain_summary(finished):
    out, err = finished.printed
    assert not out and "Run: first\n" in err
    assert not [word for word in err.split() if "e+0" in word or "e-0" in word]
    summary = err[err.index("Finished at step") :].splitlines()
    assert PART_NAMES["test"] in summary[1] and len(summary) < 12
    assert max(map(len, summary)) < 100


def test_the_loaded_model_and_the_export_answer_as_the_run_s_own(finished):
    case, export = finished.case, finished.folder / "run/export/1"
    expected = case.predict(finished.result.model)
    assert type(finished.loaded) is type(finished.result.model)
    assert_agree(case.predict(finished.loaded), expected, 1e-6)
    assert_agree(asked(export, case.requests), expected)
    if case.task in keras_seq.tasks.BUILT_IN:
        surface.check(surface.of_export(case.task, export), f"SavedModel {case.task} ")


def test_the_command_scores_the_test_data_as_the_run_did(finished, monkeypatch, capsys):
    monkeypatch.setattr(keras_seq, "load", lambda _, device: finished.result.model)  # is traced
    assert main(["evaluate", str(finished.folder / "run"), *finished.scoring]) == 0
    scores = json.loads(capsys.readouterr().out)
    for name in finished.case.metrics - {"mase"}:  # whose unit is from the rows that are not scored
        assert scores[name] == pytest.approx(finished.result.metrics[f"test_{name}"], rel=1e-5)


def test_each_route_answers_its_own_example(finished):
    with serving(finished.case.task, finished.result.model) as client:
        paths = client.get("/openapi.json").json()["paths"]
        routes = {path: methods["post"] for path, methods in paths.items() if "post" in methods}
        assert routes and client.get("/").status == 200
        for path, route in routes.items():
            example = route["requestBody"]["content"]["application/json"]["examples"]["example"]
            assert client.send("POST", path, json.dumps(example["value"])).status == 200
            assert client.send("POST", path, "[]").status == 422


def test_it_tells_model_selection_what_that_needs(finished):
    task, metrics = finished.case.instance, finished.result.metrics
    given = finished.case.options | finished.options
    options = task.options.from_dict(given)
    data = task.read(finished.source, options)
    ranking = task.metrics_for(data, options)
    assert ranking and all(f"val_{metric.name}" in metrics for metric in ranking)
    assert task.search_space(finished.source, options).keys() <= vars(options).keys()
    for baseline in task.baselines(data, options, metrics).values():
        assert f"val_{ranking[0].name}" in baseline.metrics
    if probe := task.latency_probe(data):
        assert pickle.loads(pickle.dumps(probe.predict))(finished.result.model) is not None


def test_a_killed_run_resumes_to_the_same_weights(finished, capsys):
    task = finished.case.instance
    with task.start(out=finished.folder / "killed", resume=True, verbose=False) as run:
        plan = run.plan(run.read(finished.source))
        assert run.train(plan, previews=False).ending == "finished"
    assert capsys.readouterr() == ("", "")
    assert json.loads((finished.folder / "killed/run.json").read_bytes())["status"] == "finished"
    np.testing.assert_equal(plan.job.model.get_weights(), finished.loaded.keras_model.get_weights())
