"""What `init` does in every task. Most of it is shown on the example of docs/own-task.md."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_seq
from keras_seq import InputError
from keras_seq.runs import seen
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks import base
from keras_seq.tasks.base.options import NOT_STORED
from tests.cases import CHANGES, EVERY_CASE, assert_agree
from tests.contract import stored
from tests.contract.test_task_conformance import keep_what_a_kill_would_leave
from tests.support import keep_ngram_weights

CASE = EVERY_CASE["text_score"]
TASK = CASE.instance


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    options = {"cell": "jordan", "cell_options": {"decay": 0.2}, "embedding_dim": 5, "steps": 40}
    return CASE.train(CASE.write(folder), out=folder / "run", **options)


def train(data, task=TASK, **options):
    with task.start(verbose=False, **options) as run:
        plan = run.plan(run.read(data))
        return plan, run.train(plan, previews=False)


def write_record(path, task="text_score", **options):
    Path(path).mkdir()
    RunFolder(path).write(Record(task, options, {}))


def test_a_run_that_cannot_be_continued_is_refused_before_the_data_is_read(earlier):
    write_record("other", "charlm")
    write_record("ridge", readout="ridge")
    for words, options in (
        ("init: absent is not a run", {"init": "absent"}),
        ("such as result.path", {"init": earlier}),
        ("a run of charlm. Give a run of text_score", {"init": "other"}),
        ("another folder", {"init": "other", "out": "./other", "overwrite": True}),
        ("ridge readout.*together", {"init": "ridge"}),
        ("embedding_dim=5, so it cannot be 16. Leave", {"init": earlier.path, "embedding_dim": 16}),
        ("Leave cell_options out", {"init": earlier.path, "cell_options": {"decay": 0.3}}),
    ):
        with pytest.raises(InputError, match=words):
            TASK.run("absent.tsv", **options)
    assert not Path("saved_models").exists()


def test_it_takes_the_architecture_and_a_lower_learning_rate(earlier):
    with TASK.start(init=earlier.path, cell="JORDAN", units=None) as run:
        plan = run.plan(run.read(CASE.write("data", seed=1)))
    options = plan.options
    assert (options.units, options.embedding_dim, options.cell_options) == (8, 5, {"decay": 0.2})
    assert options.learning_rate == 0.003
    np.testing.assert_equal(plan.job.model.get_weights(), earlier.model.keras_model.get_weights())


def test_an_own_cell_is_asked_for():
    write_record("own", cell=NOT_STORED, units=4)
    with TASK.start(init="own") as run, pytest.raises(InputError, match="same cell again"):
        run.options.make_cells()
    with TASK.start(init="own", cell=keras_seq.cells.GRUCell) as run:
        assert run.options.make_cells()[0].units == 4


def test_training_that_does_harm_leaves_the_earlier_weights(earlier):
    plan, outcome = train(CASE.write("data", seed=1), init=earlier.path, steps=3, learning_rate=50)
    assert outcome.best_step == 0
    np.testing.assert_equal(plan.job.model.get_weights(), earlier.model.keras_model.get_weights())


def test_it_resumes_without_the_earlier_run(earlier, monkeypatch):
    shutil.copytree(earlier.path, "earlier")
    data = CASE.write("data", seed=1)
    keep_what_a_kill_would_leave(monkeypatch, "run", "killed")
    whole, outcome = train(data, init="earlier", steps=10, out="run")
    shutil.rmtree("earlier")
    resumed, _ = train(data, init="earlier", out="killed", resume=True)
    assert outcome.best_step == 10
    np.testing.assert_equal(resumed.job.model.get_weights(), whole.job.model.get_weights())


@pytest.mark.slow
def test_compare_ranks_it_among_new_models_and_tune_keeps_its_size(earlier):
    data, options = CASE.write("data", seed=1), {"init": earlier.path, "steps": 3, "verbose": False}
    comparison = keras_seq.compare("text_score", data, cells=["gru"], seeds=1, **options)
    assert list(comparison.table.index) == ["fine-tuned", "gru"]
    tuning = keras_seq.tune("text_score", data, trials=2, **options)
    assert "learning_rate" in tuning.table and not {"units", "layers"} & set(tuning.table)
    assert tuning.table["val_r2"].notna().all()
    with pytest.raises(InputError, match="Leave cells or init out"):
        keras_seq.tune("text_score", data, trials=2, cells=["gru"], **options)
    with pytest.raises(InputError, match="inside out"):
        keras_seq.compare("text_score", data, init=comparison.best, out=comparison.path)


def open_stored(name):
    """Copies a run of an earlier keras_seq to "earlier", and returns its case."""
    case = EVERY_CASE[stored.task_of(name)]
    if not hasattr(case.instance.options, "init"):
        pytest.skip("it has no init")
    shutil.copytree(stored.FOLDER / name / "run", "earlier")
    return case


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(stored.OPTIONS.keys() - {"custom"}))
def test_a_tiny_step_from_a_stored_run_changes_no_answer(name, monkeypatch):
    keep_ngram_weights(monkeypatch)
    task, (data,) = open_stored(name).instance, (stored.FOLDER / name / "data").glob("*.*")
    uncalibrated = {"validation": 0} if task.name in ("classify", "signals") else {}
    monkeypatch.setattr("keras_seq.tasks.signals.ridge.ReservoirLearner.run_step", lambda _: None)
    plan, _ = train(str(data), task, init="earlier", steps=1, learning_rate=1e-9, **uncalibrated)
    before, after = stored.opened(name), plan.evaluator.predictor
    if name == "handwriting-text":  # `init` does not take over its list of words
        before.transcriber.decoder = after.transcriber.decoder
    assert_agree(stored.predictions(name, after), stored.predictions(name, before), 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(stored.OPTIONS.keys() & EVERY_CASE.keys()))
def test_each_task_resumes_to_the_same_weights_without_the_earlier_run(name, monkeypatch):
    case = open_stored(name)
    data = CHANGES[name].write(case, "more") if name in CHANGES else case.write("more", 8, seed=1)
    keep_what_a_kill_would_leave(monkeypatch, "run", "killed")
    whole, _ = train(data, case.instance, init="earlier", steps=25, out="run")
    shutil.rmtree("earlier")
    resumed, _ = train(data, case.instance, out="killed", resume=True)
    np.testing.assert_equal(resumed.job.model.get_weights(), whole.job.model.get_weights())


def test_weights_are_copied_into_longer_axes():
    old, new = keras.layers.Dense(2), keras.layers.Dense(3, bias_initializer="ones")
    old.build((None, 4)), new.build((None, 4))
    fresh = new.kernel.numpy()
    base.copy_weights(old, new, skip=[new.bias])
    np.testing.assert_equal(new.kernel.numpy(), np.c_[old.kernel.numpy(), fresh[:, 2]])
    assert new.bias.numpy().tolist() == [1, 1, 1]
    with pytest.raises(InputError, match=r"kernel has the shape \(4, 3\)"):
        base.copy_weights(new, old)


@pytest.mark.parametrize(
    "name", ["text_score", "classify", "tag", "translate", "handwriting", "speech"]
)
def test_what_an_earlier_run_has_seen_is_not_held_out(name):
    case = EVERY_CASE[name]
    data = case.write("data", 3)

    def read(**options):
        with case.instance.start(validation=0.4, **options) as run:
            return run.read(data).keys

    plain = read()
    old = plain["val"][::2]
    RunFolder("earlier").start(Record(name, {}, {}))
    seen.save_filters(RunFolder("earlier").seen, [seen.make_filter([*old, *range(10_000)])])
    keys = read(init="earlier")
    assert keys["val"] and set(keys["val"]) <= set(plain["val"]) - set(old)
    assert len(keys["train"] + keys["val"]) == len(plain["train"] + plain["val"])
    seen.save_filters(RunFolder("earlier").seen, [seen.make_filter(plain["val"])])
    with pytest.warns(UserWarning, match="seen all the held-out"):
        assert read(init="earlier") == plain


def test_a_run_remembers_its_examples_and_those_before_it(earlier):
    plan, _ = train(CASE.write("data", seed=1), init=earlier.path, steps=1, out="run")
    first, second = seen.load_filters(RunFolder("run").seen)
    np.testing.assert_equal([first], seen.load_filters(RunFolder(earlier.path).seen))
    keys = plan.evaluator.data.keys
    assert seen.find_seen([second], keys["train"] + keys["val"]).all()
    assert 0.04 < seen.find_seen([second], range(10_000)).mean() < 0.07
