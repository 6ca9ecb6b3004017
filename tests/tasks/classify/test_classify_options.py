"""`init`, `threshold`, `refit` and letter case."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.tasks.classify import run
from keras_seq.tasks.classify.tokens import Tokenizer
from tests.support import logged, topics

SMALL = {"units": 8, "dim": 12, "batch_size": 16, "bidirectional": False, "verbose": False}


def test_init_learns_a_new_class_from_new_words_and_keeps_absent_ones(training_only):
    earlier = run(topics(200), steps=60, **SMALL)
    drinks = [(f"{x} and {y}", "drink") for x in ("tea", "ale", "gin") for y in range(10)]
    food = [pair for pair in topics(90, seed=1) if pair[1] == "Food"]
    model = run(drinks + food, init=earlier.path, verbose=False).model
    assert model.labels == [*earlier.model.labels, "drink"]
    words = [set(x.keras_model.design.vocabulary.split("\0")) for x in (earlier.model, model)]
    assert words[0] | {"tea", "ale", "gin"} <= words[1]
    assert model.evaluate(drinks)["network_accuracy"] == 1
    scores = model.evaluate(topics(90, seed=2))
    assert scores["accuracy"] > 0.95 and scores["network_accuracy"] > 0.9
    with pytest.raises(InputError, match="has texts with several labels"):
        run(topics(50, several=True), init=earlier.path)
    with pytest.raises(InputError, match="Leave unlabelled out"):
        run(food, init=earlier.path, unlabelled=["more"])
    with pytest.raises(InputError, match="threshold is for texts with several labels"):
        model.predict(["tea"], threshold=0.3)


def test_a_threshold_reaches_predictions_scores_and_the_export(capsys):
    pairs = topics(150, several=True)
    texts = [text for text, _ in pairs[:30]]
    result = run(pairs, threshold=0.02, steps=20, **SMALL)
    model = keras_seq.load(result.path)
    probabilities = model.predict_proba(texts)

    def above(threshold):
        chosen = (probabilities > threshold) | (probabilities == probabilities.max(1)[:, None])
        return [[x for x, y in zip(model.labels, row, strict=True) if y] for row in chosen]

    assert model.predict(texts) == above(0.02) != above(0.99) == model.predict(texts, 0.99)
    saved = tf.saved_model.load(str(result.path / "export/1"))
    exported = saved.classify(texts)["labels"]
    assert [[x.decode() for x in row if x] for row in exported.numpy()] == above(0.02)
    labelled = list(zip(texts, above(0.99), strict=True))
    assert model.evaluate(labelled, threshold=0.99)["accuracy"] == 1
    assert model.evaluate(labelled)["accuracy"] < 1
    Path("new.txt").write_text("\n".join(texts))
    assert main(["predict", str(result.path), "new.txt", "--json", "--threshold", "0.99"]) == 0
    printed = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["label"] for line in printed] == above(0.99)
    with pytest.raises(InputError, match="threshold"):
        model.predict(texts, threshold=1)


def test_the_network_reads_case_and_is_scored_before_it_learns_the_validation_texts():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefgh"), 5)) for _ in range(80)]
    spellings = {"lower": str.lower, "title": str.title, "upper": str.upper}
    pairs = [(f"see {spell(x)}", label) for x in words for label, spell in spellings.items()]
    with keras_seq.tasks.get("classify").start(steps=80, ngrams=0, dropout=0, **SMALL) as stages:
        plan = stages.plan(stages.read(pairs))
        stages.train(plan)
        model, metrics = plan.evaluator.predictor, stages.evaluate(plan)
    assert model.predict(["see NATO", "see Paris", "see me"]) == ["upper", "title", "lower"]
    assert logged(stages.folder.logs / "validation", "accuracy")[-1] == metrics["val_accuracy"]
    assert model.make_report(plan.evaluator.data.val).metrics()["loss"] != metrics["val_loss"]


def test_keeping_case_changes_no_token():
    random, parts = np.random.default_rng(0), [*"aBÉßЖж'’.,1 \n中-", "N'T", "'LL", "<BR />", "n't"]
    texts = ["".join(random.choice(parts, 12)) for _ in range(300)]
    plain, cased = (Tokenizer("", True, x)(texts) for x in (False, True))
    assert (
        tf.gather(plain.words, plain.ids).to_list() == tf.gather(cased.words, cased.ids).to_list()
    )
    tokens = Tokenizer("", True, True)(["I met McCoy, of the ÜN's B2, on iOS", "Ёж"])
    assert tokens.cases.numpy().tolist() == [1, 0, 1, 0, 0, 0, 2, 0, 2, 0, 0, 0, 1]
    assert tokens.select(np.array([1, 0])).truncate(2).cases.numpy().tolist() == [1, 1, 0]
