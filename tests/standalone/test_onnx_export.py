"""The ONNX exports of `classify` and `tag`, from raw text, against their predictors."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import keras_seq
from keras_seq.data.tagged.schemes import convert_tags, find_spans
from keras_seq.embeddings import WordVectors
from keras_seq.export.onnx import writer
from keras_seq.export.preprocessing import import_package
from tests.cases import CASES
from tests.contract import stored
from tests.support import journeys, topics

ODD = ["", " \n", "БОРЩ!", "我们吃饭", "Cafe\u0301\u2028goal", "🦊\ud83d", "a\0b", "(I'd) go"]
VECTORS = WordVectors(["oslo", "ski", "we"], np.array([[1, 0], [1, 2], [0, 3]]))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@contextmanager
def open_export(folder):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    with import_package(folder) as package:
        yield session, package


def export_with_random_weights(task, data, **options):
    with CASES[task].start(**options) as run:
        model = run.plan(run.read(data)).job.model
    draw, instance = np.random.default_rng(0), CASES[task].instance
    for weight in {id(x): x for x in [*model.trainable_weights, *model.readout.weights]}.values():
        weight.assign(draw.normal(0, 0.4, weight.shape))
    predictor = instance.predictor(model, instance.options().stored())
    exporter = instance.exporter(predictor)
    exporter.use_examples(None, None)
    writer.export(Path("onnx").resolve(), exporter, task)
    return predictor


def assert_classifies_alike(classifier, folder):
    texts = [*ODD, *(text for text, _ in topics(40, seed=1)), "the Goal " * 700 + "ski"]
    with open_export(folder) as (session, package):
        for batch in texts, texts[:1], []:
            labels, probabilities = session.run(["labels", "probabilities"], package.encode(batch))
            np.testing.assert_allclose(probabilities, classifier.predict_proba(batch), atol=1e-4)
            for found, expected in zip(labels, classifier.predict(batch), strict=True):
                assert list(filter(None, np.ravel(found))) == list(map(str, np.ravel(expected)))


def assert_tags_alike(tagger, folder):
    sentences = [[*tokens, "¿", *tokens[::-1]] for tokens, _ in journeys(20, seed=1)]
    texts = [*ODD, *map(" ".join, sentences)]
    with open_export(folder) as (session, package):
        for batch in texts, texts[:1], []:
            outputs = session.run(["tags", "probabilities"], package.encode(batch))
            spans = package.find_spans(batch, *outputs)
            for found, expected in zip(spans, tagger.predict(batch), strict=True):
                assert [x[:-1] for x in found] == [x[:-1] for x in expected]
                assert [x[-1] for x in found] == pytest.approx([x[-1] for x in expected], abs=3e-4)
        (tags,) = session.run(["tags"], package.encode(sentences))
        tags = [list(filter(None, row)) for row in tags]
        assert tags == tagger.predict(sentences)
        if tagger.scheme != "plain":
            for tokens, own in zip(sentences, tags, strict=True):
                offsets = [(index, index + 1) for index in range(len(own))]
                found = package.locate_spans(tokens, offsets, own, [1] * len(own), True)
                assert [x[:3] for x in found] == find_spans(own)


@pytest.mark.parametrize("name", ["classify", "tag", slow("classify-decomposed")])
def test_a_stored_run_exports_to_a_folder_that_can_move(name):
    shutil.copytree(stored.FOLDER / name / "run", "run")
    Path(keras_seq.export("run", format="onnx")).rename("moved")
    check = assert_tags_alike if name == "tag" else assert_classifies_alike
    check(stored.opened(name), Path("moved"))
    listed = json.loads(Path("moved/model.json").read_text())["files"]
    assert listed == sorted(
        f"preprocessing/{x.name}" for x in Path("moved/preprocessing").iterdir()
    )


@pytest.mark.parametrize(
    ("several", "options"),
    [
        slow(True, {"tokenizer": "sentencepiece", "pooling": "attention", "cell": "lstm"}),
        slow(False, {"cell": "reservoir", "ngrams": 0, "pooling": "max", "max_tokens": 3}),
        slow(True, {"cell": "jordan", "vectors": VECTORS, "dim": None, "pooling": "last"}),
        slow(False, {"cell": "elman", "layers": 2, "ngrams": 1, "bidirectional": True}),
        slow(False, {"cell": "gru", "use_case": False, "normalize_unicode": False, "ngrams": 5}),
    ],
)
def test_the_options_of_classify(several, options):
    classifier = export_with_random_weights("classify", topics(80, several=several), **options)
    assert_classifies_alike(classifier, Path("onnx"))


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        ("bioes", {"cell": "lstm", "bidirectional": True, "vectors": VECTORS}),
        slow("bilou", {"cell": "gru", "bidirectional": False, "layers": 2}),
        slow("iob1", {"cell": "lstm", "bidirectional": False}),
        slow("bio", {"cell": "reservoir", "bidirectional": True}),
        slow("plain", {"cell": "jordan", "bidirectional": True}),
    ],
)
def test_the_options_of_tag(scheme, options):
    pairs = ((x, [tag.replace("FROM", "ИЗ") for tag in tags]) for x, tags in journeys(20))
    data = [(tokens, convert_tags(tags, scheme)) for tokens, tags in pairs]
    tagger = export_with_random_weights("tag", data, scheme=scheme, **options)
    assert_tags_alike(tagger, Path("onnx"))
