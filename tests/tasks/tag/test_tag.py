"""The task `tag`. The conformance suite checks what it shares with the other tasks."""

import csv
import io
import random
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.data.tagged.schemes import SCHEMES, convert_tags, find_spans
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.data.tagged.tokenization import split_text
from keras_seq.embeddings import WordVectors
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.model_file import load_model
from keras_seq.tasks.base import Report
from keras_seq.tasks.tag.data import cut_long_sentences
from keras_seq.tasks.tag.features import hash_features
from keras_seq.tasks.tag.predictor import Tagger
from keras_seq.tasks.tag.tag_set import TagSet
from keras_seq.tasks.tag.tokenizer import tokenize
from tests.cases import CASES
from tests.contract import stored
from tests.support import journeys, no_previews, usually

CASE = CASES["tag"]


def plan(data, **options):
    with (CASE.instance if "init" in options else CASE).start(**options) as run:
        return run.plan(run.read(data))


def in_scheme(pairs, scheme):
    return [(tokens, convert_tags(tags, scheme)) for tokens, tags in pairs]


@pytest.fixture
def causal():
    return stored.opened("tag")


def test_raw_text_gives_spans_with_their_offsets(causal):
    text = "🦊\ud83d  we fly\u00a0from Oslo to\tNew  York!"
    tags, spans, nothing, no_tags = causal.predict([("to", "New", "York"), text, " ", []])
    assert tags == ["O", "B-=TO", "I-=TO"] and nothing == no_tags == []
    assert [x[:4] for x in spans][-2:] == [("FROM", 16, 20, "Oslo"), ("=TO", 24, 33, "New  York")]
    assert all(0 < x.probability <= 1 for x in spans)


def test_a_word_of_the_training_data_stays_whole(causal):
    text = "I'd go, he'd go!"
    tokens = [text[start:end] for start, end in causal.tokenize([text])[0]]
    assert tokens == ["I'd", "go", ",", "he", "'d", "go", "!"]


def test_unknown_punctuation_is_outside_and_the_network_skips_it(causal):
    plain, marked, split = causal.tag(
        [["to", "New", "York"], ["(", "to", "🦊", "New", "York", "."], ["to", "New", ")", "York"]]
    )
    assert marked.tags == ["O", "O", "O", *plain.tags[1:], "O"]
    assert marked.probabilities[3:5] == pytest.approx(plain.probabilities[1:], abs=1e-5)
    assert split.tags[2] == "O" and not split.tags[3].startswith("I")


def test_a_string_is_not_taken_for_a_list_of_its_characters(causal):
    for method, given in (
        (causal.tag, ["to"]),
        (causal.tokenize, "to"),
        (causal.stream().feed, "to"),
    ):
        with pytest.raises(InputError, match="Give a list"):
            method(given)
    with pytest.raises(InputError, match=r"item 0: the model's tags mark spans.*train a new"):
        causal.evaluate([(["to"], ["ADP"])], scheme="plain")


def test_the_graph_splits_any_text_as_the_reader_does():
    text = "Don’t mail a.b@c.org (U.S., $1,200.50)... @O'Neil www.x.org/a, 東京"
    assert " ".join(split_text(text)) == (
        "Do n’t mail a.b@c.org ( U . S . , $ 1,200.50 ) ... @O ' Neil www.x.org/a , 東 京"
    )
    draw = random.Random(0)
    pieces = [*"aZé1.,'-@# \n\t\0\u0301\u200d\u200b\u2028\u00a0\ufeff東🦊", "n't", "www."]
    texts = [text, *("".join(draw.choices(pieces, k=draw.randrange(15))) for _ in range(500))]
    found = tokenize(tf.constant(texts), lambda chunks: tf.zeros_like(chunks, tf.bool))
    for text, tokens, starts, ends in zip(texts, *(x.to_list() for x in found), strict=True):
        located = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        assert located == [x.decode() for x in tokens] == split_text(text)


def test_features_ignore_digits_and_the_unicode_form_and_keep_case_in_the_shape():
    words = ["Café12", "Cafe\u030198", "café12", "Cafés12"]
    same, other_form, lower, longer = hash_features(tf.constant(words), True)[0].numpy()
    assert (same == other_form).all()
    assert np.flatnonzero(same != lower).tolist() == [1]
    assert np.flatnonzero(same == longer)[:6].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_stream_gives_the_tags_of_the_whole_sentence(causal):
    stream = causal.stream()
    for tokens, _ in journeys(5, seed=3):
        found = [tag for x in (tokens[:1], [], tokens[1:-1], tokens[-1:]) for tag in stream.feed(x)]
        assert [found] == causal.predict([tokens])
        stream.reset()


@pytest.mark.parametrize("scheme", usually(["iob1", "bioes"], SCHEMES[1:]))
def test_random_weights_give_valid_tags_in_the_scheme_of_the_data(scheme):
    options = {"cell": "elman", "bidirectional": scheme != "iob1"}
    model = plan(in_scheme(journeys(20), scheme), **options).job.model
    draw = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(draw.normal(size=weight.shape))
    kernel = model.readout.kernel.numpy()
    model.readout.kernel.assign(kernel - kernel.mean(axis=0))  # or one tag would always win
    tagger = Tagger(model, CASE.instance.options().stored())
    sentences = [[*tokens, *tokens[::-1]] for tokens, _ in journeys(60, seed=1)]
    found = tagger.predict(sentences)
    assert tagger.scheme == scheme and found == [convert_tags(x, scheme) for x in found]
    prefixes = {"iob1": "BIO", "bio": "BIO", "bioes": "BIOES", "bilou": "BILOU"}[scheme]
    assert {tag[0] for tags in found for tag in tags} == set(prefixes)
    assert found[:3] == [tagger.predict([x])[0] for x in sentences[:3]]  # padding changes nothing
    if not model.causal:
        with pytest.raises(InputError, match="bidirectional=False"):
            tagger.stream()


def test_a_model_with_a_crf_learns_and_exports_in_the_scheme_of_the_data(monkeypatch):
    no_previews(monkeypatch)
    options = {"cell": "elman", "units": 24, "dim": 24, "steps": 80, "dropout": 0.1}
    data = in_scheme(journeys(80), "bioes")
    result = CASE.run(data, test=journeys(30, 1), bidirectional=True, refit=False, **options)
    assert result.metrics["test_span_f1"] > 0.9
    served = tf.saved_model.load(str(result.path / "export/1"))
    found = served.tag_text(["Fly to New York.", "", "from Oslo"])
    assert found["tags"].numpy().astype(str).tolist() == [
        ["O", "O", "B-=TO", "E-=TO", "O"],
        [""] * 5,
        ["O", "S-FROM", "", "", ""],
    ]
    assert found["ends"][0].numpy().tolist() == [3, 6, 10, 15, 16]


def test_every_scheme_gives_the_same_batches():
    batches = [plan(in_scheme(journeys(20), x)).job.data.batch(3)[0] for x in SCHEMES[1:]]
    assert find_spans(journeys(1)[0][1]) and len(batches) == 4
    for batch in batches[1:]:
        np.testing.assert_equal(batch, batches[0])


def test_a_document_is_learned_in_pieces_that_keep_its_spans():
    tokens, tags = (list(chain(*x)) for x in zip(*journeys(200), strict=True))
    pieces = cut_long_sentences([Sentence(tokens, convert_tags(tags, "iob1"))], TagSet([], "iob1"))
    assert len(pieces) > 5 and all(75 <= len(x.tokens) <= 230 for x in pieces)
    assert list(chain(*(x.tokens for x in pieces))) == tokens
    assert list(chain(*(convert_tags(x.tags, "bio") for x in pieces))) == tags
    assert plan([(tokens, tags)], batch_size=2).job.data.batch(0)[0].targets.shape[1] <= 230


@pytest.mark.parametrize(("f1", "shift"), [(1.0, 0.0), (0.5, 0.3 * np.log(3))])
def test_a_weak_model_is_stored_with_a_bias_for_recall(f1, shift):
    evaluator = plan(journeys(20)).evaluator
    evaluator.make_report = lambda part: Report({"span_f1": f1})
    evaluator.finish(RunFolder("."))
    assert load_model(Path("model.keras")).calibration.numpy() == pytest.approx([1, -shift])


def test_a_given_vector_serves_a_word_that_training_lacks():
    vectors = WordVectors(["oslo", "Köln", "we"], np.array([[1, 0], [1, 0], [0, 3]]))
    graphs = plan(journeys(20), vectors=vectors).evaluator.predictor.graphs
    rows = graphs.encoder(tf.constant(["OSLO", "köln", "we", "absent", ""]))[:, -1]
    oslo, cologne, we, absent, padding = graphs._model.word_table.numpy()[rows]
    assert (oslo == cologne).all() and (oslo != we).all() and not np.any([absent, padding])


def test_no_word_of_one_sentence_is_stored():
    data = [*journeys(20), *[(["to", "Zanzibar", "Zanzibar"], ["O", "B-=TO", "O"])] * 3]
    graphs = plan(data, validation=0).evaluator.predictor.graphs
    assert graphs.is_known(tf.constant(["Zanzibar", "Oslo"])).numpy().tolist() == [False, True]


def test_the_command_tags_raw_text_and_tokens(causal, monkeypatch, capsys):
    monkeypatch.setattr(keras_seq, "load", lambda _, device: causal)

    def predict(name, text):
        Path(name).write_text(text, encoding="utf-8")
        assert main(["predict", str(stored.FOLDER / "tag/run"), name]) == 0
        return [row[:-1] for row in csv.reader(io.StringIO(capsys.readouterr().out))]

    assert predict("new.txt", "we go!\n\nwe fly from New York!\n") == [
        ["line", "label", "start", "end", "text"],
        ["3", "FROM", "12", "20", "New York"],
    ]
    assert predict("new.conll", "we O\n\nto O\nOslo O\n") == [
        ["line", "token", "tag"],
        ["1", "we", "O"],
        ["3", "to", "O"],
        ["3", "Oslo", "B-=TO"],
    ]


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        ("to Oslo", r"One is \[sentence\]"),
        ([["to", ""]], "Sentence 0 has the token ''"),
        ([["to"] * 100_001], "100,001 tokens.*Split it"),
        (["to", None], "Sentence 1 is None"),
        ([(["to"], ["O"])], r"Sentence 0 has the token \['to'\]"),
    ],
)
def test_bad_sentences_are_named(causal, sentences, message):
    with pytest.raises(InputError, match=message):
        causal.predict(sentences)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([(["a", "b"], ["O", "O"])] * 3, {}, r"1 distinct tag \('O'\).*tag_column"),
        (journeys(9), {"test": [(["a"], ["PER"])]}, "item 0.*mark spans, and these do not"),
        ([(["a", "b"], ["X", "Y"])], {"init": stored.FOLDER / "tag/run"}, "spans.*a new model"),
        (journeys(9), {"init": "earlier", "vectors": "a.txt"}, "Leave vectors out"),
    ],
)
def test_unusable_tags_and_options_are_refused_before_training(data, options, message):
    with pytest.raises(InputError, match=message):
        plan(data, **options)


@pytest.mark.slow
def test_plain_tags_with_a_refit_and_calibrated_probabilities(training_only):
    draw = random.Random(0)

    def sentences(count):
        """A fifth of the tags contradict the word's ending."""
        words = [draw.choices(["walked", "talked", "cats", "dogs"], k=5) for _ in range(count)]
        flip = {True: "VERB", False: "NOUN"}
        return [(x, [flip[(y[-1] == "d") != (draw.random() < 0.2)] for y in x]) for x in words]

    options = {"steps": 150, "bidirectional": True, "cell": "elman", "validation": 0.3}
    result = CASE.run(sentences(400), **options)
    assert "val_span_f1" not in result.metrics and 0.75 < result.metrics["val_accuracy"] < 0.85
    spans = result.model.predict(["cats walked"])[0]
    assert [x[:4] for x in spans] == [("NOUN", 0, 4, "cats"), ("VERB", 5, 11, "walked")]
    assert all(0.7 < x.probability < 0.9 for x in spans)
