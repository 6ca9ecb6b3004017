"""`keras-seq export`, and its LiteRT files.

By default, one stored run of each task is converted once. What needs training is marked slow.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.cli import main
from keras_seq.export import lowering, quantization
from keras_seq.export.op_replacements import OP_REPLACEMENTS
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.base.exporting import export
from keras_seq.tasks.base.registry import task_of_run
from tests.cases import CASES, CELLS
from tests.contract import stored
from tests.converters import count_nested_loops
from tests.support import ROOT, contents, python, scribbles, whistles

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
Interpreter = pytest.importorskip("ai_edge_litert.interpreter").Interpreter
SEVEN = [[[0, 0], [60, 0], [20, 100]]]


def about(folder):
    """Its JSON, once the file is known to hold built-in ops only."""
    flat = schema.ModelT.InitFromPackedBuf(Path(folder, "model.tflite").read_bytes())
    codes = [(x.builtinCode, x.customCode) for x in flat.operatorCodes]
    assert codes and all(x != schema.BuiltinOperator.CUSTOM and not y for x, y in codes)
    return json.loads(Path(folder, "model.json").read_bytes())


def runner(folder, name):
    return Interpreter(Path(folder, "model.tflite")).get_signature_runner(name)


def assert_refused(call, **inputs):
    if state := call.get_input_details().get("state"):
        inputs.setdefault("state", np.zeros(state["shape"]))
    with pytest.raises(RuntimeError, match="gather index out of bounds"):
        call(**{name: np.float32(values) for name, values in inputs.items()})


def converted(task, data, out="run", **options):
    model = CASES[task].train(data, out=out, **options).model
    folder = export(out, "litert", examples=data)
    check = about(folder)["check"]
    assert check["real"] and check["largest_difference"] < 1e-3
    if task != "handwriting" or options.get("mode") == "text":  # a symbol has a fixed length
        assert count_nested_loops((folder / "model.tflite").read_bytes())
    return model, folder


def convert_stored(task, name="run"):
    """A stored run's model and LiteRT folder, without training. `name` is as in docs/export.md."""
    run = shutil.copytree(stored.FOLDER / task / "run", Path("saved_models", name))
    data = next((stored.FOLDER / task).glob("data/*.*"), None)
    folder = export(run, "litert", examples=data and str(data))
    check = about(folder)["check"]
    assert check["real"] == bool(data) and check["largest_difference"] < 1e-3
    assert count_nested_loops((folder / "model.tflite").read_bytes())
    return stored.opened(task), folder


def example(number):
    """What the page's first example and that one define, where only NumPy and LiteRT are."""
    page = (ROOT / "docs/export.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    first = blocks[0].partition("\nrecognise, ")[0] if number else ""
    bare = "import sys; sys.modules.update(keras_seq=None, keras=None, tensorflow=None)"
    names = {"digit", "text", "whole", "heard", "samples", "ahead", "expected"}
    shown = f"print(json.dumps({{x: np.asarray(vars_[x]).tolist() for x in {names} & {{*vars_}}}}))"
    return json.loads(python("\n".join([bare, first, blocks[number], "vars_ = vars()", shown])))


@pytest.fixture
def digits():
    Path("saved_models/digits").mkdir(parents=True)
    for name in ("run.json", "model.keras"):
        shutil.copy(ROOT / "saved_models/digits" / name, "saved_models/digits")
    return Path("saved_models/digits")


def test_the_digits_convert_and_read_any_length(digits, capfd):
    assert main(["export", str(digits), "--format", "litert"]) == 0
    printed, warned = capfd.readouterr()
    assert re.fullmatch(r"Wrote .*litert: \d+ kB, which .* on 4 made-up examples.\n", printed)
    assert not warned
    assert about(digits / "export/litert")["classes"] == list("0123456789")
    assert example(0)["digit"] == "7"

    recognise, model = runner(digits / "export/litert", "recognise"), keras_seq.load(digits)
    for length in (5000, 1, 2, 37):
        stroke = np.random.default_rng(0).normal(size=(length, 2)).cumsum(axis=0)
        points = np.float32(np.column_stack([stroke, np.arange(length) == length - 1]))
        chances = [y for _, y in sorted(model.readings([[stroke]], 10)[0])]
        found = recognise(points=points[None])["probabilities"][0]
        np.testing.assert_allclose(found, chances, atol=1e-3)
    with pytest.raises(RuntimeError):
        recognise(points=np.ones((1, 5, 4), np.float32))
    for bad in ([np.inf, 0, 1], [0, np.nan, 1], [0, 0, 2]):
        assert_refused(recognise, points=[[[5, 5, 0], bad]])


@pytest.mark.parametrize(
    ("quantise", "max_bytes"),
    [("int8", 255e3), pytest.param("float16", 380e3, marks=pytest.mark.slow)],
)
def test_quantising_shrinks_the_file(digits, quantise, max_bytes):
    inks = [(SEVEN, "7"), ([[[0, 0], [2, 90]]], "1")]
    folder = export(digits, "litert", quantise=quantise, out="small", examples=inks)
    assert (folder / "model.tflite").stat().st_size < max_bytes
    assert 0 < about(folder)["check"]["largest_difference"] < 0.02
    assert not (digits / "export").exists()


@pytest.mark.slow
def test_a_run_without_a_savedmodel_gets_one(digits):
    assert export(digits) == digits / "export/1"
    recognise = tf.saved_model.load(digits / "export/1").signatures["serving_default"]
    points = tf.constant([[[0.0, 0, 0], [60, 0, 0], [20, 100, 1]]])
    assert recognise(points=points)["text"] == "7"


@pytest.mark.slow
@pytest.mark.parametrize("name", stored.OPTIONS)
def test_stored_runs_export_on_made_up_inputs(name):
    shutil.copytree(stored.FOLDER / name / "run", "run")
    assert (export("run") / "saved_model.pb").exists()
    if "litert" in task_of_run(Path("run"), stored.task_of(name)).export_formats:
        assert not about(export("run", "litert"))["check"]["real"]


def test_a_character_model_writes_the_same_and_a_wrong_file_is_refused(monkeypatch):
    model, folder = convert_stored("charlm", "book")
    assert example(1)["text"] == "\nThe cat" + model.generate("The cat", 20, temperature=0)

    before = contents("saved_models")
    monkeypatch.setitem(lowering.OP_REPLACEMENTS, "Tanh", lambda x: tf.clip_by_value(x, -1, 1))
    with pytest.raises(keras_seq.InputError, match="LiteRT file does not answer as its model"):
        export("saved_models/book", "litert", out=folder)
    assert contents("saved_models") == before


@pytest.mark.slow
def test_quantising_that_ruins_the_model_is_refused(trained, monkeypatch):
    monkeypatch.setattr(
        quantization, "_as_int8", lambda *x, right=quantization._as_int8: -right(*x)
    )
    with pytest.raises(keras_seq.InputError, match=r"In int8, .* Quantise to float16"):
        export(trained.path, "litert", quantise="int8", out="small")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("mode", ["symbol", pytest.param("text", marks=pytest.mark.slow)])
def test_speech_streams(mode):
    if mode == "symbol":
        model, folder = convert_stored("speech", "live")
    else:
        data = whistles(12, text=True)
        model, folder = converted("speech", data, "saved_models/live", mode=mode, cell="elman")
    found = example(2)
    (expected,) = model.network.predict([np.float32(found["samples"])])
    np.testing.assert_allclose(found["whole"][0], np.exp(expected), atol=1e-3)
    assert [found["heard"]] == model.predict([np.float32(found["samples"])])
    for name in ("recognise", "step"):
        assert_refused(runner(folder, name), waveform=[[0.1] * 900 + [np.nan]])


def test_a_forecaster_fills_its_gaps():
    model, folder = convert_stored("forecast", "sales")
    expected = model.predict(np.array([[0, 21.5], [1, np.nan], [0, 27.0]]))
    np.testing.assert_allclose(example(3)["ahead"], expected, rtol=1e-4)
    step = runner(folder, "step")
    state = np.zeros(step.get_input_details()["state"]["shape"], np.float32)
    with pytest.raises(RuntimeError):  # one column for two, which could be broadcast
        step(readings=np.ones((1, 3, 1), np.float32), state=state)
    assert_refused(step, readings=[[[0, 21.5], [1, -np.inf]]])


def test_an_irregular_series_goes_by_its_gaps():
    model, folder = convert_stored("irregular", "visits")
    seen = {"day": [0.5, 1.25], "pulse": [71, 68], "glycémie": [5.1, np.nan]}
    np.testing.assert_allclose(example(4)["expected"], model.predict(seen, [4.5]).mean[0], 1e-4)
    step = runner(folder, "step")
    assert_refused(step, elapsed=[1], values=[[np.inf, 5]])
    assert_refused(step, elapsed=[np.nan], values=[[70, 5]])
    first = np.zeros(step.get_input_details()["state"]["shape"], np.float32)
    before_origin = step(elapsed=np.float32([-1]), values=np.float32([[70, 5]]), state=first)
    assert_refused(step, elapsed=[-1], values=[[70, 5]], state=before_origin["state"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "cell"),
    [("charlm", cell) for cell in CASES["charlm"].cells]
    + [("handwriting", cell) for cell in CELLS]
    + [("speech", "reservoir"), ("speech", "lstm"), ("forecast", "reservoir")],
)
def test_every_cell_converts(task, cell):
    data, options = CASES[task].write("data"), {"cell": cell, "steps": 2}
    if task in ("handwriting", "speech"):
        options["bidirectional"] = cell != "gru"
        if cell in ("lstm", "jordan"):
            data = (scribbles if task == "handwriting" else whistles)(20, text=True)
            options["mode"] = "text"
    converted(task, data, **options)


def table(rows=240):
    """With gaps, a category, and a skewed column."""
    draw = np.random.default_rng(0)
    columns = {"a": np.exp(draw.normal(size=rows)), "b": draw.normal(size=rows).cumsum()}
    columns |= {"wind": draw.normal(size=rows), "sky": draw.choice(["sun", "rain"], rows)}
    return pd.DataFrame(columns).mask(draw.random((rows, 4)) < 0.1)


@pytest.mark.slow
def test_a_forecaster_of_several_targets_reads_its_own_forecasts():
    options = {"target": ["a", "b"], "strategy": "recursive", "joint": False, "horizon": 3}
    _, folder = converted("forecast", table(), **options)
    assert about(folder)["categories"] == {"sky": ["rain", "sun"]}


@pytest.mark.slow
def test_a_level_that_float32_cannot_follow_is_refused():
    readings = 1e9 + np.random.default_rng(0).normal(size=(200, 1)).cumsum(axis=0)
    with pytest.raises(keras_seq.InputError, match="subtract a constant"):
        converted("forecast", readings, target=None, cell="elman", steps=1)
    assert not Path("run/export").exists()


@pytest.mark.slow
def test_dates_that_float32_cannot_tell_apart():
    seconds = np.random.default_rng(0).integers(1, 20, 240).cumsum()
    data = table().assign(
        id=np.arange(240) // 10, time=np.datetime64("2024-01-01T00:00:00") + seconds
    )
    _, folder = converted("irregular", data, target=["a", "b"], covariates=["wind", "sky"])
    assert about(folder)["columns"] == ["a", "b", "wind", "sky"]


def test_a_model_of_ones_own_carries_its_state():
    model, folder = convert_stored("custom")
    step, outputs = runner(folder, "step"), []
    state = np.zeros(step.get_input_details()["state"]["shape"], np.float32)
    for chunk in np.split(stored.WAVES[:1], [3, 9], axis=1):
        result = step(inputs=chunk, state=state)
        state = result["state"]
        outputs.append(result["outputs"])
    expected = model.predict(stored.WAVES[:1])
    np.testing.assert_allclose(np.concatenate(outputs, axis=1), expected, atol=1e-4)


def own_run(model, inputs):
    targets = np.zeros((8, 10, 1))
    keras_seq.train(model, (inputs, targets), loss="mse", steps=2, out="run", verbose=False)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_a_model_of_ones_own_with_two_inputs(policy):
    given = {
        "token": keras.Input((None,), name="token"),
        "level": keras.Input((None, 2), name="level"),
    }
    embedded = keras.layers.Embedding(5, 3, dtype=policy)(given["token"])
    joined = keras.layers.Concatenate(dtype=policy)([embedded, given["level"]])
    states = keras_seq.layers.LSTM(6, return_sequences=True, dtype=policy)(joined)
    model = keras.Model(given, keras.layers.Dense(1, dtype=policy)(states))
    draw = np.random.default_rng(0)
    own_run(model, {"token": draw.integers(5, size=(8, 10)), "level": draw.normal(size=(8, 10, 2))})
    outputs = tf.saved_model.load("run/export/1").signatures["step"].structured_outputs
    assert outputs["outputs"].dtype == tf.float32

    inputs = about(export("run", "litert"))["signatures"]["step"]["inputs"]
    assert inputs["inputs"] == {"type": "float32", "shape": [1, None, 2]}
    assert inputs["inputs_1"] == {"type": "int32", "shape": [1, None]}


@pytest.mark.slow
def test_a_backward_layer_cannot_convert():
    layer = keras_seq.layers.GRU(1, return_sequences=True, go_backwards=True)
    own_run(keras.Sequential([keras.Input((None, 2)), layer]), np.ones((8, 10, 2)))
    with pytest.raises(keras_seq.InputError, match=r"in chunks.*SavedModel"):
        export("run", "litert")


@pytest.mark.slow
def test_an_op_that_litert_lacks_cannot_convert():
    layer = keras_seq.layers.Elman(1, activation=bessel, return_sequences=True)
    with pytest.warns(UserWarning, match="runs on the XLA loops.*BesselI0e"):
        own_run(keras.Sequential([keras.Input((None, 2)), layer]), np.ones((8, 10, 2)))
    with pytest.raises(keras_seq.InputError, match=r"BesselI0e.*SavedModel"):
        export("run", "litert")


@keras.saving.register_keras_serializable("tests")
def bessel(values):
    return tf.math.bessel_i0e(values)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("glove", {"format": "litert"}, r"Use its SavedModel.*save\(path\)"),
        ("classify", {"format": "litert"}, "Use its SavedModel.*cannot work on strings"),
        ("translate", {"format": "litert"}, "Use its SavedModel.*cannot work on strings"),
        ("charlm", {"format": "tflite"}, "Choose one of 'savedmodel', 'litert', 'onnx'"),
        ("translate", {"format": "onnx"}, "has no ONNX export. Use its SavedModel"),
        ("signals", {"format": "litert"}, "no LiteRT export.*or set format to onnx"),
        ("charlm", {"format": "onnx", "quantise": "int8"}, "Only LiteRT is quantised"),
        ("charlm", {"quantise": "int8"}, "Only LiteRT is quantised"),
        ("charlm", {"format": "litert", "quantise": True}, "Choose one of 'int8'"),
        ("charlm", {"out": "run"}, "holds run.json, which an export would remove"),
        ("charlm", {"out": "run/run.json"}, "not a folder"),
    ],
)
def test_bad_requests_change_nothing(task, options, message):
    RunFolder("run").write(Record(task, {}, {}))
    before = contents(".")
    with pytest.raises(keras_seq.InputError, match=message):
        export("run", **options)
    assert contents(".") == before


def test_the_extra_is_named(digits, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(keras_seq.InputError, match=r'install .*"ai-edge-litert>='):
        export(digits, "litert")


def test_the_replacements_equal_the_ops_that_they_replace():
    values = tf.constant([-30, -1, -0.02, -1e-4, 0, 1e-6, 0.5, 9, 80])
    odd = tf.concat([values, [np.nan, np.inf, -np.inf]], 0)
    given = {"DivNoNan": [(values[::-1], values)], "IsNan": [(odd,)], "IsFinite": [(odd,)]}
    given["Log1p"] = [(tf.abs(values),)]
    draw = np.random.default_rng(0)
    rows = [np.sort(draw.integers(9, size=(3, size))) for size in range(1, 12)]
    given["LowerBound"] = given["UpperBound"] = [(x, draw.integers(-1, 11, (3, 7))) for x in rows]
    for name, replacement in OP_REPLACEMENTS.items():
        names = ("sorted_inputs", "values") if name.endswith("Bound") else "xy"
        for inputs in given.get(name, [(values,)]):
            expected = getattr(tf.raw_ops, name)(**dict(zip(names, inputs, strict=False)))
            np.testing.assert_allclose(replacement(*inputs), expected, 2e-5, 2e-7, err_msg=name)
