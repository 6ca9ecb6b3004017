from types import SimpleNamespace

import numpy as np
import pytest

from keras_seq.decoding.word_counts import LexiconScorer, TrigramScorer
from keras_seq.tasks.recognition import language


def probabilities(scorer, *prefixes):
    """The columns are a line's end, a space, a and b."""
    return np.exp(scorer(prefixes, [None] * len(prefixes))[0])


def test_a_lexicon_gives_each_word_its_share():
    found = probabilities(LexiconScorer({"a": 1, "ab": 2, "b": 1}, " ab"), "", "b a", "ba")
    wanted = [[0, 0, 3 / 4, 1 / 4], [1 / 3, 1 / 3, 0, 2 / 3], [0, 0, 0, 0]]
    np.testing.assert_allclose(found, wanted, atol=1e-9)


def test_trigrams_back_off_to_shorter_contexts():
    found = probabilities(TrigramScorer(["ab"], " ab", [0.1, 0.2, 0.3, 0.4]), "a", "ba")
    after_a = (1 + 2 * 0.4) / 3
    assert found[:, 3] == pytest.approx([(1 + 2 * after_a) / 3, after_a])


def test_a_word_of_one_label_is_not_stored(monkeypatch):
    monkeypatch.setattr(language, "train_language_model", lambda *_: object())
    options = SimpleNamespace(words=None, language_model="labels", seed=0)
    decoder = language.make_decoder(options, " abc", ["a bb bb", *["a"] * 3])
    assert decoder.counts == {"a": 2} and min(decoder.frequencies) > 0
