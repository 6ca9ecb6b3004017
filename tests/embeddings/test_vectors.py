import gzip
from pathlib import Path

import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.embeddings import WordVectors

WORDS = ["2010", "the", "ёж", "猫", "a\u00a0b", "\u0085", "#", "The"]


@pytest.fixture
def vectors():
    return WordVectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 5)))


@pytest.mark.parametrize("name", ["v.txt", "v.txt.gz", "v.vec", "v.w2v.bz2", "v.bin", "v.bin.xz"])
def test_we_and_gensim_read_what_we_write(vectors, name):
    keyed = pytest.importorskip("gensim.models").KeyedVectors
    vectors.save(name)
    ours = WordVectors.load(name)
    theirs = keyed.load_word2vec_format(name, binary=".bin" in name, no_header=".txt" in name)
    assert ours.words == theirs.index_to_key == WORDS
    np.testing.assert_array_equal(ours.vectors, vectors.vectors)
    np.testing.assert_array_equal(theirs.vectors, vectors.vectors)
    theirs.save_word2vec_format("back", binary=".bin" in name)
    assert WordVectors.load("back", limit=3).vectors.tolist() == vectors.vectors[:3].tolist()


def test_queries_and_scores_agree_with_gensim():
    keyed = pytest.importorskip("gensim.models").KeyedVectors(3)
    random, words = np.random.default_rng(0), [f"w{index}" for index in range(12)]
    ours = WordVectors(words, random.normal(size=(12, 3)))
    keyed.add_vectors(words, ours.vectors)
    for found, expected in (
        (ours.most_similar("W3", 4), keyed.most_similar("w3", topn=4)),
        (ours.analogy("w1", "w2", "w3", 4), keyed.most_similar(["w2", "w3"], ["w1"], topn=4)),
    ):
        assert list(dict(found)) == list(dict(expected))
        assert dict(found) == pytest.approx(dict(expected), abs=1e-5)
    fours = [" ".join(random.choice(words, 4, replace=False)).upper() for _ in range(300)]
    Path("analogies").write_text("\n".join([": section", *fours, *["w1 w2 w3 absent"] * 100]))
    pairs = [(*random.choice(words, 2, replace=False), random.integers(9) / 2) for _ in range(40)]
    Path("pairs").write_text("# note\n" + "".join(f"{a}\t{b}\t{x}\n" for a, b, x in pairs))
    assert ours.evaluate(["analogies", "pairs"]) == pytest.approx(
        {
            "analogy_accuracy": keyed.evaluate_word_analogies("analogies")[0],
            "analogy_coverage": 0.75,
            "spearman": keyed.evaluate_word_pairs("pairs")[1].statistic,
            "similarity_coverage": 1,
        }
    )
    rows = "".join(f"{a};{b};{x}\r\n".replace(".", ",") for a, b, x in pairs)
    Path("pairs.csv").write_text("Ratings;;\r\nWord 1;Word 2;Mean\r\n" + rows)
    assert ours.evaluate("pairs.csv") == ours.evaluate("pairs")
    Path("pairs.csv").write_text("a;b;mean\nw1;w2;n/a\n" + rows)
    with pytest.raises(InputError, match="line 2: give two words and a rating"):
        ours.evaluate("pairs.csv")


@pytest.mark.parametrize(
    "text",
    [
        "a 1.5 2\n. . . 3.5 4\nroute 66 5.5 6.5\n7 7.5 8\n",
        "4 2\na 1.5 2 \r\n. . . 3.5 4 \r\n\r\nroute 66 5.5 6.5\r\n7 7.5 8",
        "\ufeffa\t1.5\t2\n. . .\t3.5\t4\nroute 66  5.5  6.5\n7\t7.5e0\t+8\n",
    ],
)
def test_rows_stay_aligned_with_words_that_hold_spaces(text):
    Path("v.txt").write_text(text)
    found = WordVectors.load("v.txt")
    assert found.words == ["a", ". . .", "route 66", "7"]
    assert found.vectors.tolist() == [[1.5, 2], [3.5, 4], [5.5, 6.5], [7.5, 8]]
    with pytest.warns(UserWarning, match="2 words have blanks"):
        found.save("v.bin")
    assert WordVectors.load("v.bin").words[1] == "._._."


def test_the_first_word_may_hold_spaces():
    Path("v.txt").write_text("new york 1.5 2\nb 3 4\n")
    assert WordVectors.load("v.txt").words == ["new york", "b"]


@pytest.mark.parametrize("first", ["a b c", "a b c d e", "a;b c d"])
def test_a_bad_analogy_is_named(vectors, first):
    Path("questions").write_text(f"{first}\n" + "a b c d\n" * 3)
    with pytest.raises(InputError, match="line 1: this is neither"):
        vectors.evaluate("questions")


def test_a_repeated_word_keeps_its_first_vector():
    Path("v.txt").write_text("a 1 2\nb 3 4\na 5 6\nc 7 8\n")
    with pytest.warns(UserWarning, match="line 3"):
        found = WordVectors.load("v.txt")
    assert found["a"].tolist() == [1, 2] and found["c"].tolist() == [7, 8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 3 4\nc 5\n", "line 3: a word and 2 numbers"),
        (b"a 1 2\nb 3 4 5\nc 5 6\n", "line 2: a word and 2 numbers"),
        (b"a .1 .2\nb 0.3 .4 .5\nc .5 .6\n", "line 2: a word and 2 numbers"),
        (b"a 1 2\nb 3 nan\n", "line 2: a number is not finite"),
        (b"a 1,5 2\n", "line 1: .* decimal points"),
        (b"3 2\na 1 2\nb 3 4\n", "promises 3 vectors, and it has 2"),
        (b"2 1\na \0\0\x80?\nb \0\0", "promises 2 vectors, and it breaks off in word 2"),
        (b"999999999999 2\na \0\0\x80?\0\0\x80?", "breaks off"),
        (b"caf\xe9 1 2\n", "line 1: .* encoding"),
        (b"", "no vectors"),
        (b"\x80\x04\x95", "save_word2vec_format"),
    ],
)
def test_a_bad_file_is_named(content, message):
    Path("bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.*{message}"):
        WordVectors.load("bad")


def test_one_call_gives_an_embedding_layer(vectors):
    np.testing.assert_array_equal(vectors.embedding_layer()(np.arange(8)), vectors.vectors)
    layer = vectors.embedding_layer(["", "[UNK]", "ЁЖ", "The"], trainable=True, mask_zero=True)
    expected = np.concatenate([np.zeros((2, 5)), vectors.vectors[[2, 7]]])
    np.testing.assert_array_equal(layer(np.arange(4)), expected)
    assert layer.trainable_weights and not vectors.embedding_layer().trainable_weights
    np.testing.assert_array_equal(
        vectors.embedding_layer({"The": 3, "ёж": 2})(np.arange(4)), expected
    )
    for vocabulary in ("the", {"the"}, [b"the"], {"the": -1}):
        with pytest.raises(InputError, match="vocabulary"):
            vectors.embedding_layer(vocabulary)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("test_glove.txt", (76, 50)),
        ("word2vec_pre_kv_c", (1750, 10)),
        ("euclidean_vectors.bin", (2747, 10)),
    ],
)
def test_other_programs_files_load(shared_data, name, shape):
    assert WordVectors.load(shared_data / "glove/vectors" / name).vectors.shape == shape


def write_words(name, words):
    """The vector of each word is its number, twice."""
    vectors = np.repeat(np.arange(len(words), dtype="<f4")[:, None], 2, axis=1)
    rows = [x.tobytes() if ".bin" in name else b"%.1f %.1f" % tuple(x) for x in vectors]
    content = b"%d 2\n" % len(words) + b"".join(
        b"%s %s\n" % x for x in zip(words, rows, strict=True)
    )
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


@pytest.mark.parametrize("name", ["v.bin", "v.bin.gz", "v.vec", "v.vec.gz"])
@pytest.mark.parametrize(
    ("whole", "cut"),
    [("ναι", "όχι".encode()[:-1]), ("猫", "a🦊".encode()[:-2]), ("cat", b"w" * 97 + b"\xe2\x80")],
)
def test_a_word_cut_inside_a_character_is_left_out_and_named(name, whole, cut):
    write_words(name, [cut, b"dog", whole.encode(), cut])
    with pytest.warns(UserWarning, match=f"left out: 2, first '{cut.decode(errors='ignore')}'"):
        found = WordVectors.load(name)
    assert found.words == ["dog", whole] and found.vectors.tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize("name", ["v.bin", "v.vec"])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("café", "latin-1"), ("über", "latin-1"), ("я", "cp1251"), ("中文", "gbk")],
)
def test_another_encoding_is_not_taken_for_a_cut(name, word, encoding):
    write_words(name, [b"dog", word.encode(encoding)])
    with pytest.raises(InputError, match=r"(word 2|line 3): this is not utf-8"):
        WordVectors.load(name)
    assert WordVectors.load(name, encoding=encoding).words == ["dog", word]


@pytest.mark.parametrize("name", ["model.bin", "model.ftz", "model.bin.gz"])
def test_a_model_of_fasttext_is_refused_by_name(name):
    content = np.array([793712314, 12, 100, 5, 5], "<i4").tobytes()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(InputError, match=r"fastText's own .* \.vec file"):
        WordVectors.load(name)
