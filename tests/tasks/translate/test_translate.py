import json
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.tasks import translate
from keras_seq.tasks.translate import sentences
from tests.bare import without_us
from tests.support import logged, reversed_pairs

SMALL = {"units": 32, "layers": 1, "batch_size": 32, "precision": "float32", "verbose": False}


def aligned(name, pairs):
    paths = [Path(f"{name}.{side}") for side in ("de", "en")]
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines))
    return tuple(paths)


def make_plan(data, **options):
    with keras_seq.tasks.get("translate").start(**options) as run:
        return run.plan(run.read(data))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translate")
    data, test = (aligned(folder / x, reversed_pairs(y, y)) for x, y in (("a", 900), ("b", 40)))
    options = SMALL | {"steps": 300, "dropout": 0, "learning_rate": 0.02}
    return translate.run(data, test=test, out=folder / "run", log_examples=True, **options)


def test_it_learns_to_reorder_and_scores_as_sacrebleu_does(result):
    assert min(result.metrics["val_bleu"], result.metrics["test_chrf"]) > 90
    pairs = [(x, y.lower() + " dog") for x, y in reversed_pairs(30, 1)]
    sources, references = zip(*pairs, strict=True)
    found, scores = result.model.predict(sources), result.model.evaluate(pairs)
    assert scores["bleu"] == sacrebleu.corpus_bleu(found, [references]).score
    lower = sacrebleu.corpus_bleu(found, [references], lowercase=True).score
    assert scores["bleu"] < scores["bleu_lowercase"] == lower
    assert scores["chrf"] == sacrebleu.corpus_chrf(found, [references]).score
    assert f"case:lc|eff:no|tok:13a|smooth:exp|version:{sacrebleu.__version__}" in (
        result.model.report(pairs)
    )


def test_lines_stay_aligned_whatever_their_company(result):
    texts = ["rot Hund", "", "Hund und ёж <b> grün", " \t", "Ω \ud800", "rot " * 200]
    found = result.model.predict(texts)
    assert found[:4] == ["dog Red", "", "green $x$ 猫 and dog", ""]
    assert found == [result.model.predict([text])[0] for text in texts]
    assert result.model.predict([]) == []


def test_attention_has_a_row_for_each_piece_of_the_translation(result):
    found = result.model.attention("rot grün Hund", beam=20, length_penalty=3)  # searches on
    assert found.target.index("</s>") == len(found.target) - 1
    assert found.translation == "".join(found.target[:-1]).replace("▁", " ").strip()
    assert found.weights.shape == (len(found.target), len(found.source))
    np.testing.assert_allclose(found.weights.sum(axis=1), 1, atol=1e-5)


def test_tensorboard_shows_both_ways_of_running_samples_and_maps(result):
    logs = result.path / "logs"
    forced, free = (logged(logs, f"exposure/{x}_loss") for x in ("teacher_forced", "free_running"))
    assert len(forced) == len(free) > 3 and sum(free) > sum(forced)
    assert b"reference" in logged(logs, "translations")[-1].item()
    assert b"nrefs:1" in logged(logs, "report/test")[-1].item()
    assert logged(logs, "attention/1") and logged(logs, "bleu")


def test_the_stored_run_and_its_export_translate_alike(result):
    texts = ["rot gru\u0308n", "", "ёж  und Hund"]
    wanted = result.model.predict(texts)
    assert keras_seq.load(result.path).predict(texts) == wanted
    code = """
        import json, sys
        import tensorflow as tf

        loaded, texts = tf.saved_model.load(sys.argv[1]), tf.constant(sys.argv[2:])
        found = loaded.signatures["serving_default"](texts=texts)["translation"]
        greedy = loaded.search(texts, 1, 0.0)["translation"]
        try:
            loaded.translate(["x" * 2001])
        except tf.errors.InvalidArgumentError as error:
            print(json.dumps([[x.decode() for x in [*found.numpy(), *greedy.numpy()]], str(error)]))
    """
    found, refusal = json.loads(without_us(code, result.path / "export/1", *texts))
    assert found == wanted * 2 and "2,000 characters" in refusal


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("rot", {}, "list of sentences"),
        (["rot", None], {}, "Sentence 2 is None"),
        (["rot", "x" * 2001], {}, "Sentence 2 has 2,001 characters"),
        (["rot"], {"beam": 0}, "beam=0"),
        (["rot"], {"length_penalty": -1}, "length_penalty=-1"),
    ],
)
def test_bad_input_to_predict(result, texts, options, message):
    with pytest.raises(InputError, match=message):
        result.model.predict(texts, **options)


def test_a_resumed_run_finds_its_held_out_files_and_its_pieces(result, monkeypatch):
    monkeypatch.delattr("keras_seq.tasks.translate.plan.train_unigram")
    data = [result.path.with_name(f"a.{side}") for side in ("de", "en")]
    plan = make_plan(data, out=result.path, resume=True)
    assert "test" in plan.evaluator.parts
    assert plan.job.model.design == result.model.keras_model.design


def test_empty_and_long_pairs_are_counted_and_named():
    odd = [("", "dog"), ("rot", "\u200b"), ("rot " * 600, "Red"), ("rot", "dog " * 40)]
    with pytest.warns(UserWarning) as caught:
        plan = make_plan(aligned("a", odd + reversed_pairs(50)), max_length=30, validation=0)
    assert plan.notes[0] == "Pairs: train 50; left out: 2 empty and 2 too long"
    for warning, line in zip(caught, (1, 3, 4), strict=True):
        assert f"(a.de, line {line}" in str(warning.message)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([("", "a"), ("b", " ")], {}, "2 have an empty side"),
        (reversed_pairs(9), {"max_length": 1}, "raise max_length"),
        (reversed_pairs(9), {"cell": "window"}, "Choose a recurrent cell"),
        (reversed_pairs(9), {"cell": "reservoir", "readout": "ridge"}, "gradient descent"),
        (reversed_pairs(9), {"scheduled_sampling": 2}, "at most 1"),
    ],
)
def test_bad_input_writes_nothing(data, options, message):
    with pytest.raises(InputError, match=message):
        translate.run(data, out="run", **options)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    "parts",
    [
        ["Ein Hund läuft.", "Er bellt!", "Warum?", "„Darum.“", "Gut"],
        ["Dr. J. Smith came on 3. May, e.g. To win 2.5 points. and left."],
        ["猫が走る。", "犬も走る！」", "はい"],
        [""],
    ],
)
def test_where_sentences_end(parts):
    text = ("" if "猫" in parts[0] else " \n").join(parts)
    found = sentences.split(tf.constant([text]))
    assert [x.decode() for x in found.values.numpy()] == parts


def test_each_sentence_of_a_text_is_translated_everywhere(result):
    parts = ["rot ёж grün!", "Hund und rot"]
    text, expected = " ".join(parts), " ".join(result.model.predict(parts))
    assert expected.endswith("Red and dog") and result.model.predict([text, ""]) == [expected, ""]
    exported = tf.saved_model.load(result.path / "export/1")
    assert exported.translate([text, ""])["translation"].numpy().tolist() == [
        expected.encode(),
        b"",
    ]
    found = result.model.attention(text)
    assert found.translation == expected and found.target.count("</s>") == 2
    np.testing.assert_allclose(found.weights.sum(axis=1), 1, atol=1e-5)


def test_a_model_of_paragraphs_reads_them_whole():
    assert sentences.are_single(["A dog runs."] * 99 + ["A dog runs. It barks."])
    assert not sentences.are_single(["A dog runs.", "A dog runs. It barks."])
