"""The comparison of an export with its model can fail, and does not fail by chance."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.export import checking, saved_model
from keras_seq.export.checking import Pair
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.exporting import export
from tests.cases import CASES
from tests.support import contents, no_previews


def with_other_weights(monkeypatch):
    """The SavedModel is written from weights that are 2% too large."""

    def write(path, module, *rest, write=saved_model.write, **options):
        kept = [(x, x.numpy()) for x in module.weights if x.dtype == tf.float32]
        for weight, values in kept:
            weight.assign(1.02 * values)
        write(path, module, *rest, **options)
        for weight, values in kept:
            weight.assign(values)

    monkeypatch.setattr(saved_model, "write", write)


def test_a_wrong_export_leaves_the_run_and_the_earlier_export_whole(monkeypatch):
    no_previews(monkeypatch)
    case = CASES["glove"]
    data = case.write("data")
    case.run(data, out="run")
    before = contents("run/export")
    check = json.loads(before[Path("run/export/1", saved_model.CHECK_FILE)])
    assert check["real"] and check["largest_difference"] < 1e-5

    with_other_weights(monkeypatch)
    with pytest.raises(keras_seq.InputError, match=r"embed's vectors differs by 0\.02"):
        case.run(data, out="run", resume=True, steps=50)
    record = RunFolder("run").read()
    assert (record.status, record.training["steps"]) == ("finished", 50) and record.metrics
    whole = contents("run")
    with pytest.raises(keras_seq.InputError, match="does not answer as its model does"):
        export("run")
    assert contents("run") == whole and contents("run/export") == before
    assert np.isfinite(keras_seq.load("run")["cat"]).all()


def spoilt(values):
    if values.dtype == object:
        return values + "x"
    return ~values if values.dtype == bool else 1.1 * values + 0.1


@pytest.mark.parametrize(
    "task", [x if x == "handwriting" else pytest.param(x, marks=pytest.mark.slow) for x in CASES]
)
def test_every_output_of_every_signature_is_compared(task, monkeypatch):
    no_previews(monkeypatch)
    missed, called = [], {}

    def check(model, compared, call, *rest):
        def noting(name, /, **inputs):
            called[name] = call(name, **inputs)
            return called[name]

        found = checking.check_outputs(model, compared, noting, *rest)
        for wrong in [(name, x) for name in called for x, y in called[name].items() if y.size]:

            def spoiling(name, /, wrong=wrong, **inputs):
                outputs = call(name, **inputs).items()
                return {x: spoilt(y) if (name, x) == wrong else y for x, y in outputs}

            try:
                if (
                    max(checking.compute_max_differences(compared(spoiling)).values())
                    <= checking.TOLERANCE
                ):
                    missed.append(wrong)
            except checking.MismatchError:  # the export has refused its own spoilt state
                pass
        return found

    monkeypatch.setattr(saved_model, "check_outputs", check)
    case = CASES[task]
    path = case.run(case.write("data"), out="run").path / "export/1"
    assert not missed
    signatures = tf.saved_model.load(str(path)).signatures
    assert set(called) == {x for x in signatures if not x.endswith(("_rows", "_default"))}
    # What TensorFlow Serving's REST API asks of a signature.
    as_json = {tf.bool, tf.string, tf.int32, tf.int64, tf.float32, tf.float64}
    for name, signature in signatures.items():
        inputs, outputs = signature.structured_input_signature[1], signature.structured_outputs
        assert {x.dtype for x in (*inputs.values(), *outputs.values())} <= as_json
        if not inputs:
            rows = signatures[f"{name}_rows"](rows=tf.zeros(2, tf.int32))
            for output, values in signature().items():
                assert rows[output].numpy().tolist() == [values.numpy().tolist()] * 2
    assert [x.name for x in path.parent.iterdir()] == ["1"]


@pytest.mark.slow
def test_padding_that_the_model_masks_is_no_mismatch(monkeypatch):
    no_previews(monkeypatch)
    layers = keras.layers.Embedding(5, 3, mask_zero=True), keras_seq.layers.GRU(1)
    model = keras.Sequential([keras.Input((None,)), *layers])
    tokens = np.pad(np.random.default_rng(0).integers(1, 5, (8, 3)), [(0, 0), (0, 9)])
    keras_seq.train(model, (tokens, np.ones((8, 1))), loss="mse", steps=2, out="run", verbose=False)
    assert (
        json.loads(Path("run/export/1", saved_model.CHECK_FILE).read_bytes())["largest_difference"]
        < 1e-5
    )


def checked(gain, error):
    """A recurrence against a copy of itself, whose weights are off by `error`."""
    model = keras.Sequential([keras.Input((40,)), keras.layers.Dense(40, use_bias=False)])
    kernel = np.random.default_rng(0).normal(0, gain / 40**0.5, (40, 40)).astype("f")
    model.set_weights([kernel])

    def last(weights):
        state = np.ones(40)
        for _ in range(300):
            state = np.tanh(state @ weights + 0.2)
        return state

    def compared(call):
        yield Pair("step", last(kernel * np.float32(1 + error)), last(model.get_weights()[0]))

    try:
        return checking.check_outputs(model, compared, None, "It", "")
    finally:
        np.testing.assert_array_equal(model.get_weights()[0], kernel)


def test_rounding_passes_chaos_warns_and_an_error_fails():
    assert 0 < checked(gain=0.9, error=2e-7) < 1e-5
    with pytest.warns(UserWarning, match="moves as far when its weights are rounded"):
        assert checked(gain=4, error=2e-7) > 0.1
    with pytest.raises(keras_seq.InputError, match="step differs by"):
        checked(gain=0.9, error=0.01)


@pytest.mark.parametrize(
    ("found", "expected", "difference"),
    [
        ([1.0, 2.5], [1.0, 2.0], 0.5),
        ([np.nan], [1.0], np.inf),
        ([np.nan, 3.0, -np.inf], [np.nan, np.inf, -np.inf], 0),
        ([1.0], [1.0, 1.0], np.inf),
        (["a", "b"], ["a", "c"], 1),
        ([], [], 0),
    ],
)
def test_differences(found, expected, difference):
    assert checking.compute_max_differences([Pair("x", found, expected)]) == {"x": difference}


def test_a_tie_is_not_decided():
    chances = np.array([[0.4, 0.4 + 1e-7, 0.2], [0.5, 0.3, 0.2]])
    assert checking.has_clear_argmax(chances).tolist() == [False, True]


def test_a_run_checks_its_export_on_its_data_and_stores_none_of_it(trained):
    check = json.loads((trained.path / "export/1" / saved_model.CHECK_FILE).read_bytes())
    assert (check["examples"], check["real"]) == (4, True)
    assert not any(b" sees " in x for x in contents(trained.path / "export").values())
    assert {path.name for path in (trained.path / "logs").iterdir()} == {"train", "validation"}
