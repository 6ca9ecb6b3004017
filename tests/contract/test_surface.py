"""Nothing that the user docs show goes, and `surface.txt` pins all of it and no more.

The signatures are checked in `test_task_conformance` and `test_train`, which write SavedModels.
"""

import pytest

import keras_seq
from tests.cases import CASES
from tests.contract import surface


def test_names_and_arguments():
    surface.check(surface.of_package(), "keras_seq")


def test_commands_and_flags():
    surface.check(surface.of_commands(), "keras-seq")


@pytest.mark.parametrize("task", keras_seq.tasks.BUILT_IN)
def test_predictors(task):
    surface.check(surface.of_predictor(task), f"predictor {task}.")


@pytest.mark.parametrize("task", CASES)
def test_routes(task):
    surface.check(surface.of_server(task), f"HTTP {task} ")


def test_what_goes_and_what_comes_is_named(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match=r"back:\n.*\.GRU\n"):
        patch.setattr(keras_seq.layers, "__all__", set(keras_seq.layers.__all__) - {"GRU"})
        test_names_and_arguments()
    monkeypatch.setattr(keras_seq.layers.GRU, "novel", 1, raising=False)
    test_names_and_arguments()  # the docs do not show it
    monkeypatch.setattr(keras_seq.layers.GRU, "horizon", 1, raising=False)
    with pytest.raises(
        AssertionError, match=r"contract\.surface`:\nkeras_seq\.layers\.GRU\.horizon"
    ):
        test_names_and_arguments()
