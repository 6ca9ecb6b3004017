"""Fine-tuning a forecaster."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.tasks.forecast.model import ForecastModel
from tests.cases import CASES
from tests.support import logged

CASE = CASES["forecast"]
TASK = keras_seq.tasks.get("forecast")
CALIBRATED = "trust", "spread_trust", "blend", "widths", "quantiles"


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    with CASE.start(out=folder / "run", steps=20, blend=False, refit=False, bounds=(0, 99)) as run:
        plan = run.plan(run.read(CASE.write(folder)))
        run.train(plan)
        return keras_seq.Result(run.evaluate(plan), run.folder.path, plan.evaluator.predictor)


def read(earlier, data):
    with TASK.start(init=earlier.path) as run:
        return run.read(data)


def test_the_curve_is_the_validation_mase(earlier):
    (last,) = logged(earlier.path / "logs/validation", "mase")
    assert last == pytest.approx(earlier.metrics["val_mase"], rel=0.05)


def test_new_data_is_read_with_the_earlier_columns(earlier):
    table = pd.read_csv(CASE.write("more", 0.1, seed=1))
    with pytest.warns(UserWarning, match="does not know.*rain"):
        data = read(earlier, table.assign(offer=0, rain=np.arange(20.0) % 3))
    assert data.schema == earlier.model.schema and data.horizon == 2
    with pytest.raises(InputError, match="no column 'offer'"):
        read(earlier, table.drop(columns="offer"))
    with pytest.raises(InputError, match="Put some of the earlier rows"):
        read(earlier, table[:5])
    assert len(read(earlier, table[:6]).train) == 4
    with pytest.raises(InputError, match="Leave horizon out"):
        TASK.run(table, init=earlier.path, horizon=3)


@pytest.mark.parametrize("size", [0.06, pytest.param(8, marks=pytest.mark.slow)])
def test_it_keeps_the_scales_and_calibrates_anew_only_on_enough_rows(earlier, size):
    with TASK.start(init=earlier.path, steps=3, refit=False, verbose=False) as run:
        plan = run.plan(run.read(CASE.write("more", size, seed=1)))
        run.train(plan, previews=False)
    old, new = earlier.model.keras_model, plan.job.model
    assert new.design == old.design
    np.testing.assert_array_equal(new.window_kernel, old.window_kernel)
    kept = [np.array_equal(getattr(new, x), getattr(old, x)) for x in CALIBRATED if hasattr(old, x)]
    assert all(kept) == (size < 1)


def test_narrower_intervals_count_against_weights_when_the_widths_stay(earlier, monkeypatch):
    shift, decode = tf.Variable(0.0), ForecastModel.decode

    def narrowed(*arguments):
        corrections, spreads = decode(*arguments)
        return corrections, spreads - shift

    monkeypatch.setattr(ForecastModel, "decode", narrowed)
    with TASK.start(init=earlier.path) as run:
        job = run.plan(run.read(CASE.write("more", 0.3, seed=1))).job
    job.model.spread_trust.assign(1.0)
    before = job.validation(None)
    shift.assign(2.0)
    assert job.validation(None) > before + 0.1
