"""Another package's task: the example of docs/own-task.md, and the faults that one can have."""

import io
import json
import re
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.model_selection.tuning.sampler import _to_distribution
from keras_seq.model_selection.tuning.search_space import Dimension
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks import base
from keras_seq.tasks.base import registry
from tests.cases import EVERY_CASE, EXAMPLE
from tests.support import ROOT, python

CASE = EVERY_CASE["text_score"]


def install(folder, entry_points):
    """What pip leaves of a package with these entry points."""
    (info := Path(folder, "own-1.0.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    lines = (f"{name} = {value}\n" for name, value in entry_points.items())
    (info / "entry_points.txt").write_text(f"[{registry.ENTRY_POINT_GROUP}]\n{''.join(lines)}")


@pytest.fixture
def installed(monkeypatch):
    def add(**entry_points):
        install("site", entry_points)
        monkeypatch.syspath_prepend("site")
        monkeypatch.setattr(registry, "_tasks", {})
        registry._entry_points.cache_clear()

    yield add
    registry._entry_points.cache_clear()


def test_the_docs_show_the_whole_example():
    code = (EXAMPLE / "text_score.py").read_text(encoding="utf-8")
    assert len(code.splitlines()) < 150
    assert f"```python\n{code}```" in (ROOT / "docs/own-task.md").read_text(encoding="utf-8")


def test_an_entry_point_gives_the_commands():
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    install("site", project["entry-points"][registry.ENTRY_POINT_GROUP])
    shutil.copy(EXAMPLE / "text_score.py", "site")
    code = """
        import contextlib, sys
        sys.path.insert(0, "site")
        from keras_seq.cli import main

        with contextlib.suppress(SystemExit):
            main(["--help"])
        assert "tensorflow" not in sys.modules
        flags = ["--steps", "3", "--embedding-dim", "5", "--cell", "elman", "--out", "run"]
        assert main(["text_score", sys.argv[1], *flags]) == 0
        assert main(["export", "run", "--out", "again"]) == 0
        assert main(["evaluate", "run", sys.argv[1]]) == 0
    """
    printed = python(code, CASE.write("data"))
    assert re.search(r"text_score\s+Train a model that gives a text", printed)
    assert set(json.loads(printed.splitlines()[-1])) == {"r2", "mae"}
    assert RunFolder("run").read().options["embedding_dim"] == 5
    assert Path("again/saved_model.pb").exists() and Path("run/export/1/saved_model.pb").exists()


def test_compare_and_tune_rank_by_its_first_metric():
    data, options = CASE.write("data"), CASE.options | {"steps": 30}
    comparison = keras_seq.compare("text_score", data, cells=["elman", "gru"], seeds=1, **options)
    scores = list(comparison.table["val_r2"])
    assert len(set(scores)) == 2 and scores == sorted(scores, reverse=True)
    assert len(keras_seq.load(comparison.best).predict(["a", "bc"])) == 2
    tuning = keras_seq.tune("text_score", data, trials=2, **options)
    scores = list(tuning.table["val_r2"])
    assert len(set(scores)) == 2 and scores == sorted(scores, reverse=True)
    assert 'task = "text_score"' in tuning.recipe.read_text(encoding="utf-8")


def test_a_broken_task_is_named_and_stops_no_other(installed, capsys):
    installed(broken="no_such_module:Task", wrong="json:JSONDecoder", charlm="json:JSONDecoder")
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    printed = capsys.readouterr()
    assert "charlm" in printed.out and "no_such_module" in printed.err
    assert "not a subclass" in printed.err and "task charlm" not in printed.err
    assert main(["broken", "data"]) == 2 and "Mend or uninstall" in capsys.readouterr().err


def test_a_run_of_a_task_that_is_not_installed_imports_nothing():
    Path("run").mkdir()
    for name in ("this", "keras_seq.cli:main", ["charlm"]):
        RunFolder("run").write(Record(name, {}, {}))
        with pytest.raises(InputError, match=r"unknown task.*Install the package"):
            keras_seq.load("run")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"name": "charlm"}, "built-in"),
        ({"name": "serve"}, "cannot name a task"),
        ({"name": "../up"}, "cannot name a task"),
        ({"metrics": ()}, "lacks metrics"),
        ({"plan": base.Task.plan}, "lacks plan"),
    ],
)
def test_a_bad_class_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        keras_seq.tasks.register(type("Own", (type(CASE.instance),), changes))


def test_a_task_needs_no_export_view_or_predictions(monkeypatch, capsys):
    task = variant(monkeypatch, exporter=base.Task.exporter, view=base.Task.view)
    result = task.run(CASE.write("data"), out="run", **CASE.options)
    assert "val_r2" in result.metrics and not Path("run/export").exists()
    for command, words in ("export", "no export"), ("serve", "no view"), ("predict", "no predic"):
        assert main([command, "run"]) == 2 and words in capsys.readouterr().err


def variant(monkeypatch, **changes):
    monkeypatch.setattr(registry, "_tasks", dict(registry._tasks))
    keras_seq.tasks.register(type("Own", (type(CASE.instance),), {"name": "own", **changes}))
    return keras_seq.tasks.get("own")


@dataclass(frozen=True, kw_only=True)
class ListOptions(CASE.instance.options):
    ignore: list[str] | None = None
    width: "int" = 3  # as under `from __future__ import annotations`


def test_an_option_s_type_gives_its_flag_and_its_stored_value(monkeypatch):
    given = []
    variant(monkeypatch, options=ListOptions, run=lambda _, data, **options: given.append(options))
    assert main(["own", "data", "--ignore", "a", "b", "--width", "7"]) == 0
    assert given == [{"ignore": ["a", "b"], "width": 7}]
    assert ListOptions(**given[0]).stored()["ignore"] == ["a", "b"]


def test_a_recipe_with_a_placeholder_does_not_run(capsys):
    Path("a.toml").write_text("task = 'text_score'\nencoding = '<encoding was given from memory>'")
    assert main(["recipe", "a.toml"]) == 2 and "Put the real value" in capsys.readouterr().err


def test_predictions_read_a_file_or_a_pipe(monkeypatch, capsys):
    def predictions(task, predictor, source, encoding):
        return base.Predictions(("line", "text"), base.file_lines(source.single(), encoding))

    variant(monkeypatch, predictions=predictions)
    Path("run").mkdir()
    RunFolder("run").write(Record("own", {}, {}))
    Path("a.txt").write_text("=x\n")
    monkeypatch.setattr(keras_seq, "load", lambda *_, **__: None)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"=x\n")))
    assert main(["predict", "run", "a.txt"]) == main(["predict", "run"]) == 0
    assert capsys.readouterr().out == "line,text\n1,'=x\n" * 2


def test_targets_for_each_timestep_are_asked_for():
    data = [np.ones((3, 2)), np.ones((5, 2))], [np.arange(3), np.arange(5)]
    with pytest.raises(InputError, match="per_timestep=True"):
        base.Sequences.from_data(data)
    batch, _ = base.ShuffledBatches(base.Sequences.from_data(data, per_timestep=True), 2, 0).batch(
        0
    )
    assert sorted(batch.weights.sum(axis=1)) == [3, 5] and batch.targets.shape == (2, 5)


@pytest.mark.parametrize(
    ("values", "default"), [(base.Between(0, 0.3), 0.1), (base.Between(0, 2), 0)]
)
def test_a_range_may_start_at_a_whole_zero(values, default):
    allowed = _to_distribution(Dimension(values, default))
    assert (allowed.low, allowed.high) == (0, values.high)


def test_an_author_s_mistakes_are_named(monkeypatch):
    with pytest.raises(InputError, match="val_r2"):
        base.Baseline({"r2": 0.0})
    with pytest.raises(InputError, match="with_preset"):
        CASE.instance.options().make_cells()
    with pytest.raises(InputError, match=r"base\.Metric"):
        variant(monkeypatch, metrics=("r2",))
    variant(monkeypatch, search_space=lambda *_: {"depth": base.Around(2)})
    with pytest.raises(InputError, match="'depth', which is no option"):
        keras_seq.tune("own", "absent", trials=2)
