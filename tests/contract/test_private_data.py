"""A run folder holds no example of the user's, unless `log_examples` asks for them."""

import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.embeddings import count
from keras_seq.embeddings.frequencies import DistinctLines
from keras_seq.embeddings.pieces import Pieces, train_pieces
from keras_seq.embeddings.subwords import hash_subwords
from keras_seq.tasks.classify.ngrams import NGramVectorizer
from keras_seq.tasks.classify.tokens import Tokenizer
from tests.cases import CASES
from tests.support import clustered, contents, reversed_pairs, topics

DRAW = random.Random(0)
CARDS = [str(DRAW.randrange(10**15, 10**16)) for _ in range(40)]


def with_cards(texts):
    """Each card is twice in one text, and that text occurs three times."""
    marked = [f"{x} {card} {card}" for x, card in zip(texts, CARDS, strict=False)]
    return [*marked, *texts[len(CARDS) :]] * 3


def cards_in(folder):
    files = list(contents(folder).values())
    with zipfile.ZipFile(Path(folder, "model.keras")) as archive:
        files += map(archive.read, archive.namelist())
    forms = {card: (card[2:11].encode(), card[2:11].encode("utf-32-le")) for card in CARDS}
    return [card for card in CARDS if any(x in file for x in forms[card] for file in files)]


@pytest.mark.parametrize(
    ("task", "pairs"), [("classify", topics(90)), ("translate", reversed_pairs(90))]
)
def test_no_file_of_a_run_has_a_word_of_one_text(task, pairs, capsys):
    texts, answers = zip(*pairs, strict=True)
    if task == "classify":  # so that there are mistakes to report
        answers = random.Random(0).sample(answers, len(answers))
    data = list(zip(with_cards(texts), answers * 3, strict=True))
    CASES[task].run(
        data, test=[(text, answers[-1]) for text, _ in data[:9]], out="run", verbose=True
    )
    assert not cards_in("run")
    printed = capsys.readouterr().err
    assert ("most confident mistakes" if task == "classify" else "The worst by chrF") in printed


def test_examples_are_logged_when_asked_for(training_only):
    texts, labels = zip(*topics(90), strict=True)
    data = list(zip(with_cards(texts), labels[::-1] * 3, strict=True))
    CASES["classify"].run(data, test=data[:40], out="run", log_examples=True)
    assert cards_in("run")


def test_texts_of_one_word_do_not_become_the_vocabulary(training_only):
    CASES["classify"].run([(card, int(card) % 2) for card in CARDS] * 3, out="run")
    assert not cards_in("run")


def test_unlabelled_copies_of_the_texts_do_not_count_again(training_only):
    texts, labels = zip(*topics(90), strict=True)
    texts = [text.replace(" ", "\n") for text in with_cards(texts)]
    Path("more.txt").write_text("\n".join(texts[:20]), encoding="utf-8")
    data = list(zip(texts[:20], labels, strict=False))
    CASES["classify"].run(data, unlabelled=[Path("more.txt"), *texts], validation=0, out="run")
    assert not cards_in("run")


def test_no_hash_is_stored_of_a_number_or_a_phrase_of_one_text(training_only):
    data = [(f"pay {card} to zebra{'s' * row}", row % 2) for row, card in enumerate(CARDS)] * 3
    model = CASES["classify"].run(data, validation=0).model.keras_model
    tokens = Tokenizer("", True)([f"{CARDS[0]} to zebra", "pay"])
    rows, keys = NGramVectorizer(3, char_ngrams=False).extract(tokens)
    stored = np.isin(keys, model.ngram_keys.numpy())
    assert stored[rows == 1].all()
    assert stored[rows == 0].tolist() == [False, True, True] + [False] * 6  # single words first
    assert not np.isin(hash_subwords(tf.constant(CARDS), 6), model.subword_keys.numpy()).any()


def test_a_word_of_one_line_is_left_out_of_a_text_that_is_not_small():
    lines = [*clustered(2500), f"{CARDS[0]} cat {CARDS[0]}"]
    assert CARDS[0] not in count(lines).words and "cat" in count([" ".join(lines)]).words


def test_sentencepiece_makes_no_piece_of_one_text():
    texts = with_cards([text for text, _ in topics(90)])
    pieces = Pieces(train_pieces(texts, 500, group_duplicates=True))
    assert pieces.tokenize(CARDS).row_lengths().numpy().min() >= 4
    assert pieces.tokenize(["dreadful"]).row_lengths().numpy() == [1]


def test_repeating_a_line_does_not_put_its_words_into_the_vocabulary():
    lines = [*clustered(100), *[f"cat {CARDS[0]} dog"] * 5]
    assert CARDS[0] not in count(lines, min_count=2).words
    assert CARDS[0] in count([*lines, f"{CARDS[0]} owl"], min_count=2).words
    assert CARDS[0] in count(lines, min_count=2, tokenizer="whitespace").words  # as Stanford's
    assert sorted(count(["a b c"] * 10_000).words) == ["a", "b", "c"]


@pytest.mark.parametrize("once_a_line", [False, True])
def test_counts_over_distinct_lines_are_exact_up_to_what_is_enough(once_a_line, monkeypatch):
    monkeypatch.setattr("keras_seq.embeddings.frequencies.LARGE_TEXT", 50)
    draw = np.random.default_rng(0)
    lines = [tuple(draw.zipf(1.5, draw.integers(4)).clip(max=300)) for _ in range(600)] * 2
    distinct = DistinctLines(4, once_a_line)
    for start in range(0, len(lines), 50):
        distinct.add(np.int32([x for line in lines[start : start + 50] for x in (*line, 0)]))
    words = [x for line in set(lines) for x in (set(line) if once_a_line else line)]
    expected = np.bincount(words, minlength=len(distinct.counts))
    np.testing.assert_array_equal(distinct.counts.clip(max=4), expected.clip(max=4))


def test_held_out_data_from_memory_is_not_among_the_stored_options():
    table = {"id": [7, 7], "day": [0, 3], "pulse": [71, 68]}
    stored = keras_seq.tasks.irregular.Options(validation=table, test=table).stored()
    assert stored["validation"] == stored["test"] == "<not stored>"
