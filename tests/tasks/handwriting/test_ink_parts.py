import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

import keras_seq
from keras_seq.data.ink import Ink
from keras_seq.tasks.base.significance import standard_error
from keras_seq.tasks.handwriting import Options, augmentation, frames
from keras_seq.tasks.handwriting.frames import SAMPLING, Points
from keras_seq.tasks.handwriting.model import Augmented, Design, InkModel
from keras_seq.tasks.recognition.data import infer_mode
from keras_seq.tasks.recognition.report import NOTHING, RecognitionReport
from tests.support import scribbles

read = keras_seq.tasks.get("handwriting").read
both_modes = pytest.mark.parametrize("mode", SAMPLING)


def raw(*inks):
    """As a caller of the SavedModel would, with nothing centred or scaled."""
    rows = [[[*x, i == len(y) - 1] for y in ink for i, x in enumerate(y)] for ink in inks]
    longest = max(map(len, rows))
    return np.array([row + [[7, 7, -1]] * (longest - len(row)) for row in rows], np.float32)


def framed(mode, *inks):
    path = frames.normalise(tf.constant(raw(*inks)), mode == "text")
    counts = frames.count_frames(path, SAMPLING[mode])
    found = frames.compute_features(path, counts, int(max(counts)), SAMPLING[mode]).numpy()
    assert found.shape[2] == SAMPLING[mode].features
    return [row[:count] for row, count in zip(found, counts, strict=True)]


def denser(stroke, random):
    """The same line, with more points at uneven places."""
    old = np.arange(len(stroke))
    new = np.sort(np.append(old, random.uniform(0, old[-1], 3 * len(old))))
    return np.stack([np.interp(new, old, x) for x in stroke.T], axis=1)


@both_modes
def test_frames_do_not_depend_on_place_size_rate_or_company(mode):
    random = np.random.default_rng(0)
    for ink, *_ in scribbles(4, text=True):
        ink = [*ink, np.array([[3.0, -1.0]])]
        moved = [[size * x + 20 * size for x in ink] for size in (1e-3, 0.1, 10, 1e6)]
        (alone,) = framed(mode, ink)
        *others, _ = framed(mode, *moved, [denser(x, random) for x in ink], ink * 3)
        for other in others:
            np.testing.assert_allclose(other, alone, atol=0.02)


def test_moments_and_resampling_agree_with_a_dense_walk_along_the_line():
    corners = np.random.default_rng(1).normal(size=(6, 2))
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))

    def walk(distances):
        return np.stack([np.interp(distances, along, x) for x in corners.T], axis=1)

    dense = walk(np.linspace(0, along[-1], 100_000))
    path = frames.normalise(tf.constant(raw([corners])), text=False)
    unit = float(path.unit[0])
    assert unit == pytest.approx(np.sqrt(dense.var(axis=0).sum()), rel=0.01)
    places, pen, _ = frames._resample(path, tf.constant([40]), 40)
    wanted = walk(np.linspace(0, along[-1] + frames._DWELL * unit, 41)) - dense.mean(axis=0)
    np.testing.assert_allclose(places[0], wanted / unit, atol=0.02)
    np.testing.assert_allclose(pen, 1, atol=1e-3)


@both_modes
def test_dots_and_straight_lines_give_finite_frames_that_differ(mode):
    inks = [[[[5, 5]]], [[[5, 5]], [[5, 9]]], [[[0, 0], [1, 0]]], [[[0, 0], [0, 1]]]]
    found = framed(mode, *inks, [[[0, 0], [1, 1]]], [[[2, 2]] * 9])
    assert all(np.abs(x).max() < 10 and len(x) <= frames.MAX_FRAMES for x in found)
    assert len({x.round(2).tobytes() for x in found[:5]}) == 5


def test_a_sloping_line_of_text_is_levelled():
    line = [x + np.array([3.0 * i, 0]) for i, (ink, *_) in enumerate(scribbles(30)) for x in ink]
    level, uphill = framed("text", line, [x @ [[1, 0.1], [0, 1]] for x in line])
    assert len(uphill) == pytest.approx(len(level), rel=0.1)


def test_points_keep_fine_strokes_far_from_the_origin():
    stroke = np.array([[0, 0], [1, 2.0]])
    rows = Points([[stroke + 1e12, stroke[:1] + 1e12], [stroke]]).pad_batch(np.arange(2))
    assert rows.tolist() == [
        [[0, 0, 0], [0.5, 1, 1], [0, 0, 1]],
        [[0, 0, 0], [0.5, 1, 1], [0, 0, -1]],
    ]


def test_rewriting_a_symbol_keeps_its_strokes_and_no_strength_keeps_all():
    def strokes(row):
        cut = np.split(row[:, :2], np.flatnonzero(row[:, 2] == 1) + 1)[:-1]
        return sorted(min(x.tolist(), x[::-1].tolist()) for x in cut)

    points, random = raw(*(ink for ink, *_ in scribbles(40, text=True))), np.random.default_rng(0)
    after = augmentation.reorder_strokes(points, 3, random)
    assert not np.array_equal(after, points)
    assert list(map(strokes, after)) == list(map(strokes, points))
    np.testing.assert_array_equal(augmentation.distort(points, "symbol", 0, random), points)


@pytest.mark.parametrize(
    ("labels", "mode"),
    [
        (list("abcdefg"), "symbol"),
        (["cat", "apple", "\\alpha"] * 3, "symbol"),
        (["one word", "two", "three", "two"], "text"),
        ([f"word{x}" for x in range(1000)] * 8, "text"),
    ],
)
def test_the_mode_follows_from_the_labels(labels, mode):
    assert infer_mode(labels) == mode


@pytest.mark.parametrize("seed", range(4))
def test_held_out_writers_are_not_trained_on(seed):
    data = scribbles(300)
    data[0] = data[0][0], "rare", data[0][2]
    parts = read(data, Options(test=0.2, seed=seed)).parts
    writers = [{ink.writer for ink in inks} for inks in parts.values()]
    assert sum(map(len, writers)) == len(set.union(*writers)) == 10
    assert [len(inks) for inks in parts.values()] == [210, 30, 60]
    assert "rare" in {ink.label for ink in parts["train"]}


def test_one_writer_is_split_by_ink_and_writers_can_be_named():
    alone = read([(*x[:2], "me") for x in scribbles(100)], Options()).parts
    assert len(alone["val"]) == 10
    named = read(scribbles(100), Options(test_writers=["w3"], validation=0)).parts
    assert {x.writer for x in named["test"]} == {"w3"} and "val" not in named


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (scribbles(20), {"test_writers": ["x"]}, "no ink by the writer 'x'.*'w0'"),
        (scribbles(20), {"test_writers": "w0"}, "list of writers"),
        (scribbles(20), {"test_writers": ["w0"], "test": 0.1}, "Set only one"),
        (scribbles(20), {"words": ["a"]}, "read as symbols"),
        (scribbles(20), {"cell": "window"}, "reads whole sequences"),
        (scribbles(20), {"mode": "word"}, "'symbol', 'text'"),
        ([(x, "a") for x, *_ in scribbles(20)], {}, "only one label"),
        ([(x, None) for x, *_ in scribbles(20)], {}, "has a label"),
        (scribbles(20, text=True), {"mode": "text", "words": "none.txt"}, "none.txt"),
        (scribbles(20, text=True), {"mode": "text", "language_model": "."}, "or 'labels'"),
        ([([[[0, 0]]], f"long label {x}") for x in range(9)], {}, "too short to spell"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(data, options, message, tmp_path):
    with pytest.raises(keras_seq.InputError, match=message):
        keras_seq.tasks.handwriting.run(data, **options)
    assert not list(tmp_path.iterdir())


def test_error_rates_and_confusions():
    inks = [Ink([], label, None, "here") for label in ("the cat", "dog", "ox")]
    readings, greedy = ["the cut", "dog", "o"], ["te cut", "dog", ""]
    report = RecognitionReport("text", [], inks, [], readings, greedy, seen={"dog", "ox"})
    assert report.metrics() == pytest.approx(
        {"accuracy": 1 / 3, "wer": 2 / 4, "cer": 2 / 12, "greedy_cer": 4 / 12}
        | {"unseen_share": 1 / 3, "unseen_cer": 1 / 7, "unseen_greedy_cer": 2 / 7}
    )
    assert {x for x in report.pairs if x[0] != x[1]} == {("a", "u"), ("x", NOTHING)}
    assert "'ox' read as 'o': here" in report.text()
    assert report.text().startswith("2 of 3") and "Train longer" not in report.text()
    assert "Train longer" in RecognitionReport("text", [], inks, [], ["", "", "o"], None).text()


def test_a_level_of_symbols_sets_the_mode():
    words = scribbles(20, text=True)
    assert read(words, Options()).mode == "text"
    assert read(words, Options(level="Symbol")).mode == "symbol"


def test_the_standard_error_counts_a_writer_once():
    losses = np.random.default_rng(0).exponential(size=(5, 8))
    by_ink = standard_error(losses.ravel(), np.arange(40))
    by_writer = standard_error(losses.ravel(), np.repeat(list("edcba"), 8))
    assert by_ink == pytest.approx(scipy.stats.sem(losses.ravel()))
    assert by_writer == pytest.approx(scipy.stats.sem(losses.mean(axis=1)))
    assert standard_error(losses[0], np.zeros(8)) == pytest.approx(0)


def test_gaps_hide_about_a_tenth_of_a_texts_frames_and_leave_the_rest():
    random = np.random.default_rng(0)
    assert 0.1 < augmentation.draw_time_mask(300, 40, "text", 1, random).mean() < 0.13
    assert not augmentation.draw_time_mask(300, 40, "text", 0, random).any()
    assert not augmentation.draw_time_mask(300, 40, "symbol", 1, random).any()

    strokes = scribbles(1, text=True)[0][0]
    (whole,) = framed("text", strokes)
    gaps = np.arange(len(whole))[None] % 3 == 0
    model = InkModel(Design(["a"], SAMPLING["text"]._asdict(), 0, 0.0)._asdict(), [])
    given = Augmented(gaps, raw(strokes), np.float32([[1, 0, 0]]))
    found, _ = model.compute_frames(tf.nest.map_structure(tf.constant, given))
    np.testing.assert_allclose(found[0], whole * ~gaps.T, atol=1e-5)
