import random
import shutil

import pytest

from keras_seq import InputError
from keras_seq.data.ink import InkReading, load_inks, read_ink
from tests.data.test_ink_support import plain, random_strokes, read, write

pytestmark = pytest.mark.filterwarnings("error")
INK = ".PEN_DOWN\n1 -1\n2 -2\n3 -3\n.PEN_UP\n9 9\n.PEN_DOWN\n.PEN_UP\n\n.PEN_DOWN 4 -4\n5 -5\n"
FIRST, SECOND = [[1, 1], [2, 2], [3, 3]], [[4, 4], [5, 5]]


@pytest.mark.parametrize(
    ("span", "strokes"),
    [
        ("0-2", [FIRST, SECOND]),
        ("2,0", [SECOND, FIRST]),
        ("0:1-2:0", [FIRST[1:], SECOND[:1]]),
        ("0-0:1,2:1", [FIRST[:2], SECOND[1:]]),
        ("1:0-2", [SECOND]),
        ("?", [FIRST, SECOND]),
    ],
)
def test_ranges_count_the_components_that_have_points(tmp_path, span, strokes):
    assert read(tmp_path, "a", f'.SEGMENT WORD {span} OK "a"\n{INK}') == [(strokes, "a", None)]


def test_random_ranges_match_a_flat_list_of_points(tmp_path):
    for seed in range(30):
        strokes = random_strokes(seed)
        points = [(i, j) for i, stroke in enumerate(strokes) for j in range(len(stroke))]
        first, last = sorted(random.Random(seed).choices(points, k=2))
        text = ".COORD T Y X\n.SEGMENT WORD {}:{}-{}:{}\n".format(*first, *last)
        text += "".join(".PEN_DOWN\n" + "".join(f"0 {y} {x}\n" for x, y in s) for s in strokes)
        ((found, _, _),) = read(tmp_path, "a.dat", text, y_up=False)
        assert len(found) == last[0] - first[0] + 1
        wanted = [strokes[i][j] for i, j in points if first <= (i, j) <= last]
        assert [point for stroke in found for point in stroke] == wanted


@pytest.mark.parametrize(
    ("written", "label"),
    [(r'"t\@h\@e\@"', "the"), (r'"\"a\\@\ b"', r'"a\@ b'), ('"a\nb\\tc"', "a b\tc"), ("", None)],
)
def test_labels(tmp_path, written, label):
    assert read(tmp_path, "a.dat", f".SEGMENT WORD 0 ? {written}\n{INK}")[0][1] == label


def test_levels(tmp_path):
    text = '.HIERARCHY WORD CHARACTER\n.SEGMENT CHARACTER 2 ? "b"\n.SEGMENT WORD 0-2 ? "ab"\n' + INK
    assert read(tmp_path, "a.dat", text) == [([FIRST, SECOND], "ab", None)]
    assert read(tmp_path, "a.dat", text, level="character") == [([SECOND], "b", None)]
    with pytest.raises(InputError, match="its own: CHARACTER, WORD"):
        read(tmp_path, "a.dat", text, level="LINE")
    write(tmp_path, "b.dat", ".SEGMENT LINE 0\n" + INK)
    with pytest.warns(UserWarning, match="mixes the levels LINE, WORD"):
        assert len(list(read_ink(tmp_path))) == 2


def test_each_set_counts_from_zero_and_has_its_writer(tmp_path):
    text = f'.SEGMENT W 0 ? "a"\n.START_SET\n.WRITER_ID Ann \t Lee\n{INK}'
    text += '.START_SET two\n.WRITER_ID Bo\n.PEN_DOWN\n7 -8\n.SEGMENT W 0 ? "b"\n'
    assert read(tmp_path, "a.dat", text) == [([FIRST], "a", "Ann Lee"), ([[[7, 8]]], "b", "Bo")]


@pytest.mark.parametrize(("note", "writer"), [("8 12  224", "12"), ("7 12 224", None), ("8", None)])
def test_a_writer_in_a_comment(tmp_path, note, writer):
    text = f'.INCLUDE absent.doc\n.SEGMENT DIGIT 0 ? "8"\n.COMMENT {note}\n{INK}'
    assert read(tmp_path, "a.tra", text) == [([FIRST], "8", writer)]


def test_unequal_resolutions_and_large_coordinates(tmp_path):
    text = ".X_POINTS_PER_MM 10\n.Y_POINTS_PER_INCH 127\n.PEN_DOWN\n1000000001 -3\n"
    assert read(tmp_path, "a.dat", text) == [([[[1_000_000_001, 6]]], None, None)]


@pytest.mark.parametrize("segment", ["", '.SEGMENT WORD 0-1 ? "a"\n'])
def test_an_ink_keeps_its_first_resolution(tmp_path, segment):
    stroke = ".X_POINTS_PER_MM {} (nominal)\n.Y_POINTS_PER_MM {}\n.PEN_DOWN\n8 -8\n".format
    text = segment + stroke(10, 20) + stroke(40, 40)
    assert read(tmp_path, "a.dat", text)[0][0] == [[[8, 4]], [[2, 2]]]


def test_only_labels_and_writers_need_to_decode(tmp_path):
    text = '.COMMENT Telecomunicación\r\n.SEGMENT WORD 0 ? "{}"\r\n' + INK
    assert read(tmp_path, "a.dat", text.format("a").encode("latin-1"))[0][1] == "a"
    accented = text.format("é").encode("latin-1")
    assert read(tmp_path, "a.dat", accented, encoding="latin-1")[0][1] == "é"
    with pytest.raises(InputError, match=r"line 2: .*Set encoding"):
        read(tmp_path, "a.dat", accented)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f".SEGMENT W 0-3\n{INK}", "line 1: the range 0-3 goes past the end"),
        (f".SEGMENT W 0-0:3\n{INK}", "line 1: the range 0-0:3 goes past .* component 0 number"),
        (f".SEGMENT W 2-0\n{INK}", "line 1: .*backward"),
        (f".SEGMENT W 0..2\n{INK}", "line 1: .*not a range"),
        (f".SEGMENT W 1\n{INK}", "line 1: .*no points"),
        (f'.SEGMENT W 0 ? "a"\n .SEGMENT W 2 ? "b"\n{INK}', "line 1: .*no label"),
        (".SEGMENT W 0\n.PEN_DOWN\n1 2\n3\n4\n", "line 4: this row has 1 values"),
        (".SEGMENT W 0\n.PEN_DOWN\n1 2 3 4\n", "line 3: this row has 4 values"),
        (".SEGMENT W 0\n.PEN_DOWN\n1 two\n", "line 2: .*not a number"),
        (".SEGMENT W 0\n.PEN_DOWN\n1 inf\n", "line 1: .*not finite"),
        (".COORD X T\n.PEN_DOWN\n1 2\n", "line 2: .COORD lacks"),
        (".INCLUDE a.dat\n", "line 1: the includes go in a circle"),
        (".INCLUDE gone.dat\n.SEGMENT W 0\n", "line 1: .*include .*'gone.dat'"),
        (f".INCLUDE gone.dat\n.SEGMENT W 0\n.SEGMENT W 4\n{INK}", "line 1: .*'gone.dat'"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.dat, {cause}"):
        read(tmp_path, "a.dat", text)


@pytest.mark.parametrize("form", ["folder", "xztar"])
def test_included_ink_is_read_once(tmp_path, form):
    path = tmp_path / "set"
    write(path, "data/6/a.dat", '.INCLUDE lab/a.doc\n.INCLUDE lab/a.dat\n.SEGMENT W 2 ? "b"')
    write(path, "include/lab/a.doc", ".WRITER_ID Ann")
    write(path, "include/lab/a.dat", INK)
    path = path if form == "folder" else shutil.make_archive(tmp_path / "set", form, path)
    for files in (None, "data/6/*"):
        assert plain(read_ink(path, files=files)) == [([SECOND], "b", "Ann")]


@pytest.mark.parametrize("way", ["../ink.dat", "{}/ink.dat", ".link"])
def test_an_include_stays_inside_the_folder(tmp_path, way):
    outside = write(tmp_path, "ink.dat", INK)
    file = write(tmp_path, "set/a.dat", f".INCLUDE {way.format(tmp_path)}\n.SEGMENT W 0")
    (file.parent / ".link").symlink_to(outside)
    for path in (file, file.parent):
        with pytest.raises(InputError, match="not inside the data's folder"):
            load_inks(path, InkReading())


def test_includes_cannot_multiply(tmp_path):
    for depth in range(30):
        write(tmp_path, f"{depth}.dat", f".INCLUDE {depth + 1}.dat\n" * 2)
    with pytest.raises(InputError, match="limit of 64"):
        list(read_ink(tmp_path))
