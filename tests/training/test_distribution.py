"""Several replicas and several workers, against one process on the same global batch."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import keras_seq
from tests import zoo
from tests.support import QUICK_COMPILING, RARE_COLLECTION, TINY, environment, prose, python

# SOAP's basis is arbitrary where eigenvalues are close, so there rounding grows into a difference.
OPTIONS = TINY | {"steps": 50, "dropout": 0.2, "optimizer": "adamw"}
OPTIONS |= {"cell_options": {"recurrent_dropout": 0.2}}
WORKER = """if True:
    import json, os, signal, sys, keras_seq.layers, pytest
    from keras_seq.training.train_step import TrainStep
    from tests.support import train_only

    train = TrainStep.train

    def fatal(self, *rest):
        if self.optimizer.iterations.numpy() == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return train(self, *rest)

    TrainStep.train = fatal
    for options in json.loads(sys.argv[1]):
        if "resume" in options:
            train_only(pytest.MonkeyPatch())
        last = options.pop("killed_at", None)
        try:
            print(keras_seq.tasks.charlm.run("text.txt", **options).path, flush=True)
        except keras_seq.InputError as error:
            print(error, flush=True)
"""


@pytest.fixture(autouse=True)
def _text(_scratch_directory):
    Path("text.txt").write_text(prose(150), encoding="utf-8")


def weights(run):
    return keras_seq.load(run).keras_model.get_weights()


def free_cluster(size):
    with ExitStack() as scopes:
        free = [scopes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(size)]
        return {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in free]}


def started(cluster, index, runs, program=WORKER, **pipes):
    config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
    command = [sys.executable, "-c", RARE_COLLECTION + program, json.dumps(runs)]
    variables = environment(TF_CONFIG=json.dumps(config), **QUICK_COMPILING)
    return subprocess.Popen(command, env=variables, text=True, **pipes)


def job(*runs, program=WORKER):
    """Each run is a dict of options for each worker. Returns the workers' exit codes and lines."""
    cluster = free_cluster(len(runs[0]))
    with ExitStack() as scopes:
        workers = []
        for index, own in enumerate(zip(*runs, strict=True)):
            worker = started(cluster, index, own, program, stdout=subprocess.PIPE)
            scopes.callback(worker.kill)
            workers.append(worker)
        outputs = [worker.communicate(timeout=300)[0].splitlines() for worker in workers]
    return [worker.returncode for worker in workers], outputs


@pytest.mark.usefixtures("training_only")
def test_two_workers_must_agree_and_give_the_weights_of_one_process():
    whole = OPTIONS | {"resume": True}  # with which a worker skips the export
    codes, (chief, other) = job(
        (OPTIONS | {"out": "refused"}, OPTIONS | {"seed": 1}),
        (whole | {"out": "whole"}, whole | {"out": "unused"}),
    )
    assert all("The workers differ in seed" in lines[0] for lines in (chief, other))
    assert codes == [0, 0] and not Path("refused").exists()
    assert chief[1] == other[1] == "whole" and not Path("unused").exists()
    alone = keras_seq.tasks.charlm.run("text.txt", out="alone", **OPTIONS)
    zoo.assert_close(weights("whole"), weights(alone.path), 1e-4)


@pytest.mark.slow
def test_two_workers_export_and_resume_after_a_kill():
    whole, broken = OPTIONS | {"out": "whole"}, OPTIONS | {"out": "broken", "resume": True}
    codes, (chief, _) = job((whole, whole), (broken, broken | {"killed_at": 45}))
    assert Path("whole/export/1/saved_model.pb").exists()
    assert codes == [0, -9] and "Start every worker again, with resume" in chief[1]
    assert job((broken, broken)) == ([0, 0], [["broken"], ["broken"]])
    zoo.assert_close(weights("broken"), weights("whole"), 0)


@pytest.mark.slow
def test_a_worker_says_that_it_waits_and_can_be_interrupted():
    with ExitStack() as scopes:
        worker = started(free_cluster(2), 0, [OPTIONS | {"verbose": True}], stderr=subprocess.PIPE)
        scopes.callback(worker.kill)
        assert any("Waiting for all 2 workers" in line for line in worker.stderr)
        time.sleep(3)  # so that it is inside TensorFlow's wait
        worker.send_signal(signal.SIGINT)
        assert worker.wait(timeout=60) == -signal.SIGINT


TWO_DEVICES = """
        import keras_seq.layers, keras, pytest, sys, tensorflow as tf
        from tests import zoo
        from tests.support import clustered, scribbles, topics, train_only

        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
"""


OF_CHARLM = f"""
        def of_charlm(**options):
            result = keras_seq.tasks.charlm.run("text.txt", **{OPTIONS} | options)
            return result.model.keras_model.get_weights()
"""


def test_two_logical_devices_give_the_weights_of_one():
    python(f"""{TWO_DEVICES}{OF_CHARLM}
        train_only(pytest.MonkeyPatch())
        zoo.assert_close(of_charlm(device="all"), of_charlm(), 1e-4)
        with pytest.raises(keras_seq.InputError, match="batch_size to a multiple of 2"):
            of_charlm(device="all", batch_size=3)
    """)


@pytest.mark.slow
def test_two_logical_devices_export_and_train_with_soap_and_a_model_of_your_own():
    python(f"""{TWO_DEVICES}{OF_CHARLM}
        of_charlm(device="all", steps=2, out="exported")
        assert tf.saved_model.contains_saved_model("exported/export/1")
        patch = pytest.MonkeyPatch()
        train_only(patch)
        early = dict(optimizer="soap", steps=2, cell="elman", validation=0)
        zoo.assert_close(of_charlm(device="all", **early), of_charlm(**early), 1e-4)

        data = [(x[:length], x[:length, :1]) for x, length in zip(zoo.inputs(8, 20), range(12, 20))]

        def of_own_model():
            recurrent = keras_seq.layers.GRU(4, return_sequences=True)
            model = keras.Sequential([keras.Input((None, 3)), recurrent, keras.layers.Dense(1)])
            keras_seq.train(zoo.randomised(model), data, loss="mse", steps=6, truncation=5,
                            validation=0, optimizer="adamw", verbose=False)
            return model.get_weights()

        alone = of_own_model()
        patch.undo()  # the export must work under a strategy too
        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            zoo.assert_close(of_own_model(), alone)
    """)


@pytest.mark.slow
def test_replicas_draw_different_dropout_masks():
    """With one row of ones for each replica, a weight moves unless both dropped its input."""
    python(f"""{TWO_DEVICES}
        import numpy as np
        from keras_seq.layers import Elman

        train_only(pytest.MonkeyPatch())
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        x, y = np.ones((2, 1, 2000), "f"), np.ones((2, 1, 1), "f")

        def share_unmoved(train, make_layers):
            with strategy.scope():
                model = keras.Sequential([keras.Input((None, 2000)), *make_layers()])
                model.set_weights([0 * weight for weight in model.get_weights()])
                train(model)
            for seed in model.non_trainable_variables:
                np.testing.assert_array_equal(*strategy.experimental_local_results(seed.value))
            return np.mean(model.get_weights()[0] == 0)

        def in_our_loop(model):
            keras_seq.train(model, (x, y), loss="mse", steps=1, batch_size=2, validation=0,
                            optimizer="adamw", verbose=False)

        def in_fit(model):
            model.compile("sgd", "mse")
            model.fit(x, y, verbose=0)

        cell = lambda: [Elman(1, dropout=0.5, return_sequences=True)]
        stock = lambda: [keras.layers.Dropout(0.5), keras.layers.Dense(1)]
        for case in (in_our_loop, cell), (in_our_loop, stock), (in_fit, cell):
            assert 0.2 < share_unmoved(*case) < 0.3, case  # equal masks would give 0.5
    """)


@pytest.mark.slow
def test_two_logical_devices_scale_the_loss_as_one_does():
    python(f"""{TWO_DEVICES}
        from tests.training.test_loss_scale import scaled_mse, train

        train_only(pytest.MonkeyPatch())
        alone = train("mixed_float16", scaled_mse(1e3))
        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            zoo.assert_close(train("mixed_float16", scaled_mse(1e3), out="two"), alone, 2e-3)
    """)


@pytest.mark.slow
def test_two_logical_devices_give_the_weights_of_one_in_other_tasks():
    python(f"""{TWO_DEVICES}
        train_only(pytest.MonkeyPatch())

        def of_task(task, data, **options):
            return task.run(data, dim=8, verbose=False, **options).model.keras_model.get_weights()

        words = keras_seq.tasks.glove, clustered()
        same = dict(steps=20, batch_size=8, optimizer="keras")
        zoo.assert_close(of_task(*words, device="all", **same), of_task(*words, **same), 1e-4)
        texts = keras_seq.tasks.classify, topics(60)
        same = dict(steps=4, cell="elman", units=8, bidirectional=False, optimizer="adamw")
        zoo.assert_close(of_task(*texts, device="all", **same), of_task(*texts, **same), 1e-3)

        def of_ink(**options):
            same.update(steps=2, layers=1, dropout=0, mode="text", validation=0, verbose=False)
            result = keras_seq.tasks.handwriting.run(scribbles(16, text=True), **same | options)
            return result.model.keras_model.get_weights()

        zoo.assert_close(of_ink(device="all"), of_ink(), 1e-3)
    """)


@pytest.mark.slow
def test_a_model_on_another_device_generates_and_trains():
    """CPU:0 is the default device, as a GPU is, and XLA cannot read CPU:1's variables from it."""
    python(f"""{TWO_DEVICES}
        from tests.contract import stored

        train_only(pytest.MonkeyPatch())
        with tf.device("CPU:1"):
            writer = keras_seq.load(stored.FOLDER / "charlm/run")
            model = keras.Sequential([keras.Input((None, 2)), keras.layers.Dense(2)])
        assert len(writer.generate("The", 5)) == 5

        kernel, waves = model.weights[0].value, stored.WAVES
        before = kernel.numpy()
        result = keras_seq.train(model, (waves, waves), loss="mse", steps=3, device="cpu",
                                 verbose=False)
        assert model.weights[0].value is kernel and (kernel.numpy() != before).all()
        zoo.assert_close(model.get_weights(), keras_seq.load(result.path).keras_model.get_weights())
        model.set_weights([0 * weight for weight in model.get_weights()])
        assert not result.model.predict(waves).any()
    """)
