import csv
import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.data import read_pairs
from keras_seq.data.io import tfds
from keras_seq.data.text.pairs import PairReading, read_sources
from tests.data.tfds_support import stored

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PAIRS = [
    ("Geh.", "Go."),
    ('"Nein", sagte er.', '"No," he said.'),
    ('"Lauf!"', '"Run!"'),
    ('"Ein Zitat, das weitergeht', 'A 12" record'),
    ("Zwei Männer, ein Hund; gut.", "Two men, a dog; fine."),
    ("NA", "null"),
]
FRAME = pd.DataFrame(PAIRS, columns=["de", "en"])
BARE = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
ANKI = "".join(f"{x}\t{y}\tCC-BY 2.0 (France) Attribution: #{len(x)}\n" for x, y in PAIRS)


def texts(data, **reading):
    return [pair[:2] for pair in read_pairs(data, **reading)]


def written(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_only_real_line_ends_split_aligned_files():
    odd = "a\u2028b\x0cc\x85d\x0be\x1cf\tg"
    source = written("a.de.gz", gzip.compress(f"\ufeff{odd}\r\n\r\n drei ".encode()))
    found = read_pairs([source, Path(written("a.en", "one\ntwo\n\n\n\n"))])
    assert [pair[:2] for pair in found] == [(odd, "one"), ("", "two"), ("drei", "")]
    assert found[2].place == "a.de.gz, line 3"


def test_aligned_files_of_different_lengths_give_both_counts():
    with pytest.raises(InputError, match=r"a.de has 1,200 lines, and a.en has 3\."):
        read_pairs((written("a.de", "x\n" * 1200), written("a.en", "y\n" * 3)))


def test_two_paths_are_never_taken_for_pairs_nor_pairs_for_paths():
    paths = written("a.de", "eins\n"), written("a.en", "one\n")
    assert texts([("ab", "cd"), ["ef", "gh"]]) == [("ab", "cd"), ("ef", "gh")]
    assert texts([tuple(map(Path, paths))] * 2) == [("eins", "one")] * 2
    with pytest.warns(UserWarning, match="is a pair of texts"):
        assert texts([paths]) == [paths]
    with pytest.raises(InputError, match=r"no file.*put it in a list"):
        read_pairs(("Hallo", "Hello"))
    with pytest.raises(InputError, match=r"a tuple \(sources, targets\)"):
        read_pairs([["a", "b", "c"], ["d", "e", "f"]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bare.tsv", BARE),
        ("deu.txt", ANKI),
        ("notes.txt", "#separator:tab\n#html:true\n#tags column:3\n" + BARE.replace("\n", "\t\n")),
        ("mac.tsv", BARE.replace("\n", "\r")),
        ("named.tsv", "English words/sentences\tFrench words/sentences\n" + BARE),
        ("titled.tsv", "My corpus\t\n\t\nde-DE\teng_Latn\n" + BARE),
        ("export.tsv", "".join(f"{n}\t{x}\t{n + 70}\t{y}\n" for n, (x, y) in enumerate(PAIRS))),
        ("bars.txt", BARE.replace("\t", " ||| ")),
        ("pandas.csv", FRAME.to_csv()),
        ("pandas.tsv", FRAME.to_csv(sep="\t", index=False, header=False)),
        ("excel.csv", "\ufeff" + FRAME.to_csv(sep=";", index=False, lineterminator="\r\n")),
        ("all.tsv", FRAME.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL)),
        ("turned.csv", FRAME[["en", "de"]].to_csv(header=["target_text", "src"], index=False)),
        ("lines.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("hub.json", json.dumps([{"id": 1, "translation": {"de": x, "en": y}} for x, y in PAIRS])),
    ],
    ids=lambda value: value if len(value) < 15 else "",
)
def test_tables_as_people_save_them(name, text):
    assert texts(written(name, text)) == PAIRS


def test_an_archive_may_describe_its_table():
    with zipfile.ZipFile("deu-eng.zip", "w") as archive:
        archive.writestr("_about.txt", "Made from Tatoeba")
        archive.writestr("deu.txt", ANKI)
    assert texts("deu-eng.zip", source_column=1, target_column="0") == [x[::-1] for x in PAIRS]


def test_random_sentences_survive_both_ways_of_writing_a_tsv():
    draw = random.Random(0)

    def sentence():
        return "".join(draw.choices('xyz"", ;', k=draw.randint(1, 8))).strip() or "x"

    for _ in range(100):
        pairs = [(sentence(), sentence()) for _ in range(12)]
        quoted = io.StringIO()
        csv.writer(quoted, delimiter="\t").writerows(pairs)
        for text in (quoted.getvalue(), "\n".join(map("\t".join, pairs))):
            assert texts(written("a.tsv", text), header=False) == pairs


def test_quotes_that_no_program_would_need_are_text():
    assert texts(written("a.tsv", 'Ja.\tYes.\nNa.\tWell.\n"Lauf!"\tRun!\n'))[2][0] == '"Lauf!"'
    assert texts(written("excel.tsv", 'Ja.\tYes.\n"Na, du"\tHi\n'))[1][0] == "Na, du"


def test_a_header_of_unknown_names_is_pointed_out():
    table = written("a.tsv", "Frage\tAntwort\n" + BARE.replace("null", "no."))
    with pytest.warns(UserWarning, match="set header to True"):
        assert len(texts(table)) == len(PAIRS) + 1
    assert texts(table, header=True)[0] == PAIRS[0]
    assert texts(table, source_column="antwort")[0] == PAIRS[0][::-1]


def test_frames_and_records_keep_their_gaps():
    assert texts(FRAME, target_column="de") == [pair[::-1] for pair in PAIRS]
    records = [{"source": "eins", "target": None}, {"source": 2, "target": "two"}]
    assert texts(records) == texts(pd.DataFrame(records)) == [("eins", ""), ("2", "two")]


@pytest.mark.parametrize(
    ("text", "reading", "words"),
    [
        ("Ja, gut.\nNein, danke.\n", {}, "one column"),
        ("de\ten\tfr\nJa\tYes\tOui\n", {}, "source_column and target_column.*'fr'"),
        ("Ja\tCC-BY 2.0\n", {}, "Cannot tell"),
        (BARE, {"source_column": "fr"}, "no column 'fr'"),
        (BARE, {"source_column": 0, "target_column": 0}, "are one column"),
        (BARE + "a\tb\tc\n", {}, "line 7: this row has 3 cells"),
        (BARE.encode("cp1252"), {}, "line 5.*encoding"),
        ("de\ten\n", {}, "no pair"),
        ("\n", {}, "is empty"),
        (BARE, {"columns": 2}, "'columns' is not known"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(text, reading, words):
    with pytest.raises(InputError, match=words):
        read_pairs(written("a.txt", text), **reading)


def test_sources_are_lines_unless_the_file_is_a_table():
    def sources(name, text, usual=(), **reading):
        trained = PairReading(**dict(usual))
        rows = read_sources(name, io.BytesIO(text.encode()), PairReading(**reading), trained)
        return [row.text for row in rows]

    assert sources("a.txt", "a\tb\n\n c\u2028d") == ["a\tb", "", "c\u2028d"]
    assert sources("a.txt", "a\tb\n", source_column=1) == ["b"]
    assert sources("a.csv", FRAME.to_csv(), {"source_column": "en"}) == list(FRAME.en)
    assert sources("a.csv", FRAME.to_csv(), {"target_column": "de"}) == list(FRAME.en)
    assert sources("a.csv", FRAME[["de"]].to_csv(), {"source_column": "fr"}) == list(FRAME.de)
    assert sources("a.tsv", ANKI, {"source_column": "de"}) == list(FRAME.de)
    assert sources("a.csv", "de,en\r\n,\r\nJa,Yes\r\n\r\nde,en\r\n") == ["", "Ja", "", "de"]
    assert sources("a.tsv", "\nJa.\tYes.\tCC-BY 2.0\n\n") == ["", "Ja.", ""]
    for text in ("a\rb\nc\n", "a\rb\r\nc\r\r\n", "a b\rc\r"):
        assert sources("a.txt", text) == sources("a.tsv", text) == ["a b", "c"]
        assert texts((written("a.de", text), written("a.en", "x\ny"))) == [("a b", "x"), ("c", "y")]


def test_a_tfds_set_has_its_direction_and_its_splits(monkeypatch):
    from tensorflow_datasets import features

    splits = {"train": [{"en": "hedgehog", "ru": "ёж"}], "validation": [{"en": "a", "ru": "б"}]}
    name = stored(monkeypatch, features.Translation(["en", "ru"]), splits, ("ru", "en"))
    assert texts(name) == [("ёж", "hedgehog")]
    assert texts(tfds.find_split(name, "validation"), source_column="en") == [("a", "б")]
    with pytest.raises(InputError, match=r"it has \['en', 'ru'\]"):
        read_pairs(name, target_column="de")


def test_multi30k(shared_data):
    pairs = read_pairs([shared_data / f"translate/multi30k/val.{x}.gz" for x in ("de", "en")])
    assert len(pairs) == 1014 and pairs[0].target.startswith("A group of men")
