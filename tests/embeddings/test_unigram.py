import random
import unicodedata

import pytest
import sentencepiece
import tensorflow as tf

from keras_seq.embeddings import unigram
from keras_seq.embeddings.unigram import UNKNOWN, Unigram, train_unigram
from keras_seq.errors import InputError
from tests.support import prose

LINES = [*prose(300).splitlines(), "<unk> and </s> are text", "한국어 문장"]


@pytest.fixture(scope="module")
def both():
    """Ours, and SentencePiece's own encoder for the same pieces."""
    models, prune = [], unigram.drop_rare_pieces
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unigram, "drop_rare_pieces", lambda *x: models.append(prune(*x)) or models[0])
        ours = Unigram(**train_unigram(LINES, 90))
    return ours, sentencepiece.SentencePieceProcessor(model_proto=models[0])


def test_random_texts_are_cut_as_sentencepiece_cuts_them_and_come_back(both):
    ours, theirs = both
    draw, words = random.Random(0), " ".join(LINES).split()
    parts = [word[draw.randrange(len(word)) :] for word in words] + [" "] * len(words)
    texts = ["".join(draw.choices(parts, k=draw.randrange(30))) for _ in range(500)] + LINES
    found = [row.tolist() for row in ours.encode_strings(texts)]
    assert found == theirs.encode(texts)
    back = ours.decode(tf.ragged.constant(found).to_tensor()).numpy()
    assert [x.decode() for x in back] == [" ".join(x.split()) for x in texts]


def test_spellings_that_look_the_same_are_cut_the_same(both):
    text = "Ёжик sees the café 한국어"
    odd = [unicodedata.normalize("NFD", text), f"\ufeff {text}\r\n".replace(" ", "\xa0\t")]
    plain, *others = (row.tolist() for row in both[0].encode_strings([text, *odd]))
    assert others == [plain, plain]


def test_unknown_characters_bad_bytes_and_nothing(both):
    found = both[0].encode(tf.constant(["dogΩ".encode(), b"dog\xff", b"", b" "])).to_list()
    assert found == [[*both[1].encode("dog"), UNKNOWN]] * 2 + [[], []]
    assert both[0].encode_strings([]) == []


def test_too_few_pieces_for_the_alphabet():
    with pytest.raises(InputError, match="Raise vocab_size"):
        train_unigram(LINES, 10)
