"""Whole runs. The two long tests each train once, and then try all that a user does with a run."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import keras_seq
from keras_seq.cli import main
from keras_seq.data.audio import Clip
from tests.bare import without_us
from tests.data.tfds_support import stored
from tests.support import GLIDES, logged, whistles

SMALL = {"units": 16, "layers": 1, "batch_size": 8, "learning_rate": 0.02, "verbose": False}
WITHOUT_US = """
    import json
    import numpy as np, tensorflow as tf
    saved, given = tf.saved_model.load("moved"), dict(np.load("given.npz"))
    serve = saved.signatures["serving_default"]
    found = {"whole": [x.decode() for x in serve(**given)["text"].numpy()], "refused": 0}
    for name, factor in ("waveform", np.nan), ("lengths", 2), ("lengths", 0), ("rate", 0):
        try:
            serve(**given | {name: given[name] * factor})
        except tf.errors.InvalidArgumentError as error:
            found["refused"] += "finite samples" in str(error)
    state, found["streamed"] = saved.initial_state(1)["state"], ""
    for chunk in np.array_split(given["waveform"][:1, : given["lengths"][0]], 7, axis=1):
        heard = saved.signatures["step"](waveform=chunk, state=state)
        state = heard["state"]
        found["streamed"] += heard["text"].numpy()[0].decode()
    print(json.dumps(found))
"""


def streamed(model, samples, rate):
    stream = model.stream(rate)
    for chunk in np.split(samples, [0, 1, 100, 101, 700, 1500, 1501]):
        so_far = stream.feed(chunk)
    return so_far, stream.probabilities, stream.finish()


@pytest.mark.slow
def test_a_run_on_commands(capsys):
    for number, ((samples, rate), label, _) in enumerate(whistles(90, rate=22_050)):
        Path("clips", label).mkdir(parents=True, exist_ok=True)
        soundfile.write(f"clips/{label}/{number}.flac", np.stack([samples, samples / 2], 1), rate)
    shutil.copy(next(Path("clips/u").iterdir()), "clips/d/wrong.flac")
    Path("clips/d/broken.wav").write_bytes(b"RIFF")
    flags = "--units 16 --layers 1 --steps 60 --batch-size 16 --learning-rate 0.02 --validation 0"
    flags += " --log-examples"
    flags += " --test-files *[g7].flac --out run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("keras_seq.tasks.base.run.Run.export", lambda *_: "")  # the other test's part
        assert main(["speech", "clips", *flags.split()]) == 0
    shown = capsys.readouterr().err
    assert "broken.wav" in shown and "1 of 10 clips are misread" in shown and "mask" not in shown
    wav = logged("run", "mistakes/test/1")[0].flat[0]
    assert (
        wav.startswith(b"RIFF") and logged("run", "confusion/test") and logged("run", "clips/test")
    )

    model, new = keras_seq.load("run"), whistles(9, seed=1, rate=44_100)
    sounds, labels = [x[0] for x in new], [x[1] for x in new]
    assert (model.mode, model.labels, model.sample_rate) == ("symbol", ["d", "u", "é"], 16_000)
    assert model.predict(sounds) == labels and model.evaluate(new)["accuracy"] == 1
    room = 0.002 * np.random.default_rng(0).standard_normal(200_000)
    far = [np.pad(x, (70_000, 130_000 - len(x))) + room for x, _ in sounds]
    assert model.predict([(0.01 * x + 0.3, 44_100) for x in far]) == labels
    assert model.predict([x[::2] for x, _ in sounds]) == labels  # bare, so at the data's rate
    for readings in model.readings([np.zeros(5000), np.ones(1)]):
        assert sum(x.probability for x in readings) == pytest.approx(1)
    assert model.predict([]) == []
    for bad, message in (
        ("a.wav", r"\[clip\]"),
        (sounds[0], r"\[clip\]"),
        ([b""], "Clip 0 is empty"),
    ):
        with pytest.raises(keras_seq.InputError, match=message):
            model.predict(bad)
    with pytest.raises(keras_seq.InputError, match="bidirectional=False"):
        model.stream()
    assert main(["predict", "run", "clips/u"]) == 0
    assert {x["reading"] for x in csv.DictReader(capsys.readouterr().out.splitlines())} == {"u"}
    model._remembered["name_pattern"] = "{label}_*"
    with pytest.warns(UserWarning, match="do not fit the run's name_pattern"):
        assert model.evaluate("clips", files="*/1?.flac")["accuracy"] == 1
    with pytest.raises(keras_seq.InputError, match="the run's name_pattern"):
        model.evaluate("clips/u")
    with pytest.warns(UserWarning, match="1 of 2 clips cannot be read right.*'up'"):
        model.evaluate([new[0], (sounds[0], "up")])
    with pytest.raises(keras_seq.InputError, match=r"known speaker.*speaker_column"):
        keras_seq.tasks.speech.run([x[:2] for x in new], test_speakers=["anna"])


def test_a_one_way_run_on_texts():
    new = whistles(3, seed=1, text=True) + whistles(3, seed=2, text=True, rate=44_100)
    sounds, labels = [x[0] for x in new], [x[1] for x in new]
    data = [*whistles(200, text=True), ((np.zeros(600), 8000), "uu", "s0")]
    options = SMALL | {"mode": "text", "steps": 250, "bidirectional": False, "words": labels}
    with pytest.warns(UserWarning, match="item 200: 'uu' needs 3 frames"):
        result = keras_seq.tasks.speech.run(
            data, log_examples=True, **options | {"units": 32, "augment": 0.3}
        )
    assert result.metrics["val_greedy_cer"] < 0.1 and logged(result.path, "alignments/val")
    model = keras_seq.load(result.path)
    assert model.predict(sounds) == labels
    for (samples, rate), label in zip(sounds[2:4], labels[2:4], strict=True):
        so_far, chances, last = streamed(model, samples, rate)
        (whole,) = model.network.predict(model.network.preprocess([Clip(samples, rate)]))
        assert so_far == last == label and len(whole) - len(chances) <= (rate != 8000)
        np.testing.assert_allclose(chances, np.exp(whole[: len(chances)]), atol=1e-4)

    lengths, rates = np.int32([len(x) for x, _ in sounds]), np.int32([x for _, x in sounds])
    waveform = np.stack([np.pad(x, (0, lengths.max() - len(x))) for x, _ in sounds])
    np.savez("given.npz", waveform=waveform, lengths=lengths, rate=rates)
    shutil.copytree(result.path / "export/1", "moved")
    assert b"CustomGradient" not in Path("moved/saved_model.pb").read_bytes()
    assert json.loads(without_us(WITHOUT_US)) == {
        "whole": labels,
        "streamed": labels[0],
        "refused": 4,
    }


def test_a_reservoir_on_a_tfds_set_is_solved_for_and_streams(monkeypatch):
    from tensorflow_datasets import features

    def records(count, seed):
        return [
            {"audio": np.int64(x * 32768), "label": y} for (x, _), y, _ in whistles(count, seed)
        ]

    kinds = {"audio": features.Audio(sample_rate=8000), "label": features.ClassLabel(names=GLIDES)}
    splits = {"train": records(60, 0), "validation": records(7, 1), "test": records(5, 2)}
    name = stored(monkeypatch, features.FeaturesDict(kinds), splits)
    options = {"cell": "reservoir", "units": 32, "bidirectional": False, "epochs": 3}
    with keras_seq.tasks.get("speech").start(verbose=False, **options) as run:
        plan = run.plan(data := run.read(name))
        run.train(plan, previews=False)
        metrics, model = run.evaluate(plan), plan.evaluator.predictor
    assert plan.options.readout == "ridge"
    assert metrics["val_accuracy"] == metrics["test_accuracy"] == 1
    for part, split in ("val", "validation"), ("test", "test"):
        assert data.fingerprints[part] == model.reader.fingerprint(model.read(f"{name}@{split}"))
    (samples, rate), label, _ = whistles(1, seed=5)[0]
    so_far, chances, last = streamed(model, samples, rate)
    (readings,) = model.readings([samples])
    assert so_far == last == label and model.stream().finish() == ""
    wanted = [x.probability for x in sorted(readings)]
    np.testing.assert_allclose(chances, wanted, atol=1e-4)
    stream = model.stream()
    assert stream.feed(np.stack([samples[:99]] * 2, axis=1)) == ""
    assert [stream.finish()] == model.predict([samples[:99]])
    with pytest.raises(keras_seq.InputError, match="not finite"):
        stream.feed([np.nan])
    with pytest.raises(keras_seq.InputError, match="frombuffer"):
        stream.feed(bytes(8))
