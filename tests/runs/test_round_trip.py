"""A model with the user's own code is saved and loaded again before it trains."""

from pathlib import Path

import keras
import numpy as np
import pytest

import keras_seq
from keras_seq.cells import ElmanCell
from keras_seq.runs.round_trip import check_round_trip
from keras_seq.tasks import charlm
from tests.cases import CASES
from tests.contract import stored
from tests.support import TINY, prose

pytestmark = pytest.mark.usefixtures("training_only")
registered = keras.saving.register_keras_serializable("round_trip")


@registered
class Starred(ElmanCell):
    def __init__(self, *args, gain=1.0, **kwargs):
        super().__init__(*args, **kwargs)
        self.gain = gain

    def project(self, inputs):
        return self.gain * super().project(inputs)


@registered
class Mixed(Starred):
    def __init__(self, gain, /, *args, **kwargs):
        super().__init__(*args, gain=gain, **kwargs)


@registered
class Forgetful(Starred):
    def get_config(self):
        return {x: y for x, y in super().get_config().items() if x != "gain"}


@registered
class Unreadable(Starred):
    def get_config(self):
        return super().get_config() | {"colour": "red"}


@pytest.mark.parametrize("cell", [Starred(3, "relu", gain=2), Mixed(2, 3, "relu")])
def test_arguments_by_position_are_saved(cell):
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(cell))
    assert (copy.units, copy.gain, copy.activation) == (3, 2, cell.activation)


def test_the_first_release_saved_only_the_first_of_them():
    assert Starred.from_config({"args": 3, "gain": 2}).units == 3


def test_a_run_of_such_a_cell_loads():
    result = charlm.run([prose(20)], cell=Starred, cell_options={"gain": 2}, **TINY)
    assert keras_seq.load(result.path).score("The cat") == result.model.score("The cat")


@pytest.mark.parametrize(
    ("cell", "words"), [(Forgetful, "answers differently"), (Unreadable, "loaded again.*colour")]
)
def test_a_cell_that_does_not_come_back_is_refused_before_training(cell, words):
    with pytest.raises(keras_seq.InputError, match=words):
        charlm.run([prose(20)], cell=cell, cell_options={"gain": 2}, out="run", **TINY)
    assert not Path("run").exists()


def test_a_readout_that_starts_as_zeros_hides_nothing():
    case = CASES["forecast"]
    with pytest.raises(keras_seq.InputError, match="answers differently"):
        case.run(case.write("data"), cell=Forgetful, cell_options={"gain": 2})


def halved(values):
    return values / 2


def train_with(function):
    layers = [keras.Input((None, 1)), keras.layers.Lambda(function), keras.layers.Dense(1)]
    data = tuple(np.random.default_rng(0).normal(size=(2, 8, 3, 1)))
    return keras_seq.train(keras.Sequential(layers), data, loss="mse", steps=1, verbose=False)


def test_a_lambda_is_refused_before_training():
    with pytest.raises(keras_seq.InputError, match=r"holds a lambda.*named function"):
        train_with(lambda x: x / 2)
    assert not list(Path().iterdir())


def test_code_may_be_registered_after_training():
    class Late(ElmanCell):
        pass

    with pytest.warns(UserWarning, match="unless halved is decorated"):
        own = train_with(halved)
    with pytest.warns(UserWarning, match="unless Late is decorated"):
        text = charlm.run([prose(20)], cell=Late, **TINY)
    registered(halved), registered(Late)
    ones = np.ones((1, 3, 1))
    np.testing.assert_equal(keras_seq.load(own.path).predict(ones), own.model.predict(ones))
    assert keras_seq.load(text.path).score("The") == text.model.score("The")


@pytest.mark.filterwarnings("error:keras_seq.load will not")
def test_the_packages_own_inner_layers_need_no_registering():
    check_round_trip(stored.opened("signals").keras_model, None)
