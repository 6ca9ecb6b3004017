"""`keras-seq export --format onnx`. The stored runs need no training; the other cases are slow."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import keras_seq
from keras_seq.cli import main
from keras_seq.export import checking
from keras_seq.export.onnx import arithmetic, writer
from keras_seq.export.onnx.graph import walk
from keras_seq.export.preprocessing import import_package
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.recognition.data import collapse_spaces
from keras_seq.tasks.recognition.transcriber import Transcriber
from tests.cases import CASES
from tests.contract import stored
from tests.export.test_checking import spoilt
from tests.support import ROOT, contents, python, scribbles
from tests.test_docs import examples

TASKS = "charlm", "classify", "tag", "handwriting", "signals", "forecast"
RUNS = "book", "questions", "flights", "digits", "motions", "sales"
_ONLY_ONNX_RUNTIME = """
import json, sys

class Refusal:
    def find_spec(name, *_):
        allowed = *sys.stdlib_module_names, "numpy", "onnxruntime", "preprocessing"
        if name.partition(".")[0] not in allowed:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Refusal)
import numpy as np
vars_ = vars()
"""


def copy_stored(name, path="run"):
    return shutil.copytree(stored.FOLDER / name / "run", Path(path))


def load(folder):
    """A function from named inputs to named outputs, and model.json."""
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    info = json.loads((folder / "model.json").read_bytes())
    return lambda **x: dict(zip(info["outputs"], session.run(None, x), strict=True)), info


def first_state(info, rows=1):
    state = info["inputs"]["state"]
    return np.zeros((rows, state["shape"][1]), state["type"])


def train_and_export(task, data, **options):
    model = CASES[task].train(data, out="run", **options).model
    folder = keras_seq.export("run", "onnx", examples=data)
    call, info = load(folder)
    assert info["check"]["real"] and info["check"]["largest_difference"] < 1e-4
    return model, call, info


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The stored runs' exports, under the names that docs/onnx.md gives them."""
    runs, tasks = (
        tmp_path_factory.mktemp("onnx") / "saved_models",
        dict(zip(RUNS, TASKS, strict=True)),
    )
    return {
        name: keras_seq.export(stored.FOLDER / task / "run", "onnx", out=runs / name / "onnx")
        for name, task in tasks.items()
    }


def run_example(run, *names):
    """What the page's example for that run defines, where only NumPy and ONNX Runtime are."""
    (block,) = (x for x in examples("docs/onnx.md") if f"saved_models/{run}/" in x)
    code = (
        _ONLY_ONNX_RUNTIME
        + block
        + f"print(json.dumps([np.asarray(vars_[x]).tolist() for x in {names}]))"
    )
    return json.loads(python(code))


def test_the_docs_examples_go_from_raw_input_without_tensorflow(exported, monkeypatch):
    monkeypatch.chdir(exported["book"].parents[2])
    book, questions, flights, digits, motions, sales = map(stored.opened, TASKS)
    scores, text = run_example("book", "scores", "text")
    np.testing.assert_allclose(scores, book.score(["The cat", "Teh cta"]), 1e-4)
    assert text == "The cat" + book.generate("The cat", 20, temperature=0)

    (found,) = run_example("questions", "probabilities")
    np.testing.assert_allclose(found, questions.predict_proba(["Who wrote Hamlet?"]), atol=1e-4)
    assert run_example("flights", "tags") == [flights.predict([["Fly", "me", "to", "Denver", "."]])]
    assert run_example("digits", "text") == [digits.predict([[[[0, 0], [60, 0], [20, 100]]]])]

    values, found = run_example("motions", "values", "probabilities")
    np.testing.assert_allclose(found, motions.predict_proba(list(np.array(values))), atol=1e-4)
    (found,) = run_example("sales", "forecast")
    expected = sales.predict(np.array([[0, 21.5], [1, np.nan], [0, 27.0]]))
    np.testing.assert_allclose(found[0], expected, 1e-4)


def test_the_command_writes_recurrent_nodes_and_refuses_a_wrong_file(capfd, monkeypatch):
    Path("digits").mkdir()
    for name in ("run.json", "model.keras"):
        shutil.copy(ROOT / "saved_models/digits" / name, "digits")
    assert main(["export", "digits", "--format", "onnx"]) == 0
    printed, warned = capfd.readouterr()
    assert re.fullmatch(r"Wrote digits/onnx: \d+ kB, which matches .* examples.\n", printed)
    assert not warned
    assert [x.op_type for x in walk(onnx.load("digits/onnx/model.onnx").graph.node)].count(
        "GRU"
    ) == 4
    call, _ = load(Path("digits/onnx"))
    assert call(points=np.float32([[[0, 0, 0], [60, 0, 0], [20, 100, 1]]]))["text"] == ["7"]
    for bad in ([np.inf, 0, 1], [0, np.nan, 1], [0, 0, 2]):
        with pytest.raises(InvalidArgument, match="finite numbers and pens of 0 or 1"):
            call(points=np.float32([[[5, 5, 0], bad]]))

    before = contents("digits")
    monkeypatch.setitem(arithmetic._NAMES, "Tanh", "Sigmoid")
    with pytest.raises(keras_seq.InputError, match="ONNX file does not answer as its model"):
        keras_seq.export("digits", "onnx")
    assert contents("digits") == before


def test_a_character_model_reads_long_padded_texts(exported):
    folder = exported["book"]
    call, info = load(folder)
    texts = ["The cat sees 😀 the dog. " * 30, "", "е\u0308ж\r\nя\r"]
    with import_package(folder) as package:
        found = call(**package.encode(texts))["log_probability"]
    np.testing.assert_allclose(found, stored.opened("charlm").score(texts), 1e-4)
    with pytest.raises(InvalidArgument, match="padding -1 must follow"):
        call(code_points=np.array([[-1, 97]]), state=first_state(info))
    with pytest.raises(InvalidArgument, match="state one row for each sequence"):
        call(code_points=np.array([[97]]), state=first_state(info, 2))


def test_signals_that_the_model_refuses_are_refused(exported):
    call, _ = load(exported["motions"])
    for values in (
        [[[1, np.inf]]],
        [[[1, 2]], [[np.nan] * 2]],
        np.ones((0, 3, 2)),
        np.ones((1, 0, 2)),
    ):
        with pytest.raises(InvalidArgument, match=r"no infinity.*each with a value"):
            call(values=np.array(values, float))


@pytest.mark.parametrize(
    ("format", "name"),
    [("onnx", "model.onnx"), ("litert", "model.tflite"), ("savedmodel", "saved_model.pb")],
)
def test_another_programs_model_is_not_replaced(format, name):
    Path("deploy").mkdir()
    Path("deploy", name).write_text("mine")
    with pytest.raises(keras_seq.InputError, match=f"holds {name}, which an export would remove"):
        keras_seq.export(stored.FOLDER / "charlm/run", format, out="deploy")


def test_only_an_exports_own_files_are_replaced(exported):
    run = copy_stored("charlm")
    shutil.copytree(exported["book"], run / "onnx")
    (own := run / "onnx/preprocessing/mine.py").touch()
    with pytest.raises(keras_seq.InputError, match=r"holds preprocessing/mine.py.* Move it"):
        keras_seq.export(run, "onnx")
    own.unlink()
    own.with_name("__pycache__").mkdir(exist_ok=True)
    assert keras_seq.export(run, "onnx") == run / "onnx"


@pytest.mark.slow
def test_resuming_names_the_exports_that_it_leaves_behind():
    data = CASES["charlm"].write("data")
    keras_seq.export(CASES["charlm"].train(data, out="run").path, "onnx")
    with pytest.warns(UserWarning, match="run/onnx still has the earlier weights"):
        CASES["charlm"].run(data, out="run", resume=True, steps=8)


def test_stray_spaces_are_dropped_as_in_python():
    transcriber = Transcriber(["a", " ", "b"], is_text=True)
    scores = np.random.default_rng(0).normal(size=(300, 9, 4))
    counts = np.arange(300) % 10
    found = transcriber.decode_in_graph(tf.constant(scores), tf.constant(counts))["text"].numpy()
    expected = transcriber.decode_greedily([x[:y] for x, y in zip(scores, counts, strict=True)])
    assert [x.decode() for x in found] == expected == list(map(collapse_spaces, expected))


def test_a_new_run_removes_the_old_export_but_not_a_folder_of_the_users():
    # The first time, the folder is not a run yet.
    for name, is_kept in ("model.json", True), ("model.json", False), ("notes.txt", True):
        (path := Path("run/onnx", name)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        RunFolder("run").start(Record("charlm", {}, {}))
        assert path.exists() == is_kept


@pytest.mark.parametrize("module", ["onnx", "onnxruntime"])
def test_the_extra_is_named(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(keras_seq.InputError, match=r'install .*"onnx>=\S+" "onnxruntime>='):
        keras_seq.export(stored.FOLDER / "charlm/run", "onnx")


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in stored.OPTIONS if stored.task_of(x) in TASKS])
def test_every_output_is_compared(name, monkeypatch):
    missed = []

    def check(model, compare, call, *rest):
        outputs = {}
        list(compare(lambda *x, **y: outputs.update(call(*x, **y)) or dict(outputs)))
        for wrong in outputs:

            def spoiling(*arguments, wrong=wrong, **inputs):
                found = call(*arguments, **inputs)
                return found | {wrong: spoilt(found[wrong]).astype(found[wrong].dtype)}

            if max(checking.compute_max_differences(compare(spoiling)).values()) < 1e-3:
                missed.append(wrong)
        return checking.check_outputs(model, compare, call, *rest)

    monkeypatch.setattr(writer, "check_outputs", check)
    assert not load(keras_seq.export(copy_stored(name), "onnx"))[1]["check"]["real"]
    assert not missed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "cell"),
    [(x, y) for x in ("charlm", "handwriting", "signals", "forecast") for y in CASES[x].cells],
)
def test_every_cell_converts(task, cell):
    data, options = CASES[task].write("data"), {"cell": cell, "steps": 2}
    if task == "handwriting":
        options["bidirectional"] = cell != "gru"
        if cell in ("lstm", "jordan"):
            data, options["mode"] = scribbles(20, text=True), "text"
    train_and_export(task, data, **options)


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["gru", "reservoir"])
@pytest.mark.parametrize("mode", ["classify", "regress"])
def test_an_answer_for_each_step(mode, cell):
    values = np.random.default_rng(0).normal(size=(12, 30, 2))
    targets = values[..., 0].cumsum(axis=1) if mode == "regress" else values[..., 0] > 0
    data = list(zip(values, targets, strict=True))
    model, call, info = train_and_export("signals", data, mode=mode, cell=cell)
    name, expected = (
        ("predictions", model.predict)
        if mode == "regress"
        else ("probabilities", model.predict_proba)
    )
    outputs, chunks = {"next_state": first_state(info, 2)}, []
    for chunk in np.split(values[:2], [0, 11, 11], axis=1):  # two are empty
        outputs = call(values=chunk, state=outputs["next_state"])
        chunks.append(outputs[name])
    found = np.concatenate(chunks, axis=1)
    np.testing.assert_allclose(found, expected(list(values[:2])), atol=1e-3)


def dated_table(rows=400):
    """With a daily cycle, gaps, a category, and a level that float32 cannot follow."""
    draw, hours = np.random.default_rng(0), np.arange(rows)
    columns = {"a": 1e9 + 5 * np.sin(hours * np.pi / 12) + draw.normal(size=rows)}
    columns |= {"sky": draw.choice(["sun", "rain"], rows), "b": np.exp(draw.normal(size=rows))}
    table = pd.DataFrame(columns | {"price": draw.normal(size=rows)})
    table = table.mask(draw.random(table.shape) < [0.1, 0.1, 0.1, 0])
    return table.assign(time=pd.date_range("2024-01-01", periods=rows, freq="h"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"target": "a", "cell": "lstm", "layers": 2},
        {"target": ["a", "b"], "strategy": "recursive", "joint": False},
        {"target": "a", "future_covariates": ["price"], "bounds": (0, 2e9)},
    ],
)
def test_a_forecaster_reads_dates_and_categories(options):
    table = dated_table()
    model, call, info = train_and_export("forecast", table, horizon=3, **options)
    assert info["categories"] == {"sky": ["rain", "sun"]}
    times = table["time"].to_numpy("M8[s]").astype(float)[None]
    if "future_covariates" in options:
        table.loc[len(table) - 3 :, ["a", "b", "sky"]] = np.nan
    else:
        table = table[:-3]
    inputs = {
        "readings": table[info["columns"]].to_numpy()[None],
        "categories": table[["sky"]].fillna("").to_numpy(object)[None],
        "state": first_state(info),
    }
    found = call(times=times, **inputs)["forecast"][0]
    np.testing.assert_allclose(found, np.asarray(model.predict(table)), rtol=0, atol=1e-3)
    with pytest.raises(InvalidArgument, match="one time for each row"):
        call(times=times[:, 1:], **inputs)
    with pytest.raises(InvalidArgument, match="not in milliseconds"):
        call(times=1000 * times, **inputs)
    for cells in inputs["categories"] + " ", inputs["categories"][:, 1:]:
        with pytest.raises(InvalidArgument, match="a row for each row of readings, as str"):
            call(times=times, **inputs | {"categories": cells})
    if "future_covariates" in options:
        past = {name: x if name == "state" else x[:, :-3] for name, x in inputs.items()}
        with pytest.raises(InvalidArgument, match="add 3 rows for the future, with NaN"):
            call(times=times[:, :-3], **past)


@pytest.mark.slow
def test_a_run_in_bfloat16_is_written_in_float32():
    case = CASES["charlm"]
    case.train(case.write("data"), out="run", precision="bfloat16")
    assert load(keras_seq.export("run", "onnx"))[1]["inputs"]["state"]["type"] == "float32"
