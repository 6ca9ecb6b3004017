"""Rejecting ink of no class, and going on from a trained model."""

import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.handwriting import Options, frames
from keras_seq.tasks.handwriting.plan import build_model
from tests.support import ROOT, scribbles

HANDWRITING = keras_seq.tasks.get("handwriting")
SMALL = {"units": 16, "layers": 1, "batch_size": 32, "learning_rate": 0.02}
TURNS = np.linspace(0, 6 * np.pi, 90)
SPIRAL = [5 * TURNS[:, None] * np.stack([np.cos(TURNS), np.sin(TURNS)], axis=1)]
ZIGZAG = [[[20 * x, 80 * (x % 2)] for x in range(9)]]
TAPS = [[[[40, 40]]], [[[40, 40], [40, 41]]], [[[7.5, 9], [8, 9.5], [8, 9.5], [8.5, 10]]]]


def in_pixels(labels, count=150, seed=0):
    return [([50 * x for x in ink], y) for ink, y, _ in scribbles(count, seed) if y in labels]


def plan_and_train(data, **options):
    with HANDWRITING.start(verbose=False, **options) as run:
        run.train(plan := run.plan(run.read(data)), previews=False)
    return plan.evaluator.predictor


def make_plan(data, **options):
    with HANDWRITING.start(verbose=False, **options) as run:
        return run.plan(run.read(data))


def save_untrained(data, **options):
    """As the run `old`."""
    plan, folder = make_plan(data, **options), RunFolder("old")
    folder.path.mkdir()
    folder.write(Record("handwriting", plan.options.stored(), {}))
    plan.job.model.save(folder.model)
    return plan.job.model


def top(model, inks):
    return np.array([x[0].probability for x in model.readings(inks, 1)])


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two") / "run"
    return folder, plan_and_train(in_pixels("ov"), steps=200, out=folder, **SMALL)


def test_even_a_model_of_two_classes_is_not_sure_of_junk(two_classes):
    model, real = two_classes[1], in_pixels("ov$", 30, seed=1)
    assert (top(model, [*TAPS, *(x for x, y in real if y == "$")]) < 0.5).all()
    assert (top(model, [x for x, y in real if y != "$"]) > 0.9).all()


def test_the_demo_is_not_sure_of_junk_and_reads_a_plain_line():
    model = keras_seq.load(ROOT / "saved_models/digits")
    assert (top(model, [SPIRAL, ZIGZAG, *TAPS]) < 0.5).all()
    for readings in model.readings([[[[40, 40], [40, 60]]], [np.linspace([0, 0], [0, 1], 20)]], 10):
        assert readings[0].text == "1" and readings[0].probability > 0.5
        assert sum(x.probability for x in readings) == pytest.approx(1)
    raw = np.float32([[[40, 40, 0], [40, 41, 1]]])  # as an export gets it
    assert np.exp(model.keras_model(raw)).max() == pytest.approx(top(model, TAPS[1:2])[0], abs=1e-5)


@pytest.mark.parametrize(
    ("chances", "expected"),
    [([0.6, 0.3, 0.1], [0.5, 0.3]), ([0.75, 0.25, 0, 0, 0], [0.5, 1 / 6, 1 / 6, 1 / 6])],
)
def test_the_probability_of_no_class_is_shared_out(chances, expected):
    options = Options(mode="symbol", cell="gru", units=2, layers=1, dropout=0.0, junk=0.1)
    model = build_model(options, list("abcd"[: len(expected)]))
    found = model.to_log_probs(tf.math.log(tf.constant([chances]) + 1e-30))
    np.testing.assert_allclose(np.exp(found[0]), expected, atol=1e-6)


def test_a_tap_is_small_and_has_few_moves():
    others = [[[[0, 0], [0, 4]]], [np.linspace([0, 0], [0, 1], 5)]]
    inks = [[np.array(stroke, float) for stroke in ink] for ink in TAPS + others]
    found = frames.find_taps(frames.Points(inks).pad_batch(np.arange(5)))
    assert found.numpy().tolist() == [True, True, True, False, False]


def test_small_coordinates_have_no_taps_and_real_dots_are_no_junk():
    def count_junk_dots(plan):
        batches = (plan.job.data.batch(step)[0] for step in range(20))
        return sum(((x.inputs.points[:, 1, 2] < 0) & (x.targets < 0)).sum() for x in batches)

    plan = make_plan(scribbles(30), junk=0.5, **SMALL)
    assert not plan.job.model.design.taps and count_junk_dots(plan)
    dots = [([[[x, 0], [x, 1]]], ".") for x in range(3)]
    plan = make_plan(in_pixels("ov") + dots, junk=0.5, **SMALL)
    assert plan.job.model.design.taps and not count_junk_dots(plan)


def test_new_labels_alone_train_only_their_own_outputs(two_classes):
    folder, earlier = two_classes
    lines = [([np.array([[0, 0], [90, x]])], "-") for x in range(20)]
    with pytest.warns(UserWarning, match="lacks 2 of the model's labels.*only the output layer"):
        model = plan_and_train(in_pixels("$", 60) + lines, init=folder, out="more")
    assert model.labels == ["o", "v", "$", "-"]
    assert model.evaluate(in_pixels("ov$", 30, seed=1) + lines)["accuracy"] == 1
    np.testing.assert_equal(*(x.keras_model.front.get_weights() for x in (earlier, model)))
    again = make_plan(in_pixels("ov$") + lines, init="more").job.model
    assert len(again.trainable_weights) == len(earlier.keras_model.trainable_weights)


@pytest.mark.parametrize("labels", ["$", "o$"])
def test_a_new_label_needs_no_old_one_and_leaves_the_absent_alone(two_classes, labels):
    with pytest.warns(UserWarning, match="only the output layer"):
        model = make_plan(in_pixels(labels), init=two_classes[0]).job.model
    assert list(model.design.labels) == ["o", "v", "$"] and len(model.trainable_weights) == 2


def test_fine_tuning_on_texts_adds_characters_after_the_old_ones():
    words = scribbles(60, text=True)
    old = save_untrained([x for x in words if "$" not in x[1]], mode="text", **SMALL)
    new = make_plan(words, init="old").job.model
    assert list(new.design.labels) == ["o", "v", "$"]
    np.testing.assert_equal(new.readout.kernel.numpy()[:, :3], old.readout.kernel.numpy())


def test_a_fine_tuned_reservoir_stays_fixed():
    save_untrained(scribbles(30), cell="reservoir", **SMALL)
    model = make_plan(scribbles(30), init="old").job.model
    assert len(model.trainable_weights) == 2


def test_junk_is_refused_where_it_cannot_work():
    with pytest.raises(InputError, match="junk is for symbols"):
        make_plan(scribbles(20, text=True), junk=0.1)
    with pytest.raises(InputError, match="Leave residual out"):
        Options(cell="reservoir", residual=True)
    older = ROOT / "tests/contract/stored_runs/handwriting/run"
    with pytest.raises(InputError, match=r"trained without junk.*Leave junk out"):
        make_plan(scribbles(20), init=older, junk=0.1)
    options = make_plan(scribbles(20), init=older).options
    assert (options.junk, options.residual) == (0, False)
