"""NFC in TensorFlow's ops and in pieces, against Python's own."""

import random
import sys
import unicodedata
from itertools import pairwise

import tensorflow as tf

from keras_seq.data.text.unicode import stream_nfc
from keras_seq.embeddings.normalization import normalize_nfc

EVERY = [chr(x) for x in range(sys.maxunicode + 1) if not 0xD800 <= x < 0xE000]
CHANGING = [x for x in EVERY if unicodedata.normalize("NFD", x) != x or unicodedata.combining(x)]


def random_texts(count, seed):
    draw = random.Random(seed)
    letters = [x for x in CHANGING if not "가" <= x <= "힣"]
    parts = [unicodedata.normalize("NFD", x) for x in letters]
    pools = (
        letters,
        parts,
        sorted(set("".join(parts))),
        list("aeoAuα \n\u0301\u0302\u0304\u0308\u0323\u0327\u031b\u0313\u0345"),
        list("가각힣\u1100\u1112\u1113\u1160\u1161\u1175\u1176\u11a7\u11a8\u11c2\u11c3"),
    )
    return [
        "".join(draw.choice(draw.choice(some)) for _ in range(draw.randrange(7)))
        for some in (draw.sample(pools, 2) for _ in range(count))
    ]


def assert_composes(texts):
    graph = tf.function(normalize_nfc, [tf.TensorSpec([None], tf.string)], autograph=False)
    found = [x.decode() for x in graph(tf.constant(texts, tf.string)).numpy()]
    assert found == [unicodedata.normalize("NFC", x) for x in texts]


def test_every_character_in_both_forms():
    assert_composes([*CHANGING, *(unicodedata.normalize("NFD", x) for x in CHANGING)])


def test_random_texts_and_nothing_joins_across_rows():
    assert_composes([*random_texts(30_000, 0), "e", "\u0301", "", "\u1100", "", "\u1161"])


def test_text_that_needs_no_work_is_truly_composed():
    assert_composes(["".join(x + y for y in EVERY[:0x300]) for x in EVERY[:0x300]])
    assert_composes([])


def test_a_text_in_pieces_composes_as_a_whole():
    draw = random.Random(1)
    text = "".join(random_texts(3000, 1))
    cuts = [0, *sorted(draw.choices(range(len(text)), k=len(text) // 2)), len(text)]
    pieces = (text[start:stop] for start, stop in pairwise(cuts))
    assert "".join(stream_nfc(pieces)) == unicodedata.normalize("NFC", text)
