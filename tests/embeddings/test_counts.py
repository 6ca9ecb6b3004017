import gzip
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from keras_seq import InputError
from keras_seq.embeddings import count, vocabulary, word_tokenizer
from keras_seq.embeddings.count_files import read_counts
from keras_seq.embeddings.tiles import RECORD, Budget


def by_the_book(text, window, symmetric, distance_weighting, min_count, max_vocab):
    lines = [[x for x in line.replace("\t", " ").split(" ") if x] for line in text.split("\n")]
    totals = Counter(word for line in lines for word in line)
    words = sorted(totals, key=lambda word: (-totals[word], word.encode()))
    words = [word for word in words if totals[word] >= min_count][:max_vocab]
    ranks, matrix = {word: rank for rank, word in enumerate(words)}, np.zeros((len(words),) * 2)
    for line in lines:
        kept = [ranks[word] for word in line if word in ranks]
        for place, later in enumerate(kept):
            for distance in range(1, min(window, place) + 1):
                matrix[kept[place - distance], later] += 1 / distance if distance_weighting else 1
    return words, [totals[word] for word in words], matrix + symmetric * matrix.T


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_stanfords_under_any_cap_on_memory(seed, monkeypatch):
    pick = random.Random(seed)
    words = [f"w{x}" for x in range(90)] + ["É", "é", "a\u00a0b", "c\u0085d", "e\u2028f", "g\vh"]
    blanks = [" "] * 12 + ["\t", "  ", "\n", " \n\n"]
    chosen = pick.choices(words, [1 / (1 + x % 40) for x in range(len(words))], k=900)
    text = "".join(word + pick.choice(blanks) for word in chosen)
    options = {
        "window": pick.choice([1, 3, 40]),
        "symmetric": seed % 2 == 0,
        "distance_weighting": seed % 3 > 0,
        "min_count": pick.choice([1, 4]),
        "max_vocab": pick.choice([None, 30]),
    }
    whole = count([text], tokenizer="whitespace", **options)
    monkeypatch.setattr(vocabulary, "_CHUNK_SIZE", 50)
    monkeypatch.setattr(Budget, "from_gigabytes", lambda _: Budget(threads=3, block=200, tokens=37))
    spilled = count([text], tokenizer="whitespace", **options)
    words, totals, matrix = by_the_book(text, **options)
    for found in (whole, spilled):
        assert found.words == words and found.frequencies.tolist() == totals
        assert len(found) == np.count_nonzero(matrix)
        np.testing.assert_allclose(found.matrix().toarray(), matrix, rtol=1e-12)
    pairs = [x.tiles.read(0, len(x))[["word", "context"]] for x in (whole, spilled)]
    assert np.array_equal(*pairs)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't stop, it’s 3.50!", "do n't stop , it 's 3.50 !"),
        ("ЁЖИК\u00a0и Straße", "ёжик и straße"),
        ("我爱Keras。", "我 爱 keras 。"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("well-known<br />fa\u00adct\u0085end\u2028🦊", "well - known fact end 🦊"),
        (" \t", ""),
    ],
)
def test_prose_is_tokenised_in_any_script(text, tokens):
    for given in (text, tokens):  # text that is tokenised already stays as it is
        assert [x.decode() for x in word_tokenizer.tokenize([given]).to_list()[0]] == tokens.split()


@pytest.fixture(scope="module")
def counts():
    return count(["B a. c a b\nd, a b c"], window=2)


def test_saved_counts_are_in_stanfords_format(counts):
    counts.save("saved")
    assert Path("saved/vocab.txt").read_text() == "a 3\nb 3\nc 2\n, 1\n. 1\nd 1\n"
    records = np.fromfile("saved/cooccurrence.bin", "i4,i4,f8").tolist()
    assert (1, 2, 3.0) in records and (6, 1, 0.5) in records and len(records) == len(counts)


def test_every_form_of_a_matrix_gives_the_same_counts(counts):
    counts.save("saved")
    sparse, dense, words = counts.matrix(), counts.matrix().toarray(), counts.words
    scipy.sparse.save_npz("sparse.npz", sparse.tocsc())
    np.save("dense.npy", dense)
    Path("words.txt").write_text("\ufeff" + "\r\n".join(words) + "\r\n\r\n")
    Path("shuffled.bin.gz").write_bytes(gzip.compress(Path("saved/cooccurrence.bin").read_bytes()))
    rows, columns = sparse.nonzero()
    halves = np.tile(sparse.data / 2, 2), (np.tile(rows, 2), np.tile(columns, 2))
    forms = [
        ("saved", None),
        ("saved/cooccurrence.bin", None),
        ("shuffled.bin.gz", "saved/vocab.txt"),
        ("sparse.npz", "words.txt"),
        ("dense.npy", words),
        (dense.tolist(), np.array(words)),
        (scipy.sparse.coo_matrix(halves), {word: words.index(word) for word in sorted(words)}),
    ]
    for data, names in forms:
        found = read_counts(data, names, 1.0, "utf-8")
        assert found.words == words
        np.testing.assert_array_equal(found.matrix().toarray(), dense)


@pytest.mark.parametrize(
    ("data", "words", "message"),
    [
        (np.array([[1, -2], [0, 1]]), "ab", "row 0, column 1: the count is -2"),
        (scipy.sparse.csr_array([[1, 0], [np.nan, 1]]), "ab", "row 1, column 0: the count is nan"),
        (np.full((2, 2), np.inf), "ab", "finite"),
        (np.ones((3, 3)), "ab", "2 words, so the matrix must be 2 x 2 numbers, and it is 3 x 3"),
        (np.ones((2, 2)), "aa", "item 1: 'a' is repeated"),
        (np.zeros((2, 2)), "ab", "is zero"),
        (np.ones((2, 2)), None, "Set vocabulary"),
    ],
)
def test_a_bad_matrix_is_explained(data, words, message):
    with pytest.raises(InputError, match=message):
        read_counts(data, words and list(words), 1.0, "utf-8")


def test_a_damaged_file_of_counts_is_named(counts):
    counts.save("saved")
    path = Path("saved/cooccurrence.bin")
    whole = path.read_bytes()
    damages = {
        "truncated: it ends inside record 3": whole[:40],
        "truncated or changed: it has 2 records": whole[:32],
        "record 1: word number 7 is not": np.array([(1, 7, 1)], RECORD).tobytes(),
        "record 2: the count is -1": np.array([(1, 1, 1), (1, 2, -1)], RECORD).tobytes(),
    }
    for message, damaged in damages.items():
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"cooccurrence.bin.*{message}"):
            read_counts("saved", None, 1.0, "utf-8")
    np.savez("pickled.npz", np.array([{}], object))
    with pytest.raises(InputError, match=r"pickled\.npz .* no matrix"):
        read_counts("pickled.npz", ["a"], 1.0, "utf-8")


def test_text_without_pairs_or_past_a_limit_is_refused(monkeypatch):
    for text in ("", "one\ntwo\n"):
        with pytest.raises(InputError, match="lower min_count"):
            count([text])
    monkeypatch.setattr(vocabulary, "MAX_WORDS", 3)
    with pytest.raises(InputError, match="limit of 3 distinct words"):
        count(["a b c d"])
