import random

import numpy as np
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


def channels(x="", y="", more=""):
    return f'<traceFormat><channel name="X" {x}/><channel name="Y" {y}/>{more}</traceFormat>'


def source(x, y, name="pen"):
    """With the resolutions of X and Y, each a value and its units."""
    properties = "".join(
        '<channelProperty channel="{}" name="resolution" value="{}" units="{}"/>'.format(axis, *of)
        for axis, of in (("X", x), ("Y", y))
    )
    return f"""<inkSource xml:id="{name}">{channels()}
        <channelProperties>{properties}</channelProperties></inkSource>"""


def transform(*mappings):
    return f"<canvasTransform>{''.join(mappings)}</canvasTransform>"


def affine(rows, binds=""):
    return f'<mapping type="affine">{binds}<affine>{rows}</affine></mapping>'


@pytest.mark.parametrize(
    ("context", "y"),
    [
        (channels('units="mm"', 'units="cm"'), 100),
        (channels('units="pt"', 'units="in"'), 720),
        (channels('units="in"', 'units="in"'), 10),
        (channels('units="in"', ""), 10),
        (source((1000, "1/cm"), (500, "1/cm")), 20),
        (source((100, "1/cm"), (127, "1/in")), 20),
        (source((0.01, "mm"), (0.03, "mm")), 30),
        (source((4, "1/dev"), (8, "1/dev")), 5),
        (source((4, ""), (8, "")), 5),
        (source((1000, "1/cm"), (0, "1/cm")), 10),
        (source((1000, "1/cm"), (500, "1/cm")) + channels(), 20),
        (source((1000, "1/cm"), (500, "1/cm"), "inkSrc0"), 20),
        # Office's resolutions are those of the screen, and not of the values.
        (source((1000, "1/cm"), (500, "1/cm"), "inkSrc0") + '<timestamp xml:id="ts0"/>', 10),
    ],
    ids=lambda value: "" if isinstance(value, str) else value,
)
def test_y_comes_in_the_units_of_x(inks, context, y):
    body = f"""<definitions><context xml:id="c">{context}</context></definitions>
        <trace contextRef="#c">10 10</trace>"""
    np.testing.assert_allclose(inks(body)[0][0], [[[10, y]]])


def test_traces_of_two_devices_come_in_the_units_of_the_first(inks):
    fine, coarse = source((100, "1/mm"), (100, "1/mm")), source((10, "1/cm"), (20, "1/cm"), "b")
    body = f"<context>{fine}</context><trace>1 2</trace><context>{coarse}</context>"
    np.testing.assert_allclose(inks(body + "<trace>1 2</trace>")[0][0], [[[1, 2]], [[100, 100]]])


SWITCH, FORCE = '<channel name="S" type="boolean"/>', '<channel name="F"/>'
SOMETIMES = f"<intermittentChannels>{SWITCH}</intermittentChannels>"
OFF_AT_FIRST = SOMETIMES.replace('type="boolean"', 'default="F"')


@pytest.mark.parametrize(
    ("more", "kind", "text", "xs"),
    [
        (SWITCH, "", "1 0 F, 2 0 T, 3 0 *, 4 0 F, 5 0 T", [[2, 3], [5]]),
        (SWITCH, "", "1 0 1, '1 0 0, 1 0 1", [[1], [3]]),
        (SWITCH, "", "1 0, 2 0", [[1, 2]]),
        (SOMETIMES, "", "1 0, 2 0 T, 3 0, 4 0 F, 5 0 ?, 6 0 T", [[2, 3], [6]]),
        (SOMETIMES, "", "1 0, 2 0, 3 0 F, 4 0", [[1, 2]]),
        (OFF_AT_FIRST, "", "1 0, 2 0 F, 3 0 T", [[3]]),
        (FORCE + SWITCH, "indeterminate", "1 0 0 T, 2 0 5 T, 3 0 5 F", [[1, 2]]),
        (FORCE, "indeterminate", "1 0 5, 2 0 '-5, 3 0 0, 4 0 2", [[1], [4]]),
        (FORCE, "indeterminate", "1 0 0, 2 0 0", [[1, 2]]),  # a mouse
        (FORCE, "", "1 0 0, 2 0 5, 3 0 0", [[1, 2, 3]]),  # a trace is penDown by default
    ],
)
def test_hovering_is_no_ink(inks, more, kind, text, xs):
    start = f'<trace type="{kind}">' if kind else "<trace>"
    strokes = inks(f"{channels(more=more)}{start}{text}</trace>")[0][0]
    assert strokes == [[[x, 0] for x in stroke] for stroke in xs]


def test_views_count_the_hovering_points_and_a_lift_ends_a_continuation(inks):
    traces = """<trace xml:id="a">1 0 F, 2 0 T, 3 0 T, 4 0 F</trace>
        <trace priorRef="#a">5 0 T</trace>"""
    view = f'<traceGroup>{truth("a")}<traceView traceDataRef="#a" from="3"/></traceGroup>'
    body = channels(more=SWITCH) + traces + view
    assert inks(body)[0][0] == [[[2, 0], [3, 0]], [[5, 0]]]
    assert inks(body, level="symbol")[0][0] == [[[3, 0]]]


@pytest.mark.parametrize(
    ("context", "point"),
    [
        (transform(affine("0 -1 10, 1 0 0,")), [8, 1]),
        (transform('<mapping type="unknown"/>', affine("2 0 1, 0 4 0")), [0, 0.5]),
        (transform('<mapping type="identity"/>'), [1, 2]),
        (channels(more=FORCE) + transform(affine("2 0 0 0, 0 3 0 0, 0 0 9 0")), [2, 6]),
        (
            transform(
                '<mapping type="product">'
                + affine("-1 5", '<bind source="Y"/><bind target="Y"/>')
                + '<mapping type="table"><bind source="F"/><bind target="W"/></mapping></mapping>'
            ),
            [1, 3],
        ),
        (
            "<canvas>{}</canvas>".format(channels(y='orientation="-ve"'))
            + transform(affine("2 0 0, 0 2 0")),
            [2, -4],
        ),
    ],
    ids=lambda value: "",
)
def test_a_canvas_transform_is_applied(inks, context, point):
    assert inks(f"<context>{context}</context><context/><trace>1 2</trace>")[0][0] == [[point]]


def test_a_transform_holds_only_for_its_own_context(inks):
    body = f"""<definitions><canvasTransform xml:id="t">{affine("2 0 0, 0 2 0")}</canvasTransform>
        <context xml:id="c" canvasTransformRef="#t"/></definitions>
        <trace contextRef="#c">1 2</trace><trace>1 2</trace>"""
    assert inks(body)[0][0] == [[[2, 4]], [[1, 2]]]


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
        (channels('units="em"', 'units="mm"'), "cannot be converted"),
        (f"<context>{transform(affine('1 0, 0 1 0'))}</context>", "cannot be applied"),
        (f"<context>{transform(affine('1 1 0, 2 2 0'))}</context>", "cannot be applied"),
        (
            "<context>{}</context>".format(transform('<mapping type="mathml"/>')),
            "cannot be applied",
        ),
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
    monkeypatch.setattr("keras_seq.data.ink.inkml_document.MAX_VISITS", 1000)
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
