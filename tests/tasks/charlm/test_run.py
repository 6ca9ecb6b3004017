import json
import math
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_seq
from keras_seq.runs.folder import FORMAT
from keras_seq.tasks import charlm
from keras_seq.tasks.base.result import Result
from keras_seq.tasks.charlm import defaults
from keras_seq.training.devices import Hardware
from keras_seq.training.summary_writer import SummaryWriter
from keras_seq.training.train_step import TrainStep
from tests import zoo
from tests.support import (
    TINY,
    environment,
    no_previews,
    prose,
)


def fit(data, export=False, **options):
    """A run without previews, and by default without its export. They are half its time."""
    with keras_seq.tasks.get("charlm").start(**options) as run:
        plan = run.plan(run.read(data))
        run.train(plan, previews=False)
        if export:
            run.export(plan)
        return Result(run.evaluate(plan), run.folder.path, plan.evaluator.predictor)


def record(path):
    return json.loads(Path(path, "run.json").read_text())


def assert_same_weights(one, other):
    pairs = zip(one.keras_model.get_weights(), other.keras_model.get_weights(), strict=True)
    assert all(np.array_equal(*pair) for pair in pairs)


def test_a_run_learns_and_leaves_a_whole_folder(trained):
    # The grammar has 45 sentences of about 25 characters, which is 0.15 nats a character.
    assert 0.1 < trained.metrics["val_loss"] < 0.25
    assert trained.metrics["test_bpc"] == pytest.approx(trained.metrics["test_loss"] / math.log(2))
    stored = record(trained.path)
    assert (stored["format"], stored["task"], stored["status"]) == (FORMAT, "charlm", "finished")
    assert stored["metrics"] == trained.metrics and stored["options"]["units"] == 48
    assert set(stored["data"]) == {"train", "validation", "test"} and stored["versions"]["keras"]
    names = {path.name for path in trained.path.iterdir()} - {".lock"}
    assert names == {"run.json", "model.keras", "checkpoints", "logs", "export"}
    loaded, text = keras_seq.load(trained.path), prose()
    assert_same_weights(loaded, trained.model)
    found = loaded.evaluate([text[int(0.95 * len(text)) :]])
    assert found["loss"] == pytest.approx(trained.metrics["test_loss"])


def test_tensorboard_has_every_view(trained):
    logs = {x: EventAccumulator(str(trained.path / "logs" / x)) for x in ("train", "validation")}
    tags = {name: set(log.Reload().Tags()["tensors"]) for name, log in logs.items()}
    assert tags["validation"] == {"loss", "bpc"}
    assert tags["train"] >= {
        *("loss", "train/learning_rate", "train/throughput", "train/gradient_norm"),
        *(
            "metrics/val_loss",
            "weight_gradient_norm/readout/kernel",
            "weights/layer_1/recurrent_kernel",
        ),
        *("options", "sample", "memory/gradient_by_lag", "_hparams_/session_start_info"),
    }


def test_text_in_tensorboard_stays_text():
    from tensorboard.plugin_util import markdown_to_safe_html

    writer = SummaryWriter(Path("logs"))
    writer.text(0, "sample", "# a\n\n```\r<b>b</b>\u2028![c](http://127.0.0.1/c.png)\n[d]: e")
    writer.close()
    (event,) = EventAccumulator("logs/train").Reload().Tensors("sample")
    html = markdown_to_safe_html(event.tensor_proto.string_val[0])
    assert html.startswith("<pre><code># a") and html.count("<") == 4 and "[d]: e" in html


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(
            {"cell": "window", "layers": 2, "cell_options": {"dropout": 0.1}},
            marks=pytest.mark.slow,
        ),
        {"cell": "Elman", "layers": 2, "feedback": True, "truncation": (8, 16)},
        pytest.param({"cell": zoo.OddCell}, marks=pytest.mark.slow),
        pytest.param(
            {"layers": 2, "cell_options": {"dropout": 0.1, "recurrent_dropout": 0.1}},
            marks=pytest.mark.slow,
        ),
    ],
    ids=str,
)
def test_stacks_and_own_cells_learn_and_write_from_their_exports(options):
    import tensorflow as tf

    result = fit([prose()], export=True, **TINY | {"units": 48, "steps": 100} | options)
    assert result.path.parent == Path("saved_models") and result.path.name.startswith("charlm-")
    assert result.metrics["val_loss"] < 1.0  # the characters' frequencies alone give 2.9
    served = tf.saved_model.load(result.path / "export/1")
    written = served.generate("The", 30, 0.0)["text"]
    expected = keras_seq.load(result.path).generate("The", 30, temperature=0)
    assert written.numpy()[0].decode() == expected


class Unregistered(keras_seq.cells.ElmanCell):
    pass


def test_a_cell_that_could_not_be_loaded_is_named_before_and_after():
    with pytest.warns(UserWarning, match="unless Unregistered is decorated"):
        result = fit([prose(20)], cell=Unregistered, **TINY)
    with pytest.raises(keras_seq.InputError, match="needs Unregistered"):
        keras_seq.load(result.path)


@pytest.mark.slow
def test_a_large_alphabet_trains():
    text = "".join(chr(0x4E00 + index % 700) for index in range(4000))
    result = fit([text], **TINY | {"units": 64, "steps": 120, "learning_rate": 0.03})
    assert result.model.generate(text[:20], 10, temperature=0) == text[20:30]


@pytest.mark.slow
def test_a_kilobyte_trains_with_the_smallest_budget():
    Path("small.txt").write_text(prose()[:1000], encoding="utf-8")
    result = charlm.run("small.txt", minutes=1e-6, out="run", verbose=False)
    assert record("run")["training"]["steps"] == 2  # the first compiles, and is not counted
    assert Path("run/export/1/saved_model.pb").exists()
    assert result.metrics["val_loss"] < math.log(len(result.model.characters))


def test_the_best_weights_are_kept_and_a_stale_run_stops():
    noise = "".join(np.random.default_rng(0).choice(list("abcdefgh"), 500))
    options = {"units": 64, "steps": 5000, "dropout": 0, "patience": 2, "learning_rate": 0.03}
    result = fit([noise], validation=0.2, **TINY | options)
    stored = record(result.path)
    assert stored["status"] == "stopped early"
    assert stored["training"]["steps"] == stored["training"]["best_step"] + 40
    with np.load(result.path / "checkpoints/latest.npz") as checkpoint:
        kept = result.model.keras_model.get_weights()[0]
        assert np.array_equal(checkpoint["best_0"], kept)
        assert not np.array_equal(checkpoint["variable_0"], kept)


@pytest.mark.slow
def test_fine_tuning_keeps_what_was_learned_and_adds_characters(trained):
    new = prose(seed=1).replace("dog", "dȫg")
    unmoved = fit([new], init=trained.path, steps=1, learning_rate=1e-9, verbose=False)
    assert unmoved.model.characters == trained.model.characters + "ȫ"
    assert unmoved.model.evaluate([prose(50)])["loss"] < 0.3
    tuned = fit([new], init=trained.path, steps=60, batch_size=8, verbose=False)
    assert tuned.metrics["val_loss"] < 0.8 * unmoved.metrics["val_loss"]
    with pytest.raises(keras_seq.InputError, match="Leave units out"):
        charlm.run([new], init=trained.path, units=7)


RESUMABLE = TINY | {"steps": 130, "dropout": 0.2, "cell_options": {"recurrent_dropout": 0.2}}


def test_an_interrupted_run_is_exported_and_resumes_to_the_same_weights(monkeypatch):
    Path("text.txt").write_text(prose(150), encoding="utf-8")
    unbroken = fit("text.txt", out="unbroken", **RESUMABLE)
    train, taken = TrainStep.train, []

    def interrupting(self, *rest):
        taken.append(int(self.optimizer.iterations))
        if taken[-1] == 106:  # the weights are being averaged by then
            signal.raise_signal(signal.SIGINT)
        return train(self, *rest)

    monkeypatch.setattr(TrainStep, "train", interrupting)
    no_previews(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        charlm.run("text.txt", out="run", **RESUMABLE)
    assert record("run")["status"] == "interrupted" and "val_loss" in record("run")["metrics"]
    assert Path("run/export/1/saved_model.pb").exists()
    resumed = fit("text.txt", out="run", resume=True, verbose=False)
    assert taken == list(range(130))
    assert_same_weights(resumed.model, unbroken.model)
    assert resumed.metrics == unbroken.metrics


def test_a_finished_run_resumes_with_a_larger_budget_or_is_overwritten(trained):
    shutil.copytree(trained.path, "run")
    Path("run/notes.txt").write_text("mine")
    fit([prose()], out="run", resume=True, steps=170, verbose=False)
    assert record("run")["training"]["steps"] == 170
    fit([prose(20)], out="run", overwrite=True, validation=0, **TINY)
    assert record("run")["training"]["steps"] == 3 and record("run")["metrics"] == {}
    assert not Path("run/export/1").exists()  # the old model's
    assert len(list(Path("run/logs/train").iterdir())) == 1
    assert Path("run/notes.txt").read_text() == "mine"


def test_a_loss_that_is_not_finite_keeps_the_last_good_weights(monkeypatch):
    train = TrainStep.train

    def exploding(self, batch, advance, rate):
        return train(self, batch, advance, 1e38 if self.optimizer.iterations > 44 else rate)

    monkeypatch.setattr(TrainStep, "train", exploding)
    with pytest.raises(keras_seq.DivergedError, match=r"from step 40.*learning_rate below"):
        charlm.run([prose()], out="run", **TINY | {"steps": 120})
    assert record("run")["status"] == "diverged" and Path("run/export/1").exists()
    assert keras_seq.load("run").evaluate([prose(20)])["loss"] < 2.5


def test_a_tfds_set_trains_with_its_own_splits(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "sets"))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "sets"))  # read on import
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setattr(tfds.core.DatasetBuilder, "download_and_prepare", None)  # stay offline
    (folder := tmp_path / "sets/tiny_shakespeare/1.0.0").mkdir(parents=True)
    version = tfds.core.Version("1.0.0")
    identity = tfds.core.DatasetIdentity("tiny_shakespeare", version, str(folder), __name__)
    features = tfds.features.FeaturesDict({"text": tfds.features.Text()})
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    writer = tfds.core.SequentialWriter(info, max_examples_per_shard=9)
    texts = {"train": prose(99), "validation": prose(9, 1), "test": prose(9, 2)}
    writer.initialize_splits(list(texts))
    writer.add_examples({name: [{"text": text}] for name, text in texts.items()})
    writer.close_all()

    result = fit("tfds:tiny_shakespeare", **TINY)
    assert result.metrics["val_loss"] == result.model.evaluate([texts["validation"]])["loss"]
    assert result.metrics["test_loss"] == result.model.evaluate([texts["test"]])["loss"]
    with pytest.raises(keras_seq.InputError, match=r"'dev'.*'validation'"):
        result.model.evaluate("tfds:tiny_shakespeare@dev")


@pytest.mark.slow
def test_with_no_arguments_the_command_trains_quietly_to_under_2_5_bits():
    # Steps in place of the default minute, so that the machine's load cannot fail the test.
    command = [sys.executable, "-m", "keras_seq", "charlm", "--steps", "300"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    (run,) = Path("saved_models").iterdir()
    assert done.returncode == 0 and record(run)["metrics"]["val_bpc"] < 2.5
    ours = (
        "Characters:",
        "Left out as copies",
        "Unknown",
        "Model:",
        "Device: CPU",
        "Watch it:",
        "Finished",
        "validation",
        "bpc",
        "loss",
        "Run:",
        "SavedModel:",
    )
    assert [
        x
        for x in done.stderr.splitlines()
        if not x.lstrip().startswith(ours) and "%  step" not in x
    ] == []


@pytest.mark.slow
def test_shakespeare_falls_well_below_what_a_window_can_reach(shared_data):
    text = shared_data / "charlm/tinyshakespeare.txt.gz"
    result = fit(text, cell="elman", units=256, steps=700, verbose=False)
    assert result.metrics["val_loss"] < 1.7


@pytest.mark.parametrize("cell", sorted(defaults.PRESETS.keys() - {"own"}))
def test_defaults_follow_the_data_and_the_budget(cell):
    def filled(characters, **options):
        hardware = Hardware(gpu=False, cores=2, bfloat16=False, replicas=1, description="")
        given = charlm.Options(cell=cell, **options)
        return defaults.fill_defaults(given, characters, 80, hardware)[0]

    assert filled(10**8, minutes=1).units < filled(10**8, minutes=60).units
    assert filled(10**3, minutes=60).units < filled(10**6, minutes=60).units
    assert filled(10**8, minutes=5).dropout <= filled(10**5, minutes=5).dropout
    assert filled(400_000).minutes == 1 and filled(10**6, steps=9).minutes is None
    assert (
        filled(10**6, units=7, dropout=0.0).stored().items() >= {"units": 7, "dropout": 0}.items()
    )
