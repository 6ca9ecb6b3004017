"""What `minutes` counts, on a clock that the test moves, and what an empty validation keeps."""

import json
import time
from pathlib import Path

import numpy as np
import pytest

from keras_seq.tasks import charlm
from keras_seq.training.train_step import TrainStep
from tests.cases import CASES
from tests.support import TINY, prose, reversed_pairs, scribbles, topics, whistles

pytestmark = pytest.mark.usefixtures("training_only")


def training(run):
    return json.loads(Path(run, "run.json").read_bytes())["training"]


def test_compiling_does_not_use_up_the_budget_of_a_run_or_of_its_resumption(monkeypatch):
    now, compiled = [0.0], set()

    def taking(seconds, method):
        def timed(train_step, *arguments):
            now[0] += seconds if (train_step, method) in compiled else 100
            compiled.add((train_step, method))
            return method(train_step, *arguments)

        return timed

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(TrainStep, "train", taking(1, TrainStep.train))
    monkeypatch.setattr(TrainStep, "evaluate", taking(0, TrainStep.evaluate))
    options = TINY | {"steps": None, "out": "run", "resume": True}
    charlm.run([prose()], minutes=0.5, **options)
    assert training("run")["steps"] == 1 + 30
    charlm.run([prose()], minutes=1, **options)
    assert training("run")["steps"] == 2 + 60


@pytest.mark.parametrize(
    ("task", "data", "options"),
    [
        ("classify", topics(40), {}),
        ("handwriting", scribbles(30, text=True), {"mode": "text"}),
        pytest.param("handwriting", scribbles(30), {}, marks=pytest.mark.slow),
        pytest.param("speech", whistles(30, text=True), {"mode": "text"}, marks=pytest.mark.slow),
    ],
)
def test_a_validation_with_nothing_to_score_keeps_the_last_weights(task, data, options):
    validation = [(example, "Z") for example, *_ in data[:4]]
    with pytest.warns(UserWarning, match="4 of 4"):
        result = CASES[task].run(data, validation=validation, steps=45, patience=1, **options)
    assert training(result.path)["best_step"] == 45
    assert result.metrics["val_accuracy"] == 0 and "val_loss" not in result.metrics
    assert np.isfinite(list(result.metrics.values())).all()


@pytest.mark.parametrize(
    ("task", "data", "validation"),
    [("charlm", [prose(99)], ["אבג" * 50]), ("translate", reversed_pairs(40), [("rot", "אבג דה")])],
)
def test_a_validation_in_unknown_characters_keeps_the_last_weights(task, data, validation):
    with pytest.warns(UserWarning, match="validation cannot choose the weights"):
        result = CASES[task].train(data, validation=validation, steps=45, patience=1)
    assert training(result.path)["best_step"] == 45
