"""Kills, disks and damage, briefly. `benchmarks/faults_{kills,disk}.py` go on for longer."""

import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import keras_seq
from keras_seq.data.io.storage import report_write_errors
from keras_seq.runs.folder import RunFolder
from tests.cases import CASES
from tests.faults.disks import outlasts, refusals_of_damage
from tests.faults.kills import survives
from tests.support import contents

GLOVE = CASES["glove"]  # the quickest to start


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    GLOVE.run(data := GLOVE.write(folder), out=folder / "run")
    return data, folder / "run"


@pytest.fixture
def data(stored):
    """And a copy of its run, in `run`."""
    shutil.copytree(stored[1], "run")
    return stored[0]


@contextmanager
def files_below(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_killed_while_it_saves_resumes_to_the_same_weights(tmp_path):
    assert survives("glove", tmp_path, ["checkpoint", "export"], steps=400).total() == 2


@pytest.mark.parametrize("size", [100, 2000, 6000])
def test_a_disk_that_takes_no_more_is_named_and_the_run_goes_on_later(size, data):
    assert "File too large" in outlasts(GLOVE, data, "run", 80, files_below(size))
    GLOVE.run(data, out="run", resume=True, steps=80)
    assert RunFolder("run").read().training["steps"] == 80


def test_tensorflows_word_for_a_full_disk_is_not_taken_for_memory(data, monkeypatch, tf):
    def full(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "logs/events; No space left on device")

    monkeypatch.setattr("keras_seq.training.summary_writer.SummaryWriter.scalars", full)
    with pytest.raises(keras_seq.InputError, match="Cannot write run: No space left"):
        GLOVE.run(data, out="run", resume=True, steps=80)
    with pytest.raises(KeyError), report_write_errors(Path("run")):
        raise KeyError("no fault of the disk")


def test_a_folder_that_may_not_be_written_is_refused_and_still_opens(data):
    before, user = contents("run"), os.getuid()
    Path().chmod(0o755)
    Path("run").chmod(0o555)
    os.setresuid(user or 65534, user or 65534, user)  # root may write anywhere
    try:
        for options in ({"out": "run", "resume": True}, {"out": "run/inside"}):
            with pytest.raises(keras_seq.InputError, match=r"(?i)may write to|Permission denied"):
                GLOVE.run(data, **options)
    finally:
        os.setresuid(user, user, user)
    assert GLOVE.predict(keras_seq.load("run")) and contents("run") == before
    Path("run").chmod(0o755)


def test_a_damaged_model_or_checkpoint_is_refused_or_reads_as_it_was(stored, tmp_path):
    assert refusals_of_damage(stored[1], tmp_path, trials=60) > 80


def test_a_resume_writes_a_damaged_model_again(data):
    expected = GLOVE.predict(keras_seq.load("run"))
    Path("run/model.keras").write_bytes(b"PK")
    GLOVE.run(data, out="run", resume=True)
    assert GLOVE.predict(keras_seq.load("run")) == expected


def test_a_second_run_on_a_folder_is_refused_before_it_reads_its_data(data):
    with RunFolder("run").locked(), pytest.raises(keras_seq.InputError, match="Another run is"):
        GLOVE.run("absent.txt", out="run", resume=True)


def test_a_resume_does_not_undo_a_run_that_ended_while_it_started(data):
    with GLOVE.start(out="new", resume=True) as run:
        splits = run.read(data)
        GLOVE.train(data, out="new", steps=60)
        with pytest.raises(keras_seq.InputError, match="Another run has just written"):
            run.train(run.plan(splits))
    assert RunFolder("new").read().training["steps"] == 60
