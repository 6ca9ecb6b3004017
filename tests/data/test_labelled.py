import contextlib
import csv
import gzip
import io
import json
import random
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.data.text import labelled
from keras_seq.data.text.labelled import read_labelled
from keras_seq.data.text.text_rows import TextReading, read_text_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = [
    "Fine, I think; yes",
    'A "good" one',
    "Плохо\u0085и\u2028скучно",
    "NA",
    "so | so",
    "null it is",
]
PAIRS = list(zip(TEXTS, ["pos", "pos", "neg", "None", "None", "neg"], strict=True))


def read(data, **options):
    found = read_labelled(data, TextReading(**options))
    return [(x, y[0] if len(y) == 1 else y) for x, y in zip(found.texts, found.labels, strict=True)]


def table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


SWAPPED = [pair[::-1] for pair in PAIRS]
NUMBERED = [(index, *pair) for index, pair in enumerate(PAIRS)]
FILES = {
    "plain.csv": table([("text", "label"), *PAIRS]),
    "semicolons.csv": "\ufeffsep=;\n" + table([(" LABEL", "Text "), *SWAPPED], ";"),
    "title.csv": table([("Survey of 2020", ""), ("", ""), ("text", "label"), (), *PAIRS, ("", "")]),
    "titles.tsv": "Survey\nExported, by me\n\n" + table([("Kind", "Body"), *SWAPPED], "\t"),
    "exported.csv": table([("Year", 2020, ""), ("id", "Message", "Workers"), *NUMBERED]),
    "signed.csv": table([("Exported by", "Bob"), ("Message", "Workers"), *PAIRS]),
    "both.csv": table([("Exported by", "Bob", ""), ("n", "a", "b"), *NUMBERED]),
    "quoted.txt": table([("id", "Review", "Sentiment"), *NUMBERED], "|", quoting=csv.QUOTE_ALL),
    "unnamed.csv": table([("", "a", "b"), *NUMBERED]),
    "twice.csv": table([("text", "label"), *PAIRS[:2], ("text", "label"), *PAIRS[2:]]),
    "headless.csv": table(PAIRS),
    "headless": "".join(f"{label}\t{text}\r" for text, label in PAIRS),
    "objects.jsonl": "\n\n".join(json.dumps({"Text": x, "label": y, "n": 1}) for x, y in PAIRS),
    "array.json": json.dumps([{"sentence": x, "class": y} for x, y in PAIRS], indent=1),
    "fasttext.txt": "".join(f"__label__{label} {text}\n\n" for text, label in PAIRS),
    "first.label": "".join(f"{label} {text}\n" for text, label in PAIRS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_pairs(name):
    Path(name).write_bytes(FILES[name].encode())
    Path(f"{name}.gz").write_bytes(gzip.compress(FILES[name].encode("utf-16")))
    assert read(name) == read(f"{name}.gz", encoding="utf-16") == PAIRS


def test_memory_keeps_the_labels_types():
    pandas = pytest.importorskip("pandas")
    assert read(PAIRS) == read(pandas.DataFrame(PAIRS)) == PAIRS
    assert read([{"text": text, "label": label} for text, label in PAIRS]) == PAIRS
    frame = pandas.DataFrame({"y": [1, None, 0], "words": ["a", "b", "c"]})
    with pytest.warns(UserWarning, match="1 row has no label, first at the DataFrame, row 1"):
        assert repr(read(frame)) == repr(read(zip("ac", np.array([1, 0]), strict=True)))


@pytest.mark.parametrize(
    "layout", ["top/{label}/{index}.txt", "top/{label}.txt", "top/all.{label}"]
)
def test_a_file_or_a_folder_for_each_class(layout):
    for index, (text, label) in enumerate(PAIRS):
        path = Path(layout.format(label=label, index=index))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(text + "\n")
    Path("top/README.md").write_text("About this set")
    for data in ("top", shutil.make_archive("set", "zip", ".", "top")):
        assert sorted((text.strip(), label) for text, label in read(data)) == sorted(PAIRS)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "__label__x __label__y one\ntwo __label__y\n", {}),
        ("a.jsonl", '{"text": "one", "labels": ["x", "y"]}\n{"text": "two", "labels": "y"}', {}),
        ("a.csv", 'text,tags\none,"x, y"\ntwo,y\n', {"label_separator": ","}),
        ("a.csv", "text,tags\none,\"['x', 'y']\"\ntwo,['y']\n", {}),
        ("a.csv", "x,y,words\n1,TRUE,one\n0,1,two\n", {"label_column": ["X", "y"]}),
        ("a.txt", "x:1+y:2 one\ny:3 two", {"label_pattern": "[^:]+", "label_separator": "+"}),
    ],
)
def test_several_labels(name, content, options):
    Path(name).write_text(content)
    assert read(name, **options) == [("one", ("x", "y")), ("two", "y")]


def test_quotes_span_lines_but_stray_ones_in_a_tsv_do_not():
    Path("a.tsv").write_text(
        'label\ttext\na\t"one\ntwo"\na\t"open\nb\tshut"\nb\t"Yes" I said\na\t"end'
    )
    texts = ["one\ntwo", '"open', 'shut"', '"Yes" I said', '"end']
    assert read("a.tsv") == list(zip(texts, "aabba", strict=True))


def test_a_label_that_is_also_a_columns_name_makes_no_header():
    Path("a.csv").write_text(
        "question,Why is that the case here\ncomment,It is as fine as can be\n"
        "question,Who is knocking at the door\n"
    )
    assert len(read("a.csv")) == 3


def test_a_header_that_is_a_guess_is_named():
    Path("a.csv").write_text(table([("Refund please", "billing"), *PAIRS]))
    with pytest.warns(UserWarning, match="line 1: .*Refund please.* set header to False"):
        assert read("a.csv") == PAIRS
    assert read("a.csv", header=True) == read("a.csv", header=False)[1:] == PAIRS


def test_stray_quotes_that_join_rows_of_a_csv_are_named():
    start = 'text,label\none,a\ntwo,b\n"Dear Bob,\nthanks",a\n'
    Path("a.csv").write_text(start)
    assert len(read("a.csv")) == 3
    Path("a.csv").write_text(start + '"open,a\nthree,b\nshut",b\n')
    with pytest.warns(UserWarning, match="line 6: a quoted cell spans lines"):
        read("a.csv")


def test_texts_that_may_be_cut_at_their_commas_are_named():
    content = b"No, it was a fine film indeed\nNo, it was not at all good\nNo, a truly dull film\n"
    with pytest.warns(UserWarning, match="2 columns. .* set format to plain"):
        list(read_text_rows("a.csv", io.BytesIO(content), TextReading(), labelled=False))
    rows = read_text_rows("a.csv", io.BytesIO(content), TextReading(format="plain"), labelled=False)
    assert [row.text for row in rows] == content.decode().splitlines()


def test_rows_without_a_text_or_a_label_are_counted():
    Path("a.csv").write_text("text,label\none,a\n ,a\ntwo\nthree,\nfour,b\n")
    with pytest.warns(UserWarning) as caught:
        assert read("a.csv") == [("one", "a"), ("four", "b")]
    assert [str(warning.message) for warning in caught] == [
        "Left out: 1 row has no text, first at a.csv, line 3.",
        "Left out: 2 rows have no label, first at a.csv, line 4.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "a.csv",
            "text,label\none,a\n",
            {"text_column": "body"},
            "no column 'body'.*'text', 'label'",
        ),
        ("a.csv", "text,p,q\none,a,b\ntwo,a,b\n", {}, "has the labels. Set label_column"),
        ("a.csv", "id,label\n1,a\n2,b\n", {}, "has the texts. Set text_column"),
        ("a.csv", "p,q,label\none,two,a\n", {}, "has the texts. Set text_column"),
        ("a.csv", "label,text\na,x\nb,y\na,one, two\n", {}, "line 4: this row has 3 cells"),
        ("a.csv", 'label,text\na,x\na,"one\nb,two\n', {}, "line 3: a quoted cell"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b\n', {}, "line 2: this is not JSON"),
        ("a.jsonl", '{"text": ["a"], "label": "x"}\n', {}, "line 1: the text is a list"),
        ("a.jsonl", "[" * 100_000, {}, "line 1: this is not JSON"),
        ("a.json", '{\n "data": []\n}', {}, "line 1: this object spans lines"),
        ("a.json", '{"text": {"0": "a"}, "label": {"0": 1}}', {}, "orient='records'"),
        ("a.txt", "x café\n", {"encoding": "ascii"}, "line 1: .* encoding"),
        ("a.csv", "text,label\n", {}, "no labelled texts"),
        ("a.xlsx", "PK", {}, "cannot be read as a workbook"),
    ],
)
def test_a_bad_file_is_named(name, content, options, message):
    Path(name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=message) as caught:
        read(name, **options)
    assert name in str(caught.value)


def test_a_folder_of_splits_is_not_taken_for_classes():
    for name in ("reviews.train", "reviews.test"):
        Path(name).write_text("1 fine\n")
    with pytest.raises(InputError, match="tables or splits"):
        read(".")


def test_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(labelled, "MAX_TEXTS", 5)
    with pytest.raises(InputError, match="item 5: the data is past the limit"):
        read(iter(lambda: ("text", "label"), None))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "one, two\n\nthree\tfour\n", ["one, two", "", "three\tfour"]),
        ("a.csv", 'text\none\n""\n\n"two\nlines"\na,b\n', ["one", "", "", "two\nlines", "a,b"]),
        ("a.csv", "text\na,b\nc,d\n", ["a,b", "c,d"]),
        ("standard input", "id,text\n1,\n2,two\n", ["", "two"]),
        ("a", "__label__x one\n\n__label__y two\n", ["one", "", "two"]),
    ],
)
def test_every_row_without_labels_is_kept(name, content, texts):
    rows = read_text_rows(name, io.BytesIO(content.encode()), TextReading(), labelled=False)
    assert [row.text for row in rows] == texts


def test_any_table_that_csv_writes_reads_back_and_any_damage_is_an_input_error():
    pick = random.Random(0)
    for _ in range(150):
        texts = ["x" + "".join(pick.choices('ab ,;|\t"\n', k=pick.randrange(9))) for _ in range(5)]
        pairs = [(text, pick.choice("pq")) for text in texts]
        text = table([("text", "label"), *pairs], pick.choice(",;|"))
        Path("a.csv").write_bytes(text.encode())
        assert read("a.csv") == pairs
        name = pick.choice(list(FILES))
        start = pick.randrange(len(text := FILES[name]))
        Path(name).write_text(
            text[:start] + pick.choice('",\n\t{') + text[start + pick.randrange(30) :]
        )
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            read(name)


def write_two_files(texts, labels, names=("set/a.txt", "set/b.txt")):
    for name, lines in zip(names, (texts, labels), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(f"{line}\n" for line in lines))
    return names


@pytest.mark.parametrize("archive", [False, True])
@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("set/x.txt", "set/y.txt"), "012345"),
        (("set/seq.in", "set/seq.out"), ["very good", "very bad"] * 3),
        (("set/texts.txt", "set/all_labels.txt"), [f"the topic {x}" for x in range(6)]),
        (("set/x/all.txt", "set/y/all.txt"), "ababab"),
    ],
)
def test_a_file_of_labels_is_no_class_and_the_two_paths_are_read(names, labels, archive):
    write_two_files(TEXTS, labels, names)
    with pytest.warns(UserWarning, match=f"{names[1][4:]} looks like labels.*texts_path"):
        read(shutil.make_archive("all", "zip", "set") if archive else "set")
    assert read(names) == list(zip(TEXTS, labels, strict=True))


def test_two_files_may_have_a_header_a_gap_and_several_labels():
    paths = write_two_files(["text", "a b", "c d", "e f"], ["Label", "x;y", "", "y"])
    with pytest.warns(UserWarning, match=r"1 row has no label, first at .*b.txt, line 3"):
        assert read(paths, label_separator=";") == [("a b", ("x", "y")), ("e f", "y")]
    paths = write_two_files(["body", "a b"], ["mood", "x"])
    assert read(paths, header=True) == [("a b", "x")]


def test_two_files_that_do_not_fit_are_named():
    with pytest.raises(InputError, match=r"has 6 lines, and set/b.txt has 5"):
        read(write_two_files(TEXTS, "ababa"))
    with pytest.warns(UserWarning, match="give the texts first"):
        read(write_two_files("ababab", TEXTS))
    with pytest.raises(InputError, match=r"y.csv is a table"):
        read(write_two_files(TEXTS, "ababab", ("x.txt", "y.csv")))
    assert read(("x.txt", Path("y.csv").rename("y.txt"))) == list(zip(TEXTS, "ababab", strict=True))
