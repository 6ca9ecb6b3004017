"""Ink in memory, sets of files, and the formats that have no file of tests to themselves."""

import gzip
import io
import json
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.data.ink import MAX_POINTS, Ink, InkReading, as_strokes, load_inks, read_ink
from tests.data.test_ink_support import plain, random_strokes, read, write
from tests.support import python

pytestmark = pytest.mark.filterwarnings("error")
GOOD = '{"strokes": [[[1, 2], [3, 4]]], "label": "a"}\n'
TWO = [([[[1, 2], [3, 4]], [[5, 6]]], "é", "Ann"), ([[[7, 8.5]]], "7", "Bo")]


def test_the_reader_resolves_without_tensorflow():
    code = """
        import sys, keras_seq
        print(keras_seq.data.read_ink.__name__, keras_seq.data.Ink.__name__, "keras" in sys.modules)
    """
    assert python(code).split() == ["read_ink", "Ink", "False"]


@pytest.mark.parametrize(
    "ink",
    [
        [[[1, 2], [3, 4]]],
        [[1, 2], [3, 4]],
        np.array([[1, 2, 0], [3, 4, 9]], np.uint8),
        np.array([[[1, 2], [3, 4]]]),
        [[], [(1, 2, None), (3, 4, None)], np.empty((0, 2))],
        Ink([np.array([[1, 2], [3, 4]])]),
    ],
)
def test_each_form_of_one_stroke(ink):
    (stroke,) = as_strokes(ink, "here")
    assert stroke.dtype == np.float64
    assert stroke.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("ink", "cause"),
    [
        ([], "no points"),
        ([[], []], "no points"),
        ([[[1, np.nan]]], "not finite"),
        ([[[1, 1e300]]], "not finite"),
        ([[[1, None]]], "not a number"),
        ([[["1", "2"]]], "not a number"),
        ([[[1, 2], [3]]], "different lengths"),
        ([[[1], [3]]], "shape"),
        ([np.zeros((2, 30))], "shape"),
        ([np.zeros((2, 6))], "a row of x"),
        ([np.zeros((3, 2)), np.zeros((3, 4))], "a row of x"),
        ([1, 2], "not a list of points"),
        ("12", "type str"),
        (np.zeros((MAX_POINTS + 1, 2)), "limit of 100,000"),
    ],
)
def test_bad_ink_in_memory(ink, cause):
    with pytest.raises(InputError, match=f"^here: .*{cause}"):
        as_strokes(ink, "here")


def test_records_and_paths_in_one_list(tmp_path):
    dot = [[[1, 2]]]
    data = [
        (dot, 7),
        (dot, "b", 3.0),
        Ink(dot, "c"),
        ([], "d"),
        dot,
        write(tmp_path, "a.json", GOOD),
    ]
    loaded = load_inks(data, InkReading(y_up=True))
    assert plain(loaded.records) == [
        ([[[1, -2]]], "7", None),
        ([[[1, -2]]], "b", "3"),
        (dot, "c", None),  # an Ink is upright already
        ([[[1, -2], [3, -4]]], "a", None),
    ]
    assert [x[:16] for x in loaded.left_out] == ["the list, item 3", "the list, item 4"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"levle": "WORD"}, "'levle' is not known"),
        ({"y_up": "yes"}, "y_up"),
        ({"files": 3}, "files=3"),
        ({"encoding": "klingon"}, "encoding"),
        ({"files": "b*"}, r"matches nothing .* 'a\.jsonl'"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    write(tmp_path, "a.jsonl", GOOD)
    with pytest.raises(InputError, match=cause):
        list(read_ink(tmp_path, **options))


def test_a_few_bad_records_are_listed_and_many_are_refused(tmp_path):
    bad = '{"strokes": [[[1, NaN]]]}\n{"strokes": [[\n'
    with pytest.warns(UserWarning, match=r"(?s)Left out 2.*line 2: .*finite.*line 3: .*not JSON"):
        assert len(read(tmp_path, "a.jsonl", GOOD + bad + GOOD)) == 2
    with pytest.raises(InputError, match="2 of the 3 records"):
        read(tmp_path, "a.jsonl", GOOD + bad)


def test_a_file_that_breaks_off_is_not_one_bad_record(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_seq.data.io.lines._PIECE", 1000)
    with pytest.raises(InputError, match=r"line 1101: .* set encoding"):
        read(tmp_path, "a.jsonl", (GOOD * 1100).encode() + b"\xff\n" + GOOD.encode())


@pytest.mark.parametrize("form", ["folder", "zip", "gztar", "xztar", "archive in a folder"])
def test_folders_and_archives_agree(tmp_path, form):
    path = tmp_path / "set"
    write(path, "top/b/2.jsonl.gz", gzip.compress(GOOD.replace('"a"', '"b"').encode()))
    write(
        path,
        "top/a/1.inkml",
        '<ink><annotation type="truth">a</annotation><trace>1 2</trace></ink>',
    )
    write(path, "README", ".SEGMENT lines are explained here")
    if form == "archive in a folder":
        path = Path(shutil.make_archive(tmp_path / "out/set", "zip", path)).parent
    else:
        path = path if form == "folder" else shutil.make_archive(tmp_path / "set", form, path)
        assert [ink.label for ink in read_ink(path, files="b/*")] == ["b"]
    assert [ink.label for ink in read_ink(path)] == ["a", "b"]


def test_unknown_files_are_named(tmp_path):
    write(tmp_path, "photo.png", b"\x89PNG\0")
    with pytest.raises(InputError, match="holds no ink"):
        list(read_ink(tmp_path))
    write(tmp_path, "a.jsonl", GOOD)
    with pytest.warns(UserWarning, match=r"Skipped 1 .*photo\.png"):
        assert len(list(read_ink(tmp_path))) == 1


def test_archive_members_stay_inside(tmp_path):
    outside = write(tmp_path, "outside.jsonl", GOOD)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../outside.jsonl", GOOD.replace('"a"', '"inside"'))
    assert [ink.label for ink in read_ink(tmp_path / "a.zip")] == ["inside"]
    assert outside.read_text() == GOOD
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("link.jsonl")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        tar.addfile(link)
    with pytest.raises(InputError, match=r"Cannot read .*a\.tar"):
        list(read_ink(tmp_path / "a.tar"))


def test_a_file_is_measured_once_decompressed(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_seq.data.io.source.MAX_FILE", 1 << 20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(tmp_path, "a.inkml.gz", gzip.compress(b" " * (2 << 20)))


def test_ink_that_looks_upside_down(tmp_path):
    rising = '{"strokes": [[[0, 9], [0, 1]]]}\n' * 50
    with pytest.warns(UserWarning, match="upside down.*y_up"):
        assert read(tmp_path, "a.jsonl", rising)[0][0] == [[[0, 9], [0, 1]]]
    assert read(tmp_path, "a.jsonl", rising, y_up=False)[0][0] == [[[0, 9], [0, 1]]]


@pytest.mark.parametrize(
    "form", ["lines", "array", "indented", "objects", "pad", "axes", "drawing", "column"]
)
def test_forms_of_json(tmp_path, form):
    key, shape = {
        "objects": ("Ink", lambda stroke: [{"x": x, "Y": y, "t": 0} for x, y in stroke]),
        "pad": ("strokes", lambda stroke: {"points": [{"x": x, "y": y} for x, y in stroke]}),
        "axes": ("strokes", lambda stroke: dict(zip("xy", zip(*stroke, strict=True), strict=True))),
        "drawing": ("drawing", lambda stroke: [*zip(*stroke, strict=True), [0] * len(stroke)]),
    }.get(form, ("strokes", list))
    records = [{key: list(map(shape, x)), "word": y, "Writer ID": z} for x, y, z in TWO]
    text = {
        "array": json.dumps(records),
        "indented": json.dumps(records, indent=1),
        "column": "label,strokes,writer\n" + "".join(f'{y},"{x}",{z}\n' for x, y, z in TWO),
    }.get(form, "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)))
    assert read(tmp_path, "a.csv" if form == "column" else "a.txt", text) == TWO


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"label": "a"}', "no strokes"),
        ('{"drawing": [[[1, 2], [3]]]}', "rows of one length"),
        ('{"strokes": [[1, 2]], "label": ["a"]}', "is no label"),
        ("[" * 100_000, "too deep"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.jsonl, line 1: .*{cause}"):
        read(tmp_path, "a.jsonl", text)


@pytest.mark.parametrize(
    "text",
    [
        "id,label,writer,stroke,x,y|1,é,Ann,0,1,2|1,é,Ann,0,3,4|1,é,Ann,1,5,6|2,7,Bo,1,7,8.5",
        "My pen||Y;X;Stroke ID;ID;Label;User|2;1;0;1;é;Ann|4;3;;;;|;;;;;|6;5;1;;;|8,5;7;0;2;7;Bo",
        "id,text,user,x,y,pen_down|1,é,Ann,1,2,1|1,,,3,4,TRUE|1,,,,,0|1,,,5,6,1|2,7,Bo,7,8.5,1",
        "inkId,text,userId,X (mm),Y [mm],penUp|1,é,Ann,1,2,0|1,,,3,4,1|1,,,5,6,1|2,7,Bo,7,8.5,1",
        "id,text,user,x,y,pen_up|1,é,Ann,1,2,0|1,,,3,4,1|1,,,5,6,1|2,7,Bo,7,8.5,1",
        "id,text,user,x,y,pressure|1,é,Ann,1,2,.2|1,,,3,4,1|1,,,9,9,0|1,,,5,6,1|2,7,Bo,7,8.5,1",
    ],
)
def test_tables_of_points(tmp_path, text):
    assert read(tmp_path, "a.csv", text.replace("|", "\n")) == TWO


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2|3,4", "no columns x and y"),
        ("stroke,x,y|0,1,2|0,nan,4", "line 3: x is 'nan'"),
        ("stroke;x;y|0;1,234;2", "line 2: x is '1,234'"),
        ("stroke;x;y|0;998,5;2,5|0;1.02;2", "line 3: x is '1.02'.*decimal mark"),
        ("id,label,stroke,x,y", "no rows of points"),
        ('id,label,stroke,x,y|1,",0,0,0|1,",0,1,1', "line 2: .*quotation mark"),
        ("trial,stroke,x,y|1,0,1,2|1,1,3,4|2,0,5,6", "line 4: .*comes again.*id_column"),
        ("label,stroke,x,y|a,0,1,2|b,0,3,4", "line 3: .*id_column"),
        ("id,stroke,x,y|1,0,1,2|2,0,3,4|1,0,5,6", "line 4: .*earlier rows"),
        ("id,stroke,x,y" + "".join(f"|{x},0,1,2" for x in range(12)), "would be a dot"),
        ("x,y,pen_up" + "|1,2,1" * 12, "line 12: .*in the air"),
    ],
)
def test_tables_that_would_be_misread(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.csv", text.replace("|", "\n"))


def test_a_table_says_what_it_assumes(tmp_path):
    with pytest.warns(UserWarning, match="one stroke"):
        inks = read(tmp_path, "a.csv", "n,g,x,y\n1,a,1,2\n2,b,3,4", id_column="n", label_column="G")
    assert inks == [([[[1, 2]]], "a", None), ([[[3, 4]]], "b", None)]
    with pytest.warns(UserWarning, match="line 3: the label or the writer changes"):
        assert len(read(tmp_path, "a.csv", "id,label,stroke,x,y\n1,a,0,1,2\n1,b,0,3,4")) == 2


def test_iam_lines_take_the_text_that_was_written(tmp_path):
    line = """<?xml version="1.0" encoding="ISO-8859-1"?><WhiteboardCaptureSession><!-- é -->
        <StrokeSet><Stroke><Point x="1" y="2" time="9"/><Point x="3" y="4"/></Stroke></StrokeSet>
        </WhiteboardCaptureSession>""".encode("latin-1")
    for name in ("f-01", "f-02", "f-03", "g-01"):
        write(tmp_path, f"lineStrokes/{name}.xml", line)
    write(
        tmp_path, "ascii/f.txt", "OCR:\r\n\r\none\r\ntwo three\r\nCSR: \r\n\r\none two\r\n\r\nthree"
    )
    loaded = load_inks(tmp_path, InkReading())
    assert plain(loaded.records) == [
        ([[[1, 2], [3, 4]]], x, None) for x in ("one two", "three", None)
    ]
    assert "f-03.xml needs line 3" in loaded.left_out[0]


def test_stroke3_arrays_give_back_their_strokes(tmp_path):
    inks = [random_strokes(seed) for seed in range(10)]
    padded = np.zeros((10, 50, 3), np.int16)
    for rows, ink in zip(padded, inks, strict=True):
        points = np.concatenate(ink)
        rows[: len(points), :2] = np.diff(points, axis=0, prepend=0)
        rows[np.cumsum([len(stroke) for stroke in ink]) - 1, 2] = 1
    np.savez(tmp_path / "a.npz", padded[0], padded[1:], labels=np.arange(10))
    assert plain(read_ink(tmp_path / "a.npz")) == [(x, str(i), None) for i, x in enumerate(inks)]
    np.save(tmp_path / "far.npy", np.array([[30_000, 0, 0], [30_000, 0, 1]], np.int16))
    assert next(read_ink(tmp_path / "far.npy")).strokes[0][-1, 0] == 60_000


def test_a_pickle_is_refused_with_a_conversion_that_works(tmp_path, monkeypatch):
    drawings = np.array([np.array([[1, 2, 0], [2, 2, 1]]), np.array([[5, 6, 1]])], object)
    np.savez(tmp_path / "a.npz", train=drawings)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="pickled") as caught:
        patch.setattr(pickle, "load", pytest.fail)
        list(read_ink(tmp_path / "a.npz"))
    monkeypatch.chdir(tmp_path)
    exec(str(caught.value).partition("this way: ")[2], {"numpy": np})
    assert [x for x, _, _ in plain(read_ink("plain.npz"))] == [[[[1, 2], [3, 4]]], [[[5, 6]]]]


@pytest.mark.parametrize(
    ("array", "keep", "cause"),
    [
        (np.ones((4, 784)), None, r"float64 \[4, 784\]"),
        (np.full((4, 3), 2), None, "third column"),
        (np.ones((4, 3)), -8, "not a whole NumPy file"),
        (np.ones((4, 3)), 20, "not a whole NumPy file"),
    ],
)
def test_bad_arrays(tmp_path, array, keep, cause):
    np.save(stream := io.BytesIO(), array)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.npy", stream.getvalue()[:keep])
