import json
import shutil
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import keras_seq
from keras_seq.tasks import charlm
from keras_seq.training import memory
from keras_seq.training.cluster import read_cluster
from keras_seq.training.train_step import TrainStep
from tests.support import TINY, contents, prose

A, B = "127.0.0.1:1", "127.0.0.1:2"


def config(cluster, role="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'cluster': 1}", "is not JSON"),
        ("[]", "two objects"),
        (json.dumps({"cluster": {"worker": [A]}}), "two objects"),
        (config({"worker": [A], "ps": [B]}), 'the role "ps"'),
        (config({"worker": A}), "list of"),
        (config({"worker": ["127.0.0.1"]}), "host:port"),
        (config({"worker": [A, A]}), "an address twice"),
        (config({"worker": [A, B]}, index=2), "index 2"),
        (config({"worker": [A, B]}, index="0"), "without quotes"),
        (config({"worker": [A, B]}, role="chief"), "task 'chief'"),
    ],
)
def test_a_malformed_tf_config_is_explained(text, cause, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(keras_seq.InputError, match=f"TF_CONFIG .*{cause}.*Unset it"):
        charlm.run([prose(20)], **TINY)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", (1, 0)),
        (config({"worker": [A, B]}, index=1), (2, 1)),
        (config({"worker": [A], "chief": [B]}), (2, 1)),
        (config({"worker": [A], "chief": [B]}, role="chief"), (2, 0)),
    ],
)
def test_the_chief_or_else_the_first_worker_leads(text, expected, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    assert read_cluster() == expected


def test_a_gpu_that_is_absent_is_explained(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    with pytest.raises(keras_seq.InputError, match=r"sees no GPU\. Leave device out"):
        charlm.run([prose(20)], device="gpu", **TINY)
    assert not list(Path().iterdir())


def test_a_step_that_cannot_fit_is_refused_before_it_runs(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 64)  # a machine with 4 KB
    with pytest.raises(keras_seq.InputError, match=r"would need .* GB of memory"):
        charlm.run([prose(20)], **TINY)
    assert not list(Path().iterdir())


def test_a_refusal_names_what_would_help_and_heeds_a_container(monkeypatch):
    Path("limit").write_text("1000000000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMIT", Path("limit"))

    def model(**flags):
        return keras.Sequential([keras.Input((None, 1)), keras_seq.layers.LSTM(8, **flags)])

    with pytest.raises(keras_seq.InputError, match=r"30\.0 GB .* is 1\.0 GB\. Set recompute"):
        memory.check_fits(model(), 10**10, recompute=False)
    memory.check_fits(model(), 10**10, recompute=True)
    memory.check_fits(model(recompute=True), 10**10, recompute=False)
    with pytest.raises(keras_seq.InputError, match=r"GB\. Lower batch_size"):
        memory.check_fits(model(), 10**11, recompute=True)
    Path("limit").write_text("1000\n")
    with pytest.raises(keras_seq.InputError, match="lower units"):
        memory.check_fits(model(), 10, recompute=False)


@pytest.mark.slow
@pytest.mark.usefixtures("training_only")
def test_after_running_out_of_memory_a_run_resumes_with_recompute(trained, monkeypatch):
    def exhausted(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    shutil.copytree(trained.path, "run")
    before = contents("run/checkpoints")
    options = {"out": "run", "resume": True, "steps": 162, "verbose": False}
    with monkeypatch.context() as patch, pytest.raises(keras_seq.InputError, match="recompute"):
        patch.setattr(TrainStep, "train", exhausted)
        charlm.run([prose()], **options)
    assert contents("run/checkpoints") == before
    assert charlm.run([prose()], recompute=True, **options).metrics["val_loss"] < 0.25
