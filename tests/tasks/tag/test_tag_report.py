"""The tagger's scores, against seqeval and by hand."""

import math
import random

import pytest
from seqeval import metrics

from keras_seq.data.tagged.schemes import convert_tags
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.errors import InputError
from keras_seq.tasks.tag.report import TagReport


def sentence(words, tags):
    return Sentence(tuple(words.split()), tuple(tags.split()))


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_span_scores_equal_those_of_seqeval(prefixes):
    draw = random.Random(0)
    tags = ["O", "O", *(f"{x}-{y}" for x in prefixes for y in ("PER", "to.city-name"))]
    oracles = {"f1": metrics.f1_score, "precision": metrics.precision_score}
    oracles["recall"] = metrics.recall_score
    for _ in range(40):
        true = [draw.choices(tags, k=draw.randint(1, 8)) for _ in range(draw.randint(1, 6))]
        given = [[draw.choice(tags) if draw.random() < 0.3 else x for x in y] for y in true]
        found = TagReport([Sentence(tuple(x), tuple(x)) for x in true], given, ()).metrics()
        for name, oracle in oracles.items():
            assert found[f"span_{name}"] == pytest.approx(oracle(true, given, zero_division=0))


def test_plain_tags_have_accuracies_and_no_spans():
    data = [sentence("The cat sat down", "DET NOUN VERB X")]
    given, baseline = [["DET", "NOUN", "NOUN", "X"]], [["DET", "NOUN", "NOUN", "NOUN"]]
    found = TagReport(data, given, {"the", "cat"}, baseline).metrics()
    assert found == {"accuracy": 0.75, "unseen_accuracy": 0.5, "baseline_accuracy": 0.5}
    found = TagReport(data, given, {"the", "cat", "sat", "down"}).metrics()
    assert math.isnan(found["unseen_accuracy"])


@pytest.mark.parametrize("scheme", [None, "iob1", "bio", "bilou"])
def test_data_may_be_in_another_scheme_than_the_model(scheme):
    data = [sentence("Ann Lee in Oslo", "B-PER E-PER O S-LOC")]
    given = [convert_tags(data[0].tags, scheme or "bio")]
    found = TagReport(data, given, (), [["O", "O", "O", "B-LOC"]], scheme).metrics()
    assert found["accuracy"] == found["span_f1"] == 1
    assert (found["baseline_accuracy"], found["baseline_span_f1"]) == (0.5, pytest.approx(2 / 3))


def test_plain_tags_are_refused_for_a_model_of_spans():
    with pytest.raises(InputError, match="the tag 'NOUN' fits no known scheme"):
        TagReport([sentence("cat", "NOUN")], [["O"]], (), scheme="bio")


def test_the_text_quotes_the_data_only_as_examples():
    data = [sentence("Ann in \x1bOslo", "B-PER O B-LOC")]
    report = TagReport(data, [["B-PER", "O", "B-PER"]], (), [["O"] * 3])
    rows = [line.split() for line in report.text(examples=False).splitlines()]
    assert ["span_f1", "0.5000", "0.000"] in rows
    assert ["PER", "0.500", "1.000", "0.667", "1"] in rows
    assert rows[-1] == ["B-LOC", "taken", "for", "B-PER", "1"]
    assert "Oslo" not in report.text(examples=False)
    assert report.text().endswith("B-LOC taken for B-PER: Ann in [ Oslo]")
