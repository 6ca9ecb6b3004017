"""Canonically equal texts give equal results, in training, in Python and in the exports."""

import random
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_seq.embeddings import WordVectors
from tests.cases import CASES
from tests.support import no_previews, train_only, usually

WORDS = ["한글", "값", "학교", "사랑", "Việt", "café", "ёж", "ᾷ"]
DRAW = random.Random(0)
LINES = [" ".join(DRAW.sample(WORDS, 4)) for _ in range(80)]


def in_form(form, texts):
    return [unicodedata.normalize(form, text) for text in texts]


def labelled(lines):
    return [(line, index % 2) for index, line in enumerate(lines)]


def paired(lines):
    return [(line, " ".join(line.split()[::-1])) for line in lines]


def stepped(saved, texts):
    return saved.step(texts, saved.initial_state(len(texts))["state"])["log_probabilities"]


# The data from lines, the predictor's answers, and the SavedModel's.
TASKS = {
    "charlm": (
        list,
        lambda model, x: [model.score(x), model.generate(x[0], 9, seed=0), model.evaluate(x)],
        lambda saved, x: [
            saved.score(x)["log_probability"],
            saved.generate(x[0], 9, seed=0)["text"],
            stepped(saved, x),
        ],
    ),
    "classify": (
        labelled,
        lambda model, x: [model.predict_proba(x)],
        lambda saved, x: [saved.classify(x)["probabilities"]],
    ),
    "glove": (
        list,
        lambda model, x: [[model[word] for word in x[0].split()]],
        lambda saved, x: list(saved.embed(x[0].split()).values()),
    ),
    "translate": (
        paired,
        lambda model, x: [model.predict(x), model.evaluate(paired(x))],
        lambda saved, x: list(saved.translate(x).values()),
    ),
}


@pytest.mark.parametrize("task", usually(["charlm", "classify", "glove"], TASKS))
def test_both_forms_get_the_same_answers(task, monkeypatch):
    no_previews(monkeypatch)
    data, predicted, exported = TASKS[task]
    result = CASES[task].run(data(in_form("NFD", LINES)))
    saved = tf.saved_model.load(result.path / "export/1")
    composed, decomposed = (in_form(form, LINES[:5]) for form in ("NFC", "NFD"))
    np.testing.assert_equal(predicted(result.model, composed), predicted(result.model, decomposed))
    for one, other in zip(exported(saved, composed), exported(saved, decomposed), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("task", usually(["charlm", "glove"], TASKS))
def test_both_forms_train_the_same_model(task, monkeypatch):
    train_only(monkeypatch)
    runs = [CASES[task].run(TASKS[task][0](in_form(x, LINES))) for x in ("NFC", "NFD")]
    np.testing.assert_equal(*(run.model.keras_model.get_weights() for run in runs))
    assert runs[0].metrics == runs[1].metrics


def test_vectors_and_questions_from_files_answer_in_either_form():
    words = ["Émile", "émile", "café", "ёж"]
    vectors = WordVectors(in_form("NFD", words), np.tril(np.ones((4, 4))))
    np.testing.assert_array_equal([vectors[x] for x in in_form("NFC", words)], vectors.vectors)
    Path("rated.txt").write_text("café ёж 9\némile ёж 1\n", encoding="utf-8")
    assert vectors.evaluate("rated.txt")["similarity_coverage"] == 1
