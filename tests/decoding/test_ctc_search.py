import json
from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
import scipy.special

from keras_seq.decoding.ctc import beam_search, greedy_decode
from keras_seq.decoding.language import CharacterScorer, Decoder, WordScorer
from keras_seq.tasks.recognition.transcriber import Transcriber


def random_frames(seed, time, characters):
    logits = np.random.default_rng(seed).normal(size=(time, 1 + len(characters)))
    return scipy.special.log_softmax(logits, axis=1)


def every_text(frames, characters):
    totals = Counter()
    for path in product(range(frames.shape[1]), repeat=len(frames)):
        text = "".join(characters[x - 1] for x, _ in groupby(path) if x)
        totals[text] += np.exp(frames[range(len(frames)), path].sum())
    return {text: np.log(total) for text, total in totals.items()}


def spelled(characters, *frames):
    """Each frame is a dict of chances, with "" for the blank."""
    return np.log([[frame.get(x, 1e-9) for x in ("", *characters)] for frame in frames])


def test_greedy_merges_repeats_and_drops_blanks():
    assert greedy_decode(np.eye(3)[[1, 1, 0, 1, 2, 2, 0]], "ab") == "aab"
    assert greedy_decode(np.eye(3)[[0, 0]], "ab") == ""


def test_a_wide_beam_finds_every_text_with_its_probability():
    rows = [random_frames(time, time, "ab") for time in (5, 1, 6, 3)]
    for frames, found in zip(rows, beam_search(rows, "ab", 500), strict=True):
        assert {x.text: x.score for x in found} == pytest.approx(every_text(frames, "ab"))
        assert [x.score for x in found] == sorted((x.score for x in found), reverse=True)


def test_a_language_model_adds_its_own_score_of_the_line(trained):
    characters = ["T", "h", "ß"]  # the model has not seen the last
    frames = random_frames(0, 4, characters)
    scorer = CharacterScorer(trained.model.keras_model, characters)
    (found,) = beam_search([frames], characters, 500, [scorer], [0.3], bonus=0.7)
    exact, lines = every_text(frames, characters), [x.text + "\n" for x in found]
    wanted = [
        exact[x.text] + 0.3 * score + 0.7 * len(x.text)
        for x, score in zip(found, trained.model.score(lines), strict=True)
    ]
    assert len(found) > 30
    np.testing.assert_allclose([x.score for x in found], wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "unlisted"),
    [("it's", 0), ("Cat, CATS.", 0), ("ca", 1), ("ca ca cat", 2), ("catss", 1), ("tttt it", 2)],
)
def test_each_unlisted_word_is_paid_for_once(text, unlisted):
    characters = sorted(set(text))
    prefixes = [text[:x] for x in range(len(text) + 1)]
    scores, _ = WordScorer(["cat", "cats", "It's"], characters)(prefixes, [])
    columns = [characters.index(x) + 1 for x in text] + [0]
    assert scores[range(len(columns)), columns].sum() == -unlisted


def test_tuning_trusts_a_word_list_as_far_as_it_helps():
    frames = spelled("acot", {"c": 1}, {"o": 0.9, "a": 0.1}, {"t": 1})
    decoder = Decoder("acot", words=["cat"])
    assert decoder.search([frames])[0][0].text == "cat"
    for truth in ("cat", "cot"):
        tuned = decoder.tune([frames] * 5, [truth] * 5, seen=[])
        again = Decoder("acot", **json.loads(tuned.to_json()))
        assert again.search([frames])[0][0].text == truth


@pytest.mark.parametrize("words", [(), ["a"]])
def test_a_recognisers_finished_readings_have_no_stray_spaces(words):
    transcriber = Transcriber(" a", is_text=True)
    transcriber.decoder = Decoder(" a", words=words)
    frames = spelled(" a", {" ": 0.6, "": 0.4}, *({x: 1} for x in ("a", " ", "", " ", "a", " ")))
    assert transcriber.decode([frames]) == ["a a"]
    assert transcriber.decode_n_best([frames], 1) == [[("a a", pytest.approx(1))]]
    assert transcriber.decode_in_graph(frames[None], [7])["text"] == "a a"
    streamed = transcriber.decode_in_graph(frames[None], [7], np.zeros((1, 1), np.int64))
    assert streamed["text"] == " a  a "
