"""Whole runs. The two long tests each train once, and then try all that a user does with a run."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.data import read_ink
from keras_seq.tasks.base.predictions import PredictionSource
from tests.bare import without_us
from tests.support import ROOT, logged, scribbles

HANDWRITING = keras_seq.tasks.get("handwriting")
SMALL = {"units": 16, "layers": 1, "batch_size": 16, "learning_rate": 0.02, "verbose": False}
WITHOUT_US = """
    import json, sys
    import tensorflow as tf
    serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
    inks = json.loads(sys.argv[2])
    rows = [[[*x, int(i == len(y) - 1)] for y in ink for i, x in enumerate(y)] for ink in inks]
    rows = [row + [[0, 0, -1]] * (max(map(len, rows)) - len(row)) for row in rows]
    print(json.dumps([x.decode() for x in serve(points=tf.cast(rows, "float32"))["text"].numpy()]))
    for point in [float("nan"), 0, 1], [0, 0, 100.0]:
        try:
            serve(points=tf.constant([[point]]))
        except tf.errors.InvalidArgumentError as error:
            print("finite numbers" in str(error), end=" ")
"""


def listed(strokes):
    return [(100 * x + 500).tolist() for x in strokes]


def write(path, inks):
    lines = (json.dumps({"strokes": listed(x), "label": y, "writer": z}) for x, y, z in inks)
    Path(path).write_text("\n".join(lines), encoding="utf-8")


def exported_texts(run, inks):
    shutil.copytree(run / "export/1", "moved")
    printed = without_us(WITHOUT_US, "moved", json.dumps(list(map(listed, inks))))
    texts, refused = printed.splitlines()
    assert refused.split() == ["True", "True"]
    return json.loads(texts)


@pytest.mark.slow
def test_a_run_on_symbols(capsys):
    write("ink.jsonl", [*scribbles(200), ([], "o", "w0"), (scribbles(1)[0][0], None, "w0")])
    flags = "--cell", "jordan", "--units", "16", "--layers", "1", "--steps", "60", "--test", "0.2"
    flags += ("--log-examples",)
    assert (
        main(["handwriting", "ink.jsonl", *flags, "--learning-rate", "0.02", "--out", "run"]) == 0
    )
    shown = capsys.readouterr().err
    assert "2 left out" in shown and "line 201" in shown and "has no label" in shown
    run, new = Path("run"), scribbles(12, seed=1)
    assert json.loads((run / "run.json").read_text())["metrics"]["test_accuracy"] == 1
    assert logged(run, "inks/test") and logged(run, "confusion/test")

    model, inks, labels = keras_seq.load(run), [x[0] for x in new], [x[1] for x in new]
    assert (model.mode, model.labels) == ("symbol", ["$", "o", "v"])
    assert model.predict(inks) == labels == exported_texts(run, inks)
    assert model.predict([]) == [] and len(model.predict([[[[1, 1]]]])) == 1
    (readings,) = model.readings(inks[:1], 9)
    assert readings[0].text == labels[0] and sum(x.probability for x in readings) == pytest.approx(
        1
    )
    with pytest.warns(UserWarning, match="1 of 2 inks cannot be read right"):
        assert model.evaluate([(inks[0], labels[0]), (inks[1], "unseen")])["accuracy"] == 0.5
    for bad, message in (([[]], "no points"), ("ink.jsonl", "read_ink"), (inks[0], r"as \[ink\]")):
        with pytest.raises(keras_seq.InputError, match=message):
            model.predict(bad)

    write("new.jsonl", [(inks[0], "=1+1", None), (inks[1], None, None)])
    assert main(["predict", "run", "new.jsonl"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(x["reading"], x["label"]) for x in rows] == [(labels[0], "'=1+1"), (labels[1], "")]
    assert main(["evaluate", "run", "new.jsonl", "--dynamic"]) == 2

    record = json.loads((run / "run.json").read_text())
    record["options"] |= {"y_up": True, "id_column": "trial", "label_column": "sign"}
    (run / "run.json").write_text(json.dumps(record))
    strokes = [(n, label, *x) for n, (ink, label, _) in enumerate(new) for x in enumerate(ink)]
    points = [f"{n},{label},{i},{x},{-y}" for n, label, i, stroke in strokes for x, y in stroke]
    Path("up.csv").write_text("\n".join(["trial,sign,stroke,x,y", *points]))
    assert keras_seq.load(run).evaluate("up.csv")["accuracy"] == 1
    assert main(["predict", "run", "up.csv"]) == 0
    assert [x["reading"] for x in csv.DictReader(capsys.readouterr().out.splitlines())] == labels


def test_a_run_on_words():
    data, new = scribbles(300, text=True), scribbles(10, seed=1, text=True)
    inks, labels = [x[0] for x in new], [x[1] for x in new]
    data.append(([np.zeros((1, 2))], "oooo", "w0"))
    options = SMALL | {"mode": "text", "steps": 200, "validation_writers": ["w1"], "out": "run"}
    options |= {"cell": "gru", "bidirectional": False, "words": labels, "language_model": "labels"}
    with pytest.warns(UserWarning, match="item 300: 'oooo' needs 7 frames"):
        result = keras_seq.tasks.handwriting.run(data, log_examples=True, **options)
    assert result.metrics["val_greedy_cer"] < 0.05
    assert logged(result.path, "alignments/val")
    model = keras_seq.load(result.path)
    assert model.predict(inks) == labels == exported_texts(result.path, inks)
    before, after = result.model.readings(inks, 3), model.readings(inks, 3)
    assert before == after and [x[0].text for x in after] == labels
    assert all(x[0].probability > x[1].probability > 0 for x in after)
    assert "'vvv' read as" in model.report([(inks[0], "vvv")])


def test_a_run_from_before_there_was_a_choice_of_readout_goes_on_by_gradients():
    stored = {"cell": "reservoir", "learning_rate": 0.01, "weight_decay": 0.05}
    options = keras_seq.tasks.handwriting.Options.for_resuming({}, stored)
    assert options.with_readout(8, {}).readout == "gradient"


def test_a_reservoir_is_solved_for_and_calibrated():
    options = {"cell": "reservoir", "bidirectional": False, "epochs": 2, "verbose": False}
    with HANDWRITING.start(units=16, **options) as run:
        run.train(run.plan(run.read(scribbles(90))), previews=False)
    model, inks = keras_seq.load(run.folder.path), scribbles(30, seed=1)
    assert model.keras_model.readout.ridge > 0 and model.keras_model.sharpness.numpy() != 1
    assert model.evaluate(inks)["accuracy"] == 1
    assert min(x[0].probability for x in model.readings([x for x, *_ in inks])) > 0.8
    with pytest.raises(keras_seq.InputError, match="CTC has no target for each frame"):
        keras_seq.tasks.handwriting.run(scribbles(20, text=True), mode="text", ridge=1, **options)


def test_the_demo_reads_digits_at_any_size_and_rate(shared_data):
    folder = ROOT / "saved_models/digits"
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 1_000_000
    model = keras_seq.load(folder)
    inks = list(read_ink(shared_data / "ink/pendigits/pendigits-orig.tes.gz"))[:1000]
    usual = model.evaluate(inks)["accuracy"]
    assert usual > 0.99
    for change in (lambda x: 0.1 * x - 9e4, lambda x: np.vstack([10 * x[::2], 10 * x[-1:]])):
        changed = [(list(map(change, ink.strokes)), ink.label) for ink in inks]
        assert model.evaluate(changed)["accuracy"] == pytest.approx(usual, abs=0.01)


@pytest.mark.parametrize(("chance", "kept"), [(0.05, 20), (0.2, 21)])
def test_an_early_loss_beats_the_last_only_by_more_than_chance(chance, kept):
    losses = iter([1.0, 1.1, 1.2])

    def validate():
        plan.evaluator.margin = chance
        return next(losses)

    options = SMALL | {"cell": "reservoir", "bidirectional": False, "steps": 21}
    with HANDWRITING.start(readout="gradient", **options) as run:
        plan = run.plan(run.read(scribbles(40)))
        plan.evaluator.validate = validate
        assert run.train(plan, previews=False).best_step == kept
    assert {x.path.split("/")[-2] for x in plan.job.model.trainable_weights} == {"readout"}


def test_predictions_need_exactly_one_path():
    model = keras_seq.load(ROOT / "saved_models/digits")
    for paths, message in ([], "not read from standard input"), ([Path()] * 2, "one file"):
        with pytest.raises(keras_seq.InputError, match=message):
            HANDWRITING.predictions(model, PredictionSource(paths))
