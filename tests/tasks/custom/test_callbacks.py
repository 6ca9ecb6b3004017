import csv
import json
import signal
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import callbacks
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_seq
from keras_seq import InputError
from keras_seq.errors import DivergedError
from keras_seq.training.train_step import TrainStep
from tests import zoo
from tests.support import python

pytestmark = pytest.mark.usefixtures("training_only")

X = np.random.default_rng(0).normal(size=(12, 4, 3)).astype("float32")
Y = (X[:, 0, 0] > 0).astype(int)
OPTIONS = {"loss": "binary_crossentropy", "batch_size": 4, "validation": (X[:8], Y[:8])}


def make_model():
    keras.utils.set_random_seed(0)
    readout = keras.layers.Dense(1, "sigmoid")
    return keras.Sequential([keras.Input((4, 3)), keras.layers.Flatten(), readout])


def train(*given, model=None, **options):
    options = OPTIONS | {"epochs": 2, "verbose": False} | options
    return keras_seq.train(model or make_model(), (X, Y), callbacks=list(given), **options)


def record_of(result):
    return json.loads((result.path / "run.json").read_text())


def tags(folder):
    return set(EventAccumulator(str(folder)).Reload().Tags()["tensors"])


@pytest.fixture
def rates(monkeypatch):
    """The learning rate of each step."""
    used, step = [], TrainStep.train
    monkeypatch.setattr(TrainStep, "train", lambda *x: used.append(x[-1]) or step(*x))
    return used


class Recorder(callbacks.Callback):
    def __init__(self, stop_at=None):
        super().__init__()
        self.calls, self.stop_at = [], stop_at
        for hook in dir(self):
            if hook.startswith(("on_train", "on_test", "on_epoch")):
                setattr(self, hook, lambda *x, hook=hook, logs=None: self.note(hook, *x, logs))

    def note(self, hook, *arguments):
        names = [sorted(x) for x in arguments if x and isinstance(x, dict)]
        self.calls.append((hook, [x for x in arguments if isinstance(x, int)], names))
        if hook == "on_train_batch_end" and int(self.model.optimizer.iterations) == self.stop_at:
            self.model.stop_training = True


def test_hooks_are_called_as_fit_calls_them():
    ours, theirs, model = Recorder(stop_at=5), Recorder(stop_at=5), make_model()
    model.compile("adam", OPTIONS["loss"], metrics=["accuracy"])
    optimizer = model.optimizer
    record = record_of(train(ours, model=model, epochs=3))
    assert (record["status"], record["training"]["steps"]) == ("stopped early", 5)
    assert model.optimizer is optimizer and model.history.epoch == [0, 1]
    model.fit(X, Y, 4, 3, verbose=0, callbacks=[theirs], validation_data=OPTIONS["validation"])
    assert ours.calls == theirs.calls
    assert ours.params == theirs.params


def test_callbacks_that_only_watch_write_their_files_and_change_nothing():
    model, plain = make_model(), make_model()
    result = train(
        callbacks.CSVLogger("log.csv"),
        callbacks.ModelCheckpoint("{epoch}.keras"),
        callbacks.TensorBoard("board", histogram_freq=1, update_freq=3),
        model=model,
        epochs=None,
        steps=7,
    )
    train(model=plain, epochs=None, steps=7)
    zoo.assert_close(model.get_weights(), plain.get_weights(), 0)
    rows = list(csv.DictReader(Path("log.csv").read_text().splitlines()))
    assert [row["epoch"] for row in rows] == ["0", "1", "2"]
    p = np.ravel(keras.saving.load_model("2.keras")(X[:8]))
    assert float(rows[1]["val_loss"]) == pytest.approx(-np.log(np.where(Y[:8], p, 1 - p)).mean())
    assert {"epoch_accuracy", "batch_loss", "epoch_learning_rate"} <= tags("board/train")
    assert {"loss", "accuracy"} <= tags(result.path / "logs/validation")


def test_early_stopping_chooses_the_weights_of_the_run():
    """The loss falls throughout, so the run alone would keep the last weights."""
    model, weights = make_model(), []
    keep = callbacks.LambdaCallback(on_epoch_end=lambda *_: weights.append(model.get_weights()))
    stop = callbacks.EarlyStopping("val_accuracy", 1, patience=2, restore_best_weights=True)
    result = train(keep, stop, model=model, epochs=3, out="run")
    record = record_of(result)
    assert (record["training"]["best_step"], record["options"]["patience"]) == (3, None)
    assert result.metrics["val_loss"] == pytest.approx(model.history.history["val_loss"][0])
    train(stop, epochs=3, out="run", resume=True)  # it has no step left, and must keep them
    for kept in (model, keras_seq.load("run").keras_model):
        zoo.assert_close(kept.get_weights(), weights[0], 0)


def test_a_scheduler_replaces_the_schedule_even_across_an_interruption(rates):
    halve = callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2 if epoch else rate)
    interrupt = callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_, **__: len(rates) == 3 and signal.raise_signal(signal.SIGINT)
    )
    options = {"epochs": 3, "learning_rate": 0.08, "out": "run", "resume": True}
    with pytest.raises(KeyboardInterrupt):
        train(halve, interrupt, **options)
    with pytest.raises(InputError, match="same callbacks"):
        keras_seq.train(make_model(), (X, Y), **OPTIONS, **options)
    train(halve, **options)
    assert rates == pytest.approx(np.repeat([0.08, 0.04, 0.02], 3))


def test_a_plateau_lowers_a_constant_rate(rates):
    train(callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=9), epochs=3)
    assert rates == pytest.approx(np.repeat([0.005, 0.005, 0.0025], 3))


def test_the_schedule_holds_until_a_callback_sets_the_rate(rates):
    class SetRate(callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.model.optimizer.learning_rate.assign(0.5)

    train()
    train(SetRate())
    assert rates[6:] == rates[:3] + [0.5] * 3


def test_terminate_on_nan_returns_the_last_good_weights():
    options = {"loss": "mse", "learning_rate": 1e38, "epochs": 4}
    with pytest.raises(DivergedError):
        train(callbacks.History(), **options)
    result = train(callbacks.TerminateOnNaN(), **options)
    assert record_of(result)["status"] == "stopped early"
    zoo.assert_close(result.model.keras_model.get_weights(), make_model().get_weights(), 0)


def test_several_machines_refuse_callbacks(monkeypatch):
    cluster = SimpleNamespace(workers=2)
    monkeypatch.setattr("keras_seq.tasks.custom.callbacks.read_cluster", lambda: cluster)
    with pytest.raises(InputError, match="several machines"):
        train(callbacks.History())


@pytest.mark.slow
def test_two_replicas_log_what_one_does():
    code = """
        import keras, numpy as np, tensorflow as tf
        two = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
        import keras_seq

        x, logs = np.random.default_rng(0).normal(size=(10, 5, 3)), []
        data = x, x[..., 0] > 0, abs(x[..., 1])
        mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        for strategy in tf.distribute.get_strategy(), mirrored:
            with strategy.scope():
                keras.utils.set_random_seed(0)
                cell = keras_seq.layers.Elman(1, activation="sigmoid", return_sequences=True)
                model = keras.Sequential([keras.Input((None, 3)), cell])
                keras_seq.train(
                    model, data, loss="mse", epochs=2, batch_size=4, optimizer="adamw",
                    metrics=["AUC", "r2_score"], callbacks=[keras.callbacks.ReduceLROnPlateau()],
                )
            logs.append(list(model.history.history.values()))
        np.testing.assert_allclose(*logs, rtol=1e-3)
    """
    python(code)


@pytest.mark.parametrize(
    ("callback", "options", "words"),
    [
        (print, {}, "not a Keras callback"),
        (callbacks.EarlyStopping, {}, "not a Keras callback"),
        (callbacks.BackupAndRestore("backup"), {}, "resume=True"),
        (callbacks.SwapEMAWeights(), {}, "averages"),
        (callbacks.EarlyStopping("val_mae"), {}, "needs 'val_mae'"),
        (callbacks.ReduceLROnPlateau(), {"validation": 0}, "needs 'val_loss'"),
        (callbacks.ModelCheckpoint("{val_auc:.2f}.keras"), {}, "needs 'val_auc'"),
        (callbacks.ModelCheckpoint("a.keras", save_best_only=True, save_freq=2), {}, "end of an"),
        (callbacks.EarlyStopping("<lambda>"), {"metrics": [lambda y, p: p]}, "mode='max'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_work_is_refused_before_training(callback, options, words):
    with pytest.raises(InputError, match=words):
        train(callback, **options)
    assert not list(Path().iterdir())
