"""In tables and JSON, what is no ink: the pen in the air, and rows of totals."""

import json

import pandas as pd
import pytest

from keras_seq import InputError
from tests.data.test_ink_support import random_strokes, read

pytestmark = pytest.mark.filterwarnings("error")
HEADER = "id,label,stroke,x,y"
FIRST, SECOND = "1,a,0,1,2|1,a,0,3,7|1,a,1,5,6", "2,b,0,7,8|2,b,0,9,2"
INKS = [([[[1, 2], [3, 7]], [[5, 6]]], "a", None), ([[[7, 8], [9, 2]]], "b", None)]


@pytest.fixture
def table(tmp_path):
    return lambda *rows: read(tmp_path, "a.csv", "|".join(rows).replace("|", "\n"))


@pytest.mark.parametrize(
    "summary",
    [
        "Total,,,25,25",
        "GRAND TOTAL:,,1,25,25",
        ",Total,,25,25",
        ",,Total,25,25",
        "3,Total,1,25,25",
        ",,,Total,25",
        "Total,,,,",
        "合計,,,25,25",
        "Yhteensä,5,1,25,25",
        "Keskiarvo,5,0.4,5,5",
        "Höchstwert,,,9,8",
        ",Yhteensä,,25,25",
        ",,,25,25",
        "Sum,,,25,25|Mean,,,5,5|Max,,1,9,8",
    ],
)
def test_a_summary_is_no_ink(table, summary):
    with pytest.warns(UserWarning, match=r"a\.csv, line 7: .* summary") as caught:
        assert table(HEADER, FIRST, SECOND, summary) == INKS
    assert len(caught) == 1


@pytest.mark.parametrize("title", ["1 Total,,", "Välisumma,,", ",Subtotal,", "1,a,all", ",,"])
def test_subtotals_between_inks(table, title):
    with pytest.warns(UserWarning, match="line 5: .* as are 2 more"):
        assert table(HEADER, FIRST, f"{title},9,15", SECOND, f"{title},16,10", "Σ,,,25,25") == INKS


@pytest.mark.parametrize("index", [True, False])
def test_the_totals_that_pandas_writes(tmp_path, index):
    strokes = random_strokes(0) + random_strokes(1)
    rows = [(number, *point) for number, stroke in enumerate(strokes) for point in stroke]
    frame = pd.DataFrame(rows, columns=["stroke", "x", "y"])
    frame.loc["Összesen"] = frame.sum()
    with pytest.warns(UserWarning, match="summary"):
        assert read(tmp_path, "a.csv", frame.to_csv(index=index))[0][0] == strokes


@pytest.mark.parametrize(
    ("rows", "strokes", "label"),
    [
        ("3,total,0,4,4", [[[4, 4]]], "total"),
        ("3,.,0,25,25", [[[25, 25]]], "."),
        ("3,,0,4,4", [[[4, 4]]], None),
        ("dot,.,0,4,4", [[[4, 4]]], "."),
        ("Total,sum,0,4,4|Total,sum,0,5,5", [[[4, 4], [5, 5]]], "sum"),
        ("Total,sum,0,4,4|,,,5,5", [[[4, 4], [5, 5]]], "sum"),
        ("3,c,0,1,1|3,c,0,2,2|3,c,0,3,3", [[[1, 1], [2, 2], [3, 3]]], "c"),
        ("3,c,0,1,1|,,,2,2|,,,3,3", [[[1, 1], [2, 2], [3, 3]]], "c"),
    ],
)
def test_ink_that_resembles_a_summary_stays(table, rows, strokes, label):
    assert table(HEADER, FIRST, SECOND, rows) == [*INKS, (strokes, label, None)]


def test_words_in_ids_and_notes_are_no_titles(table):
    rows = "ann-1,a,0,1,2,|ann-1,a,0,3,4,max pressure|max-1,.,0,5,9,"
    assert [ink[0] for ink in table(f"{HEADER},note", rows)] == [[[[1, 2], [3, 4]]], [[[5, 9]]]]


@pytest.mark.parametrize(
    ("name", "marks", "xs"),
    [
        ("pressure", [0, 0.5, 0.7, 0, 0.2], [[1, 2], [4]]),
        ("Force", [9, 0, 0, 9, 9], [[0], [3, 4]]),
        ("pressure", [0, 0, 0, 0, 0], [[0, 1, 2, 3, 4]]),  # a mouse
        ("pressure", [-1.2, 0, 0.4, 0.9, -0.1], [[0, 1, 2, 3, 4]]),  # standardised
        ("pressure", [1, "", 1, 0, 1], [[0, 1, 2], [4]]),
        ("penDown", [True, True, False, True, False], [[0, 1], [3]]),
        ("hover", [1, 0, 0, 1, 0], [[1, 2], [4]]),
        ("in_air", [False, True, False, False, False], [[0], [2, 3, 4]]),
        ("pen_state", ["hover", "DOWN", "down", "up", "down"], [[1, 2], [4]]),
        ("status", ["ok", "ok", "ok", "new", "ok"], [[0, 1, 2, 3, 4]]),
    ],
)
@pytest.mark.parametrize("form", ["table", "points", "flat", "axes"])
def test_hovering_is_no_ink(tmp_path, table, form, name, marks, xs):
    points = [{"x": x, "y": 7, name: mark} for x, mark in enumerate(marks)]
    if form == "table":
        found = table(f"stroke,x,y,{name}", *(f"0,{x},7,{mark}" for x, mark in enumerate(marks)))
    else:
        axes = {"x": list(range(5)), "y": [7] * 5, name: marks}
        strokes = {"points": [points], "flat": points, "axes": [axes]}[form]
        found = read(tmp_path, "a.jsonl", json.dumps({"strokes": strokes}))
    assert found[0][0] == [[[x, 7] for x in stroke] for stroke in xs]


def test_each_ink_shows_for_itself_whether_it_has_pressure(table):
    found = table("id,stroke,x,y,pressure", "1,0,1,2,5|1,1,,,0|1,2,3,4,5|2,0,5,9,0")
    assert [ink[0] for ink in found] == [[[[1, 2]], [[3, 4]]], [[[5, 9]]]]


def test_pen_down_comes_before_the_pressure(table):
    assert table("x,y,pen_down,pressure", "1,2,1,0|3,4,1,5|5,6,0,5")[0][0] == [[[1, 2], [3, 4]]]


def test_pen_up_through_a_hover_does_not_give_dots(table):
    rows = "1,1,0,5|2,2,0,5|3,7,1,0|4,7,1,0|5,7,1,0|6,7,1,0|7,1,0,5"
    assert table("x,y,pen_up,pressure", rows)[0][0] == [[[1, 1], [2, 2]], [[7, 1]]]
    with pytest.raises(InputError, match=r"line 7: .*name the column hover.*end_of_stroke"):
        table("x,y,pen_up,t", rows)
    assert table("x,y,hover,t", rows)[0][0] == [[[1, 1], [2, 2]], [[7, 1]]]
    assert len(table("x,y,end_of_stroke,t", rows)[0][0]) == 5


def test_units_in_the_header(table):
    assert table("stroke,X (mm),Y [cm]", "0,1,2")[0][0] == [[[1, 20]]]
    with pytest.raises(InputError, match=r"a\.csv: .*'px' and in 'mm'.*one unit"):
        table("stroke,X (px),Y (mm)", "0,1,2")
