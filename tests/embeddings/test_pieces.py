"""The stock ops that an export runs, against the SentencePiece library."""

import gzip
import random

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

from keras_seq.embeddings.pieces import Pieces, train_pieces
from tests.support import prose

# A run of one character has several cuts with the same score, and rounding decides among them.
RUNS = [character * length for character in ".-!" for length in (1, 2, 4, 7)]
LINES = [f"{line} a{RUNS[row % 12]}b" for row, line in enumerate(prose(300).splitlines())]


@pytest.fixture(scope="module")
def model():
    return train_pieces(LINES, 120, group_duplicates=False)


def assert_same_pieces(model, texts):
    pieces = Pieces(model)
    signature = [tf.TensorSpec([None], tf.string)]
    graph = tf.function(pieces.tokenize_in_graph, signature, autograph=False)
    for batch in texts, ["", " "], []:
        assert graph(tf.constant(batch, tf.string)).to_list() == pieces.tokenize(batch).to_list()


def test_random_unicode_ties_and_a_long_text(model):
    draw, words = random.Random(0), " ".join(LINES).split()
    rules = sentencepiece.SentencePieceNormalizer(model_proto=model).decompile()
    blocks = (0, 0x250), (0x300, 0x370), (0x1100, 0x3400), (0xFB00, 0x10000), (0xE000, 0x110000)

    def draw_part():
        character = chr(draw.randrange(*draw.choice(blocks)))
        run = draw.choice(".-!") * draw.randrange(12)
        return draw.choice([character, run, " ", draw.choice(words), draw.choice(rules)[0]])

    texts = ["".join(draw_part() for _ in range(draw.randrange(30))) for _ in range(1500)]
    # Unknown characters cost so much that the running score passes the point where it restarts.
    long = "".join(f"{'猫' * 20}{'.' * draw.randrange(12)}" for _ in range(600))
    assert_same_pieces(model, [*texts, long, "猫", "猫 猫a", "▁", " ¨ ¨", "e", "\u0301"])


@pytest.mark.slow
def test_every_character_and_every_rule_of_the_normalisation(model):
    points = np.setdiff1d(np.arange(0x110000), np.arange(0xD800, 0xE000)).reshape(-1, 32)
    rules = sentencepiece.SentencePieceNormalizer(model_proto=model).decompile()
    texts = ["".join(map(chr, row)) for row in points] + [old for old, _ in rules]
    assert_same_pieces(model, texts)


@pytest.mark.slow
def test_real_reviews(shared_data):
    with gzip.open(shared_data / "classify/imdb/test.csv.gz", "rt", encoding="utf-8") as file:
        texts = random.Random(0).sample(list(file), 1000)
    assert_same_pieces(train_pieces(texts[:400], 4000, group_duplicates=True), texts)
