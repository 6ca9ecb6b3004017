import keras
import numpy as np
import pytest

from keras_seq import InputError, layers
from keras_seq.errors import DivergedError
from keras_seq.layers.normal_equations import NormalEquations
from keras_seq.tasks import base, charlm, classify
from keras_seq.tasks.base.cell_options import RidgeOptions
from keras_seq.tasks.classify import defaults
from keras_seq.training.batches import Batch
from keras_seq.training.devices import Hardware
from keras_seq.training.loop import Loop
from keras_seq.training.ridge import SinglePassSampler, iterate_epoch
from tests.layers.test_ridge_readout import oracle, stacked

X = np.random.default_rng(0).normal(size=(2, 250, 1)).astype("f")
Y, WASHOUT = np.roll(X, 2, axis=1) * X, 7


@keras.saving.register_keras_serializable("tests")
class Echo(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.reservoir = layers.Reservoir(6, return_sequences=True, seed=0)
        self.readout = layers.RidgeReadout(1)

    def build(self, shape):
        self.reservoir.build(shape)
        self.readout.build((None, 6))

    def features(self, x, training=False):
        return self.reservoir(x)


class Chunks:
    steps_per_epoch, fixed_length, overlapping = 50, True, False

    def __init__(self, x):
        self.x = x

    def batch(self, step):
        times = np.arange(5 * step, 5 * step + 5)
        weights = np.tile(times >= WASHOUT, (2, 1)).astype("f")
        return Batch(self.x[:, times], Y[:, times], weights, np.full(2, step == 0)), 5


class EchoTask(base.Task):
    name, options, metrics = "echo", RidgeOptions, ()

    def read(self, source, options):
        return base.Splits(parts={"train": source}, fingerprints={})

    def plan(self, data, options, setup):
        model = Echo()
        model.build(data.train.shape)
        held = lambda: iterate_epoch(Chunks(data.train))  # noqa: E731
        job = options.ridge_job(model, model.readout, Chunks(data.train), held)
        return base.Plan(options, job, base.Evaluator(model, data))

    def predictor(self, model, options):
        return model


def fitted(x=X, **given):
    with layers.plain_loop():
        return EchoTask().run(x, verbose=False, **given).model


def test_chunks_with_carried_state_and_a_break_give_the_whole_solution(monkeypatch):
    solved, solve, ending = [], NormalEquations.solve, Loop._get_ending
    monkeypatch.setattr(NormalEquations, "solve", lambda *x: solved.append(x[0].rows) or solve(*x))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Loop, "_get_ending", lambda x: "interrupted" if x.step == 27 else ending(x))
        fitted(out="run", epochs=3, ridge=0.5)
    model = fitted(out="run", resume=True)
    assert solved == [2 * (27 * 5 - WASHOUT), 2 * (250 - WASHOUT)]
    with layers.plain_loop():
        states = model.features(X).numpy()
    wanted = oracle(states[:, WASHOUT:].reshape(-1, 6), Y[:, WASHOUT:].reshape(-1, 1), 0.5)
    np.testing.assert_allclose(stacked(model.readout), wanted, atol=1e-5)
    assert fitted(out="run", resume=True).readout.ridge == 0.5 and len(solved) == 2


def test_a_state_that_is_not_finite_is_explained():
    with pytest.raises(DivergedError, match="lower spectral_radius"):
        fitted(X * np.nan)


@pytest.mark.parametrize("rows", [3, 16, 37])
def test_each_row_counts_once_a_pass(rows):
    order = SinglePassSampler(np.arange(rows) % 5, 8, seed=0)
    drawn = np.concatenate([order.rows(step) for step in range(order.steps_per_epoch)])
    assert sorted(drawn[drawn >= 0]) == list(range(rows)) and drawn.min() >= -rows


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"cell": "gru"}, "cell='reservoir'"),
        ({"pooling": "attention"}, "attention"),
        ({"freeze_vectors": False}, "tuning the vectors"),
        ({"learning_rate": 0.1}, "learning_rate"),
        ({"dropout": 0.1}, "dropout"),
        ({"layers": 2, "feedback": True}, "feedback"),
        ({"units": 5000}, "8,192 features"),
    ],
)
def test_what_needs_gradients_gets_them_and_refuses_ridge(given, reason):
    def filled(**options):
        hardware = Hardware(False, 1, False, 1, "")
        options = classify.Options(**{"cell": "reservoir"} | options)
        return defaults.fill_defaults(options, np.full(100, 9), hardware)

    assert filled().readout == filled(**filled().stored()).readout == "ridge"
    assert filled(**given).readout == "gradient"
    with pytest.raises(InputError, match=reason):
        filled(**given, readout="ridge")


def test_a_language_model_refuses_ridge():
    with pytest.raises(InputError, match="learns by gradient descent"):
        charlm.Options(cell="reservoir", readout="ridge")
