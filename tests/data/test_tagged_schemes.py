"""Tags and spans in each scheme, against seqeval and on lookalikes."""

import random

import pytest
from seqeval.metrics.sequence_labeling import get_entities
from seqeval.scheme import BILOU, IOB2, IOBES, Entities

from keras_seq.data.tagged.schemes import Span, convert_tags, detect_scheme, find_spans, write_tags
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.errors import InputError

SPANS = [Span("PER", 0, 1), Span("PER", 1, 4), Span("creative-work", 4, 6), Span("PER", 7, 8)]
WRITTEN = {
    "iob1": "I-PER B-PER I-PER I-PER I-creative-work I-creative-work O I-PER",
    "bio": "B-PER B-PER I-PER I-PER B-creative-work I-creative-work O B-PER",
    "bioes": "S-PER B-PER I-PER E-PER B-creative-work E-creative-work O S-PER",
    "bilou": "U-PER B-PER I-PER L-PER B-creative-work L-creative-work O U-PER",
}


def sentences(*lines):
    return [
        Sentence(tuple(x.split()), tuple(x.split()), f"a.txt, line {number}")
        for number, x in enumerate(lines, 1)
    ]


@pytest.mark.parametrize("scheme", WRITTEN)
def test_each_scheme_gives_the_same_spans_and_is_detected(scheme):
    assert find_spans(WRITTEN[scheme].split()) == SPANS
    assert write_tags(SPANS, 8, scheme) == WRITTEN[scheme].split()
    assert detect_scheme(sentences(WRITTEN[scheme], "O O")) == scheme


def test_any_tags_give_the_spans_of_seqeval_and_convert_to_valid_ones():
    draw = random.Random(0)
    for _ in range(300):
        tags = draw.choices(["O", *(f"{x}-{y}" for x in "BIES" for y in ("a", "b-c"))], k=9)
        spans = find_spans(tags)
        assert spans == [(x, start, end + 1) for x, start, end in get_entities(tags)]
        assert find_spans(convert_tags(tags, "iob1")) == spans
        for scheme, strict in {"bio": IOB2, "bioes": IOBES, "bilou": BILOU}.items():
            found = Entities([convert_tags(tags, scheme)], strict).entities[0]
            assert [(x.tag, x.start, x.end) for x in found] == spans


@pytest.mark.parametrize(
    ("lines", "scheme"),
    [
        (["X -LRB- NN -RRB-"], "plain"),
        (["I B N O V", "E S"], "plain"),
        (["S-x L-y", "U-z"], "plain"),
        (["N-SG V-PAST B-ADV"], "plain"),
        (["PER O LOC LOC"], "plain"),
        (["O O"], "plain"),
        (["B I O B"], "bio"),
        (["B I E S"], "bioes"),
        (["I-PER I-PER O I-LOC"], "iob1"),
        (["S-PER O"], "bioes"),
        (["B-PER I-PER O B-LOC", "O I-LOC", "B-PER"], "bio"),
    ],
)
def test_lookalikes_and_strays_do_not_change_the_scheme(lines, scheme):
    assert detect_scheme(sentences(*lines)) == scheme


@pytest.mark.parametrize("tags", ["B-PER M-PER", "B-PER PER", "B-PER 0", "B-PER X-LOC"])
def test_an_unknown_tag_among_spans_is_refused_unless_the_scheme_is_plain(tags):
    data = sentences("B-PER I-PER O", tags)
    with pytest.raises(InputError, match=r"a.txt, line 2: the tag .* set scheme to 'plain'"):
        detect_scheme(data)
    assert detect_scheme(data, "plain") == "plain"


@pytest.mark.parametrize("tags", ["B_PER I_PER O", "PER-B PER-I O", "b-per i-per O", "Q-PER O"])
def test_an_unknown_scheme_is_refused(tags):
    with pytest.raises(InputError, match=r"line 1: the tag .* fits no known scheme"):
        detect_scheme(sentences(tags))


def test_a_tag_of_another_scheme_is_refused_unless_the_scheme_is_given():
    data = sentences("B-PER I-PER O B-LOC", "B-LOC", "S-PER")
    with pytest.raises(InputError, match=r"line 3: the tag 'S-PER' .* set scheme to 'bio'"):
        detect_scheme(data)
    assert detect_scheme(data, "bio") == "bio"
