"""What differs on a machine with a GPU, with one that is pretended."""

import inspect
import os
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import cells, layers
from keras_seq._compat import all_layers
from keras_seq.cli import main
from keras_seq.data.io import tfds
from keras_seq.layers import engine
from keras_seq.layers.engine import on_gpu
from keras_seq.layers.engine.cudnn_pass import rnn_mode
from keras_seq.tasks import classify
from keras_seq.tasks.classify import defaults
from keras_seq.tasks.custom import probing
from keras_seq.tasks.handwriting import frames as ink_frames
from keras_seq.tasks.handwriting.frames import SAMPLING
from keras_seq.tasks.speech import frames
from keras_seq.training import devices, memory
from keras_seq.training.cluster import read_cluster
from tests import zoo
from tests.cases import CASES, SOUNDS, assert_agree
from tests.contract import stored
from tests.fake_cudnn import fake_cudnn
from tests.gpu import pretend_gpu, pretend_tf32
from tests.support import usually

GLOVE = stored.FOLDER / "glove/run"


@pytest.fixture(autouse=True)
def growing(monkeypatch):
    return pretend_gpu(monkeypatch)


def test_load_takes_gpu_memory_as_needed_and_heeds_device(growing, monkeypatch):
    seen, load = [], keras.saving.load_model

    def spied(*arguments, **options):
        seen.append((on_gpu(), len(growing)))
        return load(*arguments, **options)

    monkeypatch.setattr(keras.saving, "load_model", spied)
    for device in ("auto", "cpu", "gpu"):
        keras_seq.load(GLOVE, device=device)
    assert seen == [(True, 1), (False, 2), (True, 3)]
    with pytest.raises(keras_seq.InputError, match="device"):
        keras_seq.load(GLOVE, device="all")


def test_reading_a_tfds_set_asks_for_growth_first(growing, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", SimpleNamespace())
    with pytest.raises(keras_seq.InputError, match="Cannot get"):
        list(tfds.read_texts("tfds:absent"))
    assert growing == [("pretended", True)]


@pytest.mark.parametrize(
    "command",
    [
        "generate charlm",
        "evaluate glove -",
        "predict classify",
        "export glove --out exported",
        "serve glove --port 0",
    ],
)
def test_each_command_on_a_run_passes_its_device_on(command, monkeypatch, capsys):
    def refused(device):
        raise keras_seq.InputError(f"on {device}, with {os.environ['CUDA_VISIBLE_DEVICES']}")

    monkeypatch.setattr(devices, "loading_scope", refused)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    name, task, *rest = command.split()
    for device, visible in (("gpu", 0), ("cpu", -1)):
        assert main([name, str(stored.FOLDER / task / "run"), *rest, "--device", device]) == 2
        assert f"on {device}, with {visible}" in capsys.readouterr().err


@pytest.mark.parametrize("task", usually(["irregular"], sorted(CASES.keys() - {"glove"})))
def test_a_predictor_on_the_cpu_takes_the_cpus_path(task, monkeypatch):
    predictor = keras_seq.load(stored.FOLDER / task / "run", device="cpu")
    public = [x for name, x in inspect.getmembers(predictor, inspect.ismethod) if name[0] != "_"]
    # The base class's own methods reach the model only through those of the subclass.
    own = [method for method in public if not method.__qualname__.startswith("Predictor.")]
    assert own and all(hasattr(method, "__wrapped__") for method in own)
    seen, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *x: seen.append(on_gpu()) or run(*x))
    CASES[task].predict(predictor)
    assert seen and not any(seen)


def test_an_echo_state_network_is_not_rounded(monkeypatch):
    pretend_tf32(monkeypatch)
    x = np.random.default_rng(0).uniform(0, 0.5, 600)
    y = np.roll(x, 1) * np.roll(x, 5)

    def error():
        network = layers.EchoStateNetwork(cells.ReservoirCell(80, input_scale=0.1, seed=0))
        network.fit(x, y, washout=50)
        with layers.plain_loop():
            return np.std((network(x[None, :80, None])[0, :, 0] - y[:80])[50:]) / np.std(y)

    with monkeypatch.context() as patch:
        patch.setattr("keras_seq._gpu.rounds_to_tf32", lambda: False)
        rounded = error()
    assert error() < 0.5 * rounded
    assert tf.config.experimental.tensor_float_32_execution_enabled()


def test_a_reservoirs_xla_loops_and_a_readout_are_not_rounded(monkeypatch):
    reservoir = layers.Recurrent(cells.ReservoirCell(8, seed=0), return_sequences=True)
    x, readout = tf.constant(zoo.inputs(2, 5)), layers.RidgeReadout(1)
    with engine.override_mode(gpu=False):
        readout.fit(reservoir(x).numpy(), x[..., :1].numpy())

    def outputs_and_gradient():
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs = readout(reservoir(x))
        return outputs, tape.gradient(outputs, x)

    with engine.override_mode(gpu=False):
        expected = outputs_and_gradient()
    pretend_tf32(monkeypatch)
    for found, wanted in zip(outputs_and_gradient(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


def test_tf32_is_off_only_while_a_reservoirs_run_or_predictor_works(monkeypatch, training_only):
    enabled = tf.config.experimental.tensor_float_32_execution_enabled
    seen, run = set(), engine.run
    monkeypatch.setattr(engine, "run", lambda *x: seen.add(enabled()) or run(*x))
    case = CASES["classify"]
    result = case.run(case.write("."), cell="reservoir", device="cpu")
    case.predict(keras_seq.load(result.path, device="cpu"))
    assert seen == {False} and enabled()


def test_the_frames_of_sound_and_ink_are_not_rounded(monkeypatch):
    points = CASES["handwriting"].requests["serving_default"]["points"]

    def features():
        power = frames.compute_mel_power(SOUNDS[0][0], frames.Framing(8000))
        path = ink_frames.normalise(tf.constant(points), text=False)
        counts = ink_frames.count_frames(path, sampling := SAMPLING["symbol"])
        return tf.math.log(power), ink_frames.compute_features(
            path, counts, sampling.frames, sampling
        )

    with engine.override_mode(gpu=False):
        expected = features()
    pretend_tf32(monkeypatch)
    for found, wanted in zip(features(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


def test_rounding_is_not_taken_for_a_model_that_sees_its_padding():
    model, exact = SimpleNamespace(compute_dtype="float32"), np.ones(3)
    assert probing._is_close(model, exact + 5e-4, exact) and not probing._is_close(
        model, exact + 0.01, exact
    )
    with engine.override_mode(gpu=False):
        assert not probing._is_close(model, exact + 5e-4, exact)


def test_a_step_must_fit_the_gpu_and_not_the_host(monkeypatch):
    def listing(size):
        listed = SimpleNamespace(device_type="GPU", memory_limit_bytes=size)
        real = tf.compat.v1.Session.list_devices
        return lambda session: [*real(session), listed]

    model = keras.Sequential([keras.Input((None, 1)), layers.LSTM(8)])
    monkeypatch.setattr(memory, "_host_limit", lambda: 4e9)
    monkeypatch.setattr(tf.compat.v1.Session, "list_devices", listing(2e9))
    with pytest.raises(keras_seq.InputError, match=r"3\.0 GB of GPU memory .* is 2\.0 GB"):
        memory.check_fits(model, 10**9, recompute=False)
    with engine.override_mode(gpu=False):
        memory.check_fits(model, 10**9, recompute=False)
    monkeypatch.setattr(tf.compat.v1.Session, "list_devices", listing(80e9))
    memory.check_fits(model, 10**10, recompute=False)


def test_on_a_gpu_elman_is_not_capped_unless_asked_and_bfloat16_is_no_gain(monkeypatch):
    monkeypatch.setattr(devices, "_bfloat16_is_faster", lambda: True)

    def chosen(device, **options):
        with devices.training_scope(device, read_cluster(), True) as (hardware, _):
            options = classify.Options(cell="elman", **options)
            filled = defaults.fill_defaults(options, np.full(100, 9), hardware)
        return filled.cell_options["activation"], hardware.bfloat16

    assert chosen("auto") == ("relu", False) and chosen("cpu") == ("relu6", True)
    assert chosen("auto", cell_options={"activation": "relu6"})[0] == "relu6"


@pytest.mark.slow
@pytest.mark.parametrize("cell", [None, "elman"])
@pytest.mark.parametrize("task", [name for name, case in CASES.items() if "elman" in case.cells])
def test_a_tasks_defaults_on_a_gpu_suit_cudnn(task, cell, monkeypatch):
    case = CASES[task]
    with fake_cudnn() as calls:
        result = case.run(case.write("data"), cell=cell, out="run")
        found = case.predict(result.model)
    built = all_layers(result.model.keras_model)
    learning = [x for x in built if isinstance(x, layers.Recurrent) and x.trainable_weights]
    modes = [rnn_mode(layer.cell) for layer in learning]
    assert modes and all(modes) and calls.count("CudnnRNNBackpropV3") >= case.options["steps"]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    assert_agree(case.predict(keras_seq.load("run")), found)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*kept no examples")
@pytest.mark.parametrize("task", ["handwriting", "speech"])
def test_frames_that_were_traced_for_a_gpu_convert_to_litert(task, monkeypatch):
    monkeypatch.setattr("keras_seq.layers.precision.on_gpu", lambda: True)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])  # for a tight check
    path = keras_seq.export(stored.FOLDER / task / "run", "litert", out="exported")
    assert (path / "model.tflite").exists()
