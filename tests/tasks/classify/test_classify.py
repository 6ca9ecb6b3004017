import csv
import io
import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.cli import main
from keras_seq.embeddings import WordVectors
from keras_seq.tasks.classify import run
from keras_seq.training.train_step import TrainStep
from tests.bare import without_us
from tests.support import logged, no_previews, topics, train_only

SMALL = {"units": 16, "dim": 20, "batch_size": 16, "steps": 120, "verbose": False}
ODD = [
    "",
    " \n",
    "БОРЩ!",
    "我们吃饭",
    "\u0085goal\u2028",
    "dreadfully",
    "🦊\0",
    "the " * 2000 + "ski",
]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    pairs = sorted(topics(400), key=lambda pair: pair[1])
    test = [*topics(99, seed=1), ("<b>new</b>", "unheard of")]
    with pytest.warns(UserWarning, match="1 of 100 texts have a label that was unseen"):
        out = tmp_path_factory.mktemp("classify") / "run"
        options = SMALL | {"cell": "elman", "unlabelled": ["more, more"], "log_examples": True}
        return run(pairs, test=test, out=out, **options)


def test_a_run_learns_reports_loads_and_serves(result, capsys, monkeypatch):
    """One test, so that the workers do not each train the fixture."""
    metrics, model = result.metrics, keras_seq.load(result.path)
    assert metrics["test_accuracy"] == 0.99 and metrics["test_network_accuracy"] > 0.9
    assert metrics["val_calibration_error"] < 0.1
    assert model.predict(ODD[2:])[:4] == ["Food", "Food", "=sport", "-1"]
    assert model.predict(ODD[-1:]) == ["=sport"] and model.predict([]) == []
    chances = model.predict_proba(ODD)
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(chances, result.model.predict_proba(ODD), atol=1e-6)
    np.testing.assert_allclose(chances, [model.predict_proba([x])[0] for x in ODD], atol=1e-5)
    with pytest.raises(keras_seq.InputError, match=r"\[text\]"):
        model.predict("one text")
    for missing in (None, np.nan, np.float32("nan")):
        with pytest.raises(keras_seq.InputError, match=f"Item 1 is {missing}.*dropna"):
            model.predict(["ski", missing])

    (report,) = logged(result.path / "logs", "report/test")
    assert all(line.startswith(b"    ") for line in report.item().split(b"\n"))
    assert b"labelled unheard of: <b>new</b>" in report.item()
    assert logged(result.path / "logs", "confusion/val")

    shutil.copytree(result.path / "export/1", "moved")
    Path("texts.json").write_text(json.dumps(ODD))
    served = without_us("""
        import json
        import tensorflow as tf
        model = tf.saved_model.load("moved")
        serve = model.signatures["serving_default"]
        assert len(serve(tf.constant([b"\\xff"]))["labels"]) == 1
        assert len(serve(tf.constant([], tf.string))["labels"]) == 0
        found = serve(tf.constant(json.load(open("texts.json"))))
        labels = [label.decode() for label in found["labels"].numpy()]
        print(json.dumps([labels, found["probabilities"].numpy().tolist()]))
    """)
    assert json.loads(served)[0] == model.predict(ODD)
    np.testing.assert_allclose(json.loads(served)[1], chances, atol=1e-5)

    monkeypatch.setattr(keras_seq, "load", lambda _, device: model)
    piped = io.BytesIO(b'id;text\n1;"bread\nand more"\n2;\n' + b"3;ski\n" * 2500)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert main(["predict", str(result.path)]) == 0
    printed = capsys.readouterr()
    assert "without a text get no label: 1, first at standard input, line 4" in printed.err
    rows = list(csv.DictReader(io.StringIO(printed.out)))
    assert len(rows) == 2502 and [x["line"] for x in rows[:3]] == ["2", "4", "5"]
    assert (rows[0]["label"], rows[-1]["label"]) == ("Food", "'=sport")
    assert rows[1]["label"] == rows[1]["probability"] == ""
    assert_no_cell_is_a_formula(result.path, capsys)
    Path("more.txt").write_text("food bread\n-1 awful\n-1 goal\n")
    assert main(["evaluate", str(result.path), "more.txt"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] == pytest.approx(2 / 3)


def assert_no_cell_is_a_formula(path, capsys):
    texts = ["=1+1", " @SUM(A1)", "a;=b", "\t-x", "-1.5", "a = b"]
    Path("new.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    assert main(["predict", str(path), "new.jsonl"]) == 0
    cells = [row["text"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]
    assert cells == ["'=1+1", "' @SUM(A1)", "a;'=b", "'\t'-x", "-1.5", "a = b"]
    assert main(["predict", str(path), "new.jsonl", "--json"]) == 0
    assert [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()] == texts


PIECES = SMALL | {
    "tokenizer": "sentencepiece",
    "pooling": "attention",
    "bidirectional": False,
    "class_weight": "balanced",
    "steps": 50,
}


@pytest.mark.slow
def test_several_labels_with_sentencepiece(monkeypatch):
    pairs = topics(400, several=True)
    texts, labels = zip(*topics(30, 1, several=True), strict=True)
    no_previews(monkeypatch)
    unbroken = run(pairs, **PIECES)
    assert list(map(set, unbroken.model.predict(texts))) == list(map(set, labels))
    Path("texts.json").write_text(json.dumps([*texts, *ODD]))
    shutil.copytree(unbroken.path / "export/1", "moved")
    served = without_us("""
        import json
        import tensorflow as tf
        model = tf.saved_model.load("moved")
        outputs = model.classify(json.load(open("texts.json")))
        labels = [label.decode() for label in outputs["labels"][0].numpy() if label]
        print(json.dumps([labels, outputs["probabilities"].numpy().tolist()]))
    """)
    first_labels, probabilities = json.loads(served)
    expected = unbroken.model.predict_proba([*texts, *ODD])
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    assert set(first_labels) == set(labels[0])

    take = TrainStep.run_step

    def interrupting(self, step, *rest):
        if step == 30:
            signal.raise_signal(signal.SIGINT)
        return take(self, step, *rest)

    train_only(monkeypatch)
    monkeypatch.setattr(TrainStep, "run_step", interrupting)
    with pytest.raises(KeyboardInterrupt):
        run(pairs, out="run", **PIECES)
    resumed = run(pairs, out="run", resume=True, verbose=False)
    weights = (x.model.keras_model.get_weights() for x in (resumed, unbroken))
    assert all(map(np.array_equal, *weights))


@pytest.mark.parametrize("several", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_reservoir_is_solved_for_in_one_pass(several, training_only):
    options = SMALL | {"units": 64, "ngrams": 0, "bidirectional": False, "pooling": "max"}
    result = run(topics(400, several=several), cell="reservoir", **options)
    assert json.loads((result.path / "run.json").read_text())["training"]["steps"] == 23
    assert result.metrics["val_accuracy"] > 0.8 and result.metrics["val_calibration_error"] < 0.1
    loaded = keras_seq.load(result.path)
    assert loaded.keras_model.readout.ridge == result.model.keras_model.readout.ridge > 0
    np.testing.assert_array_equal(
        loaded.predict_proba(ODD[:6]), result.model.predict_proba(ODD[:6])
    )


def test_a_reservoir_trains_its_readout_alone_with_no_string_in_the_step(
    training_only, monkeypatch
):
    """The vectors say what a word means, so one that training never saw is understood."""
    good, bad = ["Good", "fine", "splendid"], ["bad", "poor", "wretched"]
    table = np.random.default_rng(0).normal(0, 0.2, (7, 8))
    table[:3, :4] += 1
    table[3:6, 4:] += 1
    WordVectors([*good, *bad, "so"], table).save("vectors.bin")
    pairs = [(f"so {word}", word in good) for word in good[:2] + bad[:2]] * 20
    steppers, take = set(), TrainStep.run_step
    monkeypatch.setattr(
        TrainStep, "run_step", lambda self, *x: steppers.add(self) or take(self, *x)
    )
    options = {"units": 32, "steps": 60, "ngrams": 0, "validation": 0, "verbose": False}
    model = run(pairs, cell="reservoir", readout="gradient", vectors="vectors.bin", **options).model
    assert model.predict(["so splendid", "so wretched"]) == [True, False]
    assert model.predict(["so finest", "so poorly"]) == [True, False]  # through their subwords
    network = model.keras_model
    assert [id(x) for x in network.trainable_weights] == [id(x) for x in network.readout.weights]

    graph = steppers.pop().graph.graph.as_graph_def()
    nodes = [
        *graph.node,
        *(node for function in graph.library.function for node in function.node_def),
    ]
    assert not [x.op for x in nodes if "String" in x.op or "Table" in x.op]
    assert not [
        x.op for x in nodes for y in x.attr.values() if y.type == tf.string.as_datatype_enum
    ]


def test_a_tfds_set_gives_its_labels_names(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    from keras_seq.data.text.labelled import read_labelled
    from keras_seq.data.text.text_rows import TextReading

    features = {
        "text": tfds.features.Text(),
        "label": tfds.features.ClassLabel(names=["neg", "pos"]),
    }
    records = [{"text": "ёж", "label": 1}, {"text": "b", "label": 0}, {"text": "c", "label": -1}]
    tfds.dataset_builders.store_as_tfds_dataset(
        name="tiny_reviews",
        version="1.0.0",
        features=tfds.features.FeaturesDict(features),
        split_datasets={"train": list(enumerate(records))},
        data_dir=tmp_path,
    )
    builder = tfds.builder_from_directory(tmp_path / "tiny_reviews/1.0.0")
    monkeypatch.setattr(tfds, "builder", lambda _: builder)
    with pytest.warns(UserWarning, match="1 row has no label"):
        found = read_labelled("tfds:tiny_reviews", TextReading())
    assert sorted(zip(found.texts, found.labels, strict=True)) == [
        ("b", ("neg",)),
        ("ёж", ("pos",)),
    ]


@pytest.mark.slow
def test_default_options_learn_real_questions(shared_data, training_only):
    data = shared_data / "classify/trec/train_5500.label"
    result = run(data, encoding="latin-1", label_pattern="[^:]+", epochs=3, verbose=False)
    assert result.metrics["val_accuracy"] > 0.86 and result.metrics["val_network_accuracy"] > 0.8


def test_two_aligned_files_are_data_validation_and_test():
    def write(name, pairs):
        for ending, lines in zip(("txt", "lab"), zip(*pairs, strict=True), strict=True):
            Path(f"{name}.{ending}").write_text("\n".join(lines))
        return Path(f"{name}.txt"), f"{name}.lab"

    held = topics(30, seed=1)
    more = write("more", held)
    result = run(write("train", topics(200)), validation=more, test=more, out="run", **SMALL)
    assert result.model.evaluate(more) == result.model.evaluate(held)
    assert result.metrics["test_accuracy"] == result.metrics["val_accuracy"] > 0.9
    assert json.loads(Path("run/run.json").read_text())["options"]["test"] == [
        "more.txt",
        "more.lab",
    ]
    flags = ["--test", "more.txt", "more.lab", "--steps", "2", "--units", "4", "--out", "cli"]
    assert main(["classify", "train.txt", "train.lab", *flags]) == 0
    assert main(["evaluate", "cli", "more.txt", "more.lab"]) == 0
    assert keras_seq.load("cli").labels == result.model.labels
