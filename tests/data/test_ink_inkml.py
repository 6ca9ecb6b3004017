import random

import pytest

from keras_seq import InputError
from tests.data.test_ink_support import random_strokes, read

pytestmark = pytest.mark.filterwarnings("error")
SWAPPED = '<traceFormat xml:id="f"><channel name="Y"/><channel name="X"/></traceFormat>'
TRACES = """<definitions><traceGroup xml:id="g">
    <trace xml:id="a">1 1, 2 2, 3 3</trace><trace xml:id="b">4 4, 5 5</trace><trace>6 6</trace>
    </traceGroup></definitions>"""


@pytest.fixture
def inks(tmp_path):
    def of(body, **options):
        text = f'<ink xmlns="http://www.w3.org/2003/InkML">\n{body}</ink>'
        return read(tmp_path, "a.inkml", text, **options)

    return of


def truth(label):
    return f'<annotation type="truth"> {label} </annotation>'


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1 2", [[1, 2]]),
        ("\n1.5 -2e1 7,\n3 .5 8,\n", [[1.5, -20], [3, 0.5]]),
        ("10 50,'2'4,\"1\"-1,3-2", [[10, 50], [12, 54], [15, 57], [21, 58]]),
        ("0 0,'1 5,* *,!9 6", [[0, 0], [1, 5], [2, 5], [9, 6]]),
        ("0 0,'1'1,\"1\"0,**", [[0, 0], [1, 1], [3, 2], [6, 3]]),
        ("#1F -#A, 1-2", [[31, -10], [1, -2]]),
    ],
)
def test_the_grammar_of_a_trace(inks, text, points):
    assert inks(f"<trace>{text}</trace>") == [([points], None, None)]


def test_any_mix_of_differences_gives_back_the_points(inks):
    def encoded(values, choose):
        last = 0
        for i, value in enumerate(values):
            before, older = values[max(i - 1, 0)], values[max(i - 2, 0)]
            order = choose(range(min(i, 2) + 1))
            number = (value, value - before, value - 2 * before + older)[order]
            yield ("!'\""[order] if order != last else " " * (number >= 0)) + str(number)
            last = order

    for seed in range(30):
        strokes, choose, body = random_strokes(seed), random.Random(seed).choice, ""
        for stroke in strokes:
            xs, ys = (encoded(axis, choose) for axis in zip(*stroke, strict=True))
            body += f"<trace>{','.join(x + y for x, y in zip(xs, ys, strict=True))}</trace>"
        assert inks(body)[0][0] == strokes


@pytest.mark.parametrize(
    "body",
    [
        f"{SWAPPED}<trace>2 1</trace>",
        f"<context>{SWAPPED}</context><context/><trace>2 1</trace>",
        f"<definitions>{SWAPPED}</definitions><trace>1 2</trace>",
        f'{SWAPPED}<trace contextRef="#DefaultContext">1 2</trace>',
        f'<definitions>{SWAPPED}</definitions><context traceFormatRef="#f"/><trace>2 1</trace>',
        f"""<definitions><inkSource xml:id="s">{SWAPPED}</inkSource>
            <context xml:id="c" inkSourceRef="#s"/><context xml:id="d" contextRef="#c"/>
            </definitions><traceGroup contextRef="#d"><trace>2 1</trace></traceGroup>""",
        """<traceFormat><channel name="T"/><channel name="X"/><channel name="Y" orientation="-ve"/>
            <intermittentChannels><channel name="B"/></intermittentChannels></traceFormat>
            <trace>9 1 -2 T</trace>""",
        '<trace type="penUp">7 7</trace><trace/><trace>1 2</trace>',
    ],
)
def test_formats_and_contexts(inks, body):
    assert inks(body)[0][0] == [[[1, 2]]]


def test_continuations_are_one_stroke(inks):
    body = """<trace xml:id="a" continuation="begin">1 1</trace><trace>9 9</trace>
        <trace continuation="end" priorRef="#a">2 2</trace>"""
    assert inks(body, y_up=True)[0][0] == [[[1, -1], [2, -2]], [[9, -9]]]


@pytest.mark.parametrize(
    ("view", "xs"),
    [
        ('traceDataRef="#a" from="2"', [[2, 3]]),
        ('traceDataRef="#g" to="2"', [[1, 2, 3], [4, 5]]),
        ('traceDataRef="#g" from="1:3" to="2:1"', [[3], [4]]),
    ],
)
def test_views(inks, view, xs):
    assert inks(f"{TRACES}<traceView {view}/>")[0][0] == [[[x, x] for x in row] for row in xs]


def test_symbols_and_the_whole(inks):
    body = f"""{truth("$x+$")}<annotation type="writer">11</annotation>
        <trace id="0">0 0</trace><trace id="1">1 1</trace><trace id="2">2 2</trace>
        <traceGroup xml:id="0">{truth("Segmentation")}
          <traceGroup>{truth("x")}<traceView traceDataRef="1"/><traceView traceDataRef="0"/>
          </traceGroup><traceGroup>{truth("&lt;")}<traceView traceDataRef="2"/></traceGroup>
          <traceGroup>{truth("y")}<traceView traceDataRef="9"/></traceGroup>
        </traceGroup>"""
    assert inks(body) == [([[[0, 0]], [[1, 1]], [[2, 2]]], "$x+$", "11")]
    with pytest.warns(UserWarning, match="line 7: traceDataRef='9' names no trace"):
        symbols = inks(body, level="symbol")
    assert symbols == [([[[0, 0]], [[1, 1]]], "x", "11"), ([[[2, 2]]], "<", "11")]
    with pytest.raises(InputError, match="no level 'WORD'"):
        inks(body, level="WORD")


def test_a_mapping_is_not_passed_over_in_silence(inks):
    body = '<context><canvasTransform><mapping type="affine"/></canvasTransform></context>'
    with pytest.warns(UserWarning, match="line 2: this mapping is not applied"):
        inks(body + "<trace>1 2</trace>")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<trace>1 2", "XML is broken"),
        ("<trace>1 2, 3</trace>", "has 1 values"),
        ("<trace>1 2, 3 4 5 6</trace>", "differ in their number"),
        (f"{SWAPPED}<trace>1 2 3 4</trace>", "has 4 values"),
        ("<trace>1 2 3 4</trace>", "no comma"),
        ("<trace>1 2, NaN 4</trace>", "not a point"),
        ("<trace>1 2, 3 x</trace>", "not a point"),
        ("<trace>'1 2</trace>", "explicit"),
        ("<trace>1 2, ? 4</trace>", "at point 2"),
        (f"<trace>{'1 2,' * 100_001}</trace>", "limit of 100,000"),
        ('<traceFormat><channel name="X"/></traceFormat>', "lacks X or Y"),
        ('<trace contextRef="other.inkml#c">1 2</trace>', "not followed"),
        ('<context xml:id="c" contextRef="#c"/>', "circle"),
        (f'<traceView xml:id="v" traceDataRef="#v"/>{TRACES}', "circle"),
        (f'<traceView traceDataRef="#b" to="3"/>{TRACES}', "past the end"),
        (f'<traceView traceDataRef="#b" from="0"/>{TRACES}', "count from 1"),
        ("<traceGroup>" * 101, "limit of 100 levels"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_files(inks, body, cause):
    with pytest.raises(InputError, match=rf"a\.inkml, line 2: .*{cause}"):
        inks(body)


def test_views_cannot_multiply(inks, monkeypatch):
    monkeypatch.setattr("keras_seq.data.ink.inkml_document.MOST_VISITS", 1000)
    view = '<traceView traceDataRef="{}"/>'.format
    groups = "".join(f'<traceGroup id="{x + 1}">{view(x) * 2}</traceGroup>' for x in range(40))
    with pytest.raises(InputError, match="1,000 references"):
        inks(f'<definitions><trace id="0">1 2</trace>{groups}</definitions>{view(40)}')


@pytest.mark.parametrize("entity", ['"1 2"', 'SYSTEM "points.txt"'])
def test_entities_are_not_expanded(tmp_path, entity):
    (tmp_path / "points.txt").write_text("1 2")
    with pytest.raises(InputError, match="line 1: this declares an XML entity"):
        read(
            tmp_path, "a.xml", f"<!DOCTYPE ink [<!ENTITY e {entity}>]><ink><trace>&e;</trace></ink>"
        )
