import tracemalloc

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from scipy.sparse import csr_array

from keras_seq import InputError
from keras_seq.data.text.labelled import LabelledTexts
from keras_seq.layers.pooling import Pooling
from keras_seq.tasks.base import calibration
from keras_seq.tasks.base.class_report import ClassReport
from keras_seq.tasks.base.classes import chunk_rows, draw_stratified
from keras_seq.tasks.classify import ngrams, run, svm
from keras_seq.tasks.classify.calibration import make_default_blend
from keras_seq.tasks.classify.labels import Classes, compute_sample_weights
from keras_seq.tasks.classify.tokens import Tokenizer
from keras_seq.training.plots import plot_confusion_matrix
from tests.support import contents, topics


def labelled(labels):
    return LabelledTexts(
        "data", [f"text {index}" for index in range(len(labels))], [tuple(x) for x in labels]
    )


@pytest.mark.parametrize("kind", ["last", "mean", "max", "attention"])
def test_pooling_is_its_definition_whatever_the_padding(kind):
    random, lengths = np.random.default_rng(0), [5, 2, 0]
    values, layer = random.normal(size=(3, 5, 4)).astype("f"), Pooling(kind, two_way=True)
    layer.build(values.shape)
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])

    def attention(x):
        kernel, query = layer.get_weights()
        return scipy.special.softmax(np.tanh(x @ kernel) @ query) @ x

    definition = {
        "last": lambda x: [*x[-1, :2], *x[0, 2:]],
        "mean": lambda x: x.mean(0),
        "max": lambda x: x.max(0),
        "attention": attention,
    }[kind]
    found = layer(values, np.arange(5) < np.array(lengths)[:, None])
    expected = [definition(values[0]), definition(values[1, :2]), np.zeros(4)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("prior", [np.zeros(16), np.linspace(-1, 1, 16)])
def test_the_svm_finds_the_minimum_that_scipy_does(prior):
    random = np.random.default_rng(0)
    dense = (random.normal(size=(60, 15)) * (random.random((60, 15)) < 0.3) / 2).astype("f")
    signs, costs, scales = (
        random.choice([-1.0, 1.0], 60),
        random.uniform(0.2, 2, 60),
        random.uniform(0.5, 2, 15),
    )

    def objective(w):
        hinges = np.maximum(0, 1 - signs * (dense @ w[:-1] + w[-1]))
        return (w - prior) ** 2 @ (1 / np.append(scales, 1)) / 2 + costs @ hinges**2

    found = svm.solve(scipy.sparse.csr_array(dense), signs, costs, scales, prior)
    np.testing.assert_allclose(found, scipy.optimize.minimize(objective, np.zeros(16)).x, atol=0.02)


def test_ngram_features_are_those_of_plain_python():
    texts = ["b a b a", "", "a b", "ёжик b", "a a"]

    def grams(text):
        words = ["START", *text.split()]
        runs = {(*words[max(0, x - n) : x],) for x in range(2, len(words) + 1) for n in (1, 2)}
        return runs | {
            f" {x} "[y : y + n] for x in words[1:] for n in (3, 4, 5) for y in range(len(x) + 3 - n)
        }

    tokens, vectorizer = Tokenizer("", True)(texts), ngrams.NGramVectorizer(2, char_ngrams=True)
    keys = np.unique(vectorizer.extract(tokens)[1])
    rows, columns, values = vectorizer.transform(tokens, keys, np.ones(len(keys), "f"))
    matrix = scipy.sparse.csr_array((values.numpy(), (rows.numpy(), columns.numpy()))).toarray()
    sets = list(map(grams, texts))
    cosines = [[len(x & y) / max(1, len(x) * len(y)) ** 0.5 for x in sets] for y in sets]
    np.testing.assert_allclose(matrix @ matrix.T, cosines, atol=1e-6)


def test_a_long_text_keeps_both_ends():
    assert Tokenizer("", True)(["a b c d e f g", "c"]).truncate(5).ids.to_list() == [
        [0, 1, 2, 5, 6],
        [2],
    ]


@pytest.mark.parametrize("several", [False, True])
def test_calibration_recovers_the_blend_that_drew_the_labels(several):
    random = np.random.default_rng(0)
    logits, margins = random.normal(size=(2, 20_000, 3))
    chances = calibration.to_probabilities(0.3 * logits + 2 * margins - several, several)
    drawn = (
        random.random(chances.shape) < chances
        if several
        else random.multinomial(1, chances.astype(float)) > 0
    )
    blend, _ = calibration.fit_blend(
        logits,
        margins,
        csr_array(drawn),
        np.ones(len(drawn)),
        make_default_blend(True, several),
        several,
    )
    np.testing.assert_allclose(blend, [0.3, 2, -several], atol=0.06)


def test_the_split_keeps_each_class_its_share_and_its_last_text():
    data = labelled("a" * 700 + "b" * 280 + "c" * 19 + "d")
    rows = np.flatnonzero(
        draw_stratified(data, Classes.from_data(data), 100, 0, np.arange(len(data)))
    )
    held = data.part(rows)
    assert [held.labels.count((x,)) for x in "abcd"] == [70, 28, 2, 0]


@pytest.mark.parametrize(
    ("known", "given", "expected"),
    [
        ([1, 0], ["4.0", "0", "07"], [1, 0, 4, "07"]),
        (["b", "1"], [2, 1, "a"], ["b", "1", "2", "a"]),
    ],
)
def test_new_labels_follow_the_earlier_ones_and_take_their_type(known, given, expected):
    data = labelled([[label] for label in given])
    assert Classes.from_data(data, Classes(known, False, False)).labels == expected


def test_balanced_classes_weigh_alike():
    data = labelled("aaaaaabbc")
    classes = Classes.from_data(data)
    truth = classes.encode(data.labels)
    weights = compute_sample_weights(truth, classes.compute_weights(truth, "balanced"))
    np.testing.assert_allclose(weights @ truth[:, :-1], 3)
    assert classes.compute_weights(truth, {"B": 5}).tolist() == [1, 5, 1]


def test_spellings_of_a_label_are_one_class():
    with pytest.warns(UserWarning, match="'SPAM' and 'Spam'"):
        classes = Classes.from_data(labelled([["Spam"], ["Spam"], ["SPAM"], [1]]))
    assert classes.labels == [1, "Spam"] and not classes.multi_label
    assert classes.encode([["1.0"], ["spam"], ["new"]]).argmax(1).tolist() == [0, 1, 2]


def test_the_report_has_the_figures_worked_out_by_hand():
    chances = np.array([[0.95, 0.05], [0.35, 0.65], [0.15, 0.85], [0.25, 0.75], [0.55, 0.45]])
    data = labelled("aabbz")
    data.texts[1] = "\x1b[2Jtwo\nlines"
    chunks = [(x, x[:, ::-1]) for x in (chances[:2], chances[2:])]
    report = ClassReport(Classes(["a", "b"], False, False), data, chunks)
    assert report.metrics() == pytest.approx(
        {
            "accuracy": 3 / 5,
            "network_accuracy": 1 / 5,
            "macro_f1": (0.5 + 0.8 + 0) / 3,
            "loss": -np.log([0.95, 0.35, 0.85, 0.75]).mean(),
            "calibration_error": (0.05 + 0.65 + 0.15 + 0.25 + 0.55) / 5,
        }
    )
    assert report.count_confusions(9)[0].tolist() == [[1, 1, 0], [0, 2, 0], [1, 0, 0]]
    accuracy, _, *lines = report.text().splitlines()
    assert accuracy == "accuracy 60.0% of 5 texts"
    assert lines[2].split() == ["b", "0.667", "1.000", "0.800", "2"]
    assert lines[-2:] == [
        "0.650  b, but labelled a:  [2Jtwo lines",
        "0.550  a, but labelled z: text 4",
    ]


def test_there_is_no_loss_without_a_known_label():
    even = np.array([[0.5, 0.5]])
    report = ClassReport(Classes(["a", "b"], False, False), labelled("z"), [(even, even)])
    assert np.isnan(report.metrics()["loss"])


def test_a_name_that_the_font_lacks_is_drawn_as_a_number():
    counts = np.eye(2, dtype=int)
    found, expected = (
        plot_confusion_matrix(counts, x, x) for x in (["ёж", "猫"], ["ёж", "class 2"])
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([("a", "x"), ("b", "x")], {}, "only one class"),
        ([(str(x), x) for x in range(30)], {}, "30 classes for 30 texts"),
        (["a", "b"], {}, "pairs"),
        (topics(9), {"class_weight": {"absent": 2}}, "no label of the training data"),
        (topics(9), {"vectors": "absent.txt"}, "no file or folder"),
        (topics(9), {"vectors": "a", "unlabelled": "b"}, "Leave vectors out"),
        (topics(9), {"cell": "window"}, "Choose a recurrent cell"),
        (topics(9), {"pooling": "sum"}, "'attention'"),
    ],
)
def test_bad_input_writes_nothing(data, options, message):
    with pytest.raises(InputError, match=message):
        run(data, out="run", **options)
    assert not contents(".")


def test_calibration_is_the_same_in_chunks(monkeypatch):
    random = np.random.default_rng(0)
    logits, margins = random.normal(size=(2, 50, 4))
    given = logits, margins, csr_array(np.eye(4, dtype=bool)[margins.argmax(1)]), random.random(50)
    given += (make_default_blend(True, False),)
    whole = np.append(*calibration.fit_blend(*given))
    monkeypatch.setattr("keras_seq.tasks.base.classes._SCORES_AT_ONCE", 28)
    np.testing.assert_allclose(np.append(*calibration.fit_blend(*given)), whole, atol=1e-9)


def test_memory_does_not_grow_with_texts_times_classes(monkeypatch):
    monkeypatch.setattr("keras_seq.tasks.base.classes._SCORES_AT_ONCE", 1 << 16)
    texts, count = 10_000, 4000
    data = labelled([[row % count] for row in range(texts)])
    classes = Classes.from_data(data)
    columns = (np.arange(texts)[rows, None] % count for rows in chunk_rows(texts, count))
    perfect = (np.float32(x == np.arange(count)) for x in columns)
    tracemalloc.start()
    held = draw_stratified(data, classes, 1000, 0, np.arange(texts))
    compute_sample_weights(classes.encode(data.labels), np.ones(count))
    report = ClassReport(classes, data, ((x, x) for x in perfect))
    assert report.text() and report.metrics()["accuracy"] == 1 and held.sum() == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < texts * count / 4


def test_the_loss_of_several_labels_is_summed_for_each_text():
    chances, classes = np.array([[0.9, 0.6], [0.2, 0.7]]), Classes(["a", "b"], True, False)
    report = ClassReport(classes, labelled([["a", "b"], ["b"]]), [(chances, chances)])
    assert report.metrics()["loss"] == pytest.approx(-np.log([0.9, 0.6, 0.8, 0.7]).sum() / 2)
