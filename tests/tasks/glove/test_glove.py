import json
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import DivergedError, InputError
from keras_seq.cli import main
from keras_seq.embeddings import WordVectors
from keras_seq.tasks.glove import run
from keras_seq.tasks.glove.learner import GloveLearner
from tests.support import clustered, contents, logged

SMALL = {"dim": 20, "epochs": 12, "verbose": False}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glove")
    (folder / "pairs").write_text("cat dog 9\nred pink 8\ncat two 1\nfox grey 2\ncat absent 5\n")
    saves = {"save_counts": folder / "counts", "save_vectors": folder / "vectors.bin"}
    return run(clustered(), out=folder / "run", test=folder / "pairs", **saves, **SMALL)


def test_words_of_one_group_end_up_together(result):
    assert set(dict(result.model.most_similar("CAT", 4))) == {"dog", "fox", "ёж", "owl"}
    assert (
        result.metrics["test_spearman"] > 0.5 and result.metrics["test_similarity_coverage"] == 0.8
    )
    for again in keras_seq.load(result.path), WordVectors.load(result.path.parent / "vectors.bin"):
        assert again.words == result.model.words
        np.testing.assert_array_equal(again.vectors, result.model.vectors)


def test_the_model_predicts_the_logarithm_of_a_count(result):
    counts = keras_seq.embeddings.count(clustered()).matrix().tocoo()
    found = result.model.keras_model(np.stack(counts.coords, axis=1)).numpy()
    assert np.abs(found - np.log(counts.data)).mean() < 0.3


def test_the_export_and_the_projector_have_the_vectors(result):
    exported = tf.saved_model.load(str(result.path / "export/1"))
    found = exported.signatures["serving_default"](tf.constant(["ЁЖ", "absent", "two"]))
    assert found["known"].numpy().tolist() == [True, False, True]
    expected = [result.model["ёж"], np.zeros(20), result.model["two"]]
    np.testing.assert_allclose(found["vectors"], expected, rtol=1e-6)
    logs = result.path / "logs/train"
    assert 'tensor_path: "vectors.tsv"' in (logs / "projector_config.pbtxt").read_text()
    assert (logs / "vectors.labels.tsv").read_text().split() == result.model.words
    np.testing.assert_allclose(np.loadtxt(logs / "vectors.tsv"), result.model.vectors, atol=1e-3)
    assert logged(logs, "loss") and logged(logs, "neighbours")


def test_saved_counts_and_an_interrupted_run_give_the_same_vectors(
    result, monkeypatch, training_only
):
    counts, take = result.path.parent / "counts", GloveLearner.run_step

    def interrupting(self, step, *rest):
        if step == 70:
            signal.raise_signal(signal.SIGINT)
        return take(self, step, *rest)

    monkeypatch.setattr(GloveLearner, "run_step", interrupting)
    with pytest.raises(KeyboardInterrupt):
        run(counts, out="run", **SMALL)
    with pytest.raises(InputError, match="other data"):
        run(clustered(seed=1), out="run", resume=True)
    resumed = run(counts, out="run", resume=True, threads=1, verbose=False)
    np.testing.assert_array_equal(resumed.model.vectors, result.model.vectors)
    assert resumed.metrics["train_loss"] == result.metrics["train_loss"]


def test_the_command_trains_with_keras_and_scores(result, capsys, training_only):
    Path("corpus.txt").write_text("\n".join(clustered()), encoding="utf-8")
    flags = "--optimizer=keras", "--dim=20", "--epochs=12", "--out=run"
    assert main(["glove", "corpus.txt", *flags]) == 0
    assert main(["evaluate", "run", str(result.path.parent / "pairs")]) == 0
    assert json.loads(capsys.readouterr().out)["spearman"] > 0.5
    assert main(["predict", "run", "corpus.txt"]) == 2


def test_a_diverging_run_keeps_finite_vectors(training_only):
    with pytest.raises(DivergedError, match="learning_rate below"):
        run(clustered(), out="run", learning_rate=1e30, **SMALL)
    assert np.isfinite(keras_seq.load("run").vectors).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (["a b"], {"window": 0}, "window=0"),
        (["a b"], {"cell": "lstm"}, "not an option"),
        (["a b"], {"test": "absent"}, "no file or folder 'absent'"),
        (["a b"], {"vocabulary": ["a", "b"]}, "With text, leave it out"),
        ("text.txt", {"vocabulary": ["a", "b"]}, "With text, leave it out"),
        (SimpleNamespace(columns=["a"]), {}, "one column"),
        (["a b"], {"save_vectors": "."}, "is a folder"),
        (np.ones((2, 2)), {"vocabulary": ["a", "b"], "min_count": 2}, "counts already"),
    ],
)
def test_bad_input_writes_nothing(data, options, message):
    with pytest.raises(InputError, match=message):
        run(data, out="run", **options)
    assert not contents(".")


@pytest.mark.parametrize("data", ["vocab.txt", ".", ["a b", Path("vocab.txt")]])
def test_no_output_replaces_a_file_of_the_users(data):
    Path("vocab.txt").write_text("a b")
    with pytest.raises(InputError, match="an input of this run"):
        run(data, save_vectors="./vocab.txt")
    with pytest.raises(InputError, match="not from an earlier save"):
        run(data, save_counts=".")
    assert contents(".") == {Path("vocab.txt"): b"a b"}


def test_a_listed_string_that_names_a_file_is_pointed_out():
    Path("a b").write_text("c d")
    with pytest.warns(UserWarning, match=r"give Path\('a b'\)"):
        assert keras_seq.embeddings.count(["a b"]).words == ["a", "b"]


def test_a_search_depends_on_the_questions_and_a_run_does_not():
    task = keras_seq.tasks.get("glove")
    Path("pairs").write_text("cat dog 9\nred pink 8\n")
    Path("analogies").write_text("cat dog red pink\n")
    options = [task.options(validation=name, verbose=False) for name in ("pairs", "analogies")]
    data = [task.read(clustered(50), x) for x in options]
    metrics = [
        [x.name for x in task.metrics_for(*pair)] for pair in zip(data, options, strict=True)
    ]
    assert metrics == [["spearman"], ["analogy_accuracy"]]
    assert data[0].fingerprints == data[1].fingerprints
    assert task.search_fingerprints(data[0]) != task.search_fingerprints(data[1])
