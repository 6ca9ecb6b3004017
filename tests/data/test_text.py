import bz2
import gzip
import itertools
import lzma
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.data.io.storage import atomic_write
from keras_seq.data.text import corpus, reading
from keras_seq.data.text.corpus import Corpus

CLEAN = "Première ligne\n\n第二行 🦊\u2028still\u0085here\n"


def read(data, **options):
    return "".join(reading.read_text(data, **options))


def written(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("piece", [1, 3, 1 << 22])
@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.txt", CLEAN.encode(), "utf-8"),
        ("a.txt", CLEAN.encode("utf-8-sig"), "utf-8"),
        ("a.txt", CLEAN.replace("\n", "\r\n").encode(), "utf-8"),
        ("a.txt", CLEAN.replace("\n", "\r").encode(), "UTF8"),
        ("a.txt", CLEAN.encode("utf-16"), "utf-16"),
        ("a.txt.GZ", gzip.compress(CLEAN.encode(), mtime=0), "utf-8"),
        ("a.bz2", bz2.compress(CLEAN.encode()), "utf-8"),
        ("a.xz", lzma.compress(CLEAN.encode()), "utf-8"),
    ],
    ids=range(8),
)
def test_a_file_reads_the_same_however_it_was_saved(name, content, encoding, piece, monkeypatch):
    monkeypatch.setattr("keras_seq.data.io.lines._PIECE", piece)
    assert read(written(name, content), encoding=encoding) == CLEAN


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_folders_and_archives_hold_documents_that_start_on_new_lines(archive):
    written("books/b.txt.gz", gzip.compress(b"second\n"))
    written("books/a.txt", b"first")
    written("books/c/empty.txt", b"")
    written("books/c/z.md", b"third")
    written("books/.DS_Store", b"\0\xff")
    path = shutil.make_archive("packed", archive, "books") if archive else "books"
    assert read(path) == "first\nsecond\nthird"


def test_a_link_back_to_a_folder_is_not_followed():
    written("books/a.txt", b"once")
    Path("books/again").symlink_to(".")
    assert read("books") == "once"


def test_a_list_holds_texts_and_paths():
    assert read(["a\r\nb", written("c.txt", b"c"), "", "d"]) == "a\nb\nc\nd"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("latin.txt", "one\ntwo\ncafé\n".encode("cp1252"), r"latin.txt, line 3: .* set encoding"),
        ("wide.txt", "text".encode("utf-16"), r"line 1: .*utf-16"),
        ("wide.txt", "text".encode("utf-16-le"), r"line 1: .*binary.*utf-16"),
        ("image.png", b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("cut.txt", "ok\n猫".encode()[:-1], "line 2"),
        ("empty.txt", b"", "no text in empty.txt"),
        ("cut.gz", gzip.compress(b"text" * 99, mtime=0)[:-9], "Cannot read cut.gz"),
        ("not.zip", b"text", "Cannot read not.zip"),
        ("not.tar", b"text", "Cannot read not.tar"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(name, content, words):
    with pytest.raises(InputError, match=words):
        Corpus.load(written(name, content))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("absent.txt", "no file or folder 'absent.txt'"),
        ("The text itself. " * 999, r"\[text\]"),
        (["ok", 3], "Item 1"),
        (["\ud800"], "surrogate"),
        (b"bytes", "Give a path"),
        ([], "no text"),
    ],
    ids=range(6),
)
def test_bad_data_is_named(data, words):
    with pytest.raises(InputError, match=words):
        Corpus.load(data)


def test_a_corpus_reads_like_slices_of_its_text(monkeypatch):
    monkeypatch.setattr(reading, "_PIECE", 17)
    draw = random.Random(0)
    whole = "".join(chr(draw.choice([10, 65, 0x3B1, 0x1F98A, 0x10FFFF])) for _ in range(300))
    head, tail = Corpus.load([whole]).split_off(70)
    assert head.fingerprint != tail.fingerprint
    for part, expected in ((head, whole[:230]), (tail, whole[230:])):
        assert part.counts() == {x: expected.count(x) for x in set(expected)}
        for start, length in np.random.default_rng(0).integers(300, size=(50, 2)):
            assert "".join(map(chr, part.read(start, length))) == expected[start : start + length]
            around = "".join(map(chr, part.read_around(start, length)))
            assert around == (expected * 10)[start : start + length]


def test_a_text_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(corpus, "MAX_CHARACTERS", 10)
    with pytest.raises(InputError, match="limit of 10"):
        Corpus.load(["eleven long"])


def test_a_failed_write_leaves_what_was_there():
    path = written("run/model.keras", b"good")
    with pytest.raises(InputError, match="No space"), atomic_write(path) as partial:
        partial.write_bytes(b"ha")
        raise OSError(28, "No space left on device")
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"good"]


def test_lines_are_stripped_alike_wherever_the_pieces_end():
    draw = random.Random(0)
    for _ in range(2000):
        whole = "".join(draw.choices("ab  \t\n", k=draw.randrange(14)))
        cuts = [0, *sorted(draw.choices(range(len(whole) + 1), k=4)), len(whole)]
        pieces = [whole[start:end] for start, end in itertools.pairwise(cuts)]
        expected = "\n".join(line.strip(" \t") for line in whole.split("\n"))
        assert "".join(reading.strip_each_line(pieces)) == expected, pieces
