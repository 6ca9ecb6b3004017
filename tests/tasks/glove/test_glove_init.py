"""Fine-tuning word vectors."""

import numpy as np
import pytest

import keras_seq
from tests.cases import CASES
from tests.support import clustered

CASE = CASES["glove"]


@pytest.mark.parametrize("optimizer", ["numba", pytest.param("keras", marks=pytest.mark.slow)])
def test_a_new_word_joins_its_like_and_the_others_stay(optimizer):
    earlier = CASE.train(clustered(), out="earlier", steps=400, window=5, tokenizer="whitespace")
    lines = [x.replace("fox", "lynx") for x in clustered(200, seed=1) if "two" not in x]
    counts = keras_seq.embeddings.count(lines, window=5, tokenizer="whitespace")
    old = earlier.model
    new = CASE.train(counts, init="earlier", steps=400, optimizer=optimizer).model
    assert new.words == [*old.words, "lynx"]
    assert new.most_similar("lynx", 1)[0][0] in ("cat", "dog", "fox", "ёж", "owl")
    for absent in ("fox", "two"):
        np.testing.assert_array_equal(new[absent], old[absent])
    assert 0 < np.linalg.norm(new["cat"] - old["cat"]) < 0.2 * np.linalg.norm(old["cat"])
