"""The package beside an ONNX model, against the TensorFlow code that training runs."""

import base64
import random
import re
import sys
import unicodedata
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

from keras_seq.embeddings import lookup, unicode_tables, word_tokenizer
from keras_seq.embeddings.pieces import train_pieces
from keras_seq.export.preprocessing import import_package
from keras_seq.standalone.hashing import hash_strings
from keras_seq.standalone.inputs import replace_surrogates
from keras_seq.tasks.classify import preprocessing as classify
from keras_seq.tasks.classify.tokens import Tokenizer
from keras_seq.tasks.tag import preprocessing as tag
from keras_seq.tasks.tag.features import hash_features
from keras_seq.tasks.tag.graphs import HAS_LETTER
from tests.contract import stored
from tests.support import prose

BLOCKS = [
    *[(1, 0x80), (0x80, 0x250), (0x300, 0x400), (0x900, 0x1200), (0x1E00, 0x3400)],
    *[(0xAC00, 0xAC60), (0xD7F0, 0xE010), (0xFB00, 0x20000), (0x20000, 0x110000)],
]
PARTS = [
    *"aeAESs'’“.,:-@#`!1٣ \n\t\u0085\u00a0\u200b\u200d\u2028\ufeff▁ΣΣİſKι\u0345\u0301\u0323東🦊",
    *["n't", "N'T", "'s", "'RE", "1,200.50", "...", "<br>", "<BR/>", "www.", "http://"],
    *["a.b@c.org", "U.S.", "O'Neil", "I'd", "Oslo"],
    *["\u1112\u1161", "\u11ab", "\u0b47\u0b3e", "\u0f73", "<br />", " ", " ", "........"],
]
SIZES = [500, pytest.param(20_000, marks=pytest.mark.slow)]


def draw_texts(count, more=()):
    draw = random.Random(count)

    def draw_part():
        if draw.random() < 0.005:
            return draw.choice(["\0", "Ab" * draw.randrange(200)])
        if draw.random() < 0.3:
            return chr(draw.randrange(*draw.choice(BLOCKS)))
        return draw.choice(more if more and draw.random() < 0.5 else PARTS)

    texts = ["".join(draw_part() for _ in range(draw.randrange(20))) for _ in range(count)]
    # Each version of the patterns gets its share.
    narrow = [re.sub("[^\0-\x7f]" if i % 2 else "[^\0-\uffff]", "", x) for i, x in enumerate(texts)]
    return [*texts, *narrow[: count // 2], ""]


@pytest.fixture
def load():
    with ExitStack() as stack:

        def write_and_import(files):
            folder = Path(mkdtemp(dir="."))
            (folder / "preprocessing").mkdir()
            for name, content in files.items():
                (folder / name).write_bytes(content)
            return stack.enter_context(import_package(folder))

        yield write_and_import


def make_design(**changes):
    design = stored.opened("classify").keras_model.design
    return design._replace(**{"letter_runs": True, "normalize_unicode": True} | changes)


def assert_encodes_as_training(package, design, texts):
    expected = Tokenizer.from_design(design)(list(map(replace_surrogates, texts)))
    inputs = package.encode(texts)
    assert set(inputs) == {x.name for x in classify.list_inputs(design)}
    found = classify.read_inputs(inputs)
    np.testing.assert_array_equal(found.lengths, expected.lengths)
    np.testing.assert_array_equal(found.cases, expected.cases)
    for method in "hash_words", "hash_subwords":
        by_token = (tf.gather(getattr(x, method)(), x.ids.values) for x in (found, expected))
        np.testing.assert_array_equal(*by_token)
    pairs = (np.unique(np.column_stack(x.hash_char_ngrams()), axis=0) for x in (found, expected))
    np.testing.assert_array_equal(*pairs)


def test_the_hash_is_tensorflows_for_every_length():
    draw = random.Random(0)
    strings = ["".join(draw.choices(x, k=n)) for n in range(300) for x in ("ab\0", "aé東🦊")]
    draw.shuffle(strings)
    for batch in [*strings, "xy" * 5000], [""], []:
        expected = lookup.hash_strings(tf.constant(batch, tf.string))
        np.testing.assert_array_equal(hash_strings(batch), expected, strict=True)


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize(("cased", "nfc"), [(True, True), (False, True), (False, False)])
def test_words_cases_and_ngrams(load, cased, nfc, count):
    design = make_design(cased=cased, normalize_unicode=nfc)
    assert_encodes_as_training(load(classify.make_files(design)), design, draw_texts(count))


@pytest.mark.parametrize("count", SIZES)
def test_pieces_with_ties_and_a_long_text(load, count):
    runs = [character * length for character in ".-!" for length in (1, 2, 4, 7)]
    lines = [f"{line} a{runs[row % 12]}b" for row, line in enumerate(prose(300).splitlines())]
    model = train_pieces(lines, 120, group_duplicates=False)
    rules = sentencepiece.SentencePieceNormalizer(model_proto=model).decompile()
    more = [*" ".join(lines[:50]).split(), *runs * 20, *(old for old, _ in rules[::500])]
    # Unknown characters cost so much that the running score passes the point where it restarts.
    long = "".join("猫" * 20 + "." * (index * 7 % 12) for index in range(600))
    design = make_design(sentencepiece=base64.b64encode(model).decode(), cased=False)
    package = load(classify.make_files(design))
    assert_encodes_as_training(package, design, [*draw_texts(count, more), long])


@pytest.mark.parametrize("count", SIZES)
def test_a_taggers_tokens_offsets_and_features(load, count):
    tagger, texts = stored.opened("tag"), draw_texts(count)
    package = load(tag.make_files(tagger))
    found = package.tokenize(texts)
    assert [[x[1:] for x in row] for row in found] == tagger.tokenize(texts)
    assert ("I'd", 0, 3) in package.tokenize(["I'd go"])[0]  # as the training data has it

    tokens = [*filter(None, texts), *(x.text for row in found for x in row)]
    inputs = package.encode([tokens])
    tokens = tf.constant(list(map(replace_surrogates, tokens)))
    expected = np.column_stack(hash_features(tokens, tagger.keras_model.design.cased))
    np.testing.assert_array_equal(inputs["hashes"][inputs["ids"][0]], expected)
    has_letter = tf.strings.regex_full_match(tokens, HAS_LETTER)
    np.testing.assert_array_equal(inputs["has_letter"][inputs["ids"][0]], has_letter)


def test_nfc_on_all_that_composes(load):
    package, draw = load(classify.make_files(make_design())), random.Random(0)
    tables = unicode_tables.derive_nfc_tables()[0]
    hangul = [*map(chr, range(0x10FE, 0x11C8)), "가", "각"]
    kinds = [*map(list, tables.values()), list(tables["decompositions"].values()), hangul]
    texts = ["".join(draw.choice(x) for x in draw.choices(kinds, k=5)) for _ in range(5000)]
    for text in *texts, *(x for kind in kinds for x in kind):
        assert package.to_nfc(text) == unicodedata.normalize("NFC", text)


@pytest.mark.slow
@pytest.mark.parametrize("cased", [False, True])
def test_every_code_point(load, cased):
    design, points = make_design(cased=cased), np.arange(0x110000).reshape(-1, 64)
    texts = ["".join(map(chr, row)) for row in points]
    assert_encodes_as_training(load(classify.make_files(design)), design, texts)


def test_two_packages_keep_their_own_tables_and_leave_nothing_behind(load):
    cased, lower = (load(classify.make_files(make_design(cased=x))) for x in (True, False))
    assert cased.encode(["A b"])["cases"].tolist() == [1, 0] and "cases" not in lower.encode(["A"])
    assert not list(Path().rglob("__pycache__"))
    with import_package(Path(cased.__file__).parents[1]) as again:
        assert again.__name__ in sys.modules
    assert not [name for name in sys.modules if name.startswith(again.__name__)]


def test_the_files_import_only_numpy_and_the_standard_library():
    files = classify.make_files(make_design()) | tag.make_files(stored.opened("tag"))
    source = b"".join(content for name, content in files.items() if name.endswith(".py")).decode()
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", source, re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"numpy"}


def test_bad_input_is_named(load):
    classifier = load(classify.make_files(make_design()))
    tagger = load(tag.make_files(stored.opened("tag")))
    for call, message in [
        (lambda: classifier.encode("one text"), r"One is \[text\]"),
        (lambda: classifier.encode(["a", None]), "Text 1 is None"),
        (lambda: tagger.encode([["to", ""]]), "Sentence 0 has the token ''"),
        (lambda: tagger.encode(["a"], np.zeros((2, 3))), "a row for each input"),
        (lambda: tagger.find_spans(["a b"], [["O"]], np.ones((1, 1))), "not those of 'a b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_nul_is_a_blank_and_does_not_end_the_text():
    assert word_tokenizer.tokenize(["One\0TWO É"]).to_list() == [[b"one", b"two", "é".encode()]]
