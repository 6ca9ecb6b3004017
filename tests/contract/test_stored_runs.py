"""What an earlier keras_seq stored opens, predicts the same and resumes."""

import json
import re
import shutil
from pathlib import Path

import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.runs.folder import FORMAT
from tests.cases import assert_agree
from tests.contract import stored
from tests.support import contents


def copied(name):
    """Into the working directory. Returns its predictions."""
    shutil.copytree(stored.FOLDER / name, ".", dirs_exist_ok=True)
    return json.loads(Path("predictions.json").read_text(encoding="utf-8"))


def test_each_task_has_one():
    assert set(stored.OPTIONS) >= set(keras_seq.tasks.BUILT_IN)


@pytest.mark.parametrize("name", stored.OPTIONS)
def test_it_opens_and_predicts_the_same(name):
    assert_agree(stored.predictions(name, stored.opened(name)), copied(name)["stored"])


@pytest.mark.parametrize("name", stored.OPTIONS)
def test_it_resumes_as_it_did_then(name, monkeypatch):
    from keras_seq.training.loop import Loop

    expected, taken, step = copied(name)["resumed"], [], Loop._step
    monkeypatch.setattr(Loop, "_step", lambda *x: taken.append(x[0].step) or step(*x))
    assert_agree(stored.predictions(name, stored.train(name, resume=True).model), expected, 1e-3)
    assert len(taken) == stored.STEPS_LEFT


def from_the_future(name):
    """Copies the run with a newer format. Returns the words that must refuse it."""
    copied(name)
    record = json.loads(Path("run/run.json").read_text(encoding="utf-8"))
    Path("run/run.json").write_text(json.dumps(record | {"format": FORMAT + 1, "new": 1}))
    return f"run has format {FORMAT + 1}.*Upgrade keras_seq"


@pytest.mark.parametrize("name", stored.OPTIONS)
def test_a_newer_format_is_refused_by_name(name):
    words, before = from_the_future(name), contents(".")
    with pytest.raises(keras_seq.InputError, match=words):
        keras_seq.load("run")
    for reuse in ("resume", "overwrite"):
        with pytest.raises(keras_seq.InputError, match=words):
            stored.run(name, **{reuse: True})
    assert contents(".") == before


@pytest.mark.parametrize(
    "command",
    [
        *("generate run", "predict run", "evaluate run data", "serve run --port 0", "export run"),
        "charlm data --out run --resume",
    ],
)
def test_each_command_refuses_a_newer_format_by_name(command, capsys):
    words, before = from_the_future("charlm"), contents(".")
    assert main(command.split()) == 2 and re.search(words, capsys.readouterr().err)
    assert contents(".") == before
