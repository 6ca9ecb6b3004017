import gc
import importlib
import os
import signal
from pathlib import Path

import pytest

import keras_seq
from keras_seq._startup import load_keras
from tests.support import QUICK_COMPILING, RARE_COLLECTION, TINY, prose, train_only

os.environ["NO_GCE_CHECK"] = "true"
if os.environ.get("KERAS_BACKEND") == "jax":
    os.environ |= {"KERAS_X64_MODE": "explicit_x64", "JAX_ENABLE_X64": "1"}  # or float64 is float32
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"  # a GPU rounds to ten bits otherwise
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the workers share a GPU
    collect_ignore = [
        "layers/test_engine.py",
        "layers/test_native.py",
    ]  # TensorFlow's backward pass
else:
    os.environ.update(QUICK_COMPILING | os.environ)  # XLA_FLAGS= compiles as usual
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
exec(RARE_COLLECTION)


def pytest_collectstart():
    load_keras()  # not on import, since the process that hands out the tests has no use for it


def pytest_sessionfinish():
    gc.freeze()  # or pytest ends by scanning every traced graph several times


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tf():
    """TensorFlow, for a test of the layers that has no meaning on another backend."""
    from tests.backends import ON_TENSORFLOW

    if not ON_TENSORFLOW:
        pytest.skip("needs Keras's TensorFlow backend")
    return importlib.import_module("tensorflow")


@pytest.fixture
def training_only(monkeypatch):
    train_only(monkeypatch)


@pytest.fixture(scope="session")
def shared_data():
    root = Path(__file__).parents[1]
    folder = root / os.environ.get("KERAS_SEQ_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}; set KERAS_SEQ_DATA")
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small finished run, which no test may change."""
    out = tmp_path_factory.mktemp("trained") / "run"
    options = TINY | {"units": 48, "steps": 160, "batch_size": 16}
    return keras_seq.tasks.charlm.run([prose()], out=out, test=0.05, **options)
