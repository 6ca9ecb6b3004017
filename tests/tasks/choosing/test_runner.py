import os
import signal
import sys
import types
import weakref

import pytest

import keras_seq
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.choosing import runner
from keras_seq.tasks.choosing.attempt import Attempt, OutOfTime
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.releasing import released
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


@pytest.mark.parametrize("pickles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_cell_that_only_this_process_has_stays_here(second_process, monkeypatch, pickles):
    script = types.ModuleType("a_script")
    exec("def cell(units): pass", vars(script))
    monkeypatch.setitem(sys.modules, "a_script", script)
    monkeypatch.setattr(Attempt, "outcome", lambda *_: Outcome("finished", "here"))
    attempt = Attempt("charlm", None, {"cell": script.cell if pickles else lambda units: None})
    assert second_process.outcome(attempt, "bpc").message == "here"


def test_a_traced_gradient_does_not_keep_its_weights(tf):
    with released():
        layer = keras_seq.layers.Elman(2)
        tf.function(layer).get_concrete_function(tf.TensorSpec([1, 3, 1]))
        kernel = weakref.ref(layer.cell.kernel)
        del layer
    assert kernel() is None
