"""The estimators, as a user of scikit-learn meets them."""

import copy
import dataclasses
import enum
import gc
import pickle
import signal
import tempfile
import weakref
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

import keras_seq
from keras_seq.data.signals import read_signals
from keras_seq.data.text.labelled import read_labelled
from keras_seq.data.text.text_rows import TextReading
from keras_seq.sklearn import SignalClassifier, SignalRegressor, TextClassifier
from keras_seq.sklearn.labels import as_labels, find_classes, name_classes
from keras_seq.tasks.base.classes import normalize_label
from keras_seq.training.loop import Loop
from tests.support import ROOT, python, topics
from tests.test_process import leaving_no_trace

TEXT = {"cell": "elman", "units": 8, "dim": 8, "steps": 3, "bidirectional": False}
RIDGE = {"cell": "reservoir", "units": 16}
TEXTS, TOPICS = map(list, zip(*topics(120), strict=True))
LEVELS = np.arange(48) % 3
WAVES = np.random.default_rng(0).normal(LEVELS[:, None, None], 0.3, (48, 12, 2))
# A task would merge the first two and drop the third. Their sorted order is another.
NAMES = np.array(["spam", "Spam", "?"])[LEVELS]


@pytest.fixture(scope="module")
def text_model():
    return TextClassifier(**TEXT).fit(pd.Series(TEXTS, range(240, 0, -2)), pd.Categorical(TOPICS))


@pytest.fixture(scope="module")
def signal_model():
    return SignalClassifier(**RIDGE, validation=0).fit(WAVES, NAMES)


@pytest.fixture
def list_files(monkeypatch):
    """Those in the working and the temporary folder, but for those TensorFlow removes at exit."""
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    return lambda: [x for x in Path.cwd().iterdir() if not x.name.startswith("__autograph")]


@pytest.mark.parametrize(
    ("kind", "task"),
    [(TextClassifier, "classify"), (SignalClassifier, "signals"), (SignalRegressor, "signals")],
)
def test_the_parameters_are_the_tasks_options(kind, task):
    options = {x.name: x.default for x in dataclasses.fields(keras_seq.tasks.get(task).options)}
    parameters = kind().get_params()
    assert parameters.pop("verbose") is False and parameters.items() < options.items()
    assert {"cell", "units", "seed", "validation", "init"} < parameters.keys()
    assert not {"out", "resume", "test", "header", "mode"} & parameters.keys()
    estimator = clone(kind(units=4).set_params(cell="lstm"))
    assert repr(pickle.loads(pickle.dumps(estimator))) == f"{kind.__name__}(cell='lstm', units=4)"
    assert is_regressor(estimator) == (kind is SignalRegressor) != is_classifier(estimator)
    with pytest.raises(TypeError, match=r"no parameter 'random_state'. Set seed"):
        kind(random_state=0)
    with pytest.raises(TypeError, match=r"no parameter 'unit'. It has .* units"):
        kind(unit=4)
    for use in estimator.predict, estimator.save:
        with pytest.raises(NotFittedError):
            use("a")


def test_texts_come_in_any_container_and_labels_go_back_sorted(text_model):
    assert text_model.classes_.tolist() == ["-1", "=sport", "Food"]
    probabilities = text_model.predict_proba(TEXTS)
    assert text_model.classes_[probabilities.argmax(axis=1)].tolist() == TOPICS
    column = pd.DataFrame({"text": TEXTS})
    for texts in tuple(TEXTS), np.array(TEXTS), column, column.to_numpy(), iter(TEXTS):
        np.testing.assert_array_equal(text_model.predict_proba(texts), probabilities)
    assert text_model.score(TEXTS, TOPICS) == 1


def test_a_saved_estimator_is_a_run(text_model):
    path = text_model.save("run")
    assert keras_seq.load(path).predict(TEXTS) == text_model.predict(TEXTS).tolist()
    with pytest.raises(ValueError, match="already holds a run"):
        text_model.save("run")
    assert text_model.save("run", overwrite=True) == path


def test_labels_that_a_task_would_change_come_back_as_they_were(signal_model):
    assert signal_model.classes_.tolist() == ["?", "Spam", "spam"]
    np.testing.assert_array_equal(signal_model.predict(WAVES), NAMES, strict=True)


class Level(enum.IntEnum):
    LOW, HIGH = 1, 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "labels",
    [
        *([10, -1], [True, False], [1.0, 2.0], list(Level), [2**60, 2**60 + 1], [b"a", b"b"]),
        *(["1", "1.0"], ["007", "7"], ["1.5", "2.5"], ["a", " a"], ["", "b"], ["NA", "1", "2"]),
        *(["nan", "b"], ["['a']", "b"], ["__label__a", "a"], ["é", "e\u0301"], ["a\0b", "\ud800"]),
        *(["-1", "=sport", "a b", "饭"], np.array(["2020", "2021"], "datetime64[D]")),
    ],
    ids=ascii,
)
def test_each_class_gets_a_name_that_both_tasks_keep(labels):
    names = name_classes(find_classes(as_labels(labels)))
    assert len(set(map(normalize_label, names))) == len(labels)
    texts = read_labelled([("text", x) for x in names], TextReading())
    reading = keras_seq.tasks.signals.Options(mode="classify")
    signals = read_signals([(WAVES[0], x) for x in names], reading)
    for read in [x for (x,) in texts.labels], signals.targets:
        assert list(map(normalize_label, read)) == list(map(normalize_label, names))


def test_signals_may_have_any_lengths_and_padding(signal_model):
    ragged = [x[: 8 + at % 5] for at, x in enumerate(WAVES[:6])]
    padded = np.stack(
        [np.pad(x, [(0, 12 - len(x)), (0, 0)], constant_values=np.nan) for x in ragged]
    )
    expected = signal_model.predict_proba(ragged)
    forms = [padded, np.ma.masked_invalid(padded), pd.Series(ragged, range(6, 0, -1))]
    for form in *forms, [x.tolist() for x in ragged], list(map(pd.DataFrame, ragged)):
        np.testing.assert_allclose(signal_model.predict_proba(form), expected, atol=1e-5)
    with pytest.raises(ValueError, match=r"looks like \[channels, time\]"):
        signal_model.predict(WAVES.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="channel"):
        signal_model.predict(WAVES[0])  # twelve sequences of one channel, and never one of two


def test_a_fit_is_silent_and_leaves_no_trace_and_a_pickle_predicts_alike(list_files, capfd):
    table = WAVES[..., 0]
    with leaving_no_trace():
        model = SignalRegressor(**RIDGE, validation=0).fit(table, 1.5 * LEVELS)
        loaded = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(loaded.predict(list(table)), model.predict(table))
    assert model.score(table, 1.5 * LEVELS) > 0.8
    assert not list_files() and capfd.readouterr() == ("", "")
    weight = weakref.ref(model.model_.keras_model.weights[0].value)
    with pytest.raises(ValueError, match="48 samples, and y has 47"):
        model.fit(table, LEVELS[1:])
    assert weight() is None and not hasattr(model, "model_")


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (TextClassifier(), "one text", ["a"], r"One text is \[text\]"),
        (TextClassifier(), [], [], "no texts"),
        (TextClassifier(), ["a", None], [0, 1], "Item 1 of X is None"),
        (TextClassifier(), pd.Series(["a", None]), [0, 1], "Item 1 of X is None"),
        (TextClassifier(), pd.DataFrame({"a": TEXTS, "b": TEXTS}), TOPICS, "2 columns"),
        (TextClassifier(), csr_array(np.eye(2)), [0, 1], "No vectorizer"),
        (TextClassifier(), ["a", "b"], ["x", np.nan], "no label for sample 1"),
        (TextClassifier(), ["a", "b"], ["x", 1], "cannot be sorted"),
        (TextClassifier(), ["a", "b"], [0.5, 1.5], "continuous"),
        (TextClassifier(), ["a", "b"], [["x"], ["x", "y"]], "MultiLabelBinarizer"),
        (TextClassifier(), ["a", "b"], ["x", "x"], "only one class"),
        (TextClassifier(units=0), TEXTS, TOPICS, "units=0"),
        (TextClassifier(class_weight={"food": 2}), TEXTS, TOPICS, "food is not in y"),
        (TextClassifier(validation="a.csv"), TEXTS, TOPICS, r"fraction, or \(X, y\)"),
        (TextClassifier(validation=(["a"], ["new"])), TEXTS, TOPICS, "new is not in y"),
        (SignalClassifier(), WAVES.transpose(0, 2, 1), LEVELS, "set channels_first to True"),
        (SignalClassifier(), [WAVES[0], 1.0], [0, 1], "among its sequences"),
        (SignalClassifier(), WAVES[..., None], LEVELS, "no sequence of numbers"),
        (SignalClassifier(), "a.csv", LEVELS, "convert string"),
        (SignalRegressor(), WAVES, WAVES[..., 0], "1d array"),
        (SignalRegressor(), WAVES, NAMES, "convert string"),
    ],
)
def test_bad_input_is_a_value_error(estimator, X, y, message, monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: 0)  # it takes most of the time
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)


def test_without_scikit_learn_only_the_estimators_are_missing():
    printed = python("""
        import sys
        import keras_seq.sklearn

        assert "sklearn" not in sys.modules and "numpy" not in sys.modules
        try:
            from keras_seq.sklearn import TextClassifier
        except keras_seq.InputError as error:
            print(error)
    """)
    assert "TextClassifier needs sklearn" in printed and '"scikit-learn>=1.6"' in printed


@pytest.mark.slow
@pytest.mark.parametrize("ending", [KeyboardInterrupt, keras_seq.DivergedError])
def test_a_fit_that_ends_badly_leaves_no_folder_and_no_model(ending, list_files, monkeypatch):
    step = Loop._step

    def end(*arguments):
        if ending is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        return step(*arguments) and ending is KeyboardInterrupt

    monkeypatch.setattr(Loop, "_step", end)
    model = SignalClassifier(cell="elman", units=4, steps=5, blend=False)
    with pytest.raises(ending):
        model.fit(WAVES, LEVELS)
    assert not list_files() and not hasattr(model, "model_")


@pytest.mark.slow
def test_a_fit_gives_the_model_that_a_run_gives(text_model, training_only):
    run = keras_seq.tasks.classify.run((TEXTS, TOPICS), **TEXT, verbose=False)
    np.testing.assert_array_equal(
        text_model.model_.predict_proba(TEXTS), run.model.predict_proba(TEXTS)
    )
    options = {"cell": "elman", "units": 4, "steps": 5, "seed": 3}
    run = keras_seq.tasks.signals.run((WAVES, LEVELS / 2), **options, verbose=False)
    model = SignalRegressor(**options).fit(WAVES, LEVELS / 2)
    np.testing.assert_array_equal(model.model_.predict(WAVES), run.model.predict(WAVES))
    np.testing.assert_allclose(model.predict(WAVES), run.model.predict(WAVES), atol=1e-5)
    other = model.set_params(seed=4).fit(WAVES, LEVELS / 2)
    assert np.abs(other.predict(WAVES) - run.model.predict(WAVES)).max() > 1e-3


@pytest.mark.slow
def test_a_saved_estimator_is_exported_served_and_fine_tuned(text_model):
    from tests.serving.support import serving

    path = text_model.save("run")
    assert (keras_seq.export(path) / "saved_model.pb").exists()
    with serving("classify", keras_seq.load(path)) as client:
        assert client.get("/api/run").status == 200
    texts, labels = zip(*(x for x in topics(60, seed=1) if x[1] != "-1"), strict=True)
    tuned = TextClassifier(init=path, steps=2).fit(texts, labels)
    assert tuned.classes_.tolist() == ["=sport", "Food"] and tuned.score(texts, labels) > 0.9
    np.testing.assert_allclose(tuned.predict_proba(TEXTS).sum(axis=1), 1)


@pytest.mark.slow
def test_fitted_estimators_open_in_a_new_process(text_model, signal_model):
    jobs = [(text_model, TEXTS), (copy.deepcopy(signal_model), WAVES)]
    joblib.dump([(model, X, model.predict_proba(X)) for model, X in jobs], "models.joblib")
    code = """
        import joblib

        for model, X, expected in joblib.load("models.joblib"):
            print(abs(model.predict_proba(X) - expected).max() < 1e-5)
    """
    assert python(code, PYTHONPATH=str(ROOT)).split() == ["True", "True"]


@pytest.mark.slow
def test_several_labels_are_a_matrix():
    texts, labels = zip(*topics(200, several=True), strict=True)
    matrix = MultiLabelBinarizer(classes=["Food", "unused", "-1", "=sport"]).fit_transform(labels)
    matrix[:1] = 0
    options = {"validation": (texts[:40], matrix[:40]), "class_weight": {2: 2.0}}
    model = TextClassifier(**TEXT, **options).fit(texts, csr_array(matrix))
    probabilities = model.predict_proba(texts)
    assert model.classes_.tolist() == [0, 1, 2, 3] and not probabilities[:, 1].any()
    np.testing.assert_array_equal(
        model.predict(texts), (probabilities > 0.5).astype(int), strict=True
    )
    assert model.score(texts, matrix) > 0.9


@pytest.mark.slow
def test_channels_may_come_first(signal_model):
    swapped = WAVES.transpose(0, 2, 1)
    model = clone(signal_model).set_params(channels_first=True).fit(swapped, NAMES)
    np.testing.assert_allclose(model.predict_proba(swapped), signal_model.predict_proba(WAVES))
    assert model.fit(WAVES[..., 0], NAMES).score(list(WAVES[..., 0]), NAMES) > 0.9


@pytest.mark.slow
def test_a_text_classifier_ends_a_pipeline_and_is_calibrated():
    table = pd.DataFrame({"text": TEXTS, "id": range(120)}, range(120, 0, -1))
    labels = pd.Series(TOPICS, table.index).map({"Food": 7, "-1": -1, "=sport": 30})
    column = ColumnTransformer([("text", "passthrough", ["text"])])
    model = TextClassifier(**TEXT, validation=0)
    found = cross_val_predict(make_pipeline(column, model), table, labels, cv=2)
    assert found.dtype == labels.dtype and (found == labels).mean() > 0.9
    assert CalibratedClassifierCV(model, cv=2).fit(TEXTS, labels).score(TEXTS, labels) > 0.9


@pytest.mark.slow
def test_signal_estimators_are_searched_in_two_processes_and_cross_validated(list_files):
    ragged = [x[: 8 + at % 5] for at, x in enumerate(WAVES)]
    model = SignalClassifier(**RIDGE, validation=0)
    search = GridSearchCV(model, {"units": [8, 16]}, scoring="neg_log_loss", cv=2, n_jobs=2)
    assert search.fit(ragged, NAMES).best_score_ > -np.log(3)
    assert (search.predict(ragged) == NAMES).mean() > 0.9
    pipeline = make_pipeline(StandardScaler(), SignalRegressor(**RIDGE))
    assert cross_val_score(pipeline, WAVES[..., 0], LEVELS, cv=2).min() > 0.7
    assert not list_files()
