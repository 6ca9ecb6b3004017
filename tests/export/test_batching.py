"""The SavedModels under TensorFlow Serving's batching, by the table in docs/export.md."""

import re
import shutil
import warnings
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.export import padding, saved_model
from keras_seq.export.checking import MismatchError
from tests import zoo
from tests.batching import ServerError, batched
from tests.cases import CASES, TEXTS, WORDS
from tests.contract import stored, surface
from tests.support import ROOT, no_previews, usually, whistles

# Of each request: its rows, and its length. Two of one length are apart, to show a wrong order.
SHAPES = [(1, 5), (2, 9), (2, 1), (1, 5), (1, 3)]
SAMPLES = 171  # of sound, for each unit of length


def documented(task):
    """The signatures that may be batched, those that may without padding, and the rest."""
    section = (ROOT / "docs/export.md").read_text(encoding="utf-8").partition("### Batching")[2]
    title = "keras_seq.train" if task == "custom" else task
    (row,) = re.findall(rf"^\| `{title}` \|(.*)\|$", section, re.MULTILINE)
    return [re.findall(r"`(\w+)`", cell) for cell in row.split("|")]


def inputs_by_signature(task, export):
    lines = [line.rstrip(":").split() for line in surface.of_export(task, export)]
    found = {line[2]: [] for line in lines if line[2] != "serving_default"}
    for _, _, name, verb, key, _ in lines:
        if verb == "takes" and name in found:
            found[name].append(key.rstrip(":"))
    return found


def made_up(task, name, rows, length, draw):
    """Every input that the signature might take, but for its state."""
    size = rows, length
    inputs = {"rows": np.zeros(rows, int), "lengths": np.full(rows, length)}
    inputs["texts"] = np.array([length * x for x in draw.choice(TEXTS, rows)], object)
    inputs["words"] = draw.choice([*WORDS, "absent"], rows).astype(object)
    inputs["tokens"] = draw.choice(["to", "Oslo", "ёж"], size).astype(object)
    if task == "custom":
        inputs |= {"inputs": draw.normal(size=(*size, 2)), "inputs_1": draw.integers(3, size=size)}
    if task == "handwriting":
        pens = (draw.random(size) < 0.3) | (np.arange(length) == length - 1)
        inputs["points"] = np.dstack([draw.normal(0, 30, (*size, 2)), pens])
    if task == "speech":
        inputs |= {"waveform": draw.normal(0, 0.1, (rows, SAMPLES * length))}
        inputs |= {"lengths": SAMPLES * inputs["lengths"], "rate": draw.choice([8000, 11025], rows)}
    if task == "forecast":
        readings = np.dstack([draw.integers(2, size=size), draw.normal(20, 3, size)])
        readings[:, 1:][draw.random((rows, length - 1, 2)) < 0.2] = np.nan
        inputs |= {"readings": readings, "texts": readings.astype(str).astype(object)}
    if task == "signals":
        inputs["values"] = draw.normal([1e6, 0], 0.5, (*size, 2))
    if task == "irregular":
        size = (rows,) if name == "step" else size
        inputs |= {"times": draw.uniform(1, 5, size), "at": draw.uniform(2, 6, (rows, 11 - length))}
        inputs["values"] = draw.normal([70, 5], 1, (*size, 2))
        inputs["labels"] = draw.choice(["sun", "rain"], (*size, 1)).astype(object)
    return inputs


def requests_for(call, task, name, keys, shapes):
    draw, requests = np.random.default_rng(0), []
    for rows, length in shapes:
        inputs = made_up(task, name, rows, length, draw)
        if "state" in keys:  # of streams that have begun
            earlier = made_up(task, name, rows, 4, draw)
            if "times" in earlier:
                earlier["times"] -= 4
            first = call("initial_state", batch_size=rows)["state"]
            inputs["state"] = call("step", state=first, **earlier)["state"]
        requests.append({key: inputs.get(key, 1) for key in keys})  # the rest are scalars
    return requests


def assert_same(found, alone):
    """A time axis may be longer in a batch, and only `frames` of a text's count."""
    assert found.keys() == alone.keys()
    for key, rows in alone.items():
        for row, expected in enumerate(rows):
            values = found[key][row]
            if key == "probabilities" and "frames" in alone:
                values, expected = (x[: alone["frames"][row]] for x in (values, expected))
            elif np.ndim(expected) == 2 or "tokens" in alone:
                values = values[: len(expected)]
            if rows.dtype.kind == "f":
                np.testing.assert_allclose(values, expected, 1e-4, 1e-4, err_msg=key)
            else:
                np.testing.assert_array_equal(values, expected, key)


def check_batching(task, export):
    """Returns the names of the signatures."""
    signatures, (freely, unpadded, never) = inputs_by_signature(task, export), documented(task)
    assert set(signatures) <= {*freely, *unpadded, *never}
    with saved_model._load_in_session(Path(export)) as call:
        for name, keys in signatures.items():
            shapes = SHAPES if name in freely else [(1, 5), (2, 5)]
            requests = requests_for(call, task, name, keys, shapes)
            if name in never:
                with pytest.raises(ServerError):
                    batched(call, name, requests)
                continue
            answers = batched(call, name, requests, pad=name in freely)
            for found, request in zip(answers, requests, strict=True):
                assert_same(found, call(name.removesuffix("_padded"), **request))
            if name.endswith("_padded"):
                for lengths in ([-1], [10**6], [1, 1]):
                    with pytest.raises(MismatchError, match="Give each row of the inputs a length"):
                        call(name, **requests[0] | {"lengths": lengths})
            if name == "step_padded":  # and without the lengths, the padding would count
                whole = [{x: y for x, y in one.items() if x != "lengths"} for one in requests]
                assert not np.allclose(
                    batched(call, "step", whole)[0]["state"], answers[0]["state"]
                )
        if task in ("handwriting", "irregular"):
            check_that_padding_is_refused(call, task, *unpadded, signatures[unpadded[0]])
    return set(signatures)


def check_that_padding_is_refused(call, task, name, keys):
    """Whatever the first element is, the answer is right or the error names the remedy."""
    key, harmless = ("points", -1) if task == "handwriting" else ("values", np.nan)
    for first in (0, 1, 7.5, harmless):
        requests = requests_for(call, task, name, keys, [(2, 4), (1, 9)])
        requests[0][key][0, 0, 0] = first
        if first is harmless and "labels" not in keys:
            assert_same(batched(call, name, requests)[0], call(name, **requests[0]))
        else:
            with pytest.raises(MismatchError, match=f"Call {name}_padded"):
                batched(call, name, requests)


@pytest.mark.parametrize("name", usually(["custom", "forecast", "handwriting"], stored.OPTIONS))
def test_a_request_gets_the_answer_that_it_gets_alone(name):
    shutil.copytree(stored.FOLDER / name / "run", "run")
    with warnings.catch_warnings(action="ignore"):  # that the run kept no examples
        export = keras_seq.export("run")
    task = stored.task_of(name)
    absent = {"step", "initial_state"} if task == "signals" else set()  # it is of whole sequences
    assert check_batching(task, export) == {x for y in documented(task) for x in y} - absent
    if name == "handwriting":  # a line may end at (1, 1), though padding would look the same
        with saved_model._load_in_session(export) as call:
            assert len(call("recognise", points=[[[1, 0, 0], [1, 1, 1]]] * 2)["text"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("bidirectional", [False, True])
def test_spoken_text(bidirectional, monkeypatch):
    no_previews(monkeypatch)
    options = {"mode": "text", "cell": "elman", "bidirectional": bidirectional}
    CASES["speech"].run(whistles(12, text=True), out="run", **options)
    assert ("step_padded" in check_batching("speech", "run/export/1")) != bidirectional
    if not bidirectional:
        with saved_model._load_in_session(Path("run/export/1")) as call:
            (request,) = requests_for(call, "speech", "step", ["waveform", "state"], [(2, 9)])
            found = call("step_padded", lengths=[0, 9 * SAMPLES], **request)
        assert found["frames"][0] == 0 < found["frames"][1]
        np.testing.assert_allclose(found["state"][0], request["state"][0], 1e-6)


@pytest.mark.slow
def test_an_irregular_series_with_labels(monkeypatch):
    no_previews(monkeypatch)
    table = pd.read_csv(CASES["irregular"].write("data"))
    table["sky"] = np.resize(["sun", "rain", "rain"], len(table))
    CASES["irregular"].run(table, out="run", target=["pulse", "glycémie"], covariates=["sky"])
    assert "labels" in inputs_by_signature("irregular", "run/export/1")["predict_padded"]
    check_batching("irregular", "run/export/1")


def train(model, inputs, targets):
    options = {"loss": "mse", "steps": 1, "out": "run", "verbose": False}
    keras_seq.train(zoo.randomised(model), (inputs, targets), **options)


@pytest.mark.slow
def test_a_model_that_heeds_no_mask(monkeypatch):
    no_previews(monkeypatch)
    levels, tokens = keras.Input((None, 2)), keras.Input((None,), dtype="int32")
    joined = keras.layers.Concatenate()([levels, keras.layers.Embedding(3, 2)(tokens)])
    near = keras.layers.Conv1D(2, 3, padding="same")(joined)
    model = keras.Model([levels, tokens], keras.layers.GlobalAveragePooling1D()(near))
    train(model, (stored.WAVES, np.ones((12, 10), int)), np.ones((12, 2)))
    assert check_batching("custom", "run/export/1") == {"serve", "serve_padded"}


@pytest.mark.parametrize("policy", usually(["mixed_bfloat16"], ["mixed_bfloat16", "mixed_float16"]))
def test_16_bit_outputs_are_exported_as_float32(policy, monkeypatch):
    no_previews(monkeypatch)
    layer = keras_seq.layers.Elman(2, return_sequences=True, dtype=policy)
    train(keras.Sequential([keras.Input((None, 2)), layer]), stored.WAVES, stored.WAVES)
    surface.check(surface.of_export("custom", "run/export/1"), "SavedModel custom ")
    served = tf.saved_model.load("run/export/1")
    state = served.initial_state()["state"]
    found = served.step_padded(inputs=stored.WAVES[:1], lengths=[4], state=state)["outputs"]
    expected = served.step(inputs=stored.WAVES[:1, :4], state=state)["outputs"]
    assert found.dtype == expected.dtype == tf.float32
    np.testing.assert_array_equal(found, expected)


def test_the_check_refuses_an_export_that_ignores_the_lengths(monkeypatch):
    def whole_rows(lengths, sequences, *_, **__):
        return tf.fill(tf.shape(lengths), tf.shape(sequences)[1])

    monkeypatch.setattr(padding, "assert_valid_lengths", whole_rows)
    shutil.copytree(stored.FOLDER / "custom/run", "run")
    with pytest.raises(MismatchError, match="step_padded differs"):
        keras_seq.export("run")
