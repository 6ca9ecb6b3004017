import errno
import os
import signal
import subprocess
import sys
import types
from unittest import mock

import pytest

from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.choosing import runner
from keras_seq.tasks.choosing.attempt import Attempt, OutOfTime
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.training.progress import deferred_interrupt
from tests.cases import word_pairs
from tests.support import clustered


@pytest.fixture
def second_process(monkeypatch):
    """A runner whose own process has had its share of runs."""
    monkeypatch.setattr(runner, "RUNS_A_PROCESS", 100)
    with runner.Runner() as found:
        found._runs = 100
        yield found


def vectors(out, steps=40, **arguments):
    options = {"dim": 8, "steps": steps, "validation": word_pairs("."), "out": out}
    return Attempt("glove", clustered(100), options, **arguments)


@pytest.mark.slow
def test_a_helper_gives_the_same_result_and_saves_the_run_on_ctrl_c(second_process):
    here, there = vectors("here"), vectors("there")
    assert second_process.outcome(there, "spearman").metrics == here.outcome("spearman").metrics
    assert (there.used, there.fingerprints) == (here.used, here.fingerprints)
    helper = second_process._helper

    def interrupt(spent):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        second_process.outcome(vectors("long", 10**9, on_step=interrupt), "spearman")
    assert RunFolder("long").read().status == "interrupted" and helper.returncode == 0


@pytest.mark.slow
def test_a_helper_that_dies_or_overruns_costs_one_run(second_process):
    def kill(spent):
        os.kill(second_process._helper.pid, signal.SIGKILL)

    def give_up(spent):
        raise OutOfTime

    killed = second_process.outcome(vectors("a", 10**9, on_step=kill), "spearman")
    assert killed.status == "failed" and "status -9" in killed.message
    late = second_process.outcome(vectors("b", 10**9, on_step=give_up), "spearman")
    assert late.status == "out of time" and second_process._helper is None
    assert second_process.outcome(vectors("c"), "spearman").finished


@pytest.fixture
def windows(monkeypatch):
    """Its names, and a helper whose `send_signal` takes what `subprocess` takes there."""

    def send_signal(number):
        if number not in (signal.SIGTERM, signal.CTRL_BREAK_EVENT):
            raise ValueError(f"Unsupported signal: {number}")

    platform = types.SimpleNamespace(platform="win32", executable="python.exe", path=[])
    monkeypatch.setattr(runner, "sys", platform)
    monkeypatch.setattr(signal, "CTRL_BREAK_EVENT", 1, raising=False)
    monkeypatch.setattr(signal, "SIGBREAK", signal.SIGTERM, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    helper = mock.MagicMock(stdout=[b"0.5"], **{"send_signal.side_effect": send_signal})
    monkeypatch.setattr(subprocess, "Popen", mock.Mock(return_value=helper))
    monkeypatch.setattr(runner, "_order", lambda *_: b"order")
    return helper


@pytest.mark.parametrize("console", [True, False])
def test_ctrl_c_on_windows_reaches_the_helper_as_ctrl_break(second_process, windows, console):
    if not console:
        windows.send_signal.side_effect = OSError(errno.EBADF, "The handle is invalid")
    attempt = Attempt("charlm", None, {}, on_step=mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        second_process.outcome(attempt, "bpc")
    assert subprocess.Popen.call_args.kwargs["creationflags"] == subprocess.CREATE_NEW_PROCESS_GROUP
    windows.send_signal.assert_called_once_with(signal.CTRL_BREAK_EVENT)
    assert windows.communicate.called == console


def test_a_helper_on_windows_ends_its_step_on_ctrl_break(windows):
    previous = signal.getsignal(signal.SIGBREAK)
    try:
        runner._listen_for_interrupt()
        with deferred_interrupt() as interrupted:
            signal.getsignal(signal.SIGBREAK)(signal.SIGBREAK, None)
        assert interrupted.is_set()
    finally:
        signal.signal(signal.SIGBREAK, previous)


def test_a_dead_helper_on_windows_costs_one_run(second_process, windows):
    windows.stdin.flush.side_effect = OSError(errno.EINVAL, "Invalid argument")
    assert second_process.outcome(Attempt("charlm", None, {}), "bpc").status == "failed"


@pytest.mark.parametrize("pickles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_cell_that_only_this_process_has_stays_here(second_process, monkeypatch, pickles):
    script = types.ModuleType("a_script")
    exec("def cell(units): pass", vars(script))
    monkeypatch.setitem(sys.modules, "a_script", script)
    monkeypatch.setattr(Attempt, "outcome", lambda *_: Outcome("finished", "here"))
    attempt = Attempt("charlm", None, {"cell": script.cell if pickles else lambda units: None})
    assert second_process.outcome(attempt, "bpc").message == "here"
