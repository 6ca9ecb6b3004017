import os
import signal
import subprocess
import sys
import time
import types
from contextlib import closing
from pathlib import Path

import pytest

from keras_seq import InputError
from keras_seq.model_selection import worker_pool
from keras_seq.model_selection.comparison import compare
from keras_seq.model_selection.experiment import Experiment
from keras_seq.model_selection.trial import OutOfTime, Trial
from keras_seq.model_selection.trial_result import TrialResult
from keras_seq.runs.folder import RunFolder
from tests.model_selection.toy_task import LastSign
from tests.support import QUICK_COMPILING, environment

ENDLESS = 10**9


@pytest.fixture
def experiment(toy_data):
    return Experiment("last_sign", toy_data, {})


@pytest.fixture
def pool(experiment, monkeypatch):
    """Its own process has had its share of trials."""
    monkeypatch.setattr(worker_pool, "TRIALS_PER_PROCESS", 100)
    with closing(worker_pool.WorkerPool(experiment)) as pool:
        pool._count = 100
        yield pool


def trial(out, **options):
    options |= {"out": out, "optimizer": "adamw"}
    return Trial(options, LastSign.metrics[0], in_comparison=True)


def readers():
    """The id of the process that made each reading of the data."""
    return list(map(int, Path("reads.txt").read_text().split()))


def ignore(spent):
    pass


def test_a_worker_reads_once_gives_the_same_result_and_saves_its_run_on_ctrl_c(pool, experiment):
    progress = []
    there, here = pool.run(trial("there"), progress.append), trial("here").run(experiment, ignore)
    assert there.finished and progress
    for name in ("metrics", "options", "fingerprints"):
        assert getattr(there, name) == getattr(here, name)
    assert dict(there.lags) == pytest.approx(dict(here.lags))
    worker, _ = readers()

    def press_ctrl_c(spent):
        raise KeyboardInterrupt

    def press_ctrl_c_in_a_terminal(spent):  # which signals both processes
        os.kill(worker, signal.SIGINT)
        raise KeyboardInterrupt

    for press in (press_ctrl_c, press_ctrl_c_in_a_terminal):
        with pytest.raises(KeyboardInterrupt):
            pool.run(trial(press.__name__, steps=ENDLESS), press)
        folder = RunFolder(press.__name__)
        assert folder.read().status == "interrupted" and folder.checkpoint.exists()
    assert readers() == [worker, os.getpid()] and worker != os.getpid()


@pytest.mark.slow
def test_a_worker_that_dies_or_overruns_costs_one_trial(pool):
    def kill(spent):
        if not killed:
            killed.append(os.kill(readers()[-1], signal.SIGKILL))

    def give_up(spent):
        raise OutOfTime

    killed = []
    result = pool.run(trial("a", steps=ENDLESS), kill)
    assert result.status == "failed" and "process died" in result.message
    assert pool.run(trial("b", steps=ENDLESS), give_up).status == "out of time"
    RunFolder("b").check_idle()
    assert pool.run(trial("c"), ignore).finished and len(set(readers())) == 3


@pytest.mark.slow
def test_workers_are_replaced_and_notice_changed_data(toy_data, monkeypatch):
    monkeypatch.setattr(worker_pool, "TRIALS_PER_PROCESS", 1)
    options = {"cells": "elman", "optimizer": "adamw", "out": "c", "verbose": False}
    assert compare("last_sign", toy_data, seeds=3, **options).table.loc["elman", "runs"] == 3
    assert len(set(readers())) == 3
    monkeypatch.setattr(LastSign, "baselines", lambda *_: toy_data.write_text("1") and {})
    with pytest.raises(InputError, match="data changed"):
        compare("last_sign", toy_data, seeds=2, overwrite=True, **options)


@pytest.mark.slow
def test_a_script_needs_no_guard_and_its_worker_does_not_outlive_it(toy_data):
    Path("script.py").write_text(f"""
import os, signal
import keras_seq
from keras_seq.model_selection import experiment, trial, worker_pool
from tests.model_selection.toy_task import LastSign

print("started", flush=True)
keras_seq.tasks.register(LastSign)
pool = worker_pool.WorkerPool(experiment.Experiment("last_sign", "seed.txt", {{}}))
pool._count = worker_pool.TRIALS_PER_PROCESS
endless = trial.Trial({{"steps": {ENDLESS}, "out": "run"}}, LastSign.metrics[0])
pool.run(endless, lambda spent: os.kill(os.getpid(), signal.SIGKILL))
""")
    # This returns only once the worker has closed its copy of the pipe too.
    command, variables = [sys.executable, "script.py"], environment(**QUICK_COMPILING)
    done = subprocess.run(command, capture_output=True, env=variables, timeout=300)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"started\n"), done.stderr
    time.sleep(0.5)
    RunFolder("run").check_idle()


@pytest.mark.parametrize("pickles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_cell_that_only_this_process_has_stays_here(pool, monkeypatch, pickles):
    script = types.ModuleType("a_script")
    exec("def cell(units): pass", vars(script))
    monkeypatch.setitem(sys.modules, "a_script", script)
    monkeypatch.setattr(Trial, "run", lambda *_: TrialResult("finished", "here"))
    own = trial("run", cell=script.cell if pickles else lambda units: None)
    assert pool.run(own, ignore).message == "here"
