"""`(inputs, labels)` in every task that has labels."""

import warnings

import numpy as np
import pandas as pd
import pytest
import soundfile

import keras_seq
from keras_seq import InputError
from keras_seq.data.audio import read_clips
from keras_seq.data.signals import read_signals
from keras_seq.data.text.labelled import read_labelled
from keras_seq.data.text.pairs import read_pairs
from keras_seq.data.text.text_rows import TextReading
from tests.support import journeys, reversed_pairs, scribbles, topics, whistles


def waves(count, seed=0):
    draw = np.random.default_rng(seed)
    return [(draw.normal(size=(9 + x % 4, 2)), "ab"[x % 2]) for x in range(count)]


MAKERS = {
    "classify": topics,
    "tag": journeys,
    "signals": waves,
    "handwriting": scribbles,
    "speech": whistles,
    "translate": reversed_pairs,
}
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "array": lambda items: np.fromiter(items, object),
    "Series": lambda items: pd.Series(list(items), np.arange(len(items))[::-1] * 3),
}


def make_pairs(task, count, seed=0):
    return [x[:2] for x in MAKERS[task](count, seed)]


def unzip(pairs, container=list):
    return tuple(map(container, zip(*pairs, strict=True)))


def read(task, data, **options):
    with keras_seq.tasks.get(task).start(**options) as run:
        return run.read(data).fingerprints, run.options.stored()


@pytest.mark.filterwarnings("error:This tuple")
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("task", MAKERS)
def test_two_columns_give_the_run_that_pairs_give(task, container):
    parts = [make_pairs(task, count, count) for count in (30, 4, 3)]
    train, val, test = (unzip(x, container) for x in parts)
    assert read(task, train) == read(task, parts[0])
    expected = read(task, parts[0], validation=parts[1], test=parts[2])
    assert read(task, train, validation=val, test=test) == expected
    assert set(expected[0]) == {"train", "val", "test"}


@pytest.mark.parametrize("sizes", [(5, 4), (2, 3), (3, 2), (1, 2), (4, 0)])
@pytest.mark.parametrize("task", MAKERS)
def test_unequal_lengths_are_an_error(task, sizes):
    inputs, labels = unzip(make_pairs(task, 5))
    with pytest.raises(InputError, match=rf"has {sizes[0]} \w+ and {sizes[1]} (label|target)"):
        read(task, (inputs[: sizes[0]], labels[: sizes[1]]))


@pytest.mark.parametrize("task", MAKERS)
def test_a_tuple_of_two_examples_stays_two_examples(task):
    train, two = make_pairs(task, 30), make_pairs(task, 2, seed=1)
    with warnings.catch_warnings(record=True, action="always") as warned:
        assert read(task, train, test=tuple(two)) == read(task, train, test=two)
    is_ambiguous = any("read as two examples" in str(x.message) for x in warned)
    assert is_ambiguous == (task in ("classify", "translate"))  # all four are strings


@pytest.mark.filterwarnings("error:This tuple")
@pytest.mark.parametrize("container", [list, tuple])
@pytest.mark.parametrize("task", ["tag", "signals", "handwriting", "speech"])
def test_two_inputs_and_two_labels_are_told_from_two_examples(task, container):
    train, two = make_pairs(task, 30), make_pairs(task, 2, seed=1)
    assert read(task, train, test=unzip(two, container)) == read(task, train, test=two)


@pytest.mark.parametrize("task", ["handwriting", "speech"])
def test_two_examples_may_have_their_writers_or_speakers(task):
    train, two = MAKERS[task](30), MAKERS[task](2, seed=1)
    assert read(task, train, test=tuple(two)) == read(task, train, test=two)


def read_texts(data):
    found = read_labelled(data, TextReading())
    return list(zip(found.texts, found.labels, strict=True))


def test_two_texts_are_told_from_two_examples_by_their_types_or_with_a_warning():
    with warnings.catch_warnings(action="error"):
        assert read_texts((["x", "y"], [0, 1])) == [("x", (0,)), ("y", (1,))]
        assert read_texts((["x", 0], ["y", 1])) == [("x", (0,)), ("y", (1,))]
        assert read_texts((pd.Series(["x", "y"]), ["p", "q"])) == [("x", ("p",)), ("y", ("q",))]
        pairs = read_pairs([("a", "b"), ("c", "d")])
        assert read_pairs(tuple(pairs)) == pairs
    with pytest.warns(UserWarning, match="read as two examples. .* list of pairs"):
        assert read_texts((["x", "y"], ["p", "q"])) == [("x", ("y",)), ("p", ("q",))]


def test_labels_may_be_a_column_or_a_matrix_of_0_and_1():
    texts, matrix = np.array(["x", "y", "z"]), np.array([[1, 1], [0, 1], [0, 0]])
    assert read_texts((texts, matrix)) == [("x", (0, 1)), ("y", (1,)), ("z", ())]
    frame = pd.DataFrame(matrix, columns=["p", "q"]).assign(text=texts)
    expected = [("x", ("p", "q")), ("y", ("q",)), ("z", ())]
    assert read_texts((frame[["text"]], frame[["p", "q"]] > 0)) == expected
    assert read_texts((texts[:, None], frame[["p"]])) == [("x", (1,)), ("y", (0,)), ("z", (0,))]


def test_a_gap_in_a_series_is_left_out_as_in_pairs():
    labels = pd.Series([4, None, 5], dtype="Int64")
    with pytest.warns(UserWarning, match="1 row has no label, first at the list, item 1"):
        assert read_texts((pd.Series(list("xyz")), labels)) == [("x", (4,)), ("z", (5,))]


def test_sounds_may_be_paths_or_the_rows_of_an_array():
    sounds = np.sin(np.arange(1600).reshape(2, 800))
    for name, sound in zip(("a.wav", "b.wav"), sounds, strict=True):
        soundfile.write(name, sound, 8000)
    for data in (["a.wav", "b.wav"], ["y", "n"]), (["a.wav", "y"], ["b.wav", "n"]):
        assert [x.label for x in read_clips(data)] == ["y", "n"]
    clips = read_clips((sounds, np.array([7, 8])), sample_rate=8000)
    assert [(len(x.samples), x.label) for x in clips] == [(800, "7"), (800, "8")]


@pytest.mark.filterwarnings("error")
def test_two_recordings_with_a_target_at_each_step_are_told_from_two_examples():
    pairs = [(np.ones((steps, 2)), np.arange(steps) % 2) for steps in (9, 9)]
    expected = read_signals(pairs).fingerprint()
    for data in tuple(pairs), unzip(pairs), unzip(pairs, tuple):
        assert read_signals(data).fingerprint() == expected


@pytest.mark.slow
@pytest.mark.parametrize("task", MAKERS)
def test_run_and_evaluate_take_two_columns(task, training_only):
    from tests.cases import CASES

    train, test = make_pairs(task, 30), make_pairs(task, 6, seed=1)
    result = CASES[task].run(unzip(train, CONTAINERS["Series"]), test=unzip(test), steps=2)
    metrics = result.model.evaluate(unzip(test, CONTAINERS["array"]))
    assert metrics == result.model.evaluate(test)
    for name in CASES[task].metrics:
        assert result.metrics[f"test_{name}"] == pytest.approx(metrics[name])


@pytest.mark.slow
def test_compare_and_tune_take_two_columns():
    train, val = (unzip(topics(x, x), CONTAINERS["Series"]) for x in (60, 12))
    options = {"validation": val, "test": val, "steps": 2, "units": 8, "dim": 8, "verbose": False}
    comparison = keras_seq.compare("classify", train, cells=["elman"], seeds=1, **options)
    assert set(comparison.table.index) == {"elman", "n-grams"}
    assert len(keras_seq.tune("classify", train, trials=1, cell="elman", **options).table) == 1
